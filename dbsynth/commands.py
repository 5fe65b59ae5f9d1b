"""Every command as a plain function. Each imports what it needs, so that none pays for another.

A database is a URL or a SQLite file's path. Options are those of the command line, with underscores.
Nothing is printed: pass a `Progress` to follow a run. A failure raises a `DbsynthError`.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from dbsynth.errors import UsageError
from dbsynth.files import Location, as_path, check_output, write_output
from dbsynth.options import (
    CloneOptions,
    DemoOptions,
    FitOptions,
    PlanOptions,
    ReportOptions,
    SampleOptions,
    SeedOptions,
)
from dbsynth.progress import Progress
from dbsynth.summary import Summary

if TYPE_CHECKING:
    from dbsynth.config import Config
    from dbsynth.planning.explain import Explanation
    from dbsynth.reporting.report import Report

SILENT = Progress()
# Enough rows to page through, and few enough to appear at once.
SEED_ROWS = 100
DEMO_FOLDER = "dbsynth-demo"
_REPORT_SIGNATURE = re.compile(rb"(?is)\s*<!doctype html.*<title>[^<]*dbsynth")


@dataclass(frozen=True)
class Demo:
    """What `demo` left on disk, and what it found."""

    source: Path
    target: Path
    html: Path
    summary: Summary
    report: Report


def clone(
    source: Location, target: Location, *, progress: Progress = SILENT, **options: Unpack[CloneOptions]
) -> Summary:
    """Learn `source`, and build a synthetic copy of it in `target`."""
    started, config = time.perf_counter(), _configure(options, CloneOptions, progress)
    from dbsynth.databases import open_source, open_target
    from dbsynth.planning.selection import select
    from dbsynth.synthesis.fit import read_source, train_model
    from dbsynth.synthesis.sample import sample_model
    from dbsynth.workers import open_workers

    with open_workers(config) as workers, ExitStack() as held:
        # The target outlives the source, whose snapshot is given up as soon as it has been read.
        with open_source(os.fspath(source)) as reader:
            writer = held.enter_context(
                open_target(os.fspath(target), replace=config.replace, existing=config.data_only)
            )
            writer.check(reader, lambda schema: select(schema, config))
            reading = read_source(reader, config, progress, ddl=writer.runs_ddl_of(reader))
            if reading.definition is None:
                reading = replace(reading, definition=reader.outline(reading.schema))
        model = train_model(reading, config, workers, progress)
        summary = sample_model(model, writer, config, workers, progress)
    return _timed(summary, started)


def fit(
    source: Location, model: Location, *, progress: Progress = SILENT, **options: Unpack[FitOptions]
) -> Summary:
    """Learn `source`, and save what was learned as the file `model`."""
    started, config = time.perf_counter(), _configure(options, FitOptions, progress)
    from dbsynth.databases import open_source
    from dbsynth.synthesis import model_file
    from dbsynth.synthesis.fit import read_source, train_model
    from dbsynth.workers import open_workers

    model_file.check_writable(model)
    with open_workers(config) as workers:
        with open_source(os.fspath(source)) as reader:
            reading = read_source(reader, config, progress)
        fitted = train_model(reading, config, workers, progress)
    model_file.save(fitted, model)
    return _timed(fitted.summary(), started)


def sample(
    model: Location, target: Location, *, progress: Progress = SILENT, **options: Unpack[SampleOptions]
) -> Summary:
    """Build a synthetic database in `target` from the file `model`."""
    started, config = time.perf_counter(), _configure(options, SampleOptions, progress)
    from dbsynth.databases import open_target
    from dbsynth.synthesis import model_file
    from dbsynth.synthesis.sample import sample_model
    from dbsynth.workers import open_workers

    fitted = model_file.load(model)
    with (
        model_file.suspecting(model),
        open_workers(config) as workers,
        open_target(os.fspath(target), replace=config.replace, existing=config.data_only) as writer,
    ):
        writer.check(None)
        summary = sample_model(fitted, writer, config, workers, progress)
    return _timed(summary, started)


def seed(target: Location, *, progress: Progress = SILENT, **options: Unpack[SeedOptions]) -> Summary:
    """Fill the empty tables of `target` from its schema alone."""
    started, config = time.perf_counter(), _configure(options, SeedOptions, progress)
    from dbsynth.databases import open_target
    from dbsynth.synthesis.seed import seed_target
    from dbsynth.workers import open_workers

    config = config.model_copy(update={"rows": config.rows or SEED_ROWS, "data_only": True, "replace": None})
    with open_workers(config) as workers, open_target(os.fspath(target), existing=True) as writer:
        writer.check(None)
        summary = seed_target(writer, config, workers, progress)
    return _timed(summary, started)


def plan(
    source: Location,
    *,
    write: Location | None = None,
    progress: Progress = SILENT,
    **options: Unpack[PlanOptions],
) -> Explanation:
    """What `clone` would do with each table and column of `source`, and why.

    `write` names a new file to save that in, as a commented config.
    """
    config = _configure(options, PlanOptions, progress)
    from dbsynth.databases import open_source
    from dbsynth.plan_file import plan_as_toml
    from dbsynth.planning.explain import explain

    path = None if write is None else as_path(write, "config file")
    if path:
        check_output(path, "config file")
    with open_source(os.fspath(source)) as reader:
        explanation = explain(reader, config, progress)
    if path:
        with write_output(path, "config file") as file:
            file.write(plan_as_toml(explanation, config).encode())
    return explanation


def report(
    source: Location,
    target: Location,
    *,
    html: Location | None = None,
    attack: bool = True,
    progress: Progress = SILENT,
    **options: Unpack[ReportOptions],
) -> Report:
    """Measure the integrity, fidelity and privacy of `target` against `source`. Neither is changed.

    `html` names a file for the full report. `attack=False` leaves out the membership attack.
    """
    config = _configure(options, ReportOptions, progress)
    from dbsynth.databases import open_source
    from dbsynth.reporting.report import compare

    path = None if html is None else as_path(html, "report")
    if path:
        check_output(path, "report", _REPORT_SIGNATURE)
    with open_source(os.fspath(source)) as real, open_source(os.fspath(target)) as synthetic:
        findings = compare(real, synthetic, config, progress, attack=attack)
    if path:
        with write_output(path, "report", _REPORT_SIGNATURE) as file:
            file.write(findings.html().encode())
    return findings


def demo(
    folder: Location = DEMO_FOLDER, *, progress: Progress = SILENT, **options: Unpack[DemoOptions]
) -> Demo:
    """Make a small shop database in `folder`, clone it there, and write a report on the clone."""
    # A dbsynth.toml in the current folder is about another database.
    config = _configure(options, DemoOptions, progress, config={})
    from dbsynth.demo_shop import prepare

    source, target, html = prepare(as_path(folder, "demo folder"))
    summary = clone(source, target, config=config, progress=progress)
    findings = report(source, target, html=html, config=config, progress=progress)
    return Demo(source, target, html, summary, findings)


def _configure(options: Mapping[str, Any], accepted: type, progress: Progress, **fixed: Any) -> Config:
    from dbsynth.config_file import configure

    if unknown := sorted(options.keys() - accepted.__annotations__.keys()):
        known = ", ".join(sorted(accepted.__annotations__))
        raise UsageError(f"this command has no option {unknown[0]}.\nIt takes: {known}.")
    return configure({**options, **fixed}, progress)


def _timed(summary: Summary, started: float) -> Summary:
    return replace(summary, seconds=time.perf_counter() - started)

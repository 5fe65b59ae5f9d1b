"""What the command line shows. Progress goes to standard error, and results to standard output."""

from __future__ import annotations

import json
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from rich import box, progress
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from dbsynth.display import counted, printable
from dbsynth.progress import Progress
from dbsynth.summary import Summary

if TYPE_CHECKING:
    from dbsynth.commands import Demo
    from dbsynth.planning.explain import Explanation, TableExplanation

# Often enough to show that a long stage is alive, and seldom enough for a log.
LOG_SECONDS = 10
# The first rows of a stage pay for its start, such as compiling kernels, and say nothing of its pace.
ESTIMATE_FROM = 0.05
# A log has no width of its own, and wrapped lines are hard to search.
LOG_WIDTH = 160
# In a plan, a longer name pushes its own reason along, and not every other line's.
NAME_WIDTH = 24


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    return console


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


class Terminal(Progress):
    def __init__(self, *, quiet: bool = False, as_json: bool = False) -> None:
        self._quiet, self._as_json = quiet, as_json
        self._out, self._log = _console(stderr=False), _console(stderr=True)
        self._notes: set[str] = set()
        self._bars = progress.Progress(
            progress.SpinnerColumn("line", finished_text=" "),
            progress.TextColumn("{task.description:<9}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}", markup=False, justify="right"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=self._log,
            refresh_per_second=5,
            redirect_stdout=False,
            disable=quiet or not self._log.is_interactive,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_bars()

    def _stop_bars(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    @contextmanager
    def stage(self, name: str, rows: int | None = None) -> Iterator[Callable[[int], None]]:
        started = logged = time.monotonic()
        done, lock = 0, threading.Lock()
        self._bars.start()
        bar = self._bars.add_task(printable(name), total=rows, count=_count(0, rows))
        self._log_line(f"{name}: started")

        def advance(finished: int) -> None:
            nonlocal done, logged
            with lock:
                done, now = done + finished, time.monotonic()
                self._bars.update(bar, completed=done, count=_count(done, rows))
                if now - logged >= LOG_SECONDS and done:
                    logged = now
                    self._log_line(f"{name}: {_count(done, rows)}{_time_left(done, rows, now - started)}")

        yield advance
        self._bars.update(bar, total=done or 1, completed=done or 1, count=_count(done, None))
        count = f"{_count(done, None)} in" if done else "done in"
        self._log_line(f"{name}: {count} {time.monotonic() - started:.1f} s")

    def _log_line(self, text: str) -> None:
        if self._bars.disable and not self._quiet:
            self._log.print(_text(text), soft_wrap=True)

    def note(self, text: str) -> None:
        if not self._quiet and text not in self._notes:
            self._notes.add(text)
            self._log.print(_note(text), soft_wrap=True)

    def result(self, data: object, view: RenderableType, written: object = None) -> None:
        self._stop_bars()
        if self._as_json:
            sys.stdout.write(json.dumps(data, indent=2) + "\n")
        elif not self._quiet:
            self._out.print(view)
            if written:
                self._out.print("", _text(f"Wrote {written}"), sep="\n", soft_wrap=True)

    def summary(self, summary: Summary, verb: str) -> None:
        self.result(asdict(summary), summary_view(summary, verb, self._notes))
        # Even with --quiet: the password is stored nowhere, so this is the only chance to see it.
        if summary.password and not self._as_json:
            self._out.print(_text(f"Password for every account: {summary.password}", "bold"), soft_wrap=True)
            for account in summary.accounts:
                self._out.print(_text(f"  {account}"), soft_wrap=True)


def _count(done: int, total: int | None) -> str:
    if total:
        return f"{done:,} of {total:,} rows"
    return f"{done:,} rows" if done else ""


def _time_left(done: int, total: int | None, seconds: float) -> str:
    if not total or done < ESTIMATE_FROM * total:
        return ""
    return f", {timedelta(seconds=round(seconds * max(total - done, 0) / done))} left"


def _note(text: str) -> Text:
    return Text.assemble(("Note: ", "yellow"), "\n".join(map(printable, text.split("\n"))))


def _grid(*columns: str | Column, rows: Iterable[Sequence[str]], title: str | None = None) -> Table:
    headed = [Column(column, overflow="fold") if isinstance(column, str) else column for column in columns]
    table = Table(*headed, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, title=title)
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def summary_view(summary: Summary, verb: str, shown: Collection[str] = ()) -> RenderableType:
    """The closing summary, without the notes that were `shown` during the run."""
    rows = (
        (name, f"{size:,}", ", ".join(summary.replaced.get(name, ()))) for name, size in summary.rows.items()
    )
    grid = _grid("Table", Column("Rows", justify="right"), "Columns replaced", rows=rows)
    parts: list[RenderableType] = ["", grid] if summary.rows else []
    parts += ["", _text(f"Tables kept, with their real rows: {', '.join(summary.kept) or 'none'}")]
    parts += [
        _text(f"Orphans in the source, none written: {count:,} on {link}")
        for link, count in summary.orphans.items()
        if count
    ]
    parts += [_note(note) for note in summary.notes if note not in shown]
    total, tables = counted(sum(summary.rows.values()), "row"), counted(len(summary.rows), "table")
    closing = f"{verb} {total} in {tables} in {summary.seconds:.1f} s."
    return Group(*parts, _text(closing, "bold green"))


def plan_view(explanation: Explanation) -> RenderableType:
    parts = [part for table in explanation.tables for part in _table_plan(table)]
    return Group(*parts, *([""] if explanation.notes else []), *map(_note, explanation.notes))


def _table_plan(table: TableExplanation) -> Iterator[RenderableType]:
    yield ""
    yield Text.assemble(_text(table.name, "bold cyan"), f"  {table.rows:,} rows")
    lines = [("role", str(table.role), table.reason)]
    lines += [("owner", table.owner or "none", ""), ("subject", table.subject, "")]
    lines += [("column", name, producer) for name, producer in table.columns.items()]
    lines += [("key", name, f"({reason})") for name, reason in table.keys]
    lines += [("rule" if on else "rule off", name, f"({reason})") for name, on, reason in table.rules]
    # Not a rich Table, which takes many seconds to lay out a thousand tables' columns.
    width = min(max(len(name) for _, name, _ in lines), NAME_WIDTH)
    yield Text("\n".join(printable(f"  {what:9}{name:{width}}  {why}").rstrip() for what, name, why in lines))


def demo_view(run: Demo) -> RenderableType:
    from dbsynth.demo_shop import EXHIBITS, exhibit

    parts = [summary_view(run.summary, "Wrote")]
    for title in EXHIBITS:
        pair = Table.grid(padding=(0, 3))
        sides = {"Real": exhibit(run.source, title), "Synthetic": exhibit(run.target, title)}
        pair.add_row(*(_grid(*names, rows=rows, title=side) for side, (names, rows) in sides.items()))
        parts += ["", _text(title, "bold cyan"), pair]
    return Group(*parts, "", run.report.terminal())

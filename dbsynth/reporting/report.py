"""`report`: the integrity, fidelity and privacy of a clone, measured against its source."""

from dataclasses import asdict, dataclass
from typing import Any

from rich.console import RenderableType
from threadpoolctl import threadpool_limits

from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.display import counted
from dbsynth.progress import Progress
from dbsynth.reporting import membership
from dbsynth.reporting.copied_rows import check_copied_rows
from dbsynth.reporting.detection import score_tables
from dbsynth.reporting.features import Coding
from dbsynth.reporting.findings import Check, Status, TableReport, mean_scores
from dbsynth.reporting.integrity import check_integrity
from dbsynth.reporting.page import render_page
from dbsynth.reporting.pair import Pair, is_whole, read_pair
from dbsynth.reporting.profiles import child_count_profiles, column_profiles
from dbsynth.reporting.rare_values import check_kept_tables, check_rare_values
from dbsynth.reporting.text import render_text
from dbsynth.schema import Role


@dataclass(frozen=True)
class Report:
    integrity: list[Check]
    privacy: list[Check]
    tables: list[TableReport]
    notes: list[str]  # what the rights of either login hide

    @property
    def passed(self) -> bool:
        """No integrity fault and no leak. Fidelity is measured, and never fails a report."""
        return not _has_fault([*self.integrity, *self.privacy])

    @property
    def verdict(self) -> str:
        if self.passed:
            warnings = sum(len(check.findings) for check in (*self.integrity, *self.privacy))
            return "No integrity fault and no leak." + f" {counted(warnings, 'warning')}." * bool(warnings)
        causes = ["has integrity faults"] * _has_fault(self.integrity) + ["leaks source data"] * _has_fault(
            self.privacy
        )
        return f"The target {' and '.join(causes)}."

    @property
    def scores(self) -> dict[str, float | None]:
        return mean_scores(self.tables)

    @property
    def kept(self) -> list[str]:
        return [table.name for table in self.tables if table.role == Role.KEEP]

    def as_dict(self) -> dict[str, Any]:
        def checks(section: list[Check]) -> list[dict[str, Any]]:
            return [
                {
                    "name": c.name,
                    "status": c.status,
                    "summary": c.summary,
                    "findings": list(map(asdict, c.findings)),
                }
                for c in section
            ]

        return {
            "passed": self.passed,
            "verdict": self.verdict,
            "integrity": checks(self.integrity),
            "privacy": checks(self.privacy),
            "fidelity": self.scores,
            "kept": self.kept,
            "notes": self.notes,
            "tables": [{**asdict(table), "score": table.score} for table in self.tables],
        }

    def html(self) -> str:
        """One self-contained page, with no script and nothing to fetch."""
        return render_page(self.as_dict())

    def terminal(self) -> RenderableType:
        return render_text(self.as_dict())


def compare(
    source: Source, target: Source, config: Config, progress: Progress, *, attack: bool = True
) -> Report:
    pair = read_pair(source, target, config, progress)
    with progress.stage("integrity"):
        integrity = check_integrity(pair)
    tables, codings = _measure(pair, progress)
    for name, table in tables.items():
        table.columns, table.child_counts = column_profiles(pair, name), child_count_profiles(pair, name)
    with progress.stage("privacy"):
        privacy = [check_rare_values(pair), check_copied_rows(pair), check_kept_tables(pair)]
    if attack:
        with progress.stage("attack"):
            privacy.append(membership.check_membership(pair, codings, tables))
    else:
        privacy.append(Check(membership.NAME, "Not asked for.", ran=False))
    return Report(
        integrity, privacy, list(tables.values()), list(dict.fromkeys([*source.notes, *target.notes]))
    )


def fidelity(source: Source, target: Source, config: Config, progress: Progress) -> dict[str, float | None]:
    """The four scores alone."""
    return mean_scores(_measure(read_pair(source, target, config, progress), progress)[0].values())


def _measure(pair: Pair, progress: Progress) -> tuple[dict[str, TableReport], dict[str, Coding]]:
    tables = {
        name: TableReport(
            name,
            table.role,
            table.subject,
            pair.real[name].total,
            pair.synthetic[name].total,
            not (is_whole(pair.real[name]) and is_whole(pair.synthetic[name])),
            list(dict.fromkeys(link.parent for link in table.links)),
        )
        for name, table in pair.structure.tables.items()
    }
    rows = sum(frame.training for frame in pair.real.values())
    # The classifiers are small, and their threads spend longer waiting for each other than working.
    with progress.stage("fidelity", rows) as done, threadpool_limits(1):
        codings = {name: Coding(pair, name) for name in tables}
        for name in score_tables(pair, codings, tables):
            done(pair.real[name].training)
    return tables, codings


def _has_fault(checks: list[Check]) -> bool:
    return any(check.status == Status.FAULT for check in checks)

"""What a report holds. Every string in here is a name, a fixed phrase or a released value."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean

SCORES = {"ld": "LD", "pc_ld": "P-C LD", "rows": "Rows", "family": "Family"}


class Status(StrEnum):
    PASS = "pass"
    SKIPPED = "skipped"
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Finding:
    table: str
    text: str
    fault: bool = True


@dataclass
class Check:
    name: str
    summary: str  # what was looked at
    findings: list[Finding] = field(default_factory=list)
    ran: bool = True

    @property
    def status(self) -> Status:
        if any(finding.fault for finding in self.findings):
            return Status.FAULT
        return Status.WARNING if self.findings else Status.PASS if self.ran else Status.SKIPPED


@dataclass(frozen=True)
class Plot:
    """The share of rows in each bar. A histogram has two labels, for its ends; otherwise each bar has one."""

    labels: list[str]
    real: list[float]
    synthetic: list[float]
    histogram: bool = False


@dataclass(frozen=True)
class Spread:
    """What a query planner knows of a column, or of a link's child counts."""

    distinct: int
    top_share: float  # of the rows, in the commonest value
    null_share: float


@dataclass(frozen=True)
class Profile:
    name: str
    real: Spread
    synthetic: Spread
    plot: Plot | None = None


@dataclass
class TableReport:
    name: str
    role: str
    subject: str
    source_rows: int
    target_rows: int
    sampled: bool
    parents: list[str]  # the owner first
    scores: dict[str, float] = field(default_factory=dict)  # ld, rows and family, where there are rows enough
    link_scores: dict[str, float] = field(default_factory=dict)  # P-C LD of each of its own links
    columns: list[Profile] = field(default_factory=list)
    child_counts: list[Profile] = field(default_factory=list)
    attack_auc: float | None = None

    @property
    def score(self) -> float | None:
        return mean([*self.scores.values(), *self.link_scores.values()])


def mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return round(fmean(values), 3) if values else None


def mean_scores(tables: Iterable[TableReport]) -> dict[str, float | None]:
    """Each score over the whole database, in which every table or link counts the same."""
    found: dict[str, list[float]] = {name: [] for name in SCORES}
    for table in tables:
        found["pc_ld"] += table.link_scores.values()
        for name, score in table.scores.items():
            found[name].append(score)
    return {name: mean(scores) for name, scores in found.items()}

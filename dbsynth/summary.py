"""What a command did, as the Python API returns it and `--json` prints it."""

from dataclasses import dataclass, field


@dataclass
class Summary:
    rows: dict[str, int] = field(default_factory=dict)  # per table: written, or for `fit` learned from
    kept: list[str] = field(default_factory=list)  # tables whose rows came over
    replaced: dict[str, list[str]] = field(default_factory=dict)  # per table: columns of invented values
    orphans: dict[str, int] = field(default_factory=dict)  # per link: source rows without their parent
    notes: list[str] = field(default_factory=list)
    password: str | None = None  # with --login
    accounts: list[str] = field(default_factory=list)  # with --login: one for each kind of role
    seconds: float = 0.0

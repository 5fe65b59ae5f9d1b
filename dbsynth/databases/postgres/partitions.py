"""The rows that a partitioned table accepts, as one condition."""

import re
from dataclasses import dataclass, field
from fractions import Fraction

from dbsynth.databases.postgres.types import QUOTED

RANGE = re.compile(rf"FOR VALUES FROM \(((?:{QUOTED}|[^'])+?)\) TO \((.+)\)", re.DOTALL)
LIST = re.compile(r"FOR VALUES IN \((.+)\)", re.DOTALL)
MODULUS = re.compile(r"FOR VALUES WITH \(modulus (\d+)")
ITEM = re.compile(rf"{QUOTED}|[^,\s]+")


@dataclass
class Part:
    """A table, or a partition at any depth."""

    oid: int
    name: str
    kind: str  # pg_class.relkind
    bound: str | None  # FOR VALUES ..., or DEFAULT
    condition: str | None  # the server's own test that a row belongs here
    key: tuple[str, ...] = ()  # the columns that it is divided by
    bare_key: str | None = None  # the SQL of its key, when that is one column
    children: list[Part] = field(default_factory=list)

    def descendants(self) -> list[Part]:
        """Itself first, and every partition before its own."""
        return [self, *(part for child in self.children for part in child.descendants())]


def accepted(part: Part) -> str | None:
    """What a row that reaches `part` must meet to be stored, or None if nothing."""
    if part.kind != "p":
        # A foreign partition would send the row to another server.
        return "false" if part.kind == "f" else None
    inner = {child.oid: accepted(child) for child in part.children}
    whole = [child for child in part.children if inner[child.oid] is None]
    if len(whole) == len(part.children) and _leave_no_gap(whole):
        return None
    choices = _either(part, whole)
    for child in part.children:
        if inner[child.oid] not in (None, "false"):
            own = _either(part, [child])
            choices.append(f"({' OR '.join(own)}) AND ({inner[child.oid]})")
    return " OR ".join(f"({choice})" for choice in choices) or "false"


def _leave_no_gap(children: list[Part]) -> bool:
    moduli = [MODULUS.match(child.bound or "") for child in children]
    hashed = sum(Fraction(1, int(modulus[1])) for modulus in moduli if modulus)
    return hashed == 1 or any(child.bound == "DEFAULT" for child in children)


def _either(parent: Part, children: list[Part]) -> list[str]:
    """Conditions of which a row meets one if it belongs in any of `children`.

    Adjoining ranges are joined and lists merged, so that years of daily partitions read as two bounds.
    """
    key, ranges, listed, choices = parent.bare_key, {}, [], []
    for child in children:
        if key and (found := RANGE.fullmatch(child.bound or "")):
            ranges[found[1]] = found[2]
        elif key and (found := LIST.fullmatch(child.bound or "")):
            listed += ITEM.findall(found[1])
        else:
            choices.append(child.condition or "true")
    for lower in sorted(ranges.keys() - ranges.values()):
        upper = ranges[lower]
        while upper in ranges:
            upper = ranges[upper]
        tests = [f"{key} IS NOT NULL"]
        tests += [f"{key} >= {lower}"] if lower != "MINVALUE" else []
        tests += [f"{key} < {upper}"] if upper != "MAXVALUE" else []
        choices.append(" AND ".join(tests))
    if values := ", ".join(value for value in listed if value != "NULL"):
        choices.append(f"{key} IS NOT NULL AND {key} IN ({values})")
    if "NULL" in listed:
        choices.append(f"{key} IS NULL")
    return choices

"""A table's plan while it is made: who produces each column, and which rules were taken or turned down."""

import graphlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dbsynth.planning.producers import Modelled, Producer
from dbsynth.planning.table_plan import Verdict
from dbsynth.rules.cells import Operand, next_sibling
from dbsynth.rules.interface import Rule
from dbsynth.schema import Table, Unique

FOUND = "holds in every source row"
NEARLY = "holds nearly, in the source"


def kind_of(rule: Rule) -> str:
    """The name under which the config switches all rules of one kind: `line_number`, `ordering`."""
    return re.sub(r"(?<=.)([A-Z])", r"_\1", type(rule).__name__).lower()


@dataclass
class Draft:
    table: Table
    switches: Mapping[str, bool]
    producers: dict[str, Producer] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    found_keys: tuple[Unique, ...] = ()
    leader: str | None = None  # the column that orders a family, which therefore waits for no other
    _reads: dict[str, set[str]] = field(default_factory=dict)

    def modelled(self, column: str | None) -> Modelled | None:
        producer = self.producers.get(column or "")
        return producer if isinstance(producer, Modelled) else None

    def constrained(self, column: str) -> bool:
        """Whether a constraint ties the column to other rows or columns."""
        tied = [check.columns for check in self.table.checks if len(check.columns) > 1]
        return any(
            column in columns for columns in [*tied, *(unique.columns for unique in self.table.uniques)]
        )

    def checked(self, column: str) -> bool:
        """Whether any CHECK or generated column may read the column."""
        table = self.table
        return column in table.inputs(table.by_name) or any(column in check.columns for check in table.checks)

    def is_read(self, column: str) -> bool:
        return any(column in reads for reads in self._reads.values())

    def allows(self, rule: Rule) -> bool:
        names = (rule.name, kind_of(rule), "all")
        if next((self.switches[name] for name in names if name in self.switches), True):
            return True
        self.refuse(rule, "switched off in the config")
        return False

    def refuse(self, rule: Rule, reason: str) -> None:
        self.verdicts.setdefault(rule.name, Verdict(rule.name, False, reason))

    def accept(self, rule: Rule, reason: str = FOUND) -> None:
        self.rules += [rule] if reason == FOUND else []
        self.verdicts[rule.name] = Verdict(rule.name, True, reason)

    def depend(self, column: str, operands: Sequence[Operand]) -> bool:
        """Let `column` read `operands`, unless that would make the plan circular."""
        reads = {operand.column for operand in operands if operand.column and not operand.path}
        if column == self.leader and any(o.path in ((), (next_sibling(self.table.name),)) for o in operands):
            return False
        reached, queue = set(reads), list(reads)
        for name in queue:
            queue += self._reads.get(name, set()) - reached
            reached.update(queue)
        if column in reached:
            return False
        self._reads.setdefault(column, set()).update(reads)
        return True

    def ordered(self) -> tuple[Producer, ...]:
        """The producers, each after those it reads, and otherwise in the table's order."""
        place = {column.name: at for at, column in enumerate(self.table.loaded)}
        graph = {name: sorted(self._reads.get(name, ()), key=place.__getitem__) for name in place}
        return tuple(self.producers[name] for name in graphlib.TopologicalSorter(graph).static_order())

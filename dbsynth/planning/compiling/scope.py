"""What a table's rules may read: its own columns, its parents' and its next sibling's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from dbsynth.planning.draft import Draft
from dbsynth.planning.producers import Modelled
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.privacy.release import released
from dbsynth.rules.cells import Operand, next_sibling
from dbsynth.schema import Schema, Use

MOST_PER_COLUMN = 4  # orderings or NULL rules; a wide table of rising columns would otherwise have them all


@dataclass
class Scope:
    draft: Draft
    world: SourceWorld
    schema: Schema
    plans: Mapping[str, TablePlan]  # of the tables before this one
    operands: dict[str, Operand]
    k: int
    _released: dict[str | None, pa.StringArray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name = self.draft.table.name
        self.cells, self.rows = self.world.cells(self.name), self.world.tables[self.name]
        self.links = self.world.structure.tables[self.name].links

    def free(self) -> list[Operand]:
        """The columns that no rule has taken over."""
        return [operand for name, operand in self.operands.items() if self.draft.modelled(name)]

    def varying(self) -> list[str]:
        return [
            o.column for o in self.free() if o.column and self.cells.size and np.ptp(self.cells.hashes(o))
        ]

    def inherited(self) -> list[Operand]:
        """The parents' columns that are settled by the time this table is drawn."""
        found = []
        for link in self.links:
            if link.use == Use.TREE:
                settled = self.free()
            elif link.use != Use.LATE and ((self.cells.parents(link.name) >= 0).any() or not self.cells.size):
                parent = self.plans[link.parent]
                final = {producer.column for producer in parent.final}
                settled = [operand for name, operand in parent.operands.items() if name not in final]
            else:
                continue
            found += [replace(operand, path=(link.name,)) for operand in settled]
        return found

    def neighbour(self, leader: Operand | None) -> list[Operand]:
        return [replace(leader, path=(next_sibling(self.name),))] if leader else []

    def release(self, operand: Operand) -> pa.StringArray:
        if operand.column not in self._released:
            # The source's keys mean nothing in the target, unless they are a kept table's.
            renumbered = any(operand.column in link.columns and link.use != Use.KEPT for link in self.links)
            producer = self.draft.modelled(operand.column)
            values = self.cells.text(operand)
            if renumbered or (producer and producer.codec.invented):
                self._released[operand.column] = values[:0]
            else:
                subjects = self.rows.subjects_of(operand.column or "", self.k)
                self._released[operand.column] = released(values, subjects, self.k, name=operand.column or "")
        return self._released[operand.column]


def is_decided(producer: Modelled) -> bool:
    """Whether a rule that always holds already decides the column."""
    return any(getattr(rule, "share", 1) == 1 for rule in producer.adjustments)

"""A column that repeats another of its row, of a parent or of the next sibling."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import mix
from dbsynth.rules.cells import Cells, Operand, TableCells, next_sibling
from dbsynth.rules.interface import SUPPORT, probes, shuffled
from dbsynth.stored import stored

# A near copy holds in this share of the rows, where unrelated rows would agree in no more than the other.
MOSTLY, BY_CHANCE = 0.6, 0.15


@stored
class Copy:
    column: str
    origin: Operand
    nulls: bool  # NULL is copied too; otherwise the column is left to its model where the origin has nothing
    length: int | None = None
    share: float = 1.0  # of the rows: an order mostly ships to its customer's address

    @property
    def name(self) -> str:
        return f"{self.column} {'=' if self.share == 1 else 'is mostly'} {self.origin}"

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.origin,)

    def derive(self, cells: Cells) -> pa.StringArray:
        values = cells.text(self.origin)
        return values if self.length is None else pc.utf8_slice_codeunits(values, 0, self.length)

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray:
        copied = pc.coalesce(self.derive(cells), values)
        if self.share == 1:
            return copied
        # One throw for the row, so that the parts of an address are copied or left together.
        return pc.if_else(mix(np.arange(cells.size)) < np.uint64(self.share * 2**64), copied, values)

    def broken(self, cells: TableCells) -> int:
        own, theirs = cells.hashes(Operand((), self.column)), cells.hashes(self.origin)
        return int(((own != theirs) & (self.nulls | (theirs != 0))).sum())


def find_copies(cells: TableCells, columns: Sequence[str], origins: Sequence[Operand]) -> Iterator[Copy]:
    if not columns:
        return
    own = np.stack([cells.hashes(Operand((), column)) for column in columns])
    order, near = shuffled(cells.size), []
    for origin in origins:
        theirs = cells.hashes(origin)
        filled = np.flatnonzero(theirs)
        if len(filled) < SUPPORT:
            continue
        few = filled[probes(len(filled), 16)]
        for at in np.flatnonzero((own[:, few] == theirs[few]).mean(axis=1) > MOSTLY / 2).tolist():
            if origin.key in (((), columns[at]), ((next_sibling(cells.table),), columns[at])) or (
                not origin.path and (own[at, few] != theirs[few]).any()
            ):
                continue
            equal = own[at, filled] == theirs[filled]
            against = (own[at, filled] != theirs[order][theirs[order] != 0]).sum()
            if against >= SUPPORT and equal.all():
                yield Copy(columns[at], origin, nulls=bool((own[at] == theirs).all()))
            elif equal.mean() >= MOSTLY and against >= max(SUPPORT, (1 - BY_CHANCE) * len(filled)):
                near.append(
                    Copy(columns[at], origin, nulls=False, share=min(round(float(equal.mean()), 2), 0.99))
                )
    yield from sorted(near, key=lambda rule: -rule.share)

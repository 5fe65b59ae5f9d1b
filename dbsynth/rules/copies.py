"""A column that repeats another of its row, of a parent or of the next sibling."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.rules.cells import Cells, Operand, TableCells
from dbsynth.rules.interface import SUPPORT, probes, shuffled
from dbsynth.stored import stored


@stored
class Copy:
    column: str
    origin: Operand
    nulls: bool  # NULL is copied too; otherwise the column is left to its model where the origin has nothing
    length: int | None = None

    @property
    def name(self) -> str:
        return f"{self.column} = {self.origin}"

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.origin,)

    def derive(self, cells: Cells) -> pa.StringArray:
        values = cells.text(self.origin)
        return values if self.length is None else pc.utf8_slice_codeunits(values, 0, self.length)

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray:
        return pc.coalesce(self.derive(cells), values)

    def broken(self, cells: TableCells) -> int:
        own, theirs = cells.hashes(Operand((), self.column)), cells.hashes(self.origin)
        return int(((own != theirs) & (self.nulls | (theirs != 0))).sum())


def find_copies(cells: TableCells, columns: Sequence[str], origins: Sequence[Operand]) -> Iterator[Copy]:
    if not columns:
        return
    own = np.stack([cells.hashes(Operand((), column)) for column in columns])
    order = shuffled(cells.size)
    for origin in origins:
        theirs = cells.hashes(origin)
        filled = np.flatnonzero(theirs)
        if len(filled) < SUPPORT:
            continue
        few = filled[probes(len(filled), 16)]
        for at in np.flatnonzero((own[:, few] == theirs[few]).all(axis=1)).tolist():
            if origin.key == ((), columns[at]) or (own[at, filled] != theirs[filled]).any():
                continue
            unrelated = theirs[order][theirs[order] != 0]
            if (own[at, filled] != unrelated).sum() >= SUPPORT:
                yield Copy(columns[at], origin, nulls=bool((own[at] == theirs).all()))

"""A column that only rises through a family, or only falls: an odometer, a balance owed, a timetable."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from dbsynth.rules.cells import Operand, TableCells, next_sibling
from dbsynth.rules.interface import SUPPORT, OfColumn
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask


@stored
class Trend(OfColumn):
    own: Operand
    sign: int  # 1 where it rises

    @property
    def name(self) -> str:
        return f"{self.own} never {'falls' if self.sign > 0 else 'rises'} within a family"

    def sort(self, values: pa.StringArray, follows: Mask) -> pa.StringArray:
        """The same values, in order within each run of siblings. NULL stays where it is."""
        assert self.own.axis
        ticks, valid = self.own.axis.ticks(values)
        order, rows = np.arange(len(values)), np.flatnonzero(valid)
        order[rows] = rows[np.lexsort((ticks[rows] * self.sign, np.cumsum(~follows)[rows]))]
        return values.take(order)

    def broken(self, cells: TableCells) -> int:
        return int((_steps(cells, self.own) * self.sign < 0).sum())


def _steps(cells: TableCells, own: Operand) -> Ints:
    """From each row to the next sibling, where both have a value."""
    (ticks, valid), after = cells.ticks(own), cells.parents(next_sibling(cells.table))
    return (ticks[after] - ticks)[(after >= 0) & valid & valid[after]]


def find_trends(cells: TableCells, columns: Sequence[Operand]) -> Iterator[Trend]:
    for own in (operand for operand in columns if operand.axis):
        steps = _steps(cells, own)
        rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
        # By chance, half of the steps would go the other way.
        if not min(rises, falls) and max(rises, falls) >= 2 * SUPPORT:
            yield Trend(own, 1 if rises else -1)

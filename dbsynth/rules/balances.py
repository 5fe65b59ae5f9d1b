"""A column that adds up to one total in every family."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from dbsynth.arrays import count_distinct, run_starts
from dbsynth.rules.aggregates import family_totals
from dbsynth.rules.cells import Operand, TableCells, render
from dbsynth.rules.interface import SUPPORT, OfColumn
from dbsynth.stored import stored
from dbsynth.tokens import Ints

ROUNDED = 20  # a column varies this much more than rounding could move its sums


@stored
class Balance(OfColumn):
    """A column adds up to the same total in every family: entries to nothing, shares to a hundred."""

    own: Operand
    link: str
    total: int
    signed: bool
    rounded: bool = False  # the source's sums miss by the rounding of their rows

    @property
    def name(self) -> str:
        return f"{self.column} has one sum under each {Operand((self.link,))}"

    def tally(self, cells: TableCells) -> pa.StringArray:
        assert self.own.axis
        (ticks, valid), parents, step = cells.ticks(self.own), cells.parents(self.link), self.own.axis.step
        rows = np.flatnonzero(valid & (parents >= 0))
        if not len(rows):
            return cells.text(self.own)
        # One row balances its family: the one whose value is rarest, or of shares the largest.
        _, inverse, counts = np.unique(ticks[rows], return_inverse=True, return_counts=True)
        rows = rows[np.lexsort((counts[inverse] if self.signed else -ticks[rows], parents[rows]))]
        starts, amounts = run_starts(parents[rows]), ticks[rows]
        first = np.flatnonzero(starts)
        if not self.signed:
            sums = np.add.reduceat(amounts, first)[np.cumsum(starts) - 1]
            amounts = (amounts * (self.total / np.maximum(sums, 1))).astype(np.int64) // step * step
        elif self.rounded:
            misses = (np.add.reduceat(amounts, first) - self.total) // np.diff(first, append=len(rows))
            amounts -= (misses // step * step)[np.cumsum(starts) - 1]
        amounts[first] += self.total - np.add.reduceat(amounts, first)
        ticks = ticks.copy()
        ticks[rows] = amounts
        return render(self.own.axis, ticks, valid)

    def broken(self, cells: TableCells) -> int:
        return int((_family_sums(cells, self.own, self.link) != self.total).sum())


def _family_sums(cells: TableCells, own: Operand, link: str) -> Ints:
    parents = cells.view(cells.world.targets[link])
    totals, _, any_child = family_totals(parents, link, cells.table, [own])
    return totals[any_child & parents.whole(link)]


def find_balances(cells: TableCells, own: Sequence[Operand], link: str) -> Iterator[Balance]:
    for operand in (operand for operand in own if operand.axis and not operand.axis.moment):
        (ticks, valid), sums = cells.ticks(operand), _family_sums(cells, operand, link)
        # Two values are a flag that one sibling has, which is no amount to be shared out.
        if len(sums) < SUPPORT or not operand.axis or count_distinct(ticks[valid]) <= SUPPORT:
            continue
        total, signed = int(np.sort(sums)[len(sums) // 2]), bool((ticks < 0).any())
        # Rounding costs each row half a step, and a float has only so many digits.
        slack = max(operand.axis.step, np.abs(ticks).max() * 1e-12) * cells.size / len(sums)
        if not np.ptp(sums):
            yield Balance(operand, link, total, signed)
        elif operand.axis.scale and np.abs(sums - total).max() <= slack < ticks[valid].std() / ROUNDED:
            yield Balance(operand, link, total * (abs(total) > slack), signed, rounded=True)

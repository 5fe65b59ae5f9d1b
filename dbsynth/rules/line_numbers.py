"""Line numbers within a family."""

from collections.abc import Iterator, Sequence

import numpy as np

from dbsynth.arrays import count_distinct, run_places, run_starts
from dbsynth.rules.cells import Operand, TableCells
from dbsynth.rules.interface import SUPPORT
from dbsynth.stored import stored
from dbsynth.tokens import Ints


@stored
class LineNumber:
    """The rows of each family are numbered first, first + step, and so on."""

    own: Operand
    link: str
    first: int
    step: int

    @property
    def name(self) -> str:
        return f"{self.own} numbers the rows of each {Operand((self.link,))}"

    def broken(self, cells: TableCells) -> int:
        ticks, places = _numbered(cells, self.own, self.link)
        return int((ticks != self.first + places * self.step).sum())


def _numbered(cells: TableCells, operand: Operand, link: str) -> tuple[Ints, Ints]:
    parents = cells.parents(link)
    rows = np.flatnonzero(np.append(cells.view(cells.world.targets[link]).whole(link), False)[parents])
    ticks = cells.ticks(operand)[0][rows]
    order = np.lexsort((ticks, parents[rows]))
    return ticks[order], run_places(run_starts(parents[rows][order]))[0]


def find_line_numbers(cells: TableCells, own: Sequence[Operand], link: str) -> Iterator[LineNumber]:
    families, ownerless = count_distinct(cells.parents(link)), (cells.parents(link) < 0).sum()
    for operand in (operand for operand in own if operand.axis and not operand.axis.moment):
        ticks, valid = cells.ticks(operand)
        if not valid.all() or not len(ticks):
            continue
        first = int(ticks.min())
        # Every family holds the first number once, which rules out most columns without a sort.
        if first not in (0, 1, 10) or not families / 2 <= (ticks == first).sum() <= families + ownerless:
            continue
        rule = LineNumber(operand, link, first, max(first, 1))
        if (ticks > first).sum() >= SUPPORT / 2 and not rule.broken(cells):
            yield rule

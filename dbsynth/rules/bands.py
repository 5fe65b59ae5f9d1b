"""A column that names the band which a number or a time falls in: a grade, a price tier, a week."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import count_distinct, positions, run_starts, take
from dbsynth.codecs.bins import roundest
from dbsynth.codecs.moments import DAY, HOUR
from dbsynth.rules.cells import Cells, Operand, TableCells
from dbsynth.rules.dependencies import Release
from dbsynth.rules.interface import SUPPORT, probes
from dbsynth.stored import stored
from dbsynth.tokens import Ints

PROBED_ROWS = 1024
FEWEST_TICKS = 200  # of the probed rows; with fewer, a table of values serves


@stored
class Bands:
    column: str
    by: Operand
    edges: Ints  # where each band but the first begins
    values: pa.StringArray

    complete = True  # it answers for every value of `by`

    @property
    def name(self) -> str:
        return f"{self.column} is the band of {self.by}"

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.by,)

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray:
        ticks, valid = cells.ticks(self.by)
        return pc.if_else(valid, self.values.take(np.searchsorted(self.edges, ticks, side="right")), values)

    def broken(self, cells: TableCells) -> int:
        own = cells.text(Operand((), self.column))
        return int((positions(own, self.values) != positions(self.adjust(own, cells), self.values)).sum())


def find_bands(
    cells: TableCells, columns: Sequence[str], by: Sequence[Operand], release: Release, subjects: Ints, k: int
) -> Iterator[Bands]:
    few = probes(cells.size, PROBED_ROWS)
    if not columns or len(few) < FEWEST_TICKS:
        return
    own = np.stack([cells.hashes(Operand((), column))[few] for column in columns])
    kinds = np.array([count_distinct(codes) for codes in own])
    banded = np.flatnonzero((kinds > 1) & (kinds * SUPPORT <= len(few)) & own.all(axis=1))
    for operand in (operand for operand in by if operand.axis and len(banded)):
        ticks, valid = (side[few] for side in cells.ticks(operand))
        if valid.all() and count_distinct(ticks) >= FEWEST_TICKS:
            ranked = own[np.ix_(banded, np.argsort(ticks))]
            for at in banded[(ranked[:, 1:] != ranked[:, :-1]).sum(axis=1) == kinds[banded] - 1]:
                yield from _fit(cells, Operand((), columns[at]), operand, release, subjects, k)


def _fit(
    cells: TableCells, own: Operand, by: Operand, release: Release, subjects: Ints, k: int
) -> Iterator[Bands]:
    """An edge is the roundest number between the k-th subjects on either side, so it is no one's value."""
    assert by.axis
    (ticks, valid), values = cells.ticks(by), release(own)
    order = np.flatnonzero(valid)[np.argsort(ticks[valid])]
    codes = cells.hashes(own)[order]
    if np.count_nonzero(run_starts(codes)) > count_distinct(codes):
        return
    places = positions(cells.text(own), values)[order]
    order, places = order[places >= 0], places[places >= 0]
    starts, cores = np.flatnonzero(run_starts(places)), []
    for rows in np.split(order, starts[1:]):
        lowest, highest = (
            np.sort(np.unique(subjects[side], return_index=True)[1]) for side in (rows, rows[::-1])
        )
        if len(lowest) < k:
            return
        cores.append((int(ticks[rows[lowest[k - 1]]]), int(ticks[rows[::-1][highest[k - 1]]])))
    sides = np.split(ticks[order], starts[1:])
    edges = [
        _edge(below, above, by.axis.moment, lower, upper)
        for ((_, below), (above, _)), (lower, upper) in zip(pairwise(cores), pairwise(sides), strict=True)
    ]
    if edges:
        yield Bands(own.column or "", by, np.array(edges), take(values, places[starts]))


def _edge(below: int, above: int, moment: bool, lower: Ints, upper: Ints) -> int:
    """The round number itself may end the lower band, or begin the upper."""
    unit = next(u for u in (DAY, HOUR, 1) if above // u * u >= below) if moment else 1
    edge = roundest(-(-below // unit), above // unit) * unit
    return edge + int((lower == edge).sum() > (upper == edge).sum())

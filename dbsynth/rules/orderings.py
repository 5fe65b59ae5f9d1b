"""`a <= b`: within a row, against a parent, or against the next sibling."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.codecs.interface import Axis
from dbsynth.rules.cells import Cells, Operand, TableCells, approximate, rescale
from dbsynth.rules.interface import SUPPORT, OfColumn, probes, shuffled
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

DAY = 86_400_000_000
# Numbers whose ranges barely overlap are ordered by their sizes alone, and the codecs keep that.
LEAST_OVERLAP = 0.02


@stored
class Ordering:
    low: Operand
    high: Operand
    strict: bool = False
    by_day: bool = False  # a date against a timestamp: only their days are compared
    declared: bool = False
    gap: int = 0  # with nothing to learn from, the most ticks that the high side follows its floor by

    @property
    def name(self) -> str:
        return f"{self.low} {'<' if self.strict else '<='} {self.high}"

    def sides(self, cells: Cells) -> tuple[Ints, Ints, Mask]:
        """Both sides in one unit, and the rows that have both."""
        assert self.low.axis and self.high.axis
        (low, has_low), (high, has_high) = cells.ticks(self.low), cells.ticks(self.high)
        scale = max(self.low.axis.scale, self.high.axis.scale)
        low, high = rescale(low, self.low.axis.scale, scale), rescale(high, self.high.axis.scale, scale)
        if self.by_day:
            low, high = low // DAY, high // DAY
        return low, high, has_low & has_high

    def broken(self, cells: TableCells) -> int:
        low, high, both = self.sides(cells)
        return int((both & (low + self.strict > high)).sum())

    def bound(self, cells: Cells, axis: Axis, floor: bool) -> tuple[Ints, Mask]:
        """On `axis`, the least that the high side may be, or the most that the low side may."""
        other = self.low if floor else self.high
        assert other.axis
        ticks, valid = cells.ticks(other)
        if self.by_day:
            return ticks // DAY * DAY + (0 if floor else DAY - 1), valid
        sign, unit = 1 if floor else -1, 10 ** max(other.axis.scale - axis.scale, 0)
        ticks = rescale(ticks, other.axis.scale, max(other.axis.scale, axis.scale)) + sign * self.strict
        return -sign * (-sign * ticks // unit), valid


@stored
class Bounds(OfColumn):
    """All the orderings that one column is moved to meet."""

    own: Operand
    orderings: tuple[Ordering, ...]
    usual: tuple[int, int]  # the ticks that the column's codec stays between
    grid: Ints | None = None  # the only ticks that the column takes, near enough, if they are few

    @property
    def name(self) -> str:
        return ", ".join(ordering.name for ordering in self.orderings)

    @property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(o.low if o.high.key == self.own.key else o.high for o in self.orderings)

    def broken(self, cells: TableCells) -> int:
        return sum(ordering.broken(cells) for ordering in self.orderings)

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray:
        axis = self.own.axis
        assert axis
        ticks, valid = axis.ticks(values)
        least, most = (np.full(cells.size, bound) for bound in axis.bounds)
        # Declared orderings come last, so that they win where the bounds cross.
        for ordering in sorted(self.orderings, key=lambda o: o.declared):
            floor = ordering.high.key == self.own.key
            bound, known = ordering.bound(cells, axis, floor)
            bound = np.clip(bound, *axis.bounds)
            cells.doubt(valid & known & ((bound > most) if floor else (bound < least)))
            if floor:
                least = np.where(known, np.maximum(least, bound), least)
                most = np.maximum(most, least)
            else:
                most = np.where(known, np.minimum(most, bound), most)
                least = np.minimum(least, most)
        gaps = [o.gap for o in self.orderings if o.gap and o.high.key == self.own.key]
        if gaps and (near := valid & (least > axis.bounds[0]) & (ticks > least + max(gaps))).any():
            ticks = np.where(near, least + (ticks - least) % max(gaps), ticks)
            values = pc.replace_with_mask(values, near, axis.text(ticks[near]))
        wrong = valid & ((ticks < least) | (ticks > most))
        if not wrong.any():
            return values
        moved = self._move(ticks[wrong], least[wrong], most[wrong], axis.step)
        return pc.replace_with_mask(values, wrong, axis.text(moved))

    def _move(self, ticks: Ints, least: Ints, most: Ints, step: int) -> Ints:
        """Bounce off the bound, since stopping at it would pile rows up there."""
        below = ticks < least
        first, last = least + (ticks - least) % step, most - (most - ticks) % step
        room = np.where(
            below, np.minimum(last, self.usual[1]) - first, last - np.maximum(first, self.usual[0])
        )
        bounce = np.where(below, first - ticks - step, ticks - last - step) // step
        bounce %= np.maximum(room, 0) // step + 1
        moved = np.clip(np.where(below, first + bounce * step, last - bounce * step), least, most)
        snapped = self.snap(moved)
        return np.where((least <= snapped) & (snapped <= most), snapped, moved)

    def snap(self, ticks: Ints) -> Ints:
        if self.grid is None:
            return ticks
        return self.grid[np.searchsorted(self.grid[:-1] + np.diff(self.grid) // 2, ticks)]


def find_orderings(
    cells: TableCells, own: Sequence[Operand], others: Sequence[Operand]
) -> Iterator[Ordering]:
    """Orderings among `own`, and between one of `own` and one of `others`."""
    few = probes(cells.size)
    for moment in (True, False):
        mine = [o for o in own if o.axis and o.axis.moment == moment]
        every = mine + [o for o in others if o.axis and o.axis.moment == moment]
        if not mine or len(every) < 2:
            continue
        values = np.stack([approximate(cells, operand, few) for operand in every])
        unrelated = values[:, shuffled(len(few))]
        slack = DAY if moment else 0
        for at, operand in enumerate(mine):
            # NaN compares false, so rows that lack a side count neither for nor against.
            under = ~(values[at] > values + slack).any(axis=1) & (values[at] > unrelated).any(axis=1)
            over = ~(values[at] < values - slack).any(axis=1) & (values[at] < unrelated).any(axis=1)
            pairs = [(operand, every[other]) for other in np.flatnonzero(under) if other != at]
            pairs += [(every[other], operand) for other in np.flatnonzero(over) if other >= len(mine)]
            yield from filter(None, (_confirm(cells, *pair) for pair in pairs))


def _confirm(cells: TableCells, low: Operand, high: Operand) -> Ordering | None:
    assert low.axis and high.axis
    mixed = low.axis.moment and (low.axis.step >= DAY) != (high.axis.step >= DAY)
    for by_day in (False, True) if mixed else (False,):
        lows, highs, both = Ordering(low, high, by_day=by_day).sides(cells)
        lows, highs = lows[both], highs[both]
        if (lows > highs).any():
            continue
        against = (lows > highs[shuffled(len(highs))]).sum()
        if against < SUPPORT or (not low.axis.moment and against < LEAST_OVERLAP * len(lows)):
            return None
        return Ordering(low, high, strict=not by_day and bool((lows < highs).all()), by_day=by_day)
    return None

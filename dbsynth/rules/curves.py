"""A number that rises or falls with another alone: a price with its tax, a unit converted, a logarithm."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from dbsynth.arrays import count_distinct
from dbsynth.rules.cells import Cells, Operand, TableCells, approximate, rounded
from dbsynth.rules.interface import Computed, probes
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

FEWEST_VALUES = 40  # with fewer, a table of values serves
FEWEST_KNOTS, MOST_KNOTS = 8, 100
SUBJECTS_PER_KNOT = 30  # as in a codec's bins, fewer would show who was there
MOST_DIGITS = 9
STRICT, CLOSE = 0.9, 0.1


@stored
class Curve(Computed):
    """Straight between its knots, which are in ticks, and straight on past both ends."""

    own: Operand
    by: Operand
    xs: np.ndarray  # rising
    ys: np.ndarray
    ends: tuple[int, int] | None = None  # of a bent one: the ticks that the column stays between

    @property
    def name(self) -> str:
        return f"{self.column} follows {self.by} on a {'curve' if self.ends else 'line'}"

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray:
        return self.derive(cells)

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.by,)

    def compute(self, cells: Cells) -> tuple[Ints, Mask]:
        ticks, valid = cells.ticks(self.by)
        return self.at(ticks), valid

    def at(self, ticks: Ints) -> Ints:
        left = (np.searchsorted(self.xs, ticks) - 1).clip(0, len(self.xs) - 2)
        values = self.ys[left] + (ticks - self.xs[left]) * (np.diff(self.ys) / np.diff(self.xs))[left]
        return rounded(values.clip(*self.ends or (-(2.0**61), 2.0**61)))


def find_lines(cells: TableCells, own: Sequence[Operand], subjects: Ints, k: int) -> Iterator[Curve]:
    """Straight lines, each with the fewest digits that give every row's value."""
    for y, x, rows in _monotone(cells, own, subjects, k):
        xs, ys = cells.ticks(x)[0][rows], cells.ticks(y)[0][rows]
        slope = np.polyfit(xs - xs.mean(), ys, 1)[0]
        for digits in range(1, MOST_DIGITS):
            rate = float(f"{slope:.{digits}g}")
            start = float(np.round(np.mean(ys - rate * xs)))
            line = Curve(y, x, np.array([0, 1e9]), np.array([start, start + rate * 1e9]))
            if (line.at(xs) == ys).all():
                yield line
                break


def find_curves(
    cells: TableCells, own: Sequence[Operand], usual: Mapping[str, tuple[int, int]], subjects: Ints, k: int
) -> Iterator[Curve]:
    """Bent curves for the columns in `usual`.

    A knot is the mean of the middle third of a run of subjects, so that no outlier shows in it.
    """
    third = max(SUBJECTS_PER_KNOT // 3, k)
    for y, x, rows in _monotone(cells, own, subjects, k):
        xs, ys = cells.ticks(x)[0][rows], cells.ticks(y)[0][rows]
        firsts = np.sort(np.unique(subjects[rows], return_index=True)[1])
        # A flat stretch, such as a cap, has corners that means of neighbours would cut.
        smooth = np.count_nonzero(np.diff(ys)) >= STRICT * np.count_nonzero(np.diff(xs))
        count = min(len(firsts) // (3 * third), MOST_KNOTS)
        if not y.column or y.column not in usual or not smooth or count < FEWEST_KNOTS:
            continue
        runs = firsts[
            np.linspace(third, len(firsts) - 2 * third, count).astype(np.int64)[:, None] + np.arange(third)
        ]
        knots, first = np.unique(xs[runs].mean(axis=1), return_index=True)
        curve = Curve(y, x, knots, ys[runs].mean(axis=1)[first], usual[y.column])
        # A start and an end rise together too, but the time between them is what matters.
        if len(knots) > 2 and np.median(np.abs(curve.at(xs) - ys)) < CLOSE * np.std(ys - xs):
            yield curve


def _monotone(
    cells: TableCells, own: Sequence[Operand], subjects: Ints, k: int
) -> Iterator[tuple[Operand, Operand, Ints]]:
    """Each column that another orders, that other, and their rows in its order. Later columns come first."""
    few = probes(cells.size, 256)
    numbers = [o for o in own if o.axis and not o.axis.moment]
    numbers = [o for o in numbers if count_distinct(cells.ticks(o)[0][few]) >= FEWEST_VALUES]
    if len(numbers) < 2:
        return
    values = np.stack([approximate(cells, number, few) for number in numbers])
    pairs = []
    for at in range(len(numbers)):
        steps = np.diff(values[:, np.argsort(values[at])], axis=1)
        steady = np.flatnonzero(~((steps > 0).any(axis=1) & (steps < 0).any(axis=1)))
        pairs += [(other, at) for other in steady.tolist() if other != at]
    for y, x in ((numbers[other], numbers[at]) for other, at in sorted(pairs, reverse=True)):
        (ys, valid), (xs, known) = cells.ticks(y), cells.ticks(x)
        if (valid != known).any() or count_distinct(subjects[valid]) < 2 * k:
            continue
        rows = np.flatnonzero(valid)[np.argsort(xs[valid], kind="stable")]
        rises = np.diff(ys[rows])
        if not (rises.min() < 0 < rises.max() or rises[np.diff(xs[rows]) == 0].any()):
            yield y, x, rows

"""A number that rises or falls with another alone: a price with its tax, a unit converted, a logarithm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from dbsynth.arrays import count_distinct
from dbsynth.rules.cells import Cells, Operand, TableCells
from dbsynth.rules.interface import Computed, probes
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

FEWEST_VALUES = 40  # with fewer, a table of values serves
MOST_KNOTS, SUBJECTS_PER_KNOT = 100, 30  # as in a codec's bins, fewer would show who was there
MOST_DIGITS = 9
STRICT = 0.9


@stored
class Curve(Computed):
    """Straight between its knots, which are in ticks, and straight on past both ends."""

    own: Operand
    by: Operand
    xs: np.ndarray  # rising
    ys: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.column} follows {self.by} on a {'line' if self.exact else 'curve'}"

    @property
    def exact(self) -> bool:
        return len(self.xs) == 2

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.by,)

    def compute(self, cells: Cells) -> tuple[Ints, Mask]:
        ticks, valid = cells.ticks(self.by)
        return self.at(ticks), valid

    def at(self, ticks: Ints) -> Ints:
        left = (np.searchsorted(self.xs, ticks) - 1).clip(0, len(self.xs) - 2)
        values = self.ys[left] + (ticks - self.xs[left]) * (np.diff(self.ys) / np.diff(self.xs))[left]
        # Halves go away from zero, as in SQL, also where the float falls a hair short of one.
        return (
            (np.sign(values) * np.floor(np.abs(values) + 0.500001)).clip(-(2.0**61), 2.0**61).astype(np.int64)
        )


def find_curves(cells: TableCells, own: Sequence[Operand], subjects: Ints, k: int) -> Iterator[Curve]:
    """Later columns tend to be the results, so they get the first claim."""
    few = probes(cells.size, 256)
    numbers = [o for o in own if o.axis and not o.axis.moment]
    numbers = [o for o in numbers if count_distinct(cells.ticks(o)[0][few]) >= FEWEST_VALUES]
    if len(numbers) < 2:
        return
    values = np.stack(
        [np.where(valid[few], ticks[few], np.nan) for ticks, valid in map(cells.ticks, numbers)]
    )
    found, columns = [], [number.column for number in numbers]
    for at, by in enumerate(numbers):
        steps = np.diff(values[:, np.argsort(values[at])], axis=1)
        steady = np.flatnonzero(~((steps > 0).any(axis=1) & (steps < 0).any(axis=1)))
        found += [_fit(cells, numbers[other], by, subjects, k) for other in steady if other != at]
    yield from sorted(filter(None, found), key=lambda curve: (not curve.exact, -columns.index(curve.column)))


def _fit(cells: TableCells, own: Operand, by: Operand, subjects: Ints, k: int) -> Curve | None:
    (ys, valid), (xs, known) = cells.ticks(own), cells.ticks(by)
    if (valid != known).any() or count_distinct(subjects[valid]) < 2 * k:
        return None
    order = np.flatnonzero(valid)[np.argsort(xs[valid], kind="stable")]
    xs, ys, subjects = xs[order], ys[order], subjects[order]
    steps = np.diff(ys)
    if (steps.min() < 0 < steps.max()) or steps[np.diff(xs) == 0].any():
        return None
    # A flat stretch, such as a cap, has corners that means of neighbours would cut.
    smooth = np.count_nonzero(steps) >= STRICT * np.count_nonzero(np.diff(xs))
    return _line(own, by, xs, ys) or (_bent(own, by, xs, ys, subjects, k) if smooth else None)


def _line(own: Operand, by: Operand, xs: Ints, ys: Ints) -> Curve | None:
    """The line with the fewest digits that gives every row's value."""
    slope = np.polyfit(xs - xs.mean(), ys, 1)[0]
    for digits in range(1, MOST_DIGITS):
        rounded = float(f"{slope:.{digits}g}")
        start = float(np.round(np.mean(ys - rounded * xs)))
        line = Curve(own, by, np.array([0, 1e9]), np.array([start, start + rounded * 1e9]))
        if (line.at(xs) == ys).all():
            return line
    return None


def _bent(own: Operand, by: Operand, xs: Ints, ys: Ints, subjects: Ints, k: int) -> Curve | None:
    """Each knot is the mean of a run of neighbours, one row for each subject."""
    rows, size = np.sort(np.unique(subjects, return_index=True)[1]), max(SUBJECTS_PER_KNOT, 2 * k)
    if len(rows) < 8 * size:
        return None
    starts = np.linspace(0, len(rows) - size, min(len(rows) // size, MOST_KNOTS)).astype(np.int64)
    runs = rows[starts[:, None] + np.arange(size)]
    knots, first = np.unique(xs[runs].mean(axis=1), return_index=True)
    return Curve(own, by, knots, ys[runs].mean(axis=1)[first]) if len(knots) > 2 else None

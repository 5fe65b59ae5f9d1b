"""A quotient or a product of two numbers, times a constant: an average, a percentage, a rate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from dbsynth.arrays import count_distinct
from dbsynth.rules.cells import Cells, Operand, TableCells, approximate, rounded
from dbsynth.rules.formulas import MOST_MISSED
from dbsynth.rules.interface import Computed, probes
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

MOST_NUMBERS = 30  # the search tries every pair of them for each
POWERS = {-1: "{} / {}", -2: "{} / {} ^ 2", 1: "{} * {}"}
PROBED_ROWS, FEWEST_PROBES, FITTED_ROWS = 48, 12, 4096
FEWEST_VALUES = 20  # with fewer, rounding to the column's last digit would pass for a rule
MOST_DIGITS = 4  # of the constant; one that needs more is a fit, not a law
NEAR = 0.15  # of a probe's change in logarithm from the one before
FLOAT_ERROR = 1e-5  # operands and results that were held in single precision

# Of one form of a relation: whether the column is its result, rounded; how fine the column is; the power.
# Solved for the finest column, the other forms hold too.
Merit = tuple[bool, float, int]


@stored
class Ratio(Computed):
    """`factor * a * b ** power`."""

    own: Operand
    operands: tuple[Operand, ...]
    power: int
    factor: float
    zero: bool = False  # where that is undefined, the column holds 0 and not NULL

    @property
    def name(self) -> str:
        factor = f"{self.factor:g} * " * (self.factor != 1)
        return f"{self.column} = {factor}{POWERS[self.power].format(*self.operands)}"

    def exact(self, cells: Cells, rows: Ints | slice = slice(None)) -> np.ndarray:
        """In ticks, before rounding. NaN where undefined."""
        assert self.own.axis
        a, b = (approximate(cells, operand, rows) for operand in self.operands)
        with np.errstate(all="ignore"):
            values = self.factor * 10.0**self.own.axis.scale * a * b**self.power
        return np.where(np.abs(values) < 2.0**61, values, np.nan)

    def compute(self, cells: Cells) -> tuple[Ints, Mask]:
        values = self.exact(cells)
        return rounded(np.nan_to_num(values)), ~np.isnan(values) | self.zero


def find_ratios(cells: TableCells, own: Sequence[Operand], subjects: Ints, k: int) -> Iterator[Ratio]:
    """Each relation comes in one form."""
    few = probes(cells.size, PROBED_ROWS)
    numbers = [o for o in own if o.axis and not o.axis.moment]
    numbers = [o for o in numbers if count_distinct(cells.ticks(o)[0][few]) > 2][:MOST_NUMBERS]
    if len(numbers) < 3:
        return
    values = np.abs(np.stack([approximate(cells, operand, few) for operand in numbers]))
    # Between two rows the constant cancels out.
    changes = np.diff(np.log(np.where(values > 0, values, np.nan)), axis=1)
    a, b = np.array(list(permutations(range(len(numbers)), 2))).T
    found: list[tuple[Merit, Ratio]] = []
    for power in POWERS:
        results = changes[a] + power * changes[b]
        for at, number in enumerate(numbers):
            errors = np.abs(results - changes[at])
            near, known = (errors < NEAR * np.abs(changes[at])).sum(axis=1), (~np.isnan(errors)).sum(axis=1)
            fits = (near >= np.maximum(known / 2, FEWEST_PROBES)) & (a != at) & (b != at) & (power * a < b)
            for pair in np.flatnonzero(fits)[np.argsort(-near[fits], kind="stable")[:3]]:
                rule = Ratio(number, (numbers[a[pair]], numbers[b[pair]]), power, 1)
                found += _fit(cells, rule, subjects, k)
    forms = {frozenset((r.own, *r.operands)): r for _, r in sorted(found, key=lambda pair: pair[0])}
    yield from (rule for rule in forms.values() if (rule.power, rule.factor) != (1, 1))  # that is a formula


def _fit(cells: TableCells, rule: Ratio, subjects: Ints, k: int) -> Iterator[tuple[Merit, Ratio]]:
    """The rule with the roundest factor that gives nearly every row's value, to its last digit."""
    some = probes(cells.size, FITTED_ROWS)
    (ticks, valid), values = (side[some] for side in cells.ticks(rule.own)), rule.exact(cells, some)
    defined = ~np.isnan(values)
    zero = bool(valid[~defined].all() and (valid.all() or not defined.all()))
    telling = valid & defined & (values != 0)
    if count_distinct(ticks[telling]) < FEWEST_VALUES:
        return
    factor = np.median(ticks[telling] / values[telling])
    for digits in range(1, MOST_DIGITS + 1):
        tried = float(f"{factor:.{digits}g}")
        errors = np.abs(tried * np.nan_to_num(values) - ticks) - FLOAT_ERROR * np.abs(ticks)
        met = (errors < 1) & (valid == (defined | zero))
        # A factor that only one subject's rows show is that subject's own rate.
        if (~met).sum() <= MOST_MISSED * telling.sum() and count_distinct(subjects[some[met & telling]]) >= k:
            assert rule.own.axis
            rounds = bool(np.mean(errors[telling] > 0.501) <= MOST_MISSED / 10)
            merit = rounds, np.abs(ticks[telling]).mean() / rule.own.axis.step, rule.power
            yield merit, replace(rule, factor=tried, zero=zero)
            return

"""A quotient or a product of two numbers, times a constant: an average, a percentage, a rate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pyarrow as pa

from dbsynth.arrays import count_distinct
from dbsynth.rules.cells import Cells, Operand, TableCells, approximate, rounded
from dbsynth.rules.formulas import MOST_MISSED
from dbsynth.rules.interface import Computed, probes
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

MOST_NUMBERS = 30  # the search tries every pair of them for each
POWERS = {-1: "{} / {}", -2: "{} / {} ^ 2", 1: "{} * {}", 2: "{} * {} ^ 2"}
PROBED_ROWS, FEWEST_PROBES, FITTED_ROWS = 128, 12, 4096
FEWEST_VALUES = 20  # with fewer, rounding to the column's last digit would pass for a rule
MOST_DIGITS = 4  # of the constant; one that needs more is a fit, not a law
NEAR = 0.15  # of a probe's change in logarithm from the one before
NARROW = 0.75  # of the first operand's spread, in logarithms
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
    truncated: bool = False  # as by a division of integers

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
        ticks = np.nan_to_num(values)
        ticks -= 0.5 * np.sign(ticks) * self.truncated
        return rounded(ticks) * (np.abs(values) >= self.truncated - 1e-6), ~np.isnan(values) | self.zero

    def tally(self, cells: TableCells) -> pa.StringArray:
        return self.derive(cells)

    def is_narrow(self, cells: TableCells) -> bool:
        """Whether the column varies far less than its first operand, as a rating does beside its sum."""
        logs = _logs(cells, (self.own, self.operands[0]), probes(cells.size))
        logs = logs[:, ~np.isnan(logs).any(axis=0)]
        return bool(logs.size and logs[0].std() < NARROW * logs[1].std())

    def inverse(self, cells: TableCells) -> Ratio | None:
        """Solved for the first operand, unless that has values of its own where the ratio is undefined."""
        first, second = self.operands
        (ticks, valid), undefined = cells.ticks(first), np.isnan(self.exact(cells))
        if np.count_nonzero(ticks[undefined]) > MOST_MISSED * cells.size:
            return None
        return Ratio(first, (self.own, second), -self.power, 1 / self.factor, bool(valid.all()))


def _logs(cells: TableCells, numbers: Sequence[Operand], rows: Ints) -> np.ndarray:
    values = np.abs(np.stack([approximate(cells, operand, rows) for operand in numbers]))
    return np.log(np.where(values > 0, values, np.nan))


def find_ratios(cells: TableCells, own: Sequence[Operand], subjects: Ints, k: int) -> Iterator[Ratio]:
    """Each relation comes in one form."""
    few = probes(cells.size, PROBED_ROWS)
    numbers = [o for o in own if o.axis and not o.axis.moment]
    numbers = [o for o in numbers if count_distinct(cells.ticks(o)[0][few]) > 2][:MOST_NUMBERS]
    if len(numbers) < 3:
        return
    # Between two rows the constant cancels out.
    changes = np.diff(_logs(cells, numbers, few), axis=1)
    a, b = np.array(list(permutations(range(len(numbers)), 2))).T
    found: list[tuple[Merit, Ratio]] = []
    for power in -1, -2, 1:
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
    for digits, flip in product(range(1, MOST_DIGITS + 1), (1, -1)) if factor else ():  # 1 / 60 is round too
        written = float(f"{factor**flip:.{digits}g}")
        misses = written**flip * np.nan_to_num(values) - ticks
        errors = np.abs(misses) - FLOAT_ERROR * np.abs(ticks)
        met = (errors < 1) & (valid == (defined | zero))
        # A factor that few subjects' rows spell out to its last digit is those subjects' own rate.
        pinning = met & telling & (np.abs(ticks) > 2 * 10**digits)
        if (~met).sum() <= MOST_MISSED * telling.sum() and count_distinct(subjects[some[pinning]]) >= k:
            assert rule.own.axis
            rounds = bool(np.mean(errors[telling] > 0.501) <= MOST_MISSED / 10)
            truncated = not rounds and bool((misses * np.sign(ticks) > -1e-6).all())
            merit = rounds or truncated, np.abs(ticks[telling]).mean() / rule.own.axis.step, rule.power
            yield merit, replace(rule, factor=written**flip, zero=zero, truncated=truncated)
            return

"""A parent's COUNT or SUM of its children, exact or near."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import count_distinct, present
from dbsynth.codecs.bins import Bins, fit_bins
from dbsynth.rules.cells import Operand, TableCells, render, rescale
from dbsynth.rules.interface import PROBES, SUPPORT, OfColumn, shuffled
from dbsynth.schema import Link, Use
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

_TALLY_NAME = re.compile(r"count$|^num|total|^sum|balance", re.I)
# A column is near a sum when their ratio varies this much less than it does, in this share of the rows.
LOOSEST, NEARLY_ALL, FEWEST_NEAR = 0.2, 0.9, 40
FEW_VALUES, FEW_ROWS = 20, 2000
RATIO_UNITS, MOST_RATIO = 100_000, 100


@stored
class Aggregate(OfColumn):
    own: Operand
    link: str
    child: str
    factors: tuple[Operand, ...]  # the child's columns whose product is summed; with none, rows are counted
    null_if_none: bool = False

    @property
    def name(self) -> str:
        what = f"sum of {' * '.join(map(str, self.factors))} over" if self.factors else "count of"
        return f"{self.column} = {what} {self.link.partition(' -> ')[0]}"

    def compute(self, cells: TableCells) -> tuple[Ints, Mask]:
        assert self.own.axis
        totals, scale, any_child = family_totals(cells, self.link, self.child, self.factors)
        return rescale(totals, scale, self.own.axis.scale), any_child | (not self.null_if_none)

    def tally(self, cells: TableCells) -> pa.StringArray:
        assert self.own.axis
        return render(self.own.axis, *self.compute(cells))

    def broken(self, cells: TableCells) -> int:
        (want, known), (got, valid) = self.compute(cells), cells.ticks(self.own)
        return int(((known != valid) | (want != got))[cells.whole(self.link)].sum())


def family_totals(
    cells: TableCells, link: str, child: str, factors: Sequence[Operand]
) -> tuple[Ints, int, Mask]:
    children = cells.view(child)
    parents = children.parents(link)
    amounts, counted = np.ones(children.size, np.int64), parents >= 0
    for ticks, valid in map(children.ticks, factors):
        amounts, counted = amounts * ticks, counted & valid
    totals = np.zeros(cells.size, np.int64)
    np.add.at(totals, parents[counted], amounts[counted])
    scale = sum(factor.axis.scale for factor in factors if factor.axis)
    return totals, scale, np.bincount(parents[counted], minlength=cells.size) > 0


@stored
class Markup(OfColumn):
    """The column stays near a count or sum: a total with its tax and postage, or a counter that lags."""

    own: Operand
    base: Aggregate
    ratios: Bins  # in RATIO_UNITS
    shares: np.ndarray  # of each of their tokens

    @property
    def name(self) -> str:
        return self.base.name.replace(" = ", " is near the ", 1)

    def tally(self, cells: TableCells) -> pa.StringArray:
        assert self.own.axis
        totals, drawn = self.base.compute(cells)[0], cells.text(self.own)
        rng = np.random.default_rng(abs(int(totals.sum())))
        ratios = self.ratios.decode(rng.choice(len(self.shares), cells.size, p=self.shares), rng)
        step = self.own.axis.step
        ticks = np.rint(totals * (ratios / RATIO_UNITS) / step).astype(np.int64) * step
        return pc.coalesce(render(self.own.axis, ticks, (totals > 0) & present(drawn)), drawn)

    def broken(self, cells: TableCells) -> int:
        ticks, totals = cells.ticks(self.own)[0], self.base.compute(cells)[0]
        ratios = (ticks / totals.clip(1) * RATIO_UNITS)[totals > 0]
        return int(((ratios < self.ratios.low) | (ratios > self.ratios.high)).sum())


def _sums(
    cells: TableCells, own: Sequence[Operand], link: Link, numbers: Sequence[Operand]
) -> Iterator[tuple[Aggregate, Ints, Ints]]:
    """Each count or sum that a column might be, with the column and the totals of the whole families."""
    whole = np.flatnonzero(cells.whole(link.name))
    own = [o for o in own if o.axis and not o.axis.moment and _informative(o, cells.ticks(o)[0][whole])]
    # Price times quantity is worth trying where a child has few numbers to pair.
    pairs = [(a, b) for i, a in enumerate(numbers) for b in numbers[:i]] if len(numbers) <= 6 else []
    for factors in [(), *((number,) for number in numbers), *pairs] if own else ():
        totals, scale, _ = family_totals(cells, link.name, link.child, factors)
        for operand in own:
            assert operand.axis
            ticks, valid = cells.ticks(operand)
            rule = Aggregate(operand, link.name, link.child, factors, not valid[whole].all())
            yield rule, ticks[whole], rescale(totals[whole], scale, operand.axis.scale)


def find_aggregates(
    cells: TableCells, own: Sequence[Operand], link: Link, numbers: Sequence[Operand], subjects: Ints, k: int
) -> Iterator[Aggregate | Markup]:
    """Columns of `own` that count the rows of `link`'s child or sum its `numbers`, exactly or nearly."""
    near = []
    for rule, held, totals in _sums(cells, own, link, numbers):
        if np.array_equal(held, totals) and not rule.broken(cells):
            yield rule
        # Only an owner's children are drawn to suit it closely enough for their sum to replace its own.
        elif link.use == Use.OWNER and _is_amount(rule.own, held):
            few = slice(None, None, len(held) // PROBES + 1)
            if (looseness := _looseness(held[few], totals[few])) < LOOSEST:
                near.append((looseness, rule, held, totals))
    for _, rule, held, totals in sorted(near, key=lambda entry: entry[0]):
        both = (held > 0) & (totals > 0)
        ratios = np.rint(held / totals.clip(1) * RATIO_UNITS).clip(0, 2**40).astype(np.int64)
        whose = subjects[cells.whole(link.name)]
        if count_distinct(whose[both]) >= max(FEWEST_NEAR, 4 * k):
            bins = fit_bins(ratios, both, whose, k)
            yield Markup(rule.own, rule, bins, np.bincount(bins.encode(ratios, both)[both]) / both.sum())


def _looseness(held: Ints, totals: Ints) -> float:
    """How far the ratio of the two varies, against how far the column does."""
    both = (held > 0) & (totals > 0)
    if both.sum() < max(FEWEST_NEAR, NEARLY_ALL * ((held != 0) | (totals != 0)).sum()):
        return np.inf
    logs = np.log([held[both], held[both] / totals[both]])
    lows, middles, highs = np.quantile(logs, [0.05, 0.5, 0.95], axis=1)
    if highs[0] == lows[0] or abs(middles[1]) > np.log(MOST_RATIO):
        return np.inf
    return float((highs[1] - lows[1]) / (highs[0] - lows[0]))


def _is_amount(operand: Operand, ticks: Ints) -> bool:
    """A markup gives values between the source's, which a column of a few fixed values never has."""
    return bool(_TALLY_NAME.search(operand.column or "")) or count_distinct(ticks[:FEW_ROWS]) > FEW_VALUES


def _informative(operand: Operand, ticks: Ints) -> bool:
    if _TALLY_NAME.search(operand.column or ""):
        return bool(ticks.any())
    # Matching a whole count or sum is stronger evidence than not breaking an inequality.
    return bool((ticks != ticks[shuffled(len(ticks))]).sum() >= SUPPORT / 2)

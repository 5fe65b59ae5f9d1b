"""A parent's COUNT or SUM of its children, and line numbers within a family."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import count_distinct, present, run_places, run_starts
from dbsynth.codecs.bins import Bins, fit_bins
from dbsynth.rules.cells import Operand, TableCells, render, rescale
from dbsynth.rules.interface import PROBES, SUPPORT, OfColumn, shuffled
from dbsynth.schema import Link
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

_TALLY_NAME = re.compile(r"count$|^num|total|^sum|balance", re.I)
# A column is near a sum when their ratio varies this much less than it does, in this share of the rows.
LOOSEST, NEARLY_ALL, FEWEST_NEAR = 0.2, 0.9, 40
ROUNDED = 20  # a column varies this much more than rounding could move its sums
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
        totals, scale, any_child = _totals(cells, self.link, self.child, self.factors)
        return rescale(totals, scale, self.own.axis.scale), any_child | (not self.null_if_none)

    def tally(self, cells: TableCells) -> pa.StringArray:
        assert self.own.axis
        return render(self.own.axis, *self.compute(cells))

    def broken(self, cells: TableCells) -> int:
        (want, known), (got, valid) = self.compute(cells), cells.ticks(self.own)
        return int(((known != valid) | (want != got))[cells.whole(self.link)].sum())


def _totals(cells: TableCells, link: str, child: str, factors: Sequence[Operand]) -> tuple[Ints, int, Mask]:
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
        totals, scale, _ = _totals(cells, link.name, link.child, factors)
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
        elif (
            looseness := _looseness(held[:: len(held) // PROBES + 1], totals[:: len(held) // PROBES + 1])
        ) < LOOSEST:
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


def _informative(operand: Operand, ticks: Ints) -> bool:
    if _TALLY_NAME.search(operand.column or ""):
        return bool(ticks.any())
    # Matching a whole count or sum is stronger evidence than not breaking an inequality.
    return bool((ticks != ticks[shuffled(len(ticks))]).sum() >= SUPPORT / 2)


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
    totals, _, any_child = _totals(parents, link, cells.table, [own])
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

"""Sums and products within a row, and the time between two dates."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations, permutations

import numpy as np

from dbsynth.arrays import count_distinct
from dbsynth.rules.cells import Cells, Operand, TableCells, approximate, rescale
from dbsynth.rules.date_parts import DatePart, find_date_parts
from dbsynth.rules.interface import SUPPORT, Computed, Derivation, probes, shuffled
from dbsynth.rules.orderings import DAY
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

# The search tries every choice of two or three operands for each column, so it is limited to these many.
MOST_FOR_PAIRS, MOST_FOR_TRIPLES = 60, 20
# Real data has its mistakes and exceptions. A rule may miss this share of the rows that say something of it.
MOST_MISSED, FEWEST_FOR_NEAR = 0.02, 200
# A sum of more terms is found by regression, which may leave this share of the total's spread unexplained.
UNEXPLAINED = 0.01
# Each shape is a sum of signed products of its operands, by position.
Shape = tuple[tuple[int, tuple[int, ...]], ...]
PAIRS: tuple[Shape, ...] = (
    ((1, (0, 1)),),
    ((1, (0,)), (1, (1,))),
    ((1, (0,)), (-1, (1,))),
    ((1, (1,)), (-1, (0,))),
)
_ROTATIONS = ((0, 1, 2), (0, 2, 1), (1, 2, 0))
TRIPLES: tuple[Shape, ...] = (
    ((1, (0,)), (1, (1,)), (1, (2,))),
    ((1, (0, 1, 2)),),
    *(((1, (a,)), (1, (b,)), (-1, (c,))) for a, b, c in _ROTATIONS),
    *(((1, (a, b)), (sign, (c,))) for a, b, c in _ROTATIONS for sign in (1, -1)),
    *(((1, (a, b)), (sign, (a, b, c))) for a, b, c in _ROTATIONS for sign in (1, -1)),
)


@stored
class Formula(Computed):
    own: Operand
    operands: tuple[Operand, ...]
    shape: Shape

    @property
    def name(self) -> str:
        terms = []
        for sign, at in self.shape:
            factors = [abs(sign)] * (abs(sign) != 1 or not at) + [self.operands[i] for i in at]
            terms.append(f"{'-+'[sign > 0]} {' * '.join(map(str, factors))}")
        return f"{self.column} = {' '.join(terms).removeprefix('+ ')}"

    def compute(self, cells: Cells) -> tuple[Ints, Mask]:
        assert self.own.axis
        ticks, valid = zip(*map(cells.ticks, self.operands), strict=True)
        scales = [operand.axis.scale for operand in self.operands if operand.axis]
        finest = max(sum(scales[i] for i in at) for _, at in self.shape)
        total = sum(
            sign
            * rescale(
                np.prod([ticks[i] for i in at], axis=0, dtype=np.int64), sum(scales[i] for i in at), finest
            )
            for sign, at in self.shape
        )
        return rescale(np.asarray(total), finest, self.own.axis.scale), np.all(valid, axis=0)


def solutions(
    terms: Sequence[tuple[int, tuple[str, ...]]], operands: Mapping[str, Operand]
) -> Iterator[Formula]:
    """An equation, solved for each column that it holds once and alone. A lone side comes first."""
    names = [name for _, columns in terms for name in columns]
    for factor, columns in sorted(
        [*reversed(terms)], key=lambda term: sum(f * term[0] > 0 for f, _ in terms)
    ):
        if abs(factor) == 1 and len(columns) == 1 and names.count(columns[0]) == 1 < len(names):
            others = [name for name in dict.fromkeys(names) if name != columns[0]]
            shape = tuple((-factor * f, tuple(map(others.index, at))) for f, at in terms if at != columns)
            yield Formula(operands[columns[0]], tuple(operands[name] for name in others), shape)


UNITS = {"days": DAY, "hours": DAY // 24, "minutes": DAY // 1440, "seconds": 10**6, "milliseconds": 1000}


@stored
class Span(Computed):
    """The whole units of time from one column to another."""

    own: Operand
    operands: tuple[Operand, ...]
    unit: str

    @property
    def name(self) -> str:
        return f"{self.column} = {self.unit} from {self.operands[0]} to {self.operands[1]}"

    def compute(self, cells: Cells) -> tuple[Ints, Mask]:
        (start, started), (end, ended) = map(cells.ticks, self.operands)
        return (end - start) // UNITS[self.unit], started & ended


def _spans(cells: TableCells, numbers: list[Operand], dates: list[Operand]) -> Iterator[Span]:
    few = probes(cells.size, 32)
    values = np.stack([cells.ticks(number)[0][few] for number in numbers])
    for pair in permutations(dates[:MOST_FOR_TRIPLES], 2):
        (start, started), (end, ended) = ((side[few] for side in cells.ticks(date)) for date in pair)
        known = started & ended & (end > start)
        for unit, size in UNITS.items() if known.any() else ():
            for at in np.flatnonzero((values == (end - start) // size)[:, known].all(axis=1)):
                yield Span(numbers[at], pair, unit)


def find_formulas(
    cells: TableCells, own: Sequence[Operand], others: Sequence[Operand]
) -> Iterator[Derivation]:
    """Candidates, the exact and the simplest first. One relation may come in several forms."""
    numbers = [o for o in own if o.axis and not o.axis.moment and _varies(cells, o)]
    if not numbers:
        return
    dates = [o for o in own if o.axis and o.axis.moment]
    inherited = [o for o in others if o.axis and not o.axis.moment and _varies(cells, o)]
    pairs = _formulas(cells, len(numbers), (numbers + inherited)[:MOST_FOR_PAIRS], PAIRS, 2)
    triples = _formulas(cells, len(numbers), numbers[:MOST_FOR_TRIPLES], TRIPLES, 3)
    candidates: Iterator[Formula | DatePart | Span] = chain(
        find_date_parts(cells, numbers, dates),
        _spans(cells, numbers, dates),
        *(
            sorted(rules, key=lambda rule: _looseness(cells, rule.own), reverse=True)
            for rules in (pairs, triples, _long_sums(cells, numbers[:MOST_FOR_PAIRS]))
        ),
    )
    near = []
    for rule in candidates:
        ticks, valid = cells.ticks(rule.own)
        telling = (ticks[valid] != ticks[valid][shuffled(int(valid.sum()))]).sum()
        if telling >= SUPPORT and not rule.broken(cells):
            yield rule
        elif telling >= FEWEST_FOR_NEAR and _missed(cells, rule) <= MOST_MISSED * telling:
            # Solved for a coarser column, it would give that one values which it never had.
            finest = max(
                (_looseness(cells, o)[0] for o in rule.operands if isinstance(rule, Formula)), default=0
            )
            near += [rule] * (_looseness(cells, rule.own)[0] >= finest - 0.15)
    yield from near


def _looseness(cells: TableCells, own: Operand) -> tuple[float, float]:
    """The most varied column of an equation is the one to derive.

    A fee that is mostly zero would not be, as the difference of two large sums that were each drawn.
    """
    assert own.axis
    ticks = cells.ticks(own)[0][probes(cells.size)]
    return round(count_distinct(ticks) / len(ticks), 1), ticks.std() / 10.0**own.axis.scale


def _missed(cells: TableCells, rule: Computed) -> int:
    """The rows that break the rule by more than the rounding of a decimal's last digit."""
    assert rule.own.axis
    (want, known), (got, valid) = rule.compute(cells), cells.ticks(rule.own)
    return int(((known != valid) | known & (np.abs(want - got) > (rule.own.axis.scale > 0))).sum())


def _varies(cells: TableCells, operand: Operand) -> bool:
    ticks, valid = cells.ticks(operand)
    return bool(valid.sum() >= SUPPORT and np.ptp(ticks[valid]) > 0)


def _long_sums(cells: TableCells, numbers: list[Operand]) -> Iterator[Formula]:
    """Sums and differences of four columns or more, where trying every choice would take too long."""
    few = probes(cells.size)
    columns = {operand: approximate(cells, operand, few) for operand in numbers}
    columns = {o: values for o, values in columns.items() if not np.isnan(values).any() and values.any()}
    basis: list[Operand] = []
    # Small columns first, so that each total is explained by its parts.
    for total in sorted(columns, key=lambda operand: np.abs(columns[operand]).mean()):
        parts = np.array([columns[part] for part in basis]).reshape(-1, len(few)).T
        signs = (
            np.linalg.lstsq(parts, columns[total])[0].round().clip(-1, 1)
            if len(basis) > 1
            else np.zeros(len(basis))
        )
        if (columns[total] - parts @ signs).std() > UNEXPLAINED * columns[total].std():
            basis.append(total)
        elif np.count_nonzero(signs) > 3:
            terms = [(int(sign), (str(part),)) for sign, part in zip(signs, basis, strict=True) if sign]
            forms = solutions([*terms, (-1, (str(total),))], {str(operand): operand for operand in columns})
            # Two sets of flags may each add up to 1, and a flag derived from the rest would come to 2.
            yield from (rule for rule in forms if count_distinct(cells.ticks(rule.own)[0][few]) > SUPPORT)


def _formulas(
    cells: TableCells, own: int, operands: list[Operand], shapes: tuple[Shape, ...], arity: int
) -> Iterator[Formula]:
    if len(operands) <= arity:
        return
    few = probes(cells.size, 48)
    units = np.array([10.0**-o.axis.scale for o in operands if o.axis])
    values = np.stack([approximate(cells, operand, few) for operand in operands])
    choices = np.array(list(combinations(range(len(operands)), arity)))
    for shape in shapes:
        results = sum(sign * values[choices[:, at]].prod(axis=1) for sign, at in shape)
        for target in reversed(range(min(own, len(operands)))):
            known = np.flatnonzero(~np.isnan(values[target]))
            # Zeros satisfy too many formulas, so the largest values screen first.
            known = known[np.argsort(-np.abs(values[target, known]))]
            fits = np.flatnonzero((choices != target).all(axis=1)) if len(known) else known
            for rows in (known[:3], known):
                errors = np.abs(np.asarray(results)[np.ix_(fits, rows)] - values[target, rows])
                misses = (~(errors <= units[target] * (1.01 if units[target] < 1 else 0.51))).sum(axis=1)
                fits = fits[np.argsort(misses, kind="stable")][: (misses <= min(2, len(rows) // 3)).sum()]
            for choice in choices[fits[:3]]:
                yield Formula(operands[target], tuple(operands[i] for i in choice), shape)

"""Orderings, each met by moving one of its columns, and the offsets that go with them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from dbsynth.arrays import count_distinct
from dbsynth.codecs.bins import fit_bins
from dbsynth.planning.compiling.scope import MOST_PER_COLUMN, Scope
from dbsynth.planning.draft import FOUND
from dbsynth.planning.eras import is_guessed
from dbsynth.planning.names import split_key
from dbsynth.planning.producers import Modelled, Offset, Tallied
from dbsynth.privacy.release import subject_counts
from dbsynth.rules.cells import Operand
from dbsynth.rules.declared import comparisons
from dbsynth.rules.expected import expected_orderings
from dbsynth.rules.interface import SUPPORT
from dbsynth.rules.orderings import Bounds, Ordering, find_orderings
from dbsynth.schema import Use
from dbsynth.tokens import Ints

# An offset pays when it leaves this share of the column's own spread, or less.
OFFSET_SPREAD = 0.4
ON_GRID = 0.97  # with this share of rows on its frequent values, a column takes no values between them
FEW_ROWS = 200  # with fewer, the rows alone may not show an ordering, so the columns' names count too
CIRCULAR = "its columns already follow other rules"


def plan_orderings(scope: Scope, leader: Operand | None) -> None:
    own = [
        o for c, o in scope.operands.items() if o.axis and not isinstance(scope.draft.producers[c], Tallied)
    ]
    # A price may lie below its category's id in every row, and it means nothing.
    parents = [
        o for o in scope.inherited() if o.axis and (o.axis.moment or split_key(o.column or "")[1] != "id")
    ]
    found: list[tuple[Ordering, str]] = []
    if scope.cells.size >= 2 * SUPPORT:
        found += [(o, FOUND) for o in find_orderings(scope.cells, own, [*parents, *scope.neighbour(leader)])]
    if scope.cells.size < FEW_ROWS:
        owners = {link.name for link in scope.links if scope.plans.get(link.parent) and link.use != Use.KEPT}
        guesses = expected_orderings(own, [o for o in parents if o.path[0] in owners])
        used = (o for o in guesses if not scope.cells.size or o.sides(scope.cells)[2].any())
        held = (
            replace(o, gap=o.gap * (scope.cells.size < 2 * SUPPORT))
            for o in used
            if not o.broken(scope.cells)
        )
        found += [(o, "the names imply it") for o in held]
    for ordering, reason in chain(((o, "declared") for o in _declared(scope)), found):
        known = {ordering.name, replace(ordering, strict=not ordering.strict).name} & set(
            scope.draft.verdicts
        )
        if not known and (ordering.declared or scope.draft.allows(ordering)):
            if _is_unfounded(scope, ordering):
                scope.draft.refuse(
                    ordering, "the parent's column is invented, with too few subjects to learn from"
                )
            elif _bind(scope, ordering, ordering.high, ordering.low) or _bind(
                scope, ordering, ordering.low, ordering.high
            ):
                scope.draft.accept(ordering, reason)
            elif any(
                not o.path and scope.draft.modelled(o.column) and o != leader
                for o in (ordering.low, ordering.high)
            ):
                scope.draft.refuse(ordering, CIRCULAR)
    for producer in list(scope.draft.producers.values()):
        if isinstance(producer, Modelled) and producer.bounds and not producer.adjustments:
            scope.draft.producers[producer.column] = replace(producer, offset=_offset(scope, producer))


def _declared(scope: Scope) -> Iterator[Ordering]:
    for *names, strict in comparisons(scope.draft.table, scope.schema.dialect):
        low, high = (scope.operands.get(name) for name in names)
        if low and high and low.axis and high.axis and low.axis.moment == high.axis.moment:
            yield Ordering(low, high, strict, declared=True)


def _is_unfounded(scope: Scope, ordering: Ordering) -> bool:
    """Whether an invented column would bound a learned one. Only an earlier time can be made to fit."""
    own, other = sorted((ordering.low, ordering.high), key=lambda operand: len(operand.path))
    parent, producer = (
        other.path and scope.plans.get(scope.world.targets[other.path[0]]),
        scope.draft.modelled(own.column),
    )
    if not (parent and producer and producer.codec.slots and is_guessed(parent, other.column)):
        return False
    return not (other is ordering.low and other.axis and other.axis.moment)


def _bind(scope: Scope, ordering: Ordering, own: Operand, other: Operand) -> bool:
    """Have `own` move to meet the ordering, if it is free to."""
    producer = None if own.path else scope.draft.modelled(own.column)
    if not producer or not own.axis:
        return False
    if not ordering.declared and any(getattr(rule, "complete", False) for rule in producer.adjustments):
        return False
    bounds = producer.bounds or Bounds(own, (), producer.usual(own.axis), _grid(scope, producer, own))

    if len(bounds.orderings) >= MOST_PER_COLUMN * (4 if own.axis.moment else 1) and not ordering.declared:
        return False
    if not scope.draft.depend(producer.column, [other]):
        return False
    bounds = replace(bounds, orderings=(*bounds.orderings, ordering))
    scope.draft.producers[producer.column] = replace(producer, bounds=bounds)
    return True


def _grid(scope: Scope, producer: Modelled, own: Operand) -> Ints | None:
    bins = producer.bins
    if not bins or not bins.exact.any():
        return None
    grid, (ticks, valid) = np.unique(bins.lows[bins.exact]), scope.cells.ticks(own)
    return grid if np.isin(ticks[valid], grid).mean() >= ON_GRID else None


def _offset(scope: Scope, producer: Modelled) -> Offset | None:
    """The floor that the column follows most closely, if any is close enough."""
    assert producer.bounds and producer.bounds.own.axis
    own, subjects = producer.bounds.own, scope.rows.frame.subjects
    bins = producer.bins
    if not bins:
        return None
    ticks, valid = scope.cells.ticks(own)
    values, codes, counts = np.unique(ticks, return_inverse=True, return_counts=True)
    shared = subject_counts(np.where(valid, codes, -1), subjects, len(values)) >= scope.k
    exempt = values[shared & (counts > len(ticks) / 200) & (counts > 5 * np.median(counts))]
    best, narrowest = None, OFFSET_SPREAD
    for ordering in (o for o in producer.bounds.orderings if o.high.key == own.key):
        distances, known = Offset(ordering, bins, exempt).distances(scope.cells)
        if known.sum() >= 2 * SUPPORT and count_distinct(subjects[known]) >= scope.k:
            spread = _spread(distances[known]) / max(_spread(ticks[known]), 1)
            if spread < narrowest:
                best, narrowest = (ordering, distances, known), spread
    if best is None:
        return None
    step = producer.bounds.own.axis.step
    return Offset(best[0], fit_bins(best[1], best[2], subjects, scope.k, step), exempt)


def _spread(ticks: np.ndarray) -> float:
    low, high = np.quantile(ticks.astype(float), [0.1, 0.9])
    return float(high - low)

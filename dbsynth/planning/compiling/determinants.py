"""Columns that another one fixes, or makes NULL."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dbsynth.arrays import count_distinct
from dbsynth.planning.compiling.scope import MOST_PER_COLUMN, Scope, is_decided
from dbsynth.planning.draft import FOUND, NEARLY
from dbsynth.planning.producers import Constant, Modelled, Tallied
from dbsynth.rules.bands import Bands, find_bands
from dbsynth.rules.cells import Operand
from dbsynth.rules.curves import Curve, find_curves
from dbsynth.rules.dependencies import Fixed, find_fixed, find_presences
from dbsynth.rules.interface import probes
from dbsynth.schema import Use


def plan_fixed(scope: Scope, leader: Operand | None) -> None:
    def unclaimed(column: str) -> bool:
        producer = scope.draft.modelled(column)
        return bool(producer and not is_decided(producer) and not scope.draft.constrained(column))

    columns = list(filter(unclaimed, scope.varying()))
    by, subjects = _determinants(scope, leader), scope.rows.frame.subjects

    def rules() -> Iterator[Fixed | Bands | Curve]:
        """The exact first. A mapping that cannot list every value only makes rows agree with each other."""
        partial = []
        for rule in find_fixed(scope.cells, columns, by, scope.release, unclaimed):
            if rule.complete:
                yield rule
            else:
                partial.append(rule)
        free = [p for column in filter(unclaimed, columns) if (p := scope.draft.modelled(column))]
        yield from find_bands(scope.cells, [p.column for p in free], by, scope.release, subjects, scope.k)
        usual = {p.column: (p.bins.low, p.bins.high) for p in free if p.bins and _is_continuous(scope, p)}
        yield from find_curves(scope.cells, scope.free(), usual, subjects, scope.k)
        yield from partial

    for rule in rules():
        producer = scope.draft.modelled(rule.column)
        if not producer or not unclaimed(rule.column) or not scope.draft.allows(rule):
            continue
        if scope.draft.depend(rule.column, rule.operands):
            scope.draft.producers[rule.column] = replace(producer, adjustments=(*producer.adjustments, rule))
            if not isinstance(rule, Fixed):
                scope.draft.accept(rule, NEARLY if rule.broken(scope.cells) else FOUND)


def _is_continuous(scope: Scope, producer: Modelled) -> bool:
    """Whether most rows hold numbers that are not frequent. A curve would only come near those that are."""
    own = scope.operands[producer.column]
    if not own.axis or not producer.bins:
        return False
    ticks = scope.cells.ticks(own)[0][probes(scope.cells.size)]
    return bool(np.isin(ticks, producer.bins.lows[producer.bins.exact]).mean() < 0.5)


def settle_fixed(scope: Scope) -> None:
    """Where a mapping cannot list every value, a last pass makes the rows agree, if nothing minds."""
    for producer in list(scope.draft.producers.values()):
        if not isinstance(producer, Modelled):
            continue
        for rule in (rule for rule in producer.adjustments if isinstance(rule, Fixed)):
            if rule.complete:
                scope.draft.accept(rule)
            elif producer.bounds or producer.presences or scope.draft.is_read(rule.column):
                scope.draft.accept(rule, "holds in every source row; kept for the frequent values only")
            else:
                scope.draft.producers[rule.column] = Tallied(rule, producer)
                scope.draft.accept(rule)


def plan_presences(scope: Scope, leader: Operand | None) -> None:
    columns = [c for c in scope.varying() if (producer := scope.draft.modelled(c)) and producer.codec.slots]
    late = [
        scope.operands[c]
        for link in scope.links
        if link.use == Use.LATE
        for c in link.columns
        if c in scope.operands
    ]
    for rule in find_presences(scope.cells, columns, [*_determinants(scope, leader), *late], scope.release):
        producer = scope.draft.modelled(rule.column)
        assert producer
        decided = any((known.wanted(scope.cells) >= 0).all() for known in producer.presences)
        if decided or is_decided(producer) or len(producer.presences) >= MOST_PER_COLUMN:
            continue
        if scope.draft.allows(rule) and scope.draft.depend(rule.column, rule.operands):
            scope.draft.producers[rule.column] = replace(producer, presences=(*producer.presences, rule))
            scope.draft.accept(rule)


def _determinants(scope: Scope, leader: Operand | None) -> list[Operand]:
    """The columns that may decide another, those with the fewest values first."""
    late = {column for link in scope.links if link.use == Use.LATE for column in link.columns}
    own = [
        o
        for c, o in scope.operands.items()
        if c not in late and not isinstance(scope.draft.producers[c], Tallied | Constant)
    ]
    distinct = {o.column: count_distinct(scope.cells.hashes(o)[:: scope.cells.size // 5000 + 1]) for o in own}
    return sorted(
        (o for o in own if distinct[o.column] > 1), key=lambda o: (o is not leader, distinct[o.column])
    )

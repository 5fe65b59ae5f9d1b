"""Columns that follow from their row and parents: copies, formulas and declared equations."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dbsynth.codecs.axes import find_axis
from dbsynth.codecs.interface import Field
from dbsynth.planning.compiling.scope import Scope, is_decided
from dbsynth.planning.draft import FOUND, NEARLY
from dbsynth.planning.producers import Derived, Tallied
from dbsynth.rules.cells import Operand
from dbsynth.rules.copies import Copy, find_copies
from dbsynth.rules.curves import find_lines
from dbsynth.rules.declared import equations
from dbsynth.rules.formulas import find_formulas, solutions
from dbsynth.rules.interface import Derivation
from dbsynth.rules.ratios import Ratio, find_ratios
from dbsynth.schema import Kind, Use


def plan_copies(scope: Scope, declared: Iterable[Copy], leader: Operand | None) -> None:
    for rule in declared:
        if producer := scope.draft.modelled(rule.column):
            scope.draft.producers[rule.column] = replace(producer, adjustments=(rule,))
    origins = [*scope.inherited(), *scope.operands.values(), *scope.neighbour(leader)]
    for rule in find_copies(scope.cells, scope.varying(), origins):
        producer, column = scope.draft.modelled(rule.column), scope.draft.table.by_name[rule.column]
        if not producer or producer.adjustments or not scope.draft.allows(rule):
            continue
        if scope.draft.depend(rule.column, rule.operands):
            rule = replace(rule, length=column.type.length if column.type.kind == Kind.TEXT else None)
            always = column.nullable or _never_null(scope, rule.origin)
            if rule.nulls and always and not scope.draft.constrained(rule.column):
                scope.draft.producers[rule.column] = Derived(rule)
            else:
                scope.draft.producers[rule.column] = replace(producer, adjustments=(rule,))
            scope.draft.accept(
                rule, FOUND if rule.share == 1 else f"holds in {rule.share:.0%} of the source rows"
            )


def plan_formulas(scope: Scope) -> None:
    own = [operand for operand in scope.operands.values() if operand.axis]
    for ratio in find_ratios(scope.cells, own, scope.rows.frame.subjects, scope.k):
        _plan_ratio(scope, ratio)
    for rule in find_formulas(scope.cells, own, [o for o in scope.inherited() if not _is_own(scope, o)]):
        _derive(scope, rule, NEARLY if rule.broken(scope.cells) else FOUND)
    for line in find_lines(scope.cells, own, scope.rows.frame.subjects, scope.k):
        # Frequent floats with more digits than the axis would come out a hair off.
        spelled = getattr(getattr(scope.draft.modelled(line.column), "codec", None), "spellings", None)
        if not spelled and not scope.draft.constrained(line.column):
            _derive(scope, line, FOUND)


def _plan_ratio(scope: Scope, ratio: Ratio) -> None:
    """A narrow ratio of two drawn numbers would take values that it never had, such as ten stars of five.

    So it is drawn itself and gives its first operand. A last pass then takes out the rounding.
    """
    draft, reason = scope.draft, NEARLY if ratio.broken(scope.cells) else FOUND

    def free(rule: Ratio) -> bool:
        producer, fills = draft.modelled(rule.column), rule.zero or draft.table.by_name[rule.column].nullable
        return bool(producer and fills and not (producer.adjustments or draft.constrained(rule.column)))

    summed, counted = (isinstance(draft.producers[o.column or ""], Tallied) for o in ratio.operands)
    if not (producer := draft.modelled(ratio.column)) or not free(ratio):
        return
    if summed or not ratio.is_narrow(scope.cells):
        _derive(scope, ratio, reason)
        return
    inverse = None if draft.is_read(ratio.column) else ratio.inverse(scope.cells)
    if inverse and free(inverse) and draft.allows(ratio) and draft.depend(inverse.column, inverse.operands):
        draft.producers[inverse.column] = Derived(inverse)
        # A divisor that the last pass changes would carry the ratio out of its range.
        draft.producers[ratio.column] = producer if counted else Tallied(ratio, producer)
        draft.accept(ratio, NEARLY if counted else reason)


def _derive(scope: Scope, rule: Derivation, reason: str) -> None:
    producer, nullable = scope.draft.modelled(rule.column), scope.draft.table.by_name[rule.column].nullable
    safe = nullable or all(_never_null(scope, o) or _always_drawn(scope, o) for o in rule.operands)
    if not producer or is_decided(producer) or not safe:
        return
    if scope.draft.allows(rule) and scope.draft.depend(rule.column, rule.operands):
        scope.draft.producers[rule.column] = Derived(rule)
        scope.draft.accept(rule, reason)


def plan_equations(scope: Scope, fields: Mapping[str, Field]) -> None:
    """Derive a column of each equation that a CHECK declares, unless the rows already showed it."""
    for terms in equations(scope.draft.table, scope.schema.dialect):
        names = {name for _, columns in terms for name in columns}
        derived = [p.rule for p in scope.draft.producers.values() if isinstance(p, Derived)]
        if not names <= fields.keys() or any(
            {r.column, *(o.column for o in r.operands)} == names for r in derived
        ):
            continue
        axes = {name: find_axis(fields[name], scope.rows.frame.column(name)) for name in names}
        operands = {name: Operand((), name, axis) for name, axis in axes.items()}
        for rule in solutions(terms, operands) if all(axes.values()) else ():
            if scope.draft.modelled(rule.column) and scope.draft.depend(rule.column, rule.operands):
                scope.draft.producers[rule.column] = Derived(rule)
                scope.draft.accept(rule, "declared")
                break


def _never_null(scope: Scope, operand: Operand) -> bool:
    link = next((link for link in scope.links if (link.name,) == operand.path), None)
    if operand.path and (not link or link.optional or link.use == Use.TREE):
        return False
    return not scope.schema.tables[link.parent if link else scope.name].by_name[operand.column or ""].nullable


def _is_own(scope: Scope, operand: Operand) -> bool:
    return scope.world.targets[operand.path[0]] == scope.name


def _always_drawn(scope: Scope, operand: Operand) -> bool:
    return not operand.path and bool(scope.cells.ticks(operand)[1].all())

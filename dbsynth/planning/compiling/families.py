"""Rules that span rows: keys, line numbers, aggregates, places in a forest and subtypes."""

import re
from collections.abc import Iterable
from dataclasses import replace

from dbsynth.arrays import count_distinct
from dbsynth.codecs.axes import find_axis
from dbsynth.codecs.interface import Field
from dbsynth.planning.compiling.scope import Scope
from dbsynth.planning.draft import FOUND, NEARLY
from dbsynth.planning.names import singular
from dbsynth.planning.producers import Derived, Modelled, Numbered, Tallied
from dbsynth.rules.aggregates import Markup, find_aggregates
from dbsynth.rules.balances import find_balances
from dbsynth.rules.cells import Operand
from dbsynth.rules.forests import Place, Sibling, Steps, Trail, find_places, find_steps, find_trails
from dbsynth.rules.interface import Tally
from dbsynth.rules.keys import find_keys
from dbsynth.rules.line_numbers import find_line_numbers
from dbsynth.rules.orderings import find_orderings
from dbsynth.rules.subtypes import Subtypes, find_subtypes
from dbsynth.schema import Kind, Link, Unique, Use

NUMERIC = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
_TYPE_NAME = re.compile("typ|kind|class|discrim|polymorph", re.I)


def plan_keys(scope: Scope, known: tuple[Unique, ...]) -> tuple[Unique, ...]:
    early = (Use.OWNER, Use.OTHER, Use.KEPT)
    links = [
        k.columns
        for k in scope.links
        if k.use in early and not k.when and set(k.columns) <= set(scope.operands)
    ]
    owned = scope.links and scope.links[0].use in (Use.OWNER, Use.KEPT)
    # An amount or an invented name differs between siblings by nature, which makes it no key.
    columns = [c for c in scope.varying() if owned and _is_label(scope, c)]
    found = list(filter(scope.draft.allows, find_keys(scope.cells, links, columns, known)))
    for rule in found:
        scope.draft.accept(rule)
    return tuple(rule.unique for rule in found)


def _is_label(scope: Scope, column: str) -> bool:
    producer, axis = scope.draft.modelled(column), scope.operands[column].axis
    return bool(producer and not producer.codec.invented and not (axis and axis.scale))


def plan_line_numbers(scope: Scope, owner: Link) -> None:
    for rule in filter(scope.draft.allows, find_line_numbers(scope.cells, scope.free(), owner.name)):
        assert rule.own.column
        scope.draft.producers[rule.own.column] = Numbered(rule.own.column, rule)
        scope.draft.accept(rule)


def plan_tallies(scope: Scope) -> list[Markup]:
    """Returns the columns that only come near a sum, which wait until every exact rule has had its turn."""
    markups = []
    for link in scope.links:
        if link.use == Use.OWNER:
            balances = find_balances(scope.cells, scope.free(), link.name)
            for rule in (rule for rule in balances if not rule.total or _is_shared(scope, rule.own)):
                _tally(scope, [rule], NEARLY if rule.rounded else FOUND)
        elif link.use == Use.TREE:
            texts = [o.column for o in scope.free() if o.column and not o.axis]
            _tally(scope, find_places(scope.cells, scope.free(), link.name))
            _tally(scope, find_steps(scope.cells, texts, link.name))
            _tally(scope, find_trails(scope.cells, texts, list(scope.operands), link.name))
            _plan_siblings(scope)
    for link in scope.world.structure.incoming(scope.name):
        if (scope.world.tables[link.child].parents[link.name] >= 0).any():
            amounts, subjects = _amounts(scope, link.child), scope.rows.frame.subjects
            found = list(find_aggregates(scope.cells, scope.free(), link, amounts, subjects, scope.k))
            _tally(scope, (rule for rule in found if not isinstance(rule, Markup)))
            markups += [rule for rule in found if isinstance(rule, Markup)]
    return markups


def _plan_siblings(scope: Scope) -> None:
    for trail in [rule for rule in scope.draft.rules if isinstance(rule, Trail)]:
        kind = scope.draft.table.by_name[trail.label].type
        rule = Sibling(trail.label, trail.link, kind.length)
        free = (
            kind.kind == Kind.TEXT
            and not scope.draft.constrained(trail.label)
            and not rule.broken(scope.cells)
        )
        free = free and not scope.draft.checked(trail.label)
        if free and scope.draft.depend(trail.column, [scope.operands[trail.label]]):
            _tally(scope, [rule])


def plan_markups(scope: Scope, markups: Iterable[Markup]) -> None:
    """A markup is approximate, so it gets only a column that no exact rule has any use for."""

    def free(rule: Markup) -> bool:
        producer = scope.draft.modelled(rule.column)
        if not producer or producer.operands or rule.column == scope.draft.leader:
            return False
        return not scope.draft.is_read(rule.column) and not _bounds_children(scope, rule)

    _tally(scope, (rule for rule in markups if free(rule)), NEARLY)


def _bounds_children(scope: Scope, rule: Markup) -> bool:
    """Whether other children than the summed ones copy the column or stay within it, as payments would."""
    for link in scope.world.structure.incoming(scope.name):
        if link.name != rule.base.link and link.use != Use.LATE:
            cells, theirs = scope.world.cells(link.child), replace(rule.own, path=(link.name,))
            orderings = find_orderings(cells, _amounts(scope, link.child), [theirs]) if cells.size else ()
            if any(ordering.low.path or ordering.high.path for ordering in orderings):
                return True
    return False


def _is_shared(scope: Scope, operand: Operand) -> bool:
    """Whether k subjects have a value in the column."""
    return count_distinct(scope.rows.frame.subjects[scope.cells.ticks(operand)[1]]) >= scope.k


def _amounts(scope: Scope, child: str) -> list[Operand]:
    table, frame = scope.schema.tables[child], scope.world.tables[child].frame
    keys = {
        *table.primary_key,
        *(c for link in scope.world.structure.tables[child].links for c in link.columns),
    }
    columns = [c for c in table.loaded if c.type.kind in NUMERIC and c.name not in keys]
    if child not in scope.world.amounts:
        axes = [find_axis(Field(child, c.name, c.type), frame.column(c.name)) for c in columns]
        found = [Operand((), c.name, axis) for c, axis in zip(columns, axes, strict=True) if axis]
        scope.world.amounts[child] = [o for o in found if o.axis and not o.axis.moment]
    return scope.world.amounts[child]


def _stays_unique(scope: Scope, rule: Tally) -> bool:
    """Whether the rule's values meet any unique key that the source's met."""
    if not isinstance(rule, Trail):
        return isinstance(rule, Place | Steps)
    tree = next(link for link in scope.links if link.name == rule.link)
    keys = (set(unique.columns) - set(tree.columns) for unique in scope.draft.table.uniques)
    return {rule.label} in keys


def _tally(scope: Scope, rules: Iterable[Tally], reason: str = FOUND) -> None:
    for rule in rules:
        producer = scope.draft.modelled(rule.column)
        if producer and scope.draft.allows(rule):
            if scope.draft.constrained(rule.column) and not _stays_unique(scope, rule):
                scope.draft.refuse(rule, "a declared constraint on the column outranks it")
            else:
                scope.draft.producers[rule.column] = Tallied(rule, producer)
                scope.draft.accept(rule, reason)


def plan_subtypes(scope: Scope) -> Subtypes | None:
    incoming = [link for link in scope.world.structure.incoming(scope.name) if link.use == Use.OWNER]
    links = [k for k in incoming if set(k.columns) == set(scope.schema.tables[k.child].primary_key)]
    kept = {link.columns[0] for link in scope.links if link.use == Use.KEPT and len(link.columns) == 1}
    tables = {_letters(name) for link in links for name in (link.child, scope.name)}

    def public(column: str, label: str) -> bool:
        # A label may be part of a table's name, but must add nothing to it.
        spelled = singular(_letters(label))
        named = len(spelled) > 2 and any(spelled in singular(table) for table in tables)
        return column in kept or named or label in scope.release(scope.operands[column]).to_pylist()

    columns = [c for c in scope.operands if _TYPE_NAME.search(c) and (c in kept or scope.draft.modelled(c))]
    rule = (
        find_subtypes(scope.cells, links, [c for c in columns if not scope.draft.constrained(c)], public)
        if links
        else None
    )
    if not rule or not scope.draft.allows(rule):
        return None
    scope.draft.accept(rule)
    if isinstance(estimate := scope.draft.producers.get(rule.column), Modelled | Derived):
        scope.draft.producers[rule.column] = Tallied(rule, estimate)
    return rule


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

"""Plans a table's links: the producers of their columns, and the restrictions on which parent they name."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dbsynth.planning.draft import Draft
from dbsynth.planning.producers import Derived
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.rules.agreements import Agreement, Distinct, find_agreements, find_distinct
from dbsynth.rules.cells import Operand, stand_in
from dbsynth.rules.copies import Copy
from dbsynth.rules.forests import RootLink, find_root_link
from dbsynth.rules.lists import BackLink, find_back_link
from dbsynth.rules.references import ParentType, Reference
from dbsynth.schema import Link, TableStructure, Use

_STAGE = {Use.OWNER: 0, Use.OTHER: 1, Use.KEPT: 1, Use.TREE: 2, Use.LATE: 3}


def filling_order(structure: TableStructure) -> list[Link]:
    return sorted(structure.links, key=lambda link: _STAGE[link.use])


@dataclass
class LinkPlan:
    agreements: list[Agreement] = field(default_factory=list)
    distincts: list[Distinct] = field(default_factory=list)
    roots: list[RootLink | BackLink] = field(default_factory=list)
    inherited: list[Copy] = field(
        default_factory=list
    )  # columns that a self reference shares with its parent


def plan_links(draft: Draft, world: SourceWorld) -> LinkPlan:
    name, plan = draft.table.name, LinkPlan()
    links = filling_order(world.structure.tables[name])
    referenced = {column for link in world.structure.incoming(name) for column in link.parent_columns}
    serving: dict[str, list[tuple[Link, str]]] = {}
    for link in links:
        for column, theirs in zip(link.columns, link.parent_columns, strict=True):
            if draft.table.by_name[column].computed is not None:
                continue
            before = [pair for pair in serving.get(column, []) if not (link.when and pair[0].when)]
            own = link.parent == name and column == theirs
            own |= link.use == Use.LATE and len(link.columns) > 1 and (column in referenced or bool(before))
            if link.use == Use.LATE and own:
                plan.agreements.append(Agreement(link.name, Operand((), column), Operand((), theirs), True))
            elif own and not before:
                plan.inherited.append(Copy(column, Operand((link.name,), column), nulls=False))
            else:
                for other, its in before:
                    own_side = Operand((other.name,), its)
                    plan.agreements.append(Agreement(link.name, own_side, Operand((), theirs), True))
                serving.setdefault(column, []).append((link, theirs))
    for column, pairs in serving.items():
        _derive(draft, _reference(draft, world, column, pairs))
    for column in dict.fromkeys(link.when[0] for link in links if link.when):
        _derive(
            draft, _parent_type(draft, world, column, [k for k in links if k.when and k.when[0] == column])
        )
    _restrict(draft, world, links, plan)
    return plan


def _derive(draft: Draft, rule: Reference | ParentType) -> None:
    draft.depend(rule.column, rule.operands)
    draft.producers[rule.column] = Derived(rule)


def _filled_without(draft: Draft, world: SourceWorld, column: str, links: Sequence[Link]) -> bool:
    """Whether the column holds a value even in rows where none of `links` has a parent."""
    rows = world.tables[draft.table.name]
    absent = np.all([rows.parents[link.name] < 0 for link in links], axis=0)
    filled = world.cells(draft.table.name).hashes(Operand((), column)) != 0
    return not draft.table.by_name[column].nullable or 2 * (filled & absent).sum() > absent.sum()


def _reference(draft: Draft, world: SourceWorld, column: str, pairs: list[tuple[Link, str]]) -> Reference:
    operands = [Operand((link.name,), theirs) for link, theirs in pairs]
    link, theirs = pairs[0]
    if link.use == Use.TREE:
        parents = world.tables[link.child].frame.parents[link.name]
        if not link.optional or (parents == np.arange(len(parents))).sum() > (parents < 0).sum():
            operands.append(Operand((), theirs))
    elif len(link.columns) > 1 and link.none is None and all(k.optional for k, _ in pairs):
        # A key that is partly NULL binds nothing, but its other columns should still look like a key's.
        filled = [c for c in link.columns if _filled_without(draft, world, c, [link])]
        if column in filled and len(filled) < len(link.columns):
            operands.append(Operand((stand_in(link.name),), theirs))
    return Reference(column, tuple(operands), link.none)


def _parent_type(draft: Draft, world: SourceWorld, column: str, arms: list[Link]) -> ParentType:
    labels = tuple(link.when[1] for link in arms if link.when)
    operands = tuple(Operand((link.name,), link.parent_columns[0]) for link in arms)
    return ParentType(column, operands, labels, None if draft.table.by_name[column].nullable else labels[0])


def _restrict(draft: Draft, world: SourceWorld, links: list[Link], plan: LinkPlan) -> None:
    cells = world.cells(draft.table.name)
    tree = next((link for link in links if link.use == Use.TREE), None)
    for at, link in enumerate(links):
        if link.use == Use.OWNER or not (cells.parents(link.name) >= 0).any():
            continue
        finders = (find_root_link, find_back_link) if link is not tree and link.parent == link.child else ()
        found = (find(cells, link.name, tree.name) for find in finders if tree)
        if root := next(filter(draft.allows, filter(None, found)), None):
            draft.accept(root)
            plan.roots.append(root)
            continue
        earlier = [other for other in links[:at] if other.use != Use.LATE]
        for agreement in filter(draft.allows, find_agreements(cells, link, earlier)):
            draft.accept(agreement)
            plan.agreements.append(agreement)
        if link.use in (Use.OTHER, Use.KEPT):
            for distinct in filter(draft.allows, find_distinct(cells, link, earlier)):
                draft.accept(distinct)
                plan.distincts.append(distinct)

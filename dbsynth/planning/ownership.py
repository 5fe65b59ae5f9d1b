"""The order in which tables are generated, and the use of each link: owners, forests and cuts in cycles."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

import pyarrow.compute as pc

from dbsynth.planning.glance import Glance
from dbsynth.planning.links import by_child
from dbsynth.planning.matching import joined, refers, stands_for_none
from dbsynth.planning.names import is_actor, is_position, is_stamp, names_one, singular, table_words, words
from dbsynth.rules.forests import Forest
from dbsynth.schema import Kind, Link, Role, Use
from dbsynth.tokens import Ints

# A nullable link this full is required in all but name.
NEARLY_FULL = 0.99
# A link that fewer rows than this fill would leave most of them in the one family of the ownerless.
MOSTLY_FILLED = 0.5
# A parent so many times smaller than that of another link this full is a category beside it: an airline
# beside a plane.
DWARFED, WELL_FILLED = 50, 0.75
FEWEST_GROUPED = 10  # rows beyond the first of each group, or they could share their parent by chance

# Words of a key that picks out one of a row's own children.
_FAVOURITES = frozenset(
    {"current", "last", "latest", "first", "default", "primary", "main", "live", "active"}
)
_FILL_ORDER = (Use.OWNER, Use.OTHER, Use.KEPT, Use.TREE, Use.LATE)


def arrange(
    glance: Glance, links: list[Link], roles: Mapping[str, Role], persons: Collection[str]
) -> dict[str, list[Link]]:
    """Each table's links with their uses, parents first. Self references are LATE until `with_tree`."""
    planner = _Planner(glance, links, roles)
    late = planner.cuts()
    used = []
    for link in links:
        if link.name not in late and roles[link.parent] == Role.KEEP:
            used.append(replace(link, use=Use.KEPT))
        else:
            used.append(replace(link, use=Use.LATE if link.name in late else Use.OTHER))
    outgoing = by_child(used, roles)
    graph = {name: [link.parent for link in own if link.use == Use.OTHER] for name, own in outgoing.items()}
    level: dict[str, int] = {}
    for name in TopologicalSorter(graph).static_order():
        level[name] = 1 + max((level[parent] for parent in graph[name]), default=0)

    arranged = {}
    for name in sorted(
        roles, key=lambda name: (roles[name] != Role.KEEP, roles[name] != Role.EMPTY, level[name])
    ):
        owner = planner.owner(name, outgoing[name], level, persons)
        own = [replace(link, use=Use.OWNER) if link is owner else link for link in outgoing[name]]
        # A descendant lies deeper than its ancestor, so a project comes before its tenant.
        own.sort(key=lambda link: (-level[link.parent], -glance.totals[link.parent]))
        arranged[name] = _in_fill_order(own)
    return {name: arranged[name] for name in _kept_parents_first(arranged, roles)}


def with_tree(links: list[Link], parents: Mapping[str, Ints]) -> list[Link]:
    """The links of a synthesised table, with TREE for the self reference that best forms a forest."""
    ranked = []
    for link in links:
        column = link.columns[-1]
        if link.child == link.parent and not link.when and not link.period and not is_stamp(column):
            forest = Forest(parents[link.name])
            if not forest.looped:
                depth = forest.depths
                height = int(depth.max(initial=0))
                named = any(names_one(name, "parents") or "parent" in name.lower() for name in link.columns)
                ranked.append(((height > 0, "root" not in column.lower(), named, height, depth.sum()), link))
    tree = max(ranked, key=lambda entry: entry[0])[1] if ranked else None
    return _in_fill_order([replace(link, use=Use.TREE) if link is tree else link for link in links])


def _in_fill_order(links: list[Link]) -> list[Link]:
    def place(link: Link) -> tuple[int, tuple[str, ...]]:
        use = Use.OTHER if link.when and link.use == Use.KEPT else link.use
        return _FILL_ORDER.index(use), link.columns if link.when else ()

    return sorted(links, key=place)


def _kept_parents_first(arranged: Mapping[str, list[Link]], roles: Mapping[str, Role]) -> list[str]:
    kept = [name for name in arranged if roles[name] == Role.KEEP]
    graph = _Acyclic()
    for link in sorted((link for name in kept for link in arranged[name]), key=lambda link: link.optional):
        if link.use == Use.KEPT:
            graph.add(link.child, [link.parent])
    first = list(TopologicalSorter({name: graph.parents[name] for name in kept}).static_order())
    return first + [name for name in arranged if roles[name] != Role.KEEP]


class _Acyclic:
    def __init__(self) -> None:
        self.parents: dict[str, list[str]] = defaultdict(list)
        self._referred: set[str] = set()

    def add(self, child: str, parents: list[str]) -> bool:
        """Add edges, unless one would close a cycle."""
        if child in parents or (child in self._referred and child in self.above(parents)):
            return False
        self.parents[child] += parents
        self._referred.update(parents)
        return True

    def above(self, tables: list[str]) -> set[str]:
        """The ancestors of these tables."""
        seen: set[str] = set()
        waiting = list(tables)
        while waiting:
            fresh = set(self.parents[waiting.pop()]) - seen
            seen |= fresh
            waiting += fresh
        return seen


class _Planner:
    def __init__(self, glance: Glance, links: list[Link], roles: Mapping[str, Role]) -> None:
        self.glance, self.links, self.roles = glance, links, roles
        self.tables = glance.schema.tables
        self.referred = {(link.parent, column) for link in links for column in link.parent_columns}
        self.filled = {link.name: self._filled(link) for link in links}
        self.required = _Acyclic()  # the links that say where nearly every row belongs

    def _filled(self, link: Link) -> float:
        rows = self.glance.rows[link.child]
        if not link.optional or not len(rows):
            return float(not link.optional)
        claims = refers(link, rows)
        return float((claims & ~stands_for_none(link, rows) if link.none is not None else claims).mean())

    def cuts(self) -> set[str]:
        """The links that wait until both ends exist. Restoring any of them would close a cycle."""
        late: set[str] = set()
        groups: dict[object, list[Link]] = defaultdict(list)
        for link in self.links:
            if self.roles[link.child] != Role.KEEP:
                groups[(link.child, link.columns) if link.when else link.name].append(link)
            elif self.roles[link.parent] != Role.KEEP:
                late.add(link.name)
        graph = _Acyclic()
        for group in sorted(groups.values(), key=lambda group: self._strength(group[0]), reverse=True):
            link = group[0]
            if not graph.add(
                link.child, [arm.parent for arm in group if self.roles[arm.parent] != Role.KEEP]
            ):
                late.update(arm.name for arm in group)
            elif self.filled[link.name] >= NEARLY_FULL and not link.when and not is_actor(link.columns[-1]):
                self.required.parents[link.child].append(link.parent)
        return late

    def _strength(self, link: Link) -> tuple[float, ...]:
        """How much is lost by filling a link late."""
        child, parent = self.tables[link.child], self.tables[link.parent]
        column = link.columns[-1]
        backwards = (
            is_actor(column)
            or not _FAVOURITES.isdisjoint(words(column))
            or column.lower().startswith("current")
        )
        sizes = self.glance.totals[child.name], self.glance.totals[parent.name]
        return (
            all((link.child, name) in self.referred for name in link.columns)
            or set(link.columns) <= set(child.primary_key),
            link.when is None,
            not link.optional,
            self.filled[link.name] > 0,
            not backwards,
            sizes[0] >= sizes[1],
            self.filled[link.name],
            singular(table_words(parent)[-1]) in "".join(words(column)),
            link.declared,
        )

    def _heads_groups(self, link: Link, linked: set[str]) -> bool:
        """Whether part of the primary key fixes the parent, as a basket's number does its buyer."""
        key, rows = self.tables[link.child].primary_key, self.glance.rows[link.child]
        # A day in the key makes a series, which belongs to the rest of the key whoever entered it.
        kinds = {column: self.tables[link.child].by_name[column].type.kind for column in key}
        numbers = [column for column in key if column not in linked]
        if any(kinds[column] in (Kind.DATE, Kind.TIMESTAMP) for column in numbers):
            return False
        if not numbers or len(numbers) == len(key) or not set(key).isdisjoint(link.columns):
            return False
        groups, pairs = (
            pc.count_distinct(joined(rows.select(columns).columns), "all").as_py()
            for columns in (numbers, [*numbers, *link.columns])
        )
        return bool(groups == pairs <= len(rows) - FEWEST_GROUPED)

    def owner(
        self, name: str, links: list[Link], level: Mapping[str, int], persons: Collection[str]
    ) -> Link | None:
        able = [
            link
            for link in links
            if link.use == Use.OTHER
            and not link.when
            and self.roles[link.parent] == Role.SYNTHESISE
            and self.filled[link.name] >= MOSTLY_FILLED
            and (self.glance.totals[link.parent] or not self.glance.totals[name])
        ]
        if len(able) < 2:
            return able[0] if able else None
        table = self.tables[name]
        linked = {column for link in links for column in link.columns}
        firm = [
            link.parent
            for link in able
            if self.filled[link.name] >= NEARLY_FULL and not is_actor(link.columns[-1])
        ]
        usual = (link for link in able if self.filled[link.name] >= WELL_FILLED)
        largest = max((self.glance.totals[k.parent] for k in usual if not is_actor(k.columns[-1])), default=0)
        wider = self.required.above(firm)
        own_name = "".join(map(singular, table_words(table)))

        def rank(link: Link) -> tuple[float, ...]:
            keys = [u for u in table.uniques if set(link.columns) <= set(u.columns) and not u.where]
            rests = [set(unique.columns) - set(link.columns) for unique in keys]
            numbered = any(
                len(rest) == 1 and not rest & linked and (unique.overlaps or is_position(*rest))
                for unique, rest in zip(keys, rests, strict=True)
            )
            parent, size = table_words(self.tables[link.parent]), self.glance.totals[link.parent]
            return (
                set(link.columns) == set(table.primary_key),
                not is_actor(link.columns[-1]),
                link.parent in persons and self._heads_groups(link, linked),
                size * DWARFED > largest,
                self.filled[link.name] >= NEARLY_FULL,
                numbered,
                link.parent not in wider,
                any(unique.primary or rest - linked for unique, rest in zip(keys, rests, strict=True)),
                singular(parent[-1]) in own_name,
                link.parent in persons,  # one viewer's ratings are more alike than one film's
                size,
                level[link.parent],
            )

        return max(able, key=rank)

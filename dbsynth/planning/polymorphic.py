"""Pairs of columns in which one names a table and the other a row of it."""

import re
from collections.abc import Collection, Iterator

import pyarrow.compute as pc

from dbsynth.planning.candidates import Key, Keys
from dbsynth.planning.evidence import Evidence, Values
from dbsynth.planning.links import new_link
from dbsynth.planning.names import known, split_key, words
from dbsynth.schema import Kind, Link, Table

# An application has at most a few hundred kinds of object. A column with more values names something else.
MOST_ARMS = 300
# Nothing removes such references when their rows go, so an arm that names its table may have many orphans.
CONTAINED_WHEN_NAMED, CONTAINED = 0.3, 0.9
# With no name to go by, small numbers must use this share of a table's keys.
UNNAMED_COVERAGE = 0.7
# With no source, this many tables are referred to.
GUESSED_ARMS = 3

NAMED = "polymorphic: the type names this table"
QUALIFIED = "polymorphic: the type ends in this table's name"
LOOKED_UP = "polymorphic: the type is a key into a kept table"
UNNAMED = "polymorphic: the values of this type match"


def find_arms(keys: Keys, evidence: Evidence, table: Table, column: str, links: list[Link]) -> list[Link]:
    """One link for each table that `column` refers to, if another column says which."""
    plain = next((link for link in links if link.columns == (column,)), None)
    for type_column in _type_columns(table, column):
        lookup = next((link for link in links if link.columns == (type_column,)), None)
        rows = keys.glance.rows[table.name].select([type_column, column]).drop_null()
        types = pc.unique(rows[type_column])
        if len(types) > MOST_ARMS:
            continue
        arms, any_named = [], False
        for value in sorted(types.to_pylist()):
            values = Values(rows[column].filter(pc.equal(rows[type_column], value)))
            names = _looked_up(keys, lookup, value) if lookup else _spellings(value)
            found = _parent(keys, evidence, table, names, values) if values.count else None
            if found and found[0] != Key(table.name, column):
                key, named = found
                any_named |= named
                # A namespace may be someone's: `jane_doe.posts`. Only what k subjects share may stay.
                bare = named and len(names) == 1
                reason = LOOKED_UP if lookup else NAMED if bare else QUALIFIED if named else UNNAMED
                arms.append(
                    new_link(table, [column], key.table, [key.column], reason, when=(type_column, value))
                )
        parents = {arm.parent for arm in arms}
        if len(parents) > 1 or (any_named and not plain):
            return arms
    return []


def guess_arms(keys: Keys, table: Table, column: str, links: list[Link]) -> list[Link]:
    """With no values: arms to the widest of the empty tables that a filled table of types names."""
    rows, kind = keys.glance.rows, table.by_name[column].type.kind
    for type_column in _type_columns(table, column):
        lookup = next((link for link in links if link.columns == (type_column,)), None)
        if not lookup or len(rows[lookup.parent]) > MOST_ARMS:
            continue
        parents: dict[str, Table] = {}
        for value in rows[lookup.parent][lookup.parent_columns[0]].drop_null().to_pylist():
            found = (
                p for name in _looked_up(keys, lookup, value)[:1] for _, p in keys.names.find(name, table)
            )
            parent = next(found, table)
            fits = [parent.by_name[name].type.kind for name in parent.primary_key] == [kind]
            if fits and parent is not table and not len(rows[parent.name]):
                parents[value] = parent
        widest = sorted(parents.items(), key=lambda arm: -len(arm[1].columns))[:GUESSED_ARMS]
        return [
            new_link(table, [column], p.name, p.primary_key, LOOKED_UP, when=(type_column, value))
            for value, p in widest
        ]
    return []


def settle_arms(links: list[Link], kept: Collection[str]) -> list[Link]:
    """Let the arms set a type column that is a key into a kept table. Keys into other tables are new."""
    lookups = {(link.child, link.columns): link for link in links if not link.when}
    dropped = set()
    for arm in links:
        if arm.when and (lookup := lookups.get((arm.child, arm.when[:1]))):
            dropped.add(lookup.name if lookup.parent in kept else arm.name)
    return [link for link in links if link.name not in dropped]


def _type_columns(table: Table, column: str) -> Iterator[str]:
    target, mark = split_key(column)
    if mark not in ("id", "pk", "uuid", "guid", "key") or not target:
        return
    name, kinds, objects = "".join(target), known("keys", "types"), known("keys", "objects")
    loose = []
    for other in table.loaded:
        if other.name != column and other.type.kind in (Kind.TEXT, Kind.ENUM, Kind.INTEGER, Kind.ANY):
            spelled = "".join(split_key(other.name)[0])
            if spelled.startswith(name) and spelled.removeprefix(name).removeprefix("content") in kinds:
                yield other.name
            elif target[-1] in objects and (spelled in kinds | {"contenttype"} or spelled == name):
                loose.append(other.name)
    yield from sorted(loose, key=lambda other: "content" not in other.lower())


def _spellings(value: str) -> list[str]:
    """The table names that `App\\Models\\BlogPost`, `Blog::Post` or `blog.post` may stand for."""
    # `user4711` would pass for `user`, and is someone's value.
    if re.search(r"\d\d", value) or not re.fullmatch(r"[^\W\d]\w*(?:(?:\\+|::|\.)[^\W\d]\w*){0,7}", value):
        return []
    parts = ["".join(words(part)) for part in re.split(r"\\+|::|\.", value)]
    return ["".join(parts[start:]) for start in range(len(parts))]


def _looked_up(keys: Keys, lookup: Link, value: str) -> list[str]:
    """The table names spelled by the row that a type refers to, such as an application and a model."""
    rows = keys.glance.rows[lookup.parent]
    texts = [c.name for c in keys.table(lookup.parent).loaded if c.type.kind == Kind.TEXT][:3]
    found = rows.filter(pc.equal(rows[lookup.parent_columns[0]], value)).select(texts).to_pylist()
    cells = [cell for row in found[:1] for cell in row.values() if cell]
    return [
        *_spellings(".".join(cells[-2:]))[:1],
        *(name for cell in cells[::-1] for name in _spellings(cell)),
    ]


def _parent(
    keys: Keys, evidence: Evidence, table: Table, names: list[str], values: Values
) -> tuple[Key, bool] | None:
    for name in names:
        found = [
            (agreement.share >= CONTAINED, -skipped, -place, agreement.share, parent.name, column)
            for skipped, parent in keys.names.find(name, table)
            for place, column in enumerate(keys.of[parent.name])
            if (agreement := evidence.agreement(values, Key(parent.name, column))).share
            >= CONTAINED_WHEN_NAMED
        ]
        if found:
            return Key(*max(found)[-2:]), True
    if any(keys.names.find(name, table) for name in names[:1]):
        return None
    unnamed = [
        (agreement.coverage, key.table, key.column)
        for key in evidence.holders(values)
        if (agreement := evidence.agreement(values, key)).share >= CONTAINED
        and (agreement.telling or (agreement.coverage >= UNNAMED_COVERAGE and agreement.found >= 10))
    ]
    return (Key(*max(unnamed)[1:]), False) if unnamed else None

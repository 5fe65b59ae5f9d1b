"""Links from what the schema declares and the config says."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dbsynth.config import Config
from dbsynth.schema import Link, Schema, Table

CONFIGURED = "configured"


def new_link(
    child: Table,
    columns: Sequence[str],
    parent: str,
    parent_columns: Sequence[str],
    reason: str,
    *,
    when: tuple[str, str] | None = None,
    none: str | None = None,
) -> Link:
    """A link that the database does not enforce."""
    name = f"{child.name}({', '.join(columns)}) -> {parent}" + (
        f" when {when[0]} = {when[1]}" if when else ""
    )
    optional = bool(when) or none is not None or any(child.by_name[column].nullable for column in columns)
    return Link(
        name,
        child.name,
        tuple(columns),
        parent,
        tuple(parent_columns),
        optional=optional,
        none=none,
        when=when,
        declared=False,
        reason=reason,
    )


def given_links(schema: Schema, config: Config, notes: list[str]) -> list[Link]:
    """The declared and configured keys that can be followed, each once."""
    links: dict[object, Link] = {}
    for table in schema.tables.values():
        found = [
            replace(
                new_link(table, key.columns, key.parent, key.parent_columns, "declared"),
                declared=True,
                period=key.period,
            )
            for key in table.foreign_keys
        ]
        for entry in config.table(table.name).keys:
            if entry.enabled and entry.parent in schema.tables:
                referred = entry.parent_columns or schema.tables[entry.parent].primary_key
                found.append(
                    new_link(table, entry.columns, entry.parent, referred, CONFIGURED, when=entry.when)
                )
        for link in (_readable(link, schema) for link in found):
            if fault := _fault(link, schema):
                notes.append(f"{link.name} is not followed: {fault}.")
            else:
                pairs = frozenset(zip(link.columns, link.parent_columns, strict=True))
                links.setdefault((link.child, link.parent, pairs, link.when), link)
    return list(links.values())


def _readable(link: Link, schema: Schema) -> Link:
    """A composite key without the columns that the database computes, such as a fixed type beside an id."""
    if link.parent not in schema.tables or len(link.columns) != len(link.parent_columns):
        return link
    own, theirs = ({c.name for c in schema.tables[name].loaded} for name in (link.child, link.parent))
    pairs = [
        (a, b) for a, b in zip(link.columns, link.parent_columns, strict=True) if a in own and b in theirs
    ]
    if len(pairs) in (0, len(link.columns)):
        return link
    return replace(link, columns=tuple(a for a, _ in pairs), parent_columns=tuple(b for _, b in pairs))


def _fault(link: Link, schema: Schema) -> str | None:
    if link.parent not in schema.tables:
        return "its parent is not among the tables read"
    if link.child == link.parent and link.columns == link.parent_columns:
        return "every row refers to itself"
    for table, names in ((link.child, link.columns), (link.parent, link.parent_columns)):
        columns = [schema.tables[table].by_name.get(name) for name in names]
        if len(names) != len(link.columns) or None in columns:
            return f"{table} lacks the columns that it names"
        if any(column and column.computed for column in columns):
            return f"the database computes its columns in {table}"
    return None


def is_disabled(link: Link, config: Config) -> bool:
    return any(
        not key.enabled and (set(key.columns), key.parent) == (set(link.columns), link.parent)
        for key in config.table(link.child).keys
        if key.when in (None, link.when)
    )


def named_apart(links: Iterable[Link]) -> list[Link]:
    """The links, with a name of its own for each of those that join the same columns to the same table."""
    named: dict[str, Link] = {}
    for link in links:
        while link.name in named:
            link = replace(link, name=f"{link.name}({', '.join(link.parent_columns)})")
        named[link.name] = link
    return list(named.values())


def by_child(links: Iterable[Link], tables: Iterable[str]) -> dict[str, list[Link]]:
    grouped: dict[str, list[Link]] = {name: [] for name in tables}
    for link in links:
        grouped[link.child].append(link)
    return grouped


def by_parent(links: Iterable[Link], tables: Iterable[str]) -> dict[str, list[Link]]:
    grouped: dict[str, list[Link]] = {name: [] for name in tables}
    for link in links:
        grouped[link.parent].append(link)
    return grouped

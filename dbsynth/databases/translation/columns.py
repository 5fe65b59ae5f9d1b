"""The name and type that each column takes in the target."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dbsynth.databases.translation.traits import Names, Traits
from dbsynth.databases.translation.types import carried, spelled
from dbsynth.schema import Column, ColumnType, Kind, Schema, Table

Place = tuple[str, str]  # a table's name and a column's

SIZED = (Kind.TEXT, Kind.BINARY)
# What a key's part of any other kind takes of `Traits.key_length`. A UUID is the widest.
OTHER_PART_LENGTH = 36
# The least that a column is shortened to, to make a row fit. Shorter ones gain little as TEXT.
SHORT_TEXT = 64


@dataclass
class Domain:
    """Columns tied by foreign keys, which some engines want of one type and collation."""

    places: list[Place]
    type: ColumnType
    exact: bool = False  # a unique key tells values apart by their case
    folded: bool = False  # one does not


def table_names(schema: Schema, names: Names) -> dict[str, str]:
    """One schema takes the tables of all. Those that were in the default one have first choice."""
    qualified = {name: name != table.path[-1] for name, table in schema.tables.items()}
    return {
        name: names.take("_".join(schema.tables[name].path) if qualified[name] else name)
        for name in sorted(qualified, key=qualified.__getitem__)
    }


def column_names(table: Table) -> dict[str, str]:
    names = Names(*Names.SYSTEM_COLUMNS)
    return {column.name: names.take(column.name) for column in table.columns}


def share_of_key(types: list[ColumnType], traits: Traits) -> int | None:
    """The most characters that each text part of an index can have, if together they are too long."""
    lengths = [type.length for type in types if type.kind in SIZED]
    if traits.key_length is None or not lengths:
        return None
    room = traits.key_length - OTHER_PART_LENGTH * (len(types) - len(lengths))
    return None if sum(length or room + 1 for length in lengths) <= room else max(room // len(lengths), 1)


def carried_columns(schema: Schema, traits: Traits) -> dict[str, dict[str, Column]]:
    """By the model's names. Defaults and generating expressions are still to be translated."""
    domains = _domains(schema, traits)
    for table, key in _keys(schema):
        parts = [domains[table.name, name] for name in key]
        if share := share_of_key([part.type for part in parts], traits):
            for part in (part for part in parts if part.type.kind in SIZED):
                part.type = replace(part.type, length=min(part.type.length or share, share))
    for table in schema.tables.values():
        for unique in (unique for unique in table.uniques if not unique.expressions):
            for name in unique.columns:
                domains[table.name, name].folded |= unique.folded
                domains[table.name, name].exact |= not unique.folded
    tables = {}
    for table in schema.tables.values():
        own = {column.name: domains.get((table.name, column.name)) for column in table.columns}
        types = {
            name: each.type if each else carried(table.by_name[name].type, traits)
            for name, each in own.items()
        }
        _fit_row(types, [name for name, domain in own.items() if not domain], traits)
        tables[table.name] = {
            name: replace(
                table.by_name[name],
                name=renamed,
                type=types[name],
                declared_type=f"{spelled(types[name], traits)} {_collation(own[name], traits)}".rstrip(),
            )
            for name, renamed in column_names(table).items()
        }
    return tables


def _keys(schema: Schema) -> Iterator[tuple[Table, tuple[str, ...]]]:
    for table in schema.tables.values():
        yield from ((table, unique.columns) for unique in table.uniques)
        yield from ((table, key.columns) for key in table.foreign_keys)


def _domains(schema: Schema, traits: Traits) -> dict[Place, Domain]:
    """The domain of each column that is in a key."""
    domains = {
        (table.name, name): Domain([(table.name, name)], carried(table.by_name[name].type, traits, key=True))
        for table, key in _keys(schema)
        for name in key
    }
    for table in schema.tables.values():
        for key in table.foreign_keys:
            for ours, theirs in zip(key.columns, key.parent_columns, strict=True):
                child, parent = domains[table.name, ours], domains.get((key.parent, theirs))
                if parent and parent is not child:
                    parent.type = _wider(parent.type, child.type)
                    parent.places += child.places
                    domains.update(dict.fromkeys(child.places, parent))
    return domains


def _wider(parent: ColumnType, child: ColumnType) -> ColumnType:
    """A child holds only its parent's values, but may have a second parent."""
    if parent.kind != child.kind:
        return parent
    if parent.kind == Kind.INTEGER:
        return max(parent, child, key=lambda type: int(type.maximum or 0))
    return max(parent, child, key=lambda type: type.length or float("inf"))


def _fit_row(types: dict[str, ColumnType], free: list[str], traits: Traits) -> None:
    """Take the limit off the longest columns outside any key, which moves them out of the row."""
    excess = sum(type.length or 0 for type in types.values()) - (traits.row_length or float("inf"))
    for name in sorted(free, key=lambda name: -(types[name].length or 0)):
        length = types[name].length or 0
        if excess > 0 and length >= SHORT_TEXT:
            types[name], excess = ColumnType(types[name].kind), excess - length


def _collation(domain: Domain | None, traits: Traits) -> str:
    if domain is None or domain.type.kind != Kind.TEXT:
        return ""
    return traits.exact_text if domain.exact else traits.folded_text if domain.folded else ""

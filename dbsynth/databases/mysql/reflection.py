"""From SHOW CREATE TABLE to a `Table`.

information_schema is no substitute: MySQL's garbles any expression that holds an accent or a quote, and
MariaDB's leaves out periods and hides constraints from an account that can only read.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from dbsynth.databases.mysql.column_types import collation_of, column_type, compares_exactly, is_json_alias
from dbsynth.databases.mysql.layout import Layout, Part
from dbsynth.databases.mysql.syntax import after, edit, find, outline, quote, scan, split
from dbsynth.schema import Check, Column, ForeignKey, Index, Kind, Schema, Table, Unique

DIALECT = "mysql"
PARTITION_CHECK = "partition bounds"


def schema_of(layouts: Iterable[Layout]) -> Schema:
    tables = {layout.name: table_of(layout) for layout in layouts}
    return Schema(DIALECT, {name: _resolve_parents(table, tables) for name, table in tables.items()})


def table_of(layout: Layout) -> Table:
    columns = {part.name: _column(part, layout) for part in layout.of_kind("column")}
    indexes = [(part.name, key_parts(part)) for part in layout.of_kind("key")]
    return Table(
        layout.name,
        (layout.name,),
        tuple(columns.values()),
        tuple(_unique(part, layout, columns) for part in layout.of_kind("primary", "unique")),
        tuple(
            Check(name, _plain(sql), mentioned(sql, columns))
            for name, sql in conditions(layout)
            if sql != f"json_valid({quote(name)})"
            or name not in columns
            or columns[name].type.kind != Kind.JSON
        ),
        tuple(_foreign_key(part) for part in layout.of_kind("foreign") if len(part.parent) == 1),
        tuple(Index(name, _names(", ".join(parts))) for name, parts in indexes if all(map(_bare, parts))),
    )


def mentioned(sql: str, columns: Iterable[str]) -> tuple[str, ...]:
    by_case = {name.lower(): name for name in columns}
    found = (by_case.get(name.lower()) for name in _names(sql))
    return tuple(dict.fromkeys(name for name in found if name is not None))


def key_parts(key: Part) -> list[str]:
    return split(key.groups[0])


def periods(layout: Layout) -> dict[str, tuple[str, ...]]:
    """The first and last column of each of MariaDB's application-time periods."""
    return {part.name: _names(part.groups[0]) for part in layout.of_kind("period") if part.name}


def conditions(layout: Layout) -> Iterator[tuple[str, str]]:
    """The name and exact SQL of everything that must not be false of a row."""
    for part in layout.of_kind("column", "check"):
        condition = after(part.tokens, "CHECK")
        if condition and not part.has("NOT", "ENFORCED"):
            yield part.name, condition.inside
    for name, (first, last) in periods(layout).items():
        yield name, f"{quote(first)} < {quote(last)}"
    if bounds := _partition_bounds(layout):
        yield PARTITION_CHECK, bounds


def _names(sql: str) -> tuple[str, ...]:
    return tuple(token.identifier or "" for token in scan(sql) if token.kind == "name")


def _bare(key_part: str) -> bool:
    return all(token.kind == "name" or token.key == "DESC" for token in outline(key_part))


def _plain(sql: str) -> str:
    """`sql` without the _utf8mb4 that the server writes before each string."""
    tokens = scan(sql)
    marks = [
        (token.start, string.start, "")
        for token, string in pairwise(tokens)
        if token.key.startswith("_") and string.kind == "string"
    ]
    return edit(sql, marks)


def _column(part: Part, layout: Layout) -> Column:
    kind = column_type(part, layout)
    computed = None
    if expression := after(part.tokens, "AS"):
        # The bounds of a system-versioned row are filled in by the server, as the time of the write.
        computed = _plain(expression.inside) if expression.kind == "group" else "CURRENT_TIMESTAMP(6)"
    default = None if part.default in (None, "NULL") else _plain(part.default or "")
    # MariaDB prints a sequence with its database, which is no part of the schema.
    default = default and re.sub(r"^nextval\(`(?:[^`]|``)*`\.", "nextval(", default)
    declared = "json" if is_json_alias(part) and kind.kind == Kind.JSON else part.declared_type
    if srid := part.setting("SRID") or part.setting("REF_SYSTEM_ID"):
        declared += f" SRID {srid}"
    serial = part.has("AUTO_INCREMENT") or (default or "").startswith("nextval(")
    nullable = not part.has("NOT", "NULL") and not part.has("AS", "ROW")
    return Column(part.name, kind, nullable, default, computed, serial, declared)


def _unique(key: Part, layout: Layout, columns: Mapping[str, Column]) -> Unique:
    definitions = {part.name: part for part in layout.of_kind("column")}
    names: list[str] = []
    expressions, functional, prefixed, overlaps = [], False, False, False
    for sql in key_parts(key):
        first, *rest = outline(sql)
        if find(rest, "WITHOUT", "OVERLAPS") is not None:
            overlaps = True
            names += periods(layout)[first.identifier or ""]
            continue
        inner = mentioned(sql, columns)
        if first.kind == "name" and definitions[inner[0]].has("AS", "ROW"):
            continue
        names += inner
        functional |= first.kind == "group"
        prefixed |= any(token.kind == "group" for token in rest)
        expressions.append(_plain(first.inside) if first.kind == "group" else first.text)
    blind = any(
        columns[name].type.kind == Kind.TEXT and not compares_exactly(collation_of(definitions[name], layout))
        for name in names
    )
    return Unique(
        key.name,
        tuple(dict.fromkeys(names)),
        primary=key.kind == "primary",
        expressions=tuple(expressions) if functional else (),
        folded=blind or prefixed,
        overlaps=overlaps,
    )


def _foreign_key(part: Part) -> ForeignKey:
    def action(event: str) -> str | None:
        at = find(part.tokens, "ON", event)
        if at is None:
            return None
        words = [token.key for token in part.tokens[at + 2 : at + 4]]
        return " ".join(words) if words[0] in ("SET", "NO") else words[0]

    own, theirs = map(_names, part.groups[:2])
    return ForeignKey(part.name, own, part.parent[0], theirs, False, action("DELETE"), action("UPDATE"))


def _resolve_parents(table: Table, tables: Mapping[str, Table]) -> Table:
    """A key may spell its parent in other letter case, or name one that was dropped or is hidden."""
    keys = []
    for key in table.foreign_keys:
        alike = (other for name, other in tables.items() if name.lower() == key.parent.lower())
        if parent := tables.get(key.parent) or next(alike, None):
            theirs = mentioned(", ".join(map(quote, key.parent_columns)), parent.by_name)
            if len(theirs) == len(key.columns):
                keys.append(replace(key, parent=parent.name, parent_columns=theirs))
    return replace(table, foreign_keys=tuple(keys))


def _partition_bounds(layout: Layout) -> str | None:
    tokens = layout.option_tokens
    at = find(tokens, "PARTITION", "BY")
    if at is None or tokens[at + 2].key not in ("RANGE", "LIST"):
        return None
    groups = [token.inside for token in tokens[at:] if token.kind == "group"]
    keys = [_partition_key(sql, layout) for sql in split(groups[0])]
    partitions = [outline(sql) for sql in split(groups[-1])]
    if tokens[at + 2].key == "RANGE":
        last = after(partitions[-1], "THAN")
        return _below(keys, split(last.inside)) if last and last.kind == "group" else None
    lists = [after(partition, "IN") for partition in partitions]
    if not all(lists):  # MariaDB's DEFAULT partition takes the rest
        return None
    return _among(keys, [value for values in lists if values for value in split(values.inside)])


def _partition_key(sql: str, layout: Layout) -> str:
    """The COLUMNS forms print their names unquoted."""
    return quote(sql) if any(part.name == sql for part in layout.of_kind("column")) else sql


def _below(keys: list[str], bounds: list[str]) -> str | None:
    """NULL sorts into the first partition, just as it passes a CHECK."""
    count = bounds.index("MAXVALUE") if "MAXVALUE" in bounds else len(bounds)
    if not count:
        return None
    operator = "<" if count == len(bounds) else "<="
    if count == 1:
        return f"{keys[0]} {operator} {bounds[0]}"
    return f"({', '.join(keys[:count])}) {operator} ({', '.join(bounds[:count])})"


def _among(keys: list[str], values: list[str]) -> str:
    if len(keys) > 1:
        rows = (zip(keys, split(row[1:-1]), strict=True) for row in values)
        return " OR ".join("(" + " AND ".join(f"{k} <=> {v}" for k, v in row) + ")" for row in rows)
    listed = ", ".join(value for value in values if value != "NULL")
    if not listed:
        return f"{keys[0]} IS NULL"
    return f"{keys[0]} IN ({listed})" + ("" if "NULL" in values else f" AND {keys[0]} IS NOT NULL")

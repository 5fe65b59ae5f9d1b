"""A SQLite file's tables, columns and constraints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from dbsynth.databases.sqlite import ddl
from dbsynth.databases.sqlite.catalog import BOXES, FULL_TEXT, Catalog, Entry
from dbsynth.databases.sqlite.types import column_type
from dbsynth.schema import Check, Column, ForeignKey, Index, Schema, Table, Unique

# The rows that correct a declared type: runs from all over the table, read without scanning it.
SAMPLE_RUNS = 10
RUN_LENGTH = 400
TEXT_SAMPLED = 2**14  # characters: bounds the sample's memory, and exceeds any VARCHAR that is carried
HIDDEN = 1  # table_xinfo's mark for a virtual table's control columns


def reflect(catalog: Catalog) -> Schema:
    tables = {folded: _table(catalog, entry) for folded, entry in catalog.tables.items()}
    linked = (replace(t, foreign_keys=tuple(_foreign_keys(catalog, t, tables))) for t in tables.values())
    return Schema(catalog.session.dialect, {table.name: table for table in linked})


def rowid(catalog: Catalog, table: str, columns: Sequence[str]) -> str | None:
    """A name for the table's rowid that no column has taken."""
    taken = set(map(ddl.fold, columns))
    free = (name for name in ("rowid", "_rowid_", "oid") if name not in taken)
    return None if table in catalog.without_rowid else next(free, None)


def _pragma(catalog: Catalog, pragma: str, name: str) -> list[tuple[Any, ...]]:
    return catalog.session.rows(f"PRAGMA main.{pragma}({catalog.session.quote(name)})")


def _table(catalog: Catalog, entry: Entry) -> Table:
    info = [row for row in _pragma(catalog, "table_xinfo", entry.name) if row[6] != HIDDEN]
    text = ddl.TableText() if entry.module else ddl.parse_table(entry.sql)
    names = [row[1] for row in info]
    key = tuple(row[1] for row in sorted(info, key=lambda row: row[5]) if row[5])
    required = {row[1] for row in info if row[3]}
    if entry.module in BOXES:
        # An id, then each dimension's low and high. Extra columns are marked with a plus.
        box = [item[0].name for item in ddl.listed(ddl.tokenize(entry.sql)) if item[0].word != "+"]
        key, required, quote = (box[0],), set(box), catalog.session.quote
        pairs = zip(box[1::2], box[2::2], strict=True)
        text.checks = [(f"{low} <= {high}", f"{quote(low)} <= {quote(high)}") for low, high in pairs]
    uniques, indexes = _indexes(catalog, entry.name, names)
    # A primary key with no index of its own is the rowid.
    serial = key if key and not any(unique.primary for unique in uniques) else ()
    if serial:
        uniques.insert(0, Unique(f"{entry.name}_pkey", key, primary=True))
    held = _sample(catalog, entry.name, [name for name in names if name not in text.computed])
    columns = (
        Column(
            name,
            column_type("text" if entry.module in FULL_TEXT else declared, held.get(name, ())),
            nullable=name not in required and name not in key,
            default=None if default is None or default.upper() == "NULL" else default,
            computed=text.computed.get(name),
            serial=name in serial,
            declared_type=declared,
        )
        for _, name, declared, _, default, *_ in info
    )
    checks = tuple(Check(name, sql, ddl.mentioned(sql, names)) for name, sql in text.checks)
    return Table(entry.name, (entry.name,), tuple(columns), tuple(uniques), checks, indexes=tuple(indexes))


def _sample(catalog: Catalog, table: str, names: Sequence[str]) -> dict[str, list[Any]]:
    session = catalog.session
    # Of a blob, only its being one matters.
    values = ", ".join(
        f"CASE typeof({name}) WHEN 'blob' THEN x'' WHEN 'text' THEN substr({name}, 1, {TEXT_SAMPLED})"
        f" ELSE {name} END"
        for name in map(session.quote, names)
    )
    rest, key = f"FROM {session.quote(table)}", rowid(catalog, table, names)
    rows = session.rows(f"SELECT {values} {rest} LIMIT {SAMPLE_RUNS * RUN_LENGTH}")
    if key and len(rows) == SAMPLE_RUNS * RUN_LENGTH:
        low, high = (session.value(f"SELECT {end}({key}) {rest}") for end in ("min", "max"))
        for run in range(1, SAMPLE_RUNS + 1):
            end = low + (high - low) * run // SAMPLE_RUNS
            rows += session.rows(
                f"SELECT {values} {rest} WHERE {key} <= {end} ORDER BY {key} DESC LIMIT {RUN_LENGTH}"
            )
    columns = ([value for value in column if value is not None] for column in zip(*rows, strict=True))
    return dict(zip(names, columns, strict=False))


def _indexes(catalog: Catalog, table: str, names: Sequence[str]) -> tuple[list[Unique], list[Index]]:
    uniques, indexes = [], []
    for _, name, unique, origin, partial in reversed(_pragma(catalog, "index_list", table)):
        parts = [(row[2], row[4]) for row in _pragma(catalog, "index_xinfo", name) if row[5]]
        columns = tuple(dict.fromkeys(column for column, _ in parts))
        bare = None not in columns
        if not unique:
            indexes += [Index(name, columns)] if bare and not partial else []
            continue
        sql, where = ([], None) if bare and not partial else ddl.parse_index(catalog.indexes[name].sql)
        constraint = {"pk": f"{table}_pkey", "u": f"{table}_{'_'.join(map(str, columns))}_key"}
        uniques.append(
            Unique(
                constraint.get(origin, name),
                columns if bare else ddl.mentioned(", ".join(sql), names),
                primary=origin == "pk",
                where=where,
                expressions=() if bare else tuple(sql),
                folded=any(collation.lower() != "binary" for _, collation in parts),
            )
        )
    return uniques, indexes


def _foreign_keys(catalog: Catalog, table: Table, tables: dict[str, Table]) -> Iterator[ForeignKey]:
    """SQLite accepts keys to tables and columns that do not exist. Those are passed over."""
    # Listed last first, each with its columns in order.
    rows = sorted(_pragma(catalog, "foreign_key_list", table.name), key=lambda row: (-row[0], row[1]))
    seen: set[tuple[Any, ...]] = set()
    for _, group in groupby(rows, key=lambda row: row[0]):
        _, _, parents, columns, written, on_update, on_delete, _ = zip(*group, strict=True)
        parent = tables.get(ddl.fold(parents[0]))
        if parent is None:
            continue
        known = {ddl.fold(name): name for name in parent.by_name}
        theirs = tuple(known[ddl.fold(name)] for name in written if name and ddl.fold(name) in known)
        theirs = parent.primary_key if written[0] is None else theirs
        if len(theirs) == len(columns) and (columns, parent.name, theirs) not in seen:
            earlier = sum(columns == other for other, _, _ in seen)
            seen.add((columns, parent.name, theirs))
            actions = (None if action[0] == "NO ACTION" else action[0] for action in (on_delete, on_update))
            name = f"{table.name}_{'_'.join(columns)}_fkey{earlier or ''}"
            yield ForeignKey(name, columns, parent.name, theirs, False, *actions)

"""Reading a database through one read-only snapshot."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pymysql

from dbsynth.arrays import flat
from dbsynth.databases.base import BaseSource
from dbsynth.databases.mysql import values
from dbsynth.databases.mysql.column_types import collation_of
from dbsynth.databases.mysql.definition import MERGE_ENGINE, Dump
from dbsynth.databases.mysql.layout import Layout, Part
from dbsynth.databases.mysql.marker import MARKER
from dbsynth.databases.mysql.reflection import schema_of
from dbsynth.databases.mysql.rights import Rights
from dbsynth.databases.mysql.session import DENIED, MysqlSession, code_of
from dbsynth.databases.mysql.syntax import edit, literal, quote, quote_all, split
from dbsynth.schema import Column, Definition, Kind, Schema, Table

STATEMENT_SHARE = 0.5  # of max_allowed_packet that a list of keys may take, leaving room for the rest


class MysqlSource(BaseSource[MysqlSession]):
    def __init__(self, session: MysqlSession) -> None:
        super().__init__(session)
        self.token = f"dbsynth source {uuid.uuid4().hex}"  # a lock by which a target knows this server

    def take_snapshot(self) -> None:
        session = self.session
        with session.doing("open a snapshot of the source"):
            session.execute(f"DO GET_LOCK({literal(self.token)}, 0)")
            # Past this limit a long list of keys is no longer looked up by index.
            session.attempt("SET range_optimizer_max_mem_size = 0")
            session.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            session.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")

    @cached_property
    def objects(self) -> list[tuple[str, str]]:
        return [each for each in self.session.objects() if each != ("TABLE", MARKER)]

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        """Read once, so that the schema and its definition agree."""
        rights = Rights(self.session)
        self.notes += rights.hidden()
        partly = rights.lacking("SELECT")
        layouts = {}
        for kind, name in self.objects:
            if kind == "TABLE" and (not partly or self._readable(name, rights)):
                layouts[name] = self._with_true_labels(self.session.layout(name))
        return layouts

    def reflect(self) -> Schema:
        with self.session.doing("read the source's schema"):
            layouts = [layout for layout in self.layouts.values() if layout.engine != MERGE_ENGINE]
            schema = schema_of(layouts)
            return replace(schema, tables={name: self._with_srids(t) for name, t in schema.tables.items()})

    def definition(self, schema: Schema) -> Definition:
        with self.session.doing("read the source's definitions"):
            dump = Dump(self.session, self.objects)
            definition = dump.definition(self.layouts, schema.tables)
        self.notes += [note for note in dump.notes if note not in self.notes]
        return definition

    def as_text(self, column: Column) -> str:
        return values.reading(column, self.session.mariadb)

    def sampled(self, table: Table, fraction: float) -> tuple[str, str | None]:
        # RAND(seed) would depend on the order of the scan, and so on the columns asked for.
        names = table.primary_key or [column.name for column in table.loaded]
        row = ", ".join(f"CAST({quote(name)} AS BINARY)" for name in names)
        # A CRC is linear in its input, so on its own it would pick counters by a pattern.
        scattered = f"CRC32(CRC32(CONCAT_WS(',', {row})) * 40503)"
        return self.session.relation(table), f"{scattered} < {int(fraction * 2**32)}"

    def order(self, table: Table) -> str:
        return quote_all(table.primary_key)

    def read(self, table: Table, columns: Sequence[str] | None = None, **which: Any) -> pa.Table:
        if columns and not table.primary_key and (table.indexes or table.uniques):
            # With no key to sort by, the order would depend on which index covers the columns.
            every = dict.fromkeys([*(column.name for column in table.loaded), *columns])
            return super().read(table, list(every), **which).select(columns)
        return super().read(table, columns, **which)

    def fetch(self, sql: str, columns: Sequence[Column]) -> pa.Table:
        blocks = list(self.session.connection.columns(sql.encode()))
        arrays = [
            pa.chunked_array([values.from_server(block[at], column) for block in blocks], pa.string())
            for at, column in enumerate(columns)
        ]
        return pa.table(arrays, names=[column.name for column in columns])

    def key_conditions(self, table: Table, matching: pa.Table) -> Iterator[str]:
        """As few lists as fit in a statement, since each costs a scan where the columns have no index."""
        names = matching.column_names
        distinct = matching.drop_null().group_by(names, use_threads=False).aggregate([])
        if not len(distinct):
            return
        mariadb = self.session.mariadb
        keys = [values.comparands(flat(distinct[name]), table.by_name[name], mariadb) for name in names]
        rows = pc.binary_join_element_wise(*keys, ", ").drop_null()
        if len(rows):
            longest = pc.max(pc.binary_length(rows)).as_py() + len("(), ")
            step = max(1, int(self.session.packet_bytes * STATEMENT_SHARE) // longest)
            for start in range(0, len(rows), step):
                yield self.among(names, rows[start : start + step].to_pylist())

    def _readable(self, name: str, rights: Rights) -> bool:
        try:
            self.session.execute(f"SELECT * FROM {quote(name)} LIMIT 0")
            self.session.execute(f"SHOW CREATE TABLE {quote(name)}")
        except pymysql.MySQLError as error:
            if code_of(error) not in DENIED:
                raise
            grant = rights.grant("SELECT", on=f"{quote(self.session.database)}.{quote(name)}")
            self.notes.append(f'"{name}" cannot be read in full, and is left out. To include it: {grant}')
            return False
        return True

    def _with_srids(self, table: Table) -> Table:
        """A spatial column that declares no SRID takes the one that its values use."""

        def observed(column: Column) -> Column:
            if column.type.kind != Kind.GEOMETRY or values.srid_of(column) is not None:
                return column
            name = quote(column.name)
            found = self.session.rows(
                f"SELECT ST_SRID({name}) FROM {self.session.name(table)} WHERE {name} IS NOT NULL LIMIT 1"
            )
            srid = found[0][0] if found else 0
            return replace(column, declared_type=f"{column.declared_type} SRID {srid}") if srid else column

        return replace(table, columns=tuple(map(observed, table.columns)))

    def _with_true_labels(self, layout: Layout) -> Layout:
        """SHOW CREATE prints an emoji in an ENUM or SET as "?", so such labels are taken from the rows."""

        def mended(part: Part) -> Part:
            kind = part.tokens[1].key if part.kind == "column" else ""
            if kind not in ("ENUM", "SET") or "?" not in part.groups[0]:
                return part
            if not collation_of(part, layout).startswith("utf8mb4"):
                return part
            labels, name = split(part.groups[0]), quote(part.name)
            used = (
                f"SELECT CAST({name} AS UNSIGNED), MIN(CONCAT({name})) FROM {quote(layout.name)}"
                f" WHERE {name} + 0 > 0 GROUP BY 1"
            )
            for code, text in self.session.rows(used):
                places = [code - 1] if kind == "ENUM" else [n for n in range(len(labels)) if code >> n & 1]
                for place, label in zip(places, [text] if kind == "ENUM" else text.split(","), strict=False):
                    labels[place] = literal(label)
            group = part.tokens[2]
            return Part(edit(part.sql, [(group.start + 1, group.end - 1, ",".join(labels))]))

        return layout.with_parts(map(mended, layout.parts))

"""Reading a SQLite file."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from dbsynth.databases.base import BaseSource
from dbsynth.databases.sqlite import values
from dbsynth.databases.sqlite.catalog import Catalog
from dbsynth.databases.sqlite.reflect import reflect, rowid
from dbsynth.databases.sqlite.session import SqliteSession
from dbsynth.errors import DatabaseError
from dbsynth.schema import Column, Definition, Schema, Table

# Stepping round a prime by its golden section spreads a sample evenly, in step with no period in the rows.
PRIME = 2**31 - 1
GOLDEN_STEP = 1_327_217_885


@contextmanager
def open_source(url: sa.URL) -> Iterator[SqliteSource]:
    path = Path(str(url.database))
    if not os.path.isfile(path):
        problem = "is a folder" if os.path.isdir(path) else "does not exist"
        raise DatabaseError(
            f'the SQLite file "{path.absolute()}" {problem}.\n'
            "Check the path. In a URL, an absolute one takes four slashes: sqlite:////data/app.db"
        )
    path = path.resolve()
    with closing(SqliteSession(path, "immutable=1" if _needs_side_files(path) else "mode=ro")) as session:
        with session.doing(f'read "{path}"'):
            session.execute("BEGIN")
            source = SqliteSource(session, Catalog(session), path)
        yield source


def _needs_side_files(path: Path) -> bool:
    """Whether the file is in WAL mode and at rest, in a folder where a reader cannot make the log."""
    if os.path.exists(f"{path}-wal") or os.access(path.parent, os.W_OK):
        return False
    with closing(SqliteSession(path, "mode=ro")) as session:
        try:
            session.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
    return False


class SqliteSource(BaseSource[SqliteSession]):
    # A foreign key is often not indexed, and then each query is a scan.
    keys_per_query = 200_000

    def __init__(self, session: SqliteSession, catalog: Catalog, path: Path) -> None:
        super().__init__(session)
        self.catalog = catalog
        self.path = path
        self.notes = catalog.notes()

    def reflect(self) -> Schema:
        with self.session.doing(f'read the schema of "{self.path}"'):
            return reflect(self.catalog)

    def definition(self, schema: Schema) -> Definition:
        with self.session.doing(f'read the schema of "{self.path}"'):
            return self.catalog.definition(schema.tables)

    def as_text(self, column: Column) -> str:
        return values.text_sql(self.session.quote(column.name))

    def rowid(self, table: Table) -> str | None:
        return rowid(self.catalog, table.path[-1], list(table.by_name))

    def order(self, table: Table) -> str:
        return self.rowid(table) or self.session.quote_all(table.primary_key)

    def sampled(self, table: Table, fraction: float) -> tuple[str, str | None]:
        relation, number = self.session.name(table), self.rowid(table)
        if number is None:
            number = "dbsynth_row_number"
            relation = f"(SELECT *, row_number() OVER () AS {number} FROM {relation}) AS {relation}"
        return relation, f"abs({number} % {PRIME}) * {GOLDEN_STEP} % {PRIME} < {round(fraction * PRIME)}"

    def among(self, names: Sequence[str], rows: Sequence[str]) -> str:
        if len(names) == 1:
            return super().among(names, rows)
        # Only in this form does SQLite use an index.
        return f"({self.session.quote_all(names)}) IN (SELECT * FROM (VALUES ({'), ('.join(rows)})))"

    def select(self, columns: Sequence[Column], rest: str) -> pa.Table:
        names = [column.name for column in columns]

        def packed(expressions: Iterable[str]) -> list[pa.StringArray]:
            # One JSON array for each column is several times faster than a cursor's rows.
            arrays = ", ".join(f"json_group_array({sql})" for sql in expressions)
            (row,) = self.session.rows(
                f"SELECT {arrays} FROM (SELECT {self.session.quote_all(names)} {rest})"
            )
            return list(map(values.from_json, row))

        try:
            try:
                # JSON spoils reals and refuses blobs. Other columns are taken bare, unless one is mixed.
                inexact = (*values.REALS, *values.BLOBS)
                read = packed(
                    self.as_text(c) if c.type.kind in inexact else self.session.quote(c.name) for c in columns
                )
            except sqlite3.OperationalError, TypeError, ValueError:
                read = packed(map(self.as_text, columns))
        except sqlite3.DataError:  # a column's text passed SQLite's limit of a gigabyte
            read = [column.combine_chunks() for column in super().select(columns, rest).columns]
        return pa.table(list(map(values.shorten_reals, read, columns, strict=True)), names=names)

"""Loading a SQLite file: a new one, or the schema that one already has."""

import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from dbsynth.databases.base import BaseBuild
from dbsynth.databases.sqlite import ddl
from dbsynth.databases.sqlite.catalog import SETTINGS, Catalog
from dbsynth.databases.sqlite.judge import Judge
from dbsynth.databases.sqlite.session import CACHE, SqliteSession, bound_rows
from dbsynth.databases.sqlite.source import SqliteSource
from dbsynth.errors import ModelFileError
from dbsynth.schema import Definition, Schema, Table

ANALYZED_ROWS = 1_000  # for each index: what SQLite's manual suggests for a quick ANALYZE


class SqliteBuild(BaseBuild[SqliteSession]):
    def __init__(self, session: SqliteSession, schema: Schema, catalog: Catalog) -> None:
        super().__init__(session, schema)
        self.catalog = catalog
        self.judge: Judge | None = None
        self.postponed: list[str] = []  # statements to run once the rows are in

    def close(self) -> None:
        if self.judge:
            self.judge.session.close()
            self.judge = None

    def forget(self) -> None:
        self.close()

    def violations(self, table: Table, rows: pa.Table) -> dict[int, str]:
        with self.session.doing(f'judge the rows of "{table.name}"'):
            if self.judge is None or self.judge.table.name != table.name:
                self.close()
                self.judge = Judge(self.catalog, self.schema.tables[table.name])
            return self.judge.violations(rows)

    def postpone(self, type: str, tables: Sequence[Table]) -> None:
        """Drop the indexes or triggers of `tables` until the rows are in."""
        owners = {ddl.fold(table.path[-1]) for table in tables}
        for entry in self.catalog.entries:
            if entry.type == type and entry.owner in owners:
                self.session.execute(f"DROP {type} {self.session.quote(entry.name)}")
                self.postponed.append(entry.sql)

    def begin(self, tables: Sequence[Table]) -> None:
        self.close()
        self.session.execute(CACHE)
        self.postpone("index", tables)
        self.postpone("trigger", tables)

    def insert(self, table: Table, rows: pa.Table) -> None:
        for matrix in bound_rows(table, rows):
            # OR FAIL overrides the table's ON CONFLICT, and spares SQLite a journal for each statement.
            sql = self.session.insert_sql("INSERT OR FAIL", table, rows.column_names, matrix.shape[1], [])
            self.session.connection.executemany(sql, matrix.reshape(len(matrix), -1).tolist())

    def finish(self, tables: Sequence[Table]) -> None:
        for sql in self.postponed:
            self.session.execute(sql)
        changed = self.catalog.depending_on([ddl.fold(table.path[-1]) for table in tables])
        for entry in self.catalog.entries:
            if entry.content and entry in changed:
                name = self.session.quote(entry.name)
                self.session.execute(f"INSERT INTO {name} ({name}) VALUES ('rebuild')")
        self.session.execute(f"PRAGMA analysis_limit = {ANALYZED_ROWS}")
        self.session.execute("ANALYZE")

    def run_script(self, sql: str) -> None:
        # The driver's `executescript` would commit first.
        statement = ""
        for piece in sql.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                self.session.rows(statement)
                statement = ""
        self.session.rows(statement)


class NewFile(SqliteBuild):
    """Builds in a file that no one else reads, and then hands it to `publish`."""

    def __init__(
        self, session: SqliteSession, schema: Schema, definition: Definition, publish: Callable[[], None]
    ) -> None:
        self.publish = publish
        self.settings = dict(_setting(text) for text in definition.sections.get("settings", ()))
        for name, value in {**self.settings, "journal_mode": "memory", "synchronous": "off"}.items():
            session.execute(f"PRAGMA {name} = '{value}'")
        session.execute("BEGIN")
        notes = _create(session, definition)
        super().__init__(session, schema, Catalog(session))
        self.notes = notes

    def commit(self) -> None:
        self.session.connection.commit()
        if self.settings.get("journal_mode") == "wal":
            self.session.execute("PRAGMA journal_mode = wal")
        self.publish()


class ExistingFile(SqliteBuild):
    """Fills the target in the transaction that `session` has begun."""

    def __init__(self, session: SqliteSession, path: Path) -> None:
        self.reader = SqliteSource(session, Catalog(session), path)
        super().__init__(session, self.reader.reflect(), self.reader.catalog)

    def existing(self, table: Table) -> pa.Table | None:
        rows = self.reader.read(self.schema.tables[table.name])
        return rows if len(rows) else None

    def begin(self, tables: Sequence[Table]) -> None:
        super().begin(tables)
        created = [self.catalog.tables[ddl.fold(table.path[-1])].sql for table in tables]
        indexes = [entry.sql for entry in self.catalog.indexes.values() if entry.sql in self.postponed]
        indexed = {name for sql in indexes for name in ddl.called(ddl.tokenize(sql))}
        with closing(SqliteSession(None)) as scratch:
            missing = {name: sql for sql in created for name in scratch.create_table(sql)}
        # A function that an index calls gets no stand-in, so SQLite refuses the load by its name.
        for name in (name for name in missing if ddl.fold(name) not in indexed):
            self.session.stand_in_function(name, missing[name])
        self.notes += _collation_notes(self.session, created + indexes) + _function_notes(list(missing))

    def commit(self) -> None:
        self.session.connection.commit()


def _setting(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if name not in SETTINGS or not re.fullmatch(r"[\w-]+", value):
        raise ModelFileError("the model file has a setting that dbsynth never writes.\nFit it again.")
    return name, value


def _create(session: SqliteSession, definition: Definition) -> list[str]:
    """Run the definition. Returns notes on what needed the application's own code."""
    tables, after = (definition.sections.get(name, ()) for name in ("tables", "after"))
    # Any other statement, such as ATTACH, could reach a file that is not the target.
    if not all(sql.lstrip().upper().startswith("CREATE ") for sql in (*tables, *after)):
        raise ModelFileError("the model file has SQL that dbsynth never writes.\nFit it again.")
    notes = _collation_notes(session, [*tables, *after])
    functions = [name for sql in tables for name in session.create_table(sql)]
    for sql in after:
        tokens = ddl.tokenize(sql)
        index = next((at for at, token in enumerate(tokens[:3]) if token.word == "index"), None)
        try:
            if index and (stood_in := ddl.called(tokens) & set(map(ddl.fold, functions))):
                raise sqlite3.OperationalError(f"no such function: {min(stood_in)}")
            session.execute(sql)
        except sqlite3.OperationalError as error:
            # An index filled by a stand-in would be corrupt in the application's eyes.
            if not index or "no such function" not in str(error):
                raise
            notes.append(f'The index "{tokens[index + 1].name}" is left out: {error}.')
    return notes + _function_notes(functions)


def _collation_notes(session: SqliteSession, statements: Sequence[str]) -> list[str]:
    """Stands in for the collations that `statements` need, and says so."""
    return [
        f'The collation "{name}" belongs to the application. Run REINDEX from there before using the target.'
        for name in sorted({name for sql in statements for name in session.stand_in_collations(sql)})
    ]


def _function_notes(functions: Sequence[str]) -> list[str]:
    return [
        f'The function "{name}" belongs to the application. CHECKs that call it were not tested, and stored'
        " generated columns that call it hold its first argument."
        for name in functions
    ]

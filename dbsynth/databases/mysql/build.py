"""What building a new schema and filling an existing one have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Self

import pyarrow as pa
import pymysql

from dbsynth.databases.base import BaseBuild
from dbsynth.databases.mysql.judge import MOST_WARNINGS, Shadow
from dbsynth.databases.mysql.layout import Layout
from dbsynth.databases.mysql.marker import Marker
from dbsynth.databases.mysql.reflection import table_of
from dbsynth.databases.mysql.session import MysqlSession
from dbsynth.databases.mysql.syntax import quote, scan
from dbsynth.databases.mysql.values import srid_of
from dbsynth.errors import DbsynthError
from dbsynth.schema import Kind, Schema, Table

ANALYSED_AT_ONCE = 50  # tables in one ANALYZE, which is slower a table at a time


class MysqlBuild(BaseBuild[MysqlSession]):
    """Works through connections of its own, so that the one which holds the target's lock is still there to
    clean up after Ctrl-C or a cut."""

    def __init__(self, holder: MysqlSession, schema: Schema, layouts: Mapping[str, Layout]) -> None:
        self.holder = holder
        self.sessions: list[MysqlSession] = []
        super().__init__(self.open_session(), schema)
        self.layouts = layouts  # by the name in the target
        self.marker = Marker(self.session)
        self.shadows: dict[str, Shadow] = {}
        self.touched = False  # whether the target has been changed and the build is not yet committed

    @abstractmethod
    def undo(self) -> None:
        """Take back what the load did, through `holder`."""

    def open_session(self) -> MysqlSession:
        session = self.holder.another()
        self.sessions.append(session)
        with session.doing("set up the target session"):
            # Keys are verified afterwards, in one pass each.
            session.execute("SET foreign_key_checks = 0")
            for setting in (
                f"max_error_count = {MOST_WARNINGS}",
                "explicit_defaults_for_timestamp = 1",
                "restrict_fk_on_non_standard_key = 0",
                "system_versioning_alter_history = KEEP",
                "sql_require_primary_key = 0",
                "sql_generate_invisible_primary_key = 0",
                "max_statement_time = 0",
                "max_execution_time = 0",
            ):
                session.attempt(f"SET {setting}")
        return session

    @contextmanager
    def held(self) -> Iterator[Self]:
        try:
            yield self
        finally:
            # If the target is out of reach, the marker stays and the next run undoes this one.
            with suppress(pymysql.MySQLError, DbsynthError):
                if self.touched:
                    for session in self.sessions:
                        self.holder.attempt(f"KILL {session.number}")
                    self.undo()
            self.close()

    def close(self) -> None:
        for session in self.sessions:
            session.close()

    def layout_of(self, table: Table) -> Layout:
        return self.layouts[table.path[-1]]

    def as_declared(self, table: Table, model: Table | None = None) -> Table:
        """`table` in the target's own types. A spatial column that declares no SRID takes the model's."""
        declared, known = table_of(self.layout_of(table)), (model or table).by_name
        columns = tuple(
            replace(column, declared_type=known[column.name].declared_type)
            if column.type.kind == Kind.GEOMETRY and srid_of(column) is None and column.name in known
            else column
            for column in declared.columns
        )
        return replace(declared, columns=columns)

    def violations(self, table: Table, rows: pa.Table) -> dict[int, str]:
        if table.name not in self.shadows:
            self.shadows[table.name] = Shadow(self.session, self.layout_of(table), len(self.shadows))
        with self.session.doing(f'judge the rows of "{table.name}"'):
            refused = self.shadows[table.name].violations(rows)
        # The server calls every primary key PRIMARY, whatever a schema from another engine named it.
        primary = next((unique.name for unique in table.uniques if unique.primary), "PRIMARY")
        if primary == "PRIMARY":
            return refused
        return {row: primary if name == "PRIMARY" else name for row, name in refused.items()}

    def forget(self) -> None:
        if made := [shadow.name for shadow in self.shadows.values() if shadow.created]:
            self.session.execute(f"DROP TEMPORARY TABLE {', '.join(made)}")
        self.shadows.clear()

    def begin(self, tables: Sequence[Table]) -> None:
        self.forget()
        self.touched = True
        self.marker.place()

    def advance_sequences(self, tables: Sequence[Table]) -> None:
        """Past the columns that default to each, or past every key if only the application draws on it."""
        session = self.session
        for kind, name in session.objects() if session.mariadb else ():
            if kind != "SEQUENCE":
                continue
            numbers = [
                (t, c) for t in tables for c in t.loaded if c.type.kind in (Kind.INTEGER, Kind.DECIMAL)
            ]
            fed = [
                (t, c) for t, c in numbers if name in (token.identifier for token in scan(c.default or ""))
            ]
            keys = fed or [(t, c) for t, c in numbers if t.primary_key == (c.name,) and not c.serial]
            query = f"SELECT increment, minimum_value, maximum_value FROM {quote(name)}"
            [(step, lowest, highest)] = session.rows(query)
            furthest = "MIN" if step < 0 else "MAX"
            for table, column in keys:
                used = session.value(
                    f"SELECT FLOOR({furthest}({quote(column.name)})) FROM {session.name(table)}"
                )
                if used is not None and lowest <= int(used) <= highest:
                    session.execute(f"DO SETVAL({quote(name)}, {int(used)})")

    def analyse(self, tables: Sequence[Table]) -> None:
        for start in range(0, len(tables), ANALYSED_AT_ONCE):
            names = map(self.session.name, tables[start : start + ANALYSED_AT_ONCE])
            self.session.execute(f"ANALYZE TABLE {', '.join(names)}")

    def run_script(self, sql: str) -> None:
        """Under the server's usual settings, and in the transaction that `commit` ends."""
        self.session.execute("SET foreign_key_checks = 1, sql_mode = DEFAULT, autocommit = 0, NAMES utf8mb4")
        self.session.connection.allow_scripts()
        with closing(self.session.connection.cursor()) as cursor:
            cursor.execute(sql)
            while cursor.nextset():
                pass

    def commit(self) -> None:
        self.marker.forget()
        self.session.execute("COMMIT")
        self.touched = False
        self.marker.remove()

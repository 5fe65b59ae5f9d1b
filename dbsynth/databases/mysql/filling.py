"""Loading rows into a schema that the user's migrations built."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import pyarrow as pa
import pymysql

from dbsynth.databases.mysql.build import MysqlBuild
from dbsynth.databases.mysql.definition import MERGE_ENGINE, REMOTE_ENGINES
from dbsynth.databases.mysql.marker import COUNTER, FILLED, MARKER, SILENCED, Marker, Step
from dbsynth.databases.mysql.programs import Program
from dbsynth.databases.mysql.reflection import schema_of
from dbsynth.databases.mysql.session import DENIED, ROW_MODE, MysqlSession, code_of
from dbsynth.databases.mysql.source import MysqlSource
from dbsynth.databases.mysql.syntax import quote
from dbsynth.databases.mysql.writing import Writer
from dbsynth.errors import TargetError
from dbsynth.schema import Schema, Table

BINARY_LOG_NEEDS_SUPER = 1419


def restore_triggers(session: MysqlSession) -> list[str]:
    """Put back those that the marker lists, and give a note on each that changed its definer."""
    notes = []
    present = {name for name, _, _ in session.triggers()}
    for step in Marker(session).steps(SILENCED):
        if step.name in present:
            continue
        trigger = Program.from_text(step.detail)
        try:
            trigger.create(session)
        except pymysql.MySQLError as error:
            if code_of(error) == 1146:  # its table has been dropped since
                continue
            if code_of(error) not in DENIED:
                raise
            trigger.without_definer().create(session)
            notes.append(f"The {trigger.label} now runs as this account, which may not name another definer.")
    session.execute(f"SET sql_mode = '{ROW_MODE}', NAMES utf8mb4")
    return notes


def undo_fill(session: MysqlSession) -> list[str]:
    """Take back a fill that did not finish, whether this run's or that of one which was killed."""
    marker = Marker(session)
    if not marker.is_placed():
        return []
    session.execute("SET foreign_key_checks = 0")
    tables = {name for kind, name in session.objects() if kind == "TABLE"}
    for _, name, size in marker.steps(FILLED):
        # More rows than were loaded are someone's own.
        if name in tables and 0 < session.value(f"SELECT COUNT(*) FROM {quote(name)}") <= int(size):
            if session.layout(name).versioned:
                session.execute(f"DELETE FROM {quote(name)}")
                session.attempt(f"DELETE HISTORY FROM {quote(name)}")
            else:
                session.execute(f"TRUNCATE TABLE {quote(name)}")  # which fires no trigger
    for _, name, number in marker.steps(COUNTER):
        session.attempt(f"ALTER TABLE {quote(name)} AUTO_INCREMENT = {int(number)}")
    notes = restore_triggers(session)
    marker.remove()
    return notes


class Filling(MysqlBuild):
    """All rows go in through one transaction, so a killed run leaves InnoDB tables empty by itself."""

    def __init__(self, holder: MysqlSession, model: Schema | None) -> None:
        with holder.doing("undo the last run, which did not finish"):
            notes = undo_fill(holder)
        with holder.doing("read the target's schema"):
            layouts = {name: holder.layout(name) for kind, name in holder.objects() if kind == "TABLE"}
        # Writing to these would write to other tables, or to another server.
        elsewhere = [name for name, each in layouts.items() if each.engine in {MERGE_ENGINE, *REMOTE_ENGINES}]
        layouts = {name: layout for name, layout in layouts.items() if name not in elsewhere}
        super().__init__(holder, schema_of(layouts.values()), layouts)
        self.notes += notes + [f'"{name}" is left alone: its rows are kept elsewhere.' for name in elsewhere]
        self.model = model.tables if model else {}
        self.writer = Writer(self.session)
        self.empty: set[str] = set()  # the tables to load that held no rows

    def existing(self, table: Table) -> pa.Table | None:
        rows = MysqlSource(self.session).read(self.as_declared(table))
        return rows if len(rows) else None

    def begin(self, tables: Sequence[Table]) -> None:
        super().begin(tables)
        session = self.session
        self.empty = {
            table.path[-1]
            for table in tables
            if not session.rows(f"SELECT 1 FROM {session.name(table)} LIMIT 1")
        }
        counted = [
            self.layouts[name]
            for name in sorted(self.empty)
            if any(part.has("AUTO_INCREMENT") for part in self.layouts[name].of_kind("column"))
        ]
        self.marker.record(Step(COUNTER, each.name, each.option("AUTO_INCREMENT") or "1") for each in counted)
        self._silence_triggers()
        session.execute("BEGIN")

    def _silence_triggers(self) -> None:
        """A trigger cannot be disabled, only dropped and made again."""
        session = self.session
        firing = [
            name for name, table, event in session.triggers() if table in self.empty and "INSERT" in event
        ]
        triggers = [trigger for name in firing if (trigger := Program.read(session, "TRIGGER", name))]
        if not triggers:
            return
        try:
            session.execute(f"CREATE TRIGGER {MARKER} BEFORE UPDATE ON {MARKER} FOR EACH ROW DO 0")
        except pymysql.MySQLError as error:
            if code_of(error) != BINARY_LOG_NEEDS_SUPER:
                raise
            raise TargetError(
                f"the {triggers[0].label} must be dropped for the load, and this account could not put it"
                " back while the binary log is on.\n"
                "Set log_bin_trust_function_creators = 1 on the target server."
            ) from None
        self.marker.record(Step(SILENCED, trigger.name, trigger.as_text()) for trigger in triggers)
        for trigger in triggers:
            session.execute(f"DROP TRIGGER {quote(trigger.name)}")

    def load_table(self, table: Table, batches: Iterable[pa.Table], advance: Callable[[int], None]) -> None:
        name = table.path[-1]
        size = sum(map(len, batches))
        if not size:
            return
        if name not in self.empty:
            raise TargetError(
                f'"{name}" in the target has gained rows since the run began.\n'
                "Stop what writes to the target, and run the command again."
            )
        # The record commits with the rows, or before those that no rollback removes.
        Marker(self._writer_for(table).session).record([Step(FILLED, name, str(size))])
        super().load_table(self.as_declared(table, self.model.get(table.name)), batches, advance)

    def insert(self, table: Table, rows: pa.Table) -> None:
        self._writer_for(table).write(table, rows, transactional=self.layout_of(table).transactional)

    def _writer_for(self, table: Table) -> Writer:
        """A server with GTIDs refuses to write a MyISAM table in the same transaction as an InnoDB one."""
        return self.writer if self.layout_of(table).transactional else self.direct_writer

    @cached_property
    def direct_writer(self) -> Writer:
        return Writer(self.open_session())

    def finish(self, tables: Sequence[Table]) -> None:
        self.session.execute("COMMIT")
        self.notes += restore_triggers(self.session)
        filled = [table for table in tables if table.path[-1] in self.empty]
        self.advance_sequences(filled)
        self.analyse(filled)

    def undo(self) -> None:
        undo_fill(self.holder)

"""Building the source's schema in an empty or replaced database."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue

import pyarrow as pa
import pymysql

from dbsynth.databases.mysql.build import MysqlBuild
from dbsynth.databases.mysql.layout import Layout, Part
from dbsynth.databases.mysql.marker import CREATED, MARKER, Marker, Step
from dbsynth.databases.mysql.programs import Program
from dbsynth.databases.mysql.reflection import key_parts, mentioned
from dbsynth.databases.mysql.session import ADVICE, LOST, ROW_MODE, MysqlSession, code_of
from dbsynth.databases.mysql.syntax import literal, quote, quote_all
from dbsynth.databases.mysql.writing import RENDERED_ROWS, Writer
from dbsynth.errors import DatabaseError
from dbsynth.progress import Progress
from dbsynth.schema import Schema, Table

LARGE_TABLE = 20_000  # rows from which a second connection, and an ALTER TABLE for its indexes, pay off
MOST_WRITERS = 4  # beyond this they queue for one table's pages


@dataclass
class Blueprint:
    """What to create, in the target's own SQL."""

    layouts: dict[str, Layout]
    programs: list[Program] = field(default_factory=list)
    collation: str | None = None
    afterwards: Sequence[str] = ()  # statements to run once the rows are in


def drop_objects(session: MysqlSession, objects: Iterable[tuple[str, str]]) -> None:
    """Triggers go with their tables."""
    session.execute("SET foreign_key_checks = 0")
    names: dict[str, list[str]] = {}
    for kind, name in objects:
        names.setdefault(kind, []).append(name)
    for kind, listed in names.items():
        if kind in ("TABLE", "VIEW", "SEQUENCE"):
            session.execute(f"DROP {kind} IF EXISTS {quote_all(listed)}")
        elif kind != "PACKAGE BODY":
            # MariaDB knows packages only in this mode.
            session.execute(f"SET sql_mode = '{'ORACLE' if kind == 'PACKAGE' else ROW_MODE}'")
            for name in listed:
                session.execute(f"DROP {kind} IF EXISTS {quote(name)}")
            session.execute(f"SET sql_mode = '{ROW_MODE}'")


def run_ddl(session: MysqlSession, sql: str, action: str) -> None:
    """Schema text holds no rows, so the server's whole message can be shown."""
    try:
        session.execute(sql)
    except pymysql.MySQLError as error:
        code = code_of(error)
        if code in LOST or code in ADVICE or code == 1062:
            raise
        raise DatabaseError(f"could not {action}: {error.args[-1]} (error {code}).") from None


class Recreation(MysqlBuild):
    def __init__(
        self, holder: MysqlSession, schema: Schema, blueprint: Blueprint, check_contents: Callable[[], None]
    ) -> None:
        super().__init__(holder, schema, blueprint.layouts)
        self.blueprint = blueprint
        self.check_contents = check_contents
        self.replaced = False
        self.sizes: dict[str, int] = {}  # by the name in the target
        self.deferred: dict[str, list[Part]] = {}
        self.idle: SimpleQueue[Writer] = SimpleQueue()
        self.pool: ThreadPoolExecutor | None = None
        self.writers = 1

    def load(
        self,
        batches: Mapping[str, Iterable[pa.Table]],
        sizes: Mapping[str, int],
        after_load: Sequence[str],
        progress: Progress,
    ) -> None:
        self.sizes = {self.schema.tables[name].path[-1]: size for name, size in sizes.items()}
        super().load(batches, sizes, after_load, progress)

    def begin(self, tables: Sequence[Table]) -> None:
        session, blueprint = self.session, self.blueprint
        self.check_contents()  # once more, since generating may have taken hours
        marked = self.marker.is_placed()  # by an earlier run, which may have dropped what was here
        super().begin(tables)
        old = [each for each in session.objects() if each != ("TABLE", MARKER)]
        self.replaced = marked or bool(old)
        drop_objects(session, old)
        self.marker.forget()
        made = [(name, "TABLE") for name in self.layouts] + [(p.name, p.kind) for p in blueprint.programs]
        self.marker.record(Step(CREATED, name, kind) for name, kind in made)
        for sequence in (program for program in blueprint.programs if program.kind == "SEQUENCE"):
            run_ddl(session, sequence.sql, f"create the {sequence.label}")
        # A default that a lax server once accepted must be accepted again.
        session.execute("SET sql_mode = ''")
        for name, layout in self.layouts.items():
            self.deferred[name] = later = self._deferrable(layout)
            first = layout.with_parts(part for part in layout.parts if part not in later)
            run_ddl(session, first.sql, f'create the table "{name}"')
        session.execute(f"SET sql_mode = '{ROW_MODE}'")
        self.idle.put(Writer(session))

    def _deferrable(self, layout: Layout) -> list[Part]:
        """The plain indexes and foreign keys of a large table, which are quicker to add once it is sorted."""
        keys = layout.of_kind("key")
        if self.sizes.get(layout.name, 0) < LARGE_TABLE or not keys or not layout.transactional:
            return []
        if layout.versioned or layout.of_kind("search"):  # ALTER would rebuild these, or reorder their keys
            return []
        # An AUTO_INCREMENT column, and columns that another table points at, need their index from the start.
        columns = [part.name for part in layout.of_kind("column")]
        needed: set[tuple[str, ...]] = {
            (part.name,) for part in layout.of_kind("column") if part.has("AUTO_INCREMENT")
        }
        for other in self.layouts.values():
            pointing = (
                key for key in other.of_kind("foreign") if key.parent[0].lower() == layout.name.lower()
            )
            needed |= {mentioned(key.groups[1], columns) for key in pointing}
        uniques = [
            mentioned(", ".join(key_parts(key)), columns) for key in layout.of_kind("primary", "unique")
        ]
        if all(any(unique[: len(names)] == names for unique in uniques) for names in needed):
            return [*keys, *layout.of_kind("foreign")]
        return []

    def insert(self, table: Table, rows: pa.Table) -> None:
        """Through any free connection, in a transaction of its own. `table` is as the target declares it."""
        writer = self.idle.get()
        try:
            writer.session.execute("BEGIN")
            writer.write(table, rows, transactional=self.layout_of(table).transactional)
            writer.session.execute("COMMIT")
        finally:
            self.idle.put(writer)

    def load_table(self, table: Table, batches: Iterable[pa.Table], advance: Callable[[int], None]) -> None:
        declared, layout = self.as_declared(table), self.layout_of(table)
        # Without a key, the order in which rows arrive is the table's order, and must not vary.
        if self.sizes.get(layout.name, 0) < LARGE_TABLE or not (
            declared.primary_key and layout.transactional
        ):
            super().load_table(declared, batches, advance)
            return
        pool = self._start_writers()
        running: deque[tuple[Future[None], int]] = deque()

        def wait_until(most: int) -> None:
            while len(running) > most:
                task, size = running.popleft()
                task.result()
                advance(size)

        for rows in batches:
            for start in range(0, len(rows), RENDERED_ROWS):
                part = rows.slice(start, RENDERED_ROWS)
                running.append((pool.submit(self.insert, declared, part), len(part)))
                wait_until(2 * self.writers)
        wait_until(0)

    def _start_writers(self) -> ThreadPoolExecutor:
        if self.pool is None:
            # An account may be limited to a few connections.
            with suppress(DatabaseError):
                while self.writers < min(MOST_WRITERS, os.cpu_count() or 1):
                    self.idle.put(Writer(self.open_session()))
                    self.writers += 1
            self.pool = ThreadPoolExecutor(self.writers)
        return self.pool

    def finish(self, tables: Sequence[Table]) -> None:
        session, blueprint = self.session, self.blueprint
        session.execute("SET sql_mode = ''")
        for name, parts in self.deferred.items():
            if parts:
                changes = ", ".join(f"ADD {part.sql}" for part in parts)
                run_ddl(session, f"ALTER TABLE {quote(name)} {changes}", f'index "{name}"')
        for sql in blueprint.afterwards:
            run_ddl(session, sql, "add an index or a foreign key")
        self.advance_sequences([self.as_declared(table) for table in tables] if blueprint.programs else [])
        self.analyse([table for table in tables if self.sizes.get(table.path[-1])])
        if blueprint.collation and blueprint.collation != session.value("SELECT @@collation_database"):
            # Routines, and tables that later migrations add, take theirs from the database.
            session.attempt(
                f"ALTER DATABASE {quote(session.database)} COLLATE {literal(blueprint.collation)}"
            )
        for program in (program for program in blueprint.programs if program.kind != "SEQUENCE"):
            self._create(program)
        session.execute(f"SET sql_mode = '{ROW_MODE}', NAMES utf8mb4")

    def _create(self, program: Program) -> None:
        """The rows are of use without it, and a view that was broken in the source cannot be made at all."""
        try:
            program.create(self.session)
        except pymysql.MySQLError as error:
            code = code_of(error)
            if code in LOST:
                raise
            advice = f" {ADVICE[code]}" if code in ADVICE else ""
            self.notes.append(f"The {program.label} could not be created: {error.args[-1]}.{advice}")

    def undo(self) -> None:
        marker = Marker(self.holder)
        made = {(step.detail, step.name) for step in marker.steps(CREATED)}
        drop_objects(self.holder, [each for each in self.holder.objects() if each in made])
        # What was replaced cannot come back, so the marker stays to say why it is gone.
        if not self.replaced:
            marker.remove()
        else:
            marker.forget()

    def close(self) -> None:
        if self.pool is not None:
            self.pool.shutdown(cancel_futures=True)
        super().close()

"""Building a whole schema in the target: in one transaction, when the server has the locks for it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import psycopg2

from dbsynth.databases.postgres import contents
from dbsynth.databases.postgres.catalog import DEFAULT_SCHEMA
from dbsynth.databases.postgres.definition import (
    DATABASE_SEARCH_PATH,
    GUARDS,
    KEYS,
    LATE_CHECKS,
    NOTES,
    SEARCH_PATH,
    TABLES,
    UNFILLED,
    keys_of,
)
from dbsynth.databases.postgres.loading import PostgresBuild
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.databases.postgres.statements import SCHEMA, Runner, unquoted
from dbsynth.databases.postgres.types import charset
from dbsynth.schema import Definition, Kind, Schema, Table

# Counted in pg_locks for schemas of 189 and of 1,000 tables, and rounded up.
LOCKS_PER_STATEMENT = 3
LOCKS_PER_TABLE = 2  # more, for its TOAST table and that table's index


class NewSchema(PostgresBuild):
    def __init__(self, session: PostgresSession, schema: Schema, definition: Definition) -> None:
        super().__init__(session, _in_charset(schema, charset(session)))
        self.sections = definition.sections
        self.notes += self.section(NOTES)
        self.runner = Runner(session, definition.version, self.notes)
        self.path = next(iter(self.section(SEARCH_PATH)), f'"$user", {DEFAULT_SCHEMA}')
        # pg_dump qualifies every name, and counts on none being found by a search.
        self.ddl_path = "" if SEARCH_PATH in self.sections else DEFAULT_SCHEMA
        self.guarded = False

        self.held = contents.objects(session)
        self.old_schemas = contents.schemas(session)
        self.old_extensions = set(session.column("SELECT extname FROM pg_extension"))
        self.undo: list[str] = []
        statements = sum(len(self.section(name)) for name in (TABLES, KEYS))
        tables = sum(bool(re.match(r"CREATE (\w+ )?TABLE", sql)) for sql in self.section(TABLES))
        spare = contents.lock_room(session) - LOCKS_PER_STATEMENT * statements - LOCKS_PER_TABLE * tables
        self.drop_at_once = contents.locks_to_drop(session) <= spare
        self.one_transaction = 2 * len(self.held) <= spare  # a table and its sequence are set aside

    def section(self, name: str) -> tuple[str, ...]:
        return self.sections.get(name, ())

    def run(self, *sections: str) -> None:
        self.session.set_search_path(self.ddl_path)
        for name in sections:
            self.runner.run(self.section(name))
        # Functions in CHECKs and views find their tables as they do for the application.
        self.session.set_search_path(self.path if SEARCH_PATH in self.sections else DEFAULT_SCHEMA)

    def create(self) -> None:
        session = self.session
        with session.doing(f'clear the target "{session.database}"'):
            if self.one_transaction:
                session.execute("BEGIN")
            elif contents.UNFINISHED not in self.old_schemas:
                comment = contents.WAS_IN_USE if self.held else contents.WAS_EMPTY
                session.execute(
                    f"CREATE SCHEMA {contents.UNFINISHED};"
                    f"COMMENT ON SCHEMA {contents.UNFINISHED} IS '{comment}'"
                )
            live = [held for held in self.held if not held.aside]
            if self.one_transaction and self.drop_at_once:
                contents.drop(session, live)
            else:
                contents.set_aside(session, live, self.undo)
            if DEFAULT_SCHEMA not in self.old_schemas:
                session.execute(f"CREATE SCHEMA {DEFAULT_SCHEMA}")
        with session.doing("create the target's tables"):
            self.run(TABLES)
            session.forget_tables()

    def prepare_trial(self, table: Table) -> None:
        self.run(LATE_CHECKS, keys_of(table.name))

    def can_freeze(self, table: Table) -> bool:
        return self.one_transaction and not self.session.is_partitioned(table)

    def finish(self, tables: Sequence[Table]) -> None:
        self.run(KEYS)
        self.derive(tables, self.section(UNFILLED))

    def guard(self) -> None:
        if not self.guarded:
            self.guarded = True
            self.run(GUARDS)

    def run_script(self, sql: str) -> None:
        self.guard()
        super().run_script(sql)

    def commit(self) -> None:
        session = self.session
        self.guard()
        if self.section(SEARCH_PATH) and not session.rows(DATABASE_SEARCH_PATH):
            session.set_search_path(self.path)
            session.attempt(f"ALTER DATABASE {session.quote(session.database)} SET search_path FROM CURRENT")
        session.execute(f"RESET synchronous_commit; DROP SCHEMA IF EXISTS {contents.UNFINISHED}")
        if self.one_transaction:
            session.execute("COMMIT")
        self.committed = True
        if self.held:
            try:
                self._drop_replaced()
            except psycopg2.Error as error:
                reason = session.explain(error)
                self.notes.append(f"What was replaced is still in the schemas {contents.ASIDE}*: {reason}")

    def _drop_replaced(self) -> None:
        contents.drop_aside(self.session)
        wanted = {unquoted(found[1]) for found in map(SCHEMA.fullmatch, self.section(TABLES)) if found}
        for name in self.old_schemas - wanted - {DEFAULT_SCHEMA}:
            self.session.attempt(
                f"DROP SCHEMA {self.session.quote(name)}"
            )  # refused if an extension is in it

    def abandon(self) -> None:
        """Leave the target as it was. If this fails too, the mark stays."""
        session = self.session
        self.end_trial()
        session.execute("ROLLBACK")
        if self.one_transaction:
            return
        before = {(held.catalog, held.oid) for held in self.held}
        contents.drop(session, [held for held in contents.objects(session) if held[:2] not in before])
        for name in set(session.column("SELECT extname FROM pg_extension")) - self.old_extensions:
            session.attempt(f"DROP EXTENSION {session.quote(name)} CASCADE")
        for sql in reversed(self.undo):
            session.execute(sql)
        for name in sorted(contents.schemas(session) - self.old_schemas, key=contents.UNFINISHED.__eq__):
            session.execute(f"DROP SCHEMA {session.quote(name)}")


def _in_charset(schema: Schema, codec: str | None) -> Schema:
    """The schema as a database in another encoding than UTF-8 will enforce it."""
    if codec is None:
        return schema
    tables = {}
    for name, table in schema.tables.items():
        columns = (
            replace(c, type=replace(c.type, charset=codec))
            if c.type.kind == Kind.TEXT and c.type.charset != "ascii"
            else c
            for c in table.columns
        )
        tables[name] = replace(table, columns=tuple(columns))
    return replace(schema, tables=tables)


@contextmanager
def recreate(session: PostgresSession, schema: Schema, definition: Definition) -> Iterator[NewSchema]:
    with session.doing(f'inspect the target "{session.database}"'):
        build = NewSchema(session, schema, definition)
    try:
        build.create()
        yield build
    finally:
        with suppress(psycopg2.Error):
            if not build.committed:
                build.abandon()
            session.execute("RESET search_path")

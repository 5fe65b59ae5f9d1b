"""A Postgres database to build in, and the reasons to refuse one."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from psycopg2.errors import LockNotAvailable

from dbsynth.databases.base import BaseTarget, another_run
from dbsynth.databases.interface import Build, Source
from dbsynth.databases.postgres import contents
from dbsynth.databases.postgres.catalog import DEFAULT_SCHEMA, USER_TABLES
from dbsynth.databases.postgres.definition import KEYS, TABLES, UNFILLED
from dbsynth.databases.postgres.occupy import occupy
from dbsynth.databases.postgres.recreate import recreate
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.databases.postgres.source import PostgresSource
from dbsynth.databases.postgres.statements import UNAVAILABLE
from dbsynth.errors import TargetError
from dbsynth.schema import Definition, Schema

RUN_LOCK = zlib.crc32(b"dbsynth")  # advisory locks are per database, so one key serves every target
# The server notices within a second that a killed run has gone. This waits that out.
RUN_LOCK_WAIT = "3s"
LOAD_SETTINGS = {
    "check_function_bodies": "off",  # a body may name what is created after it
    "default_transaction_isolation": "read committed",  # COPY FREEZE refuses an older snapshot
    "maintenance_work_mem": "256MB",  # sorts the keys of ten million rows in memory
    "row_security": "on",
    "synchronous_commit": "off",  # until the last commit
    "work_mem": "64MB",  # for the joins that check foreign keys
}
IDENTITY = """
SELECT system_identifier, d.oid FROM pg_control_system(), pg_database d WHERE datname = current_database()"""


class PostgresTarget(BaseTarget[PostgresSession]):
    def __init__(self, session: PostgresSession, *, replace: str | None, existing: bool) -> None:
        super().__init__(session, session.database, replace=replace, existing=existing)
        with session.doing(f'open the target "{self.name}"'):
            session.settle("SESSION", **LOAD_SETTINGS)
            session.attempt("SET client_connection_check_interval = '1s'")  # not on every release or system
            taken = session.value(f"SELECT pg_try_advisory_lock({RUN_LOCK})") or self._wait_for_lock()
        if not taken:
            raise another_run(self.name)

    def _wait_for_lock(self) -> bool:
        try:
            with self.session.atomic():
                self.session.execute(
                    f"SET LOCAL lock_timeout = '{RUN_LOCK_WAIT}'; SELECT pg_advisory_lock({RUN_LOCK})"
                )
        except LockNotAvailable:
            return False
        return True

    def is_source(self, source: Source) -> bool:
        if not isinstance(source, PostgresSource):
            return False
        if not self.session.value(f"SELECT pg_try_advisory_xact_lock({source.mark})"):
            return True
        # A replica shares no locks with its primary, but it does share its identity.
        sessions = source.session, self.session
        if not source.session.value("SELECT pg_is_in_recovery()") or any(
            s.attempt(IDENTITY) for s in sessions
        ):
            return False
        if source.session.rows(IDENTITY) == self.session.rows(IDENTITY):
            raise TargetError(
                f'the source is a replica of the target "{self.name}", or both are copies of one database.\n'
                "Give a newly created database as the target."
            )
        return False

    def check(self, source: Source | None, chosen: Callable[[Schema], Schema] | None = None) -> None:
        super().check(source)
        if isinstance(source, PostgresSource) and not self.existing:
            schema = chosen(source.reflect()) if chosen else source.reflect()
            self._check_schemas({table.path[0] for table in schema.tables.values()})
            for extension in source.extensions_of(schema):
                self._check_extension(extension)

    def _check_schemas(self, names: set[str]) -> None:
        session = self.session
        with session.doing(f'inspect the target "{self.name}"'):
            absent = sorted(names - contents.schemas(session))
            if absent and not session.value("SELECT has_database_privilege(current_database(), 'CREATE')"):
                role = session.value("SELECT quote_ident(current_user)")
                raise TargetError(
                    f'the role {role} may not create the schema "{absent[0]}" in the target.\n'
                    f"Ask for: GRANT CREATE ON DATABASE {session.quote(self.name)} TO {role};"
                )

    def _check_extension(self, name: str) -> None:
        session = self.session
        create = f"CREATE EXTENSION IF NOT EXISTS {session.quote(name)} CASCADE"
        with session.doing(f'inspect the target "{self.name}"'), session.atomic(keep=False):
            error = session.attempt(create)
        # Any other refusal may come from what is about to be replaced.
        if error and error.pgcode in UNAVAILABLE:
            raise TargetError(
                f'the source\'s tables need the extension "{name}": {session.explain(error)}\n'
                f'Install it on the target\'s server, and have a superuser run in "{self.name}": {create};'
            )

    def contents(self) -> list[str]:
        mark = contents.mark(self.session)
        if mark and self.existing:
            raise TargetError(
                f'an earlier run did not finish building "{self.name}".\nRun that command again.'
            )
        held = [] if mark == contents.WAS_EMPTY else contents.objects(self.session)
        tables = [item for item in held if item.type == "table"]
        others = [] if self.existing else [item for item in held if item.schema and not item.internal]
        return [item.identity.removeprefix(f"{DEFAULT_SCHEMA}.") for item in tables or others]

    def check_rights(self) -> None:
        session = self.session
        role, read_only, can_create, in_default = session.rows(
            "SELECT quote_ident(current_user), current_setting('transaction_read_only')::bool,"
            " has_database_privilege(current_database(), 'CREATE'),"
            f" has_schema_privilege(to_regnamespace('{DEFAULT_SCHEMA}'), 'CREATE')"
        )[0]
        if read_only:
            raise TargetError(
                f'the target "{self.name}" is read-only: a replica, or default_transaction_read_only is on.\n'
                "Give a database that can be written."
            )
        if self.existing:
            return
        if not (can_create if in_default is None else in_default):
            raise TargetError(
                f'the role {role} may not create tables in the target "{self.name}".\n'
                f"Ask for: ALTER DATABASE {session.quote(self.name)} OWNER TO {role};"
                f" GRANT CREATE ON SCHEMA {DEFAULT_SCHEMA} TO {role};"
            )
        others = session.column(
            f"SELECT c.oid::regclass {USER_TABLES} AND NOT pg_has_role(c.relowner, 'USAGE')"
            " AND NOT pg_has_role(n.nspowner, 'USAGE') ORDER BY 1 LIMIT 1"
        )
        if others:
            raise TargetError(
                f'the role {role} may not drop {others[0]} from the target "{self.name}".\n'
                "Connect as its owner, or use an empty database."
            )

    def recreate(self, schema: Schema, definition: Definition) -> AbstractContextManager[Build]:
        return recreate(self.session, schema, definition)

    def plain_definition(self, before: Sequence[str], after: Sequence[str]) -> Definition:
        return Definition(self.session.engine, "", {TABLES: tuple(before), KEYS: tuple(after)})

    def occupy(self) -> AbstractContextManager[Build]:
        return occupy(self.session, self.definition.sections.get(UNFILLED, ()) if self.definition else ())

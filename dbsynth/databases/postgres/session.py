"""A connection to Postgres: its settings, nested transactions, Ctrl-C and value-free errors."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import psycopg2
from psycopg2.extensions import TRANSACTION_STATUS_IDLE

from dbsynth.databases.session import Session, without_password
from dbsynth.errors import DatabaseError, UsageError
from dbsynth.schema import Table

if TYPE_CHECKING:
    import sqlalchemy as sa


OLDEST_RELEASE = 13
CONNECT_SECONDS = 15  # libpq itself would wait for ever on an address that drops packets
LOCK_WAIT_SECONDS = 60  # outlasts an ordinary migration, yet does not hang a nightly job
KEEPALIVE_SECONDS = 60  # a connection sits idle during training, and gateways drop idle ones in minutes
PROBE_SECONDS = 10  # between unanswered keepalives, of which the system allows about nine
CANCEL_SECONDS = 4  # a server that is alive answers a cancel well within this

# Options that frameworks and poolers add to a URL, and libpq would refuse.
FOREIGN_OPTIONS = frozenset(
    {"schema", "currentschema", "pgbouncer", "connection_limit", "pool_timeout", "pool", "supa", "encoding"}
)

# Whatever the server, database or role is set to, values take the forms of `Kind` and nothing times out.
SETTINGS = {
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "iso_8601",
    "TimeZone": "UTC",
    "array_nulls": "on",
    "bytea_output": "hex",
    "client_min_messages": "error",
    "extra_float_digits": "3",
    "idle_in_transaction_session_timeout": "0",
    "jit": "off",
    "lc_monetary": "C",
    "lock_timeout": f"{LOCK_WAIT_SECONDS}s",
    "quote_all_identifiers": "off",
    "standard_conforming_strings": "on",
    "statement_timeout": "0",
    "xmloption": "content",
}
LATER_SETTINGS = {14: {"idle_session_timeout": "0"}, 17: {"transaction_timeout": "0"}}

# Classes of SQLSTATE whose message speaks of the server or the statement, and never of a row.
SAFE_CLASSES = ("08", "25", "28", "2B", "3D", "3F", "40", "42501", "53", "55", "57", "58")
# These do too, unless they were raised while reading a value or inside a function.
STATEMENT_CLASSES = ("0A", "42", "54")
ADVICE = {
    "40001": "A replica cancels long reads: turn hot_standby_feedback on there, or read the primary.",
    "53100": "Free some disk space on the server.",
    "53200": "If the server ran out of locks, raise its max_locks_per_transaction.",
    "55P03": "Another session holds a lock that is in the way. Run the command again when it has finished.",
}

PARTITIONED = """
SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'p'"""
# A condition on a pg_namespace called n.
USER_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"


def outside_extensions(catalog: str, oid: str) -> str:
    """A condition that an object, given by SQL for its catalog's oid and its own, is no extension's."""
    member = f"(e.classid, e.objid, e.deptype) = ({catalog}, {oid}, 'e')"
    return f"NOT EXISTS (SELECT FROM pg_depend e WHERE {member})"


def oid_array(oids: Iterable[int]) -> str:
    return f"'{{{','.join(map(str, oids))}}}'::oid[]"


def connection_options(url: sa.URL) -> dict[str, Any]:
    options: dict[str, Any] = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS),
        "fallback_application_name": "dbsynth",
        "keepalives_idle": KEEPALIVE_SECONDS,
        "keepalives_interval": PROBE_SECONDS,
        **url.translate_connect_args(username="user", database="dbname"),
    }
    for key, value in url.query.items():
        name = key.lower().replace("ssl-mode", "sslmode")
        if name == "ssl":
            options.setdefault(
                "sslmode", {"true": "require", "1": "require", "false": "disable"}.get(str(value), value)
            )
        elif name not in FOREIGN_OPTIONS:
            options[name] = value
    return options | {"client_encoding": "UTF8"}


class PostgresSession(Session):
    """The driver is in autocommit, and transactions are spelled out."""

    engine = "postgres"
    dialect = "postgres"
    driver_error = psycopg2.Error

    def __init__(self, connection: Any, options: dict[str, Any]) -> None:
        super().__init__(connection)
        connection.autocommit = True
        self.options = options
        self.release: int = connection.server_version // 10_000
        self.database: str = connection.info.dbname
        self.encoding: str = connection.info.parameter_status("server_encoding")
        self._partitioned: set[tuple[str, ...]] | None = None
        self._socket = socket.socket(fileno=socket.dup(connection.fileno()))
        # The driver cannot be interrupted, so it waits for the server in a thread of its own.
        self._driver = ThreadPoolExecutor(1, "postgres")

    @classmethod
    def connect(cls, url: sa.URL, side: str) -> PostgresSession:
        options = connection_options(url)
        try:
            session = cls(psycopg2.connect(**options), options)
        except psycopg2.ProgrammingError as error:
            reason = without_password(str(error), url)
            raise UsageError(f"the {side}'s URL is not one that Postgres accepts: {reason}") from None
        except psycopg2.Error as error:
            raise DatabaseError(
                f"could not connect to the {side}: {without_password(str(error), url)}\n"
                "Check the URL's host, port, user and database. The database must exist, and the password "
                "can be in the URL, PGPASSWORD or ~/.pgpass."
            ) from None
        if session.release < OLDEST_RELEASE:
            session.close()
            raise DatabaseError(
                f"the {side} runs Postgres {session.release}, and dbsynth needs {OLDEST_RELEASE} or later."
            )
        return session

    def close(self) -> None:
        self._driver.shutdown()
        self.connection.close()
        self._socket.close()

    def start[T](self, call: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._driver.submit(call, *arguments)

    def finish[T](self, work: Future[T]) -> T:
        """Wait for the driver. Ctrl-C cancels the statement, so that the server stops too."""
        try:
            return work.result()
        finally:
            self.stop(work)

    def stop(self, work: Future[Any]) -> None:
        """Cancel a statement. If the server does not answer, hang up, which also rolls back."""
        if work.done():
            return
        try:
            # A cancel has no time limit and holds the GIL, so first see that the server is there.
            probe: dict[str, Any] = self.options | {"connect_timeout": CANCEL_SECONDS}
            psycopg2.connect(**probe).close()
            for _ in range(CANCEL_SECONDS):
                if not work.done():
                    self.connection.cancel()
                    wait([work], timeout=1)
        except psycopg2.Error:
            pass
        finally:
            if not work.done():
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                wait([work], timeout=CANCEL_SECONDS)

    def execute(self, sql: str) -> None:
        self.finish(self.start(super().execute, sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.finish(self.start(super().rows, sql))

    def column(self, sql: str) -> list[Any]:
        return [row[0] for row in self.rows(sql)]

    def settle(self, scope: str, **more: str) -> None:
        """Apply the settings to the SESSION, or to the transaction if `scope` is LOCAL."""
        settings = SETTINGS | more
        for release, later in LATER_SETTINGS.items():
            settings |= later if self.release >= release else {}
        self.execute(";".join(f"SET {scope} {name} = '{value}'" for name, value in settings.items()))

    def set_search_path(self, path: str) -> None:
        self.execute(f"SELECT pg_catalog.set_config('search_path', {self.string(path)}, false)")

    @contextmanager
    def atomic(self, *, keep: bool = True) -> Iterator[None]:
        """A transaction, or a savepoint within one. Undoing it also releases the locks that it took."""
        if self.connection.info.transaction_status == TRANSACTION_STATUS_IDLE:
            begin, done, undo = "BEGIN", "COMMIT", "ROLLBACK"
        else:
            begin, done, undo = "SAVEPOINT step", "RELEASE step", "ROLLBACK TO step; RELEASE step"
        self.execute(begin)
        try:
            yield
        except BaseException:
            # If this fails the connection is gone, and the server has rolled back.
            with suppress(psycopg2.Error):
                self.execute(undo)
            raise
        self.execute(done if keep else undo)

    def attempt(self, sql: str) -> psycopg2.Error | None:
        """Run a statement that the server may refuse, and return the refusal."""
        try:
            with self.atomic():
                self.execute(sql)
        except psycopg2.Error as error:
            if self.is_fatal(error):
                raise
            return error
        return None

    def is_fatal(self, error: psycopg2.Error) -> bool:
        """Whether the fault lies with the server or the connection, and not with what was asked."""
        return not error.pgcode or error.pgcode.startswith(("08", "40", "53", "55P03", "57", "58030"))

    def explain(self, error: Exception) -> str:
        assert isinstance(error, psycopg2.Error)
        code, report = error.pgcode, error.diag
        if not code:
            return "the connection to the server was lost.\nRun the command again."
        if code.startswith(SAFE_CLASSES) or (code.startswith(STATEMENT_CLASSES) and not report.context):
            return f"{report.message_primary} (SQLSTATE {code})." + (
                f"\n{ADVICE[code]}" if code in ADVICE else ""
            )
        # The driver has a class for each code, named after it.
        words = "".join(f" {c.lower()}" if c.isupper() else c for c in type(error).__name__).strip()
        places = {
            "table": report.table_name,
            "column": report.column_name,
            "constraint": report.constraint_name,
        }
        named = "".join(f', {what} "{name}"' for what, name in places.items() if name)
        return f"{words} (SQLSTATE {code}){named}."

    def oid(self, table: Table) -> str:
        return f"{self.string(self.name(table))}::pg_catalog.regclass"

    def family(self, table: Table) -> str:
        """A query for the oids of a table and of all its partitions."""
        return f"SELECT {self.oid(table)} UNION SELECT relid FROM pg_partition_tree({self.oid(table)})"

    def is_partitioned(self, table: Table) -> bool:
        if self._partitioned is None:
            with self.doing("list the partitioned tables"):
                self._partitioned = set(self.rows(PARTITIONED))
        return table.path in self._partitioned

    def forget_tables(self) -> None:
        self._partitioned = None

    def relation(self, table: Table) -> str:
        return self.name(table) if self.is_partitioned(table) else f"ONLY {self.name(table)}"

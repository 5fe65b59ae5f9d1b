"""Filling a schema that migrations built, in one transaction, as its owner and no superuser."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import psycopg2
import pyarrow as pa

from dbsynth.databases.postgres.catalog import USER_TABLES
from dbsynth.databases.postgres.contents import EVENT_STATES
from dbsynth.databases.postgres.definition import UNFILLED_VIEWS
from dbsynth.databases.postgres.loading import PostgresBuild
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.databases.postgres.source import Reader
from dbsynth.errors import TargetError
from dbsynth.progress import Progress
from dbsynth.schema import Table

# From here on, checking a key with one join afterwards beats checking it row by row.
MANY_ROWS = 20_000

OWNED = "pg_has_role(c.relowner, 'USAGE')"
TRIGGERS = """
SELECT tgrelid::regclass, quote_ident(tgname), tgenabled FROM pg_trigger
WHERE NOT tgisinternal AND tgenabled <> 'D' AND tgrelid IN ({family})"""
RULES = "SELECT ev_class::regclass, quote_ident(rulename) FROM pg_rewrite WHERE ev_class IN ({family})"
FOREIGN_KEYS = f"""
SELECT conrelid::regclass, quote_ident(conname), condeferrable, pg_get_constraintdef(k.oid),
  quote_literal(obj_description(k.oid, 'pg_constraint')),
  convalidated AND c.relkind = 'r' AND p.relkind = 'r' AND has_table_privilege(p.oid, 'REFERENCES'),
  coalesce(pg_partition_root(confrelid), confrelid)::oid
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_class p ON p.oid = confrelid
WHERE contype = 'f' AND conparentid = 0 AND {OWNED} AND ({{which}})"""


class ExistingSchema(PostgresBuild):
    """Whatever is switched off for the load is switched back on before the transaction commits."""

    def __init__(self, session: PostgresSession, unfilled_in_source: Sequence[str]) -> None:
        session.forget_tables()
        self.reader = Reader(session)
        super().__init__(session, self.reader.reflect())
        self.sizes: dict[str, int] = {}
        self.restore: list[str] = []
        self.held: dict[str, pa.Table] = {}
        # One that is filled here is in use, whatever the source does with its own.
        self.unfilled = set(session.column(UNFILLED_VIEWS)).intersection(unfilled_in_source)
        self.foreign = set(session.column(f"SELECT c.oid {USER_TABLES} AND NOT {OWNED}"))
        # Forced row security would hide rows from the owner, and refuse its COPY.
        self.forced = session.column(
            f"SELECT c.oid::regclass {USER_TABLES} AND {OWNED} AND row_security_active(c.oid)"
        )
        for name in self.forced:
            session.execute(f"ALTER TABLE ONLY {name} NO FORCE ROW LEVEL SECURITY")

    def existing(self, table: Table) -> pa.Table | None:
        if table.name not in self.held:
            self.held[table.name] = self.reader.read(self.schema.tables[table.name])
        return self.held[table.name] if len(self.held[table.name]) else None

    def require_ownership(self, table: Table) -> None:
        if any(part.oid in self.foreign for part in self.reader.catalog.roots[table.name].descendants()):
            raise TargetError(
                f'only the owner of "{table.name}" can keep its triggers quiet while it is filled.\n'
                "Connect as the role that runs your migrations, or leave the table out with --exclude."
            )

    def quiet_triggers(self, table: Table) -> list[str]:
        """Disable the table's triggers, and return the statements that give each its own state back."""
        restore = []
        for name, trigger, state in self.session.rows(TRIGGERS.format(family=self.session.family(table))):
            self.session.execute(f"ALTER TABLE ONLY {name} DISABLE TRIGGER {trigger}")
            restore.append(f"ALTER TABLE ONLY {name} {EVENT_STATES[state]} TRIGGER {trigger}")
        return restore

    def prepare_trial(self, table: Table) -> None:
        session, family = self.session, self.session.family(table)
        self.require_ownership(table)
        self.existing(table)  # while it holds no judged rows
        self.quiet_triggers(table)
        for name, rule in session.rows(RULES.format(family=family)):
            session.execute(f"ALTER TABLE {name} DISABLE RULE {rule}")
        # Keys into the table go too, since they would keep it from getting scratch files.
        for name, key, *_ in session.rows(
            FOREIGN_KEYS.format(which=f"conrelid IN ({family}) OR confrelid IN ({family})")
        ):
            session.execute(f"ALTER TABLE {name} DROP CONSTRAINT {key}")

    def load(
        self,
        batches: Mapping[str, Iterable[pa.Table]],
        sizes: Mapping[str, int],
        after_load: Sequence[str],
        progress: Progress,
    ) -> None:
        self.sizes = dict(sizes)
        super().load(batches, sizes, after_load, progress)

    def begin(self, tables: Sequence[Table]) -> None:
        super().begin(tables)
        filled = [table for table in tables if self.sizes.get(table.name, 1)]
        oids = [self.reader.catalog.roots[table.name].oid for table in filled]
        for place, table in enumerate(filled):
            self.require_ownership(table)
            self.restore += self.quiet_triggers(table)
            self.put_off_keys(table, later=set(oids[place + 1 :]))
        self.session.execute("SET CONSTRAINTS ALL DEFERRED")

    def put_off_keys(self, table: Table, later: set[int]) -> None:
        """Have foreign keys checked at the end, if their parent is loaded later or that is quicker."""
        session = self.session
        keys = session.rows(FOREIGN_KEYS.format(which=f"conrelid IN ({session.family(table)})"))
        for name, key, deferrable, definition, comment, replaceable, parent in keys:
            if replaceable and self.sizes.get(table.name, 0) >= MANY_ROWS:
                session.execute(f"ALTER TABLE {name} DROP CONSTRAINT {key}")
                self.restore.append(f"ALTER TABLE {name} ADD CONSTRAINT {key} {definition}")
                self.restore += [f"COMMENT ON CONSTRAINT {key} ON {name} IS {comment}"] if comment else []
            elif parent in later and not deferrable:
                session.execute(f"ALTER TABLE {name} ALTER CONSTRAINT {key} DEFERRABLE")
                self.restore.append(f"ALTER TABLE {name} ALTER CONSTRAINT {key} NOT DEFERRABLE")

    def finish(self, tables: Sequence[Table]) -> None:
        self.session.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for sql in self.restore:
            self.session.execute(sql)
        self.derive(tables, self.unfilled)

    def force_row_security(self) -> None:
        while self.forced:
            self.session.execute(f"ALTER TABLE ONLY {self.forced.pop()} FORCE ROW LEVEL SECURITY")

    def run_script(self, sql: str) -> None:
        self.force_row_security()
        super().run_script(sql)

    def commit(self) -> None:
        self.force_row_security()
        self.session.execute("RESET synchronous_commit; COMMIT")
        self.committed = True


@contextmanager
def occupy(session: PostgresSession, unfilled_in_source: Sequence[str]) -> Iterator[ExistingSchema]:
    build = None
    try:
        with session.doing(f'inspect the target "{session.database}"'):
            session.execute("BEGIN")
            build = ExistingSchema(session, unfilled_in_source)
        yield build
    finally:
        with suppress(psycopg2.Error):
            if build:
                build.end_trial()
            session.execute("ROLLBACK")

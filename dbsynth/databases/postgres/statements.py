"""Running the source's DDL in a target that may lack its roles, its extensions or a superuser."""

import re
from collections.abc import Iterable

import psycopg2

from dbsynth.databases.postgres.contents import schemas
from dbsynth.databases.postgres.isolation import NAME
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.errors import DatabaseError, TargetError

# No right to do it, or the server lacks the extension's files.
UNAVAILABLE = ("42501", "0A000", "58P01")
NO_SUCH_TABLE = "42P01"
# A missing table, type, function or schema, which may be something that was skipped.
MISSING = (NO_SUCH_TABLE, "42704", "42883", "3F000")
LONGEST_TITLE = 120

TABLE = re.compile(r"CREATE (UNLOGGED )?TABLE ")
CONSTRAINT = re.compile(r"ALTER TABLE |CREATE UNIQUE INDEX |CREATE POLICY ")
SCHEMA = re.compile(rf"CREATE SCHEMA ({NAME});")
EXTENSION = re.compile(rf"CREATE EXTENSION IF NOT EXISTS ({NAME}) WITH SCHEMA ({NAME});")
POLICY = re.compile(
    rf"CREATE POLICY {NAME} ON {NAME}\.{NAME}(?: AS RESTRICTIVE)?(?: FOR \w+)? TO ({NAME}(?:, {NAME})*)"
)


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def title(sql: str) -> str:
    """The start of a statement: what it creates, without the body."""
    return re.split(r" ?\(|;| AS\b| OPTIONS\b| WITH SCHEMA\b", " ".join(sql.split()))[0][:LONGEST_TITLE]


class Runner:
    """Skips, with a note, what the target cannot have and its tables can do without."""

    def __init__(self, session: PostgresSession, source_release: str, notes: list[str]) -> None:
        self.session = session
        self.source_release = source_release
        self.notes = notes
        self.causes: list[str] = []  # why things were skipped, leaving out what only followed from those
        self.schemas = schemas(session)
        self.roles = set(session.column("SELECT rolname FROM pg_roles"))

    def run(self, statements: Iterable[str]) -> None:
        for original in statements:
            with self.session.doing(f"run {title(original)}"):
                sql = self._adapted(original)
                if sql and (error := self.session.attempt(sql)):
                    self._refused(original, error)

    def _adapted(self, sql: str) -> str | None:
        if found := SCHEMA.fullmatch(sql):
            return None if unquoted(found[1]) in self.schemas else sql
        if found := EXTENSION.fullmatch(sql):
            name = self.session.string(unquoted(found[1]))
            homes = self.session.column(
                "SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace"
                f" WHERE extname = {name}"
            )
            if homes and homes != [unquoted(found[2])]:
                return f"ALTER EXTENSION {found[1]} SET SCHEMA {found[2]}"
        elif found := POLICY.match(sql):
            # Roles belong to the whole server, so none is created. One that is absent needs no policy.
            named = re.findall(NAME, found[1])
            present = [role for role in named if unquoted(role) in self.roles]
            if absent := ", ".join(role for role in named if role not in present):
                outcome = "applies to its other roles" if present else "was skipped"
                self.notes.append(f"{title(sql)} {outcome}, since the target's server has no role {absent}.")
                self.causes += [] if present else [self.notes[-1]]
                return sql[: found.start(1)] + ", ".join(present) + sql[found.end(1) :] if present else None
        return sql

    def _refused(self, sql: str, error: psycopg2.Error) -> None:
        code, reason = error.pgcode, self.session.explain(error)
        follows = code in MISSING and bool(self.causes)
        # A constraint may go only together with the view or foreign table that it is on.
        needed = TABLE.match(sql) or (CONSTRAINT.match(sql) and code != NO_SUCH_TABLE)
        if (code in UNAVAILABLE or follows) and not needed:
            self.notes.append(f"Skipped {title(sql)}: {reason}")
            self.causes += [] if follows else [self.notes[-1]]
            return
        message = f"could not run {title(sql)} in the target: {reason}"
        if follows:
            advice = "Have a superuser install or create that in the target, and run the command again."
            raise TargetError("\n".join([message, *self.causes, advice]))
        if code in UNAVAILABLE:
            raise TargetError(f"{message}\nConnect as the owner of the target and of its schemas.")
        if self.source_release.isdigit() and int(self.source_release) > self.session.release:
            raise TargetError(
                f"{message}\nThe source runs Postgres {self.source_release} and the target "
                f"{self.session.release}. Use a target that is at least as new."
            )
        raise DatabaseError(message)

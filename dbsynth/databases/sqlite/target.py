"""A SQLite file as a target. It changes in one step, at the end, or not at all."""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from dbsynth.databases.base import BaseTarget, another_run
from dbsynth.databases.interface import Build, Source
from dbsynth.databases.sqlite.build import ExistingFile, NewFile
from dbsynth.databases.sqlite.session import SqliteSession
from dbsynth.databases.sqlite.source import SqliteSource
from dbsynth.errors import DatabaseError, TargetError
from dbsynth.schema import Definition, Schema, Table

SIDE_FILES = ("-wal", "-shm", "-journal")


@contextmanager
def open_target(url: sa.URL, *, replace: str | None, existing: bool) -> Iterator[SqliteTarget]:
    given = Path(str(url.database))
    path = Path(os.path.realpath(given))
    if os.path.exists(path) and not os.path.isfile(path):
        raise TargetError(f'the target "{given}" is not a file.\nGive the path of a SQLite file to create.')
    if existing and not os.path.exists(path):
        raise TargetError(f'the SQLite file "{path}" does not exist.\nRun your migrations to create it.')
    if not os.path.isdir(path.parent):
        raise TargetError(f'the folder "{path.parent}" does not exist.\nCreate it, or check the path.')
    if not os.access(path.parent, os.W_OK):
        raise TargetError(f'the folder "{path.parent}" cannot be written.\nChoose another for the target.')
    with _locked(path) as lock:
        yield SqliteTarget(lock, given.name, path, replace=replace, existing=existing)


@contextmanager
def _locked(path: Path) -> Iterator[SqliteSession]:
    """SQLite's own lock on a file beside the target: portable, and released when a process dies."""
    marker = Path(f"{path}.dbsynth-lock")
    with closing(SqliteSession(marker, wait=0)) as lock:
        try:
            opened = marker.stat()
            lock.execute("PRAGMA journal_mode = off")
            lock.execute("BEGIN EXCLUSIVE")
            # A run that ended just now has removed the file that this one locked.
            held = os.path.samestat(opened, marker.stat())
        except sqlite3.OperationalError, FileNotFoundError:
            held = False
        if not held:
            raise another_run(str(path))
        try:
            yield lock
        finally:
            if os.name == "nt":  # which cannot remove an open file
                lock.close()
            marker.unlink(missing_ok=True)


def _remove(path: Path, suffixes: Sequence[str] = ("", *SIDE_FILES)) -> None:
    for suffix in suffixes:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class SqliteTarget(BaseTarget[SqliteSession]):
    def __init__(
        self, lock: SqliteSession, name: str, path: Path, *, replace: str | None, existing: bool
    ) -> None:
        super().__init__(lock, name, replace=replace, existing=existing)
        self.path = path

    @property
    def in_use(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def connect(self) -> closing[SqliteSession]:
        return closing(SqliteSession(self.path, "mode=rw"))

    def is_source(self, source: Source) -> bool:
        return isinstance(source, SqliteSource) and self.path.exists() and self.path.samefile(source.path)

    def is_named(self, name: str) -> bool:
        return name in (self.name, Path(self.name).stem) or Path(name).expanduser().resolve() == self.path

    def contents(self) -> list[str]:
        if not self.in_use:
            return []
        with self.connect() as session:
            try:
                names = session.rows("SELECT DISTINCT tbl_name FROM sqlite_master ORDER BY 1")
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    raise
                raise TargetError(
                    f'the target "{self.name}" will not be overwritten: {session.explain(error)}.\n'
                    "Choose another path, or remove the file yourself."
                ) from None
        return [name for (name,) in names if not name.startswith("sqlite_")]

    def check_rights(self) -> None:
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise TargetError(f'the target "{self.name}" is read-only.\nChange its permissions, or the path.')

    def plain_definition(self, before: Sequence[str], after: Sequence[str]) -> Definition:
        sections = {"tables": tuple(before), "after": tuple(after)}
        return Definition(self.session.engine, sqlite3.sqlite_version, sections)

    @contextmanager
    def recreate(self, schema: Schema, definition: Definition) -> Iterator[Build]:
        draft = Path(f"{self.path}.dbsynth-unfinished")
        _remove(draft)
        try:
            with closing(SqliteSession(draft)) as session:
                with session.doing("create the target's schema"):
                    if self.in_use:
                        # A file in WAL mode takes only pages of its own size.
                        with self.connect() as old:
                            session.execute(f"PRAGMA page_size = {old.value('PRAGMA page_size')}")
                    build = NewFile(session, schema, definition, lambda: self.publish(session, draft))
                # Postgres's and MySQL's own clients take a bare word for a database on the server.
                if not (self.in_use or self.path.suffix) and self.path.parent == Path.cwd():
                    build.notes.append(
                        f'"{self.name}" is a new SQLite file in this folder. '
                        "For a database on a server, give its whole URL."
                    )
                with closing(build):
                    yield build
        finally:
            _remove(draft)

    def publish(self, session: SqliteSession, draft: Path) -> None:
        self.check_contents()
        if self.in_use:
            # A rename would leave running programs with the old file, and the new one with the old log.
            with self.connect() as target:
                session.connection.backup(target.connection, progress=self.give_up_if_locked)
            return
        session.close()
        try:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if self.path.exists():
                shutil.copymode(self.path, draft)
            _remove(self.path, SIDE_FILES)
            draft.replace(self.path)
        except OSError as error:
            raise DatabaseError(f'could not write "{self.path}": {error.strerror}') from None

    def give_up_if_locked(self, status: int, remaining: int, total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise TargetError(f'another program holds "{self.name}" locked.\nStop it, and run this again.')

    @contextmanager
    def occupy(self) -> Iterator[ExistingFile]:
        # Closing the connection rolls back whatever was not committed.
        with self.connect() as session:
            with session.doing(f'open the target "{self.name}"'):
                session.execute("PRAGMA foreign_keys = off")
                session.execute("BEGIN IMMEDIATE")
                build = ExistingFile(session, self.path)
            with closing(build):
                yield build

    @contextmanager
    def fill(self, schema: Schema | None, definition: Definition | None = None) -> Iterator[Build]:
        with super().fill(schema, definition) as build:
            if schema is not None and schema.dialect == self.session.dialect:
                tables = {n: _typed_as(t, schema.tables.get(n, t)) for n, t in build.schema.tables.items()}
                build.schema = replace(build.schema, tables=tables)
            yield build


def _typed_as(table: Table, model: Table) -> Table:
    """An empty table cannot show what its columns hold. Where the declarations agree, the model can."""
    types = {(column.name, column.declared_type.lower()): column.type for column in model.columns}
    columns = (replace(c, type=types.get((c.name, c.declared_type.lower()), c.type)) for c in table.columns)
    return replace(table, columns=tuple(columns))

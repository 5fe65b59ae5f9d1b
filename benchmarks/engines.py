"""Scratch databases and plain copies, through each engine's own client programs."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from benchmarks.measure import Program, Usage, measure
from dbsynth.databases.urls import parse_url


@dataclass(frozen=True)
class Database:
    url: str

    @property
    def engine(self) -> str:
        return parse_url(self.url)[0]

    def run(self, script: str) -> None:
        measure(self._client(), feed=script)

    def copy_to(self, target: Database, *, rows: bool = True) -> Usage:
        """`pg_dump | psql`, `mysqldump | mysql` or `.dump | sqlite3`."""
        if self.engine == "postgres":
            dump = self._program("pg_dump", "--no-owner", "--no-acl", *["--schema-only"] * (not rows))
        elif self.engine == "mysql":
            options = ("--single-transaction", "--loose-column-statistics=0", "--loose-set-gtid-purged=OFF")
            dump = self._program("mysqldump", *options, *["--no-data"] * (not rows))
        else:
            dump = Program(
                ["sqlite3", "-readonly", self._address.database or "", ".dump" if rows else ".schema --nosys"]
            )
        return measure(dump, target._client())

    @property
    def _address(self) -> sa.URL:
        return parse_url(self.url)[1]

    def _client(self) -> Program:
        if self.engine == "postgres":
            return self._program("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1")
        return self._program("mysql") if self.engine == "mysql" else self._program("sqlite3", "-bail")

    def _program(self, name: str, *options: str) -> Program:
        url = self._address
        if self.engine == "sqlite":
            return Program([name, *options, url.database or ""])
        secret = {"PGPASSWORD": url.password, "MYSQL_PWD": url.password} if url.password else {}
        if self.engine == "postgres":
            bare = sa.URL.create(
                "postgresql", url.username, None, url.host, url.port, url.database, url.query
            )
            return Program([name, *options, f"--dbname={bare}"], secret)
        place = {"host": url.host, "port": url.port, "user": url.username}
        flags = [f"--{flag}={value}" for flag, value in place.items() if value]
        return Program([name, *options, *flags, *filter(None, [url.database])], secret)


@contextmanager
def scratch(server: str | None) -> Iterator[Database]:
    """A new database on a server, or with no server a new SQLite file. It is dropped afterwards."""
    if server is None:
        with TemporaryDirectory() as folder:
            yield Database(str(Path(folder, "scratch.sqlite")))
        return
    name, admin = f"dbsynth_benchmark_{uuid.uuid4().hex[:8]}", Database(server)
    admin.run(f"CREATE DATABASE {name};")
    try:
        yield Database(sa.make_url(server).set(database=name).render_as_string(hide_password=False))
    finally:
        admin.run(f"DROP DATABASE {name};")

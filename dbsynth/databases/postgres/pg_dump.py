"""Running pg_dump, and cutting its output into one entry for each object."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from psycopg2.extensions import make_dsn

from dbsynth.databases.postgres.session import LOCK_WAIT_SECONDS, PostgresSession
from dbsynth.errors import DatabaseError

# Where packages put the client programs without adding them to PATH.
INSTALL_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/libexec/postgresql*",
    "/usr/local/pgsql/bin",
    "/opt/homebrew/opt/libpq/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/libpq/bin",
    "/usr/local/opt/postgresql*/bin",
    "/opt/local/lib/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
    "/Library/PostgreSQL/*/bin",
    "C:/Program Files/PostgreSQL/*/bin",
)
OPTIONS = (
    *("--schema-only", "--format=custom", "--compress=0", "--encoding=UTF8", "--no-password", "--no-acl"),
    *("--no-subscriptions", "--no-publications", "--no-tablespaces", "--no-security-labels"),
    f"--lock-wait-timeout={LOCK_WAIT_SECONDS * 1000}",
)
# Settings that change how literals are printed, and that pg_dump leaves as it finds them.
NEUTRAL = {"lc_monetary": ("C", "POSIX", "C.", "en_US"), "standard_conforming_strings": ("on",)}

LISTED = re.compile(r"^(\d+); (\d+) (\d+) (.*)$", re.MULTILINE)
HEADER = re.compile(
    r"^--\n-- TOC entry (\d+) \(class (\d+) OID (\d+)\)\n(?:-- Dependencies:(.*)\n)?(?:-- .*\n)+--\n",
    re.MULTILINE,
)
# Written between entries, for the tables that follow.
ACCESS_METHOD = re.compile(r"\nSET default_table_access_method = .*;\s*\Z")


@dataclass(frozen=True)
class Entry:
    number: int
    identity: tuple[int, int]  # the oids of its catalog and of itself, or zeros
    title: str  # such as `FK CONSTRAINT public orders orders_customer_fkey owner`
    needs: tuple[int, ...]  # numbers of other entries
    sql: str
    after_rows: bool

    def is_a(self, *kinds: str) -> bool:
        return self.title.startswith(tuple(f"{kind} " for kind in kinds))


def _installed() -> Iterator[Path]:
    usual = (folder for pattern in INSTALL_FOLDERS for folder in sorted(glob.glob(pattern)))
    for folder in dict.fromkeys([*os.get_exec_path(), *usual]):
        if (
            folder
            and shutil.which("pg_restore", path=folder)
            and (found := shutil.which("pg_dump", path=folder))
        ):
            yield Path(found)


def find_programs(release: int) -> Path:
    """The folder of a pg_dump that can read a server of this release, and of its pg_restore."""
    older = []
    for program in _installed():
        answer = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        if version := re.search(r"\) (\d+)", answer):
            if int(version[1]) >= release:
                return program.parent
            older.append(int(version[1]))
    found = (
        f"the newest one found is {max(older)}" if older else "none was found on PATH or in the usual folders"
    )
    raise DatabaseError(
        f"copying the schema of a Postgres {release} source needs pg_dump {release} or later, and {found}.\n"
        f"Install the client programs (postgresql-client-{release}, or `brew install libpq`), or add their "
        "folder to PATH."
    )


def _run(
    command: Sequence[str | Path], feed: bytes = b"", environment: dict[str, str] | None = None
) -> bytes:
    done = subprocess.run(command, input=feed, capture_output=True, env=environment)
    if done.returncode:
        # It read no rows, so it can quote none.
        lines = done.stderr.decode(errors="replace").splitlines() or [f"exit status {done.returncode}"]
        reason = next((line for line in lines if "error" in line), lines[-1])
        raise DatabaseError(
            f"could not read the source's schema: {reason}\n"
            "pg_dump needs its own connection to the same server, and SELECT on each table and partition."
        )
    return done.stdout


def _archive(session: PostgresSession, folder: Path, left_out: Sequence[str]) -> bytes:
    info = session.connection.info
    # The very server that holds the snapshot, when the URL lists several.
    options = session.options | {"host": info.host, "port": info.port}
    options.pop("password", None)
    environment = dict(os.environ) | ({"PGPASSWORD": info.password} if info.password else {})
    # Only when needed, since poolers refuse a connection that brings options.
    for name, neutral in NEUTRAL.items():
        if not session.value(f"SELECT reset_val FROM pg_settings WHERE name = '{name}'").startswith(neutral):
            options["options"] = f"{options.get('options', '')} -c {name}={neutral[0]}"
    snapshot = session.value("SELECT pg_export_snapshot()")
    excluded = [f"--exclude-table={name}" for name in left_out]
    command: list[str | Path] = [
        folder / "pg_dump",
        *OPTIONS,
        f"--snapshot={snapshot}",
        *excluded,
        f"--dbname={make_dsn(**options)}",
    ]
    return _run(command, environment=environment)


def dump(session: PostgresSession, left_out: Sequence[str]) -> list[Entry]:
    """The schema as the session's snapshot sees it, less some tables, in an order that restores."""
    folder = find_programs(session.release)
    archive = _archive(session, folder, left_out)

    def restore(*options: str) -> str:
        text = _run([folder / "pg_restore", *options], archive).decode(errors="replace")
        return text.replace(os.linesep, "\n")

    titles = {found.group(1, 2, 3): found[4] for found in LISTED.finditer(restore("--list"))}
    entries: list[Entry] = []
    for section in ("pre-data", "post-data"):
        script = restore("--verbose", "--no-owner", "--no-tablespaces", f"--section={section}", "--file=-")
        entries += _entries(script, titles, after_rows=section == "post-data")
    if titles and not entries:
        raise DatabaseError(
            f"the output of {folder / 'pg_restore'} is not in a form that dbsynth knows.\n"
            "Upgrade dbsynth, or put the client programs of the source's own release first on PATH."
        )
    return entries


def _entries(script: str, titles: dict[tuple[str, ...], str], after_rows: bool) -> Iterator[Entry]:
    """What lies before the first header and after the last entry is for psql, and is dropped."""
    # A function's body could hold a look-alike of a header, but not of one that this archive lists.
    headers = [found for found in HEADER.finditer(script) if found.group(1, 2, 3) in titles]
    ends = [found.start() for found in headers[1:]] + [script.rfind("\n-- Completed on ")]
    for header, end in zip(headers, ends, strict=False):
        sql = script[header.end() : end]
        setting = ACCESS_METHOD.search(sql)
        number, catalog, oid = map(int, header.group(1, 2, 3))
        needs = tuple(map(int, (header[4] or "").split()))
        own = sql[: setting.start()] if setting else sql
        yield Entry(number, (catalog, oid), titles[header.group(1, 2, 3)], needs, own.strip(), after_rows)
        if setting:
            yield Entry(0, (0, 0), "SETTING ", (), setting[0].strip(), after_rows)

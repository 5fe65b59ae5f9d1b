"""A SQLite connection that can work on a schema made for an application's own functions and collations."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbsynth.databases.session import Session
from dbsynth.databases.sqlite import ddl, values
from dbsynth.errors import DatabaseError
from dbsynth.schema import Column, Table

OLDEST = (3, 37)  # the first with pragma_table_list
BUILT_IN_COLLATIONS = {"binary", "nocase", "rtrim"}
BUSY_SECONDS = 10  # outlasts an application's ordinary transaction
CACHE = "PRAGMA cache_size = -131072"  # 128 MB, which holds the keys of several million rows
STEPS_BETWEEN_SIGNALS = 1_000_000  # of SQLite's virtual machine: a few hundredths of a second
# Values bound by one INSERT. The cost per row falls up to a few hundred, then compiling outweighs it.
VALUES_PER_INSERT = 500
# Rows turned into Python objects at once, times columns: bounds memory whatever the batch.
VALUES_PER_SLICE = 500_000
# Messages that hold only names and SQL from the schema. Others can quote a value.
SAFE_MESSAGE = re.compile(
    r"(UNIQUE|CHECK|NOT NULL|FOREIGN KEY|rtree) constraint failed|no such |unknown function|cannot |near \""
    r"|table .* (already exists|has no column)|malformed (JSON$|database schema)|incomplete input"
    r"|unrecognized token|ambiguous column|wrong number of arguments|datatype mismatch|unsafe use of"
)
MAKE_ROOM = "Free some space in the SQLite file's folder and in TMPDIR, and run the command again."
ADVICE = {
    "SQLITE_BUSY": "another program holds the file locked. Try again when it has finished",
    "SQLITE_NOTADB": "the file is not a SQLite database, or is encrypted",
    "SQLITE_CORRUPT": "the file is damaged. PRAGMA integrity_check says where",
    "SQLITE_FULL": f"the disk is full.\n{MAKE_ROOM}",
    "SQLITE_IOERR": f"the disk failed, or is full.\n{MAKE_ROOM}",
    "SQLITE_CANTOPEN": "the file cannot be opened. Check its permissions, and its folder's",
    "SQLITE_READONLY": "the file or its folder cannot be written",
}


class SqliteSession(Session):
    engine = dialect = "sqlite"
    driver_error = sqlite3.Error
    connection: sqlite3.Connection

    def __init__(self, path: Path | None, options: str = "mode=rwc", wait: float = BUSY_SECONDS) -> None:
        """Without a path, a private database that is gone once closed."""
        if sqlite3.sqlite_version_info < OLDEST:
            raise DatabaseError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and 3.37 is needed.\nUse a newer build."
            )
        with self.doing(f'open "{path}"'):
            uri = f"{path.absolute().as_uri()}?{options}" if path else ""
            super().__init__(sqlite3.connect(uri, timeout=wait, isolation_level=None, uri=True))
        self.connection.text_factory = lambda data: data.decode(errors="replace")
        # SQLite has the REGEXP operator, and leaves it to each application to define.
        self.connection.create_function("regexp", 2, _regexp, deterministic=True)

    def close(self) -> None:
        self.connection.close()

    def execute(self, sql: str) -> None:
        with self._interruptible():
            super().execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._interruptible():
            return super().rows(sql)

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """Python sees Ctrl-C only while it runs. Raised in a callback, that aborts the statement."""
        self.connection.set_progress_handler(lambda: None, STEPS_BETWEEN_SIGNALS)
        try:
            yield
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
                raise KeyboardInterrupt from None
            raise
        finally:
            self.connection.set_progress_handler(None, 0)

    def explain(self, error: Exception) -> str:
        code = "_".join(getattr(error, "sqlite_errorname", type(error).__name__).split("_")[:2])
        return ADVICE.get(code) or (str(error) if SAFE_MESSAGE.match(str(error)) else code)

    def string(self, text: str) -> str:
        return super().string(text).replace("\0", "' || char(0) || '")

    def literal(self, text: str, column: Column) -> str:
        return values.literal(text, column) or self.string(text)

    def stand_in_collations(self, sql: str) -> set[str]:
        """Define the collations that `sql` names and SQLite lacks, and return their names."""
        missing = ddl.collations(sql) - BUILT_IN_COLLATIONS
        for name in missing:
            self.connection.create_collation(name, _compare_loosely)
        return missing

    def stand_in_function(self, name: str, table_sql: str) -> None:
        """NULL passes a CHECK. A generated column may be NOT NULL, so it gets the first argument."""
        computes = any(
            ddl.fold(name) in ddl.fold(sql) for sql in ddl.parse_table(table_sql).computed.values()
        )
        self.connection.create_function(
            name, -1, lambda first=None, *rest: first if computes else None, deterministic=True
        )

    def create_table(self, sql: str) -> list[str]:
        """Run a CREATE TABLE, standing in for the functions that it lacks. Returns their names."""
        self.stand_in_collations(sql)
        missing: list[str] = []
        while True:
            try:
                self.execute(sql)
                return missing
            except sqlite3.OperationalError as error:
                name = str(error).partition("no such function: ")[2]
                if not name or name in missing:
                    raise
                self.stand_in_function(name, sql)
                missing.append(name)

    def insert_sql(self, verb: str, table: Table, names: list[str], rows: int, zeros: list[str]) -> str:
        """An INSERT of `rows` rows that binds `names`, and puts 0 in the columns `zeros`."""
        row = f"({', '.join('?' * len(names) + '0' * len(zeros))})"
        into = f"{self.name(table)} ({self.quote_all(names + zeros)})"
        return f"{verb} INTO {into} VALUES {','.join([row] * rows)}"


def bound_rows(table: Table, rows: pa.Table) -> Iterator[NDArray[np.object_]]:
    """The parameters for `rows`, in slices shaped (statements, rows in each, columns)."""
    width = rows.num_columns
    group = max(VALUES_PER_INSERT // width, 1)
    step = max(VALUES_PER_SLICE // (group * width), 1) * group
    for start in range(0, len(rows), step):
        part = rows.slice(start, step)
        matrix = np.empty((len(part), width), object)
        for at, name in enumerate(rows.column_names):
            text = part[name].cast(pa.string()).combine_chunks()
            matrix[:, at] = values.parameters(text, table.by_name[name])
        whole = len(part) - len(part) % group
        yield from (
            piece
            for piece in (matrix[:whole].reshape(-1, group, width), matrix[whole:].reshape(-1, 1, width))
            if len(piece)
        )


def _regexp(pattern: str | None, value: object) -> bool | None:
    return None if pattern is None or value is None else bool(re.search(pattern, str(value)))


def _compare_loosely(left: str, right: str) -> int:
    """Most custom collations ignore case, so values that differ here differ there too."""
    left, right = left.casefold(), right.casefold()
    return (left > right) - (left < right)

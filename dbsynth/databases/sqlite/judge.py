"""SQLite's verdict on rows, taken in a private database that holds one table."""

import sqlite3
from typing import Any

import numpy as np
import pyarrow as pa

from dbsynth.databases.sqlite import ddl
from dbsynth.databases.sqlite.catalog import Catalog
from dbsynth.databases.sqlite.session import CACHE, SqliteSession, bound_rows
from dbsynth.schema import Table

# What a row can cause. The plain error comes from a function in a CHECK or an index, given bad input.
REFUSALS = (sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG)
# Overrides the table's own ON CONFLICT, which could drop an earlier row without a word.
INSERT = "INSERT OR ABORT"


class Judge:
    def __init__(self, catalog: Catalog, table: Table) -> None:
        self.table = table
        self.blamed: dict[str, str] = {}  # by SQLite's message
        self.session = SqliteSession(None)
        self.session.execute(CACHE)
        self.session.create_table(catalog.tables[ddl.fold(table.path[-1])].sql)
        for unique in table.uniques:
            if index := catalog.indexes.get(unique.name):
                self.session.stand_in_collations(index.sql)
                self.session.execute(index.sql)
        self.session.execute("BEGIN")
        # Binding is most of the cost, so the columns that no constraint reads are not sent.
        sql = [*(unique.where for unique in table.uniques), *(column.computed for column in table.columns)]
        self.read = {name for unique in table.uniques for name in unique.columns}
        self.read.update(name for check in table.checks for name in check.columns)
        self.read.update(ddl.mentioned(", ".join(filter(None, sql)), table.by_name))
        if table.path[-1] in catalog.strict:
            self.read.update(table.by_name)

    def violations(self, rows: pa.Table) -> dict[int, str]:
        refused: dict[int, str] = {}
        required = [name for name in rows.column_names if not self.table.by_name[name].nullable]
        for name in required:
            if rows[name].null_count:
                refused |= dict.fromkeys(np.flatnonzero(rows[name].is_null()).tolist(), name)
        names = [name for name in rows.column_names if name in self.read]
        if not names:
            return refused
        numbers, rows = np.arange(len(rows)), rows.select(names)
        if refused:
            numbers = np.delete(numbers, list(refused))
            rows = rows.take(numbers)
        zeros = [name for name in required if name not in self.read]
        single = self.session.insert_sql(INSERT, self.table, names, 1, zeros)
        # Compiled first, so that a fault in the statement is not blamed on a row.
        self.session.connection.executemany(single, [])
        done = 0
        for matrix in bound_rows(self.table, rows):
            several = self.session.insert_sql(INSERT, self.table, names, matrix.shape[1], zeros)
            for group in matrix:
                if not self.accepts(several, group.ravel().tolist()):
                    for at, row in enumerate(group.tolist(), done):
                        if (name := self.refusal(single, row)) is not None:
                            refused[int(numbers[at])] = name
                done += len(group)
        return refused

    def accepts(self, sql: str, parameters: list[Any]) -> bool:
        execute = self.session.connection.execute
        execute("SAVEPOINT trial")
        accepted = self.refusal(sql, parameters) is None
        if not accepted:
            execute("ROLLBACK TO trial")
        execute("RELEASE trial")
        return accepted

    def refusal(self, sql: str, parameters: list[Any]) -> str | None:
        try:
            self.session.connection.execute(sql, parameters)
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF not in REFUSALS:
                raise
            return self.blame(str(error))
        return None

    def blame(self, message: str) -> str:
        if message not in self.blamed:
            self.blamed[message] = self.find_blame(message)
        return self.blamed[message]

    def find_blame(self, message: str) -> str:
        table, (kind, _, detail) = self.table, message.partition(" constraint failed: ")
        if kind == "UNIQUE":
            for unique in table.uniques:
                columns = ", ".join(f"{table.path[-1]}.{name}" for name in unique.columns)
                index = f"index {self.session.string(unique.name)}"
                if detail == (index if unique.expressions else columns):
                    return unique.name
        if kind == "CHECK":
            for check in table.checks:
                if check.name == detail or check.sql == ddl.spell(ddl.tokenize(detail)):
                    return check.name
            # SQLite cuts a condition that starts with a quoted name down to that name.
            suspects = [check for check in table.checks if ddl.tokenize(check.sql)[0].name == detail]
            return next((check.name for check in (*suspects, *table.checks)), "")
        if message == "datatype mismatch":
            return table.primary_key[0]
        for name in table.by_name:
            if message.endswith(f"{table.path[-1]}.{name}"):
                return name
        suspects = [check for check in table.checks if "json" in check.sql.lower()]
        return next((check.name for check in (*suspects, *table.checks)), "")

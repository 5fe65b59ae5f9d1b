"""Looking into SQLite files without dbsynth."""

import sqlite3
from contextlib import closing


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def contents(path):
    tables = query(path, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    return {name: query(path, f'SELECT * FROM "{name}"') for (name,) in tables}

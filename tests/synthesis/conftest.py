from contextlib import closing

import pytest

import dbsynth


@pytest.fixture
def build(new_database):
    """`build(engine, ddl, table=rows, ...)` makes a database. `after` is SQL to run once the rows are in."""

    def make(engine, ddl, after="", **tables):
        database = new_database(engine, ddl)
        mark = "?" if engine == "sqlite" else "%s"
        with closing(database.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute("BEGIN")
            for table, rows in tables.items():
                cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join([mark] * len(rows[0]))})", rows)
            cursor.execute("COMMIT")
        if after:
            database.run(after)
        return database

    return make


@pytest.fixture
def clone(new_database):
    """`clone(source, **options)` gives the target, with the run's summary as `.summary`."""

    def run(source, ddl="", **options):
        target = new_database(source.engine, ddl)
        target.summary = dbsynth.clone(source.url, target.url, **{"seed": 1, **options})
        return target

    return run

"""A source that the application goes on writing to, and migrating, while it is read."""

import sqlite3
from contextlib import closing, suppress

import psycopg2
import pymysql
import pytest

from tests.faults.shop import SIZES, objects, sizes, state

WRITES = """
    DELETE FROM orders WHERE id > 20; DELETE FROM customers WHERE id > 55;
    INSERT INTO customers VALUES (900, 'new@mail.test'); INSERT INTO orders VALUES (900, 900, 1)"""
MIGRATIONS = {
    "rename": "ALTER TABLE orders RENAME COLUMN total TO amount",
    "create": "CREATE TABLE refunds (id INTEGER PRIMARY KEY)",
    "truncate": "TRUNCATE TABLE orders",
    "drop": "DROP TABLE orders",
}
IMPATIENT = {
    "sqlite": "PRAGMA busy_timeout = 0",
    "postgres": "SET lock_timeout = '50ms'",
    "mysql": "SET lock_wait_timeout = 1",
}


def live(refresh, engine):
    run = refresh(engine, "replace")
    if engine == "sqlite":
        run.source.run("PRAGMA journal_mode = wal")
    return run


def test_writes_go_through_and_are_not_seen(dbsynth, refresh, engine):
    run = live(refresh, engine)
    command = dbsynth(*run.command(), pause="reflect")
    run.source.run(WRITES)
    command.resume().ends()
    assert sizes(run.target) == SIZES
    assert sizes(run.source) == {"customers": 56, "orders": 21}


@pytest.mark.parametrize("migration", MIGRATIONS)
def test_a_migration_waits_or_is_not_seen_or_stops_the_run(dbsynth, refresh, engine, migration):
    run = live(refresh, engine)
    command = dbsynth(*run.command(), pause="reflect")
    refusals = sqlite3.OperationalError, psycopg2.Error, pymysql.OperationalError
    with closing(run.source.connect()) as connection, suppress(*refusals):
        connection.cursor().execute(IMPATIENT[engine])
        connection.cursor().execute(MIGRATIONS[migration])
    command.resume().process.join(60)
    if command.process.exitcode:
        command.ends(3, "changed during the read")
        assert state(run.target) == run.before
    else:
        assert objects(run.target) in (list(run.real), objects(run.source))
        assert sizes(run.target) == SIZES


def test_the_source_is_let_go_before_training(dbsynth, refresh, engine):
    run = refresh(engine)
    command = dbsynth(*run.command(), pause="plan")
    run.source.run(f"{IMPATIENT[engine]}; ALTER TABLE orders ADD COLUMN note VARCHAR(9)")
    command.resume().ends()
    assert sizes(run.target) == SIZES
    assert len(run.target.rows("SELECT * FROM orders")[0]) == 3

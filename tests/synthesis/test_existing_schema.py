"""--data-only and seed, in a schema that the user's migrations built."""

from random import Random

import pytest

import dbsynth
from dbsynth.errors import TargetError

STATUSES = "CREATE TABLE status (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE);"
KITE = (
    "CREATE TABLE kite (id INT PRIMARY KEY, status_id INT NOT NULL, {columns},"
    " FOREIGN KEY (status_id) REFERENCES status (id));"
)
COLUMNS = "span INT NOT NULL, tail VARCHAR(10)"


@pytest.fixture
def source(engine, build):
    r = Random(12)
    return build(
        engine,
        STATUSES + KITE.format(columns=COLUMNS),
        status=[(1, "flying"), (2, "torn"), (3, "lost")],
        kite=[(i, 1 + (i % 10 == 0), r.randint(50, 200), r.choice(["red", None])) for i in range(300)],
    )


def test_rows_that_migrations_left_are_found_by_name(source, clone):
    ddl = (
        STATUSES
        + KITE.format(columns=COLUMNS)
        + "INSERT INTO status VALUES (1, 'lost'), (7, 'torn'), (8, 'flying')"
    )
    target = clone(source, ddl, data_only=True)
    used = "SELECT name, COUNT(*) FROM kite JOIN status s ON s.id = status_id GROUP BY name ORDER BY name"
    assert target.rows(used) == [("flying", pytest.approx(270, abs=3)), ("torn", pytest.approx(30, abs=3))]


def test_new_columns_and_tables_are_filled_and_dropped_ones_ignored(source, clone):
    ddl = (
        STATUSES.replace("UNIQUE", "UNIQUE, sort_order INT NOT NULL")
        + "CREATE TABLE maker (id INT PRIMARY KEY, email VARCHAR(80) NOT NULL);"
        + KITE.format(
            columns="span INT NOT NULL, contact_email VARCHAR(80) NOT NULL UNIQUE, maker_id INT NOT NULL,"
            " FOREIGN KEY (maker_id) REFERENCES maker (id)"
        )
    )
    target = clone(source, ddl, data_only=True)
    assert (
        target.value(
            "SELECT COUNT(*) FROM kite JOIN maker m ON m.id = maker_id WHERE contact_email LIKE '%@%'"
        )
        == 300
    )
    assert target.value("SELECT COUNT(sort_order) FROM status") == 3
    assert 'Drift: "kite.tail" is not in the target, and is ignored.' in target.summary.notes


def test_an_incompatible_change_stops_the_run(source, clone):
    ddl = STATUSES + KITE.format(columns="span DATE NOT NULL, tail VARCHAR(10) NOT NULL")
    with pytest.raises(TargetError, match=r'(?s)"kite.span" was .*"kite.tail" no longer takes NULL'):
        clone(source, ddl, data_only=True)


def test_seed_puts_dates_in_order_under_existing_parents(engine, new_database):
    target = new_database(
        engine,
        STATUSES
        + KITE.format(columns="created_at DATE NOT NULL, updated_at DATE NOT NULL")
        + "CREATE TABLE flight (id INT PRIMARY KEY, kite_id INT NOT NULL, started_on DATE NOT NULL,"
        " FOREIGN KEY (kite_id) REFERENCES kite (id)); INSERT INTO status VALUES (4, 'new'), (9, 'old')",
    )
    dbsynth.seed(target.url, rows=60, seed=1)
    assert target.rows("SELECT DISTINCT status_id FROM kite ORDER BY 1") == [(4,), (9,)]
    in_order = (
        "flight JOIN kite k ON k.id = kite_id WHERE created_at <= updated_at AND created_at <= started_on"
    )
    assert target.value(f"SELECT COUNT(*) FROM {in_order}") == 60
    assert 20 < target.value("SELECT COUNT(DISTINCT kite_id) FROM flight") < 55

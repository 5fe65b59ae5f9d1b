import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dbsynth


@pytest.fixture(scope="session")
def seeded(tmp_path_factory):
    """Filled once for the whole run. The seed gives the same rows every time."""
    path = tmp_path_factory.mktemp("dbsynth") / "seeded.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name("schema.sql").read_text())
    # With a model of production, use dbsynth.sample("shop.dbsynth", path, data_only=True, seed=1).
    dbsynth.seed(path, rows={"customers": 20, "orders": 100}, seed=1)
    return path


@pytest.fixture
def db(seeded):
    """A copy in memory, which the test is free to change."""
    with closing(sqlite3.connect(seeded)) as original, closing(sqlite3.connect(":memory:")) as copy:
        original.backup(copy)
        copy.execute("PRAGMA foreign_keys = ON")
        yield copy

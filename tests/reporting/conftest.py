import random
import shutil
import sqlite3
from contextlib import closing

import pytest

import dbsynth

SCHEMA = """
CREATE TABLE members (
    id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, last_name TEXT, plan TEXT, salary INTEGER,
    height REAL, remark TEXT, extras JSON
);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY, member_id INTEGER NOT NULL REFERENCES members (id), ticket TEXT,
    entered INTEGER, departed INTEGER, room TEXT
);
CREATE TABLE schema_migrations (version TEXT PRIMARY KEY, applied_by TEXT);
INSERT INTO schema_migrations VALUES ('20240101', 'zq.marker.admin@corp-mail.com'), ('20240102', NULL);
"""
SURNAMES = ["Smith", "Johnson", "Williams", "Brown", "Jones", "Miller", "Davis", "Wilson", "Taylor", "Moore"]


@pytest.fixture(scope="session")
def gym(tmp_path_factory):
    """A source in which each rare or personal value holds `zq`, and the highest salary is 98765432."""
    path, draw = tmp_path_factory.mktemp("gym") / "gym.sqlite", random.Random(1)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        for member in range(1, 301):
            word = "".join(draw.choices("bcdfghklmnprstv", k=12))
            db.execute(
                "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    member,
                    f"zq{word}@corp-mail.com",
                    draw.choice([*SURNAMES, "Zqcommon"]),
                    "zq-founder" if member == 7 else draw.choice(["basic", "basic", "plus"]),
                    98765432 if member == 9 else draw.randrange(20_000, 90_000),
                    round(draw.gauss(172, 9), 2),
                    f"prefers the zq{word} locker by the door",
                    f'{{"level": {draw.randrange(3)}, "nick": "zq{word[::-1]}"}}',
                ),
            )
            for _ in range(40 if member == 3 else draw.randrange(9)):
                entered, room = draw.randrange(10_000), draw.choice(["pool", "weights"])
                db.execute(
                    "INSERT INTO visits VALUES (NULL, ?, ?, ?, ?, ?)",
                    (
                        member,
                        f"TICKET-{draw.randrange(3000):04}",
                        entered,
                        entered + draw.randrange(1, 3000),
                        "zq-private-studio" if member == 3 else room,
                    ),
                )
    return path


@pytest.fixture(scope="session")
def gym_clone(gym):
    dbsynth.clone(gym, gym.with_name("clone.sqlite"), seed=1)
    return gym.with_name("clone.sqlite")


@pytest.fixture(scope="session")
def gym_report(gym, gym_clone):
    return dbsynth.report(gym, gym_clone)


@pytest.fixture
def tampered(gym, gym_clone, tmp_path):
    """`tampered(sql)` reports on the clone after some SQL, in which the source is attached as `real`."""

    def report(sql, **options):
        path = shutil.copy(gym_clone, tmp_path / "tampered.sqlite")
        with closing(sqlite3.connect(path)) as db:
            db.execute("ATTACH ? AS real", [str(gym)])
            db.executescript(sql)
        return dbsynth.report(gym, path, attack=False, **options)

    return report


@pytest.fixture
def unscored(monkeypatch):
    """Skips the classifiers, which take most of a report's time and never decide its verdict."""
    monkeypatch.setattr("dbsynth.reporting.detection.FEWEST_ROWS", 10**9)

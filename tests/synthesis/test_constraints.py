"""Declared constraints hold by construction or by the engine's judgement, or the run stops and says why."""

from random import Random

import pytest

import dbsynth
from dbsynth.errors import ConstraintError

LOCKERS = """
CREATE TABLE locker (id INT PRIMARY KEY, code VARCHAR(2) NOT NULL UNIQUE,
  wide INT NOT NULL, deep INT NOT NULL,
  kind VARCHAR(6) NOT NULL, fee INT, CONSTRAINT volume CHECK (wide * deep <= 900 AND (wide + deep) % 2 = 0),
  CONSTRAINT paid CHECK ((kind = 'paid') = (fee IS NOT NULL)))
"""


def test_checks_and_a_crowded_key_hold(engine, build, clone):
    r = Random(9)
    codes = r.sample([a + b for a in "ABCDEFGHIJKLMNOPQRST" for b in "ABCDEFGHIJKLMNOPQRST"], 360)
    sides = [(w, d) for w in range(5, 90) for d in range(5, 90) if w * d <= 900 and (w + d) % 2 == 0]
    rows = [(i, c, *r.choice(sides), *r.choice([("free", None), ("paid", 5)])) for i, c in enumerate(codes)]
    target = clone(build(engine, LOCKERS, locker=rows))
    assert target.rows("SELECT COUNT(*), COUNT(DISTINCT code) FROM locker") == [(360, 360)]
    assert target.value("SELECT COUNT(DISTINCT wide) FROM locker") > 25


def test_seed_meets_the_same_constraints(engine, new_database):
    target = new_database(engine, LOCKERS)
    dbsynth.seed(target.url, rows=80, seed=1)
    assert target.value("SELECT COUNT(*) FROM locker") == 80


def test_a_constraint_that_cannot_be_met_is_named_and_nothing_is_written(engine, new_database):
    target = new_database(
        engine,
        "CREATE TABLE ash (id INT PRIMARY KEY);"
        "CREATE TABLE riddle (id INT PRIMARY KEY, a INT NOT NULL, CONSTRAINT unsquare CHECK (a * a = 7))",
    )
    with pytest.raises(ConstraintError, match=r"(?s)riddle.*unsquare.*constant"):
        dbsynth.seed(target.url, rows=20, seed=1)
    assert target.value("SELECT COUNT(*) FROM ash") == 0


def test_bookings_do_not_overlap(build, clone):
    r = Random(10)
    source = build(
        "postgres",
        "CREATE EXTENSION btree_gist; CREATE TABLE lane (id INT PRIMARY KEY);"
        "CREATE TABLE swim (id INT PRIMARY KEY, lane_id INT NOT NULL REFERENCES lane,"
        " minutes int4range NOT NULL,"
        " EXCLUDE USING gist (lane_id WITH =, minutes WITH &&))",
        lane=[(i,) for i in range(20)],
        swim=[(i, i % 20, f"[{i // 20 * 60},{i // 20 * 60 + r.randint(15, 45)})") for i in range(400)],
    )
    assert clone(source).value("SELECT COUNT(*) FROM swim") == 400

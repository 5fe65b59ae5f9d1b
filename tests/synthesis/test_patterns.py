"""Patterns planted across tables are found again, by both generators."""

from random import Random

import pytest

VINEYARD = """
CREATE TABLE estate (id INTEGER PRIMARY KEY, slope TEXT NOT NULL);
CREATE TABLE vine (id INTEGER PRIMARY KEY, estate_id INT NOT NULL REFERENCES estate);
CREATE TABLE press (id INTEGER PRIMARY KEY, make TEXT NOT NULL);
CREATE TABLE well (id INTEGER PRIMARY KEY, estate_id INT NOT NULL REFERENCES estate, metres INT NOT NULL);
CREATE TABLE cask (id INTEGER PRIMARY KEY, vine_id INT NOT NULL REFERENCES vine,
  press_id INT NOT NULL REFERENCES press, sugar INT NOT NULL, litres INT NOT NULL);
"""
GENERATORS = pytest.mark.parametrize("generator", ["tree", "rctgan"])


@pytest.fixture
def vineyard(build):
    r = Random(8)
    return build(
        "sqlite",
        VINEYARD,
        estate=[(i, ("north", "south")[i % 2]) for i in range(200)],
        vine=[(i, i % 200) for i in range(600)],
        press=[(i, ("oak", "steel")[i % 2]) for i in range(100)],
        well=[(i, i % 200, 10 + 40 * (i % 2) + r.randrange(10)) for i in range(400)],
        cask=[
            (
                i,
                i % 600,
                press := r.randrange(100),
                10 + 40 * (i % 2) + r.randrange(10),
                100 + 200 * (press % 2),
            )
            for i in range(1800)
        ],
    )


def gap(database, column, joins, label):
    (low,), (high,) = database.rows(f"SELECT AVG({column}) FROM {joins} GROUP BY {label} ORDER BY {label}")
    return high - low


GRANDCHILD = "sugar", "cask JOIN vine v ON v.id = vine_id JOIN estate e ON e.id = estate_id", "slope"


@GENERATORS
def test_parents_and_grandparents_reach_their_descendants(vineyard, clone, generator):
    target = clone(vineyard, generator=generator, config={"rules": {"all": False}})
    assert gap(target, "metres", "well JOIN estate e ON e.id = estate_id", "slope") == pytest.approx(
        40, abs=8
    )
    assert gap(target, "litres", "cask JOIN press p ON p.id = press_id", "make") == pytest.approx(200, abs=40)
    assert gap(target, *GRANDCHILD) == pytest.approx(40, abs=8)


@GENERATORS
def test_one_generation_of_ancestors_loses_the_grandparent(vineyard, clone, generator):
    assert abs(gap(clone(vineyard, generator=generator, ancestors=1), *GRANDCHILD)) < 8

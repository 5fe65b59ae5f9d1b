"""Rows choose the parents that do not own them as the source's did."""

from random import Random

import numpy as np
import pytest

import dbsynth
from dbsynth.synthesis.model_file import load
from dbsynth.synthesis.steering import Kin, Steering
from dbsynth.synthesis.summaries import Measure


def numbered(count):
    return [(at,) for at in range(count)]


def test_a_dense_junction_keeps_each_kept_parents_count(build, clone):
    r, codes = Random(1), [a + b for a in "ABCDEFGH" for b in "KLMNOPQR"]
    source = build(
        "sqlite",
        "CREATE TABLE country (code TEXT PRIMARY KEY, name TEXT);"
        "CREATE TABLE parcel (id INTEGER PRIMARY KEY);"
        "CREATE TABLE route (parcel_id INT NOT NULL REFERENCES parcel, code TEXT NOT NULL REFERENCES country,"
        " PRIMARY KEY (parcel_id, code))",
        country=[(code, f"Land of {code}") for code in codes],
        parcel=numbered(300),
        route=[(p, c) for p in range(300) for at, c in enumerate(codes) if r.random() < p / 8 * 0.9**at],
    )
    query = "SELECT COUNT(*) FROM route GROUP BY code ORDER BY code"
    assert np.abs(np.subtract(clone(source).rows(query), source.rows(query))).mean() < 6


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_join_shows_each_kind_of_parent_as_often_as_in_the_source(build, clone, seed):
    r = Random(2)
    counts = [min(int(r.paretovariate(0.8)), 150) for _ in range(400)]
    source = build(
        "sqlite",
        "CREATE TABLE shed (id INTEGER PRIMARY KEY, roof TEXT NOT NULL);"
        "CREATE TABLE tool (id INTEGER PRIMARY KEY, shed_id INT NOT NULL REFERENCES shed)",
        shed=[(at, r.choice(["tin", "felt", "slate"])) for at in range(400)],
        tool=list(enumerate(np.repeat(range(400), counts).tolist())),
    )
    query = "SELECT COUNT(*) FROM tool JOIN shed s ON s.id = shed_id GROUP BY roof ORDER BY roof"
    assert np.abs(np.subtract(clone(source, seed=seed).rows(query), source.rows(query))).max() < 0.03 * sum(
        counts
    )


def test_siblings_choose_parents_of_one_season_after_another(build, clone):
    r = Random(3)
    starts = [r.randrange(55) for _ in range(1500)]
    source = build(
        "sqlite",
        "CREATE TABLE horse (id INTEGER PRIMARY KEY);"
        "CREATE TABLE stable (id INTEGER PRIMARY KEY, year INT NOT NULL);"
        "CREATE TABLE stay (id INTEGER PRIMARY KEY, horse_id INT NOT NULL REFERENCES horse,"
        " stable_id INT NOT NULL REFERENCES stable)",
        horse=numbered(1500),
        stable=[(at, 1960 + at // 10) for at in range(600)],
        stay=[(h * 5 + n, h, (starts[h] + n) * 10 + r.randrange(10)) for h in range(1500) for n in range(5)],
    )
    spans = "SELECT MAX(year) - MIN(year) FROM stay JOIN stable s ON s.id = stable_id GROUP BY horse_id"
    assert np.isin(clone(source).rows(spans), (3, 4, 5)).mean() > 0.7


@pytest.fixture
def catches(build):
    r = Random(4)
    rows = []
    for at in range(9000):
        fish = min(int(r.expovariate(0.3)), 23)
        rows.append((at, at % 900, fish, 10 + fish * 37 % 24 * 10 + r.randrange(3)))
    return build(
        "sqlite",
        "CREATE TABLE trip (id INTEGER PRIMARY KEY); CREATE TABLE fish (id INTEGER PRIMARY KEY, fins INT);"
        "CREATE TABLE haul (id INTEGER PRIMARY KEY, trip_id INT NOT NULL REFERENCES trip,"
        " fish_id INT NOT NULL REFERENCES fish, cm INT NOT NULL)",
        trip=numbered(900),
        fish=[(at, r.randrange(9)) for at in range(24)],
        haul=rows,
    )


def test_each_of_a_few_things_keeps_what_its_children_are_like(catches, clone):
    query = "SELECT COUNT(*) AS hauls, AVG(cm) FROM haul GROUP BY fish_id ORDER BY hauls DESC LIMIT 5"
    assert np.allclose(clone(catches).rows(query), catches.rows(query), rtol=0.06, atol=6)


@pytest.mark.parametrize("scale", [0.25, 30])
def test_those_characters_are_shared_out_at_any_scale(catches, clone, scale):
    usual = "SELECT cm, AVG(cm) OVER (PARTITION BY fish_id) AS usual FROM haul"
    alike = f"SELECT AVG(ABS(cm - usual) < 5) FROM ({usual})"
    assert clone(catches, scale=scale).rows(alike)[0][0] > 0.7


def test_a_few_people_get_no_characters(catches, tmp_path):
    catches.run("ALTER TABLE fish RENAME TO doctors")
    dbsynth.fit(catches.url, tmp_path / "m.dbsynth")
    assert not load(tmp_path / "m.dbsynth").tables["doctors"].characters


@pytest.fixture
def reviews(build):
    r = Random(5)
    pairs = [(user, film) for user in range(200) for film in r.sample(range(500), 20)]
    return build(
        "sqlite",
        "CREATE TABLE users (id INTEGER PRIMARY KEY); CREATE TABLE films (id INTEGER PRIMARY KEY);"
        "CREATE TABLE stars (user_id INT NOT NULL REFERENCES users, film_id INT NOT NULL REFERENCES films,"
        " liked INT NOT NULL, PRIMARY KEY (user_id, film_id))",
        users=numbered(200),
        films=numbered(500),
        stars=[(user, film, int(r.random() < 0.2 + film % 10 / 15)) for user, film in pairs],
    )


def test_people_own_the_rows_that_join_them_to_more_numerous_things(reviews):
    assert next(table for table in dbsynth.plan(reviews.url).tables if table.name == "stars").owner == "users"


def test_steering_brings_the_rows_of_another_parent_near_its_summary():
    rng, parents = np.random.default_rng(0), np.tile(np.arange(100), 10)
    mean = Measure(0, np.array([np.nan, 0.0, 1.0]), centres=np.linspace(0.2, 0.8, 7))
    aims = rng.integers(1, 8, (100, 1)).astype(np.int16)
    tokens = Steering(others={"link": (mean,)}).best(
        lambda: rng.integers(1, 3, (1000, 1)).astype(np.int16),
        40,
        np.zeros((1000, 0), np.int16),
        np.zeros(1000, bool),
        {"link": Kin(parents, aims, np.ones(100))},
        rng,
    )
    assert np.abs(mean.of(parents, 100, tokens[:, 0]) - mean.centres[aims[:, 0] - 1]).mean() < 0.08


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_full_pair_of_links_that_no_one_declared_unique_stays_so(build, clone, seed):
    codes = ["en", "fr", "ar", "he", "th", "zh", "es", "de"]
    source = build(
        "sqlite",
        "CREATE TABLE language (code TEXT PRIMARY KEY, name TEXT);"
        "CREATE TABLE bike (id INTEGER PRIMARY KEY);"
        "CREATE TABLE blurb (id INTEGER PRIMARY KEY);"
        "CREATE TABLE caption (blurb_id INT NOT NULL REFERENCES blurb, bike_id INT NOT NULL REFERENCES bike,"
        " code TEXT NOT NULL REFERENCES language)",
        language=[(code, f"Tongue {code}") for code in codes],
        bike=numbered(128),
        blurb=numbered(762),
        caption=[(at, at // 6, codes[at % 6]) for at in range(762)],
    )
    assert not clone(source, seed=seed).rows(
        "SELECT 1 FROM caption GROUP BY bike_id, code HAVING COUNT(*) > 1"
    )

"""--scale, --rows, and one seed giving one database."""

from random import Random

import pytest

import dbsynth
from dbsynth.errors import ConstraintError
from dbsynth.synthesis import links, spool

APIARY = """
CREATE TABLE country (code VARCHAR(2) PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE);
CREATE TABLE keeper (id SMALLINT PRIMARY KEY, email VARCHAR(60) NOT NULL UNIQUE,
  country_code VARCHAR(2) NOT NULL,
  FOREIGN KEY (country_code) REFERENCES country (code));
CREATE TABLE hive (id INT PRIMARY KEY, keeper_id SMALLINT NOT NULL, kg INT NOT NULL,
  FOREIGN KEY (keeper_id) REFERENCES keeper (id));
"""
TABLES = ("country", "keeper", "hive")


def apiary(build, engine="sqlite", hives=400):
    r = Random(11)
    return build(
        engine,
        APIARY,
        country=[("FI", "Finland"), ("GH", "Ghana"), ("UY", "Uruguay")],
        keeper=[(i, f"keeper{i}@bees.test", r.choice(["FI", "GH"])) for i in range(100)],
        hive=[(i, r.randrange(100), r.randint(5, 60)) for i in range(hives)],
    )


def sizes(database):
    return [database.value(f"SELECT COUNT(*) FROM {table}") for table in TABLES]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"scale": 0.001}, [3, 1, 1]),
        ({"scale": 10}, [3, 1000, 4000]),
        ({"rows": 30}, [3, 30, 30]),
        ({"rows": {"keeper": 10}}, [3, 10, 40]),
        ({"rows": {"hive": 7}}, [3, 100, 7]),
    ],
)
def test_sizes_come_out_as_asked(build, clone, options, expected):
    assert sizes(clone(apiary(build), **options)) == expected


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_key_too_small_for_the_scale_is_the_reason_given(engine, build, clone):
    with pytest.raises(ConstraintError, match=r'(?i)"keeper.id", a smallint with room for 32,767'):
        clone(apiary(build, engine), scale=400)


def test_one_seed_gives_one_database_however_it_is_run(build, clone, new_database, tmp_path, monkeypatch):
    monkeypatch.setattr(links, "BATCH_ROWS", 1024)
    source = apiary(build, hives=5000)

    def dump(database):
        return [database.rows(f"SELECT * FROM {table} ORDER BY 1") for table in TABLES]

    alone = dump(clone(source, jobs=1))
    assert dump(clone(source, seed=2)) != alone
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 0)
    assert dump(clone(source, jobs=2)) == alone
    dbsynth.fit(source.url, tmp_path / "m.dbsynth", seed=1)
    dbsynth.sample(tmp_path / "m.dbsynth", (target := new_database("sqlite")).url, seed=1)
    assert dump(target) == alone

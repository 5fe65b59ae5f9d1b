"""Constraints that drawing a row again cannot meet. Random schemas found each of them."""

import random
import re

import pytest

import dbsynth


@pytest.mark.parametrize("equation", ["c = a + b", "a * b = c", "a + b + c = 100", "c = (a - 1) * b + 5"])
def test_an_equation_holds_with_no_rows_to_learn_it_from(new_database, engine, equation):
    target = new_database(
        engine, f"CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, c INT NOT NULL, CHECK ({equation}))"
    )
    dbsynth.seed(target.url, rows=40)
    assert target.value(f"SELECT count(*) FROM t WHERE {equation}") == 40
    assert target.value("SELECT count(DISTINCT a) FROM t") > 10


def test_links_filled_late_meet_a_check_and_a_partial_key(build, clone):
    source = build(
        "sqlite",
        """CREATE TABLE games (id INTEGER PRIMARY KEY, low INT NOT NULL REFERENCES games,
             high INT NOT NULL REFERENCES games, mate INT REFERENCES games, live INT NOT NULL,
             CHECK (low < high));
           CREATE UNIQUE INDEX one_mate ON games (mate) WHERE live = 1""",
        games=[(n, 1 + n * 7 % 30, 31 + n * 11 % 30, 61 - n, n % 2) for n in range(1, 61)],
    )
    assert clone(source).value("SELECT count(*) FROM games WHERE low < high") == 60


def test_a_required_self_reference_may_be_unique_or_name_a_nullable_key(build, clone):
    source = build(
        "sqlite",
        """CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT UNIQUE, up INT REFERENCES t,
             twin INT NOT NULL UNIQUE REFERENCES t, author TEXT NOT NULL REFERENCES t (code))""",
        t=[(n, f"C-{n}" if n % 4 == 1 else None, n // 2 or None, n, "C-1") for n in range(1, 41)],
    )
    for seed in range(4):
        target = clone(source, seed=seed)
        assert target.value("SELECT count(DISTINCT twin) FROM t") == 40
        assert target.rows("PRAGMA foreign_key_check") == []


def test_a_key_on_a_generated_column_moves_what_it_is_computed_from(build, clone):
    source = build(
        "sqlite",
        "CREATE TABLE t (a INT NOT NULL, b INT GENERATED ALWAYS AS (a + 1) STORED UNIQUE)",
        t=[(n,) for n in range(60)],
    )
    assert clone(source).value("SELECT count(*) FROM t") == 60


def test_rows_go_without_an_owner_when_a_unique_key_leaves_none(build, clone):
    source = build(
        "sqlite",
        """CREATE TABLE desks (id INTEGER PRIMARY KEY, size INT);
           CREATE TABLE lamps (id INTEGER PRIMARY KEY, desk_id INT UNIQUE REFERENCES desks)""",
        desks=[(n, n % 3) for n in range(1, 21)],
        lamps=[(n, n if n <= 20 else None) for n in range(1, 26)],
    )
    assert clone(source, rows={"lamps": 60}).value("SELECT count(*) FROM lamps") == 60


def test_one_row_meets_several_conditions_at_once(new_database):
    columns = ", ".join(f"state{n} TEXT NOT NULL, a{n} INT, b{n} INT" for n in range(3))
    checks = ", ".join(f"CHECK (state{n} = 'void' AND a{n} IS NULL OR b{n} = -1)" for n in range(3))
    target = new_database("sqlite", f"CREATE TABLE t ({columns}, {checks})")
    assert dbsynth.seed(target.url, rows=1).rows == {"t": 1}


def test_a_crowded_unique_column_stays_as_full_as_it_was(build, clone):
    source = build(
        "sqlite", "CREATE TABLE t (a INT UNIQUE)", t=[(n if n < 160 else None,) for n in range(200)]
    )
    assert 150 <= clone(source).value("SELECT count(a) FROM t") <= 170


@pytest.mark.parametrize(
    ("type", "check"),
    [
        ("text", "substr(a, 3, 1) = '-'"),
        ("text", "a = lower(a)"),
        ("jsonb", "a ? 'kind' AND a ? 'size'"),
        ("jsonb", "jsonb_typeof(a) = 'array'"),
    ],
)
def test_a_seeded_column_takes_the_form_that_its_check_asks_for(new_database, type, check):
    target = new_database("postgres", f"CREATE TABLE t (a {type} NOT NULL CHECK ({check}))")
    assert dbsynth.seed(target.url, rows=30).rows == {"t": 30}


def test_another_seed_numbers_its_addresses_otherwise(new_database):
    numbers = []
    for seed in (1, 2):
        target = new_database("sqlite", "CREATE TABLE users (email TEXT NOT NULL UNIQUE)")
        dbsynth.seed(target.url, rows=20, seed=seed)
        numbers.append(re.findall(r"\d+", str(target.rows("SELECT email FROM users ORDER BY rowid"))))
    assert numbers[0] != numbers[1]


def test_a_nearly_full_composite_key_stays_on_the_sources_values(build, clone):
    rng = random.Random(1)
    cells = [(shop, a, b) for shop in range(1, 31) for a in range(1, 9) for b in range(10, 16)]
    source = build(
        "sqlite",
        """CREATE TABLE shops (id INTEGER PRIMARY KEY);
           CREATE TABLE t (shop_id INT NOT NULL REFERENCES shops, a INT NOT NULL, b INT NOT NULL,
             UNIQUE (shop_id, a, b))""",
        shops=[(n,) for n in range(1, 31)],
        t=rng.sample(cells, len(cells) * 9 // 10),
    )
    target = clone(source)
    assert target.value("SELECT count(*) FROM t WHERE a <= 8 AND b BETWEEN 10 AND 15") >= 1290


def test_a_required_part_of_an_optional_key_is_never_null(build, clone):
    source = build(
        "sqlite",
        """CREATE TABLE sites (id INTEGER PRIMARY KEY);
           CREATE TABLE bays (site_id INT REFERENCES sites, n INT, PRIMARY KEY (site_id, n));
           CREATE TABLE vans (site_id INT REFERENCES sites, n INT NOT NULL, UNIQUE (site_id, n),
             FOREIGN KEY (site_id, n) REFERENCES bays)""",
        sites=[(n,) for n in range(1, 41)],
        bays=[(site, n) for site in range(1, 21) for n in (3, 7)],
        vans=[(site, 3) for site in range(1, 17)],
    )
    for seed in range(4):
        assert clone(source, seed=seed).value("SELECT count(n) FROM vans") >= 14


def test_a_sum_of_children_yields_to_a_check_on_its_column(build, clone):
    parts = [(n, share) for n in range(1, 61) for share in (n % 9 + 1, 10 * (n % 4 + 1) - n % 9 - 1)]
    source = build(
        "sqlite",
        """CREATE TABLE packs (id INTEGER PRIMARY KEY, total INT NOT NULL CHECK (total % 10 = 0));
           CREATE TABLE parts (pack_id INT NOT NULL REFERENCES packs, amount INT NOT NULL)""",
        packs=[(n, 10 * (n % 4 + 1)) for n in range(1, 61)],
        parts=parts,
    )
    assert clone(source).value("SELECT count(*) FROM packs WHERE total % 10 = 0") == 60


def test_an_order_that_names_imply_yields_to_a_check(new_database):
    ddl = "CREATE TABLE t (created DATE NOT NULL, updated DATE NOT NULL, CHECK (created > updated))"
    assert dbsynth.seed(new_database("sqlite", ddl).url, rows=20).rows == {"t": 20}

import json

import pytest

import dbsynth
from dbsynth.reporting import membership

pytestmark = pytest.mark.usefixtures("unscored")

DIGITS = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"
HUNDRED = f"(SELECT 1 + a.d + 10 * b.d AS n FROM {DIGITS} a, {DIGITS} b)"
LEDGER = f"""
CREATE TABLE accounts (id integer PRIMARY KEY, opened date, balance decimal(8, 2));
CREATE TABLE entries (
    id integer PRIMARY KEY, account_id integer NOT NULL, amount integer,
    FOREIGN KEY (account_id) REFERENCES accounts (id)
);
INSERT INTO accounts SELECT n, '2024-05-01', (n * n * 37 % 9973) / 10.0 FROM {HUNDRED} x;
INSERT INTO entries SELECT x.n + 100 * y.n, x.n, (x.n * y.n * 7919) % 1009
FROM {HUNDRED} x, {HUNDRED} y WHERE y.n <= 10 + x.n % 40;
"""
UNCHECKED = {
    "sqlite": "",
    "postgres": "ALTER TABLE entries DISABLE TRIGGER ALL;",
    "mysql": "SET foreign_key_checks = 0;",
    "mariadb": "SET foreign_key_checks = 0;",
}


def found(report, fault=True):
    checks = (*report.integrity, *report.privacy)
    return {(c.name, f.table): f.text for c in checks for f in c.findings if f.fault == fault}


def test_a_true_clone_passes_every_check(gym_report):
    assert gym_report.passed
    assert {check.status for check in (*gym_report.integrity, *gym_report.privacy)} == {"pass"}
    assert "matched by chance" in gym_report.privacy[0].summary
    assert json.loads(json.dumps(gym_report.as_dict()))["kept"] == ["schema_migrations"]


def test_rows_that_only_repeat_their_number_are_no_copy(new_database):
    source = new_database(
        "sqlite",
        f"CREATE TABLE slots (id INTEGER PRIMARY KEY, place INT);"
        f"INSERT INTO slots SELECT n, n FROM {HUNDRED}",
    )
    target = new_database("sqlite")
    dbsynth.clone(source.url, target.url, seed=1)
    assert dbsynth.report(source.url, target.url).passed


def test_a_plain_copy_leaks(gym):
    report = dbsynth.report(gym, gym, attack=False)
    assert report.verdict == "The target leaks source data."
    assert found(report).keys() >= {
        ("Rare values", "members"),
        ("Copied rows", "members"),
        ("Copied rows", "visits"),
        ("Kept tables", "schema_migrations"),
    }


def test_a_masked_copy_leaks(tampered):
    report = tampered(
        "UPDATE members SET (plan, salary, height) ="
        " (SELECT 'basic', salary, height FROM real.members r WHERE r.id = 301 - members.id)"
    )
    assert list(found(report)) == [("Copied rows", "members")]


@pytest.mark.parametrize("column", ["email", "remark", "extras"])
def test_one_real_value_is_a_leak(tampered, column):
    report = tampered(
        f"UPDATE members SET {column} = (SELECT {column} FROM real.members WHERE id = 5) WHERE id = 1"
    )
    assert list(found(report)) == [("Rare values", "members")]
    assert found(report)["Rare values", "members"].startswith(f"{column} holds 1 of 30")


def test_a_surname_a_code_and_a_number_are_no_leak(tampered):
    assert tampered(
        "UPDATE members SET last_name = 'Smith';"
        "UPDATE members SET salary = (SELECT salary FROM real.members WHERE id = 5) WHERE id = 1;"
        "UPDATE visits SET ticket = (SELECT ticket FROM real.visits WHERE id = 5) WHERE id = 1"
    ).passed


def test_one_orphan_fails(tampered):
    report = tampered("UPDATE visits SET member_id = 99999 WHERE id = 1")
    assert found(report) == {("Keys", "visits"): "1 orphan on visits(member_id) -> members."}


def test_one_orphan_fails_above_the_training_cap(engine, new_database, monkeypatch):
    monkeypatch.setattr("dbsynth.planning.reading.MOST_CAPS", 1)
    source, target = new_database(engine, LEDGER), new_database(engine)
    options = {"config": {"training_rows": 1000}, "seed": 1}
    dbsynth.clone(source.url, target.url, **options)
    report = dbsynth.report(source.url, target.url, **options)
    assert (report.passed, [table.sampled for table in report.tables]) == (True, [False, True])

    target.run(f"{UNCHECKED[engine]} UPDATE entries SET account_id = 99999 WHERE id = 2000")
    report = dbsynth.report(source.url, target.url, attack=False, **options)
    assert found(report) == {("Keys", "entries"): "1 orphan on entries(account_id) -> accounts."}


@pytest.mark.parametrize(("origin", "destination"), [("postgres", "sqlite"), ("sqlite", "mysql")])
def test_a_clone_on_another_engine_passes(origin, destination, new_database):
    sql = LEDGER + "CREATE SCHEMA old; CREATE TABLE old.entries (id integer PRIMARY KEY);" * (
        origin == "postgres"
    )
    source, target = new_database(origin, sql), new_database(destination)
    dbsynth.clone(source.url, target.url, seed=1)
    report = dbsynth.report(source.url, target.url, attack=False)
    assert (found(report), found(report, fault=False)) == ({}, {})


def test_missing_tables_and_columns_fail(tampered):
    report = tampered("DROP TABLE main.visits; ALTER TABLE main.members DROP COLUMN height")
    assert found(report) == {
        ("Schema", "members"): "The target lacks the column height.",
        ("Schema", "visits"): "The target lacks this table.",
    }


def test_a_rule_broken_once_warns_and_broken_often_fails(tampered):
    once = tampered("UPDATE visits SET departed = entered - 1 WHERE id = 1")
    assert (once.passed, list(found(once, fault=False))) == (True, [("Rules", "visits")])
    assert list(found(tampered("UPDATE visits SET departed = entered - 1"))) == [("Rules", "visits")]


def test_sizes_allow_for_scale(gym, tampered, tmp_path):
    assert list(found(tampered("DELETE FROM visits WHERE id % 2"))) == [("Sizes", "visits")]
    dbsynth.clone(gym, tmp_path / "half.sqlite", scale=0.5, seed=1)
    told = dbsynth.report(gym, tmp_path / "half.sqlite", scale=0.5, attack=False)
    assert (told.passed, found(told, fault=False)) == (True, {})
    untold = dbsynth.report(gym, tmp_path / "half.sqlite", attack=False)
    assert untold.passed
    assert "--scale 0.5" in found(untold, fault=False)["Sizes", ""]


def test_the_attack_catches_a_model_that_memorises(gym, gym_clone, gym_report, monkeypatch):
    assert 0.4 < gym_report.tables[-2].attack_auc < 0.6
    monkeypatch.setattr(
        membership,
        "_clone_of",
        lambda pair, names, left: {n: pair.real[n].values.filter(left[n]) for n in names},
    )
    report = dbsynth.report(gym, gym_clone)
    assert list(found(report)) == [("Membership attack", "members"), ("Membership attack", "visits")]
    assert report.tables[-2].attack_auc > 0.99


def test_an_empty_database_passes(new_database):
    source, target = (
        new_database("sqlite", "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT)") for _ in range(2)
    )
    report = dbsynth.report(source.url, target.url)
    assert (report.passed, set(report.scores.values())) == (True, {None})
    assert "Passed" in report.html()


def test_an_invented_country_or_a_code_from_a_rare_pattern_is_no_leak(new_database):
    regions = [f"gc-europe-west{at}" for at in range(1, 6)] + [
        f"DO-{chr(65 + at)}X{at % 9}" for at in range(25)
    ]
    countries = ["United Kingdom", "Netherlands", *(f"Land{chr(97 + at % 26)}ia" for at in range(28))]
    rows = ", ".join(map(str, zip(regions, countries, strict=True)))
    table = "CREATE TABLE clusters (id INTEGER PRIMARY KEY, zone TEXT, country TEXT);"
    source = new_database("sqlite", f"{table} INSERT INTO clusters (zone, country) VALUES {rows}")
    target = new_database("sqlite")
    dbsynth.clone(source.url, target.url, seed=1)
    target.run("UPDATE clusters SET zone = 'gc-europe-west2', country = 'United Kingdom' WHERE id = 9")
    assert found(dbsynth.report(source.url, target.url, attack=False)) == {}


def test_a_pattern_that_unique_codes_use_up_is_no_leak(new_database):
    table = "CREATE TABLE parts (id INTEGER PRIMARY KEY, sku TEXT UNIQUE);"
    source = new_database(
        "sqlite", f"{table} INSERT INTO parts SELECT n, 'SKU-' || (100099 + n) FROM {HUNDRED}"
    )
    target = new_database("sqlite")
    dbsynth.clone(source.url, target.url, seed=1)
    assert found(dbsynth.report(source.url, target.url, attack=False)) == {}

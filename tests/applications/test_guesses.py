"""What `seed` makes of a column, going by its name and type alone."""

import re
from datetime import UTC, datetime

import pytest
from passlib import hash as schemes

import dbsynth
from dbsynth.invent.hints import hinted_kind, names_its_rows


@pytest.mark.parametrize(
    ("table", "name", "longest", "kind"),
    [
        ("hooks", "endpoint_id", 36, "uuid"),
        ("hooks", "webhook_id", 80, "code"),
        ("hooks", "payload_url", None, "url"),
        ("hooks", "http_method", 10, "http_method"),
        ("builds", "artifact_location", 200, "url"),
        ("shops", "CountryRegion", 50, "country"),
        ("shops", "countrycode", 3, "country_code3"),
        ("shelves", "categoryname", 50, "category"),
        ("product_translations", "name", 80, "product"),
        ("us_states", "state_name", 80, "state"),
        ("currencies", "name", 80, "currency_name"),
        ("currencies", "code", 3, "currency"),
        ("queue_jobs", "name", 80, "subject"),
        ("banners", "title", 80, "title"),
        ("laptops", "asset_tag", 50, "code"),
        ("parcels", "weight_unit", 50, "weight_unit"),
        ("parcels", "status", 1, "initial"),
        ("parcels", "is_fragile", 1, "yes_no"),
        ("labels", "color", 6, "bare_hex_colour"),
    ],
)
def test_a_name_suggests_a_kind_of_text(table, name, longest, kind):
    assert hinted_kind(name, table, False, longest) == kind


def test_only_a_things_own_name_and_codes_tell_its_rows_apart():
    columns = ("name", "country_name", "code", "iso_code_2", "capital", "dialling_code")
    assert [names_its_rows(name, "countries") for name in columns] == [True] * 4 + [False] * 2
    assert not names_its_rows("name", "parcels")


def test_numbers_follow_the_last_noun_and_its_unit(new_database):
    target = new_database(
        "sqlite",
        """CREATE TABLE salaries (id INTEGER PRIMARY KEY, amount INT NOT NULL, port_count INT NOT NULL,
           fee_per_day INT NOT NULL, hireyear INT NOT NULL, response_time_ms BIGINT NOT NULL,
           created_time_ms BIGINT, start_time_unix_nano BIGINT, last_update_time BIGINT)""",
    )
    dbsynth.seed(target.url, seed=1)
    first, last = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2023, 2026))
    ranges = {
        "amount": (28_000, 160_000),
        "port_count": (0, 200),
        "fee_per_day": (1, 40),
        "hireyear": (2000, 2025),
        "response_time_ms": (5, 5000),
        "created_time_ms": (first * 1e3, last * 1e3),
        "start_time_unix_nano": (first * 1e9, last * 1e9),
        "last_update_time": (first * 1e3, last * 1e3),
    }
    for name, (low, high) in ranges.items():
        assert target.value(f"SELECT COUNT(*) FROM salaries WHERE {name} BETWEEN {low} AND {high}") == 100, (
            name
        )


def test_a_countrys_name_and_codes_agree(new_database):
    target = new_database(
        "sqlite",
        """CREATE TABLE countries (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
           iso_code_2 CHAR(2) NOT NULL UNIQUE, iso_code_3 CHAR(3) NOT NULL UNIQUE)""",
    )
    dbsynth.seed(target.url, rows=20, seed=1)
    rows = target.rows("SELECT name, iso_code_2, iso_code_3 FROM countries")
    assert {("Germany", "DE", "DEU"), ("Japan", "JP", "JPN")} <= set(rows)


@pytest.mark.parametrize(
    ("marks", "form"),
    [
        ("remember_token TEXT, email_verified_at DATETIME", r"\$2y\$"),
        ("SecurityStamp TEXT, NormalizedUserName TEXT", "AQAAAAIAAYag"),
        ("nickname TEXT", r"\$2b\$"),
    ],
)
def test_a_seeded_login_is_in_its_frameworks_scheme(new_database, marks, form):
    ddl = f"CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL, password TEXT NOT NULL, {marks})"
    target = new_database("sqlite", ddl)
    summary = dbsynth.seed(target.url, rows=3, seed=1, config={"login": True})
    hashed = target.value("SELECT password FROM users")
    assert re.match(form, hashed)
    assert not schemes.bcrypt.identify(hashed) or schemes.bcrypt.verify(summary.password, hashed)


def test_steps_follow_soon_and_checks_through_upper_are_met(new_database):
    target = new_database(
        "sqlite",
        """CREATE TABLE countries (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
           CREATE TABLE loans (id INTEGER PRIMARY KEY, loan_date DATE NOT NULL, due_date DATE NOT NULL,
           style CHAR(2) NOT NULL CHECK (upper(style) IN ('L', 'M')), roles JSON NOT NULL)""",
    )
    dbsynth.seed(target.url, seed=1)
    soon = "julianday(due_date) - julianday(loan_date) BETWEEN 0 AND 30"
    assert target.value(f"SELECT COUNT(*) FROM loans WHERE {soon} AND roles = '[]'") == 100
    assert target.value("SELECT COUNT(DISTINCT name) FROM countries") == 100


def test_a_table_without_columns_gets_its_rows(new_database):
    target = new_database("postgres", "CREATE TABLE bare ()")
    dbsynth.seed(target.url, rows=7)
    assert target.value("SELECT COUNT(*) FROM bare") == 7

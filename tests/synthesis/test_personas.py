"""What is invented about a person suits the rest of their row."""

from random import Random

import pytest
from faker.providers.person.en_US import Provider

import dbsynth
from dbsynth.invent.locales import towns

NAMES = {"F": set(Provider.first_names_female), "M": set(Provider.first_names_male)}
REAL_TOWNS = set(towns("en_US", None).city.to_pylist())


@pytest.mark.parametrize(
    ("column", "woman", "man"),
    [("gender", "female", "male"), ("sex", "F", "M"), ("sexo", "M", "H"), ("title", "Mrs.", "Mr.")],
)
def test_a_first_name_is_of_the_rows_sex(build, clone, column, woman, man):
    r = Random(1)
    people = [(r.choice(["Ann", "Eve", "Sue"]), woman) for _ in range(150)]
    people += [(r.choice(["Bob", "Tom", "Joe"]), man) for _ in range(150)]
    source = build(
        "sqlite",
        f"CREATE TABLE member (id INTEGER PRIMARY KEY, email TEXT UNIQUE, first_name TEXT, {column} TEXT)",
        member=[(i, f"m{i}@club.org", *person) for i, person in enumerate(people)],
    )
    rows = clone(source).rows(f"SELECT first_name, {column}, email FROM member")
    assert sum(sex == woman for _, sex, _ in rows) == 150
    assert all(name in NAMES["F" if sex == woman else "M"] for name, sex, _ in rows)
    assert all(email.startswith(name.lower()) for name, _, email in rows)


def test_seeded_names_and_titles_are_of_the_rows_sex(new_database):
    target = new_database(
        "sqlite",
        """CREATE TABLE member (id INTEGER PRIMARY KEY, salutation TEXT NOT NULL, first_name TEXT NOT NULL,
           sex CHAR(1) NOT NULL CHECK (sex IN ('F', 'M')))""",
    )
    dbsynth.seed(target.url, seed=1)
    rows = target.rows("SELECT first_name, sex, salutation FROM member")
    assert all(name in NAMES[sex] for name, sex, _ in rows)
    titles = {(sex, title) for _, sex, title in rows if title not in ("Dr.", "Mx.")}
    assert titles == {("F", "Ms."), ("F", "Mrs."), ("M", "Mr.")}


@pytest.mark.parametrize(
    ("column", "values", "real"),
    [
        ("country", ["USA"], True),
        ("state", ["active", "banned"], True),
        ("country", ["France", "Peru"], False),
        ("province", ["Jura", "Ain"], False),
    ],
)
def test_a_real_town_is_not_put_in_another_country_or_state(build, clone, column, values, real):
    source = build(
        "sqlite",
        f"CREATE TABLE customer (id INTEGER PRIMARY KEY, city TEXT, {column} TEXT)",
        customer=[
            (i, "Vill" + "aeiou"[i % 5] + "nrst"[i % 4] * (1 + i // 20), values[i % len(values)])
            for i in range(60)
        ],
    )
    assert {city in REAL_TOWNS for (city,) in clone(source).rows("SELECT city FROM customer")} == {real}

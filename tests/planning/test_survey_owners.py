import pytest

from dbsynth.schema import Use
from tests.planning.surveying import database, keys, numbered, picks, surveyed, uses


def test_the_owner_is_the_parent_that_a_row_is_part_of(tmp_path):
    def some(count):
        return picks(range(1, count + 1), 60, seed=count)

    url = database(
        tmp_path,
        {
            "tenant (id INTEGER PRIMARY KEY)": keys(90),
            "users (id INTEGER PRIMARY KEY)": keys(200),
            "product (id INTEGER PRIMARY KEY)": keys(100),
            "invoice (id INTEGER PRIMARY KEY, tenant_id INT NOT NULL)": numbered(range(1, 31)),
            "invoice_item (product_id INT NOT NULL, invoice_id INT NOT NULL)": [
                *zip(some(100), some(30), strict=True)
            ],
            "step (product_id INT, invoice_id INT, line_no INT, PRIMARY KEY (invoice_id, line_no))": [
                *zip(some(100), some(30), range(60), strict=True)
            ],
            "task (created_by INT NOT NULL, tenant_id INT NOT NULL, invoice_id INT NOT NULL)": [
                *zip(some(200), some(90), some(30), strict=True)
            ],
            "memo (product_id INT)": [(None,)] * 8 + [(1,), (2,)],
        },
    )
    structure, _ = surveyed(url)
    assert uses(structure, "invoice_item")[0] == uses(structure, "step")[0] == ("invoice_id", Use.OWNER)
    assert uses(structure, "task")[0] == ("invoice_id", Use.OWNER)
    assert uses(structure, "memo") == [("product_id", Use.OTHER)]


def test_cycles_are_cut_where_they_point_back(tmp_path):
    url = database(
        tmp_path,
        {
            "leg (id INTEGER PRIMARY KEY, van_id INT NOT NULL REFERENCES van)": numbered(
                picks(range(1, 21), 50)
            ),
            "van (id INTEGER PRIMARY KEY, depot_id INT NOT NULL, last_leg INT REFERENCES leg)": (
                numbered(picks(range(1, 6), 20), range(1, 21))
            ),
            "depot (id INTEGER PRIMARY KEY, best INT NOT NULL REFERENCES van)": numbered(range(1, 6)),
        },
    )
    structure, _ = surveyed(url)
    assert list(structure.tables) == ["depot", "van", "leg"]
    assert uses(structure, "depot") == [("best", Use.LATE)]
    assert uses(structure, "van") == [("depot_id", Use.OWNER), ("last_leg", Use.LATE)]


def test_only_a_forest_is_a_tree(tmp_path):
    url = database(
        tmp_path,
        {
            "post (id INTEGER PRIMARY KEY, root_id INT REFERENCES post, up INT REFERENCES post)": numbered(
                [1, 1, 1, 4], [1, 1, 2, None]
            ),
            "dancer (id INTEGER PRIMARY KEY, partner INT REFERENCES dancer)": numbered([2, 1, None]),
        },
    )
    structure, frames = surveyed(url)
    assert uses(structure, "post") == [("up", Use.TREE), ("root_id", Use.LATE)]
    assert frames["post"].parents["post(up) -> post"].tolist() == [0, 0, 1, -1]
    assert uses(structure, "dancer") == [("partner", Use.LATE)]


def test_subjects_are_the_people_served(tmp_path):
    url = database(
        tmp_path,
        {
            "users (id INTEGER PRIMARY KEY)": keys(90),
            "doctor (id INTEGER PRIMARY KEY)": keys(40),
            "patient (id INTEGER PRIMARY KEY)": keys(6),
            "visit (id INTEGER PRIMARY KEY, patient_id INT, doctor_id INT, created_by INT)": numbered(
                [1, 1, 2, None], [1, 2, 3, 4], [5, 6, 7, 8]
            ),
            "dose (id INTEGER PRIMARY KEY, visit_id INT NOT NULL)": numbered([1, 2, 3, 4, 4]),
        },
    )
    structure, frames = surveyed(url)
    assert structure.tables["dose"].subject == "patient"
    assert {name for name, table in structure.tables.items() if table.people} == {
        "users",
        "doctor",
        "patient",
    }
    a, b, c, d, e = frames["dose"].subjects
    assert (a == b, d == e, len({a, c, d})) == (True, True, 3)


def test_people_held_in_another_database_are_still_the_subjects(tmp_path):
    url = database(
        tmp_path,
        {
            "film (id INTEGER PRIMARY KEY)": keys(30),
            "viewing (id INTEGER PRIMARY KEY, film_id INT, user_id INT)": numbered(
                range(1, 5), [70, 70, 70, 81]
            ),
            "pause (id INTEGER PRIMARY KEY, viewing_id INT)": numbered([1, 2, 4]),
        },
    )
    structure, frames = surveyed(url)
    assert (structure.tables["pause"].subject, structure.tables["viewing"].people) == ("viewing", False)
    assert frames["pause"].subjects.tolist() == [0, 0, 1]


def test_without_people_the_highest_ancestor_that_is_not_tiny_is_the_subject(tmp_path):
    url = database(
        tmp_path,
        {
            "plant (id INTEGER PRIMARY KEY)": keys(3),
            "machine (id INTEGER PRIMARY KEY, plant_id INT)": numbered(picks([1, 2, 3], 30)),
            "run (id INTEGER PRIMARY KEY, machine_id INT)": numbered([*range(1, 31)] * 2),
            "sample (id INTEGER PRIMARY KEY, run_id INT)": numbered([*range(1, 61)] * 2),
            "orders (id INTEGER PRIMARY KEY, email TEXT)": numbered(
                ["a@x.test", "A@x.test", "b@x.test", None]
            ),
        },
    )
    structure, frames = surveyed(url)
    assert structure.tables["machine"].subject == structure.tables["sample"].subject == "machine"
    assert len(set(frames["sample"].subjects)) == 30
    assert frames["orders"].subjects.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ("profiles (id INTEGER PRIMARY KEY, a TEXT, b TEXT)", "household_id"),
        ("baseline (id INTEGER PRIMARY KEY, sex TEXT, age TEXT)", "x"),
    ],
)
def test_people_are_known_by_a_key_to_them_or_by_their_traits_and_own_their_rows(tmp_path, table, key):
    name = table.split()[0]
    url = database(
        tmp_path,
        {
            table: numbered("a" * 60, "b" * 60),
            "goods (id INTEGER PRIMARY KEY)": keys(400),
            f"sale (g INT NOT NULL REFERENCES goods, {key} INT NOT NULL REFERENCES {name})": [
                *zip(picks(range(1, 401), 500), picks(range(1, 61), 500), strict=True)
            ],
        },
    )
    structure, _ = surveyed(url)
    assert (structure.tables["sale"].subject, uses(structure, "sale")[0]) == (name, (key, Use.OWNER))


@pytest.mark.parametrize(
    ("table", "size", "key"),
    [
        ("toys (id INTEGER PRIMARY KEY, gender TEXT, age_group TEXT)", 300, "x"),
        ("sizes (id INTEGER PRIMARY KEY, gender TEXT, age TEXT)", 300, "x"),
        ("apps (id INTEGER PRIMARY KEY, a TEXT, b TEXT)", 3, "client_id"),
    ],
)
def test_things_are_not_taken_for_people(tmp_path, table, size, key):
    name = table.split()[0]
    tables = {table: numbered("a" * size, "b" * size), f"sale ({key} INT REFERENCES {name})": keys(3) * 9}
    assert not surveyed(database(tmp_path, tables))[0].tables[name].people


def test_a_table_that_only_seems_to_hold_people_yields_to_one_that_plainly_does(tmp_path):
    url = database(
        tmp_path,
        {
            "pets (id INTEGER PRIMARY KEY, sex TEXT, age TEXT)": numbered("a" * 300, "b" * 300),
            "customers (id INTEGER PRIMARY KEY)": keys(30),
            "sale (pet_id INT, customer_id INT)": [(n, 1 + n % 30) for n in range(1, 301)],
        },
    )
    assert surveyed(url)[0].tables["sale"].subject == "customers"


@pytest.mark.parametrize(("kind", "owner"), [("INT", "user_id"), ("DATE", "stock_id")])
def test_a_person_owns_the_rows_that_a_number_in_the_key_groups_but_not_a_series(tmp_path, kind, owner):
    url = database(
        tmp_path,
        {
            "users (id INTEGER PRIMARY KEY)": keys(10),
            "stock (id INTEGER PRIMARY KEY)": keys(30),
            f"quote (n {kind}, stock_id INT NOT NULL, user_id INT NOT NULL, PRIMARY KEY (n, stock_id))": [
                (n if kind == "INT" else f"2024-03-{n + 1:02}", stock, 1 + n % 10)
                for n in range(20)
                for stock in range(1, 31)
            ],
        },
    )
    assert uses(surveyed(url)[0], "quote")[0] == (owner, Use.OWNER)

import uuid

import pyarrow as pa
import pytest

from dbsynth.config import Config
from dbsynth.planning.matching import match_link
from dbsynth.planning.survey import survey_empty
from dbsynth.schema import Link, Role, Use
from tests.planning.surveying import database, keys, links_of, numbered, picks, reflected, surveyed, uses


@pytest.mark.parametrize(
    ("parent", "key", "column"),
    [
        ("customers", "id", "customer_id"),
        ("Customer", "CustomerId", "CustomerID"),
        ("shop_companies", "id", "company_id"),
        ("addresses", "id", "shippingaddressid"),
        ("order_statuses", "id", "status_id"),
        ("products", "prod_id", "prod_id"),
        ("departments", "id", "dept_id"),
        ("users", "id", "author_id"),
        ("users", "id", "created_by"),
        ("people", "id", "person_id"),
        ("kunden", "id", "kunde_id"),
        ("clienti", "id", "id_cliente"),
        ("tblWidget", "ID", "Widget"),
    ],
)
def test_a_key_is_found_however_it_is_named(tmp_path, parent, key, column):
    url = database(
        tmp_path,
        {
            "gadgets (id INTEGER PRIMARY KEY)": keys(50),
            f"{parent} ({key} INTEGER PRIMARY KEY)": keys(50),
            f"facts (id INTEGER PRIMARY KEY, {column} INT)": numbered(picks(range(20, 45), 15)),
        },
    )
    assert list(links_of(surveyed(url)[0])) == [f"facts({column}) -> {parent}"]


def test_names_that_differ_little_are_told_apart(tmp_path):
    some = picks(range(1, 10), 9)
    url = database(
        tmp_path,
        {
            "level1 (id INTEGER PRIMARY KEY)": keys(9),
            "level2 (id INTEGER PRIMARY KEY, level1_id INT)": numbered(some),
            "level3 (id INTEGER PRIMARY KEY, level2_id INT)": numbered(some),
            "orders (id INTEGER PRIMARY KEY)": keys(9),
            "orderline (order_id INT, n INT, PRIMARY KEY (order_id, n))": numbered(some),
        },
    )
    assert set(links_of(surveyed(url)[0])) == {
        "level2(level1_id) -> level1",
        "level3(level2_id) -> level2",
        "orderline(order_id) -> orders",
    }


def test_a_key_is_followed_without_its_computed_column(tmp_path):
    url = database(
        tmp_path,
        {
            "pet (id INTEGER PRIMARY KEY, kind TEXT, UNIQUE (id, kind))": [(1, "dog"), (2, "cat")],
            "cat (x INT, kind TEXT AS ('cat'), FOREIGN KEY (x, kind) REFERENCES pet (id, kind))": [(2,)],
        },
    )
    structure, frames = surveyed(url)
    (link,) = structure.tables["cat"].links
    assert (link.columns, frames["cat"].parents[link.name].tolist()) == (("x",), [1])


def test_numbers_that_only_fall_within_a_key_are_not_references(tmp_path):
    small = picks(range(1, 6), 80)
    url = database(
        tmp_path,
        {
            "ratings (id INTEGER PRIMARY KEY)": keys(300),
            "users (id INTEGER PRIMARY KEY)": keys(200),
            "staff (staff_id INTEGER PRIMARY KEY)": keys(9),
            "order_line (id INT UNIQUE, line_no INT, rating INT, users INT, depth INT, user_id INT)": (
                numbered(small, small, small, picks([*range(1, 70), "n/a"], 80), range(900, 980))
            ),
        },
    )
    structure, _ = surveyed(url)
    assert not links_of(structure)
    assert "order_line(user_id) is not taken as a key into users: 0%" in structure.notes[0]


def test_zero_means_none_and_orphans_are_counted(tmp_path):
    url = database(
        tmp_path,
        {
            "brand (id INT, label TEXT)": numbered(["x"] * 30),
            "item (id INTEGER PRIMARY KEY, brand_id INT NOT NULL)": numbered(
                [0] * 10 + [99] + [*range(1, 31)]
            ),
        },
    )
    structure, frames = surveyed(url)
    (link,) = structure.tables["item"].links
    assert (link.parent_columns, link.none, link.optional, link.declared) == (("id",), "0", True, False)
    assert frames["item"].parents[link.name].tolist() == [-1] * 11 + [*range(30)]
    assert frames["item"].orphans[link.name] == 1
    assert frames["brand"].children[link.name].tolist() == [1] * 30


def test_telling_values_need_no_name(tmp_path):
    tokens = [str(uuid.UUID(int=number * 7919**8)) for number in range(1, 41)]
    url = database(
        tmp_path,
        {
            "laite (id INTEGER PRIMARY KEY, public_id TEXT UNIQUE)": numbered(tokens),
            "mittaus (id INTEGER PRIMARY KEY, kohde TEXT)": numbered(picks(tokens, 90)),
        },
    )
    (link,) = links_of(surveyed(url)[0]).values()
    assert (link.columns, link.parent, link.parent_columns) == (("kohde",), "laite", ("public_id",))


def test_a_composite_key_replaces_the_links_it_implies(tmp_path):
    pairs = [(part, 1 + (part + step) % 20) for part in range(1, 31) for step in (0, 7)]
    url = database(
        tmp_path,
        {
            "part (p_partkey INTEGER PRIMARY KEY, p_size INT)": numbered([1] * 30),
            "supplier (s_suppkey INTEGER PRIMARY KEY, s_rank INT)": numbered([1] * 20),
            "offer (f_partkey INT, f_suppkey INT, PRIMARY KEY (f_partkey, f_suppkey))": pairs,
            "sale (l_partkey INT NOT NULL, l_suppkey INT NOT NULL)": picks(pairs, 200),
        },
    )
    assert set(links_of(surveyed(url)[0])) == {
        "offer(f_partkey) -> part",
        "offer(f_suppkey) -> supplier",
        "sale(l_partkey, l_suppkey) -> offer",
    }


def test_polymorphic_arms_name_their_tables_or_are_shared(tmp_path):
    rows = [("App\\Models\\BlogPost", n) for n in range(1, 9)] + [("photo", 3), ("photo", 4)]
    rows += [("V", 1000 + n * 17) for n in range(1, 9)] + [
        ("Private Word", 1000 + n * 17) for n in range(9, 19)
    ]
    people = [*range(1, 19)] + [1] * 10
    url = database(
        tmp_path,
        {
            "users (id INTEGER PRIMARY KEY)": keys(30),
            "blog_posts (id INTEGER PRIMARY KEY)": keys(9),
            "photos (id INTEGER PRIMARY KEY)": keys(9),
            "clips (id INTEGER PRIMARY KEY)": [(1000 + n * 17,) for n in range(1, 40)],
            "likes (likeable_type TEXT, likeable_id INT, user_id INT NOT NULL)": [
                (*row, person) for row, person in zip(rows, people, strict=True)
            ],
        },
    )
    structure, frames = surveyed(url)
    arms = {link.when[1]: link.parent for link in structure.tables["likes"].links if link.when}
    assert arms == {"App\\Models\\BlogPost": "blog_posts", "photo": "photos", "V": "clips"}
    assert set(frames["likes"].parents) == {link.name for link in structure.tables["likes"].links}


def test_content_types_choose_the_arm(tmp_path):
    url = database(
        tmp_path,
        {
            "django_content_type (id INTEGER PRIMARY KEY, app_label TEXT, model TEXT)": [
                (7, "shop", "giftcard"),
                (8, "blog", "entry"),
            ],
            "shop_giftcard (id INTEGER PRIMARY KEY)": keys(9),
            "blog_entry (id INTEGER PRIMARY KEY)": keys(9),
            "audit (content_type_id INT REFERENCES django_content_type, object_id TEXT)": [
                (7, "2"),
                (8, "5"),
            ],
        },
    )
    links = surveyed(url)[0].tables["audit"].links
    assert {(link.when, link.parent) for link in links} == {
        (("content_type_id", "7"), "shop_giftcard"),
        (("content_type_id", "8"), "blog_entry"),
    }


def test_the_config_adds_and_drops_keys(tmp_path):
    url = database(
        tmp_path,
        {
            "ship (id INTEGER PRIMARY KEY)": keys(9),
            "trip (ship_id INT, via INT NOT NULL)": [(1, 0), (2, 3)],
        },
    )
    entries = [
        {"columns": ["ship_id"], "parent": "ship", "enabled": False},
        {"columns": ["via"], "parent": "ship"},
    ]
    (link,) = links_of(surveyed(url, tables={"trip": {"keys": entries}})[0]).values()
    assert (link.name, link.reason, link.none) == ("trip(via) -> ship", "configured", "0")


def test_values_match_as_an_engine_compares_them():
    link = Link("l", "c", ("k",), "p", ("k",))
    parent = pa.table({"k": ["ab", "AB", "Été", "1", "2.50"]})
    child = pa.table({"k": ["AB", "Ab ", "ete", "1.0", "2.5", "10", None]})
    assert match_link(link, child, parent).tolist() == [1, 0, 2, 3, 4, -1, -1]


def test_a_period_matches_the_row_that_covers_it():
    link = Link("l", "c", ("k", "during"), "p", ("k", "during"), period=True)
    parent = pa.table({"k": ["1", "1", "2"], "during": ["[10,20)", "[5,10)", "[1,99)"]})
    child = pa.table({"k": ["1", "1", "2", "3"], "during": ["[6,7)", "[12,13)", "[12,13)", "[1,2)"]})
    assert match_link(link, child, parent).tolist() == [1, 0, 2, -1]


def test_without_a_source_names_and_types_decide(tmp_path):
    url = database(
        tmp_path,
        {
            "alembic_version (version_num TEXT PRIMARY KEY)": [],
            "roles (id INTEGER PRIMARY KEY, name TEXT)": [],
            "teams (id INTEGER PRIMARY KEY)": [],
            "users (id INTEGER PRIMARY KEY, role_id INT NOT NULL, team_id INT)": [],
            "posts (id INTEGER PRIMARY KEY, user_id INT NOT NULL, team_id TEXT, parent_id INT, role INT)": [],
        },
    )
    roles = pa.table({"id": ["1"], "name": ["admin"]})
    structure, frames = survey_empty(reflected(url), Config(), {"roles": roles})
    assert structure.tables["alembic_version"].role == Role.EMPTY
    assert (structure.tables["roles"].role, frames["roles"].values) == (Role.KEEP, roles)
    assert uses(structure, "users") == [("team_id", Use.OTHER), ("role_id", Use.KEPT)]
    assert uses(structure, "posts") == [("user_id", Use.OWNER), ("parent_id", Use.TREE)]
    assert (structure.tables["posts"].subject, frames["posts"].total) == ("users", 0)


@pytest.mark.parametrize(
    ("column", "values", "linked"),
    [
        ("manager", picks([0, 1], 40), False),
        ("pid", picks([None, 1, 2, 3], 900), False),
        ("pid", [*range(2, 900), 1, 901], False),
        ("pid", picks(range(500, 900), 450) + picks(range(100, 400), 450), False),
        ("manager", [None, *[1] * 6], True),
        ("manager", [0, *[1] * 6], True),
        ("manager", [None, *[1] * 5, *picks(range(2, 7), 900)], True),
        ("pid", [0] * 9 + picks(range(1, 10), 200), True),
        ("pid", [1] + [at // 3 + 1 for at in range(200)], True),
    ],
    ids=["flag", "code", "serial", "process", "one boss", "one root", "flat", "menu", "own parent"],
)
def test_a_name_that_only_hints_at_a_parent_needs_the_values_of_a_forest(tmp_path, column, values, linked):
    url = database(tmp_path, {f"entries (id INTEGER PRIMARY KEY, {column} INT)": numbered(values)})
    assert bool(links_of(surveyed(url)[0])) == linked


@pytest.mark.parametrize("column", ["item_id INTEGER PRIMARY KEY", "id INTEGER PRIMARY KEY, item_id INT"])
def test_a_letter_beside_an_id_names_no_table(tmp_path, column):
    rows = numbered(*[picks(range(1, 30), 90)] * column.count(","), picks("BSX", 90))
    links = links_of(surveyed(database(tmp_path, {f"records ({column}, class TEXT)": rows}))[0])
    assert not [link.name for link in links.values() if link.when]


def test_a_column_that_mostly_repeats_its_rows_own_key_is_no_self_reference(tmp_path):
    codes = [f"k{n * 7919:07}" for n in range(300)]
    rows = [(code, code if n % 100 else f"x{n}") for n, code in enumerate(codes)]
    structure, _ = surveyed(database(tmp_path, {"items (code TEXT PRIMARY KEY, shop_ref TEXT)": rows}))
    assert not links_of(structure)


def test_a_table_that_only_starts_with_a_keys_name_and_has_that_key_itself_is_not_its_parent(tmp_path):
    races = picks(range(1, 20), 100)
    url = database(
        tmp_path,
        {
            "race_results (id INTEGER PRIMARY KEY, race_id INT)": numbered(races),
            "bets (id INTEGER PRIMARY KEY, race_id INT)": numbered(races[:50]),
        },
    )
    assert "race_results" not in [link.parent for link in surveyed(url)[0].tables["bets"].links]

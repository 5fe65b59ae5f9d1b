"""What the rules store is held to the same threshold as what the codecs store."""

import zipfile
from pathlib import Path
from random import Random

import pytest

import dbsynth

USERS = "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT);"
PEOPLE = [(i, f"p{i}@corp.test") for i in range(100)]


@pytest.fixture
def output(new_database, tmp_path):
    """Every byte of the model file and of the target."""

    def run(source, **options):
        model, target = tmp_path / "m.dbsynth", new_database("sqlite")
        dbsynth.fit(source.url, model, seed=1, **options)
        dbsynth.sample(model, target.url, seed=1)
        with zipfile.ZipFile(model) as archive:
            return b"".join([*map(archive.read, archive.namelist()), Path(target.url).read_bytes()])

    return run


def test_a_note_that_mentions_a_table_is_no_subtype_label(build, output):
    source = build(
        "sqlite",
        "CREATE TABLE item (id INTEGER PRIMARY KEY, class_note TEXT);"
        "CREATE TABLE recall (item_id INTEGER PRIMARY KEY REFERENCES item)",
        item=[(i, "recall for Zelquirk" if i == 7 else f"item {i} held for Yorplumb{i}") for i in range(100)],
        recall=[(7,)],
    )
    written = output(source)
    assert b"Zelquirk" not in written
    assert b"Yorplumb0" not in written


def test_a_kept_tables_key_to_no_one_is_scrubbed(build, output):
    source = build(
        "sqlite",
        "CREATE TABLE users (org TEXT, email TEXT, PRIMARY KEY (org, email));"
        "CREATE TABLE country (id INTEGER PRIMARY KEY, name TEXT, org TEXT, created_by TEXT,"
        " FOREIGN KEY (org, created_by) REFERENCES users)",
        users=[("main", email) for _, email in PEOPLE],
        country=[(1, "Peru", None, "zelquirk@left.test"), (2, "Fiji", "main", PEOPLE[0][1])],
    )
    written = output(source)
    assert b"Peru" in written
    assert b"zelquirk" not in written


def test_a_polymorphic_type_in_one_persons_namespace_is_withheld(build, output):
    r = Random(17)
    types = ["zelquirk.posts", *r.choices(["Post", "User"], k=299)]
    source = build(
        "sqlite",
        USERS + "CREATE TABLE posts (id INTEGER PRIMARY KEY); CREATE TABLE likes (id INTEGER PRIMARY KEY,"
        " user_id INT REFERENCES users, liked_type TEXT, liked_id INT)",
        users=PEOPLE,
        posts=[(i,) for i in range(100)],
        likes=[(i, r.randrange(100), kind, r.randrange(100)) for i, kind in enumerate(types)],
    )
    assert b"zelquirk" not in output(source)


def test_the_sum_of_one_persons_families_is_withheld(build, output):
    parts = Random(18).sample(range(700_000), 40)
    source = build(
        "sqlite",
        USERS + "CREATE TABLE payslip (id INTEGER PRIMARY KEY, user_id INT NOT NULL REFERENCES users);"
        "CREATE TABLE item (payslip_id INT NOT NULL REFERENCES payslip, amount INT)",
        users=PEOPLE,
        payslip=[(i, 9) for i in range(40)],
        item=[(i, amount) for i, part in enumerate(parts) for amount in (part, 7_351_937 - part)],
    )
    assert b"7351937" not in output(source)


def test_a_column_set_to_a_constant_leaves_no_value_in_a_rule(build, output):
    source = build(
        "sqlite",
        "CREATE TABLE users (id INTEGER PRIMARY KEY, project TEXT, site TEXT)",
        users=[(i, ("bluefalcon", "redotter")[i % 2], ("north", "south")[i % 2]) for i in range(100)],
    )
    assert b"bluefalcon" not in output(
        source, config={"tables": {"users": {"columns": {"project": {"constant": "x"}}}}}
    )


def test_a_password_that_reads_like_a_label_hides_no_other_column(build, clone):
    source = build(
        "sqlite",
        "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT, password TEXT, plan TEXT)",
        users=[(*person, "password", ("basic", "gold")[person[0] % 2]) for person in PEOPLE],
    )
    target = clone(source)
    assert target.rows("SELECT DISTINCT plan FROM users ORDER BY 1") == [("basic",), ("gold",)]
    assert not target.rows("SELECT 1 FROM users WHERE password = 'password'")


def test_rows_named_like_people_belong_to_the_person_in_a_nullable_key(build, output):
    source = build(
        "sqlite",
        USERS + "CREATE TABLE panel_members (user_id INT REFERENCES users, topic TEXT)",
        users=PEOPLE,
        panel_members=[(i % 100, "budget") for i in range(200)] + [(7, "Zelquirk")] * 9,
    )
    assert b"Zelquirk" not in output(source)


def test_a_label_in_a_table_of_people_still_hides_the_value_beside_it(build, output):
    source = build(
        "sqlite",
        "CREATE TABLE contacts (id INTEGER PRIMARY KEY, email TEXT, field TEXT, val TEXT)",
        contacts=[
            (*person, *[("password", "tulipfield"), ("colour", "blue")][person[0] % 2]) for person in PEOPLE
        ],
    )
    assert b"tulipfield" not in output(source)


@pytest.mark.parametrize("parties", ["sender_id INT, recipient_id INT", "recipient_id INT, sender_id INT"])
@pytest.mark.parametrize("step", [1, -1])
def test_what_one_party_has_on_many_rows_is_withheld_whichever_owns_them(build, output, parties, step):
    mail = [(*(7, i)[::step], "via Zelquirk") for i in range(20)]
    mail += [(i % 60, i % 97, "thanks") for i in range(400)]
    source = build("sqlite", f"{USERS} CREATE TABLE mail ({parties}, footer TEXT)", users=PEOPLE, mail=mail)
    written = output(source)
    assert (b"Zelquirk" in written, b"thanks" in written) == (False, True)


def test_a_value_of_one_row_of_any_ancestor_is_withheld_where_none_is_known_to_be_people(build, output):
    source = build(
        "sqlite",
        "CREATE TABLE zorb (id INTEGER PRIMARY KEY); CREATE TABLE vex (id INTEGER PRIMARY KEY);"
        "CREATE TABLE scan (a INT NOT NULL REFERENCES zorb, b INT NOT NULL REFERENCES vex, till TEXT)",
        zorb=[(i,) for i in range(200)],
        vex=[(i,) for i in range(40)],
        scan=[(i % 200, i % 37, "north" if i % 37 else "zelquirk") for i in range(900)],
    )
    written = output(source)
    assert (b"zelquirk" in written, b"north" in written) == (False, True)


def test_what_one_of_a_few_posters_leaves_in_many_peoples_comments_is_withheld(build, output):
    source = build(
        "sqlite",
        f"""{USERS} CREATE TABLE post (id INTEGER PRIMARY KEY, user_id INT NOT NULL);
            CREATE TABLE post_comment (post_id INT NOT NULL, user_id INT NOT NULL, topic TEXT)""",
        users=PEOPLE,
        post=[(i, i % 15) for i in range(150)],
        post_comment=[(i % 150, i % 97, "weather" if i % 15 else "zelquirk") for i in range(900)],
    )
    written = output(source)
    assert (b"zelquirk" in written, b"weather" in written) == (False, True)


def test_a_label_of_a_few_warehouses_is_no_ones_secret(build, output):
    source = build(
        "sqlite",
        "CREATE TABLE zorb (id INTEGER PRIMARY KEY); CREATE TABLE warehouse (id INTEGER PRIMARY KEY);"
        "CREATE TABLE move (a INT NOT NULL REFERENCES zorb, b INT NOT NULL REFERENCES warehouse, way TEXT)",
        zorb=[(i,) for i in range(200)],
        warehouse=[(i,) for i in range(40)],
        move=[(i % 200, i % 37, "road" if i % 37 else "hovercraft") for i in range(900)],
    )
    assert b"hovercraft" in output(source)

"""A model of one engine, built in another."""

import json
from datetime import date

import pytest

from dbsynth.databases import open_target
from dbsynth.databases.translation.traits import Names
from tests.databases.copying import copy, load, snapshot, text
from tests.databases.scratch import ENGINES

SERIAL = {"sqlite": "INTEGER", "postgres": "SERIAL"}
LIBRARY = """
CREATE TABLE shelf (
  id {serial} PRIMARY KEY, label VARCHAR(10) NOT NULL DEFAULT 'it''s 5%', width DECIMAL(5, 2) DEFAULT 1.25,
  added TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP, UNIQUE (label),
  CONSTRAINT shelf_width CHECK (width BETWEEN 1 AND 9 OR label IN ('odd', 'long')));
CREATE TABLE book (
  shelf_id INTEGER NOT NULL, place SMALLINT NOT NULL, title TEXT, bought DATE,
  doubled INTEGER GENERATED ALWAYS AS (place * 2) STORED, PRIMARY KEY (shelf_id, place),
  FOREIGN KEY (shelf_id) REFERENCES shelf (id) ON DELETE CASCADE);
CREATE INDEX book_bought ON book (bought);
CREATE VIEW titles AS SELECT title FROM book;
INSERT INTO shelf (id, label, width, added) VALUES (7, 'top', 2.75, '2021-03-04 05:06:07');
INSERT INTO book (shelf_id, place, title, bought) VALUES (7, 1, 'Émile 📕', '1999-12-31'), (7, 2, NULL, NULL);
"""
PAIRS = [(a, b) for a in ENGINES[:3] for b in ENGINES if a != b and (a, b) != ("mysql", "mariadb")]


@pytest.mark.parametrize(("origin", "engine"), PAIRS)
def test_tables_keys_defaults_and_checks_cross(origin, engine, new_database):
    source = new_database(origin, LIBRARY.format(serial=SERIAL.get(origin, "INTEGER AUTO_INCREMENT")))
    target = new_database(engine)
    assert any(note.startswith("Views left out") and "titles" in note for note in copy(source, target))
    schema, _, rows = snapshot(target)
    assert rows["book"] == snapshot(source)[2]["book"]
    assert rows["shelf"].drop_columns("added") == text(id=[7], label=["top"], width=["2.75"])
    assert rows["shelf"]["added"][0].as_py().startswith("2021-03-04 05:06:07")
    book = schema.tables["book"]
    assert book.primary_key == ("shelf_id", "place")
    assert [(key.parent, key.on_delete) for key in book.foreign_keys] == [("shelf", "CASCADE")]
    assert ("bought",) in [index.columns for index in book.indexes]
    assert target.rows("SELECT doubled FROM book ORDER BY 1") == [(2,), (4,)]
    target.run("INSERT INTO shelf (width) VALUES (3)")
    assert target.rows("SELECT id, label FROM shelf WHERE width = 3 AND added IS NOT NULL") == [
        (8, "it's 5%")
    ]
    with pytest.raises(Exception, match="shelf_width"):
        target.run("INSERT INTO shelf (label, width) VALUES ('wide', 10)")


@pytest.mark.parametrize("engine", ["sqlite", "mysql"])
def test_from_postgres(engine, new_database):
    source = new_database(
        "postgres",
        """
        CREATE SCHEMA sales; CREATE TYPE mood AS ENUM ('calm', 'cross');
        CREATE TABLE sales_item (code text PRIMARY KEY);
        CREATE TABLE sales.item (
          code text REFERENCES sales_item, "Code" bool CHECK ("Code"), tags text[], grid numeric[],
          during int4range, seen timestamptz, until date, ratio float8,
          mood mood CHECK (mood::text ~ 'a|o'), data bytea);
        CREATE INDEX ON sales.item ("Code", data);
        INSERT INTO sales_item VALUES ('a'), ('A');
        INSERT INTO sales.item VALUES ('A', true, '{x,"y \\"z",NULL}', '{{1.5},{2}}', '[1,5)',
          '2020-01-01 12:00+02', 'infinity', 'NaN', 'calm', '\\x00ff');
    """,
    )
    target = new_database(engine)
    notes = " ".join(copy(source, target))
    assert "sales.item to sales_item_2" in notes
    assert "CHECKs left out: sales.item: item_mood_check." in notes
    ((code, flag, tags, grid, during, seen, until, ratio, _, data),) = target.rows(
        "SELECT * FROM sales_item_2"
    )
    assert (code, flag, during, str(seen), data) == ("A", 1, "[1,5)", "2020-01-01 10:00:00", b"\0\xff")
    assert (json.loads(tags), json.loads(grid)) == (["x", 'y "z', None], [[1.5], [2]])
    assert (until, ratio) == (("infinity", "NaN") if engine == "sqlite" else (date.max, None))
    with pytest.raises(Exception, match="mood"):
        target.run("UPDATE sales_item_2 SET mood = 'glum'")


def test_from_mysql_to_postgres(new_database):
    source = new_database(
        "mysql",
        """
        SET sql_mode = '';
        CREATE TABLE t (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, big BIGINT UNSIGNED, xmin TIME,
          day DATE, made DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', note TEXT);
        INSERT INTO t
          VALUES (1, 18446744073709551615, '-100:00:00', '2020-00-00', DEFAULT, 'a\\0b');
    """,
    )
    target = new_database("postgres")
    notes = " ".join(copy(source, target))
    assert "t.day, t.made, t.note" in notes
    assert "Defaults left out: t.made." in notes
    assert target.rows("SELECT big::text, xmin_2::text, day, made::text, note FROM t") == [
        ("18446744073709551615", "-100:00:00", None, "0001-01-01 00:00:00", "ab")
    ]


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_from_loosely_typed_sqlite(engine, new_database):
    wide = ", ".join(f"w{n} VARCHAR(4000)" for n in range(6))
    source = new_database(
        "sqlite",
        f"""
        CREATE TABLE p (id INTEGER PRIMARY KEY, {wide});
        CREATE TABLE c (p_id TEXT REFERENCES p, depth INTEGER, flag BOOLEAN CHECK (flag IN (0, 1)),
          word TEXT CHECK (word > depth), anything, share NUMERIC);
        INSERT INTO p (id) VALUES (1);
        INSERT INTO c VALUES (1, 5, 1, 'a', 5, 0.5), (1, 'n/a', NULL, 'o', 'five', 1),
          (1, 6, 0, 'p', NULL, NULL);
    """,
    )
    target = new_database(engine)
    assert "CHECKs left out: c: word > depth." in copy(source, target)
    assert target.rows("SELECT * FROM c ORDER BY word") == [
        (1, 5, True, "a", "5", 0.5),
        (1, None, None, "o", "five", 1),
        (1, 6, False, "p", None, None),
    ]


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_refusals_use_the_model_s_names(engine, new_database):
    source = new_database("sqlite", "CREATE TABLE t (k TEXT PRIMARY KEY, ctid INT NOT NULL CHECK (ctid > 0))")
    schema, definition, _ = snapshot(source)
    with open_target(new_database(engine).url) as target, target.build(schema, definition) as build:
        refused = build.violations(build.schema.tables["t"], text(k="aAabc", ctid=[1, 1, 1, 0, None]))
    assert refused == {2: "t_pkey", 3: "ctid > 0", 4: "ctid"}


def test_filling_a_schema_of_another_engine(new_database):
    source = new_database(
        "postgres",
        """
        CREATE TABLE "Shelf" ("Id" int PRIMARY KEY);
        CREATE TABLE "Book" ("Shelf" int, tags int[], pages text);
    """,
    )
    migrated = new_database(
        "sqlite",
        """
        CREATE TABLE shelf (id INTEGER PRIMARY KEY); INSERT INTO shelf VALUES (3);
        CREATE TABLE book (shelf INT REFERENCES shelf, tags TEXT, pages INT);
    """,
    )
    with open_target(migrated.url, existing=True) as target, target.fill(snapshot(source)[0]) as build:
        shelf, book = build.schema.tables["Shelf"], build.schema.tables["Book"]
        assert build.existing(shelf) == text(Id=[3])
        assert [(k.columns, k.parent, k.parent_columns) for k in book.foreign_keys] == [
            (("Shelf",), "Shelf", ("Id",))
        ]
        assert [column.type.kind for column in book.columns] == ["integer", "array", "integer"]
        load(build, {"Book": text(Shelf=[3], tags=["{1,2}"], pages=[9])})
    assert migrated.rows("SELECT * FROM book") == [(3, "[1,2]", 9)]


def test_long_names_are_cut_and_stay_distinct():
    names = Names()
    assert [names.take(wish) for wish in ("é" * 40, "é" * 41, "sqlite_x", "A", "a")] == [
        "é" * 31, "é" * 30 + "_2", "_sqlite_x", "A", "a_2",
    ]  # fmt: skip

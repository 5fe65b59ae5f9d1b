import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbsynth.databases import open_source, open_target
from dbsynth.errors import DatabaseError, ModelFileError, TargetError
from dbsynth.schema import Kind
from tests.databases.copying import copy, load, snapshot, text
from tests.databases.scratch import Scratch

OBJECTS = "SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%' ORDER BY 2"
SIMPLE = "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1);"


@pytest.fixture
def database(new_database):
    return lambda sql="": new_database("sqlite", sql)


def exactly(database, table="t"):
    return repr(database.rows(f"SELECT * FROM {table}"))


@pytest.mark.parametrize(
    ("declared", "values", "kind"),
    [
        ("DATETIME", "1650000000000, 1650000000001", Kind.INTEGER),
        ("DATE", "2459700.5", Kind.FLOAT),
        ("DATE", "'2020-01-01 10:00:00'", Kind.TIMESTAMP),
        ("DATETIME", "'2020-01-01T10:00:00+02:00'", Kind.TEXT),
        ("DATETIME", "NULL", Kind.TIMESTAMP),
        ("BOOLEAN", "0, 1", Kind.BOOLEAN),
        ("BOOLEAN", "'t', 'f'", Kind.TEXT),
        ("INTEGER", "9223372036854775807, -9223372036854775808, 'n/a', '', 5", Kind.INTEGER),
        ("INTEGER", "'', '', '', 5", Kind.INTEGER),
        ("REAL", "0.1 + 0.2, 9e999, -9e999, 1e-300, 5", Kind.FLOAT),
        ("NUMERIC", "5, 1.25, 1e30", Kind.DECIMAL),
        ("TEXT", "'007', '1.50', '\\x00', 'a' || char(0) || 'b'", Kind.TEXT),
        ("TEXT", "'1.50', x'00'", Kind.ANY),
        ("BLOB", "x'', x'00ff'", Kind.BINARY),
        ("BLOB", "'words'", Kind.TEXT),
        ("", "'5', '6'", Kind.TEXT),
        ("", "5, -6", Kind.INTEGER),
        ("", "5.0, 6.0", Kind.FLOAT),
        ("", "5, 5.0, '007', '0x1f', x'00', NULL", Kind.ANY),
        ("JSON", "'{\"a\": 1}', 5", Kind.JSON),
    ],
)
def test_values_go_back_in_the_class_they_came_in(database, declared, values, kind):
    rows = "), (".join(values.split(", "))
    source, target = database(f"CREATE TABLE t (v {declared}); INSERT INTO t VALUES ({rows})"), database()
    assert snapshot(source)[0].tables["t"].columns[0].type.kind == kind
    copy(source, target)
    assert exactly(target) == exactly(source)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(-(2**63), 2**63 - 1),
            st.none() | st.floats(-1e100, 1e100, width=64).filter(lambda n: abs(n) > 1e-100),
            st.none() | st.text(),
            st.none() | st.binary(),
        )
    )
)
def test_random_values_survive(tmp_path_factory, rows):
    source, target = (Scratch.create("sqlite", tmp_path_factory.mktemp("random")) for _ in range(2))
    with closing(source.connect()) as connection:
        connection.execute("CREATE TABLE t (i INTEGER, r REAL, s TEXT, b BLOB)")
        connection.execute("BEGIN")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
        connection.commit()
    copy(source, target)
    assert target.rows("SELECT * FROM t") == rows


def test_sizes_that_the_data_exceeds_are_not_reported(database):
    source = database(
        "CREATE TABLE t (a VARCHAR(2), b VARCHAR(4), c DECIMAL(3, 1), d DECIMAL(3, 1));"
        "INSERT INTO t VALUES ('abcd', 'abcd', 1.25, 12.5)"
    )
    a, b, c, d = (column.type for column in snapshot(source)[0].tables["t"].columns)
    assert (a.length, b.length, c.scale, d.scale) == (None, 4, None, 1)


def test_invalid_text_is_read(database):
    source = database("CREATE TABLE t (v TEXT); INSERT INTO t VALUES (CAST(x'61ff62' AS TEXT))")
    assert snapshot(source)[2]["t"] == text(v=["a\ufffdb"])


CONSTRAINED = """
CREATE TABLE "a ""b" (
  id INTEGER PRIMARY KEY, -- a comment, with CHECK (id < 0)
  [x, y] TEXT COLLATE NOCASE UNIQUE ON CONFLICT REPLACE,
  line TEXT DEFAULT 'check (no)', live INT CHECK ("live" IN (0, 1)), doc TEXT,
  twice INT GENERATED ALWAYS AS (CAST(live AS INT) * 2) STORED,
  CONSTRAINT has_kind CHECK (json_extract(doc, '$.kind') /* any */ IS NOT 'bad')) STRICT;
CREATE UNIQUE INDEX by_line ON "a ""b" (lower(line) DESC);
CREATE UNIQUE INDEX one_live ON "a ""b" (doc) WHERE live = 1;
"""


def test_constraints_are_reflected(database):
    (table,) = snapshot(database(CONSTRAINED))[0].tables.values()
    assert [(u.columns, u.primary, u.folded, u.expressions, u.where) for u in table.uniques] == [
        (("id",), True, False, (), None),
        (("x, y",), False, True, (), None),
        (("line",), False, False, ("lower(line)",), None),
        (("doc",), False, False, (), "live = 1"),
    ]
    assert [(c.name, c.columns) for c in table.checks] == [
        ('"live" IN (0, 1)', ("live",)),
        ("has_kind", ("doc",)),
    ]
    assert table.by_name["twice"].computed == "CAST(live AS INT) * 2"
    assert [column.name for column in table.columns if column.serial] == ["id"]


def test_each_refusal_names_its_constraint(database):
    schema, definition, _ = snapshot(database(CONSTRAINED))
    (table,) = schema.tables.values()
    rows = [
        (1, "a", "a", 1, "{}"),
        (2, "A", "b", 0, "{}"),
        (3, "c", "A", 0, "{}"),
        (4, "d", "d", 1, "{}"),
        (5, "e", "e", 2, "{}"),
        (6, "f", "f", 0, '{"kind": "bad"}'),
        (7, "g", "g", 0, "{"),
        (8, "h", "h", "word", "{}"),
        ("word", "i", "i", 0, "{}"),
        (2, "j", "b", 0, "{}"),
    ]
    columns = dict(zip((column.name for column in table.loaded), zip(*rows, strict=True), strict=True))
    with open_target(database().url) as target, target.build(schema, definition) as build:
        refused = build.violations(table, text(**columns))
    live = '"live" IN (0, 1)'
    assert refused.pop(7) in ("live", live)
    assert refused == {
        1: 'a "b_x, y_key',
        2: "by_line",
        3: "one_live",
        4: live,
        5: "has_kind",
        6: "has_kind",
        8: "id",
    }


def test_foreign_keys_as_loosely_as_they_may_be_written(database):
    source = database("""
        CREATE TABLE Parent (A INT, B INT, PRIMARY KEY (B, A)) WITHOUT ROWID;
        CREATE TABLE child (x INT, y INT, lost INT REFERENCES gone, odd INT REFERENCES parent (absent),
          FOREIGN KEY (X, Y) REFERENCES PARENT ON DELETE CASCADE,
          FOREIGN KEY (x, y) REFERENCES parent (a, b));
    """)
    keys = snapshot(source)[0].tables["child"].foreign_keys
    assert [(key.columns, key.parent, key.parent_columns, key.on_delete) for key in keys] == [
        (("x", "y"), "Parent", ("B", "A"), "CASCADE"),
        (("x", "y"), "Parent", ("A", "B"), None),
    ]
    assert len({key.name for key in keys}) == 2


def test_a_table_without_rowid_is_sampled(database):
    values = ", ".join(f"('k{n}')" for n in range(1000))
    url = database(f"CREATE TABLE t (k TEXT PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES {values}").url
    with open_source(url) as source:
        assert 90 <= len(source.read(source.reflect().tables["t"], fraction=0.1)) <= 110


def test_the_whole_schema_and_header_come_over(database):
    source, target = (
        database("""
        PRAGMA encoding = 'UTF-16le'; PRAGMA user_version = 9; PRAGMA application_id = -5;
        PRAGMA journal_mode = wal;
        CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT);
        CREATE TABLE log (n INT);
        CREATE INDEX by_body ON t (body);
        CREATE VIEW texts AS SELECT id, body FROM t;
        CREATE VIRTUAL TABLE search USING fts5(body, content = 'texts', content_rowid = 'id');
        CREATE VIRTUAL TABLE own USING fts5(body);
        CREATE VIRTUAL TABLE bare USING fts5(body, content = '');
        CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
        INSERT INTO t VALUES (40, 'héron'); INSERT INTO own VALUES ('otter');
        INSERT INTO boxes VALUES (1, 2, 3);
        CREATE TRIGGER logged AFTER INSERT ON t BEGIN INSERT INTO log VALUES (1); END;
    """),
        database(),
    )
    assert list(snapshot(source)[0].tables) == ["t", "log", "own", "boxes"]
    copy(source, target)
    assert target.rows(OBJECTS) == source.rows(OBJECTS)
    for pragma in ("encoding", "user_version", "application_id", "journal_mode"):
        assert target.value(f"PRAGMA {pragma}") == source.value(f"PRAGMA {pragma}")
    assert target.rows("SELECT rowid FROM search('héron')") == [(40,)]
    assert target.rows("SELECT body FROM own('otter')") == [("otter",)]
    assert target.rows("SELECT * FROM boxes") == [(1, 2, 3)]
    assert target.rows("SELECT * FROM log") == []
    assert target.rows("SELECT * FROM sqlite_sequence") == [("t", 40)]


def test_an_application_s_own_functions_and_collations(database):
    source, target = database(), database()
    with closing(source.connect()) as connection:
        connection.create_function("tidy", 1, str.strip, deterministic=True)
        connection.create_function("rank_of", 1, len, deterministic=True)
        connection.create_collation("local", lambda a, b: (a > b) - (a < b))
        connection.executescript("""
            CREATE TABLE t (k TEXT COLLATE local PRIMARY KEY, v TEXT CHECK (tidy(v) = v)) WITHOUT ROWID;
            CREATE UNIQUE INDEX by_tidy ON t (tidy(v));
            CREATE UNIQUE INDEX by_rank ON t (rank_of(v));
            INSERT INTO t VALUES ('a', 'x'), ('b', 'yy');
        """)
    notes = " ".join(copy(source, target))
    assert all(f'"{name}"' in notes for name in ("local", "tidy", "by_tidy", "by_rank"))
    assert snapshot(target)[2]["t"] == text(k="ab", v=["x", "yy"])


def test_a_virtual_table_of_an_unknown_module_is_left_out(database):
    source, target = (
        database(
            SIMPLE
            + """
        PRAGMA writable_schema = on;
        INSERT INTO sqlite_master
          VALUES ('table', 'near', 'near', 0, 'CREATE VIRTUAL TABLE near USING vec0(v)');
        CREATE TABLE near_chunks (data BLOB);
        CREATE TRIGGER indexed AFTER INSERT ON t BEGIN INSERT INTO near VALUES (new.n); END;
        CREATE TABLE near_misses (n INT);
    """
        ),
        database(),
    )
    with open_source(source.url) as opened:
        assert '"vec0"' in opened.notes[0]
    copy(source, target)
    assert [name for _, name, _ in target.rows(OBJECTS)] == ["near_misses", "t"]


def test_a_mistyped_source_creates_no_file(tmp_path):
    with pytest.raises(DatabaseError, match="does not exist"), open_source(str(tmp_path / "typo.db")):
        pass
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_database_is_neither_read_nor_replaced(database):
    essay = database()
    Path(essay.url).write_text("Chapter one. " * 100)
    with pytest.raises(DatabaseError, match="not a SQLite database"):
        snapshot(essay)
    with pytest.raises(TargetError, match="not a SQLite database"):
        copy(database(SIMPLE), essay, replace=essay.name)
    assert Path(essay.url).read_text() == "Chapter one. " * 100


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_source_is_known_under_another_name(database, tmp_path, link):
    url = database(SIMPLE).url
    link(url, tmp_path / "alias")
    with (
        open_source(url) as source,
        open_target(str(tmp_path / "alias"), replace="alias") as target,
        pytest.raises(TargetError, match="source itself"),
    ):
        target.check(source)


def test_the_source_is_one_snapshot(database):
    live = database("PRAGMA journal_mode = wal;" + SIMPLE)
    with open_source(live.url) as source:
        live.run("INSERT INTO t VALUES (2)")
        assert source.count(source.reflect().tables["t"]) == 1


def test_a_program_that_has_the_target_open_sees_its_replacement(database):
    target = database("PRAGMA page_size = 1024; PRAGMA journal_mode = wal; CREATE TABLE old (n)")
    with closing(target.connect()) as application:
        application.execute("INSERT INTO old VALUES (1)")
        copy(database(SIMPLE), target, replace=Path(target.name).stem)
        assert application.execute("SELECT n FROM t").fetchall() == [(1,)]
    assert target.value("PRAGMA integrity_check") == "ok"


def test_a_target_of_another_encoding_is_replaced(database):
    target = database("PRAGMA encoding = 'UTF-16le'; CREATE TABLE old (n)")
    copy(database(SIMPLE), target, replace=target.name)
    assert target.rows("SELECT n FROM t") == [(1,)]


def test_a_killed_run_leaves_no_target_and_the_next_tidies_up(database, tmp_path):
    source, target = database(SIMPLE), database()
    script = f"""
import os
from dbsynth.databases import open_source, open_target
with open_source({source.url!r}) as source, open_target({target.url!r}) as target:
    schema = source.reflect()
    with target.build(schema, source.definition(schema)):
        os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert not os.path.exists(target.url)
    copy(source, target)
    assert {path.name for path in tmp_path.iterdir()} == {source.name, target.name}


def test_a_file_that_appears_during_the_run_is_not_overwritten(database):
    schema, definition, rows = snapshot(database(SIMPLE))
    late = database()
    with open_target(late.url) as target, target.build(schema, definition) as build:
        late.run("CREATE TABLE mine (n)")
        with pytest.raises(TargetError, match="mine"):
            load(build, rows)
    assert [name for _, name, _ in late.rows(OBJECTS)] == ["mine"]


def test_a_definition_can_only_create(database, tmp_path):
    schema, definition, _ = snapshot(database(SIMPLE))
    altered = replace(definition, sections={"tables": (f"ATTACH '{tmp_path}/other' AS other",)})
    with open_target(database().url) as target, pytest.raises(ModelFileError), target.build(schema, altered):
        pass
    assert not (tmp_path / "other").exists()


def test_an_empty_table_is_filled_as_the_model_s_was(database):
    ddl = "CREATE TABLE t (seen DATETIME, v);"
    source, migrated = database(ddl + "INSERT INTO t VALUES (1650000000, '5')"), database(ddl)
    schema, _, rows = snapshot(source)
    with open_target(migrated.url, existing=True) as target, target.fill(schema) as build:
        assert build.schema == schema
        load(build, rows)
    assert exactly(migrated) == exactly(source)


def test_the_source_cannot_be_written(database):
    with (
        open_source(database(SIMPLE).url) as source,
        pytest.raises(sqlite3.OperationalError, match="readonly"),
    ):
        source.session.execute("DELETE FROM t")


def test_an_existing_index_is_never_filled_by_a_stand_in(database):
    migrated = database()
    with closing(migrated.connect()) as connection:
        connection.create_function("tidy", 1, str.strip, deterministic=True)
        connection.executescript("CREATE TABLE t (v TEXT CHECK (tidy(v) = v)); CREATE INDEX i ON t (tidy(v))")
    with (
        open_target(migrated.url, existing=True) as target,
        target.fill(None) as build,
        pytest.raises(DatabaseError, match="tidy"),
    ):
        load(build, {"t": text(v=["x"])})
    assert len(migrated.rows(OBJECTS)) == 2


@pytest.mark.parametrize(("name", "noted"), [("staging", True), ("staging.db", False)])
def test_a_bare_word_as_the_target_is_said_to_be_a_file(database, tmp_path, monkeypatch, name, noted):
    monkeypatch.chdir(tmp_path)
    notes = copy(database(SIMPLE), SimpleNamespace(url=name))
    assert any("new SQLite file" in note for note in notes) == noted

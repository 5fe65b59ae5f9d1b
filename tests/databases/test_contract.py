"""What every engine promises the rest of dbsynth."""

from dataclasses import replace

import pytest

from dbsynth.databases import open_source, open_target
from dbsynth.errors import DatabaseError, DbsynthError, TargetError
from dbsynth.schema import Kind
from tests.databases.copying import copy, load, snapshot, text

SCHEMA = """
CREATE TABLE kennel (id INTEGER PRIMARY KEY, name VARCHAR(20) NOT NULL, opened DATE, fee DECIMAL(6, 2));
CREATE UNIQUE INDEX kennel_name ON kennel (name);
CREATE TABLE dog (
  id INTEGER PRIMARY KEY, kennel_id INTEGER NOT NULL, age INTEGER, note TEXT,
  CONSTRAINT dog_age CHECK (age >= 0), FOREIGN KEY (kennel_id) REFERENCES kennel (id));
CREATE VIEW puppy AS SELECT id FROM dog WHERE age = 0;
"""
ROWS = """
INSERT INTO kennel VALUES (1, 'Oak''s 100%', '2020-02-29', 12.25), (2, 'Ünï 🐕', NULL, NULL),
  (3, '', NULL, NULL);
INSERT INTO dog VALUES (1, 1, 0, 'a "b",\nc'), (2, 1, 3, ''), (3, 2, NULL, NULL), (4, 1, 3, 'NULL');
"""
OLD = "CREATE TABLE heirloom (n INTEGER); INSERT INTO heirloom VALUES (7);"
TRIGGER = {
    "sqlite": "CREATE TRIGGER tell AFTER INSERT ON dog BEGIN INSERT INTO heirloom VALUES (1); END",
    "postgres": "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS"
    " 'BEGIN INSERT INTO heirloom VALUES (1); RETURN NEW; END';"
    " CREATE TRIGGER tell AFTER INSERT ON dog FOR EACH ROW EXECUTE FUNCTION tell()",
}
MYSQL_TRIGGER = "CREATE TRIGGER tell AFTER INSERT ON dog FOR EACH ROW INSERT INTO heirloom VALUES (1)"


@pytest.fixture
def kennels(engine, new_database):
    return new_database(engine, SCHEMA + ROWS)


def ids(rows):
    return sorted(map(int, rows["id"].to_pylist()))


def with_orphan(rows):
    return {"kennel": rows["kennel"], "dog": text(id=[1], kennel_id=[99], age=[1], note=["x"])}


def test_reflection(kennels):
    tables = snapshot(kennels)[0].tables
    kennel, dog = tables["kennel"], tables["dog"]
    assert set(tables) == {"kennel", "dog"}
    assert [c.type.kind for c in kennel.columns] == [Kind.INTEGER, Kind.TEXT, Kind.DATE, Kind.DECIMAL]
    assert [c.nullable for c in kennel.columns] == [False, False, True, True]
    assert (kennel.by_name["name"].type.length, kennel.by_name["fee"].type.scale) == (20, 2)
    assert {(u.columns, u.primary) for u in kennel.uniques} == {(("id",), True), (("name",), False)}
    assert [(c.name, c.columns) for c in dog.checks] == [("dog_age", ("age",))]
    assert [(k.columns, k.parent, k.parent_columns) for k in dog.foreign_keys] == [
        (("kennel_id",), "kennel", ("id",))
    ]


def test_values_are_read_in_their_text_form(kennels):
    rows = snapshot(kennels)[2]
    assert rows["kennel"].sort_by("id") == text(
        id=[1, 2, 3],
        name=["Oak's 100%", "Ünï 🐕", ""],
        opened=["2020-02-29", None, None],
        fee=["12.25", None, None],
    )
    assert rows["dog"].sort_by("id")["note"].to_pylist() == ['a "b",\nc', "", None, "NULL"]


def test_rows_and_views_survive_a_round_trip(engine, kennels, new_database):
    target = new_database(engine)
    copy(kennels, target)
    for name in ("kennel", "dog", "puppy"):
        query = f"SELECT * FROM {name} ORDER BY id"
        assert target.rows(query) == kennels.rows(query)


def test_read_options(kennels):
    with open_source(kennels.url) as source:
        kennel, dog = map(source.reflect().tables.get, ("kennel", "dog"))
        source.keys_per_query = 2
        assert source.count(dog) == 4
        assert source.read(dog, ["age", "id"]).column_names == ["age", "id"]
        assert ids(source.read(dog, where="age = 3 -- a comment")) == [2, 4]
        assert ids(source.read(dog, matching=text(kennel_id=[9, 2, None, 1, 2]))) == [1, 2, 3, 4]
        assert ids(source.read(dog, matching=text(kennel_id=[1, 2], age=[3, 3]))) == [2, 4]
        assert ids(source.read(dog, matching=text(id=[1, 2, 3]), where="kennel_id = 1")) == [1, 2]
        assert ids(source.read(kennel, matching=text(name=["Oak's 100%", "\\"]))) == [1]
        assert len(source.read(dog, matching=text(id=[1, 2, 3, 4]), limit=3)) == 3
        assert source.read(dog, matching=text(id=[])).shape == (0, 4)
        assert source.read(dog, where="age > 99").shape == (0, 4)
        keys, sizes = source.group_sizes(dog, text(kennel_id=[1, 2, 3]))
        assert dict(zip(keys["kennel_id"].to_pylist(), sizes, strict=True)) == {"1": 3, "2": 1}


def test_a_sample_is_repeatable_and_spread(engine, new_database):
    values = ", ".join(f"({n})" for n in range(4000))
    database = new_database(engine, f"CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES {values}")
    with open_source(database.url) as source:
        table = source.reflect().tables["t"]
        sample = source.read(table, fraction=0.25)
        assert sample == source.read(table, fraction=0.25)
    assert 850 < len(sample) < 1150
    assert 0.4 < sum(n < 2000 for n in ids(sample)) / len(sample) < 0.6


def test_a_wrong_condition_is_a_message(kennels):
    with open_source(kennels.url) as source, pytest.raises(DatabaseError, match='read "dog"'):
        source.read(source.reflect().tables["dog"], where="no_such_column = 1")


def test_violations_name_the_constraint_and_remember_what_passed(engine, kennels, new_database):
    schema, definition, _ = snapshot(kennels)
    with open_target(new_database(engine).url) as target, target.build(schema, definition) as build:
        kennel, dog = build.schema.tables["kennel"], build.schema.tables["dog"]
        primary = next(unique.name for unique in kennel.uniques if unique.primary)
        first = text(id=[1, 2, 3, 1], name=["a", "a", None, "b"], opened=[None] * 4, fee=[None] * 4)
        assert build.violations(kennel, first) == {1: "kennel_name", 2: "name", 3: primary}
        second = text(id=[2, 3], name=["b", "a"], opened=[None] * 2, fee=[None] * 2)
        assert build.violations(kennel, second) == {1: "kennel_name"}
        ages = [-1 if n in (0, 700, 1499) else n for n in range(1500)]
        dogs = text(id=range(1500), kennel_id=[99] * 1500, age=ages, note=[None] * 1500)
        assert build.violations(dog, dogs) == dict.fromkeys((0, 700, 1499), "dog_age")


def test_the_source_is_refused_as_a_target(kennels):
    with (
        open_source(kennels.url) as source,
        open_target(kennels.url, replace=kennels.name) as target,
        pytest.raises(TargetError, match="source itself"),
    ):
        target.check(source)


@pytest.mark.parametrize("given", [None, "another"])
def test_a_target_that_holds_tables_needs_its_own_name(engine, kennels, new_database, given):
    target = new_database(engine, OLD)
    with pytest.raises(TargetError, match=f"--replace {target.name}"):
        copy(kennels, target, replace=given)
    assert target.rows("SELECT n FROM heirloom") == [(7,)]


def test_replace_drops_what_was_there(engine, kennels, new_database):
    target = new_database(engine, OLD)
    copy(kennels, target, replace=target.name)
    assert set(snapshot(target)[0].tables) == {"kennel", "dog"}


def test_a_build_that_never_loads_leaves_the_target_as_it_was(engine, kennels, new_database):
    database = new_database(engine, OLD)
    schema, definition, rows = snapshot(kennels)
    with (
        open_target(database.url, replace=database.name) as target,
        target.build(schema, definition) as build,
    ):
        build.violations(build.schema.tables["dog"], rows["dog"])
    assert snapshot(database)[2] == {"heirloom": text(n=[7])}


def test_after_a_failed_load_the_same_command_succeeds(engine, kennels, new_database):
    database = new_database(engine)
    schema, definition, rows = snapshot(kennels)
    with (
        pytest.raises(DbsynthError, match="dog"),
        open_target(database.url) as target,
        target.build(schema, definition) as build,
    ):
        load(build, with_orphan(rows))
    copy(kennels, database)
    assert database.value("SELECT count(*) FROM dog") == 4


def test_a_failed_load_prints_no_value(engine, kennels, new_database):
    schema, definition, _ = snapshot(kennels)
    twins = text(id=[1, 2], name=["Zarquon"] * 2, opened=[None] * 2, fee=[None] * 2)
    with (
        pytest.raises(DbsynthError) as caught,
        open_target(new_database(engine).url) as target,
        target.build(schema, definition) as build,
    ):
        load(build, {"kennel": twins})
    assert "kennel" in str(caught.value)
    assert "Zarquon" not in str(caught.value)
    assert caught.value.__cause__ is None


def test_two_runs_cannot_share_a_target(engine, new_database):
    url = new_database(engine).url
    with open_target(url), pytest.raises(TargetError, match="another dbsynth run"), open_target(url):
        pass
    with open_target(url) as target:
        target.check(None)


def test_after_load_runs_several_statements(engine, kennels, new_database):
    target = new_database(engine)
    copy(kennels, target, after_load=["UPDATE dog SET note = 'a;b'; DELETE FROM dog WHERE id > 1"])
    assert target.rows("SELECT note FROM dog") == [("a;b",)]


def test_a_definition_leaves_out_what_needs_an_absent_table(engine, kennels, new_database):
    database = new_database(engine)
    with open_source(kennels.url) as source, open_target(database.url) as target:
        whole = source.reflect()
        schema = replace(whole, tables={"kennel": whole.tables["kennel"]})
        with target.build(schema, source.definition(schema)) as build:
            load(build, {"kennel": source.read(schema.tables["kennel"])})
    database.run("CREATE TABLE dog (n INTEGER); CREATE TABLE puppy (n INTEGER)")
    assert database.value("SELECT count(*) FROM kennel") == 3


@pytest.fixture
def migrated(engine, new_database):
    database = new_database(engine, SCHEMA + OLD + "INSERT INTO kennel (id, name) VALUES (5, 'Elm');")
    database.run(TRIGGER.get(engine, MYSQL_TRIGGER))
    return database


def test_fill_keeps_rows_and_triggers_and_fires_none(migrated):
    with open_target(migrated.url, existing=True) as target:
        target.check(None)
        with target.fill(None) as build:
            kennel, dog = build.schema.tables["kennel"], build.schema.tables["dog"]
            assert build.existing(kennel) == text(id=[5], name=["Elm"], opened=[None], fee=[None])
            assert build.existing(dog) is None
            dogs = text(id=[1, 2], kennel_id=[5, 5], age=[1, -1], note=[None, None])
            assert build.violations(dog, dogs) == {1: "dog_age"}
            load(build, {"dog": dogs.slice(0, 1)})
    assert migrated.rows("SELECT id FROM dog") == [(1,)]
    assert migrated.value("SELECT count(*) FROM heirloom") == 1
    migrated.run("INSERT INTO dog (id, kennel_id) VALUES (9, 5)")
    assert migrated.value("SELECT count(*) FROM heirloom") == 2


def test_a_failed_fill_changes_nothing(migrated):
    with (
        pytest.raises(DbsynthError),
        open_target(migrated.url, existing=True) as target,
        target.fill(None) as build,
    ):
        load(build, {"dog": text(id=[1], kennel_id=[99], age=[1], note=[None])})
    assert migrated.value("SELECT count(*) FROM dog") == 0
    migrated.run("INSERT INTO dog (id, kennel_id) VALUES (9, 5)")
    assert migrated.value("SELECT count(*) FROM heirloom") == 2


def test_fill_needs_a_schema(engine, new_database):
    with (
        pytest.raises(TargetError, match="migrations"),
        open_target(new_database(engine).url, existing=True) as target,
    ):
        target.check(None)

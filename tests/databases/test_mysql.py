"""What is particular to MySQL and MariaDB: their types, their DDL and their way of judging rows."""

import pyarrow as pa
import pytest

from dbsynth.databases import open_source, open_target
from dbsynth.errors import DatabaseError
from dbsynth.progress import Progress
from dbsynth.schema import Kind, Schema

both = pytest.mark.parametrize("engine", ["mysql", "mariadb"])


def snapshot(database, only=None):
    with open_source(database.url) as source:
        schema = source.reflect()
        if only:
            schema = Schema(schema.dialect, {name: schema.tables[name] for name in only})
        rows = {name: source.read(table) for name, table in schema.tables.items()}
        return schema, source.definition(schema), rows, source.notes


def copy(source, target, only=None):
    schema, definition, rows, notes = snapshot(source, only)
    with open_target(target.url) as held, held.build(schema, definition) as build:
        for name, table in rows.items():
            assert build.violations(build.schema.tables[name], table) == {}
        sizes = {name: len(table) for name, table in rows.items()}
        build.load({name: [table] for name, table in rows.items()}, sizes, [], Progress())
    return notes + build.notes


def verdicts(new_database, engine, sql, *batches):
    schema, definition, _, _ = snapshot(new_database(engine, sql))
    with open_target(new_database(engine).url) as held, held.build(schema, definition) as build:
        return [build.violations(schema.tables["t"], text(batch)) for batch in batches]


def text(columns):
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


# A column, a value for it in SQL, and that value's text form.
VALUES = [
    ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
    ("TINYINT(1)", "-1", "-1"),
    ("INT(6) ZEROFILL", "42", "42"),
    ("BIT(64)", "18446744073709551615", "18446744073709551615"),
    ("BIT(1)", "1", "1"),
    ("YEAR", "0", "0"),
    ("DECIMAL(65,30)", "-1.5", "-1.5" + "0" * 29),
    ("FLOAT", "1.2345678", "1.2345678"),
    ("FLOAT(7,2)", "12.5", "12.50"),
    ("DOUBLE", "1e-300", "1e-300"),
    ("DATE", "'0000-00-00'", "0000-00-00"),
    ("DATETIME(6)", "'2020-00-10 01:02:03.000004'", "2020-00-10 01:02:03.000004"),
    ("TIMESTAMP NULL", "'2021-03-28 01:30:00'", "2021-03-28 01:30:00"),
    ("TIME(2)", "'-838:59:58.25'", "-838:59:58.25"),
    ("CHAR(9)", "'NULL '", "NULL"),
    ("VARCHAR(40)", r"'a''b\\N\",\n\0\r\Z%s 🦊'", "a'b\\N\",\n\0\r\x1a%s 🦊"),
    ("VARCHAR(9) CHARACTER SET latin1", "'€ ½'", "€ ½"),
    ("VARCHAR(9) CHARACTER SET utf16", "'🦊'", "🦊"),
    ("TEXT", "REPEAT('é', 300)", "é" * 300),
    ("MEDIUMTEXT", "REPEAT('x', 70000)", "x" * 70000),
    (r"ENUM('2', 'it''s, \\ok', '1')", "'1'", "1"),
    ("ENUM('🦊 a', '🐺 b', 'what?')", "'🐺 b'", "🐺 b"),
    ("SET('a', '🍕', 'c')", "'🍕,c'", "🍕,c"),
    ("BINARY(3) DEFAULT 0xFF0027", "0x00FF", "\\x00ff00"),
    ("BLOB", "''", "\\x"),
    ("JSON", r"""'{"a": "b\\"c"}'""", r'{"a": "b\"c"}'),
    ("GEOMETRY", "ST_GeomFromText('LINESTRING(1 2,3 4.5)')", "LINESTRING(1 2,3 4.5)"),
    ("INT INVISIBLE", "7", "7"),
]
OWN_VALUES = {
    "mysql": [
        ("VECTOR(2)", "STRING_TO_VECTOR('[0.5,1]')", "[5.00000e-01,1.00000e+00]"),
        ("POINT SRID 4326", "ST_SRID(POINT(150, -30), 4326)", "POINT(150 -30)"),
    ],
    "mariadb": [
        ("UUID", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
        ("INET6", "'2001:db8::1'", "2001:db8::1"),
    ],
}


def every_type(engine):
    cases = VALUES + OWN_VALUES[engine]
    names = ", ".join(f"c{at}" for at in range(len(cases)))
    columns = ", ".join(f"c{at} {case[0]}" for at, case in enumerate(cases))
    sql = f"""SET sql_mode = '', time_zone = '+00:00';
        CREATE TABLE t (id INT PRIMARY KEY, {columns}) CHARSET utf8mb4;
        INSERT INTO t (id, {names}) VALUES (0, {", ".join(case[1] for case in cases)}),
            (1{", NULL" * len(cases)})"""
    return sql, [["0", "1"], *([case[2], None] for case in cases)]


@both
def test_every_type_travels_in_its_text_form(new_database, engine):
    sql, expected = every_type(engine)
    source, target = new_database(engine, sql), new_database(engine)
    assert copy(source, target) == []
    schema, definition, rows, _ = snapshot(target)
    assert [column.to_pylist() for column in rows["t"].columns] == expected
    assert (schema, definition) == snapshot(source)[:2]


@pytest.mark.parametrize(("engine", "other"), [("mysql", "mariadb"), ("mariadb", "mysql")])
def test_every_type_crosses_to_the_other_engine(new_database, engine, other):
    sql, expected = every_type(engine)
    target = new_database(other)
    copy(new_database(engine, sql), target)
    assert [column.to_pylist() for column in snapshot(target)[2]["t"].columns] == expected


@both
def test_types_carry_their_limits(new_database, engine):
    sql = """CREATE TABLE t (a MEDIUMINT UNSIGNED, b TINYINT(1), c BIT(5), d TINYTEXT CHARACTER SET cp1251,
        e TIMESTAMP(3) NULL, f JSON, g DECIMAL(6, 2) UNSIGNED, h VARCHAR(5) NOT NULL DEFAULT 'it''s',
        i INT AS (a + 1), j BINARY(4), k ENUM('x''y', ''))"""
    table = snapshot(new_database(engine, sql))[0].tables["t"]
    a, b, c, d, e, f, g, h, i, j, k = table.columns
    bounds = [(each.type.kind, each.type.minimum, each.type.maximum) for each in (a, b, c)]
    assert bounds == [("integer", "0", "16777215"), ("integer", "-128", "127"), ("integer", "0", "31")]
    assert (d.type.length, d.type.charset) == (255, "cp1251")
    assert (e.type.scale, e.type.zoned, e.type.maximum) == (3, True, "2038-01-19 03:14:07")
    assert (f.type.kind, table.checks) == (Kind.JSON, ())
    assert (g.type.precision, g.type.scale, g.type.minimum) == (6, 2, "0")
    assert (h.nullable, h.default) == (False, "'it''s'")
    assert i.computed.strip("()") == "`a` + 1"
    assert (j.type.length, j.type.fixed, k.type.labels) == (4, True, ("x'y", ""))


@both
def test_an_undeclared_srid_is_restored(new_database, engine):
    sql = "CREATE TABLE t (p POINT); INSERT INTO t VALUES (ST_GeomFromText('POINT(10 20)', 4326))"
    source, target = new_database(engine, sql), new_database(engine)
    copy(source, target)
    query = "SELECT ST_SRID(p), ST_AsText(p) FROM t"
    assert target.rows(query) == source.rows(query) == [(4326, "POINT(10 20)")]


@both
def test_uniques_are_folded_unless_compared_exactly(new_database, engine):
    exact = "utf8mb4_0900_bin" if engine == "mysql" else "utf8mb4_nopad_bin"
    sql = f"""CREATE TABLE t (n INT UNIQUE, blind VARCHAR(9) UNIQUE, raw VARBINARY(9) UNIQUE,
        padded VARCHAR(9) COLLATE utf8mb4_bin UNIQUE, exact VARCHAR(9) COLLATE {exact} UNIQUE,
        UNIQUE KEY prefix (raw(3))) CHARSET utf8mb4"""
    uniques = snapshot(new_database(engine, sql))[0].tables["t"].uniques
    assert {unique.name for unique in uniques if unique.folded} == {"blind", "padded", "prefix"}


def test_functional_uniques_and_accented_checks(new_database):
    sql = """CREATE TABLE t (mail VARCHAR(20) COLLATE utf8mb4_bin, UNIQUE KEY lowered ((LOWER(mail))),
        CONSTRAINT odd CHECK (mail <> 'é''s'), CONSTRAINT ignored CHECK (mail = '') NOT ENFORCED)"""
    table = snapshot(new_database("mysql", sql))[0].tables["t"]
    assert (table.uniques[0].columns, table.uniques[0].expressions) == (("mail",), ("lower(`mail`)",))
    assert [(check.name, check.sql) for check in table.checks] == [("odd", "(`mail` <> 'é\\'s')")]
    assert verdicts(new_database, "mysql", sql, {"mail": ["Ab", "aB", "é's"]}) == [{1: "lowered", 2: "odd"}]


@both
@pytest.mark.parametrize(
    ("partitioning", "refused"),
    [
        ("RANGE (a + 1) (PARTITION p VALUES LESS THAN (2), PARTITION q VALUES LESS THAN (4))", [2]),
        ("RANGE (a) (PARTITION p VALUES LESS THAN (2), PARTITION q VALUES LESS THAN MAXVALUE)", []),
        ("RANGE COLUMNS (a, b) (PARTITION p VALUES LESS THAN (2, MAXVALUE))", [2]),
        ("LIST (a) (PARTITION p VALUES IN (1), PARTITION q VALUES IN (3))", [1, 3]),
        ("LIST COLUMNS (b, a) (PARTITION p VALUES IN (('x', 1), ('z', NULL)))", [1, 2]),
        ("HASH (a) PARTITIONS 2", []),
    ],
)
def test_partition_bounds_are_judged(new_database, engine, partitioning, refused):
    sql = f"CREATE TABLE t (a INT, b CHAR(1)) PARTITION BY {partitioning}"
    rows = {"a": ["1", "2", "3", None], "b": ["x", "x", "y", "z"]}
    assert verdicts(new_database, engine, sql, rows) == [dict.fromkeys(refused, "partition bounds")]


@both
def test_each_refusal_of_a_large_batch_is_named(new_database, engine):
    sql = """CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(5) CHARACTER SET latin1 NOT NULL, n INT,
        twice TINYINT AS (n * 2) STORED, day DATE, UNIQUE KEY one_code (code),
        CONSTRAINT positive CHECK (n > 0))"""
    rows = {"id": [], "code": [], "n": [], "day": []}
    expected = {}
    for at in range(3000):
        row = {"id": str(at), "code": f"a{at}", "n": "1", "day": "2020-02-29"}
        if at % 4 == 1:
            row["code"], expected[at] = f"Á{at - 1}", "one_code"
        elif at % 4 == 2:
            row["n"], expected[at] = "0", "positive"
        for name, value in row.items():
            rows[name].append(value)
    # Stored cut to fit, the first would take the place of row 2503's code.
    faults = [(7, "code", "a2503x"), (11, "code", "🦊"), (15, "code", None), (19, "day", "2021-02-29")]
    for at, name, value in [*faults, (23, "n", "100")]:
        rows[name][at], expected[at] = value, "twice" if name == "n" else name
    again = {"id": ["0", "1", "9000"], "code": ["b", "c", "A3 "], "n": ["1"] * 3, "day": [None] * 3}
    assert verdicts(new_database, engine, sql, rows, again) == [expected, {0: "PRIMARY", 2: "one_code"}]


@both
def test_rows_that_pass_are_remembered_by_value(new_database, engine):
    batches = [{"id": ["1", "2"]}, {"id": ["5", "9"]}, {"id": ["3", "05", "2", "10"]}, {"id": ["10", "11"]}]
    found = verdicts(new_database, engine, "CREATE TABLE t (id INT PRIMARY KEY)", *batches)
    assert found == [{}, {}, {1: "PRIMARY", 2: "PRIMARY"}, {0: "PRIMARY"}]


@both
def test_values_that_no_constraint_mentions_are_judged_too(new_database, engine):
    sql = """CREATE TABLE t (a TINYINT UNSIGNED, b DECIMAL(3, 2), c FLOAT, d TIMESTAMP NULL, e ENUM('x'),
        f JSON, g TINYTEXT, h POINT, i BIT(2), j VARCHAR(3) CHARACTER SET utf8mb3) CHARSET utf8mb4"""
    bad = ["256", "10.5", "NaN", "2200-01-01 00:00:00", "y", "{", "é" * 128, "POINT(", "4", "🦊"]
    names = "abcdefghij"
    rows = {name: [bad[at] if at == row else None for row in range(11)] for at, name in enumerate(names)}
    assert verdicts(new_database, engine, sql, rows) == [dict(enumerate(names))]


@both
@pytest.mark.parametrize("storage", ["InnoDB", "MyISAM"])
def test_a_load_never_cuts_a_value_or_shows_one(new_database, engine, storage):
    sql = f"CREATE TABLE t (code VARCHAR(6), UNIQUE KEY one_code (code)) ENGINE = {storage}"
    schema, definition, _, _ = snapshot(new_database(engine, sql))
    target = new_database(engine)
    for codes, named in [(["a", "secret-too-long"], "'code'"), (["secret", "secret"], "one_code")]:
        with pytest.raises(DatabaseError) as caught, open_target(target.url) as held:  # noqa: SIM117
            with held.build(schema, definition) as build:
                build.load({"t": [text({"code": codes})]}, {"t": 2}, [], Progress())
        message = str(caught.value)
        assert '"t"' in message and named in message and "secret" not in message
        assert target.rows("SHOW TABLES") == []


@both
def test_a_large_table_gets_its_indexes_back_unchanged(new_database, engine):
    sql = """CREATE TABLE d (i INT PRIMARY KEY);
        INSERT INTO d WITH RECURSIVE k(v) AS (SELECT 0 UNION ALL SELECT v + 1 FROM k WHERE v < 199)
            SELECT v FROM k;
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a INT, b INT, KEY z (b DESC, a) COMMENT 'x',
            CONSTRAINT up FOREIGN KEY (a) REFERENCES d (i) ON DELETE RESTRICT ON UPDATE CASCADE,
            CONSTRAINT down FOREIGN KEY (b) REFERENCES d (i) ON DELETE NO ACTION);
        INSERT INTO t (a, b) SELECT x.i, y.i FROM d x, d y"""
    source, target = new_database(engine, sql), new_database(engine)
    copy(source, target)
    assert snapshot(target) == snapshot(source)


@both
def test_keys_are_matched_exactly_and_samples_repeat(new_database, engine):
    sql = """CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, word VARCHAR(5) CHARACTER SET latin1);
        INSERT INTO t WITH RECURSIVE k(v) AS (SELECT 0 UNION ALL SELECT v + 1 FROM k WHERE v < 899)
            SELECT 9300000000000000000 + v, IF(v < 2, 'é', 'x') FROM k"""
    with open_source(new_database(engine, sql).url) as source:
        table = source.reflect().tables["t"]
        keys = text({"id": ["9300000000000000001", "word", None, *map(str, range(200_000))]})
        assert source.read(table, ["id"], matching=keys)["id"].to_pylist() == ["9300000000000000001"]
        found, sizes = source.group_sizes(table, text({"word": ["é", "🦊"]}))
        assert (found["word"].to_pylist(), sizes) == (["é"], [2])
        sample = source.read(table, ["id"], fraction=0.3)
        assert 220 < len(sample) < 320 and sample["id"] == source.read(table, fraction=0.3)["id"]


def programs(name, other):
    return f"""CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE log (id INT);
        CREATE TABLE {name} (id INT, far INT, FOREIGN KEY (far) REFERENCES {other}.far (id));
        CREATE FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN n * 2;
        CREATE VIEW z AS SELECT {name}.twice(id) AS id FROM {name}.t;
        CREATE VIEW a AS SELECT id FROM z;
        CREATE VIEW same AS SELECT {name}.id FROM {name};
        CREATE VIEW abroad AS SELECT far.id FROM {other}.far JOIN t;
        CREATE VIEW above AS SELECT id FROM abroad;
        CREATE TRIGGER {name}.second AFTER INSERT ON {name}.t FOR EACH ROW
            UPDATE `{name}` . log SET id = id * 10;
        CREATE TRIGGER first AFTER INSERT ON t FOR EACH ROW PRECEDES second
            INSERT INTO {name}.log VALUES (NEW.id);
        CREATE TRIGGER tell AFTER DELETE ON t FOR EACH ROW DELETE FROM {other}.far;
        CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM {name}.log;
        SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES';
        CREATE PROCEDURE wipe() BEGIN
            SET @slash = '\\'; INSERT INTO "{name}"."log" VALUES (5); -- it's {name}.log
            SET @text = 'UPDATE {name}.log SET id = id + 1'; PREPARE s FROM @text; EXECUTE s;
        END"""


@both
def test_nothing_in_the_target_reaches_another_database(new_database, engine):
    source, target = new_database(engine), new_database(engine)
    other = new_database(engine, "CREATE TABLE far (id INT PRIMARY KEY)")
    source.run(programs(source.name, other.name))
    notes = copy(source, target)
    target.run("INSERT INTO t VALUES (4, 0); CALL wipe()")
    assert source.rows("SELECT * FROM log") == []
    assert target.rows("SELECT * FROM log") == [(41,), (6,)]
    assert (target.rows("SELECT * FROM a"), target.rows("SELECT * FROM same")) == ([(8,)], [])
    status = "SELECT status FROM information_schema.events WHERE event_schema = DATABASE()"
    assert target.value(status) == "DISABLED"
    left_out = sorted(note.split('"')[1] for note in notes)
    assert left_out == ["above", "abroad", "tell", f"{source.name}_ibfk_1"]
    assert not any("DEFINER=" in sql for sql in snapshot(source)[1].sections["programs"])


@both
def test_a_subset_leaves_out_what_needs_other_tables(new_database, engine):
    sql = """CREATE TABLE log (id INT PRIMARY KEY);
        CREATE TABLE t (id INT, log INT, FOREIGN KEY (log) REFERENCES log (id));
        CREATE VIEW kept AS SELECT log FROM t; CREATE VIEW lost AS SELECT id FROM log;
        CREATE TRIGGER noted AFTER INSERT ON t FOR EACH ROW INSERT INTO log VALUES (1);
        CREATE TRIGGER joined AFTER UPDATE ON t FOR EACH ROW SET @n = (SELECT COUNT(*) FROM t, log)"""
    target = new_database(engine)
    copy(new_database(engine, sql), target, only=["t"])
    target.run("INSERT INTO t VALUES (1, 2); UPDATE t SET id = 3")
    assert target.rows("SHOW TABLES") == [("kept",), ("t",)]


HISTORY = """CREATE SEQUENCE ids; CREATE SEQUENCE app;
    CREATE TABLE drawn (id INT PRIMARY KEY DEFAULT NEXTVAL(ids), body TEXT DEFAULT 'x', UNIQUE KEY (body),
        day DATE DEFAULT CURDATE(), CHECK (id > 0));
    CREATE TABLE hidden (id INT PRIMARY KEY, CHECK (id > 0)) WITH SYSTEM VERSIONING;
    CREATE TABLE shown (id INT PRIMARY KEY, since TIMESTAMP(6) AS ROW START, until TIMESTAMP(6) AS ROW END,
        PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING;
    CREATE TABLE t (room INT, a DATE, b DATE, PERIOD FOR stay (a, b),
        UNIQUE KEY booked (room, stay WITHOUT OVERLAPS));
    INSERT INTO drawn (id) VALUES (70); INSERT INTO hidden VALUES (1); UPDATE hidden SET id = 90;
    INSERT INTO shown (id) VALUES (1); INSERT INTO t VALUES (1, '2020-01-01', '2020-01-05')"""


def test_mariadb_sequences_versioning_and_periods(new_database):
    source, target = new_database("mariadb", HISTORY), new_database("mariadb")
    assert copy(source, target) == []
    assert snapshot(target) == snapshot(source)
    target.run("INSERT INTO drawn (body) VALUES ('y')")
    assert target.rows("SELECT MAX(id), NEXTVAL(app) FROM drawn") == [(71, 91)]
    assert source.value("SELECT NEXTVAL(ids)") == 1
    assert snapshot(source)[0].tables["shown"].primary_key == ("id",)
    days = [("01", "05"), ("04", "08"), ("05", "09"), ("20", "19")]
    rows = {"room": ["1"] * 4, **{n: [f"2020-01-{day[at]}" for day in days] for at, n in enumerate("ab")}}
    assert verdicts(new_database, "mariadb", HISTORY, rows) == [{1: "booked", 3: "stay"}]


def test_what_mysql_lacks_of_mariadb_is_listed(new_database):
    target = new_database("mysql")
    notes = copy(new_database("mariadb", HISTORY), target)
    assert target.rows("SELECT id, body FROM drawn") == [(70, "x")]
    named = {note.split('"')[1] for note in notes}
    assert named == {"id", "body", "hidden", "shown", "stay", "booked", "ids", "app"}


def test_what_mariadb_lacks_of_mysql_is_listed(new_database):
    sql = """CREATE TABLE t (a VARCHAR(9) COLLATE utf8mb4_0900_bin, b INT AS (LENGTH(a)) STORED NOT NULL,
        KEY lowered ((LOWER(a))), CONSTRAINT lax CHECK (a = '') NOT ENFORCED) COLLATE utf8mb4_0900_ai_ci;
        INSERT INTO t (a) VALUES ('abc')"""
    target = new_database("mariadb")
    notes = copy(new_database("mysql", sql), target)
    assert target.rows("SELECT b, a = 'ABC', a = 'abc ' FROM t") == [(3, 0, 0)]
    assert {note.split('"')[1] for note in notes} == {"lowered", "lax"}


@both
def test_a_value_longer_than_a_packet_travels(new_database, engine):
    source, target = new_database(engine, "CREATE TABLE t (a LONGTEXT, b INT)"), new_database(engine)
    if source.value("SELECT @@max_allowed_packet") < 2**25:
        pytest.skip("max_allowed_packet is too small")
    source.run(f"INSERT INTO t VALUES (REPEAT('x', {2**24 + 5}), 1), ('', 2)")
    copy(source, target)
    assert target.rows("SELECT LENGTH(a), b FROM t") == [(2**24 + 5, 1), (0, 2)]

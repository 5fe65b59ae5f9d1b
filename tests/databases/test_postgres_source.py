"""What is particular to reading Postgres."""

import uuid

import pyarrow as pa
import pytest
import sqlalchemy as sa

from dbsynth.databases import open_source
from dbsynth.databases.postgres import pg_dump
from dbsynth.databases.postgres import source as source_module
from dbsynth.errors import DatabaseError, UsageError
from dbsynth.schema import Kind, Schema


@pytest.fixture
def postgres(new_database):
    return lambda sql="": new_database("postgres", sql)


def reflect(database):
    with open_source(database.url) as source:
        return source.reflect().tables


def ddl(database, *names):
    with open_source(database.url) as source:
        schema = source.reflect()
        chosen = {name: table for name, table in schema.tables.items() if name in names or not names}
        sections = source.definition(Schema(schema.dialect, chosen)).sections
    return "\n".join(sql for section in sections.values() for sql in section)


def test_types(postgres):
    table = reflect(
        postgres("""
        CREATE EXTENSION hstore; CREATE EXTENSION cube; CREATE EXTENSION isn;
        CREATE TYPE mood AS ENUM ('low', 'high'); ALTER TYPE mood ADD VALUE 'flat' BEFORE 'high';
        CREATE TYPE pair AS (n int2, label varchar(3));
        CREATE TABLE t (small int2, price numeric(7, 2), rounded numeric(4, -2), code char(3),
          at timestamptz(3), span interval day to second(2), years interval year, moods mood[],
          tags varchar(5)[], p pair, spans int4multirange, flags bit(4), attrs hstore, cash money, o oid,
          c "char", lsn pg_lsn, box cube, boxes box[], path jsonpath, book isbn13, rel regclass, tid tid)""")
    )["t"]
    types = {column.name: column.type for column in table.columns}
    assert (types["small"].minimum, types["small"].maximum) == ("-32768", "32767")
    assert (types["price"].precision, types["price"].scale, types["rounded"].scale) == (7, 2, -2)
    assert (types["code"].length, types["code"].fixed, types["flags"].length) == (3, True, 4)
    assert (types["at"].zoned, types["at"].scale, types["span"].scale, types["years"].scale) == (
        True,
        3,
        2,
        6,
    )
    assert types["moods"].element.labels == ("low", "flat", "high")
    assert types["tags"].element.length == 5
    assert [(name, field.length) for name, field in types["p"].fields] == [("n", None), ("label", 3)]
    assert (types["spans"].kind, types["spans"].element.kind) == (Kind.MULTIRANGE, Kind.RANGE)
    assert [types[name].kind for name in ("attrs", "cash", "o", "c")] == ["map", "decimal", "integer", "text"]
    for name in ("lsn", "box", "boxes", "path", "book", "rel", "tid"):
        assert (name, types[name].kind, types[name].example is None) == (name, Kind.UNKNOWN, False)


def test_domains_become_checks_on_the_column(postgres):
    database = postgres("""
        CREATE DOMAIN share AS numeric(3, 1) DEFAULT 1 CONSTRAINT positive CHECK (VALUE > 0);
        CREATE DOMAIN major AS share NOT NULL CONSTRAINT big CHECK (VALUE > 50 AND VALUE::text <> 'VALUE');
        CREATE TABLE t ("Own" major, others share[])""")
    table = reflect(database)["t"]
    own = table.by_name["Own"]
    assert (own.nullable, own.type.precision, own.default) == (False, 3, "1")
    checks = {check.name: check.sql for check in table.checks}
    assert set(checks) == {"positive on Own", "big on Own", "positive on others"}
    assert "'VALUE'" in checks["big on Own"]
    row = """FROM (SELECT 20 AS "Own", '{1,-1}'::numeric[] AS others) t"""
    assert database.rows(f"SELECT {', '.join(checks.values())} {row}") == [(True, False, False)]


def test_unique_keys(postgres):
    table = reflect(
        postgres("""
        CREATE EXTENSION citext; CREATE EXTENSION btree_gist;
        CREATE TABLE t (gone int, id int PRIMARY KEY, mail text, nick citext CONSTRAINT nick UNIQUE,
          live bool,
          stay daterange, CONSTRAINT apart EXCLUDE USING gist (id WITH =, stay WITH &&),
          CONSTRAINT nulls UNIQUE NULLS NOT DISTINCT (mail) INCLUDE (live));
        ALTER TABLE t DROP gone;
        CREATE UNIQUE INDEX lowered ON t (id, lower(mail)) WHERE live;
        CREATE INDEX plain ON t (mail, id); CREATE INDEX partial ON t (mail) WHERE live""")
    )["t"]
    uniques = {unique.name: unique for unique in table.uniques}
    assert table.primary_key == ("id",)
    assert (uniques["nick"].folded, uniques["apart"].overlaps, uniques["t_pkey"].plain) == (True, True, True)
    assert (uniques["nulls"].columns, uniques["nulls"].nulls_equal) == (("mail",), True)
    lowered = uniques["lowered"]
    assert (lowered.columns, lowered.expressions, lowered.where) == (
        ("id", "mail"),
        ("id", "lower(mail)"),
        "live",
    )
    assert [(index.name, index.columns) for index in table.indexes] == [("plain", ("mail", "id"))]


def test_a_partitioned_table_is_one_table(postgres):
    database = postgres("""
        CREATE TABLE shop (id int PRIMARY KEY);
        CREATE TABLE sale (id serial, month int, region text, shop int) PARTITION BY RANGE (month);
        CREATE TABLE q1 PARTITION OF sale FOR VALUES FROM (1) TO (4);
        CREATE TABLE q2 PARTITION OF sale FOR VALUES FROM (4) TO (7);
        CREATE TABLE q4 PARTITION OF sale FOR VALUES FROM (10) TO (MAXVALUE) PARTITION BY LIST (region);
        CREATE TABLE q4n PARTITION OF q4 FOR VALUES IN ('n, e', NULL);
        ALTER TABLE q1 ADD PRIMARY KEY (id), ADD FOREIGN KEY (shop) REFERENCES shop, ADD UNIQUE (shop);
        ALTER TABLE q2 ADD PRIMARY KEY (id), ADD FOREIGN KEY (shop) REFERENCES shop;
        CREATE TABLE hashed (id int) PARTITION BY HASH (id);
        CREATE TABLE h0 PARTITION OF hashed FOR VALUES WITH (MODULUS 1, REMAINDER 0)""")
    tables = reflect(database)
    assert (set(tables), tables["hashed"].checks) == ({"shop", "sale", "hashed"}, ())
    sale = tables["sale"]
    assert (sale.primary_key, [key.parent for key in sale.foreign_keys]) == (("id",), ["shop"])
    assert [(unique.columns, bool(unique.where)) for unique in sale.uniques] == [
        (("id",), False),
        (("shop",), True),
    ]
    (bounds,) = sale.checks
    assert "month >= 1 AND month < 7" in bounds.sql
    rows = "(6, 's'), (7, 's'), (NULL, 's'), (11, 's'), (11, 'n, e'), (11, NULL)"
    verdicts = database.rows(f"SELECT {bounds.sql} FROM (VALUES {rows}) v (month, region)")
    assert [verdict for (verdict,) in verdicts] == [True, False, False, False, True, True]


def test_inheritance_and_tables_that_are_not_the_users(postgres):
    database = postgres("""
        CREATE EXTENSION postgres_fdw; CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw;
        CREATE FOREIGN TABLE remote (id int) SERVER far;
        CREATE TABLE owned (id int); ALTER EXTENSION postgres_fdw ADD TABLE owned;
        CREATE TABLE base (id int); CREATE SCHEMA s; CREATE TABLE s.child () INHERITS (base);
        INSERT INTO base VALUES (1); INSERT INTO s.child VALUES (2), (3)""")
    with open_source(database.url) as source:
        tables = source.reflect().tables
        assert {name: source.count(table) for name, table in tables.items()} == {"base": 1, "s.child": 2}
        assert source.read(tables["base"]).to_pydict() == {"id": ["1"]}


def test_text_forms_ignore_the_databases_settings(postgres):
    database = postgres(r"""
        CREATE TABLE t (s text, d date, z timestamptz, i interval, b bytea, f float8, m money, y bool,
          c char(4));
        INSERT INTO t VALUES (U&'\FEFFa', '2024-03-02', '2024-03-02 01:00+02', '1 mon 2 hours', '\x00ff',
          0.1::float8 + 0.2, 1234.5, true, 'ab')""")
    settings = (
        "DateStyle = 'German'; TimeZone = 'Asia/Tokyo'; IntervalStyle = sql_standard; bytea_output = escape; "
        "extra_float_digits = -5; standard_conforming_strings = off; client_encoding = LATIN1; "
        "idle_in_transaction_session_timeout = 20"
    )
    database.run("".join(f"ALTER DATABASE {database.name} SET {each};" for each in settings.split("; ")))
    with open_source(database.url) as source:
        schema = source.reflect()
        source.definition(schema)  # leaves the transaction idle for longer than the database allows
        assert list(source.read(schema.tables["t"]).to_pylist()[0].values()) == [
            *("\ufeffa", "2024-03-02", "2024-03-01 23:00:00+00", "P1MT2H", r"\x00ff"),
            *("0.30000000000000004", "1234.50", "1", "ab"),
        ]


def test_matching_keys_of_any_type(postgres):
    database = postgres(r"""
        CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE TABLE t (id int2 PRIMARY KEY, s text, n citext, m mood, y bool, ip inet, d date, c char(3));
        INSERT INTO t VALUES (1, 'a"\''', 'Ann', 'low', true, '10.0.0.1', '2024-01-01', 'a'),
          (2, 'NULL', 'Bo', 'high', false, '10.0.0.2', 'infinity', 'b'), (3, NULL, 'bo', NULL, NULL,
            NULL, NULL, NULL)""")
    with open_source(database.url) as source:
        table = source.reflect().tables["t"]

        def found(**keys):
            return source.read(table, ["id"], matching=pa.table(keys))["id"].to_pylist()

        assert found(id=["2", "2", "70000", "9" * 19, "two", None, "1"]) == ["1", "2"]
        assert (found(s=["a\"\\'", "NULL"]), found(n=["BO", "bo"])) == (["1", "2"], ["2", "3"])
        assert (found(m=["high", "none", ""]), found(y=["1"]), found(c=["b"])) == (["2"], ["1"], ["2"])
        assert found(ip=["10.0.0.1", "10.0.0.2"], d=["2024-01-01", "2024-01-01"]) == ["1"]
        assert found(id=pa.array([], pa.string())) == []
        keys, sizes = source.group_sizes(table, pa.table({"n": ["zed", "bo", "Ann", "bo"]}))
        assert (keys["n"].to_pylist(), sizes) == (["bo", "Ann"], [2, 1])


@pytest.mark.parametrize("pages_scanned", [source_module.PAGES_SCANNED, 1])
def test_samples_repeat_and_span_the_table(postgres, monkeypatch, pages_scanned):
    monkeypatch.setattr(source_module, "PAGES_SCANNED", pages_scanned)
    database = postgres("CREATE TABLE t AS SELECT generate_series(1, 50000) AS id; ANALYZE")
    with open_source(database.url) as source:
        table = source.reflect().tables["t"]
        sample = source.read(table, fraction=0.02)
        assert sample.equals(source.read(table, fraction=0.02))
    ids = sample["id"].cast(pa.int64()).to_pylist()
    assert 700 < len(ids) < 1300
    assert {value // 10000 for value in ids} >= {0, 1, 2, 3, 4}


def test_a_failed_read_leaves_the_snapshot_usable_and_quotes_no_value(postgres):
    database = postgres("CREATE TABLE t (s text); INSERT INTO t VALUES ('quillwort')")
    with open_source(database.url) as source:
        table = source.reflect().tables["t"]
        database.run("INSERT INTO t VALUES ('later')")
        with pytest.raises(DatabaseError, match="invalid text representation") as caught:
            source.read(table, where="s::int > 0")
        assert "quillwort" not in str(caught.value)
        assert source.count(table) == 1


def test_what_rights_hide_is_named_with_the_grant(postgres):
    role = f"reader_{uuid.uuid4().hex[:8]}"
    database = postgres(f"""
        CREATE ROLE {role} LOGIN PASSWORD 'p w''';
        CREATE TABLE vault (id serial PRIMARY KEY); CREATE VIEW peek AS SELECT * FROM vault;
        CREATE TABLE note (id int, vault_id int REFERENCES vault); ALTER TABLE note ENABLE ROW LEVEL SECURITY;
        GRANT SELECT ON note TO {role}""")
    url = sa.make_url(database.url).set(username=role, password="p w'").render_as_string(hide_password=False)
    try:
        with open_source(url) as source:
            schema = source.reflect()
            sections = source.definition(schema).sections
        assert (list(schema.tables), schema.tables["note"].foreign_keys) == (["note"], ())
        hidden, filtered = source.notes
        assert "vault" in hidden and "GRANT SELECT" in hidden
        assert "note" in filtered and "BYPASSRLS" in filtered
        assert not any("public.vault" in sql for section in sections.values() for sql in section)
    finally:
        database.run(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_subset_drops_what_needs_other_tables_and_keeps_what_it_is_built_on(postgres):
    text = ddl(
        postgres("""
        CREATE TABLE base (id int); CREATE TABLE counter (id serial); CREATE TABLE audit (id int PRIMARY KEY);
        CREATE TABLE kept (n int DEFAULT nextval('counter_id_seq'), a int REFERENCES audit) INHERITS (base);
        CREATE VIEW over_audit AS SELECT * FROM audit; CREATE VIEW stacked AS SELECT * FROM over_audit;
        COMMENT ON VIEW stacked IS 'gone'; CREATE VIEW over_kept AS SELECT * FROM kept;
        CREATE FUNCTION audits() RETURNS SETOF audit LANGUAGE sql AS 'SELECT * FROM audit'"""),
        "kept",
    )
    assert all(name in text for name in ("TABLE public.base", "SEQUENCE public.counter_id_seq", "over_kept"))
    assert "audit" not in text and "stacked" not in text


def test_the_definition_holds_no_address_or_login(postgres):
    text = ddl(
        postgres(r"""
        CREATE EXTENSION postgres_fdw; CREATE EXTENSION file_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host 'quillwort.invalid',
          dbname 'quillwort');
        CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password 'quillwort');
        CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE log (line text) SERVER files OPTIONS (program 'echo ''quillwort''',
          format 'csv');
        CREATE FUNCTION tell() RETURNS void LANGUAGE plpgsql AS
          $$BEGIN PERFORM dblink_exec('dbname=quillwort password=quillwort', 'SELECT 1');
          PERFORM dblink_exec('dbname=' || current_database(), 'SELECT 1'); END$$;
        CREATE FUNCTION lookalike() RETURNS text LANGUAGE sql AS $$SELECT '
\unrestrict abc
--
-- TOC entry 1 (class 1259 OID 1)
-- Name: x; Type: TABLE; Schema: public; Owner: -
--
the end'$$""")
    )
    assert "quillwort" not in text and "'dbname=' || current_database()" in text
    assert "host 'unreachable.invalid'" in text and "FOREIGN TABLE public.log" in text
    assert "'\n\\unrestrict abc\n--\n-- TOC entry 1 " in text


def test_no_fit_pg_dump(postgres, monkeypatch, tmp_path):
    database = postgres()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(pg_dump, "INSTALL_FOLDERS", ())
    with pytest.raises(DatabaseError, match=r"needs pg_dump \d+ or later.*\n.*postgresql-client"):
        ddl(database)


def test_url_options(postgres):
    database = postgres("CREATE TABLE t (id int)")
    joiner = "&" if "?" in database.url else "?"
    with open_source(f"{database.url}{joiner}schema=public&pgbouncer=true") as source:
        assert list(source.reflect().tables) == ["t"]
    with pytest.raises(UsageError, match="sslmod"), open_source(f"{database.url}{joiner}sslmod=disable"):
        pass

"""What is particular to building in Postgres."""

import os
import signal
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pytest
import sqlalchemy as sa

from dbsynth.databases import open_source, open_target
from dbsynth.databases.postgres import contents, occupy
from dbsynth.errors import ConstraintError, DatabaseError, TargetError
from dbsynth.progress import Progress

INVENTORY = """
SELECT n.nspname || '.' || relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE n.nspname !~ '^pg_|^information_schema'
UNION ALL SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_'
UNION ALL SELECT extname FROM pg_extension
UNION ALL SELECT oid::regprocedure::text FROM pg_proc WHERE oid >= 16384
UNION ALL SELECT oid::regtype::text FROM pg_type WHERE oid >= 16384 AND typrelid = 0
UNION ALL SELECT srvname FROM pg_foreign_server
UNION ALL SELECT conname || pg_get_constraintdef(oid) || coalesce(obj_description(oid), '')
  FROM pg_constraint WHERE oid >= 16384
UNION ALL SELECT tgrelid::regclass || tgname || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal
UNION ALL SELECT relname || ' forced' FROM pg_class WHERE relforcerowsecurity ORDER BY 1"""

SHOP = """
CREATE EXTENSION citext; CREATE SCHEMA sales; CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE span AS RANGE (subtype = float8); CREATE TYPE pair AS (a int, b int);
CREATE FUNCTION cheer(mood) RETURNS mood LANGUAGE sql AS $$SELECT 'high'::mood$$;
CREATE TABLE customer (id serial PRIMARY KEY, mail citext UNIQUE, mood mood);
CREATE TABLE sales.bill (id int GENERATED ALWAYS AS IDENTITY, customer_id int REFERENCES customer);
CREATE VIEW billed AS SELECT customer_id FROM sales.bill;
INSERT INTO customer (mail) VALUES ('a'), ('b'); INSERT INTO sales.bill (customer_id) VALUES (2)"""


@pytest.fixture
def postgres(new_database):
    return lambda sql="": new_database("postgres", sql)


@pytest.fixture
def owned(postgres):
    """`owned(sql)` is a database reached as its owner, who is no superuser."""
    role, made = f"owner_{uuid.uuid4().hex[:8]}", []

    def make(sql=""):
        made.append(postgres("" if made else f"CREATE ROLE {role} LOGIN PASSWORD 'secret'"))
        made[-1].run(f"ALTER DATABASE {made[-1].name} OWNER TO {role}")
        url = sa.make_url(made[-1].url).set(username=role, password="secret")
        database = replace(made[-1], url=url.render_as_string(hide_password=False))
        if sql:
            database.run(sql)
        return database

    yield make
    for database in made:
        database.run(f"REASSIGN OWNED BY {role} TO CURRENT_USER; DROP OWNED BY {role}")
    made[0].run(f"DROP ROLE {role}")


@pytest.fixture(params=["at once", "set aside", "in steps"])
def locks(request, monkeypatch):
    """Each way of building, as if the server had that much room for locks."""
    if request.param == "set aside":
        monkeypatch.setattr(contents, "locks_to_drop", lambda session: 10**9)
    elif request.param == "in steps":
        monkeypatch.setattr(contents, "lock_room", lambda session: 0)


@contextmanager
def building(origin, destination, existing=False, **options):
    """The build, and the source's rows."""
    with (
        open_source(origin.url) as source,
        open_target(destination.url, existing=existing, **options) as target,
    ):
        target.check(source)
        schema = source.reflect()
        rows = {name: source.read(table) for name, table in schema.tables.items()}
        with target.fill(schema) if existing else target.build(schema, source.definition(schema)) as build:
            yield build, rows


def load(build, rows, after_load=()):
    sizes = {name: len(batch) for name, batch in rows.items()}
    build.load({name: [batch] for name, batch in rows.items()}, sizes, after_load, Progress())


def copy(origin, destination, **options):
    with building(origin, destination, **options) as (build, rows):
        load(build, rows)
    return build.notes


def text_rows(names, *rows):
    return pa.table(
        {name: pa.array([row[i] for row in rows], pa.string()) for i, name in enumerate(names.split())}
    )


STRICT = """
CREATE EXTENSION btree_gist; CREATE DOMAIN share AS int CONSTRAINT positive CHECK (VALUE > 0);
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE t (id int NOT NULL REFERENCES parent, code varchar(3), part share, lo date, hi date, n int2,
  twice int2 GENERATED ALWAYS AS (n * 2) STORED, CONSTRAINT once UNIQUE (id) DEFERRABLE INITIALLY DEFERRED,
  CONSTRAINT apart EXCLUDE USING gist (daterange(lo, hi) WITH &&) WHERE (lo IS NOT NULL));
CREATE UNIQUE INDEX lowered ON t (lower(code)); ALTER TABLE t ADD CONSTRAINT lucky CHECK (n <> 13) NOT VALID;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no'; END$$;
CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE RULE swallow AS ON INSERT TO t DO INSTEAD NOTHING;
CREATE TABLE sale (id int, month int, PRIMARY KEY (id, month)) PARTITION BY RANGE (month);
CREATE TABLE q1 PARTITION OF sale (CONSTRAINT small CHECK (id < 100)) FOR VALUES FROM (1) TO (4)"""


@pytest.mark.parametrize("existing", [False, True])
def test_each_refusal_is_named(postgres, owned, existing):
    cases = [
        (("1", "Ab", "1", "2024-01-01", "2024-02-01", "1"), None),
        (("1", None, None, None, None, None), "once"),
        (("2", "aB", None, None, None, None), "lowered"),
        (("2", "long", None, None, None, None), "code"),
        (("2", "a\0", None, None, None, None), "code"),
        (("2", None, "0", None, None, None), "positive on part"),
        (("2", None, None, "2024-01-15", "2024-03-01", None), "apart"),
        (("2", None, None, "2025-02-01", "2025-01-01", None), "apart"),
        (("2", None, None, "soon", None, None), "lo"),
        (("2", None, None, None, None, "13"), "lucky"),
        (("2", None, None, None, None, "30000"), "twice"),
        ((None, None, None, None, None, None), "id"),
        (("2", None, None, None, None, None), None),
    ]
    names = "id code part lo hi n"
    with building(postgres(STRICT), owned(STRICT if existing else ""), existing) as (build, _):
        tables = build.schema.tables
        found = build.violations(tables["t"], text_rows(names, *(row for row, _ in cases)))
        assert found == {place: name for place, (_, name) in enumerate(cases) if name}
        later = text_rows(names, *((str(i), *[None] * 5) for i in range(300, 1, -1)))
        assert build.violations(tables["t"], later) == {298: "once"}
        sales = text_rows("id month", ("1", "1"), ("1", "1"), ("1", "9"), ("100", "1"))
        assert build.violations(tables["sale"], sales) == {
            1: "sale_pkey",
            2: "partition bounds",
            3: "small on q1",
        }
        load(build, {"parent": text_rows("id", ("1",)), "t": text_rows(names, cases[0][0])})


@pytest.mark.parametrize(
    ("row", "named"),
    [
        (("quillwort", "a", "1"), r'column "id" of "t".*invalid text'),
        (("1", "quillwort", "1"), r'"t".*"short"'),
        (("1", "a", "'quillwort"), r'column "words" of "t".*syntax error'),
        (("1", "quill", "1"), r"public\.t ADD CONSTRAINT one.*unique violation"),
    ],
)
def test_a_refused_load_names_no_value(postgres, row, named):
    origin = postgres(
        """CREATE TABLE t (id int, s text CONSTRAINT one UNIQUE CONSTRAINT short CHECK (length(s) < 6),
          words tsvector)"""
    )
    destination = postgres()
    with pytest.raises(DatabaseError, match=named) as caught, building(origin, destination) as (build, _):
        load(build, {"t": text_rows("id s words", row, row)})
    assert "quill" not in str(caught.value)
    assert destination.value("SELECT to_regclass('t')") is None


def test_replace(postgres, locks):
    old = """CREATE SCHEMA old; CREATE TABLE old.t (id serial); CREATE SEQUENCE loose;
      GRANT CREATE ON SCHEMA public TO PUBLIC"""
    origin, destination = postgres(SHOP), postgres(f"{SHOP}; {old}; DELETE FROM sales.bill")
    copy(origin, destination, replace=destination.name)
    assert destination.rows(INVENTORY) == origin.rows(INVENTORY)
    assert destination.rows("SELECT * FROM billed") == [(2,)]
    assert destination.value("SELECT has_schema_privilege('public', 'public', 'CREATE')")


def test_a_failed_replace_leaves_the_target_as_it_was(postgres, locks):
    origin = postgres(
        f"{SHOP}; CREATE EXTENSION hstore; CREATE SCHEMA fresh; CREATE TABLE fresh.t (h hstore)"
    )
    destination = postgres(f"{SHOP}; INSERT INTO customer (mail) VALUES ('mine')")
    before = destination.rows(INVENTORY)
    with (
        pytest.raises(DatabaseError, match="after_load"),
        building(origin, destination, replace=destination.name) as (build, rows),
    ):
        load(build, rows, ["SELECT nonsense"])
    assert destination.rows(INVENTORY) == before
    assert destination.value("SELECT count(*) FROM customer") == 3


KILLED = """
import os, signal, sys
from dbsynth.databases import open_source, open_target
from dbsynth.databases.postgres import contents
_, origin, destination, replace, steps = sys.argv
if steps:
    contents.lock_room = lambda session: 0
with open_source(origin) as source, open_target(destination, replace=replace or None) as target:
    with target.build(source.reflect(), source.definition(source.reflect())):
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(("in_use", "steps"), [(True, ""), (True, "steps"), (False, "steps")])
def test_after_a_kill_the_same_command_succeeds(postgres, in_use, steps):
    origin, destination = postgres(SHOP), postgres("CREATE TABLE mine (id int)" if in_use else "")
    name, before = destination.name if in_use else None, destination.rows(INVENTORY)
    killed = subprocess.run([sys.executable, "-c", KILLED, origin.url, destination.url, name or "", steps])
    assert killed.returncode == -signal.SIGKILL
    after = destination.rows(INVENTORY)
    assert ("dbsynth_unfinished",) in after if steps else after == before
    if in_use:
        with pytest.raises(TargetError, match="--replace"):
            copy(origin, destination)
    copy(origin, destination, replace=name)
    assert destination.rows(INVENTORY) == origin.rows(INVENTORY)


def test_ctrl_c_stops_a_long_statement(postgres):
    origin, destination = postgres("CREATE TABLE t (id int)"), postgres()
    with pytest.raises(KeyboardInterrupt), building(origin, destination) as (build, rows):
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        load(build, rows, ["SELECT pg_sleep(3600)"])
    assert copy(origin, destination) == []


def test_a_connection_cut_in_mid_load_prints_nothing(postgres, monkeypatch):
    origin, destination = postgres("CREATE TABLE t (s text)"), postgres()
    printed = []
    monkeypatch.setattr(sys, "excepthook", lambda *error: printed.append(error))

    def batches():
        yield pa.table({"s": ["quillwort"] * 100_000})
        copying = f"FROM pg_stat_progress_copy WHERE datname = '{destination.name}'"
        while not origin.rows(f"SELECT pg_terminate_backend(pid, 5000) {copying}"):
            pass

    with pytest.raises(DatabaseError) as caught, building(origin, destination) as (build, _):
        build.load({"t": batches()}, {}, [], Progress())
    assert (printed, "quillwort" in str(caught.value)) == ([], False)
    assert copy(origin, destination) == []


def test_rights_that_are_missing_are_named_before_training(postgres, owned):
    origin, destination = postgres("CREATE SCHEMA s; CREATE TABLE s.t (id int)"), owned()
    destination.run(f"REVOKE CREATE ON DATABASE {destination.name} FROM CURRENT_USER")
    with pytest.raises(TargetError, match="GRANT CREATE ON DATABASE"):
        copy(origin, destination)
    parted = owned("""
        CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF t DEFAULT;
        REVOKE ALL ON rest FROM CURRENT_USER""")
    with pytest.raises(DatabaseError, match=r'"rest".*\n.*pg_read_all_data'):
        copy(parted, postgres())


def test_an_owner_skips_what_takes_a_superuser(postgres, owned):
    origin = postgres(f"""{SHOP};
        CREATE EXTENSION postgres_fdw; CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw;
        CREATE FOREIGN TABLE remote (id int DEFAULT 1) SERVER far; CREATE VIEW near AS SELECT * FROM remote;
        CREATE MATERIALIZED VIEW tally AS SELECT count(*) FROM customer;
        ALTER TABLE customer ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    destination = owned()
    for name in (None, destination.name):
        notes = copy(origin, destination, replace=name)
        assert "postgres_fdw" in notes[0] and "public.near" in notes[-1]
    assert destination.rows("SELECT count, (SELECT count(*) FROM customer) FROM tally") == [(2, 0)]


def test_an_extension_that_tables_need_is_refused_before_training(postgres, owned):
    origin = postgres(
        """CREATE EXTENSION earthdistance CASCADE; CREATE DOMAIN place AS earth;
          CREATE TABLE t (places place[])"""
    )
    with (
        open_source(origin.url) as source,
        open_target(owned().url) as target,
        pytest.raises(TargetError, match=r'superuser run .* CREATE EXTENSION IF NOT EXISTS "earthdistance"'),
    ):
        target.check(source)


def test_policies_keep_the_roles_that_exist(postgres):
    origin = postgres("""
        CREATE TABLE t (id int); CREATE POLICY shared ON t AS RESTRICTIVE TO pg_monitor,
          pg_read_all_data USING (id > 0);
        CREATE POLICY lone ON t FOR SELECT TO pg_monitor USING (true); COMMENT ON POLICY lone ON t IS 'x'""")
    destination = postgres()
    with open_source(origin.url) as source, open_target(destination.url) as target:
        definition = source.definition(source.reflect())
        guards = tuple(sql.replace("pg_monitor", '"No Such"') for sql in definition.sections["guards"])
        definition = replace(definition, sections=definition.sections | {"guards": guards})
        with target.build(source.reflect(), definition) as build:
            load(build, {})
    assert destination.rows("SELECT policyname, roles::text FROM pg_policies") == [
        ("shared", "{pg_read_all_data}")
    ]
    assert sum('no role "No Such"' in note for note in build.notes) == 2


def test_sequences_end_past_the_rows(postgres):
    origin = postgres("""
        CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE old; CREATE SEQUENCE label;
        CREATE SEQUENCE hibernate_sequence; CREATE SEQUENCE untouched START 1000;
        CREATE TABLE t (id int PRIMARY KEY, a int DEFAULT nextval('down'), b int DEFAULT nextval('old'::text),
          c text DEFAULT 'INV-2024-' || nextval('label'), d int DEFAULT nextval('untouched'));
        INSERT INTO t VALUES (7, -20, 30, 'INV-2024-0040', 5)""")
    copy(origin, destination := postgres())
    names = ("hibernate_sequence", "down", "old", "label", "untouched")
    assert [destination.value(f"SELECT nextval('{name}')") for name in names] == [8, -21, 31, 41, 1000]


def test_views_are_refreshed_in_order_and_the_search_path_comes_over(postgres):
    origin = postgres("""
        CREATE SCHEMA app; SET search_path = app; CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2);
        CREATE FUNCTION size() RETURNS int8 LANGUAGE sql AS 'SELECT count(*) FROM t';
        CREATE TABLE u (n int CHECK (n <= size())); INSERT INTO u VALUES (2);
        CREATE MATERIALIZED VIEW z AS SELECT * FROM t; CREATE VIEW v AS SELECT * FROM z;
        CREATE MATERIALIZED VIEW a AS SELECT sum(id) FROM v""")
    origin.run(f"ALTER DATABASE {origin.name} SET search_path = app, public")
    assert copy(origin, destination := postgres()) == []
    assert destination.value("SELECT sum FROM a") == 3


def test_a_key_that_is_not_valid_is_verified(postgres):
    origin = postgres("""
        CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE q (p_id int); INSERT INTO q VALUES (1);
        ALTER TABLE q ADD FOREIGN KEY (p_id) REFERENCES p NOT VALID""")
    with pytest.raises(ConstraintError, match="q_p_id_fkey"):
        copy(origin, postgres())


def test_a_foreign_partition_is_detached(postgres):
    origin = postgres("""
        CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE here PARTITION OF t FOR VALUES IN (1);
        CREATE FOREIGN TABLE there PARTITION OF t FOR VALUES IN (2) SERVER files
          OPTIONS (filename '/dev/null');
        INSERT INTO t VALUES (1)""")
    (note,) = copy(origin, destination := postgres())
    assert "public.there" in note
    assert destination.rows("SELECT * FROM t") == [(1,)]


def test_other_encodings(postgres):
    databases = [postgres(), postgres()]
    for database, encoding in zip(databases, ("SQL_ASCII", "LATIN1"), strict=True):
        database.drop()
        postgres().run(f"CREATE DATABASE {database.name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    origin, destination = databases
    origin.run(r"CREATE TABLE t (s text); INSERT INTO t VALUES (E'caf\xc3\xa9'), (E'caf\xe9')")
    with building(origin, destination) as (build, rows):
        assert rows["t"]["s"].to_pylist() == ["café", "caf\ufffd"]
        assert build.violations(build.schema.tables["t"], rows["t"]) == {1: "s"}
        load(build, {"t": rows["t"].slice(0, 1)})
    assert destination.rows("SELECT s, octet_length(s) FROM t") == [("café", 4)]


MIGRATED = """
CREATE TABLE kind (id serial PRIMARY KEY); INSERT INTO kind DEFAULT VALUES;
CREATE TABLE crew (id serial PRIMARY KEY, kind_id int REFERENCES kind, lead_id int NOT NULL);
CREATE TABLE hand (id int PRIMARY KEY, crew_id int NOT NULL REFERENCES crew) PARTITION BY RANGE (id);
CREATE TABLE hand_1 PARTITION OF hand FOR VALUES FROM (1) TO (100);
ALTER TABLE crew ADD FOREIGN KEY (lead_id) REFERENCES hand;
COMMENT ON CONSTRAINT crew_kind_id_fkey ON crew IS 'it''s kept';
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no'; END$$;
CREATE TRIGGER refuse AFTER INSERT ON hand FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER always BEFORE INSERT ON crew EXECUTE FUNCTION refuse();
  ALTER TABLE crew ENABLE ALWAYS TRIGGER always;
CREATE MATERIALIZED VIEW crews AS SELECT count(*) FROM crew WITH NO DATA;
ALTER TABLE kind ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER TABLE crew ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"""


@pytest.mark.parametrize("many_rows", [1, occupy.MANY_ROWS])
def test_fill_as_an_owner(owned, monkeypatch, many_rows):
    monkeypatch.setattr(occupy, "MANY_ROWS", many_rows)
    database = owned(MIGRATED)
    before = database.rows(INVENTORY)
    rows = {
        "crew": text_rows("id kind_id lead_id", ("5", "1", "7")),
        "hand": text_rows("id crew_id", ("7", "5")),
    }
    with open_target(database.url, existing=True) as target:
        with pytest.raises(DatabaseError, match="after_load"), target.fill(None) as build:
            load(build, rows, ["SELECT nonsense"])
        assert database.value("SELECT is_called FROM crew_id_seq") is False
        with target.fill(None) as build:
            assert build.existing(build.schema.tables["kind"]).to_pydict() == {"id": ["1"]}
            assert build.violations(build.schema.tables["hand"], rows["hand"]) == {}
            assert build.existing(build.schema.tables["hand"]) is None
            load(build, rows)
    assert database.rows(INVENTORY) == before
    assert database.rows("SELECT count, nextval('crew_id_seq') FROM crews") == [(1, 6)]

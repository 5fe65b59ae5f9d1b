"""Logins, limited rights, and targets after a run that failed, on MySQL and MariaDB."""

import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import uuid

import pyarrow as pa
import pytest
import sqlalchemy as sa

from dbsynth.databases import open_source, open_target
from dbsynth.errors import DatabaseError, DbsynthError, TargetError, UsageError
from dbsynth.progress import Progress

pytestmark = pytest.mark.parametrize("engine", ["mysql", "mariadb"])

PASSWORD = "pä#ss w0rd"
SHOP = """SET foreign_key_checks = 0;
    CREATE TABLE shop (id INT AUTO_INCREMENT PRIMARY KEY, boss INT NOT NULL,
        FOREIGN KEY (boss) REFERENCES staff (id));
    CREATE TABLE staff (id INT PRIMARY KEY, shop INT NOT NULL, FOREIGN KEY (shop) REFERENCES shop (id));
    CREATE TABLE memo (id INT) ENGINE = MyISAM;
    CREATE TABLE setting (id INT); INSERT INTO setting VALUES (1);
    CREATE VIEW bosses AS SELECT boss FROM shop;
    CREATE PROCEDURE nothing() DO 0;
    CREATE TRIGGER b BEFORE INSERT ON memo FOR EACH ROW SET NEW.id = NEW.id + 1;
    CREATE TRIGGER a BEFORE INSERT ON memo FOR EACH ROW SET NEW.id = NEW.id * 10"""
ROWS = {"memo": {"id": ["3"]}, "shop": {"id": ["7"], "boss": ["8"]}, "staff": {"id": ["8"], "shop": ["7"]}}
# Loads ROWS, and dies as the named stage begins, or before the rows are committed.
KILLED = """
import os, sys, pyarrow as pa
from dbsynth.databases import open_source, open_target
from dbsynth.progress import Progress
source, target, stage, rows = *sys.argv[1:4], eval(sys.argv[4])
class Dying(Progress):
    def stage(self, name, rows=None):
        if name == stage:
            os.kill(os.getpid(), 9)
        return super().stage(name)
with open_source(source) as read, open_target(target, existing=source == target) as held:
    schema = read.reflect()
    definition = read.definition(schema)
    read.session.execute("COMMIT")
    with held.fill(schema) if source == target else held.build(schema, definition) as build:
        if stage == "commit":
            build.finish = lambda tables: os.kill(os.getpid(), 9)
        batches = {name: [pa.table(each)] for name, each in rows.items()}
        build.load(batches, dict.fromkeys(rows, 1), [], Dying())
"""


@pytest.fixture
def account():
    """`account(database, rights)` gives the URL of a new user who has them on that database."""
    made = []

    def make(database, rights):
        user = f"test_{uuid.uuid4().hex[:10]}"
        made.append((database, user))
        pattern = database.name.replace("_", "\\_")
        database.run(
            f"CREATE USER {user}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';"
            f"GRANT {rights} ON `{pattern}`.* TO {user}@'127.0.0.1'"
        )
        return sa.make_url(database.url).set(username=user, password=PASSWORD)

    yield make
    for database, user in made:
        sa_url = sa.make_url(database.url).set(database="mysql").render_as_string(hide_password=False)
        type(database)(database.engine, sa_url, "").run(f"DROP USER {user}@'127.0.0.1'")


def spelled(url):
    return url.render_as_string(hide_password=False)


def model_of(url):
    with open_source(url) as source:
        schema = source.reflect()
        return schema, source.definition(schema), source.notes


def load(build, rows=ROWS, after=()):
    batches = {name: [pa.table(columns)] for name, columns in rows.items()}
    build.load(batches, dict.fromkeys(rows, 1), after, Progress())
    return build.notes


def fill(url, **how):
    with open_target(url, existing=True) as target:
        target.check(None)
        with target.fill(None) as build:
            return load(build, **how)


def rebuild(source, url, replace=None, **how):
    schema, definition, _ = model_of(source.url)
    with open_target(url, replace=replace) as target:
        target.check(None)
        with target.build(schema, definition) as build:
            return load(build, **how)


def state(database):
    tables = [name for name, kind in database.rows("SHOW FULL TABLES") if kind != "VIEW"]
    triggers = [(*row[:3], row[3].rstrip(";"), row[4]) for row in database.rows("SHOW TRIGGERS")]
    return triggers, [
        (database.rows(f"SHOW CREATE TABLE {t}"), database.rows(f"SELECT * FROM {t}")) for t in tables
    ]


def assert_loaded(database):
    assert database.rows("SELECT memo.id, shop.id, staff.id FROM memo, shop, staff") == [(3, 7, 8)]
    database.run("INSERT INTO memo VALUES (1)")
    assert database.value("SELECT MAX(id) FROM memo") == 20
    assert ("dbsynth_unfinished",) not in database.rows("SHOW TABLES")


def test_the_password_can_stay_out_of_the_url(new_database, engine, account, tmp_path, monkeypatch):
    url = account(new_database(engine, "CREATE TABLE t (id INT)"), "SELECT")
    bare = f"mysql://{url.username}@{url.host}:{url.port}/{url.database}"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MYSQL_PWD", "not the password")
    with pytest.raises(DatabaseError, match="refused the login") as caught:
        model_of(bare)
    assert "not the password" not in str(caught.value)
    saved = f'\ufeff!includedir /none\r\n[client]\r\n  no-beep\r\npassword = "{PASSWORD}"\r\n'
    (tmp_path / ".my.cnf").write_text(saved, "utf-8")
    assert list(model_of(bare)[0].tables) == ["t"]
    (tmp_path / ".my.cnf").write_text(f"password={PASSWORD}", "utf-8")
    with pytest.raises(UsageError, match=r"\[client\]") as caught:
        model_of(bare)
    assert PASSWORD not in str(caught.value)
    (tmp_path / ".my.cnf").unlink()
    monkeypatch.setenv("MYSQL_PWD", PASSWORD)
    assert list(model_of(bare)[0].tables) == ["t"]


def test_tls_is_used_as_asked(new_database, engine):
    database = new_database(engine)

    def cipher(mode):
        with open_source(f"{database.url}?ssl-mode={mode}") as source:
            return source.session.rows("SHOW STATUS LIKE 'Ssl_cipher'")[0][1]

    assert not cipher("DISABLED")
    if cipher("PREFERRED"):
        assert cipher("REQUIRED")
    # Where it has no TLS at all, or only a certificate that it signed itself.
    with pytest.raises(DatabaseError, match="TLS"):
        cipher("VERIFY_IDENTITY")
    with pytest.raises(UsageError, match="ssl-mode must be"):
        cipher("sometimes")


def test_wrong_addresses_name_their_cause(new_database, engine, tmp_path):
    database = new_database(engine)
    for url, cause in [
        (database.url + "x", "has no database"),
        (database.url.removesuffix(database.name), "names no database"),
        (f"mysql://root@localhost/shop?unix_socket={tmp_path}/none", "could not be reached"),
        (f"{database.url}?read_default_file={tmp_path}/none", "option file"),
    ]:
        with pytest.raises(DbsynthError, match=cause):
            model_of(url)


def test_a_reader_is_told_what_is_hidden(new_database, engine, account):
    database = new_database(engine, SHOP)
    schema, _, notes = model_of(spelled(account(database, "SELECT")))
    assert schema == model_of(database.url)[0]
    for right in ("TRIGGER", "EVENT", "SHOW VIEW", "SHOW_ROUTINE" if engine == "mysql" else "mysql.proc"):
        assert any(right in note and "GRANT" in note for note in notes)


def test_an_owner_who_is_not_root_builds_and_fills(new_database, engine, account):
    source, empty, migrated = new_database(engine, SHOP), new_database(engine), new_database(engine, SHOP)
    if source.value("SELECT @@log_bin AND NOT @@log_bin_trust_function_creators"):
        pytest.skip("this server lets only an administrator create triggers")
    assert rebuild(source, spelled(account(empty, "ALL"))) == []
    assert_loaded(empty)
    notes = fill(spelled(account(migrated, "ALL")))
    assert len(notes) == 2 and "now runs as this account" in notes[0]
    assert_loaded(migrated)
    with pytest.raises(TargetError, match=r"(?s)lacks the rights .*TRIGGER.*GRANT ALL"):
        fill(spelled(account(source, "SELECT, INSERT")))


@pytest.mark.parametrize(
    "how",
    [
        {"rows": ROWS | {"staff": {"id": ["8"], "shop": ["99"]}}},
        {"rows": ROWS | {"staff": {"id": ["8"], "shop": ["word"]}}},
        {"after": ["UPDATE setting SET id = 2; SELECT missing"]},
    ],
    ids=["orphan", "bad value", "bad script"],
)
def test_a_failure_leaves_the_target_as_it_was(new_database, engine, how):
    migrated, empty = new_database(engine, SHOP), new_database(engine)
    before = state(migrated)
    with pytest.raises(DbsynthError):
        fill(migrated.url, **how)
    with pytest.raises(DbsynthError):
        rebuild(migrated, empty.url, **how)
    assert (state(migrated), state(empty)) == (before, ([], []))
    fill(migrated.url, after=["UPDATE setting SET id = 5; UPDATE setting SET id = id + 1;"])
    assert migrated.value("SELECT id FROM setting") == 6


@pytest.mark.parametrize(("existing", "stage"), [(True, "commit"), (True, "verify"), (False, "index")])
def test_the_same_command_succeeds_after_a_kill(new_database, engine, existing, stage):
    source = new_database(engine, SHOP)
    target = source if existing else new_database(engine)
    killed = subprocess.run([sys.executable, "-c", KILLED, source.url, target.url, stage, repr(ROWS)])
    assert killed.returncode == -signal.SIGKILL
    assert ("dbsynth_unfinished",) in target.rows("SHOW TABLES")
    if existing:
        fill(target.url)
    else:
        target.run("CREATE TABLE mine (id INT)")
        with pytest.raises(TargetError, match=r"1 table \(mine\)"):
            rebuild(source, target.url)
        target.run("DROP TABLE mine")
        rebuild(source, target.url)
    assert_loaded(target)


def test_replace_drops_nothing_before_the_load(new_database, engine):
    source, target = new_database(engine, SHOP), new_database(engine, SHOP + "; CREATE TABLE old (id INT)")
    before = state(target)
    schema, definition, _ = model_of(source.url)
    with open_target(target.url, replace=target.name) as held, held.build(schema, definition) as build:
        assert build.violations(schema.tables["staff"], pa.table({"id": ["1", "1"]})) == {1: "PRIMARY"}
    assert state(target) == before
    with pytest.raises(DbsynthError):
        rebuild(source, target.url, target.name, after=["SELECT missing"])
    assert target.rows("SHOW TABLES") == [("dbsynth_unfinished",)]
    assert rebuild(source, target.url, target.name) == []
    assert_loaded(target)


def test_a_cut_connection_is_named_and_undone(new_database, engine):
    database = new_database(engine, SHOP)
    before = state(database)

    class Cutting:
        def __iter__(self):
            database.run(f"KILL {build.session.number}")
            yield pa.table(ROWS["shop"])

    batches = {"memo": [pa.table(ROWS["memo"])], "shop": Cutting()}
    with pytest.raises(DatabaseError, match="connection to the target was lost"):  # noqa: SIM117
        with open_target(database.url, existing=True) as held, held.fill(None) as build:
            build.load(batches, {"memo": 1, "shop": 1}, [], Progress())
    assert state(database) == before


def test_a_table_made_while_generating_is_not_dropped(new_database, engine):
    schema, definition, _ = model_of(new_database(engine, SHOP).url)
    target = new_database(engine)
    with open_target(target.url) as held, held.build(schema, definition) as build:
        target.run("CREATE TABLE mine (id INT)")
        with pytest.raises(TargetError, match="mine"):
            load(build)
    assert target.rows("SHOW TABLES") == [("mine",)]


def relay(listener, address, most_bytes):
    """Pass one connection on to the server, and hang up once it has sent this much."""
    with listener.accept()[0] as client, socket.create_connection(address) as server:
        while most_bytes > 0:
            sender = select.select([client, server], [], [])[0][0]
            if not (data := sender.recv(4096)):
                return
            (server if sender is client else client).sendall(data)
            most_bytes -= len(data)


def test_a_read_through_a_socket_that_is_cut_gives_no_partial_table(new_database, engine):
    sql = """CREATE TABLE t (body TEXT); INSERT INTO t WITH RECURSIVE k(v) AS
        (SELECT 0 UNION ALL SELECT v + 1 FROM k WHERE v < 899) SELECT REPEAT('x', 999) FROM k"""
    url = sa.make_url(new_database(engine, sql).url)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        threading.Thread(target=relay, args=(listener, (url.host, url.port), 300_000), daemon=True).start()
        with open_source(spelled(url.set(query={"unix_socket": f"{folder}/socket"}))) as source:
            table = source.reflect().tables["t"]
            assert len(source.read(table, limit=5)) == 5
            with pytest.raises(DatabaseError, match="connection to the source was lost"):
                source.read(table)

"""Wrong commands, and logins with few rights."""

import json
import socket
import uuid

import pytest
import sqlalchemy as sa

from tests.faults.conftest import SERVERS
from tests.faults.shop import SECRET, SIZES, sizes, state

PASSWORD = f"{SECRET}-pw"  # every command's output is searched for it


def changed(database, /, **parts):
    return sa.make_url(database.url).set(**parts).render_as_string(hide_password=False)


def refused(command, code, saying):
    """With --json, the message and the exit code are also the whole of standard output."""
    result = json.loads(command.ends(code, saying).stdout)
    assert result["exit_code"] == code
    assert command.stderr.endswith(f"Error: {result['error']}\n")


@pytest.mark.parametrize("engine", SERVERS)
def test_a_wrong_address_or_login(dbsynth, refresh, engine):
    run = refresh(engine, "replace")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for side in "source", "target":
            for parts in {"port": closed.getsockname()[1]}, {"username": "nobody"}, {"database": "absent"}:
                url = changed(getattr(run, side), password=PASSWORD, **parts)
                refused(dbsynth(*run.command(**{side: url}), "--json"), 3, side)
    url = changed(run.source, password=PASSWORD)
    refused(dbsynth(*run.command(source=url.replace("://", ":/")), "--json"), 2, '"//"')
    refused(dbsynth(*run.command(), url, "--json"), 2, "3 argument")
    refused(dbsynth(*run.command(), "--scael", "2", "--json"), 2, "--scale")
    refused(dbsynth(*run.command(), "--scale", "half", "--json"), 2, "--scale")
    assert state(run.target) == run.before


def test_a_target_that_is_not_safe_to_build_in(dbsynth, refresh, engine):
    run = refresh(engine, "replace")
    source, target = run.source, run.target
    for arguments, code, saying in [
        ([source.url, target.url], 4, f"--replace {target.name}"),
        ([source.url, target.url, "--replace", source.name], 4, f'but the target is "{target.name}"'),
        ([source.url, source.url, "--replace", source.name], 4, "the source itself"),
        ([source.url, source.url, "--data-only"], 4, "the source itself"),
        (["absent.sqlite", target.url, *run.options], 3, "does not exist"),
    ]:
        refused(dbsynth("clone", *arguments, "--json"), code, saying)
    refused(dbsynth("sample", "absent.dbsynth", target.url, *run.options, "--json"), 6, "absent.dbsynth")
    assert (state(source), state(target)) == (run.real, run.before)


def test_only_copying_a_schema_takes_pg_dump(dbsynth, refresh, new_database):
    run = refresh("postgres", "replace")
    refused(dbsynth(*run.command(), "--json", without_pg_dump=True), 3, "needs pg_dump")
    assert state(run.target) == run.before

    run = refresh("postgres", "data-only")
    dbsynth(*run.command(), without_pg_dump=True).ends()
    run.check_done()

    other = new_database("sqlite")
    done = dbsynth("clone", run.source.url, other.url, "--json", without_pg_dump=True).ends()
    assert sizes(other) == SIZES
    left_out = {"Views left out: large_orders.", "Triggers left out: stamp.", "Functions left out: stamp."}
    assert left_out <= set(json.loads(done.stdout)["notes"])


@pytest.fixture
def login(refresh):
    """`login(database, rights)` gives a URL for a new account, which is dropped after the test."""
    undo = []

    def make(database, rights):
        name = f"user_{uuid.uuid4().hex[:10]}"
        if database.engine == "postgres":
            database.run(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
            drop = f"REASSIGN OWNED BY {name} TO CURRENT_USER; DROP OWNED BY {name}; DROP ROLE {name}"
            grants = {
                "read": f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name};"
                f"ALTER ROLE {name} SET default_transaction_read_only = on",
                "own": f"ALTER DATABASE {database.name} OWNER TO {name}",
            }
        else:
            database.run(f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'")
            drop = f"DROP USER {name}"
            grants = {
                "read": f"GRANT SELECT ON {database.name}.* TO {name}",
                "own": f"GRANT ALL ON {database.name}.* TO {name}",
            }
        undo.append((database, drop))
        database.run(grants[rights])
        return changed(database, username=name, password=PASSWORD)

    yield make
    for database, drop in undo:
        database.run(drop)


@pytest.mark.parametrize("engine", SERVERS)
def test_a_reader_and_an_owner_are_enough(dbsynth, refresh, login, engine):
    run = refresh(engine)
    reader, owner = login(run.source, "read"), login(run.target, "own")
    dbsynth("clone", reader, login(run.target, "read")).ends(4, "target")
    for options in [], ["--replace", run.target.name], ["--data-only"]:
        if "--data-only" in options:
            run.target.run("DELETE FROM orders; DELETE FROM customers")
        dbsynth("clone", reader, owner, *options).ends()
        assert sizes(run.target) == SIZES
    assert state(run.source) == run.real


def test_an_excluded_table_needs_no_extension(dbsynth, refresh, login):
    run = refresh("postgres")
    # Only a superuser may create this extension.
    run.source.run("CREATE EXTENSION cube; CREATE EXTENSION earthdistance; CREATE TABLE shops (place earth)")
    command = run.command(target=login(run.target, "own"))
    dbsynth(*command).ends(4, "earthdistance")
    dbsynth(*command, "--exclude", "shops").ends()
    assert sizes(run.target) == SIZES


def test_materialized_views_of_a_fresh_schema_end_up_as_in_the_source(dbsynth, refresh, tmp_path):
    views = "CREATE MATERIALIZED VIEW daily AS TABLE orders WITH NO DATA;"
    views += "CREATE MATERIALIZED VIEW yearly AS TABLE orders WITH NO DATA"
    filled = "SELECT matviewname FROM pg_matviews WHERE ispopulated ORDER BY 1"
    runs = [refresh("postgres", "data-only") for _ in range(3)]
    source, targets = runs[0].source, [run.target for run in runs]
    for database in source, *targets:
        database.run(views)
    source.run("REFRESH MATERIALIZED VIEW daily")
    dbsynth("clone", source.url, targets[0].url, "--data-only").ends()
    dbsynth("fit", source.url, tmp_path / "model").ends()
    dbsynth("sample", tmp_path / "model", targets[1].url, "--data-only").ends()
    dbsynth("seed", targets[2].url).ends()
    assert [target.rows(filled) for target in targets] == [[("daily",)]] * 2 + [[("daily",), ("yearly",)]]
    assert targets[0].value("SELECT count(*) FROM daily") == SIZES["orders"]

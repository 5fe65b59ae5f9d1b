"""Each command from end to end, on the demo's shop."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import dbsynth
from dbsynth.cli import main
from dbsynth.demo_shop import EXHIBITS, create, prepare
from dbsynth.errors import UsageError
from tests.commands.shops import contents, query

ROOT = Path(__file__).parents[2]
SHOP, CLONE = "dbsynth-demo/shop.sqlite", "dbsynth-demo/synthetic.sqlite"
BROKEN_RULES = """
    SELECT id FROM orders o
        WHERE total_cents IS NOT (SELECT sum(amount_cents) FROM order_lines WHERE order_id = o.id)
    UNION ALL SELECT order_id FROM order_lines WHERE amount_cents != quantity * unit_price_cents
    UNION ALL SELECT o.id FROM orders o JOIN addresses a ON a.id = address_id
        WHERE a.customer_id != o.customer_id
    UNION ALL SELECT o.id FROM orders o JOIN customers c ON c.id = customer_id WHERE placed_at < signed_up_at
"""


def run(*arguments, exits=0):
    result = CliRunner().invoke(main, [*arguments, *["--traceback"] * (not exits)])
    assert result.exit_code == exits, result.output
    return result


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shop():
    return prepare(Path("dbsynth-demo"))[0]


def test_the_shop_is_the_same_each_time_and_keeps_its_rules(shop):
    create(Path("again"))
    assert contents("again") == contents(shop)
    assert query(shop, "PRAGMA foreign_key_check") == query(shop, BROKEN_RULES) == []


def test_the_demo_shows_both_sides_and_writes_a_report(shop):
    Path("dbsynth.toml").write_text("not for the demo")
    output = run("demo", "--seed", "1").stdout
    assert all(text in output for text in (*EXHIBITS, "Real", "Synthetic", "report.html"))
    assert "<html" in Path("dbsynth-demo/report.html").read_text()
    assert query(CLONE, "PRAGMA foreign_key_check") == query(CLONE, BROKEN_RULES) == []
    emails = "SELECT email FROM customers UNION SELECT email FROM staff"
    assert not set(query(SHOP, emails)) & set(query(CLONE, emails))
    # An earlier report may be replaced.
    run("report", SHOP, CLONE, "--no-attack", "--config", "/dev/null", "--html", "dbsynth-demo/report.html")


def test_the_demo_leaves_other_files_alone():
    Path("shop.sqlite").write_text("mine")
    assert "already exists" in run("demo", ".", exits=2).stderr
    assert Path("shop.sqlite").read_text() == "mine"


def test_the_examples_in_the_help_run(shop):
    for name in "clone", "fit", "sample", "plan":
        (example,) = [
            e for e in re.findall(r"(?m)^ *dbsynth (.+)", main.commands[name].help) if "://" not in e
        ]
        output = run(*shlex.split(example)).stdout
    assert query("small.sqlite", "SELECT count(*) FROM customers") == [(150,)]
    assert query("dev.sqlite", "SELECT count(*) FROM customers") == [(200,)]
    assert output.endswith("\n\nWrote shop.toml\n")
    assert "[tables.order_lines]" in Path("shop.toml").read_text()


def test_fit_then_sample_is_clone(shop):
    summary = dbsynth.clone(shop, "cloned", seed=987654321)
    dbsynth.fit(shop, "model", seed=987654321)
    dbsynth.sample("model", "sampled", seed=987654321)
    assert contents("sampled") == contents("cloned")
    assert summary.rows == {name: len(rows) for name, rows in contents(shop).items()}
    assert "order_statuses" in summary.kept and "email" in summary.replaced["customers"]


def test_seed_fills_a_schema():
    query("app", "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE)")
    query("app", "CREATE TABLE posts (id INTEGER PRIMARY KEY, user_id INT NOT NULL REFERENCES users)")
    summary = json.loads(run("seed", "app", "--json", "--rows", "posts=250").stdout)
    assert summary["rows"] == {name: len(rows) for name, rows in contents("app").items()}
    assert summary["rows"] == {"users": 100, "posts": 250}


def test_a_written_plan_loads_back_and_is_never_overwritten(shop):
    first = run("plan", SHOP, "--json", "--seed", "1", "--write").stdout
    config = Path("dbsynth.toml")
    assert run("plan", SHOP, "--json", "--seed", "1").stdout == first
    config.write_text(edited := re.sub(r"(?m)^# ", "", config.read_text()))
    assert "order_lines" in run("plan", SHOP).stdout
    assert "never overwritten" in run("plan", SHOP, "--write", exits=2).stderr
    assert config.read_text() == edited


def test_the_config_in_the_manual_works(shop):
    manual = (ROOT / "docs/configuration.md").read_text()
    query(shop, "CREATE TABLE audit_log (entry TEXT)")
    Path("dbsynth.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", manual)[1])
    rows = dbsynth.clone(shop, "cloned").rows
    assert (rows["customers"], rows["reviews"], "audit_log" in rows) == (500, 0, False)
    assert query("cloned", "SELECT DISTINCT phone, newsletter FROM customers") == [("000", 0)]


def test_the_report_fails_a_plain_copy(shop):
    shutil.copy(shop, "copy")
    assert json.loads(run("report", SHOP, "copy", "--no-attack", "--json", exits=7).stdout)["passed"] is False


def test_mistakes_change_nothing(shop):
    shutil.copy(shop, "full")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    run("clone", SHOP, "full", exits=4)
    run("clone", SHOP, SHOP, "--replace", "shop.sqlite", exits=4)
    run("clone", "oracle://db.example/shop", "new", exits=2)
    run("fit", SHOP, "full", exits=2)
    run("sample", "full", "new", exits=6)
    run("report", SHOP, "full", "--html", SHOP, exits=2)
    with pytest.raises(UsageError, match="no option generator"):
        dbsynth.sample("model", "new", generator="tree")
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_the_compose_files_command_clones_its_database(new_database, monkeypatch):
    source = new_database("postgres", (ROOT / "docker/production.sql").read_text())
    target = new_database("postgres")
    monkeypatch.setenv("DBSYNTH_SOURCE", source.url)
    monkeypatch.setenv("DBSYNTH_TARGET", target.url)
    command = json.loads(re.search(r"command: (.*)", (ROOT / "docker/compose.yaml").read_text())[1])
    run(*(word.replace("staging", target.name) for word in command))
    assert target.value("SELECT count(*) FROM loans") == source.value("SELECT count(*) FROM loans")

"""Runs each example in a copy of its folder, as its reader would."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from passlib.hash import django_pbkdf2_sha256

from dbsynth import demo_shop
from tests.databases.scratch import Scratch

EXAMPLES = Path(__file__).parents[2] / "examples"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
PRODUCTION = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
INSERT INTO customers SELECT i, 'buyer' || i || '@firm.test' FROM n;
"""


@pytest.fixture
def run(tmp_path):
    def in_copy(example, command, status=0, **variables):
        if example:
            shutil.copytree(EXAMPLES / example, tmp_path, dirs_exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        environment = inherited | {"PATH": PATH} | variables
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return in_copy


@pytest.fixture
def file(tmp_path):
    return lambda name: Scratch("sqlite", str(tmp_path / name), name)


def line_after(path, start):
    return re.search(rf"{start}(.+)", (EXAMPLES / path).read_text())[1]


def test_cron_is_silent_until_a_refresh_fails(run, file, tmp_path):
    command = line_after("staging_refresh/crontab", r"\* \* \* ")
    file("production").run(PRODUCTION)
    file("staging").run("CREATE TABLE yesterday (id INT)")
    settings = tmp_path / "staging.env"
    settings.write_text("export DBSYNTH_SOURCE=sqlite:///production DBSYNTH_TARGET=sqlite:///staging")
    assert run("staging_refresh", command, HOME=str(tmp_path)) == ""
    assert json.loads((tmp_path / "refresh.json").read_text())["rows"] == {"customers": 60}
    assert file("staging").rows(
        "SELECT name FROM sqlite_master WHERE name IN ('customers', 'yesterday')"
    ) == [("customers",)]

    file("other").run("CREATE TABLE precious (id INT); INSERT INTO precious VALUES (1)")
    settings.write_text("export DBSYNTH_SOURCE=sqlite:///production DBSYNTH_TARGET=sqlite:///other")
    assert "error" in json.loads(run("staging_refresh", command, status=1, HOME=str(tmp_path)))
    assert file("other").value("SELECT id FROM precious") == 1


def test_the_workflow_refreshes_and_passes_its_report(run, file):
    file("production").run(PRODUCTION)
    urls = {"DBSYNTH_SOURCE": "sqlite:///production", "DBSYNTH_TARGET": "sqlite:///staging"}
    run("staging_refresh", line_after("staging_refresh/workflow.yml", "- run: "), **urls)
    assert file("staging").value("SELECT COUNT(*) FROM customers WHERE email NOT LIKE '%@firm.test'") == 60


def test_django_is_seeded_with_an_administrator(run, file):
    name, password = re.findall(
        r"(?:Log in as|Password:) (\S+)", run("django_seed", "python dev_database.py")
    )
    database = file("dev.sqlite")
    hashed = database.value(f"SELECT password FROM auth_user WHERE username = '{name}' AND is_superuser")
    assert django_pbkdf2_sha256.verify(password, hashed)
    sizes = {"auth_user": 40, "auth_group": 5, "django_session": 0}
    assert {table: database.value(f"SELECT COUNT(*) FROM {table}") for table in sizes} == sizes


def test_alembic_is_seeded_under_the_rows_of_its_migration(run, file):
    run("alembic_seed", "./dev_database.sh && ./dev_database.sh")
    database = file("dev.sqlite")
    assert database.rows("SELECT * FROM alembic_version") == [("0001",)]
    assert database.rows("SELECT name FROM plans ORDER BY id") == [("Free",), ("Team",), ("Business",)]
    assert database.value("SELECT COUNT(*) FROM customers JOIN plans p ON p.id = plan_id") == 50
    in_order = "created_at <= issued_at AND issued_at <= COALESCE(paid_at, issued_at)"
    joined = "invoices JOIN customers c ON c.id = customer_id"
    assert database.value(f"SELECT COUNT(*) FROM {joined} WHERE {in_order}") == 200


def test_the_pytest_fixture_serves_its_tests(run):
    assert "2 passed" in run("pytest_fixture", "pytest -q --basetemp=temporary")


def test_the_config_does_what_its_comments_say(run, file, tmp_path):
    demo_shop.prepare(tmp_path / "dbsynth-demo")
    shutil.copy(EXAMPLES / "dbsynth.toml", tmp_path)
    run(None, "dbsynth clone " + line_after("dbsynth.toml", "dbsynth clone "))
    staging = file("staging.sqlite")
    customers = "SELECT COUNT(*), SUM(newsletter), phone FROM customers GROUP BY phone"
    assert staging.rows(customers) == [(200, 0, "+1-202-555-0100")]
    assert staging.value("SELECT COUNT(*) FROM reviews") == 0
    email = "SELECT email FROM staff WHERE id = 1"
    assert staging.value(email) != file("dbsynth-demo/shop.sqlite").value(email)

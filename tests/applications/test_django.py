"""A real Django site runs on a clone, on a --data-only load and on a seeded database."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import dbsynth

DRIVE = Path(__file__).parent / "newsroom" / "drive.py"
MODELS = ("User", "Group", "Tag", "Story", "Review", "Photo", "Note")


@pytest.fixture
def site(monkeypatch):
    def drive(database, *arguments):
        monkeypatch.setenv("NEWSROOM_DATABASE", database.url)
        done = subprocess.run([sys.executable, DRIVE, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return drive


@pytest.fixture
def visit(site):
    """What the first account that a run prints finds in the admin, which must work throughout."""

    def as_administrator(database, summary):
        found = site(database, "visit", summary.accounts[0].split()[0], summary.password)
        assert found["pages"] == {model: [200, 200] for model in MODELS}
        assert found["saved"] == 1
        assert found["published_early"] == 0
        return found

    return as_administrator


def assert_like_production(found):
    assert found["rows"] == dict(zip(MODELS, (30, 1, 8, 120, 40, 60, 120), strict=True))
    assert found["statuses"] == ["draft", "live", "spiked"]
    assert set(found["stars"]) <= {1, 2, 3, 4, 5}
    assert found["notes_about"] == ["Photo", "Story"]
    assert found["editor_rights"] == ["add_story", "change_story", "delete_story", "view_story"]
    assert not [name for name in found["usernames"] if name.startswith(("chief", "writer"))]


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "mysql"])
def test_the_site_runs_on_a_clone(engine, new_database, site, visit):
    production, staging = new_database(engine), new_database(engine)
    site(production, "populate", "30")
    assert_like_production(visit(staging, dbsynth.clone(production.url, staging.url, login=True, seed=1)))


def test_the_site_runs_on_rows_loaded_after_its_own_migrations(new_database, site, visit):
    production, staging = new_database("sqlite"), new_database("postgres")
    site(production, "populate", "30")
    site(staging, "migrate")
    summary = dbsynth.clone(production.url, staging.url, data_only=True, login=True, seed=1)
    assert_like_production(visit(staging, summary))


def test_the_only_user_of_a_site_can_log_in_to_its_clone(new_database, site, visit):
    production, staging = new_database("sqlite"), new_database("sqlite")
    site(production, "populate", "1")
    found = visit(staging, dbsynth.clone(production.url, staging.url, login=True, seed=1))
    assert found["rows"]["User"] == 1


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_site_runs_on_a_seeded_database(engine, new_database, site, visit):
    database = new_database(engine)
    site(database, "migrate")
    found = visit(database, dbsynth.seed(database.url, rows=20, seed=1, config={"login": True}))
    assert found["rows"] == dict.fromkeys(MODELS, 20)
    assert "NoneType" not in found["notes_about"]

"""Fixtures that run one test against every engine."""

import os
import signal

import pytest

from tests.databases import servers
from tests.databases.scratch import ENGINES, Scratch


def pytest_addoption(parser):
    parser.addoption("--all-engines", action="store_true", help="fail, rather than skip, without a server")


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and the tests that send it would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure():
    servers.running.close()


@pytest.fixture(autouse=True)
def no_real_databases(monkeypatch):
    """A developer's own databases must never stand in for an argument that a test leaves out."""
    for name in os.environ.keys() & {"DBSYNTH_SOURCE", "DBSYNTH_TARGET"}:
        monkeypatch.delenv(name)


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def new_database(request, tmp_path):
    """`new_database(engine, sql="")` makes a database that is dropped after the test."""
    made = []

    def make(engine, sql=""):
        if engine != "sqlite" and not servers.server_url(engine):
            give_up = pytest.fail if request.config.getoption("--all-engines") else pytest.skip
            give_up(f"no {engine} server: install one, or set DBSYNTH_TEST_{engine.upper()}")
        made.append(Scratch.create(engine, tmp_path))
        if sql:
            made[-1].run(sql)
        return made[-1]

    yield make
    for database in made:
        database.drop()

"""Fixtures that run one test against every engine."""

import pytest

from tests.databases.scratch import ENGINES, Scratch, server_url


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def new_database(tmp_path):
    """`new_database(engine, sql="")` makes a database that is dropped after the test."""
    made = []

    def make(engine, sql=""):
        if engine != "sqlite" and not server_url(engine):
            pytest.skip(f"no {engine} server: install one, or set DBSYNTH_TEST_{engine.upper()}")
        made.append(Scratch.create(engine, tmp_path))
        if sql:
            made[-1].run(sql)
        return made[-1]

    yield make
    for database in made:
        database.drop()

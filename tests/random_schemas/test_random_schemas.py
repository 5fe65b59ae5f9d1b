"""Random schemas with data are cloned on each engine, and the engine judges the result.

RANDOM_SCHEMAS=300 RANDOM_SCHEMAS_FROM=0 pytest tests/random_schemas -k postgres
"""

import os
import random
import zipfile

import pytest

import dbsynth
from dbsynth.errors import ConstraintError
from tests.random_schemas import checks
from tests.random_schemas.schemas import draw_schema
from tests.random_schemas.sources import Unfillable, build

FIRST = int(os.environ.get("RANDOM_SCHEMAS_FROM", 0))
COUNT = int(os.environ.get("RANDOM_SCHEMAS", 6))
SEEDED_ROWS = 20


class Case:
    def __init__(self, engine, seed, new_database, folder):
        self.seed, self.folder, self.new_database = seed, folder, lambda: new_database(engine)
        rng = random.Random(f"{engine} {seed}")
        while True:
            self.tables, self.source = draw_schema(rng, engine), self.new_database()
            try:
                self.markers = build(self.source, self.tables, rng)
                break
            except Unfillable:
                continue
        assert checks.broken_constraints(self.source, self.tables) == [], "the source is not valid"
        self.sizes = checks.sizes(self.source, self.tables)
        self.schema = checks.schema_of(self.source, self.tables)

    def empty_schema(self):
        target = self.new_database()
        build(target, self.tables)
        return target

    def secrets(self, summary):
        return [marker for marker, table in self.markers.items() if table.name not in summary.kept]

    def check(self, target, summary, wanted=None):
        assert checks.schema_of(target, self.tables) == self.schema
        assert checks.broken_constraints(target, self.tables) == []
        assert checks.found_markers(self.secrets(summary), checks.contents(target, self.tables)) == []
        for table in self.tables:
            is_kept = table.name in summary.kept
            assert not is_kept or table.vocabulary or any(link.parent.vocabulary for link in table.links)
        sizes = checks.sizes(target, self.tables)
        for name, size in (self.sizes if wanted is None else wanted).items():
            assert checks.about(sizes[name], size), (
                f"{name} has {sizes[name]} rows, not {size}: {summary.notes}"
            )
        return sizes

    def check_resized(self, target, summary, wanted):
        """A table may miss the size asked for if its keys leave no choice, and the summary says so."""
        said = " ".join(summary.notes)
        wanted = {
            name: size for name, size in wanted.items() if name not in summary.kept and name not in said
        }
        return self.check(target, summary, wanted)


def plain(case):
    target = case.new_database()
    case.check(target, dbsynth.clone(case.source.url, target.url, seed=case.seed))


def through_a_model_file(case):
    model, target = case.folder / "model.dbsynth", case.new_database()
    secrets = case.secrets(dbsynth.fit(case.source.url, model, seed=case.seed))
    with zipfile.ZipFile(model) as archive:
        text = repr([archive.read(name) for name in archive.namelist()]).lower()
    assert checks.found_markers(secrets, text) == []
    case.check(target, dbsynth.sample(model, target.url, seed=case.seed + 1))


def data_only(case):
    target = case.empty_schema()
    case.check(target, dbsynth.clone(case.source.url, target.url, seed=case.seed + 1, data_only=True))


def scaled(case, scale):
    target = case.new_database()
    try:
        summary = dbsynth.clone(case.source.url, target.url, seed=case.seed, scale=scale)
    except ConstraintError:
        return
    sizes = case.check_resized(target, summary, {name: size * scale for name, size in case.sizes.items()})
    assert [name for name, size in case.sizes.items() if size and not sizes[name]] == []


def smaller(case):
    scaled(case, 0.05)


def larger(case):
    scaled(case, 3)


def seeded(case):
    target = case.empty_schema()
    try:
        summary = dbsynth.seed(target.url, rows=SEEDED_ROWS, seed=case.seed)
    except ConstraintError:
        assert not any(checks.sizes(target, case.tables).values())
        return
    assert all(case.check(target, summary, {}).values())


VARIANTS = (through_a_model_file, data_only, smaller, larger, seeded, None, None, None)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_schema_clones(engine, seed, new_database, tmp_path):
    case = Case(engine, seed, new_database, tmp_path)
    plain(case)
    if variant := VARIANTS[seed % len(VARIANTS)]:
        variant(case)

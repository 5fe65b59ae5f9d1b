"""Moves real rows through a Source and a Build, with nothing learned in between."""

import pyarrow as pa

from dbsynth.databases import open_source, open_target
from dbsynth.progress import Progress


def snapshot(database):
    """The schema, the definition and the rows of every table."""
    with open_source(database.url) as source:
        schema = source.reflect()
        rows = {name: source.read(table) for name, table in schema.tables.items()}
        return schema, source.definition(schema), rows


def load(build, rows, after_load=()):
    sizes = {name: len(table) for name, table in rows.items()}
    build.load({name: [table] for name, table in rows.items()}, sizes, after_load, Progress())


def copy(source, target, replace=None, after_load=()):
    """Returns the build's notes."""
    schema, definition, rows = snapshot(source)
    with open_target(target.url, replace=replace) as opened:
        opened.check(None)
        with opened.build(schema, definition) as build:
            for name, table in build.schema.tables.items():
                assert build.violations(table, rows[name]) == {}
            load(build, rows, after_load)
            return build.notes


def text(**columns):
    """An Arrow table of the values as text."""
    return pa.table(
        {
            name: pa.array([v if v is None else str(v) for v in values], pa.string())
            for name, values in columns.items()
        }
    )

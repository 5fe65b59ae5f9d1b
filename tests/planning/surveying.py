"""Small databases for the survey's tests."""

import random
import sqlite3
from contextlib import closing

from dbsynth.config import Config
from dbsynth.databases import open_source
from dbsynth.planning.selection import select
from dbsynth.planning.survey import survey
from dbsynth.progress import Progress


def database(folder, tables):
    """A SQLite file from `{"orders (id INTEGER PRIMARY KEY, ...)": rows}`."""
    path = folder / "source.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        for definition, rows in tables.items():
            connection.execute(f"CREATE TABLE {definition}")
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                connection.executemany(f"INSERT INTO {definition.split(' (')[0]} VALUES ({marks})", rows)
    return str(path)


def reflected(url):
    with open_source(url) as source:
        return source.reflect()


def surveyed(url, **settings):
    config = Config(**settings)
    with open_source(url) as source:
        return survey(source, select(source.reflect(), config), config, Progress())


def links_of(structure):
    return {link.name: link for table in structure.tables.values() for link in table.links}


def uses(structure, table):
    return [(link.columns[-1], link.use) for link in structure.tables[table].links]


def picks(values, count, seed=0):
    return random.Random(seed).choices(list(values), k=count)


def numbered(*columns):
    return [(number, *row) for number, row in enumerate(zip(*columns, strict=True), 1)]


def keys(count):
    return [(number,) for number in range(1, count + 1)]

"""Builds a drawn schema in a database, with the rows that its engine accepts."""

import sqlite3
import string
from contextlib import closing

import psycopg2
import pymysql

from tests.random_schemas.tables import listed
from tests.random_schemas.values import POSTGRES_PREAMBLE, literal

REFUSALS = (sqlite3.IntegrityError, psycopg2.IntegrityError, psycopg2.DataError, pymysql.DatabaseError)
TRIES_PER_ROW = 3
# MySQL is strict about everything but zero dates, which old databases hold.
SETUP = {"sqlite": "PRAGMA synchronous = OFF", "postgres": "SET synchronous_commit = off"}
MYSQL_SETUP = "SET foreign_key_checks = 0, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'"


class Unfillable(Exception):
    """A NOT NULL key closes a cycle at a table that got no rows, so the source itself is not valid."""


def build(database, tables, rng=None):
    """Creates the tables and, given `rng`, fills them. Returns the planted markers, each with its table."""
    engine, markers = database.engine, {}
    with closing(database.connect()) as connection:
        cursor = connection.cursor()
        cursor.execute(SETUP.get(engine, MYSQL_SETUP))
        if engine == "postgres":
            for statement in POSTGRES_PREAMBLE.split(";")[:-1]:
                if _is_needed(statement, tables):
                    cursor.execute(statement)
        for number, table in enumerate(tables):
            for statement in table.create(number):
                cursor.execute(statement)
        if rng:
            # Postgres would give up a whole transaction for one refused row.
            cursor.execute("SELECT 1" if engine == "postgres" else "BEGIN")
            for table in tables:
                _fill(cursor, table, rng, markers)
            _close_cycles(cursor, tables, rng)
            cursor.execute("COMMIT")
        if engine == "postgres":
            for table in tables:
                for link in table.links:
                    cursor.execute(f"ALTER TABLE {table} ADD {link.sql()}")
    return markers


def _is_needed(statement, tables):
    name = statement.split()[2].replace("btree_gist", "gist")
    return any(name in table.create(0)[0] for table in tables)


def _fill(cursor, table, rng, markers):
    columns = [column for column in table.columns if not column.generated]
    overriding = "OVERRIDING SYSTEM VALUE" if table.engine == "postgres" else ""
    unmarked = [column for column in columns if column.type.plant and column.nulls != 1]
    for _ in range(table.size * TRIES_PER_ROW):
        if len(table.rows) == table.size:
            break
        row, planted = {column: column.draw(rng) for column in columns if not column.origin}, None
        if unmarked and rng.random() < 0.3:
            planted = "zq" + "".join(rng.choices(string.ascii_lowercase, k=10))
            column = unmarked.pop()
            row[column] = column.type.plant(planted)
        if not _choose_parents(table, row, rng):
            continue
        values = listed(literal(row[column], table.engine) for column in columns)
        try:
            cursor.execute(f"INSERT INTO {table} ({listed(columns)}) {overriding} VALUES ({values})")
        except REFUSALS:
            continue
        table.rows.append(row)
        if planted:
            markers[planted] = table


def _choose_parents(table, row, rng):
    outer = [link for link in table.links if link.parent is not table]
    if not all(_choose(link, link.parent.rows, row, rng) for link in outer):
        return False
    for fix in table.fixes:
        fix(row)
    inner = [link for link in table.links if link.parent is table]
    # Under NOT NULL, a root is its own parent.
    return all(_choose(link, table.rows + [row] * (link.nulls is None), row, rng) for link in inner)


def _choose(link, parents, row, rng):
    pairs = list(zip(link.columns, link.key, strict=True))
    open_pairs = [(column, key) for column, key in pairs if column not in row]
    if link.late:
        row.update({c: None if link.nulls else key.root.type.draw(rng) for c, key in open_pairs})
        return True
    for column, key in pairs:
        parents = [p for p in parents if p[key] is not None and row.get(column, p[key]) == p[key]]
    parent = parents[int(rng.random() ** link.skew * len(parents))] if parents else {}
    row.update({column: parent.get(key) for column, key in open_pairs})
    if link.nulls and rng.random() < link.nulls:
        partly = rng.random() < 0.2
        row.update({column: None for column, _ in open_pairs[-1 if partly else 0 :]})
    return bool(parent) or link.nulls is not None


def _close_cycles(cursor, tables, rng):
    for table in tables:
        for link in [link for link in table.links if link.late]:
            parents = [row for row in link.parent.rows if all(row[key] is not None for key in link.key)]
            if not parents and link.nulls is None and table.rows:
                raise Unfillable
            for number, row in enumerate(table.rows if parents else ()):
                if link.nulls and rng.random() < link.nulls:
                    continue
                # Under NOT NULL the first update reaches every row, since some have no key to be found by.
                found = [f"{column} = {literal(row[column], table.engine)}" for column in table.keys[0]]
                where = "" if number == 0 and not link.nulls else f"WHERE {' AND '.join(found)}"
                parent = rng.choice(parents)
                pairs = zip(link.columns, link.key, strict=True)
                changes = listed(f"{column} = {literal(parent[key], table.engine)}" for column, key in pairs)
                cursor.execute(f"UPDATE {table} SET {changes} {where}")

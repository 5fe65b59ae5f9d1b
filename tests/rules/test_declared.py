import re
import subprocess
import sys

import pytest

from dbsynth.rules.declared import comparisons, limits
from dbsynth.schema import Check, Column, ColumnType, Kind, Limits, Table, Unique

TYPES = {
    "n": ColumnType(Kind.INTEGER),
    "m": ColumnType(Kind.INTEGER),
    "price": ColumnType(Kind.DECIMAL, scale=2),
    "t": ColumnType(Kind.TEXT),
    "day": ColumnType(Kind.DATE),
    "seen": ColumnType(Kind.TIMESTAMP, zoned=True),
    "flag": ColumnType(Kind.BOOLEAN),
    "span": ColumnType(Kind.INTERVAL),
}


def table(*checks, defaults=None, uniques=()):
    columns = tuple(Column(name, type, default=(defaults or {}).get(name)) for name, type in TYPES.items())
    return Table("x", ("x",), columns, uniques, tuple(Check(sql, sql, ()) for sql in checks))


def listed(*values):
    return Limits(allowed=values, literals=values)


@pytest.mark.parametrize(
    ("dialect", "sql", "name", "expected"),
    [
        ("sqlite", "[N] BETWEEN 1 AND 5", "n", Limits("1", "5")),
        ("sqlite", "0 < n AND n < 10 AND n <= 20", "n", Limits("0", "10", True, True)),
        ("sqlite", "n >= 0.5", "n", Limits("1")),
        ("sqlite", "NOT (n < 0 OR n > 9)", "n", Limits("0", "9")),
        ("sqlite", "n NOT BETWEEN 1 AND 5", "n", Limits()),
        ("sqlite", "abs(n) <= 90", "n", Limits("-90", "90")),
        ("sqlite", "n IS NULL OR n > 3", "n", Limits("3", above_minimum=True)),
        ("sqlite", "n > 0 OR m > 0", "n", Limits()),
        ("sqlite", "n = -1 OR n BETWEEN 5 AND 7", "n", Limits("-1", "7", literals=("-1",))),
        ("sqlite", "t = 'a' OR t = \"b\" OR t IS NULL", "t", listed("a", "b")),
        ("sqlite", "t NOT IN ('', 'x')", "t", Limits(forbidden=("", "x"))),
        ("sqlite", "length(t) BETWEEN 2 AND 8", "t", Limits(shortest=2, longest=8)),
        ("sqlite", "length(trim(t)) > 0", "t", Limits(shortest=1)),
        ("sqlite", "t NOTNULL AND json_valid(t)", "t", Limits(required=True, json=True)),
        ("sqlite", "t IS NOT NULL OR n IS NOT NULL", "t", Limits()),
        ("sqlite", "t <> 'air' OR n >= 50", "t", Limits(literals=("air",))),
        ("sqlite", "this is (not SQL", "t", Limits()),
        ("postgres", "(price > (0)::numeric)", "price", Limits("0.00", above_minimum=True)),
        ("postgres", "(n >= '-5'::integer)", "n", Limits("-5")),
        (
            "postgres",
            "((t)::text = ANY ((ARRAY['a'::character varying, 'b''s'])::text[]))",
            "t",
            listed("a", "b's"),
        ),
        ("postgres", "t = ANY ('{a,\"b c\"}'::text[])", "t", listed("a", "b c")),
        ("postgres", "n <> ALL (ARRAY[1, 2])", "n", Limits(forbidden=("1", "2"))),
        ("postgres", "n <> ANY (ARRAY[1, 2])", "n", Limits()),
        ("postgres", "(n)::text > '5'", "n", Limits()),
        ("postgres", "t IS NOT NULL", "t", Limits(required=True)),
        ("postgres", "flag", "flag", Limits(allowed=("1",))),
        ("postgres", "span > '00:00:00'::interval", "span", Limits("PT0H0M0S", above_minimum=True)),
        ("postgres", "seen >= '2020-01-01 02:00:00+02'::timestamptz", "seen", Limits("2020-01-01 00:00:00")),
        (
            "postgres",
            "(day IS NOT NULL AND day >= '2021-01-01'::date AND day < '2022-01-01'::date)"
            " OR (day IS NOT NULL AND day >= '2020-01-01'::date AND day < '2021-01-01'::date)",
            "day",
            Limits("2020-01-01", "2022-01-01", below_maximum=True, required=True),
        ),
        ("mysql", "(`t` in (_utf8mb4'a',_latin1'b'))", "t", listed("a", "b")),
        ("mysql", "(`n` >= -(1))", "n", Limits("-1")),
        ("mysql", "char_length(`t`) = 3", "t", Limits(shortest=3, longest=3)),
    ],
)
def test_limits(dialect, sql, name, expected):
    assert limits(table(sql), dialect)[name] == expected


@pytest.mark.parametrize(
    ("dialect", "sql", "passes", "fails"),
    [
        ("postgres", "t ~ '^[[:upper:]]{2}-\\d$'::text", "AB-1", "ab-1"),
        ("postgres", "t ~* '^ab$'", "AB", "abc"),
        ("postgres", "t ~~ '%@_.x'::text", "me@a.x", "me@abx"),
        ("postgres", "t ~ similar_to_escape('(a|b)_.%'::text)", "b1.zz", "b1zzz"),
        ("postgres", "t !~ '[^a-z]'", "abc", "ab1"),
        ("postgres", "t = '' OR t ~ '^x'", "", "y"),
        ("mysql", "regexp_like(`t`,_utf8mb4'^\\\\d+$')", "12", "d"),
        ("sqlite", "t LIKE '5!%%' ESCAPE '!'", "5% off", "50"),
        ("sqlite", "t GLOB '[A-C]?.*'", "B1.x", "D1.x"),
        ("sqlite", "t NOT GLOB '*[^0-9]*'", "042", "4a"),
        ("sqlite", "t LIKE '%a%' OR t LIKE '%b%'", "xbx", "xx"),
    ],
)
def test_patterns(dialect, sql, passes, fails):
    pattern = limits(table(sql), dialect)["t"].pattern
    assert re.search(pattern, passes)
    assert not re.search(pattern, fails)


def test_several_checks_narrow_one_another():
    found = limits(table("n IN (1, 2, 3, 4)", "n <> 2", "n < 4"), "sqlite")["n"]
    assert found.allowed == ("1", "3")


def test_a_long_list_of_partitions():
    sql = " OR ".join(f"(n >= {start} AND n < {start + 1})" for start in range(2000))
    assert limits(table(sql), "postgres")["n"] == Limits("0", "2000", below_maximum=True)


@pytest.mark.parametrize(
    ("dialect", "name", "sql", "expected"),
    [
        ("postgres", "t", "'it''s'::character varying", "it's"),
        ("postgres", "t", "''::text", ""),
        ("postgres", "flag", "false", "0"),
        ("postgres", "n", "nextval('x_n_seq'::regclass)", None),
        ("postgres", "n", "(- 3)", "-3"),
        ("postgres", "day", "('now'::text)::date", None),
        ("postgres", "seen", "(now() + '1 day'::interval)", None),
        ("mysql", "flag", "b'1'", "1"),
        ("mysql", "t", "_utf8mb4'a\\'b'", "a'b"),
        ("sqlite", "price", "5", "5.00"),
        ("sqlite", "t", "date('now')", None),
    ],
)
def test_defaults(dialect, name, sql, expected):
    assert limits(table(defaults={name: sql}), dialect)[name].default == expected


def test_a_partial_index_gives_literals_and_no_limits():
    unique = Unique("one_open", ("n",), where="t = 'open'")
    assert limits(table(uniques=(unique,)), "sqlite")["t"] == Limits(literals=("open",))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("n < m", [("n", "m", True)]),
        ("n >= m AND m > 0", [("m", "n", False)]),
        ("m IS NULL OR n <= m", [("n", "m", False)]),
        ("(n IS NULL AND m IS NULL) OR (n IS NOT NULL AND m > n)", [("n", "m", True)]),
        ("NOT (n > m)", [("n", "m", False)]),
        ("price BETWEEN n AND m", [("n", "price", False), ("price", "m", False)]),
        ("t IS NULL OR n < m", []),
        ("flag OR n < m", []),
        ("n + 1 < m", []),
    ],
)
def test_comparisons(sql, expected):
    assert comparisons(table(sql), "postgres") == expected


def test_plain_tables_do_not_import_the_parser():
    script = """
import sys
from dbsynth.rules.declared import comparisons, limits
from dbsynth.schema import *
table = Table("x", ("x",), (Column("n", ColumnType(Kind.INTEGER), default="5"),))
assert limits(table, "sqlite")["n"].default == "5" and not comparisons(table, "sqlite")
assert "sqlglot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)

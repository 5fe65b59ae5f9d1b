import ipaddress
import re
import uuid
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from dbsynth.schema import ColumnType, Kind, Limits
from tests.codecs.columns import any_tokens, decode, field_of, fit, held, invent, round_trip, text

INTEGER = ColumnType(Kind.INTEGER, minimum=str(-(2**31)), maximum=str(2**31 - 1))
TEXT = ColumnType(Kind.TEXT)
STAMP = ColumnType(Kind.TIMESTAMP, zoned=True)
PAIR = ColumnType(Kind.COMPOSITE, fields=(("size", INTEGER), ("label", TEXT)))
INTEGER_RANGE = ColumnType(Kind.RANGE, element=INTEGER)


def array(element):
    return ColumnType(Kind.ARRAY, element=element)


def named(kind, name, **options):
    return ColumnType(kind, name, **options)


# Each type, and SQL that makes a value of it from the row number n.
POSTGRES = {
    "int[]": (
        array(INTEGER),
        "CASE n % 3 WHEN 0 THEN '{}' WHEN 1 THEN ARRAY[n, NULL] ELSE '[0:1]={1,2}' END",
    ),
    "int[][]": (array(INTEGER), "array_fill(n, ARRAY[1 + n % 3, 2, 3])"),
    "text[]": (array(TEXT), r"""ARRAY['a,b', '', 'NULL', 'q"\', ' x' || n]"""),
    "bool[]": (array(ColumnType(Kind.BOOLEAN)), "ARRAY[n % 2 = 0]"),
    "jsonb[]": (array(ColumnType(Kind.JSON)), "ARRAY[jsonb_build_object('a b', n)]"),
    "box[]": (array(named(Kind.GEOMETRY, "box")), "ARRAY[box(point(n, n)), box(point(1, n))]"),
    "bytea[]": (array(ColumnType(Kind.BINARY)), "ARRAY[int4send(n)]"),
    "pair": (PAIR, r"""ROW(nullif(n % 9, 0), (ARRAY['a "b", \', '', NULL])[1 + n % 3])"""),
    "pair[]": (array(PAIR), "ARRAY[ROW(n, 'a b')::pair]"),
    "int4range": (INTEGER_RANGE, "int4range(nullif(n % 7, 0), nullif(n % 7 + n % 5, 3))"),
    "numrange": (ColumnType(Kind.RANGE, element=ColumnType(Kind.DECIMAL)), "numrange(n / 8.0, n, '(]')"),
    "daterange": (
        ColumnType(Kind.RANGE, element=ColumnType(Kind.DATE)),
        "daterange(current_date - n, 'infinity')",
    ),
    "tstzrange": (
        ColumnType(Kind.RANGE, element=STAMP),
        "tstzrange(to_timestamp(n * 9e5), to_timestamp(n * 1e6))",
    ),
    "int4multirange": (
        ColumnType(Kind.MULTIRANGE, element=INTEGER_RANGE),
        "int4multirange(int4range(n, n + 2), int4range(n + n % 5, n + 9))",
    ),
    "hstore": (ColumnType(Kind.MAP), r"""hstore(ARRAY['k"', 'k' || n], ARRAY['\', NULL])"""),
    "interval": (
        ColumnType(Kind.INTERVAL),
        "make_interval(months => n % 14, days => -n % 3, secs => n / 8.0)",
    ),
    "timetz": (ColumnType(Kind.TIME, zoned=True), "'22:00+05:30'::timetz + n * interval '77.7 s'"),
    "real": (ColumnType(Kind.FLOAT, precision=32), "10 ^ (n % 75 - 37)"),
    "float8": (ColumnType(Kind.FLOAT, precision=64), "1.1::float8 ^ (n * 120 - 7200)"),
    "numeric(60, 30)": (ColumnType(Kind.DECIMAL, precision=60, scale=30), "n * 1e27 / 7"),
    "inet": (named(Kind.NETWORK, "inet"), "(ARRAY['8.8.0.0/20', '2a00::'])[1 + n % 2]::inet + n"),
    "cidr": (named(Kind.NETWORK, "cidr"), "(ARRAY['8.0.0.0/9', '2a00::/27', '0.0.0.0/0'])[1 + n % 3]"),
    "macaddr8": (named(Kind.NETWORK, "macaddr8"), "left(md5(n::text), 16)"),
    "bit(6)": (ColumnType(Kind.BITS, length=6, fixed=True), "n"),
    "varbit(9)": (ColumnType(Kind.BITS, length=9), "repeat('1', n % 10)"),
    "point": (named(Kind.GEOMETRY, "point"), "point(n, -n)"),
    "line": (named(Kind.GEOMETRY, "line"), "line(point(0, 1), point(1, n))"),
    "lseg": (named(Kind.GEOMETRY, "lseg"), "lseg(point(0, 1), point(1, n))"),
    "path": (named(Kind.GEOMETRY, "path"), "polygon(circle(point(n, n), 1))"),
    "polygon": (named(Kind.GEOMETRY, "polygon"), "circle(point(n, n), 1)"),
    "circle": (named(Kind.GEOMETRY, "circle"), "circle(point(n, n), 1)"),
    "pg_lsn": (ColumnType(Kind.UNKNOWN, example="0/0"), "'0/' || n"),
}


def drawn_every_way(kind, values):
    """Values for random tokens and attempts, learned from many rows, from two and from none."""
    for source in (values, values[:2], []):
        codec = fit(field_of(kind, nullable=False), source)
        codec.encode(text([*values, None]))
        assert decode(codec, any_tokens(codec, 0)) == []
        for attempt in (0, 3, 30):
            yield from decode(codec, any_tokens(codec, 60), attempt)


def test_postgres_accepts_whatever_the_codecs_draw(new_database):
    database = new_database("postgres", "CREATE EXTENSION hstore; CREATE TYPE pair AS (size int, label text)")
    with closing(database.connect()) as connection, connection.cursor() as cursor:
        cursor.execute("SET intervalstyle = iso_8601; SET timezone = UTC")
        for name, (kind, sql) in POSTGRES.items():
            cursor.execute(f"SELECT ({sql})::{name}::text FROM generate_series(1, 120) n")
            drawn = list(drawn_every_way(kind, [value for (value,) in cursor.fetchall()]))
            cursor.execute(f"SELECT count(value::{name}) FROM unnest(%s::text[]) value", [drawn])
            assert cursor.fetchone() == (len(drawn),), name


def test_mysql_accepts_well_known_text(new_database):
    database = new_database("mysql")
    figures = {
        "point": "POINT({n} 1)",
        "multipolygon": "MULTIPOLYGON((({n} 1,89 1,89 2,{n} 1)))",
        "geomcollection": "GEOMETRYCOLLECTION(POINT(1 {n}))",
    }
    for name, figure in figures.items():
        drawn = drawn_every_way(
            named(Kind.GEOMETRY, name, spatial=True), [figure.format(n=n) for n in range(90)]
        )
        shapes = " UNION ".join(f"SELECT ST_GeomFromText('{value}', 4326) g" for value in list(drawn)[::9])
        sql = f"SELECT DISTINCT ST_GeometryType(g), ST_IsValid(g) FROM ({shapes}) shapes"
        assert database.rows(sql) == [(name.upper(), 1)]


def test_arrays_keep_awkward_elements_and_drop_personal_ones():
    values = ['{"a,b","{c}"}', '{"q\\"\\\\","NULL",NULL}', "{}", None] * 20
    assert round_trip(field_of(array(TEXT)), values) == values
    mails = [f"{{m{n}@example.com,grimsdyke@example.com}}" for n in range(50)]
    drawn = round_trip(field_of(array(TEXT)), mails)
    assert all(value.count("@") == 2 for value in drawn)
    assert "grimsdyke" not in str(drawn) + held(fit(field_of(array(TEXT)), mails))


def test_arrays_keep_their_dimensions():
    values = ["{{1,2,3},{4,5,6}}"] * 30
    assert all(
        re.fullmatch(r"\{\{\d,\d,\d\},\{\d,\d,\d\}\}", v)
        for v in round_trip(field_of(array(INTEGER)), values)
    )


def test_sets_held_in_arrays_repeat_nothing():
    rng = np.random.default_rng(0)
    values = ["{" + ",".join(rng.permutation(list("abcdefgh"))[: n % 7]) + "}" for n in range(200)]
    assert all(
        len(set(v[1:-1].split(","))) == v.count(",") + 1 for v in round_trip(field_of(array(TEXT)), values)
    )


def test_composites_keep_their_fields():
    values = ['(1,"a b")', '(,"")', "(2,)", None] * 10
    assert round_trip(field_of(PAIR), values) == values


def test_ranges_keep_their_forms():
    values = ["[1,5)", "[7,)", "(,3)", "empty", "(,)", None] * 10
    assert round_trip(field_of(INTEGER_RANGE), values) == values


def test_refused_ranges_find_room():
    codec = fit(field_of(INTEGER_RANGE, nullable=False), [f"[{n * 100},{n * 100 + 80})" for n in range(100)])
    taken = []
    for attempt in range(40):
        for value in decode(codec, any_tokens(codec, 100 - len(taken), attempt), attempt, attempt):
            low, high = map(int, value[1:-1].split(","))
            if all(high <= start or low >= stop for start, stop in taken):
                taken.append((low, high))
    assert len(taken) == 100 and np.mean([high - low for low, high in taken]) > 40


@pytest.mark.parametrize(("kind", "version"), [(Kind.UUID, 7), (Kind.TEXT, 4)])
def test_uuids_are_new_and_of_the_same_version(kind, version):
    values = [f"{n:08x}-0000-{version}000-8000-000000000000" for n in range(100)]
    drawn = round_trip(field_of(kind), values)
    assert {uuid.UUID(value).version for value in drawn} == {version} and len({*drawn, *values}) == 200
    assert version != 7 or all(old < new for old, new in pairwise(drawn))


def test_repeating_uuids_keep_their_cardinality():
    values = [uuid.UUID(int=n % 8, version=4) for n in range(400)]
    drawn = set(round_trip(field_of(Kind.UUID), values))
    assert len(drawn) == 8 and not drawn & set(map(str, values))


def test_addresses_lead_nowhere():
    drawn = round_trip(
        field_of(Kind.NETWORK, name="inet"), [f"8.8.8.{n}" if n % 4 else f"2a00::{n}" for n in range(200)]
    )
    addresses = list(map(ipaddress.ip_address, drawn))
    assert not any(address.is_global for address in addresses) and {a.version for a in addresses} == {4, 6}


def test_blobs_are_noise_of_like_length():
    drawn = round_trip(field_of(Kind.BINARY), ["\\x" + f"{n:02x}" * 40 for n in range(50)])
    assert {len(value) for value in drawn} == {82} and all(len(set(value)) > 10 for value in drawn)
    keys = invent(field_of(Kind.BINARY, length=16, fixed=True, unique=True))
    assert {len(key) for key in keys} == {34} and len(set(keys)) == len(keys)


def test_vectors_have_unit_length():
    drawn = invent(field_of(Kind.VECTOR, name="vector", length=5, nullable=False))
    norms = np.linalg.norm(np.array([value[1:-1].split(",") for value in drawn], float), axis=1)
    assert norms == pytest.approx(1, abs=0.001)
    sparse = invent(field_of(Kind.VECTOR, name="sparsevec", length=100, nullable=False))
    assert all(re.fullmatch(r"\{(\d+:-?[\d.]+,?){8}\}/100", value) for value in sparse)


def test_an_unknown_type_gets_its_default_or_null():
    assert set(round_trip(field_of(Kind.UNKNOWN), ["odd"] * 9)) == {None}
    assert set(round_trip(field_of(Kind.UNKNOWN, limits=Limits(default="a.b")), ["odd"] * 9)) == {"a.b"}

"""The column types of each engine, with a way to draw a value of each."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

WORDS = "amber birch cedar delta ember fjord grove heath inlet jetty knoll ledge marsh north oasis".split()  # noqa: SIM905
FIRST = ("Anna", "Bruno", "Chiara", "Dmitri", "Élodie", "Farid", "Greta", "Hugo", "Inès", "Jonas")
LAST = ("Albrecht", "Bianchi", "Costa", "Dubois", "Eriksen", "Fischer", "O'Neill", "Müller")
AWKWARD = ("", " ", "NULL", "\\N", "a\tb", "two\nlines", 'say "hi"', "back\\slash", "50%", "é", "x ", "{a,b}")
UNICODE = ("東京", "Łódź", "привет", "🙂 ok", "مرحبا", "ß", "İ")


class Sql(str):
    """An expression, to be written without quotes."""


@dataclass(frozen=True)
class Type:
    sql: str
    family: str
    draw: Callable
    indexable: bool = True
    plant: Callable | None = None  # wraps a marker as a value of this type


def integer(sql, low, high):
    def draw(rng):
        return rng.choice((low, high, rng.randint(low, high), rng.randint(low, high)))

    return [
        Type(sql, "integer", lambda rng: rng.randint(0, min(high, 1000))),
        Type(sql, "integer", lambda rng: min(high, int(rng.expovariate(0.2)))),
        Type(sql, "wide integer", draw),
    ]


def decimal(sql, digits, scale):
    def draw(rng):
        return Sql(f"{rng.choice(('', '', '-'))}{rng.randrange(10 ** (digits - scale))}{fraction(rng)}")

    def fraction(rng):
        return f".{rng.randrange(10**scale):0{scale}}" if scale else ""

    return Type(sql, "decimal", draw)


def floats(sql, exponent, special=()):
    return [
        Type(sql, "float", lambda rng: rng.gauss(20, 30)),
        Type(sql, "float", lambda rng: round(rng.random() * 5, 1)),
        Type(sql, "float", lambda rng: rng.choice((*special, 0.0, 10 ** rng.uniform(-exponent, exponent)))),
    ]


def moment(rng):
    return datetime(2019, 1, 1) + timedelta(seconds=rng.uniform(0, 5 * 365 * 86400))


def when(sql, family, layout, special=()):
    def draw(rng):
        return rng.choice(special) if special and rng.random() < 0.2 else moment(rng).strftime(layout)

    return Type(sql, family, draw)


def new_uuid(rng):
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def code(rng):
    return f"{rng.choice(('AB', 'CD', 'XY'))}-{rng.randrange(10000):04}"


def email(rng):
    return f"{rng.choice(WORDS)}.{rng.choice(WORDS)}{rng.randrange(999)}@mailhost.de"


def prose(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(2, 25))).capitalize() + "."


def document(rng):
    body = {
        "kind": rng.choice(WORDS[:3]),
        "n": rng.randint(0, 50),
        "tags": rng.sample(WORDS, rng.randint(0, 3)),
    }
    if rng.random() < 0.4:
        body[rng.choice(WORDS)] = {"at": str(moment(rng).date()), "ok": rng.choice((True, None)), "x": 0.5}
    return json.dumps(body)


def any_document(rng):
    return rng.choice((document(rng), "[]", "{}", "null", "3", '"text"', '[[1, 2], [3, {"a": null}]]'))


def marked_document(marker):
    return json.dumps({"kind": marker, marker: [1]})


TEXTS = (
    code,
    email,
    prose,
    new_uuid,
    lambda rng: rng.choice(WORDS),
    lambda rng: rng.choice((str.lower, str.upper, str.title))(rng.choice(WORDS)),
    lambda rng: f"{rng.choice(FIRST)} {rng.choice(LAST)}",
    lambda rng: f"+44 20 {rng.randrange(10000):04} {rng.randrange(10000):04}",
    lambda rng: f"{rng.randrange(100000):05}",
    lambda rng: f"https://shop.acme.io/{rng.choice(WORDS)}?id={rng.randrange(999)}",
    lambda rng: str(moment(rng).date()),
    lambda rng: rng.choice(AWKWARD),
    document,
)


def texts(sql, length=10_000, indexable=True, unicode=True):
    styles = [*TEXTS, lambda rng: rng.choice(UNICODE) + rng.choice(WORDS)] if unicode else TEXTS
    plant = str if length >= 12 else None
    return [
        Type(sql, "text", lambda rng, style=style: style(rng)[:length], indexable, plant) for style in styles
    ]


def blob(sql, low, high, indexable=True):
    plant = str.encode if low <= 12 <= high else None
    return Type(sql, "blob", lambda rng: rng.randbytes(rng.randint(low, high)), indexable, plant)


def one_of(sql, *values, family="other", indexable=True):
    return Type(sql, family, lambda rng: rng.choice(values), indexable)


def shaped(sql, template, indexable=False, plant=None):
    """Values that fill a template with rising small numbers, a word and a date."""

    def draw(rng):
        numbers = sorted(rng.sample(range(1, 60), 4))
        return template.format(*numbers, word=rng.choice(WORDS), day=moment(rng).date())

    return Type(sql, "other", draw, indexable, plant and plant.format)


def array(sql, element, plant=None):
    def draw(rng):
        return "{" + ",".join(str(element(rng)) for _ in range(rng.randint(0, 4))) + "}"

    return Type(sql, "array", draw, plant=plant and plant.format)


def bits(sql, low, high, form="{}"):
    def draw(rng):
        return Sql(form.format("".join(rng.choices("01", k=rng.randint(low, high)))))

    return Type(sql, "other", draw)


def figure(sql, template):
    inner = shaped(sql, template)
    return replace(inner, draw=lambda rng: Sql(f"ST_GeomFromText('{inner.draw(rng)}')"))


DAY, SECOND, MICROSECOND = "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f"

POSTGRES_PREAMBLE = """
CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION btree_gist; CREATE EXTENSION ltree;
CREATE TYPE mood AS ENUM ('calm', 'it''s fine', 'Très bien', 'unused');
CREATE TYPE pair AS (amount integer, label text);
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE DOMAIN zip AS varchar(10) CHECK (VALUE ~ '^[0-9]{5}$');
"""

# Each entry is one type, or a list of the ways in which one type is filled.
SQLITE = [
    integer("INTEGER", -(2**63), 2**63 - 1),
    integer("INT", -(2**31), 2**31 - 1),
    integer("TINYINT", -128, 127),
    decimal("DECIMAL(8,2)", 8, 2),
    decimal("NUMERIC", 12, 4),
    floats("REAL", 300, (Sql("9e999"),)),
    floats("DOUBLE", 30),
    texts("TEXT"),
    texts("TEXT COLLATE NOCASE"),
    texts("TEXT COLLATE RTRIM"),
    texts("VARCHAR(40)", 40),
    texts("CHAR(2)", 2),
    texts("CLOB"),
    one_of("BOOLEAN", 0, 1, family="boolean"),
    one_of("BOOLEAN", "t", "f", "true"),
    when("DATE", "date", DAY, ("9999-12-31",)),
    when("DATETIME", "timestamp", SECOND),
    when("TIMESTAMP", "other", "%Y-%m-%dT%H:%M:%S.%f+02:00", ("", "0000-00-00 00:00:00")),
    when("TIME", "other", "%H:%M"),
    Type("DATETIME", "other", lambda rng: rng.randint(1_500_000_000, 1_700_000_000)),
    blob("BLOB", 0, 40),
    Type("JSON", "json", document, plant=marked_document),
    Type("JSON", "other", any_document, plant=marked_document),
    Type("UUID", "other", new_uuid),
    *(
        Type(
            sql,
            "other",
            lambda rng: rng.choice((rng.randint(0, 99), rng.random(), "n/a", code(rng), b"\0\xff")),
        )
        for sql in ("", "INTEGER", "TEXT")
    ),
]

POSTGRES = [
    integer("smallint", -(2**15), 2**15 - 1),
    integer("integer", -(2**31), 2**31 - 1),
    integer("bigint", -(2**63), 2**63 - 1),
    [decimal("numeric(8,2)", 8, 2), decimal("numeric(3,3)", 3, 3), decimal("numeric(38,10)", 38, 10)],
    [decimal("numeric", 25, 3), one_of("numeric", "NaN", "Infinity", 1, 2.5), decimal("numeric(4,-2)", 5, 0)],
    replace(decimal("money", 6, 2), family="other"),
    floats("real", 30, ("NaN", "Infinity")),
    floats("double precision", 300, ("NaN", "-Infinity")),
    texts("text"),
    texts("citext"),
    texts("varchar(40)", 40),
    texts("varchar(3)", 3),
    texts("char(8)", 8),
    [one_of('"char"', "a", "b", "r"), shaped("name", "{word}{0}", True), shaped("oid", "{0}{1}", True)],
    one_of("boolean", True, False, family="boolean"),
    [when("date", "date", DAY), when("date", "date", DAY, ("infinity", "0044-03-15 BC"))],
    [when("timestamp", "timestamp", MICROSECOND), when("timestamp(0)", "timestamp", SECOND, ("-infinity",))],
    when("timestamptz", "timestamp", MICROSECOND + "+02"),
    [when("time", "other", "%H:%M:%S", ("24:00:00",)), when("timetz", "other", "%H:%M+05:30")],
    [shaped("interval", form, True) for form in ("{0} days {1} minutes", "{0} months", "-{0}.{1} seconds")],
    Type("uuid", "other", new_uuid),
    blob("bytea", 0, 40),
    [Type("jsonb", "json", style, plant=marked_document) for style in (document, any_document)],
    Type("json", "other", any_document, False, marked_document),
    shaped("xml", '<a n="{0}">{word}</a>', plant="<a>{}</a>"),
    shaped("hstore", "{word}=>{0}, size=>NULL", plant="{0}=>{0}"),
    one_of("mood", "calm", "it's fine", "Très bien"),
    shaped("pair", '({0},"{word} {1}")', plant="(1,{})"),
    [shaped("positive", "{0}{1}", True), Type("zip", "other", TEXTS[8])],
    [
        array("integer[]", lambda rng: rng.choice((rng.randint(0, 99), "NULL"))),
        array("text[]", lambda rng: rng.choice((*WORDS, '"a, b"', '""')), "{{{}}}"),
        array("uuid[]", new_uuid),
        array("mood[]", lambda rng: "calm"),
        array("date[]", lambda rng: moment(rng).date()),
        array("positive[]", lambda rng: rng.randint(1, 9)),
        array("numeric(4,1)[][]", lambda rng: f"{{{rng.randint(0, 9)},1.5}}"),
    ],
    [
        shaped("int4range", "[{0},{2})", True),
        shaped("int8range", "[{0},)"),
        shaped("numrange", "({0}.5,{2}]"),
        shaped("daterange", "[{day},2025-01-01)"),
        shaped("tsrange", "[{day} 09:{0},{day} 17:{1})"),
        shaped("tstzrange", "[{day},infinity)"),
        shaped("int4multirange", "{{[{0},{1}),[{2},{3})}}"),
    ],
    [
        shaped("inet", "10.{0}.{1}.{2}", True),
        shaped("inet", "2a01::{0}:{1}/64", True),
        shaped("cidr", "10.{0}.{1}.0/24", True),
        shaped("macaddr", "08:00:{0:02}:{1:02}:{2:02}:{3:02}", True),
        shaped("macaddr8", "08:00:2b:01:{0:02}:{1:02}:{2:02}:{3:02}", True),
    ],
    [bits("bit(6)", 6, 6, "B'{}'"), bits("varbit(20)", 0, 20, "B'{}'")],
    [
        shaped("point", "({0},{1})"),
        shaped("line", "{{{0},{1},{2}}}"),
        shaped("lseg", "[({0},{1}),({2},{3})]"),
        shaped("box", "({0},{1}),({2},{3})"),
        shaped("path", "[({0},{1}),({2},{3})]"),
        shaped("polygon", "(({0},{1}),({2},{3}),(0,0))"),
        shaped("circle", "<({0},{1}),{2}>"),
    ],
    [
        shaped("tsvector", "{word}:{0} north:{1}", plant="{}:1"),
        shaped("tsquery", "{word} & north"),
        shaped("ltree", "top.{word}.n{0}", True, "top.{}"),
        shaped("jsonpath", "$.{word}[{0}]"),
        shaped("pg_lsn", "{0}/{1}", True),
    ],
]

MYSQL = [
    [*integer("TINYINT", -128, 127), *integer("TINYINT UNSIGNED", 0, 255)],
    [*integer("SMALLINT", -(2**15), 2**15 - 1), *integer("MEDIUMINT UNSIGNED", 0, 2**24 - 1)],
    [*integer("INT", -(2**31), 2**31 - 1), *integer("INT(6) ZEROFILL", 0, 2**32 - 1)],
    [*integer("BIGINT", -(2**63), 2**63 - 1), *integer("BIGINT UNSIGNED", 0, 2**64 - 1)],
    [decimal("DECIMAL(8,2)", 8, 2), decimal("DECIMAL(3,3)", 3, 3), decimal("DECIMAL(65,30)", 65, 30)],
    [*floats("FLOAT", 30), decimal("FLOAT(7,3)", 7, 3)],
    floats("DOUBLE", 300),
    texts("VARCHAR(60)", 60),
    texts("VARCHAR(40) COLLATE utf8mb4_bin", 40),
    texts("VARCHAR(30) CHARACTER SET latin1", 30, unicode=False),
    [*texts("CHAR(8)", 8), *texts("VARCHAR(3)", 3)],
    [*texts("TEXT", indexable=False), *texts("TINYTEXT", 60, False), *texts("LONGTEXT", indexable=False)],
    one_of("BOOLEAN", 0, 1, family="boolean"),
    [when("DATE", "date", DAY), when("DATE", "other", DAY, ("0000-00-00", "2020-00-00", "9999-12-31"))],
    [when("DATETIME", "timestamp", SECOND), when("DATETIME(6)", "timestamp", MICROSECOND)],
    [when("TIMESTAMP(3)", "timestamp", MICROSECOND), when("DATETIME", "other", SECOND, ("0000-00-00",))],
    [when("TIME", "other", "%H:%M:%S", ("-838:59:59", "100:00:00")), when("YEAR", "other", "%Y")],
    [blob("BINARY(16)", 16, 16), blob("VARBINARY(20)", 0, 20), blob("BLOB", 0, 300, False)],
    [bits("BIT(1)", 1, 1, "b'{}'"), bits("BIT(12)", 12, 12, "b'{}'"), bits("BIT(64)", 64, 64, "b'{}'")],
    [Type("JSON", "json", style, False, marked_document) for style in (document, any_document)],
    one_of("ENUM('calm', 'it''s fine', 'a,b', '', '2', 'unused')", "calm", "it's fine", "a,b", "", "2"),
    one_of("SET('read', 'write', 'Ädmin')", "", "read", "read,write", "write,Ädmin"),
    [
        figure("POINT", "POINT({0} {1})"),
        figure("GEOMETRY", "POINT({0} {1})"),
        figure("LINESTRING", "LINESTRING({0} {1}, {2} {3})"),
        figure("POLYGON", "POLYGON((0 0, {2} 0, {0} {3}, 0 0))"),
        figure("MULTIPOINT", "MULTIPOINT({0} {1}, {2} {3})"),
        figure("MULTILINESTRING", "MULTILINESTRING(({0} {1}, {2} {3}))"),
        figure("MULTIPOLYGON", "MULTIPOLYGON(((0 0, {2} 0, {0} {3}, 0 0)))"),
        figure("GEOMETRYCOLLECTION", "GEOMETRYCOLLECTION(POINT({0} {1}))"),
    ],
]

VECTOR = Type("VECTOR(2)", "other", lambda rng: Sql(f"STRING_TO_VECTOR('[{rng.random()},1]')"), False)
MARIADB_ONLY = [
    Type("UUID", "other", new_uuid),
    shaped("INET6", "2a01::{0}:{1}", True),
    shaped("INET4", "10.0.{0}.{1}"),
]
TYPES = {"sqlite": SQLITE, "postgres": POSTGRES, "mysql": [*MYSQL, VECTOR], "mariadb": [*MYSQL, MARIADB_ONLY]}


def any_type(rng, engine):
    entry = rng.choice(TYPES[engine])
    return rng.choice(entry) if isinstance(entry, list) else entry


def literal(value, engine):
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return f"'\\x{value.hex()}'" if engine == "postgres" else f"x'{value.hex()}'"
    if isinstance(value, Sql) or not isinstance(value, str):
        return str(value)
    if engine in ("mysql", "mariadb"):
        value = value.replace("\\", "\\\\")
    return "'" + value.replace("'", "''") + "'"


def quote(name, engine):
    mark = "`" if engine in ("mysql", "mariadb") else '"'
    return mark + name.replace(mark, mark * 2) + mark

"""Postgres types as `ColumnType`, and the conditions that domains put on a column."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from psycopg2.extensions import encodings

from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.schema import ColumnType, Kind


def _integer(lowest: int, highest: int) -> ColumnType:
    return ColumnType(Kind.INTEGER, minimum=str(lowest), maximum=str(highest))


MOST_MONEY = "92233720368547758.07"
HEADER = 4  # what Postgres adds to the length in the modifier of a type of varying size
MICROSECONDS = 6

PLAIN = {
    **{f"int{size}": _integer(-(2 ** (8 * size - 1)), 2 ** (8 * size - 1) - 1) for size in (2, 4, 8)},
    "oid": _integer(0, 2**32 - 1),
    "xid8": _integer(0, 2**64 - 1),
    "numeric": ColumnType(Kind.DECIMAL),
    "money": ColumnType(Kind.DECIMAL, precision=19, scale=2, minimum=f"-{MOST_MONEY}", maximum=MOST_MONEY),
    "float4": ColumnType(Kind.FLOAT, precision=32),
    "float8": ColumnType(Kind.FLOAT, precision=64),
    "bool": ColumnType(Kind.BOOLEAN),
    **dict.fromkeys(("text", "varchar", "bpchar", "citext", "ltree"), ColumnType(Kind.TEXT)),
    # These two are measured in bytes.
    "name": ColumnType(Kind.TEXT, length=63, charset="ascii"),
    "char": ColumnType(Kind.TEXT, length=1, charset="ascii"),
    "date": ColumnType(Kind.DATE),
    "timestamp": ColumnType(Kind.TIMESTAMP),
    "timestamptz": ColumnType(Kind.TIMESTAMP, zoned=True),
    "time": ColumnType(Kind.TIME, minimum="00:00:00", maximum="24:00:00"),
    "timetz": ColumnType(Kind.TIME, zoned=True),
    "interval": ColumnType(Kind.INTERVAL),
    "uuid": ColumnType(Kind.UUID),
    "bytea": ColumnType(Kind.BINARY),
    **dict.fromkeys(("bit", "varbit"), ColumnType(Kind.BITS)),
    **dict.fromkeys(("json", "jsonb"), ColumnType(Kind.JSON)),
    "xml": ColumnType(Kind.XML),
    "hstore": ColumnType(Kind.MAP),
    **dict.fromkeys(("inet", "cidr", "macaddr", "macaddr8"), ColumnType(Kind.NETWORK)),
    **dict.fromkeys(("vector", "halfvec", "sparsevec"), ColumnType(Kind.VECTOR)),
    **dict.fromkeys(("point", "line", "lseg", "box", "path", "polygon", "circle"), ColumnType(Kind.GEOMETRY)),
    **dict.fromkeys(("geometry", "geography"), ColumnType(Kind.GEOMETRY, spatial=True)),
    **dict.fromkeys(("tsvector", "tsquery"), ColumnType(Kind.SEARCH)),
}
# The catalog's short names, as people write them.
SPELLED = {
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "float4": "real",
    "float8": "double precision",
    "bool": "boolean",
    "bpchar": "char",
    "char": '"char"',
}
# Tried in turn on a type that we do not know. Between them they suit all that Postgres and contrib ship.
EXAMPLES = (
    *("0", "0/0", "(0,1)", "1:1:", "{}", "a", "", "(0,0)", "postgres=r/postgres", "BOX(0 0,1 1)"),
    *("978-0-00-000000-2", "979-0-000-00000-1", "0000-0000", "000000000000"),
)
LABEL_PATH = r"^([A-Za-z0-9_]+(\.[A-Za-z0-9_]+)*)?$"  # what every release accepts as an ltree

QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
VALUE = re.compile(rf"{QUOTED}|\b(VALUE)\b")
QUALIFIED_OPERATOR = re.compile(rf"""{QUOTED}|OPERATOR\((?:\w+|"[^"]+")\.([^\w\s)]+)\)""")

TYPES = """
SELECT t.oid, typname, typtype, format_type(t.oid, -1), typnotnull, pg_get_expr(typdefaultbin, 0), typtypmod,
  CASE WHEN typtype = 'd' THEN typbasetype WHEN typinput = 'array_in'::regproc THEN typelem ELSE typrelid END,
  typdelim
FROM pg_type t"""


class Entry(NamedTuple):
    name: str
    form: str  # pg_type.typtype
    sql: str  # names the type, with no length
    required: bool
    default: str | None
    modifier: int
    inner: int  # a domain's base, an array's element or a composite's relation
    delimiter: str


def plain_operators(sql: str) -> str:
    """`a OPERATOR(public.~) b`, as an extension's operator is printed, becomes `a ~ b`."""
    return QUALIFIED_OPERATOR.sub(lambda found: found[1] or found[0], sql)


def charset(session: PostgresSession) -> str | None:
    if session.encoding == "UTF8":
        return None
    return encodings.get(session.encoding.replace("_", ""), "ascii")


class Types:
    def __init__(self, session: PostgresSession) -> None:
        self.session = session
        self.entries = {oid: Entry(*rest) for oid, *rest in session.rows(TYPES)}
        self.labels = dict(
            session.rows(
                "SELECT enumtypid, array_agg(enumlabel::text ORDER BY enumsortorder) FROM pg_enum GROUP BY 1"
            )
        )
        self.bounds = dict(session.rows("SELECT rngtypid, rngsubtype FROM pg_range"))
        if session.release >= 14:
            self.bounds |= dict(session.rows("SELECT rngmultitypid, rngtypid FROM pg_range"))
        self.checks: dict[int, list[tuple[str, str]]] = defaultdict(list)
        for oid, name, sql in session.rows(
            "SELECT contypid, conname, pg_get_expr(conbin, 0) FROM pg_constraint"
            " WHERE contypid <> 0 AND contype = 'c' ORDER BY conname"
        ):
            self.checks[oid].append((name, plain_operators(sql)))
        self._resolved: dict[tuple[int, int], ColumnType] = {}
        self._fields: dict[int, list[tuple[str, int, int]]] = {}

    def chain(self, oid: int) -> list[Entry]:
        """A type's domains from the outside in, and then its base."""
        entry = self.entries[oid]
        return [entry, *self.chain(entry.inner)] if entry.form == "d" else [entry]

    def fields(self, entry: Entry) -> list[tuple[str, int, int]]:
        if entry.inner not in self._fields:
            self._fields[entry.inner] = self.session.rows(
                "SELECT attname, atttypid, atttypmod FROM pg_attribute"
                f" WHERE attrelid = {entry.inner} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
            )
        return self._fields[entry.inner]

    def conditions(self, oid: int, value: str) -> Iterator[tuple[str, str]]:
        """The name and SQL of each condition that the type puts on `value`, at any depth."""
        entry = self.entries[oid]
        if entry.form == "d":
            yield from self.conditions(entry.inner, value)
            for name, sql in self.checks[oid]:
                yield name, VALUE.sub(lambda found: value if found[1] else found[0], sql)
        elif entry.form == "c":
            for field, inner, _ in self.fields(entry):
                yield from self.conditions(inner, f"({value}).{self.session.quote(field)}")
        elif entry.inner:
            for name, sql in self.conditions(entry.inner, "item"):
                yield (
                    name,
                    f"NOT EXISTS (SELECT FROM (SELECT unnest({value}) AS item) AS items WHERE NOT ({sql}))",
                )
        elif entry.name == "ltree":
            yield "ltree", f"(({value})::text ~ '{LABEL_PATH}'::text)"

    def resolve(self, oid: int, modifier: int = -1) -> ColumnType:
        if (oid, modifier) not in self._resolved:
            self._resolved[oid, modifier] = self._resolve(oid, modifier)
        return self._resolved[oid, modifier]

    def _resolve(self, oid: int, modifier: int) -> ColumnType:
        entry = self.entries[oid]
        name = entry.name.lower()
        if entry.form == "d":
            return self.resolve(entry.inner, entry.modifier)
        if entry.form == "e":
            return ColumnType(Kind.ENUM, name, labels=tuple(self.labels.get(oid, ())))
        if entry.form in "rm":
            kind = Kind.RANGE if entry.form == "r" else Kind.MULTIRANGE
            return ColumnType(kind, name, element=self.resolve(self.bounds[oid]))
        if entry.form == "c":
            fields = tuple((field, self.resolve(inner, size)) for field, inner, size in self.fields(entry))
            return ColumnType(Kind.COMPOSITE, name, fields=fields)
        if entry.inner and entry.delimiter == ",":
            element = self.resolve(entry.inner, modifier)
            return ColumnType(Kind.ARRAY, f"{element.name}[]", element=element)
        if name not in PLAIN:
            return ColumnType(Kind.UNKNOWN, name, example=self._example(entry))
        plain = replace(PLAIN[name], name=SPELLED.get(name, name))
        if plain.spatial:
            declared = self.session.value(f"SELECT format_type({oid}, {modifier})")
            shape = re.search(r"\((\w+)", declared)
            return replace(plain, name=shape[1].lower()) if shape else plain
        if plain.kind in (Kind.TEXT, Kind.JSON, Kind.XML, Kind.MAP, Kind.SEARCH) and not plain.charset:
            plain = replace(plain, charset=charset(self.session))
        return _modified(plain, modifier)

    def _example(self, entry: Entry) -> str | None:
        tried = (text for text in EXAMPLES if not self.session.attempt(f"SELECT '{text}'::{entry.sql}"))
        return next(tried, None)


def _modified(plain: ColumnType, modifier: int) -> ColumnType:
    """Apply the length or precision that a column declares."""
    if plain.kind in (Kind.TIMESTAMP, Kind.TIME, Kind.INTERVAL):
        # An interval keeps its fields in the upper half, and all ones in the lower for no precision.
        return replace(plain, scale=min(modifier & 0xFFFF, MICROSECONDS))
    if modifier < 0:
        return plain
    if plain.kind == Kind.TEXT:
        return replace(plain, length=modifier - HEADER, fixed=plain.name == "char")
    if plain.kind == Kind.DECIMAL:
        packed = modifier - HEADER
        # The scale is eleven bits with a sign.
        return replace(plain, precision=packed >> 16, scale=((packed & 0x7FF) ^ 0x400) - 0x400)
    return replace(plain, length=modifier, fixed=plain.name == "bit")

"""The nearest type that another engine has."""

from dataclasses import replace
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql

from dbsynth.databases.translation.traits import Traits
from dbsynth.schema import ColumnType, Kind

INTEGERS = {16: sa.SmallInteger, 32: sa.Integer, 64: sa.BigInteger}
WIDEST_DECIMAL = (65, 30)  # MySQL's, which has none without limits
LONGEST_VARCHAR = 16_000  # MySQL's, roughly; longer ones are TEXT on every engine
LONGEST_CHAR = 255
MICROSECONDS = 6
TEXT = ColumnType(Kind.TEXT)


def carried(type: ColumnType, traits: Traits, key: bool = False) -> ColumnType:
    """The type that holds the values of `type` in the target."""
    kind = type.kind
    if kind == Kind.INTEGER:
        low, high = int(type.minimum or -(2**63)), int(type.maximum or 2**63 - 1)
        bits = next((bits for bits in INTEGERS if -(2 ** (bits - 1)) <= low and high < 2 ** (bits - 1)), None)
        # New keys are small, and an identity cannot be a decimal.
        if bits is None and not key and not traits.loose:
            return ColumnType(Kind.DECIMAL, precision=len(str(high)), scale=0)
        half = 2 ** ((bits or 64) - 1)
        return ColumnType(kind, minimum=str(-half), maximum=str(half - 1))
    if kind == Kind.DECIMAL:
        precision, scale = type.precision or 0, type.scale or 0
        fits = 0 < precision <= WIDEST_DECIMAL[0] and 0 <= scale <= min(precision, WIDEST_DECIMAL[1])
        return ColumnType(kind, precision=precision, scale=scale) if fits else ColumnType(kind)
    if kind in (Kind.TEXT, Kind.BINARY):
        length = type.length if type.length and type.length <= LONGEST_VARCHAR else None
        length = None if type.name.endswith(("text", "blob")) else length
        return ColumnType(kind, length=length, fixed=type.fixed and 0 < (length or 0) <= LONGEST_CHAR)
    if kind == Kind.ENUM:
        return replace(TEXT, length=max([1, *map(len, type.labels)]))
    if kind == Kind.TIME and type.zoned:
        return TEXT
    if kind == Kind.TIME and (type.minimum or "").startswith("-") and not traits.loose:
        return ColumnType(Kind.INTERVAL)  # it is a span of up to a month, not a time of day
    if kind in (Kind.TIME, Kind.TIMESTAMP):
        return ColumnType(kind, zoned=type.zoned, scale=MICROSECONDS if type.scale is None else type.scale)
    if kind in (Kind.JSON, Kind.ARRAY):
        return TEXT if key else ColumnType(Kind.JSON)
    if kind in (Kind.FLOAT, Kind.BOOLEAN, Kind.DATE, Kind.UUID):
        return ColumnType(kind, precision=type.precision)
    return TEXT


def spelled(type: ColumnType, traits: Traits) -> str:
    """The DDL of a type that `carried` gave."""
    return _alchemy(type).compile(_dialect(traits.alchemy))


@cache
def _dialect(name: str) -> sa.Dialect:
    return sa.URL.create(name).get_dialect()()


def _alchemy(type: ColumnType) -> sa.types.TypeEngine[Any]:
    match type.kind:
        case Kind.INTEGER:
            # Only this name makes SQLite's primary key the rowid.
            return INTEGERS[int(type.maximum or 0).bit_length() + 1]().with_variant(sa.Integer(), "sqlite")
        case Kind.DECIMAL if type.precision:
            return sa.Numeric(type.precision, type.scale)
        case Kind.DECIMAL:
            return sa.Numeric().with_variant(sa.Numeric(*WIDEST_DECIMAL), "mysql")
        case Kind.FLOAT if type.precision == 32:
            return sa.REAL().with_variant(sa.FLOAT(), "mysql")
        case Kind.FLOAT:
            return sa.Double()
        case Kind.BOOLEAN:
            return sa.Boolean()
        case Kind.DATE:
            return sa.Date()
        case Kind.TIMESTAMP:
            return sa.DateTime(type.zoned).with_variant(mysql.DATETIME(fsp=type.scale), "mysql")
        case Kind.TIME:
            return sa.Time().with_variant(mysql.TIME(fsp=type.scale), "mysql")
        case Kind.INTERVAL:
            return postgresql.INTERVAL()
        case Kind.UUID:
            return sa.CHAR(36).with_variant(postgresql.UUID(), "postgresql")
        case Kind.JSON:
            # In SQLite, a column declared JSON would turn the document 5.0 into the number 5.
            return sa.JSON().with_variant(postgresql.JSONB(), "postgresql").with_variant(sa.Text(), "sqlite")
        case Kind.BINARY:
            sized = mysql.VARBINARY(type.length) if type.length else mysql.LONGBLOB()
            return sa.LargeBinary().with_variant(sized, "mysql")
    if type.length:
        return sa.CHAR(type.length) if type.fixed else sa.VARCHAR(type.length)
    return sa.Text().with_variant(mysql.LONGTEXT(), "mysql")

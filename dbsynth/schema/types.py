"""Column types, and the one text form that each kind's values take between source and target."""

from enum import StrEnum

from dbsynth.stored import stored


class Kind(StrEnum):
    """Every value travels as an Arrow string, in the form given here.

    Any column may also hold text outside its form (`infinity`, `NaN`, a zero date, a word in a SQLite
    number column), which goes back as it came.
    """

    INTEGER = "integer"  # -12; also MySQL's YEAR and BIT, by their bounds
    DECIMAL = "decimal"  # 12.50; also money
    FLOAT = "float"  # 1.5, 1e-07, NaN, Infinity
    BOOLEAN = "boolean"  # 1 or 0
    TEXT = "text"
    ENUM = "enum"  # one of `labels`
    SET = "set"  # some of `labels`, joined by commas
    DATE = "date"  # 2024-05-01
    TIMESTAMP = "timestamp"  # 2024-05-01 13:30:00[.ffffff]; in UTC, with +00 optional, when `zoned`
    TIME = "time"  # [-]HH[H]:MM:SS[.ffffff], then an offset when `zoned`
    INTERVAL = "interval"  # ISO 8601: P1M2DT3H
    UUID = "uuid"
    BINARY = "binary"  # \x00ff
    BITS = "bits"  # 010011
    JSON = "json"
    XML = "xml"
    ARRAY = "array"  # {a,"b c",NULL}, of `element`, whose values are in the engine's own text
    RANGE = "range"  # [1,5), of `element`
    MULTIRANGE = "multirange"  # {[1,5),[7,9)}, of `element`, which is a RANGE
    COMPOSITE = "composite"  # (1,"b c"), of `fields`
    MAP = "map"  # "a"=>"b"
    NETWORK = "network"  # by `name`: inet, cidr, macaddr, macaddr8, inet4, inet6
    VECTOR = "vector"  # [0.5,1], `length` long; by `name`, a sparsevec is {1:0.5}/3
    GEOMETRY = "geometry"  # well-known text, unless `name` is a built-in shape that is not `spatial`
    SEARCH = "search"  # by `name`: tsvector, tsquery
    ANY = "any"  # untyped: what reads as a number is one, \x00ff is a blob, and the rest is text
    UNKNOWN = "unknown"


@stored
class ColumnType:
    kind: Kind
    name: str = ""  # the engine's name for the base type, in lower case and without arguments
    length: int | None = None  # the most characters, bytes, bits or dimensions
    fixed: bool = False  # CHAR, BINARY or BIT of exactly `length`; CHAR travels without its padding
    precision: int | None = None  # a DECIMAL's digits, or a FLOAT's bits (32 or 64)
    scale: int | None = None  # digits after the point, of a DECIMAL or of seconds
    minimum: str | None = None  # the type's own bounds, in the kind's text form
    maximum: str | None = None
    zoned: bool = False
    spatial: bool = False  # a GEOMETRY in well-known text
    charset: str | None = None  # a Python codec name, when the column cannot hold all of Unicode
    labels: tuple[str, ...] = ()
    element: ColumnType | None = None
    fields: tuple[tuple[str, ColumnType], ...] = ()
    example: str | None = None  # for an UNKNOWN type, a valid value that is not from the source


@stored
class Limits:
    """What a column's CHECKs and default spell out. All of it is public."""

    minimum: str | None = None  # in the column's text form
    maximum: str | None = None
    above_minimum: bool = False  # the bound itself is excluded
    below_maximum: bool = False
    allowed: tuple[str, ...] | None = None  # the only values that pass
    forbidden: tuple[str, ...] = ()
    pattern: str | None = None  # a Python regular expression that must be found in the value
    shortest: int | None = None
    longest: int | None = None
    required: bool = False  # a CHECK refuses NULL
    json: bool = False  # a CHECK demands valid JSON
    literals: tuple[str, ...] = ()  # values that the default or any CHECK compares the column with
    default: str | None = None  # the default, when it is a constant

"""From a column's definition to its `ColumnType`."""

from dataclasses import replace

from dbsynth.databases.mysql.layout import Layout, Part
from dbsynth.databases.mysql.syntax import scan, split
from dbsynth.schema import ColumnType, Kind

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
# A LONGTEXT or LONGBLOB holds more than one statement can carry, so it has no limit worth stating.
TEXT_BYTES = {"tinytext": 255, "text": 65_535, "mediumtext": 16_777_215, "longtext": None}
BLOB_BYTES = {name.replace("text", "blob"): size for name, size in TEXT_BYTES.items()}
SHAPES = {"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon"}
COLLECTIONS = {"geomcollection", "geometrycollection"}
WIDE_CHARSETS = {"ucs2": 2, "utf16": 2, "utf16le": 2, "utf32": 4}  # the fewest bytes that a character takes
UNICODE_CHARSETS = {"utf8", "utf8mb3", "utf8mb4", "gb18030", *WIDE_CHARSETS}
# Python has no codec for the few that are missing here, which all hold ASCII's letters and digits.
CODECS = {
    "latin1": "cp1252",
    "latin2": "iso8859_2",
    "latin5": "iso8859_9",
    "latin7": "iso8859_13",
    "greek": "iso8859_7",
    "hebrew": "iso8859_8",
    "koi8r": "koi8_r",
    "koi8u": "koi8_u",
    "tis620": "tis_620",
    "sjis": "shift_jis",
    "ujis": "euc_jp",
    "eucjpms": "euc_jp",
    "euckr": "euc_kr",
    "macroman": "mac_roman",
    "macce": "mac_latin2",
    "hp8": "hp_roman8",
    **{name: name for name in ("big5", "gb2312", "gbk", "cp850", "cp852", "cp866", "cp932")},
    **{name: name for name in ("cp1250", "cp1251", "cp1256", "cp1257")},
}
FIXED_TYPES = {
    "year": ColumnType(Kind.INTEGER, minimum="1901", maximum="2155"),
    "date": ColumnType(Kind.DATE, minimum="0001-01-01", maximum="9999-12-31"),
    "json": ColumnType(Kind.JSON),
    "uuid": ColumnType(Kind.UUID),
    "inet4": ColumnType(Kind.NETWORK),
    "inet6": ColumnType(Kind.NETWORK),
    "xmltype": ColumnType(Kind.XML),
}
TIME_TYPES = {
    "datetime": ColumnType(Kind.TIMESTAMP, minimum="0001-01-01 00:00:00", maximum="9999-12-31 23:59:59"),
    "timestamp": ColumnType(
        Kind.TIMESTAMP, minimum="1970-01-01 00:00:01", maximum="2038-01-19 03:14:07", zoned=True
    ),
    "time": ColumnType(Kind.TIME, minimum="-838:59:59", maximum="838:59:59"),
}


def collation_of(column: Part, layout: Layout) -> str:
    """The column's collation, or just its character set when it has that set's default one."""
    own = column.setting("COLLATE") or column.setting("CHARACTER", "SET")
    return (own or layout.option("COLLATE") or layout.option("CHARSET") or "utf8mb4").lower()


def compares_exactly(collation: str) -> bool:
    """Even most binary collations ignore trailing spaces."""
    return collation.endswith(("_0900_bin", "_nopad_bin"))


def is_json_alias(column: Part) -> bool:
    """MariaDB's JSON is a LONGTEXT with this CHECK."""
    return column.setting("CHECK") == f"(json_valid({column.tokens[0].text}))"


def column_type(column: Part, layout: Layout) -> ColumnType:
    name = column.tokens[1].text.lower()
    if name == "longtext" and is_json_alias(column):
        name = "json"
    elif name in COLLECTIONS:
        name = "geometrycollection"
    bracketed = len(column.tokens) > 2 and column.tokens[2].kind == "group"
    arguments = split(column.tokens[2].inside) if bracketed else []
    charset = collation_of(column, layout).split("_")[0]
    return replace(_type(name, arguments, column.has("UNSIGNED"), charset), name=name)


def _type(name: str, arguments: list[str], unsigned: bool, charset: str) -> ColumnType:
    if name in ("enum", "set"):
        return ColumnType(Kind(name), labels=tuple(map(_label, arguments)))
    sizes = [int(argument) for argument in arguments if argument.isdigit()]
    size = sizes[0] if sizes else None
    if name in INTEGER_BITS or name == "bit":
        bits = INTEGER_BITS.get(name) or size or 1
        lowest = 0 if unsigned or name == "bit" else -(2 ** (bits - 1))
        return ColumnType(Kind.INTEGER, minimum=str(lowest), maximum=str(lowest + 2**bits - 1))
    if name in ("decimal", "float", "double"):
        return _fraction(name, sizes, unsigned)
    if name in TIME_TYPES:
        return replace(TIME_TYPES[name], scale=size or 0)
    if name in ("char", "varchar", *TEXT_BYTES):
        if most := TEXT_BYTES.get(name):
            size = most // WIDE_CHARSETS.get(charset, 1)
        codec = None if charset in UNICODE_CHARSETS else CODECS.get(charset, "ascii")
        return ColumnType(Kind.TEXT, length=size, fixed=name == "char", charset=codec)
    if name in ("binary", "varbinary", *BLOB_BYTES):
        return ColumnType(Kind.BINARY, length=BLOB_BYTES.get(name, size), fixed=name == "binary")
    if name in SHAPES | COLLECTIONS:
        return ColumnType(Kind.GEOMETRY, spatial=True)
    if name == "vector":
        return ColumnType(Kind.VECTOR, length=size)
    return FIXED_TYPES.get(name, ColumnType(Kind.UNKNOWN))


def _fraction(name: str, sizes: list[int], unsigned: bool) -> ColumnType:
    if name == "decimal":
        digits, scale = (*sizes, 0)[:2] if sizes else (10, 0)
        return ColumnType(Kind.DECIMAL, precision=digits, scale=scale, minimum="0" if unsigned else None)
    plain = ColumnType(Kind.FLOAT, precision=32 if name == "float" else 64, minimum="0" if unsigned else None)
    if len(sizes) < 2:
        return plain
    digits, scale = sizes
    highest = (("9" * (digits - scale) or "0") + "." + "9" * scale).rstrip(".")
    return replace(plain, scale=scale, minimum=plain.minimum or "-" + highest, maximum=highest)


def _label(sql: str) -> str:
    *prefix, string = scan(sql)
    return bytes.fromhex(string.inside).decode(errors="replace") if prefix else string.value

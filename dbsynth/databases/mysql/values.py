"""Between each kind's text form and the SQL that reads or writes it, a whole column at a time."""

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.databases.mysql.syntax import quote
from dbsynth.schema import Column, Kind

# MySQL would put latitude first, unlike MariaDB, PostGIS and most well-known text.
AXES = ", 'axis-order=long-lat'"
LARGEST_FLOAT = 3.4e38  # above this, a FLOAT's shortest spelling may round out of range
NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"


def srid_of(column: Column) -> int | None:
    _, _, srid = column.declared_type.upper().partition(" SRID ")
    return int(srid) if srid.isdecimal() else None


def is_single_float(column: Column) -> bool:
    return column.type.kind == Kind.FLOAT and column.type.precision == 32 and column.type.scale is None


def reading(column: Column, mariadb: bool) -> str:
    name, type_ = quote(column.name), column.type
    if type_.kind == Kind.BINARY:
        return rf"CONCAT('\\x', LOWER(HEX({name})))"
    if type_.kind == Kind.GEOMETRY:
        return f"ST_AsText({name}{'' if mariadb else AXES})"
    if type_.kind == Kind.VECTOR:
        return f"{'VEC_ToText' if mariadb else 'VECTOR_TO_STRING'}({name})"
    if type_.kind == Kind.ENUM and "" not in type_.labels:
        # A lax server stores a blank for a wrong label, and a strict one would not take it back.
        return f"IF({name} + 0 = 0, {'NULL' if column.nullable else _first_label(column)}, {name})"
    if is_single_float(column):
        return f"{name} + 0e0"  # the server prints only six digits of a FLOAT
    if type_.name in ("bit", "year") or column.declared_type.endswith(" zerofill"):
        return f"{name} + 0"
    return name


def _first_label(column: Column) -> str:
    return f"_utf8mb4 X'{column.type.labels[0].encode().hex()}'"


def from_server(values: pa.Array, column: Column) -> pa.Array:
    """The text form, from the bytes that `reading` gave."""
    try:
        text = values.cast(pa.string())
    except pa.ArrowInvalid:  # the server lets lone surrogates into its UTF-8
        text = pa.array(
            [value and value.decode(errors="replace") for value in values.to_pylist()], pa.string()
        )
    if is_single_float(column):
        numbers = text.cast(pa.float64())
        shortest = numbers.cast(pa.float32()).cast(pa.string())
        return pc.if_else(pc.less(pc.abs(numbers), LARGEST_FLOAT), shortest, text)
    return text


def writing(column: Column, mariadb: bool) -> tuple[str, str]:
    """The SQL before and after one of `fields`, unless NULL, that makes it a value of the column."""
    kind = column.type.kind
    if kind == Kind.BINARY:
        return "UNHEX(", ")"
    if kind == Kind.GEOMETRY:
        srid = srid_of(column) or 0
        if mariadb:  # which makes NULL of text that it cannot read, where an error is wanted
            return "COALESCE(ST_GeomFromText(", f", {srid}), '')"
        return "ST_GeomFromText(", f", {srid}{AXES})"
    if kind == Kind.VECTOR:
        return "VEC_FromText(" if mariadb else "STRING_TO_VECTOR(", ")"
    if column.type.name == "bit":
        return "CAST(", " AS UNSIGNED)"
    return "", ""


def fields(values: pa.Array, column: Column) -> pa.Array:
    """Literals that an INSERT and LOAD DATA both read."""
    type_ = column.type
    if type_.name == "year":
        values = pc.if_else(pc.equal(values, "0"), "0000", values)  # '0' would be the year 2000
    elif type_.kind == Kind.INTEGER and pc.all(pc.ascii_is_decimal(values), min_count=0).as_py():
        return values.fill_null("NULL")
    elif type_.kind == Kind.BINARY:
        values = _hex_digits(values)
    elif type_.kind == Kind.TIMESTAMP and _holds(values, b"+"):
        values = pc.replace_substring_regex(values, r"\+00(:00)?$", "")
    for mark in ("\\", "'"):
        if _holds(values, mark.encode()):
            values = pc.replace_substring(values, mark, mark * 2)
    return pc.binary_join_element_wise("'", values, "'", "").fill_null("NULL")


def constants(values: pa.Array, column: Column, mariadb: bool) -> pa.Array:
    before, following = writing(column, mariadb)
    texts = fields(values, column)
    if not before:
        return texts
    return pc.if_else(values.is_valid(), pc.binary_join_element_wise(before, texts, following, ""), texts)


def comparands(values: pa.Array, column: Column, mariadb: bool) -> pa.Array:
    """Literals to look `values` up by, and NULL for any that the column cannot hold."""
    if column.type.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT):
        # Quoted, they would be compared as doubles, and a word would equal 0.
        numbers = pc.if_else(pc.match_substring_regex(values, NUMBER), values, None)
        if is_single_float(column):
            return numbers.cast(pa.float32()).cast(pa.float64()).cast(pa.string())
        return numbers
    if (codec := column.type.charset) and not pc.all(pc.string_is_ascii(values)).as_py():
        texts = values.to_pylist()
        fits = pa.array([text.encode(codec, "ignore").decode(codec) == text for text in texts])
        return pc.if_else(fits, constants(values, column, mariadb), None)
    return constants(values, column, mariadb)


def _holds(values: pa.Array, mark: bytes) -> bool:
    """Whether any value holds the byte, which is far quicker to ask of the buffer than of each value."""
    ends = memoryview(values.buffers()[1]).cast("B")[: 4 * (values.offset + len(values) + 1)].cast("i")
    content = values.buffers()[2]
    return content is not None and mark in content[ends[values.offset] : ends[-1]].to_pybytes()


def _hex_digits(values: pa.Array) -> pa.Array:
    marked = pc.starts_with(values, "\\x")
    if pc.all(marked, min_count=0).as_py():
        return pc.utf8_slice_codeunits(values, 2)
    # Plain text, as from a column that was not binary in the source.
    texts = values.to_pylist()
    return pa.array(
        [text and (text[2:] if text[:2] == "\\x" else text.encode().hex()) for text in texts], pa.string()
    )

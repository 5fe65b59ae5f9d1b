"""Values between SQLite's five storage classes and their text form."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.databases.sqlite.types import affinity
from dbsynth.schema import Column, Kind

# Only as SQLite itself would write them, so that 007 stays text.
INTEGER = r"^(0|-?[1-9]\d{0,18})$"
REAL = r"^-?((0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|Infinity)$"
BLOB = r"^\\x([0-9a-fA-F]{2})*$"
# How `quote` writes a real that 15 digits do not pin down.
LONG_REAL = r"^-?\d\.\d{16,}e[+-]\d+$"
NUMBERS = (Kind.INTEGER, Kind.BOOLEAN, Kind.DECIMAL, Kind.FLOAT, Kind.ANY)
BLOBS = (Kind.BINARY, Kind.ANY)
REALS = (Kind.DECIMAL, Kind.FLOAT, Kind.ANY)


def text_sql(quoted: str) -> str:
    return (
        f"CASE typeof({quoted}) WHEN 'blob' THEN '\\x' || lower(hex({quoted}))"
        f" WHEN 'real' THEN CASE {quoted} WHEN 9e999 THEN 'Infinity' WHEN -9e999 THEN '-Infinity'"
        f" ELSE quote({quoted}) END ELSE {quoted} || '' END"
    )


def from_json(array: str) -> pa.StringArray:
    """A JSON array of integers or of strings, with nulls. Anything else raises ValueError or TypeError."""
    if array == "[]" or any(sign in array for sign in '".I'):
        return pa.array(json.loads(array), pa.string())
    numerals = pc.split_pattern(pa.array([array[1:-1]]), ",").values
    return pc.if_else(pc.equal(numerals, "null"), None, numerals) if "n" in array else numerals


def shorten_reals(values: pa.StringArray, column: Column) -> pa.StringArray:
    if column.type.kind not in REALS:
        return values
    long = _matches(values, LONG_REAL)
    if not long.true_count:
        return values
    return pc.replace_with_mask(values, long, values.filter(long).cast(pa.float64()).cast(pa.string()))


def literal(text: str, column: Column) -> str | None:
    """The SQL of a number or a blob; None for text."""
    if column.type.kind in BLOBS and re.match(BLOB, text):
        return f"x'{text[2:]}'"
    if _holds_numbers(column) and re.match(REAL, text, re.ASCII):
        return text.replace("Infinity", "9e999")
    return None


def parameters(values: pa.StringArray, column: Column) -> NDArray[np.object_]:
    """What to bind so that each value is stored in the class that its text and column call for."""
    # NaN binds as NULL, several times faster than None does.
    bound = np.full(len(values), np.nan, object)
    left = values.is_valid()

    def place(where: pa.BooleanArray, converted: pa.Array) -> pa.BooleanArray:
        rows = where.to_numpy(zero_copy_only=False) if where.false_count else slice(None)
        bound[rows] = converted.to_numpy(zero_copy_only=False)
        return pc.and_not(left, where)

    if _holds_numbers(column):
        if column.type.kind != Kind.FLOAT:
            left = place(*_integers(values))
        if left.true_count:
            reals = pc.and_(left, _matches(values, REAL))
            left = place(reals, values.filter(reals).cast(pa.float64()))
    if column.type.kind in BLOBS and left.true_count:
        blobs = _matches(values, BLOB)
        unpacked = [bytes.fromhex(text[2:]) for text in values.filter(blobs).to_pylist()]
        left = place(blobs, pa.array(unpacked, pa.binary()))
    if left.true_count:
        place(left, values.filter(left))
    return bound


def _holds_numbers(column: Column) -> bool:
    return column.type.kind in NUMBERS and affinity(column.declared_type) != "text"


def _matches(values: pa.StringArray, pattern: str) -> pa.BooleanArray:
    return pc.match_substring_regex(values, pattern).fill_null(False)


def _integers(values: pa.StringArray) -> tuple[pa.BooleanArray, pa.Int64Array]:
    """Where the values are 64-bit integers, and those integers."""
    try:
        whole = values.drop_null().cast(pa.int64())
        # Arrow also reads 007 and 0x1f. Both are longer than the number's own text.
        digits = np.searchsorted(10 ** np.arange(1, 19), np.abs(whole.to_numpy()), side="right") + 1
        written = pc.sum(pc.binary_length(values), min_count=0).as_py()
        if written == digits.sum() + (whole.to_numpy() < 0).sum():
            return values.is_valid(), whole
    except pa.ArrowInvalid:
        pass
    wide = pc.if_else(_matches(values, INTEGER), values, None).cast(pa.decimal128(19))
    low, high = (pa.scalar(bound, pa.decimal128(19)) for bound in (-(2**63), 2**63 - 1))
    fits = pc.and_(pc.greater_equal(wide, low), pc.less_equal(wide, high)).fill_null(False)
    return fits, values.filter(fits).cast(pa.int64())

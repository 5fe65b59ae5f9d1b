"""Proofs, made in Arrow, that a column's type takes every value of a batch.

They save sending the judge columns that no constraint mentions. A failed proof condemns nothing: the
column is then sent, and the server decides.
"""

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.databases.mysql.values import LARGEST_FLOAT, NUMBER
from dbsynth.schema import ColumnType, Kind

ZERO_DATE = "0000-00-00"


def surely_fit(values: pa.Array, type_: ColumnType, collation: str) -> bool:
    values = values.drop_null()
    try:
        return not len(values) or _fit(values, type_, collation)
    except pa.ArrowInvalid:
        return False


def _fit(values: pa.Array, type_: ColumnType, collation: str) -> bool:
    match type_.kind:
        case Kind.INTEGER:
            lowest, highest = int(type_.minimum or 0), int(type_.maximum or 0)
            numbers = values.cast(pa.int64() if lowest < 0 else pa.uint64())
            return _within(numbers, lowest, highest)
        case Kind.DECIMAL:
            scale = type_.scale or 0
            whole = (type_.precision or 0) - scale
            sign = "" if type_.minimum else "-?"
            digits = rf"\d{{1,{whole}}}" if whole else "0"
            return _match(values, rf"^{sign}{digits}(\.\d{{0,{scale}}})?$")
        case Kind.FLOAT:
            bounds = float(type_.minimum or -LARGEST_FLOAT), float(type_.maximum or LARGEST_FLOAT)
            return _match(values, NUMBER) and _within(values.cast(pa.float64()), *bounds)
        case Kind.DATE | Kind.TIMESTAMP:
            values = values.filter(pc.invert(pc.starts_with(values, ZERO_DATE)))
            values.cast(pa.date32() if type_.kind == Kind.DATE else pa.timestamp("us"))
            return not len(values) or _within(values, type_.minimum, type_.maximum)
        case Kind.ENUM:
            return pc.all(pc.is_in(values, pa.array(type_.labels, pa.string()))).as_py()
        case Kind.TEXT:
            ascii_only = pc.all(pc.string_is_ascii(values)).as_py()
            measure = pc.utf8_length if type_.name.endswith("char") and not ascii_only else pc.binary_length
            short = type_.length is None or _within(measure(values), 0, type_.length)
            return short and (ascii_only or collation.startswith("utf8mb4"))
    return False


def _match(values: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(values, pattern)).as_py()


def _within(values: pa.Array, lowest: object, highest: object) -> bool:
    found = pc.min_max(values).as_py()
    return lowest <= found["min"] and found["max"] <= highest

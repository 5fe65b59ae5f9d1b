"""A SQLite column's type: what it declares, corrected by what it holds, since nothing enforces the first."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from dbsynth.schema import ColumnType, Kind

# Declared names that say more than their affinity does. The first match wins.
NAMED = (
    (r"bool", Kind.BOOLEAN),
    (r"datetime|timestamp", Kind.TIMESTAMP),
    (r"^date", Kind.DATE),
    (r"^time", Kind.TIME),
    (r"^json", Kind.JSON),
    (r"^(uuid|guid|uniqueidentifier)", Kind.UUID),
    (r"binary|bytea|^image$", Kind.BINARY),
    (r"^(string|enum|xml)", Kind.TEXT),
    (r"^(any)?$", Kind.ANY),
)
BY_AFFINITY = {
    "integer": Kind.INTEGER,
    "text": Kind.TEXT,
    "blob": Kind.BINARY,
    "real": Kind.FLOAT,
    "numeric": Kind.DECIMAL,
}
FORMS = {
    Kind.DATE: re.compile(r"\d{4}-\d\d-\d\d"),
    Kind.TIMESTAMP: re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{1,6})?"),
    Kind.TIME: re.compile(r"\d\d:\d\d:\d\d(\.\d{1,6})?"),
    Kind.UUID: re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
}
MOMENTS = (Kind.DATE, Kind.TIMESTAMP, Kind.TIME)
# A column keeps a kind when this share of its values has the kind's form. The rest are strays.
MOSTLY = 0.9


@cache
def affinity(declared: str) -> str:
    """SQLite's own rule."""
    rules = (("int", "integer"), ("char|clob|text", "text"), ("blob|^$", "blob"), ("real|floa|doub", "real"))
    return next((name for pattern, name in rules if re.search(pattern, declared.lower())), "numeric")


def column_type(declared: str, held: Sequence[Any] = ()) -> ColumnType:
    """`held` is a sample of the column's values other than NULL."""
    name = " ".join(re.sub(r"\(.*\)", " ", declared.lower()).split())
    sizes = [int(size) for size in re.findall(r"[(,]\s*(\d+)", declared)]
    named = next((kind for pattern, kind in NAMED if re.search(pattern, name)), None)
    kind = named or BY_AFFINITY[affinity(declared)]
    actual = _held_kind(kind, affinity(declared), held) if held else kind
    result = ColumnType(actual, name)
    if actual == Kind.INTEGER:
        return replace(result, minimum=str(-(2**63)), maximum=str(2**63 - 1))
    if actual == Kind.FLOAT:
        return replace(result, precision=64)
    if actual != kind or not sizes or not sizes[0]:
        return result
    if kind == Kind.TEXT and all(len(str(value)) <= sizes[0] for value in held):
        return replace(result, length=sizes[0])
    precision, scale = [*sizes, 0][:2]
    if kind == Kind.DECIMAL and scale <= precision:
        numbers = (value for value in held if not isinstance(value, str))
        if all(abs(value) < 10 ** (precision - scale) and round(value, scale) == value for value in numbers):
            return replace(result, precision=precision, scale=scale)
    return result


def _held_kind(declared: Kind, affinity: str, held: Sequence[Any]) -> Kind:
    classes = Counter(map(type, held))
    if classes[bytes]:
        return Kind.BINARY if len(classes) == 1 else Kind.ANY
    # Without an affinity to convert them, 5, 5.0 and '5' are three different values.
    if len(classes) > 1 and (affinity == "blob" or declared == Kind.ANY):
        return Kind.ANY
    if declared == Kind.JSON:
        return declared
    if classes[str] > len(held) / 2:
        words = [value for value in held if isinstance(value, str) and value]
        for kind in MOMENTS if declared in MOMENTS else {declared} & FORMS.keys():
            if sum(map(bool, map(FORMS[kind].fullmatch, words))) >= MOSTLY * max(len(words), 1):
                return kind
        # Blanks are how a CSV import writes a missing number.
        if len(words) >= len(held) - classes[str]:
            return Kind.TEXT
    if declared == Kind.BOOLEAN and set(held) <= {0, 1, ""}:
        return declared
    if declared in (Kind.DECIMAL, Kind.FLOAT):
        return declared
    return Kind.FLOAT if classes[float] else Kind.INTEGER

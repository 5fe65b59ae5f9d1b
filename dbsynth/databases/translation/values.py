"""Values of one engine's column, made fit for another's."""

import json
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.databases.translation.traits import Traits
from dbsynth.schema import Column, ColumnType, Kind

NUMBER = r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
DAY = r"([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
# What a strict engine accepts, and the stand-in where it accepts neither the value nor NULL.
FORMS = {
    Kind.INTEGER: (r"-?\d+", "0"),
    Kind.DECIMAL: (NUMBER, "0"),
    Kind.FLOAT: (NUMBER, "0"),
    Kind.BOOLEAN: ("[01]", "0"),
    Kind.DATE: (DAY, "0001-01-01"),
    Kind.TIMESTAMP: (f"{DAY}( {CLOCK})?", "0001-01-01 00:00:00"),
    Kind.TIME: (r"-?\d?" + CLOCK, "00:00:00"),
}
LAST = {Kind.DATE: "9999-12-31", Kind.TIMESTAMP: "9999-12-31 23:59:59"}
ARRAY_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*)"|([^{},"]+)|[{}]', re.DOTALL)
JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Conversion:
    source: ColumnType
    target: Column
    traits: Traits
    clip: bool  # the source's engine does not enforce lengths

    def __call__(self, values: pa.Array) -> tuple[pa.Array, int]:
        """The values for the target, and how many of them it had no way to hold."""
        type = self.target.type
        if self.source.kind == Kind.ARRAY and self.source.element:
            coded = values.dictionary_encode()
            documents = [_json(text, self.source.element) for text in coded.dictionary.to_pylist()]
            return pa.array(documents, pa.string()).take(coded.indices), 0
        if type.kind in LAST:
            values = self._moments(values)
        if self.traits.loose:
            return values, 0
        if type.kind in FORMS:
            fitted = self._in_form(values)
        elif type.kind == Kind.TEXT:
            fitted = values if self.traits.nul else pc.replace_substring(values, "\0", "")
            fitted = pc.utf8_slice_codeunits(fitted, 0, type.length) if self.clip and type.length else fitted
        else:
            return values, 0
        same = pc.sum(pc.equal(values, fitted), min_count=0).as_py()
        return fitted, len(values) - values.null_count - same

    def _moments(self, values: pa.Array) -> pa.Array:
        if self.source.zoned:
            values = pc.replace_substring_regex(values, r"\+00(:00)?$", "")
        if self.clip:
            kept = r"\1" if self.target.type.kind == Kind.DATE else r"\1 \2"
            values = pc.replace_substring_regex(values, rf"^([\d-]{{10}})[T ]({CLOCK})Z?$", kept)
        return values

    def _in_form(self, values: pa.Array) -> pa.Array:
        kind = self.target.type.kind
        form, stand_in = FORMS[kind]
        if self.traits.infinite and kind in (Kind.FLOAT, *LAST):
            form += "|-?[iI]nfinity|NaN" if kind == Kind.FLOAT else "|-?infinity"
        elif kind in LAST:
            values = pc.if_else(pc.equal(values, "infinity"), LAST[kind], values)
            values = pc.if_else(pc.equal(values, "-infinity"), stand_in, values)
        fits = pc.match_substring_regex(values, f"^({form})$")
        return (
            pc.if_else(fits, values, None if self.target.nullable else stand_in)
            if fits.false_count
            else values
        )


def _json(array: str, element: ColumnType) -> str:
    """An array literal as JSON, in which numbers keep every digit."""

    def translated(token: re.Match[str]) -> str:
        quoted, bare = token.groups()
        if quoted is None and bare in (None, "NULL"):
            return {"{": "[", "}": "]", "NULL": "null"}[token[0]]
        text = bare or re.sub(r"\\(.)", r"\1", quoted, flags=re.DOTALL)
        if element.kind == Kind.BOOLEAN:
            return json.dumps(text in ("t", "1"))
        number = element.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT) and JSON_NUMBER.fullmatch(text)
        return text if number or element.kind == Kind.JSON else json.dumps(text, ensure_ascii=False)

    # Anything before the first brace gives the array's bounds.
    return ARRAY_TOKEN.sub(translated, array[max(array.find("{"), 0) :])

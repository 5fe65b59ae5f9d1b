"""Dates that are not written the ISO way: 20240501, 01.05.2024, 5/1/2024."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.privacy.content import matches
from dbsynth.stored import stored

_COMPACT = re.compile(r"((19|20)\d\d|9999)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$|0$|-1$", re.ASCII)
_YEAR_LAST = re.compile(r"[0-3]?\d([-./])[0-3]?\d\1\d{4}( \d\d?:\d\d(:\d\d)?)?$", re.ASCII)


@stored
class Layout:
    dash: str  # empty for eight digits, year first
    day_first: bool = False
    padded: bool = True

    def to_iso(self, values: pa.StringArray) -> pa.StringArray:
        if not self.dash:
            return pc.replace_substring_regex(values, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        values = pc.replace_substring_regex(values, r"^(\d\D)", r"0\1")
        values = pc.replace_substring_regex(values, r"([-./ ])(\d[-./:])", r"\10\2")
        order = r"\3-\2-\1" if self.day_first else r"\3-\1-\2"
        return pc.replace_substring_regex(values, r"^(\d\d)[-./](\d\d)[-./](\d{4})", order)

    def from_iso(self, values: pa.StringArray) -> pa.StringArray:
        zero = "" if self.padded else "0?"
        order = (r"\1", r"\2", r"\3") if not self.dash else (r"\3", r"\2", r"\1")
        order = (r"\2", r"\3", r"\1") if self.dash and not self.day_first else order
        return pc.replace_substring_regex(values, rf"^(\d+)-{zero}(\d+)-{zero}(\d+)", self.dash.join(order))


def find_layout(values: pa.StringArray, some: list[str]) -> Layout | None:
    """The layout that nearly all of `some`, a sample of the values, are written in."""
    # Any number of eight digits may look like a date, so all of them must. 0 and -1 stand for none.
    if all(map(_COMPACT.match, some)) and 2 * sum(len(text) == 8 for text in some) > len(some):
        return Layout("")
    found = [match for text in some if (match := _YEAR_LAST.match(text))]
    if 2 * len(found) <= len(some):
        return None
    dash, late = found[0][1], r"(1[3-9]|[23]\d)\D"  # too late in the month to be a month
    day_first = matches(values, f"^{late}").any() or (
        dash != "/" and not matches(values, rf"^\d+\D{late}").any()
    )
    return Layout(dash, bool(day_first), not matches(values, r"^\d\D|^\d+\D\d\D").any())

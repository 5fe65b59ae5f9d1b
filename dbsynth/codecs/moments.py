"""Dates and timestamps as microseconds since 1970, written back in the column's own format."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import present
from dbsynth.codecs.interface import Field
from dbsynth.codecs.layouts import Layout, find_layout
from dbsynth.codecs.strings import as_numbers, join, only, sample, texts, through_dictionary
from dbsynth.privacy.content import matches
from dbsynth.schema import Kind
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
FIRST, LAST = -719_162 * DAY, 2_932_897 * DAY - 1  # the years 1 to 9999
STEPS = (DAY, HOUR, 15 * MINUTE, 5 * MINUTE, MINUTE, SECOND, 100_000, 10_000, 1000, 100, 10, 1)

MOMENT = (
    r"^(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)"
    r"(?:(?P<separator>[ T])(?P<hour>\d\d):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,9}))?)?"
    r"(?P<zone> ?(?:Z|UTC|(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?))?)?$"
)
_MOMENT = re.compile(MOMENT, re.ASCII)


def months_of(ticks: Ints) -> Ints:
    return (ticks // DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def month_starts(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) * DAY


def group(parts: pa.StructArray, name: str, width: int = 0) -> Ints:
    """The digits that a regular expression captured, 0 if none. `width` reads them as decimals."""
    text = pc.struct_field(parts, name)
    text = pc.utf8_slice_codeunits(pc.ascii_rpad(text, width, "0"), 0, width) if width else text
    return as_numbers(pc.ascii_lpad(text, 1, "0").cast(pa.int64()))


def read_moments(values: pa.StringArray, zoned: bool = False) -> tuple[Ints, Mask]:
    """`zoned` says whether most values end in an offset, which only makes reading faster."""
    for attempt in range(2):
        with suppress(pa.ArrowInvalid):
            ticks = as_numbers(values.cast(pa.timestamp("us", "UTC" if zoned else None)).cast(pa.int64()))
            valid = present(values) & (ticks >= FIRST) & (ticks <= LAST)
            return ticks * valid, valid
        if not attempt:
            values = only(values, matches(values, MOMENT) & ~matches(values, "^0000"))
    parts = pc.extract_regex(values, MOMENT)
    month, day, hour, minute, second = (group(parts, n) for n in ("month", "day", "hour", "minute", "second"))
    months = (group(parts, "year") - 1970) * 12 + month - 1
    dates = month_starts(months) + (day - 1) * DAY
    offset = group(parts, "hours") * HOUR + group(parts, "minutes") * MINUTE
    offset *= np.where(matches(pc.struct_field(parts, "sign"), "-"), -1, 1)
    ticks = dates + hour * HOUR + minute * MINUTE + second * SECOND + group(parts, "fraction", 6) - offset
    valid = present(values) & (month >= 1) & (month <= 12) & (months_of(dates) == months)
    valid &= (hour <= 24) & (minute < 60) & (second <= 60) & (ticks >= FIRST) & (ticks <= LAST)
    return ticks * valid, valid


@stored
class MomentAxis:
    step: int
    bounds: tuple[int, int]
    width: int  # characters before the zone: 10 for a date, 16 to the minute, 19 to the second, or more
    separator: str = " "
    dash: str = "-"
    zone: str = ""  # as the source most often writes it
    offset: int = 0
    layout: Layout | None = None

    @property
    def moment(self) -> bool:
        return True

    @property
    def scale(self) -> int:
        return 0

    @property
    def finest(self) -> int:
        """The least step that the format can write."""
        return {10: DAY, 16: MINUTE, 19: SECOND}.get(self.width) or 10 ** max(26 - self.width, 0)

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]:
        return read_moments(self.layout.to_iso(values) if self.layout else values, bool(self.zone))

    def text(self, ticks: Ints) -> pa.StringArray:
        return through_dictionary(self._write, ticks, self.step)

    def _write(self, ticks: Ints) -> pa.StringArray:
        local = np.clip(ticks + self.offset, FIRST, LAST)
        if self.width == 10:
            text, width = pa.array((local // DAY).astype(np.int32), pa.date32()), 10
        elif self.width <= 19:
            text, width = pa.array(local // SECOND, pa.timestamp("s")), 19
        else:
            text, width = pa.array(local, pa.timestamp("us")), 26
        text = text.cast(pa.string())
        if self.width < width:
            text = pc.binary_replace_slice(text, self.width, width, "")
        if self.separator != " ":
            text = pc.binary_replace_slice(text, 10, 11, self.separator)
        if self.dash != "-":
            text = pc.replace_substring(text, "-", self.dash)
        text = self.layout.from_iso(text) if self.layout else text
        return join(text, "0" * (self.width - width) + self.zone)


def _iso_sample(values: pa.StringArray) -> tuple[list[str], Layout | None]:
    some = [text for text in sample(values, 40) if text]
    layout = find_layout(values, some)
    return (layout.to_iso(texts(some)).to_pylist() if layout else some), layout


def looks_like_moments(values: pa.StringArray, share: float) -> bool:
    """Whether a sample of the values, blanks aside, is mostly dates or timestamps."""
    some = _iso_sample(values)[0]
    return bool(some) and sum(_MOMENT.match(text) is not None for text in some) >= share * len(some)


def _written_like(values: pa.StringArray) -> MomentAxis | None:
    some, layout = _iso_sample(values)
    found = [match for text in some if (match := _MOMENT.match(text))]
    if not found:
        return None
    zone = Counter(match["zone"] or "" for match in found).most_common(1)[0][0]
    usual = max((m for m in found if (m["zone"] or "") == zone), key=lambda match: len(match[0]))
    offset = int(usual["hours"] or 0) * HOUR + int(usual["minutes"] or 0) * MINUTE
    offset = -offset if usual["sign"] == "-" else offset
    return MomentAxis(
        1, (0, 0), len(usual[0]) - len(zone), usual["separator"] or " ", usual[0][4], zone, offset, layout
    )


def moment_axis(field: Field, values: pa.StringArray) -> MomentAxis:
    kind, limits = field.type, field.limits
    dated = kind.kind == Kind.DATE or (
        kind.kind == Kind.TEXT and field.name.lower().endswith(("date", "_on"))
    )
    axis = _written_like(values) or MomentAxis(1, (0, 0), 10 if dated else 19)
    ticks, valid = axis.ticks(values)
    ticks = ticks[valid] + axis.offset
    common = int(np.gcd.reduce(ticks)) if len(ticks) else axis.finest
    step = next(step for step in STEPS if common % step == 0)
    if step < axis.finest:  # a few values are written more finely than the sample was
        axis = replace(axis, width=19 if step >= SECOND else 27 - len(str(step)))
    if axis.offset % step:
        step = max(int(np.gcd(step, axis.offset)), axis.finest)

    finest = axis.finest
    low, high = FIRST + max(-axis.offset, 0), LAST - max(axis.offset, 0)
    written = [kind.minimum, limits.minimum, kind.maximum, limits.maximum]
    if any(written):
        ends, known = replace(axis, zone="").ticks(texts(written))
        ends = ends + np.array([0, limits.above_minimum, 0, -limits.below_maximum])
        low, high = max([low, *ends[:2][known[:2]].tolist()]), min([high, *ends[2:][known[2:]].tolist()])
    return replace(axis, step=step, bounds=(-(-low // finest) * finest, high // finest * finest))

"""Which columns have exact arithmetic, and on what axis."""

import re

import pyarrow as pa

from dbsynth.arrays import flat, present
from dbsynth.codecs.durations import ClockAxis, clock_axis
from dbsynth.codecs.interface import Field
from dbsynth.codecs.moments import MomentAxis, looks_like_moments, moment_axis
from dbsynth.codecs.numerals import NUMBER, NUMERIC, NumberAxis, number_axis
from dbsynth.codecs.strings import mostly, sample
from dbsynth.privacy.content import matches
from dbsynth.schema import Kind

MOMENTS = (Kind.DATE, Kind.TIMESTAMP)
TEXT_MOMENTS = 0.9  # the share of a text column that must be dates before all of it is taken for dates

_NAMED_MOMENT = re.compile(r"(_at|_on|[a-z]At|(^|_)date|[a-z]Date|[Tt]imestamp)$")
_TIMES = (r"^\d\d:[0-5]\d$", r"^\d\d:[0-5]\d:[0-5]\d$")
_NUMBER = re.compile(NUMBER)


def holds_numbers(field: Field, values: pa.StringArray) -> bool:
    """Whether the column is mainly numbers. A loosely typed engine allows them under any declared type."""
    kind = field.type.kind
    if kind not in (*NUMERIC, *MOMENTS, Kind.TIME, Kind.ANY) or looks_like_moments(values, 0.5):
        return False
    if kind in NUMERIC:
        return True
    some = sample(values, 40)
    return 2 * sum(_NUMBER.match(text) is not None for text in some) > len(some)


def holds_moments(field: Field, values: pa.StringArray) -> bool:
    kind, limits = field.type, field.limits
    if kind.kind in MOMENTS:
        return not holds_numbers(field, values)
    if kind.kind == Kind.TEXT and not len(values):
        roomy = min(kind.length or 19, limits.longest or 19) >= 19
        free = not (limits.pattern or limits.allowed or limits.json or limits.shortest)
        return roomy and free and _NAMED_MOMENT.search(field.name) is not None
    share = TEXT_MOMENTS if kind.kind == Kind.TEXT else 0.5
    return kind.kind in (*NUMERIC, Kind.TEXT, Kind.ANY) and looks_like_moments(values, share)


def holds_times(field: Field, values: pa.StringArray) -> bool:
    """Whether the column is times of day. SQLite has no type for them, and JSON none either."""
    if field.type.kind != Kind.TEXT:
        return field.type.kind == Kind.TIME
    # All in one form, since text is compared as it is written.
    return any(
        mostly(values, form, 1) and (matches(values, f"{form}|^$") | ~present(values)).all()
        for form in _TIMES
    )


def find_axis(field: Field, values: pa.StringArray) -> NumberAxis | MomentAxis | ClockAxis | None:
    """The axis of a column of numbers, moments or times. With no values, the field alone decides."""
    values = flat(values)
    if holds_numbers(field, values):
        return number_axis(field, values)
    if holds_times(field, values):
        return clock_axis(field, values)
    return moment_axis(field, values) if holds_moments(field, values) else None

"""SQL constants in a column's text form, and the AND and OR of two sets of limits on them."""

import re
from dataclasses import replace
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any

from dbsynth.schema import ColumnType, Kind, Limits

NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
TRUTHS = {
    **dict.fromkeys(("1", "t", "true", "y", "yes", "on"), "1"),
    **dict.fromkeys(("0", "f", "false", "n", "no", "off"), "0"),
}
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
DURATION = re.compile(
    "P"
    + "".join(f"(?:(-?[\\d.]+){unit})?" for unit in "YMWD")
    + "T?"
    + "".join(f"(?:(-?[\\d.]+){unit})?" for unit in "HMS")
)
UNIT_SECONDS = (360 * 86400, 30 * 86400, 7 * 86400, 86400, 3600, 60, 1)  # as SQL compares intervals
NOTHING = Limits(allowed=())  # only NULL passes


def in_text_form(text: str, type: ColumnType) -> str:
    """A constant as the column's own values are written. One that has no such form stays as it is."""
    if type.kind == Kind.BOOLEAN:
        return TRUTHS.get(text.lower(), text)
    if type.kind == Kind.TEXT and type.fixed:
        return text.rstrip(" ")
    if type.kind == Kind.INTERVAL and (clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text)):
        return "PT{}H{}M{}S".format(*map(int, clock.groups()))
    place = rank(re.sub(r"[$,]", "", text) if type.name == "money" else text, type)
    if isinstance(place, datetime) and (type.kind == Kind.TIMESTAMP or place.time() == time()):
        return str(place if type.kind == Kind.TIMESTAMP else place.date())
    if type.kind in NUMBERS and place is not None:
        if type.kind == Kind.INTEGER and place == int(place):
            return str(int(place))
        padded = type.kind == Kind.DECIMAL and type.scale and -place.as_tuple().exponent < type.scale
        return f"{place:.{type.scale}f}" if padded else f"{place:f}"
    return text


def rank(text: str, type: ColumnType) -> Any:
    """What a value sorts by; None if its type has no order that is known here."""
    try:
        if type.kind in NUMBERS and NUMBER.fullmatch(text):
            return Decimal(text)
        if type.kind in (Kind.DATE, Kind.TIMESTAMP):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        if type.kind == Kind.TIME:
            return time.fromisoformat(text).replace(tzinfo=None)
        if type.kind == Kind.INTERVAL and (parts := DURATION.fullmatch(text)):
            return sum(float(n or 0) * unit for n, unit in zip(parts.groups(), UNIT_SECONDS, strict=True))
    except ValueError, OverflowError:
        pass
    return None


def admits(limits: Limits, value: str, type: ColumnType) -> bool:
    if value in limits.forbidden or (limits.allowed and value not in limits.allowed):
        return False
    if type.kind == Kind.TEXT:
        return (
            (limits.shortest or 0) <= len(value) <= (len(value) if limits.longest is None else limits.longest)
        )
    place = rank(value, type)
    if place is None:
        return True
    low, high = _ends(limits, type)
    return (low is None or (place, 0) >= low[:2]) and (high is None or (place, 0) <= high[:2])


def narrowed(one: Limits, other: Limits, type: ColumnType) -> Limits:
    """The limits where both hold."""
    lows, highs = zip(_ends(one, type), _ends(other, type), strict=True)
    allowed = other.allowed if one.allowed is None else one.allowed
    if allowed and other.allowed is not None:
        allowed = tuple(value for value in allowed if value in other.allowed)
    return _between(
        max(filter(None, lows), default=None),
        min(filter(None, highs), default=None),
        allowed=allowed,
        forbidden=tuple(dict.fromkeys(one.forbidden + other.forbidden)),
        # Only one can be generated from, and the longer says more.
        pattern=max(one.pattern or "", other.pattern or "", key=len) or None,
        shortest=max(one.shortest or 0, other.shortest or 0) or None,
        longest=min((n for n in (one.longest, other.longest) if n is not None), default=None),
        required=one.required or other.required,
        json=one.json or other.json,
    )


def widened(one: Limits, other: Limits, type: ColumnType) -> Limits:
    """The tightest limits that hold wherever either does."""
    required = one.required and other.required
    if one.allowed is not None and other.allowed is not None:
        return Limits(allowed=tuple(dict.fromkeys(one.allowed + other.allowed)), required=required)
    if () in (one.allowed, other.allowed):
        return replace(other if one.allowed == () else one, required=required)
    one, other = _spelled_out(one, type), _spelled_out(other, type)
    lows, highs = zip(_ends(one, type), _ends(other, type), strict=True)
    return _between(
        None if None in lows else min(filter(None, lows)),
        None if None in highs else max(filter(None, highs)),
        forbidden=tuple(value for value in one.forbidden if value in other.forbidden),
        pattern=f"{one.pattern}|{other.pattern}" if one.pattern and other.pattern else None,
        shortest=min(one.shortest or 0, other.shortest or 0) or None,
        longest=None if one.longest is None or other.longest is None else max(one.longest, other.longest),
        required=required,
        json=one.json and other.json,
    )


# A bound's rank, then 1 or -1 if it is excluded (which moves it just inwards), then its text.
End = tuple[Any, int, str]


def _ends(limits: Limits, type: ColumnType) -> tuple[End | None, End | None]:
    low, high = limits.minimum, limits.maximum
    return (
        None if low is None else (rank(low, type), int(limits.above_minimum), low),
        None if high is None else (rank(high, type), -limits.below_maximum, high),
    )


def _between(low: End | None, high: End | None, **rest: Any) -> Limits:
    _, above, minimum = low or (None, 0, None)
    _, below, maximum = high or (None, 0, None)
    return Limits(minimum, maximum, bool(above), bool(below), **rest)


def _spelled_out(limits: Limits, type: ColumnType) -> Limits:
    """A list of values as bounds, or as a pattern and lengths, to be joined with limits of that sort."""
    values = limits.allowed
    if not values:
        return limits
    if all(rank(value, type) is not None for value in values):
        ordered = sorted(values, key=lambda value: rank(value, type))
        return Limits(ordered[0], ordered[-1])
    pattern = f"^(?:{'|'.join(map(re.escape, values))})$"
    return Limits(pattern=pattern, shortest=min(map(len, values)), longest=max(map(len, values)))

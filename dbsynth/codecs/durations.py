"""Times of day and intervals as microseconds."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import present
from dbsynth.codecs.bins import LIMIT
from dbsynth.codecs.interface import Field
from dbsynth.codecs.moments import DAY, HOUR, MINUTE, SECOND, STEPS, group
from dbsynth.codecs.strings import as_numbers, choose, digits, join, sample, texts, through_dictionary
from dbsynth.privacy.content import matches
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

MONTH = 30 * DAY  # as engines count it when they compare intervals

_CLOCK = (
    r"^(?P<sign>-?)(?P<hour>\d{1,4}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.(?P<fraction>\d{1,9}))?)?"
    r"(?P<zone>Z|[-+]\d\d(?::\d\d){0,2})?$"
)
_UNITS = {"Y": 12 * MONTH, "M": MONTH, "W": 7 * DAY, "D": DAY, "H": HOUR, "N": MINUTE, "S": SECOND}
_PARTS = [rf"(?:(?P<{name}>-?\d{{1,12}}(?:\.\d+)?){name.replace('N', 'M')})?" for name in _UNITS]
_INTERVAL = f"^P{''.join(_PARTS[:4])}(?:T{''.join(_PARTS[4:])})?$"


@stored
class ClockAxis:
    """To the rules, a time is a number of seconds."""

    step: int = SECOND
    bounds: tuple[int, int] = (0, DAY - 1)
    seconds: bool = True
    decimals: int = 0
    zone: str = ""

    @property
    def moment(self) -> bool:
        return False

    @property
    def scale(self) -> int:
        return 6

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]:
        parts = pc.extract_regex(values, _CLOCK)
        ticks = group(parts, "hour") * HOUR + group(parts, "minute") * MINUTE
        ticks += group(parts, "second") * SECOND + group(parts, "fraction", 6)
        return np.where(matches(values, "^-"), -ticks, ticks), present(parts)

    def text(self, ticks: Ints) -> pa.StringArray:
        return through_dictionary(self._write, ticks, self.step)

    def _write(self, ticks: Ints) -> pa.StringArray:
        size = np.abs(ticks)
        parts = [choose(("", "-"), ticks < 0), digits(size // HOUR, 2), ":", digits(size // MINUTE % 60, 2)]
        if self.seconds:
            parts += [":", digits(size // SECOND % 60, 2)]
        if self.decimals:
            parts += [".", digits(size % SECOND // 10 ** (6 - self.decimals), self.decimals)]
        return join(*parts, self.zone)


@stored
class IntervalRuler:
    step: int = MINUTE
    bounds: tuple[int, int] = (-LIMIT, LIMIT)
    months: bool = False  # whether the source counts in months, when it can
    days: bool = True

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]:
        parts = pc.extract_regex(values, _INTERVAL)
        total = np.zeros(len(values))
        for name, unit in _UNITS.items():
            total += as_numbers(pc.ascii_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64())) * unit
        valid = present(parts) & (np.abs(total) < LIMIT / 2)
        return np.rint(total * valid).astype(np.int64), valid

    def text(self, ticks: Ints) -> pa.StringArray:
        return through_dictionary(self._write, ticks, self.step)

    def _write(self, ticks: Ints) -> pa.StringArray:
        sign, left = choose(("", "-"), ticks < 0), np.abs(ticks)
        parts: list[pa.StringArray | str] = ["P"]
        for name in "YM" * self.months + "D" * self.days + "THN":
            if name == "T":
                parts.append(choose(("", "T"), (left > 0) | (ticks == 0)))
                continue
            count, left = np.divmod(left, _UNITS[name])
            parts.append(pc.if_else(count > 0, join(sign, digits(count), name.replace("N", "M")), ""))
        seconds = join(digits(left // SECOND), ".", digits(left % SECOND, 6))
        seconds = join(sign, pc.ascii_rtrim(pc.ascii_rtrim(seconds, "0"), "."), "S")
        return join(*parts, pc.if_else((left > 0) | (ticks == 0), seconds, ""))


def _measured[Duration: (ClockAxis, IntervalRuler)](ruler: Duration, field: Field, ticks: Ints) -> Duration:
    """The ruler with the source's step and the field's bounds."""
    common = int(np.gcd.reduce(ticks)) if ticks.any() else MINUTE
    step = next(step for step in STEPS if common % step == 0)
    kind, limits = field.type, field.limits
    ends, known = ruler.ticks(texts([kind.minimum, limits.minimum, kind.maximum, limits.maximum]))
    low = int(ends[0]) if known[0] else int(ticks.min(initial=0)) and -LIMIT
    high = int(ends[2]) if known[2] else ruler.bounds[1] if ticks.max(initial=0) <= DAY else LIMIT
    low = max(low, int(ends[1]) + limits.above_minimum) if known[1] else low
    high = min(high, int(ends[3]) - limits.below_maximum) if known[3] else high
    finest = min(step, SECOND)
    return replace(ruler, step=step, bounds=(-(-low // finest) * finest, high // finest * finest))


def clock_axis(field: Field, values: pa.StringArray) -> ClockAxis:
    ticks, valid = ClockAxis().ticks(values)
    ruler = _measured(ClockAxis(), field, ticks)
    parts = pc.extract_regex(values.filter(valid), _CLOCK)
    zones = Counter(sample(pc.struct_field(parts, "zone"), 40) or ["+00" * field.type.zoned])
    decimals = min(pc.max(pc.binary_length(pc.struct_field(parts, "fraction"))).as_py() or 0, 6)
    seconds = not valid.any() or bool(matches(values, ":.*:").any())
    return replace(ruler, seconds=seconds, decimals=decimals, zone=zones.most_common(1)[0][0])


def interval_ruler(field: Field, values: pa.StringArray) -> IntervalRuler:
    ticks, valid = IntervalRuler().ticks(values)
    months = bool(matches(values, "^P[^T]*[YM]").any())
    days = not valid.any() or bool(matches(values, "[DW]").any())
    return _measured(IntervalRuler(months=months, days=days), field, ticks)

"""Numbers as ticks: exactly where they fit 62 bits, and by their leading digits where they do not."""

import math
import re
from contextlib import suppress
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import present
from dbsynth.codecs.bins import LIMIT
from dbsynth.codecs.interface import Field
from dbsynth.codecs.strings import as_numbers, choose, digits, join, only, through_dictionary
from dbsynth.privacy.content import matches
from dbsynth.privacy.personal import says, words_of
from dbsynth.schema import Kind
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

NUMERIC = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
# With a leading zero or a plus sign it is a code or a phone number.
NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?$"
FLOAT_DIGITS = 15  # every decimal of this many digits survives a round trip through a double
WIDE_DIGITS = 70  # Arrow's widest decimal, less the digits that arithmetic adds
SENTINELS = 4  # so few distinct values beyond the axis are labels, such as the type's maximum
GUESSED_SCALE = 2  # for a column that declares none and has no values

_EXACT = Context(prec=200)


def read_floats(values: pa.StringArray, loose: bool = False) -> tuple[NDArray[np.float64], Mask]:
    """Approximate values, 0 where they are not finite numbers. `loose` columns may hold codes."""
    floats = None
    if not loose:
        with suppress(pa.ArrowInvalid):
            floats = values.cast(pa.float64())
    if floats is None:
        floats = only(values, matches(values, NUMBER)).cast(pa.float64())
    numbers = floats.to_numpy(zero_copy_only=False)
    valid = np.isfinite(numbers)
    return (numbers if valid.all() else np.where(valid, numbers, 0)), valid


def _scaled(text: str, scale: int) -> int:
    return round(Decimal(text).scaleb(scale, _EXACT))


def _with_point(negative: Mask, magnitudes: pa.StringArray, scale: int, fewest: int) -> pa.StringArray:
    """Digits with a point before the last `scale`, and no more closing zeros than `fewest` decimals need."""
    text = magnitudes
    if scale:
        text = pc.binary_replace_slice(pc.ascii_lpad(text, scale + 1, "0"), -scale, -scale, ".")
    if fewest > scale:
        text = join(text, ("" if scale else ".") + "0" * (fewest - scale))
    elif fewest == 0 < scale:
        text = pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")
    elif fewest < scale:
        spare = scale - fewest
        closing = pc.ascii_rtrim(pc.utf8_slice_codeunits(text, -spare), "0")
        text = join(pc.utf8_slice_codeunits(text, 0, -spare), closing)
    return join(choose(("", "-"), negative), text) if negative.any() else text


@stored
class NumberAxis:
    scale: int
    step: int
    bounds: tuple[int, int]
    fewest: int = 0  # decimals that are written even when they are zero
    loose: bool = False

    @property
    def moment(self) -> bool:
        return False

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]:
        if not self.scale and not self.loose:
            with suppress(pa.ArrowInvalid):
                ticks = as_numbers(values.cast(pa.int64()))
                valid = present(values) & (ticks >= -LIMIT) & (ticks <= LIMIT)
                return ticks * valid, valid
        floats, valid = read_floats(values, self.loose)
        valid &= np.abs(floats) < LIMIT / 10**self.scale * (1 - 1e-15)
        ticks = np.rint(floats * valid * 10.0**self.scale).astype(np.int64)
        long = np.flatnonzero(np.abs(ticks) > 10**FLOAT_DIGITS)
        if len(long):
            ticks[long] = [_scaled(text, self.scale) for text in values.take(long).to_pylist()]
        return ticks, valid

    def text(self, ticks: Ints) -> pa.StringArray:
        return through_dictionary(self._write, ticks, self.step)

    def _write(self, ticks: Ints) -> pa.StringArray:
        if not self.scale and not self.fewest:
            return digits(ticks)
        return _with_point(ticks < 0, digits(np.abs(ticks)), self.scale, self.fewest)


@stored
class WideRuler:
    """Exact numbers of up to 70 digits. A tick is 10 ** shift of the last digit, counted from `origin`."""

    scale: int
    fewest: int
    origin: int
    shift: int
    bounds: tuple[int, int]
    step: int = 1

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]:
        valid = read_floats(values)[1]
        ticks = np.zeros(len(values), np.int64)
        ticks[valid] = [
            max(-LIMIT, min((_scaled(text, self.scale) - self.origin) // 10**self.shift, LIMIT))
            for text in values.filter(valid).to_pylist()
        ]
        return ticks, valid

    def text(self, ticks: Ints) -> pa.StringArray:
        origin = pa.scalar(Decimal(self.origin // 10**self.shift), pa.decimal256(WIDE_DIGITS + 2))
        text = pc.add(pa.array(ticks).cast(pa.decimal256(19)), origin).cast(pa.string())
        negative = matches(text, "^-")
        # The digits below a tick are noise, taken from the tick itself so that equal ticks agree.
        noise = [
            digits(ticks.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15 + 2 * at) % np.uint64(10**size), size)
            for at in range(0, self.shift, 9)
            for size in [min(9, self.shift - at)]
        ]
        text = pc.ascii_lpad(pc.ascii_ltrim(join(text, *noise), "-0"), 1, "0")
        return _with_point(negative, text, self.scale, self.fewest)


@stored
class FloatRuler:
    """Floats of any size. Ticks are their leading bits, which rise as their logarithm does."""

    single: bool
    bounds: tuple[int, int]
    step: int = 1

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]:
        floats, valid = read_floats(values)
        return _float_ticks(floats), valid

    def text(self, ticks: Ints) -> pa.StringArray:
        floats = np.copysign((np.abs(ticks) << 2).view(np.float64), ticks)
        return pa.array(floats.astype(np.float32) if self.single else floats).cast(pa.string())


def _float_ticks(floats: NDArray[np.float64]) -> Ints:
    return (np.abs(floats).view(np.int64) >> 2) * np.where(floats < 0, -1, 1)


def _bounds(field: Field, scale: int, largest: float, widest: int) -> tuple[int, int]:
    """What the type and the CHECKs allow, in units of the last digit."""
    kind, limits = field.type, field.limits
    if kind.kind == Kind.DECIMAL and kind.precision:
        whole = Fraction(10) ** (kind.precision - (kind.scale or 0))
        if largest <= whole:  # a loosely typed engine does not enforce it
            widest = min(widest, math.ceil(whole * 10**scale) - 1)
    low, high = -widest, widest
    for text, strict in ((kind.minimum, False), (limits.minimum, limits.above_minimum)):
        if text and re.match(NUMBER, text):
            bound = Fraction(text) * 10**scale
            low = max(low, math.floor(bound) + 1 if strict else math.ceil(bound))
    for text, strict in ((kind.maximum, False), (limits.maximum, limits.below_maximum)):
        if text and re.match(NUMBER, text):
            bound = Fraction(text) * 10**scale
            high = min(high, math.ceil(bound) - 1 if strict else math.floor(bound))
    return low, high


def _decimals(values: pa.StringArray) -> Ints:
    """How many digits each is written with after its point."""
    point = as_numbers(pc.find_substring(values, "."))
    return np.where(point < 0, 0, as_numbers(pc.binary_length(values)) - point - 1)


def _needed_scale(sizes: NDArray[np.float64], tolerance: float, most: int) -> int | None:
    """The fewest decimals that write every value, the noise of binary arithmetic aside."""
    for scale in range(most + 1):
        scaled = sizes * 10.0**scale
        sizes = sizes[np.abs(scaled - np.rint(scaled)) > tolerance * scaled]
        if not len(sizes):
            return scale
    return None


def _declared_scale(field: Field) -> int | None:
    kind = field.type
    if kind.kind == Kind.DECIMAL and kind.scale is None and kind.precision:
        return 0
    return max(kind.scale, 0) if kind.kind in (Kind.DECIMAL, Kind.FLOAT) and kind.scale is not None else None


def is_coordinate(field: Field) -> bool:
    return says(words_of(field.name), "lat|latitude|lon|lng|longitude")


def _blind_axis(field: Field) -> NumberAxis | None:
    declared = _declared_scale(field)
    if declared is not None:
        scale = min(declared, 6 if (field.type.precision or 0) > declared + 2 else 18)
    elif field.type.kind in (Kind.DECIMAL, Kind.FLOAT):
        scale = 6 if is_coordinate(field) else GUESSED_SCALE
    else:
        scale = declared = 0
    for finer in range(scale, (declared if declared is not None else 12) + 1):
        low, high = _bounds(field, finer, 0, LIMIT)
        if high - low >= 10:  # a CHECK such as 0 < x < 0.01 needs more decimals than the guess
            scale = finer
            break
    low, high = _bounds(field, scale, 0, LIMIT)
    step = 10 ** max(-(field.type.scale or 0), 0)
    return NumberAxis(scale, step, (low, high), scale) if low <= high else None


def number_axis(field: Field, values: pa.StringArray) -> NumberAxis | None:
    """None when the column's numbers do not fit ticks."""
    kind = field.type
    loose = kind.kind not in NUMERIC
    floats, valid = read_floats(values, loose)
    if not valid.any():
        return _blind_axis(field)
    sizes = np.unique(np.abs(floats[valid]))
    top = float(sizes[-1 - SENTINELS] if len(sizes) > 2 * SENTINELS else sizes[(len(sizes) - 1) // 2])
    sizes = sizes[sizes <= max(top, 1) * 1e3]
    most = min(FLOAT_DIGITS - (math.floor(math.log10(top)) + 1 if top else 0), 30)
    single = kind.kind == Kind.FLOAT and kind.precision == 32
    numbers = values.filter(valid)
    written = _decimals(numbers) if pc.any(pc.match_substring(numbers, ".")).as_py() else np.zeros(1, int)
    scale = _needed_scale(sizes, 2.0**-23 if single else 2.0**-50, max(most - 2, 0))
    declared = _declared_scale(field)
    if declared is not None and (scale is None or top < 10.0 ** (FLOAT_DIGITS - declared)):
        scale = max(declared, scale or 0)  # a loosely typed engine does not round to the declared scale
    elif kind.kind == Kind.FLOAT or (scale is None and matches(numbers, "[eE]").any()):
        nonzero = sizes[sizes > 0]
        # Small values must keep four digits beside the large ones.
        if most < 0 or (scale is None and nonzero[len(nonzero) // 20] * 10.0**most < 1e3):
            return None
        scale = most if scale is None else scale
    elif scale is None:
        # Seventeen digits are a double that a loosely typed engine wrote out.
        doubles = most > 0 and kind.kind != Kind.DECIMAL
        scale = min(int(written.max()), most) if doubles else int(written.max())
    elif most < 2:  # a double cannot see the decimals of so long a number
        scale = int(written.max())
    if scale > 30 or top >= LIMIT / 10**scale:
        return None
    low, high = _bounds(field, scale, top, LIMIT)
    if low > high:
        return None
    fewest = int(written.min())
    if kind.kind == Kind.FLOAT and fewest > FLOAT_DIGITS // 2:  # every value carries binary noise
        fewest = min(scale, 1)
    axis = NumberAxis(scale, 1, (low, high), fewest, loose)
    ticks = (
        axis.ticks(numbers)[0] if top * 10**scale > 1e12 else np.rint(sizes * 10.0**scale).astype(np.int64)
    )
    step = int(np.gcd.reduce(ticks)) or 1
    # Few values share a factor by chance, so only their closing zeros after the point count.
    step = step if len(sizes) >= 8 else 10 ** min(len(str(step)) - len(str(step).rstrip("0")), scale)
    return NumberAxis(scale, step, axis.bounds, axis.fewest, loose)


def number_ruler(field: Field, values: pa.StringArray) -> WideRuler | FloatRuler:
    """For the numbers that have no axis."""
    numbers = values.filter(read_floats(values)[1])
    exact = field.type.kind != Kind.FLOAT and not matches(numbers, f"[eE]|.{{{WIDE_DIGITS + 4}}}").any()
    written = _decimals(numbers) if len(numbers) else np.zeros(1, int)
    scale = int(written.max())
    wholes = sorted(_scaled(text, scale) for text in numbers.to_pylist()) if exact else []
    if exact and all(abs(whole) < 10**WIDE_DIGITS for whole in wholes[:1] + wholes[-1:]):
        low, high = _bounds(field, scale, 0, 10**WIDE_DIGITS)
        wholes = wholes or [max(low, min(0, high))]
        trim = min(SENTINELS, (len(wholes) - 1) // 4)
        shift = max(len(str(wholes[-1 - trim] - wholes[trim])) - 17, 0)
        # Coarser than the values' own spread, so that the origin is no one's value.
        unit = 10 ** (shift + 18)
        origin = (wholes[len(wholes) // 2] + unit // 2) // unit * unit
        bounds = -((origin - low) // 10**shift) + (shift > 0), (high - origin) // 10**shift - (shift > 0)
        return WideRuler(
            scale, int(written.min()), origin, shift, (max(bounds[0], -LIMIT), min(bounds[1], LIMIT))
        )
    single = field.type.kind == Kind.FLOAT and field.type.precision == 32
    widest = 3.4e38 if single else 1.79e308
    low, high = _bounds(field, 330, 0, int(widest) * 10**330)
    ends = _float_ticks(np.array([low / 10**330, high / 10**330]))
    slack = 2**28 if single else 1  # rounding to the type must not cross a bound
    return FloatRuler(single, (int(ends[0]) + slack * (low != 0), int(ends[1]) - slack * (high != 0)))

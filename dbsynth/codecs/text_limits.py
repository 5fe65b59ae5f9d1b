"""Makes invented text fit its column: its length, its CHECKs, and the range of a number."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import mix
from dbsynth.codecs.interface import Field
from dbsynth.invent.patterns import pattern_shapes
from dbsynth.invent.request import Request, cut, digits_of, join, patch
from dbsynth.invent.templates import LOWER, anything, compiled, run_of
from dbsynth.privacy.content import matches
from dbsynth.schema import Kind
from dbsynth.tokens import Ints, Mask

NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
# The most digits that always fit in 64 bits.
_DIGITS = 18
# A value that a CHECK forbids is drawn again this often. The target judges whatever is left.
_REDRAWS = 6
# Other ways to write a value, which are nicer than random text that matches a CHECK, and which keep a
# phone number or an e-mail address a reserved one. Each is tried on a few values first.
_PHONE = r"^\+?1?\W*(\d{3})\W*(\d{3})\W*(\d{4})$"
_RESPELLINGS = (
    *((_PHONE, layout) for layout in (r"+1\1\2\3", r"\1\2\3", r"\1-\2-\3", r"(\1) \2-\3", r"+1 \1 \2 \3")),
    *((r"[ _-]+", between) for between in ("-", "_", "")),
    (r"^(\w+)\.([A-Za-z]+)\d+@", r"\1\2@"),
)
_TRIAL = 16
# When more of a unique column than this fails its pattern, all of it is made from the pattern.
_MIXED = 0.1


def longest_of(field: Field) -> int | None:
    length = None if field.type.kind in NUMBERS else field.type.length
    return min((n for n in (length, field.limits.longest) if n is not None), default=None)


def lengths_of(values: pa.StringArray) -> Ints:
    return pc.utf8_length(values).fill_null(0).to_numpy().astype(np.int64)


def among(values: pa.StringArray, others: pa.StringArray | tuple[str, ...]) -> Mask:
    return pc.is_in(values, pa.array(others, pa.string())).to_numpy(zero_copy_only=False)


def _found(values: pa.StringArray, pattern: str) -> Mask:
    found = np.zeros(len(values), bool)
    unsure = ~found
    # RE2 is fast, but it has no lookarounds, and its \w knows only ASCII.
    with suppress(pa.ArrowInvalid):
        found = matches(values, pattern.replace(r"\Z", r"\z"))
        unsure = ~pc.string_is_ascii(values).to_numpy(zero_copy_only=False)
    found[unsure] = [re.search(pattern, value) is not None for value in values.filter(unsure).to_pylist()]
    return found


def passes_checks(field: Field, values: pa.StringArray) -> Mask:
    """Which values the column's CHECKs allow, as far as its limits tell."""
    limits = field.limits
    passed = np.ones(len(values), bool)
    if limits.forbidden:
        passed &= ~among(values, limits.forbidden)
    if limits.shortest:
        passed &= lengths_of(values) >= limits.shortest
    if limits.longest is not None:
        passed &= lengths_of(values) <= limits.longest
    if limits.pattern:
        passed &= _found(values, limits.pattern)
    return passed


def _shortened(values: pa.StringArray, longest: int) -> pa.StringArray:
    """Cut what is too long, between words if that loses no more than a word's worth."""
    if (pc.max(pc.binary_length(values)).as_py() or 0) <= longest:
        return values
    long = lengths_of(values) > longest
    ends = pc.replace_substring_regex(cut(values.filter(long), longest + 1), r"^(.{8,}) \S{0,12}$", r"\1")
    return patch(values, long, pc.utf8_rtrim(cut(ends, longest), " ,"))


def _lengthened(values: pa.StringArray, shortest: int, request: Request) -> pa.StringArray:
    short = lengths_of(values) < shortest
    if not short.any():
        return values
    stubs, filler = values.filter(short), compiled(run_of(LOWER, shortest)).draw(request.take(short).part(1))
    # Letters go before an e-mail address, whose end has to stay a reserved domain.
    before = pc.utf8_slice_codeunits(join(filler, stubs), -shortest)
    return patch(
        values, short, pc.if_else(pc.match_substring(stubs, "@"), before, cut(join(stubs, filler), shortest))
    )


def _as_numbers(field: Field, values: pa.StringArray, request: Request) -> pa.StringArray:
    """The digits of each value, folded into the column's range."""
    kind, limits = field.type, field.limits
    width = (kind.precision or _DIGITS) - (kind.scale or 0) if kind.kind == Kind.DECIMAL else _DIGITS
    lows = [int(bound.split(".")[0]) + limits.above_minimum for bound in (limits.minimum,) if bound]
    highs = [
        int(bound.split(".")[0]) for bound in (kind.maximum, limits.maximum) if bound and "e" not in bound
    ]
    low, high = max([0, *lows]), min([10 ** min(width, _DIGITS) - 1, *highs]) - limits.below_maximum
    digits = cut(pc.replace_substring_regex(values, r"\D+", ""), _DIGITS)
    numbers = pc.if_else(pc.equal(digits, ""), None, digits).cast(pa.int64()).fill_null(-1).to_numpy()
    numbers = np.where(numbers < 0, (request.seeds >> np.uint64(34)).view(np.int64), numbers)
    return digits_of(
        np.where((numbers < low) | (numbers > high), low + numbers % max(high - low + 1, 1), numbers)
    )


def _respelled(field: Field, values: pa.StringArray, longest: int | None) -> pa.StringArray:
    """`values` in the first spelling that passes the CHECKs for most of them, if there is one."""
    for case, spelling in product((lambda same: same, pc.ascii_lower, pc.ascii_upper), _RESPELLINGS):
        trial = pc.replace_substring_regex(case(values[:_TRIAL]), *spelling)
        if np.mean(passes_checks(field, trial) & (lengths_of(trial) <= (longest or np.inf))) > 0.5:
            return cut(pc.replace_substring_regex(case(values), *spelling), longest)
    return values


def _substitutes(field: Field, request: Request) -> pa.StringArray:
    """Values made for the CHECKs alone."""
    limits = field.limits
    if limits.pattern:
        # Powers of ten, so that the shapes are worked out once and not for every attempt.
        wanted = 10 ** len(str(request.crowd)) if request.unique else 1
        if shapes := pattern_shapes(limits.pattern, limits.shortest or 0, request.longest, wanted):
            return compiled(*shapes).draw(replace(request, unique=False))
    return _lengthened(anything(request), limits.shortest or 0, request)


def conform(field: Field, values: pa.StringArray, request: Request) -> pa.StringArray:
    """`values`, changed where they do not fit the field."""
    if field.type.kind in NUMBERS:
        return _as_numbers(field, values, request)
    if request.longest is not None:
        values = _shortened(values, request.longest)
    if field.limits.shortest:
        values = _lengthened(values, field.limits.shortest, request)
    failed = ~passes_checks(field, values)
    if field.limits.pattern and failed.any():
        others = _respelled(field, values.filter(failed), request.longest)
        values = patch(values, failed, others)
        failed[failed] = ~passes_checks(field, others)
    if field.limits.pattern and request.distinct and failed.sum() > _MIXED * len(values):
        # Values from two sources could meet, and those from one cannot.
        failed[:] = True
    for _ in range(_REDRAWS):
        if not failed.any():
            break
        others = _substitutes(field, request.take(failed))
        values = patch(values, failed, others)
        failed[failed] = ~passes_checks(field, others)
        request = replace(request, seeds=mix(request.seeds), attempt=request.attempt + 1)
    return values

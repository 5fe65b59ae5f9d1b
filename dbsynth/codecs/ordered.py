"""The codec of every ordered column: numbers, moments, times of day and intervals."""

from dataclasses import replace
from decimal import Decimal
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import as_mask, positions, present
from dbsynth.codecs import guesses
from dbsynth.codecs.axes import find_axis
from dbsynth.codecs.bins import LIMIT, SPARE_TOKENS, Bins, common_step, fit_bins
from dbsynth.codecs.calendars import CLOCK_ROUNDS, Calendar, fit_calendar
from dbsynth.codecs.categories import has_subjects, takes_null
from dbsynth.codecs.durations import ClockAxis, IntervalRuler, interval_ruler
from dbsynth.codecs.habits import DECIMAL_ROUNDS, Habit, draw_ticks, fit_habits
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.moments import DAY, HOUR, MINUTE, SECOND, MomentAxis
from dbsynth.codecs.numerals import (
    FLOAT_DIGITS,
    FloatRuler,
    NumberAxis,
    is_coordinate,
    number_ruler,
    read_floats,
)
from dbsynth.codecs.strings import only, texts
from dbsynth.codecs.wrappers import Unmodelled, stack
from dbsynth.privacy.release import released
from dbsynth.schema import Kind
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Slot, Tokens

AXES = (NumberAxis, MomentAxis, ClockAxis)
SPREAD_FROM = 4  # refusals after which a unique column leaves its bins for their whole range
STRAY_FROM = 8  # and then leaves that range
SHARED_STRAY_FROM = 16  # a column that may be part of a unique key does so later, and in half of its rows
WEEKLY_ROWS = 200  # with fewer, no other column's weekly pattern can be learned


class Ruler(Protocol):
    """Text to ticks and back. Unlike an axis, it may lose the last digits or the units."""

    @property
    def step(self) -> int: ...

    @property
    def bounds(self) -> tuple[int, int]: ...

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]: ...

    def text(self, ticks: Ints) -> pa.StringArray: ...


@stored
class Spellings:
    """Frequent floats whose last digits the ruler would lose, as the source holds them."""

    ticks: Ints  # rising
    texts: pa.StringArray

    def restore(self, values: pa.StringArray, ticks: Ints) -> pa.StringArray:
        at = np.searchsorted(self.ticks, ticks).clip(max=len(self.ticks) - 1)
        return pc.if_else(self.ticks[at] == ticks, self.texts.take(at), values)


@stored
class OrderedCodec:
    """The first slot holds NULL, then the words that are outside the column's form, then the bins."""

    ruler: Ruler
    levels: Bins
    words: pa.StringArray
    nullable: bool
    unique: bool
    forbidden: tuple[int, ...] = ()
    habits: tuple[Habit, ...] = ()
    calendar: Calendar | None = None
    invented: bool = False
    spellings: Spellings | None = None

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (self.levels.slot, *(self.calendar.slots if self.calendar else ()))

    @property
    def bins(self) -> Bins | None:
        """The first slot's tokens, where the column has an axis."""
        filled = self.levels.slot.size > self.levels.labels
        return self.levels if filled and isinstance(self.ruler, AXES) else None

    @property
    def finest(self) -> int:
        """The least step that the column can hold."""
        if isinstance(self.ruler, MomentAxis):
            return self.ruler.finest
        return min(self.ruler.step, SECOND) if isinstance(self.ruler, ClockAxis | IntervalRuler) else 1

    def describe(self) -> str:
        nouns = {MomentAxis: "dates", ClockAxis: "times", IntervalRuler: "intervals"}
        noun = nouns.get(type(self.ruler), "numbers")
        if self.invented:
            return f"{noun} invented from the column's name and type"
        exact = int(self.levels.exact.sum())
        counts = {"frequent value": exact + len(self.words), "bin": len(self.levels.spans) - exact}
        parts = [f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items() if count]
        if calendar := self.calendar:
            kept = {
                "weekday": calendar.weekday,
                "season": calendar.season,
                "time of day": calendar.clock,
                "day of month": calendar.months,
            }
            parts += [name for name, is_kept in kept.items() if is_kept]
        return f"{noun}: {', '.join(parts)}" if parts else "always NULL"

    def encode(self, values: pa.StringArray) -> Tokens:
        ticks, valid = self.ruler.ticks(values)
        tokens = self.levels.encode(ticks, valid)
        # A word that may not come out passes for a middling value.
        tokens[present(values) & ~valid] = min(
            (self.levels.labels + self.levels.slot.size) // 2, self.levels.slot.size - 1
        )
        if len(self.words):
            word = positions(values, self.words)
            tokens = np.where(word < 0, tokens, word + 1)
        return stack(len(values), [tokens, *(self.calendar.encode(ticks, valid) if self.calendar else ())])

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        if self.nullable and self.levels.slot.size == 1:
            return pa.nulls(len(tokens), pa.string())
        return self.write(self.draw_ticks(tokens, draw), tokens[:, 0], draw)

    def draw_ticks(self, tokens: Tokens, draw: Draw) -> Ints:
        """A tick within bounds for every row, whatever its token."""
        first = np.ascontiguousarray(tokens[:, 0])
        ticks = draw_ticks(self.levels, self.habits, first, draw.rng)
        if self.calendar:
            ticks = self.calendar.decode(ticks, self.levels.exact[first], tokens[:, 1:], draw.rng)
        if self.unique and draw.attempt >= SPREAD_FROM:
            ticks = self._stray(len(ticks), draw.total, draw.attempt - STRAY_FROM, draw.rng)
        elif draw.attempt >= SHARED_STRAY_FROM:
            strays = self._stray(len(ticks), 0, draw.attempt - SHARED_STRAY_FROM, draw.rng)
            ticks = np.where(draw.rng.random(len(ticks)) < 0.5, strays, ticks)
        low, high = self.ruler.bounds
        np.clip(ticks, low, high, out=ticks)
        for step in (self.levels.step, -self.finest):
            for tick in self.forbidden if step > 0 else self.forbidden[::-1]:
                if low <= tick + step <= high:
                    ticks[ticks == tick] = tick + step
        return ticks

    def write(self, ticks: Ints, first: Tokens, draw: Draw) -> pa.StringArray:
        values = self.ruler.text(ticks)
        if self.spellings:
            values = self.spellings.restore(values, ticks)
        if len(self.words) and not (self.unique and draw.attempt >= SPREAD_FROM):
            worded = (first > 0) & (first < self.levels.labels)
            values = pc.replace_with_mask(values, pa.array(worded), self.words.take(first[worded] - 1))
        return only(values, first > 0) if self.nullable else values

    def _stray(self, count: int, total: int, distance: int, rng: np.random.Generator) -> Ints:
        """Ticks spread evenly over a range that doubles with `distance`, upwards for as long as it can."""
        (least, most), step = self.ruler.bounds, self.levels.step
        low, high = (min(max(end, least), most) for end in (self.levels.low, self.levels.high))
        if distance >= 0:
            width = max(high - low + step, total * step) * 2 ** min(distance // 2 + 1, 64)
            if low + width > most:
                step = self.finest
                low -= min(low + width - most, low - least) // step * step
            high = min(low + width, most)
        return low + rng.integers(0, (high - low) // step, count, endpoint=True) * step


def find_ruler(field: Field, evidence: Evidence) -> Ruler:
    if axis := find_axis(field, evidence.values):
        return axis
    if field.type.kind == Kind.INTERVAL:
        return interval_ruler(field, evidence.values)
    # A wide ruler holds leading digits, so each subject counts once and fewer than k not at all.
    rows = np.flatnonzero(read_floats(evidence.values)[1])
    rows = rows[np.unique(evidence.subjects[rows], return_index=True)[1]]
    return number_ruler(field, evidence.values.take(rows if len(rows) >= evidence.k else rows[:0]))


def _words(field: Field, ruler: Ruler, evidence: Evidence, valid: Mask) -> pa.StringArray:
    """The shared values that the ruler cannot write back as they came."""
    exact = isinstance(ruler, AXES)
    odd = present(evidence.values) & ~(valid & exact)
    if not odd.any():
        return texts([])
    words = released(evidence.values.filter(odd), evidence.subjects[odd], evidence.k)
    ticks, readable = ruler.ticks(words)
    same = readable & as_mask(pc.equal(ruler.text(ticks), words))
    return words.filter(~same & (positions(words, texts(field.limits.forbidden)) < 0))[: SPARE_TOKENS - 1]


def _spellings(ruler: Ruler, bins: Bins, ticks: Ints, evidence: Evidence) -> Spellings | None:
    frequent = evidence.take(np.flatnonzero(np.isin(ticks, bins.lows[bins.exact])))
    shared = released(frequent.values, frequent.subjects, frequent.k)
    points, commonest = np.unique(ruler.ticks(shared)[0], return_index=True)
    shared = shared.take(commonest)
    lost = read_floats(shared)[0] != read_floats(ruler.text(points))[0]
    return Spellings(points[lost], shared.filter(lost)) if lost.any() else None


def _guess(field: Field, ruler: Ruler, values: pa.StringArray) -> tuple[Bins, tuple[Habit, ...]]:
    habits: tuple[Habit, ...] = ()
    step = ruler.step
    if isinstance(ruler, MomentAxis):
        span = guesses.guess_moments(field)
        step = DAY if guesses.is_birth(field) else max(step, SECOND)
    elif isinstance(ruler, ClockAxis):
        span, step = guesses.guess_clock(field), SECOND if field.unique else 15 * MINUTE
    elif isinstance(ruler, IntervalRuler):
        span = guesses.guess_interval(field)
        step = SECOND if field.unique else DAY if span[1] > DAY else HOUR // 4
    else:
        low, high, bend = guesses.guess_numbers(field, values)
        ends = [format(Decimal(str(end)), "f") for end in (low, high)]
        ticks, fits = ruler.ticks(texts(ends))
        span = (int(ticks[0]), int(ticks[1]) if fits[1] else LIMIT, float(bend))
        if isinstance(ruler, NumberAxis):
            unit = 10**ruler.scale
            # Two decimals look real, except on a coordinate or a small fraction.
            step = max(unit // 100, 1) if high - low >= 1 and not is_coordinate(field) else 1
            step = step if not field.unique and ruler.bounds[1] - ruler.bounds[0] > 10 * step else 1
            step = max(step, 10 ** max(-(field.type.scale or 0), 0))
            if 100 <= unit <= ruler.bounds[1] and guesses.is_price(field):
                habits = (Habit(unit, 99 * unit // 100, 0.0, 0.6), Habit(unit, 0, 0.6, 0.85))
    declared = bool(field.limits.minimum and field.limits.maximum)
    return Bins.of([guesses.within(span, ruler.bounds, declared, step)], step), habits


def fit_ordered(field: Field, evidence: Evidence, ruler: Ruler) -> Codec:
    values, subjects, k = evidence.values, evidence.subjects, evidence.k
    forbidden: tuple[int, ...] = ()
    if field.limits.forbidden:
        ticks, valid = ruler.ticks(texts(field.limits.forbidden))
        forbidden = tuple(sorted(ticks[valid].tolist()))
    codec = OrderedCodec(
        ruler, Bins.of([], ruler.step), texts([]), takes_null(field), field.unique, forbidden
    )
    if not has_subjects(subjects, k):
        bins, habits = _guess(field, ruler, values)
        codec = replace(codec, levels=bins, habits=habits, invented=True)
        return Unmodelled.blind(codec, guesses.guess_null_share(field, values))

    ticks, valid = ruler.ticks(values)
    words = _words(field, ruler, evidence, valid)
    others = present(values)
    if len(words):
        others &= positions(values, words) < 0
    valid &= others
    ticks, subjects = np.clip(ticks[valid], *ruler.bounds), subjects[valid]
    every = np.ones(len(ticks), bool)
    calendar, habits, invented = None, (), False
    if not has_subjects(subjects, k):
        bins = codec.levels
        if others.any() or not codec.nullable:
            bins, habits = _guess(field, ruler, values)
            invented = not len(words)
    elif isinstance(ruler, MomentAxis):
        weekly = len(ticks) >= WEEKLY_ROWS and not guesses.is_birth(field)
        bins, calendar = fit_calendar(ticks, subjects, k, ruler.step, weekly)
        habits = () if calendar and calendar.clock else fit_habits(bins, ticks, every, CLOCK_ROUNDS[:-1])
    elif isinstance(ruler, NumberAxis):
        bins = fit_bins(ticks, every, subjects, k, common_step(ticks, ruler.step), ruler.text)
        habits = fit_habits(bins, ticks, every, DECIMAL_ROUNDS, 10**ruler.scale)
    else:
        bins = fit_bins(ticks, every, subjects, k, ruler.step)
        if isinstance(ruler, ClockAxis | IntervalRuler):
            habits = fit_habits(bins, ticks, every, CLOCK_ROUNDS)
    inexact = isinstance(ruler, FloatRuler) or (isinstance(ruler, NumberAxis) and ruler.scale > 0)
    if inexact and bins.exact.any() and (pc.max(pc.binary_length(values)).as_py() or 0) > FLOAT_DIGITS:
        codec = replace(codec, spellings=_spellings(ruler, bins, ticks, evidence.take(np.flatnonzero(valid))))
    levels = bins.after_labels(len(words))
    return replace(codec, levels=levels, words=words, habits=habits, calendar=calendar, invented=invented)

"""What a moment keeps besides its place in time: its season, weekday, time of day and cadence."""

import numpy as np

from dbsynth.codecs.bins import BIN_ROWS, SPARE_TOKENS, SURPRISE, Bins, common_step, fit_bins
from dbsynth.codecs.habits import Habit, draw_ticks, fit_habits
from dbsynth.codecs.moments import DAY, HOUR, MINUTE, SECOND, WEEK, month_starts, months_of
from dbsynth.privacy.release import subject_counts
from dbsynth.stored import stored
from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Slot, Tokens

CLOCK_ROUNDS = (1000, SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, DAY)
MONDAY = 4 * DAY  # the first of 1970
MOSTLY = 0.95  # the share of rows that makes a cadence, or a short list of dates
FEW_DATES = 21  # up to three weeks of days need no weekday of their own
SPIKE = 10  # times the usual rows of a moment: a bulk import, or a date that stands for "never"
SPIKES = 24
WIDE_BIN, SEASONAL = 60 * DAY, 1.5  # and how much busier the busiest month is than the quietest


def weekdays(ticks: Ints) -> Ints:
    """0 for Monday."""
    return (ticks - MONDAY) // DAY % 7


@stored
class Calendar:
    """The slots after a moment's first: its weekday (Monday is 1), its month, then its time of day."""

    first: int  # the days that bound all moments but the spikes
    last: int
    weekday: bool = False
    clock: Bins | None = None
    habits: tuple[Habit, ...] = ()
    months: int = 0  # between moments that keep one day of the month
    month_phase: int = 0
    month_day: int = 0  # days after the first; -1 is the month's last day
    season: bool = False  # the bins are too wide to keep the time of year

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (
            (Slot(8, 8),) * self.weekday
            + (Slot(13, 1),) * self.season
            + ((self.clock.slot,) if self.clock else ())
        )

    def encode(self, ticks: Ints, valid: Mask) -> list[Tokens]:
        columns = [((weekdays(ticks) + 1) * valid).astype(np.int16)] if self.weekday else []
        columns += [((months_of(ticks) % 12 + 1) * valid).astype(np.int16)] if self.season else []
        return columns + ([self.clock.encode(ticks % DAY, valid)] if self.clock else [])

    def decode(self, ticks: Ints, exact: Mask, tokens: Tokens, rng: np.random.Generator) -> Ints:
        """Move each tick, which lies anywhere in its bin, to its day and time."""
        days = ticks // DAY
        clock = ticks - days * DAY
        ordinary = ~exact | ((days >= self.first) & (days <= self.last))
        if self.months:
            months = months_of(ticks)
            months -= (months - self.month_phase) % self.months
            moved = month_starts(months + (self.month_day < 0)) // DAY + self.month_day
            days = np.where(exact, days, moved)
        if self.season:
            wanted = tokens[:, int(self.weekday)]
            days = np.where(exact | (wanted == 0), days, self._in_month(days, wanted - 1))
        if self.weekday:
            wanted = tokens[:, 0]
            moved = (days - MONDAY // DAY) // 7 * 7 + (MONDAY // DAY - 1) + wanted
            moved += 7 * ((moved < self.first).view(np.int8) - (moved > self.last).view(np.int8))
            days = np.where(ordinary & (wanted > 0), moved, days)
        if self.clock:
            clock = np.where(exact, clock, draw_ticks(self.clock, self.habits, tokens[:, -1], rng))
        return days * DAY + clock

    def _in_month(self, days: Ints, wanted: Tokens) -> Ints:
        """The same day of the nearest such month that lies within the bounds."""
        months = months_of(days * DAY)
        offsets = days - month_starts(months) // DAY
        months += (wanted - months + 6) % 12 - 6
        near = month_starts(months) // DAY + offsets
        months += 12 * ((near < self.first).astype(np.int64) - (near > self.last))
        moved = np.minimum(month_starts(months) // DAY + offsets, month_starts(months + 1) // DAY - 1)
        return np.where((moved < self.first) | (moved > self.last), days, moved)


def _uneven(counts: Ints) -> bool:
    """Whether the counts differ by more than chance (a chi-squared test)."""
    freedom = len(counts) - 1
    return bool(counts.var() * len(counts) / counts.mean() > freedom + SURPRISE * (2 * freedom) ** 0.5 / 1.5)


def _month_day(ticks: Ints, months: Ints) -> int | None:
    for starts in (month_starts(months), month_starts(months + 1)):
        days = (ticks - starts) // DAY
        usual = int(np.partition(days, len(days) // 2)[len(days) // 2])
        if -1 <= usual < 28 and np.count_nonzero(days == usual) >= MOSTLY * len(days):
            return usual
    return None


def _seasonal(plain: Bins, months: Ints, subjects: Ints) -> bool:
    """Whether some months are far busier than others, in a way that the bins are too wide to show."""
    widths = (plain.highs - plain.lows)[plain.labels :]
    if np.median(widths) < WIDE_BIN or plain.high - plain.low < 3 * 365 * DAY:
        return False
    counts = subject_counts(months % 12, subjects, 12)
    return bool(counts.max() > SEASONAL * counts.min() and _uneven(counts))


def fit_calendar(
    ticks: Ints, subjects: Ints, k: int, least: int, weekly: bool
) -> tuple[Bins, Calendar | None]:
    """Bins of valid ticks, and the calendar that goes with them if it adds anything.

    Weekdays are kept when they are uneven, or when `weekly` says that other columns may follow them.
    """
    step = common_step(ticks, least)
    step = step if step % DAY == 0 or DAY % step == 0 else least
    plain = fit_bins(ticks, np.ones(len(ticks), bool), subjects, k, step)
    if len(ticks) < BIN_ROWS or plain.high - plain.low < 2 * DAY or step > DAY:
        return plain, None
    values, counts = np.unique(ticks, return_counts=True)
    frequent = np.isin(values, plain.lows[plain.exact])
    daily = step == DAY and len(values) > FEW_DATES and np.median(np.diff(values)) == DAY
    if counts[frequent].sum() >= MOSTLY * len(ticks) and not daily:
        return plain, None

    tall = frequent & (counts >= max(SPIKE * np.median(counts), len(ticks) / 200))
    if daily:  # a frequent day far from all the others is no busy day
        gaps = np.diff(values, prepend=values[0] - 53 * WEEK, append=values[-1] + 53 * WEEK)
        tall |= frequent & (np.minimum(gaps[1:], gaps[:-1]) > 52 * WEEK)
    spikes = values[tall][np.argsort(-counts[tall], kind="stable")[:SPIKES]].tolist()
    spans = [span for span in plain.spans if span[0] != span[1] or span[0] not in spikes]
    if not spans:
        return plain, None
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    ordinary = ~np.isin(ticks, spikes)
    ticks, subjects = ticks[ordinary], subjects[ordinary]
    every = np.ones(len(ticks), bool)

    months = months_of(ticks)
    month_day = _month_day(ticks, months) if last - first > 62 * DAY else None
    weekday = month_day is None and last - first >= 2 * WEEK
    weekday = weekday and (weekly or _uneven(np.bincount(weekdays(ticks), minlength=7)))
    season = month_day is None and _seasonal(plain, months, subjects)
    clock = None
    habits: tuple[Habit, ...] = ()
    # Readings at every hour are spread evenly, yet what they read has a daily cycle. Moments that are even
    # by chance get no clock: trees would learn its noise, which helps a membership attack.
    regular = weekly and step >= MINUTE and np.median(np.diff(values)) == step
    if step < DAY and (regular or _uneven(np.bincount(ticks % DAY // HOUR, minlength=24))):
        clock = fit_bins(ticks % DAY, every, subjects, k, step)
        habits = fit_habits(clock, ticks % DAY, every, CLOCK_ROUNDS)
    if month_day is not None:
        cells = fit_bins(months, every, subjects, k, common_step(months, 1))
        starts, ends = month_starts(cells.lows), month_starts(cells.highs + cells.step)
        cadence = cells.step, cells.low % cells.step, month_day
    elif weekday or clock or season:
        size = WEEK if weekday else DAY
        cells = fit_bins((ticks - MONDAY) // size, every, subjects, k)
        starts, ends = cells.lows * size + MONDAY, (cells.highs + 1) * size + MONDAY
        cadence = 0, 0, 0
    else:
        return plain, None
    phase = plain.low % step
    first, last = first // DAY * DAY + phase, (last // DAY + 1) * DAY + phase - step
    starts, ends = np.clip(starts + phase, first, last), np.clip(ends + phase - step, first, last)
    found = zip(starts[1:].tolist(), ends[1:].tolist(), cells.bends[1:].tolist(), strict=True)
    merged = {span[:2]: span for span in [*found, *((spike, spike, 1.0) for spike in spikes)]}
    bins = Bins.of(list(merged.values())[: MAX_TOKENS - SPARE_TOKENS], step)
    return bins, Calendar(first // DAY, last // DAY, weekday, clock, habits, *cadence, season)

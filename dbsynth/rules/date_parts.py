"""A number that is part of a date: its year, its weekday, its hour on a local clock."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from dbsynth.codecs.moments import DAY, HOUR, month_starts, months_of
from dbsynth.rules.cells import Cells, Operand, TableCells
from dbsynth.rules.interface import Computed, probes
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

PARTS = (
    *("year", "quarter", "month", "day", "hour"),
    *("weekday", "weekday from 1", "weekday from Sunday", "weekday from Sunday, 1"),
)
# Clocks change between these days, and Python can place any moment between them.
_ZONED_DAYS = -25_000, 50_000


@stored
class DatePart(Computed):
    own: Operand
    date: Operand
    part: str
    zone: str = ""  # whose clock the part is read from, where the date is in UTC

    @property
    def name(self) -> str:
        return (
            f"{self.column} = {self.part.partition(' ')[0]} of {self.date}{self.zone and ' in '}{self.zone}"
        )

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.date,)

    def compute(self, cells: Cells) -> tuple[Ints, Mask]:
        ticks, valid = cells.ticks(self.date)
        return _part(_local(ticks, self.zone), self.part), valid


def _part(ticks: Ints, part: str) -> Ints:
    days = ticks // DAY
    if part == "hour":
        return ticks % DAY // HOUR
    if part.startswith("weekday"):
        # Day 0 was a Thursday.
        return (days + 3 + ("Sunday" in part)) % 7 + part.endswith("1")
    months = months_of(ticks)
    if part == "day":
        return days - month_starts(months) // DAY + 1
    years, month = np.divmod(months, 12)
    return years + 1970 if part == "year" else month // 3 + 1 if part == "quarter" else month + 1


def _local(ticks: Ints, zone: str) -> Ints:
    if not zone:
        return ticks
    clock = ZoneInfo(zone)

    def offsets(moments: Ints) -> Ints:
        times = (datetime.fromtimestamp(moment // 10**6, clock) for moment in moments.tolist())
        return np.array(
            [(time.utcoffset() or timedelta()) // timedelta(microseconds=1) for time in times], np.int64
        )

    days, day_of = np.unique((ticks // DAY).clip(*_ZONED_DAYS), return_inverse=True)
    shifts, evenings = offsets(days * DAY)[day_of], offsets((days + 1) * DAY)[day_of]
    shifts[shifts != evenings] = offsets(ticks[shifts != evenings])
    return ticks + shifts


def _zone(cells: TableCells, numbers: list[Operand], date: Operand) -> str:
    """The time zone in which one of the numbers is the date's hour, if it is not UTC."""
    ticks, valid = cells.ticks(date)
    rows = np.flatnonzero(valid)[probes(int(valid.sum()), 64)]
    for number in numbers if len(np.unique(_part(ticks[rows], "hour"))) > 3 else ():
        hours = cells.ticks(number)[0][rows]
        shifts = np.unique((hours - _part(ticks[rows], "hour")) % 24)
        if len(shifts) <= 2 and shifts.any() and hours.min() >= 0 and hours.max() < 24:
            zones = sorted(available_timezones() - {"localtime"})
            near = [zone for zone in zones if (_part(_local(ticks[rows], zone), "hour") == hours).all()]
            return next((zone for zone in near if not DatePart(number, date, "hour", zone).broken(cells)), "")
    return ""


def find_date_parts(cells: TableCells, numbers: list[Operand], dates: list[Operand]) -> Iterator[DatePart]:
    few = probes(cells.size, 16)
    values = np.stack([cells.ticks(number)[0][few] for number in numbers])
    for date in dates:
        ticks, valid = (side[few] for side in cells.ticks(date))
        for zone in dict.fromkeys([_zone(cells, numbers, date), ""]) if valid.any() else ():
            local = _local(ticks, zone)
            for part in PARTS:
                for at in np.flatnonzero((values == _part(local, part))[:, valid].mean(axis=1) > 0.9):
                    yield DatePart(numbers[at], date, part, zone)

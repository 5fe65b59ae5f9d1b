"""Places along a series, where its values are not evenly spaced: trading days, survey years, months."""

import numpy as np

from dbsynth.codecs.moments import DAY, month_starts, months_of
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

MONTHLY = 0.9  # of the gaps between siblings are one calendar month


@stored
class Grid:
    """The values that all families draw from. A family too long for them runs on at their usual spacing."""

    values: Ints  # rising
    opening: int  # a family that draws a first value below this starts on the very first

    def places(self, ticks: Ints, follows: Mask) -> Ints:
        places = np.searchsorted(self.values, ticks).clip(max=len(self.values) - 1)
        return places * (follows | (ticks >= self.opening))

    def ticks(self, places: Ints, drawn: Ints, follows: Mask) -> Ints:
        inside = places.clip(0, len(self.values) - 1)
        return self.values[inside] + (places - inside) * int(np.median(np.diff(self.values)))


@stored
class Months:
    """Each family keeps the day of the month, and the time, of its first row."""

    def places(self, ticks: Ints, follows: Mask) -> Ints:
        return months_of(ticks)

    def ticks(self, places: Ints, drawn: Ints, follows: Mask) -> Ints:
        firsts = drawn[~follows][np.cumsum(~follows) - 1]
        days, clock = np.divmod(firsts - month_starts(months_of(firsts)), DAY)
        days[months_of(firsts + DAY) > months_of(firsts)] = 30  # a month's last day stays the last
        return np.minimum(month_starts(places) + days * DAY, month_starts(places + 1) - DAY) + clock

    @staticmethod
    def fits(ticks: Ints, follows: Mask) -> bool:
        days, months = np.diff(ticks)[follows[1:]] / DAY, np.diff(months_of(ticks))[follows[1:]]
        monthly = (months > 0) & (np.abs(days - months * 30.44) <= 3)
        # Steps of just 28 or 30 days come as near to a month, and keep a cadence of their own.
        return bool(
            monthly.mean() >= MONTHLY and np.unique(days, return_counts=True)[1].max() < MONTHLY * len(days)
        )


Timeline = Grid | Months

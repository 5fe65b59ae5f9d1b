"""Ordered tokens for whole numbers: one for each frequent value, and quantile bins for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import run_starts
from dbsynth.privacy.release import released, subject_counts
from dbsynth.stored import stored
from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Slot, Tokens

LIMIT = 2**62 - 1  # the difference of any two ticks fits 64 bits
BIN_ROWS = 30  # with fewer, the edges show who was in the source
BODY_BINS = 80  # bins of equal weight; tails and gaps add some more
GAPS = 16  # the most empty stretches that get an edge of their own
SPARE_TOKENS = 16  # left for the labels that a codec puts before the bins
DISCRETE = 0.9  # when shared values cover this share of the rows, each of them is frequent
SPIKES = 256  # the most frequent values in a column that also needs all its bins
SURPRISE = 4  # standard deviations above its neighbours that make a value more than chance

Span = tuple[int, int, float]  # lowest tick, highest tick, bend

# A draw u in [0, 1) lands at u / (u + bend * (1 - u)) of its bin. Few bends, so that one says little.
_BENDS = 2.0 ** np.arange(12.25, -12.5, -0.5)
_MEANS = (1 - _BENDS + _BENDS * np.log(_BENDS)) / (1 - _BENDS) ** 2


@stored
class Bins:
    """Tokens in rising order. A frequent value may lie inside a bin, and then stands next to it."""

    lows: Ints  # for each token; those below `labels` repeat a middle one
    highs: Ints
    bends: NDArray[np.float64]  # above 1, a bin's values crowd towards its low end
    step: int
    labels: int = 1

    @classmethod
    def of(cls, spans: Sequence[Span], step: int) -> Bins:
        ranked = sorted(spans, key=lambda span: span[0] + (span[1] - span[0]) // (1 + span[2]))
        lows, highs, bends = zip(ranked[len(ranked) // 2] if ranked else (0, 0, 1.0), *ranked, strict=True)
        return cls(np.array(lows, np.int64), np.array(highs, np.int64), np.array(bends, np.float64), step)

    def after_labels(self, count: int) -> Bins:
        """The same bins, behind `count` more tokens that have no order."""
        tokens = np.r_[np.zeros(count, np.int64), np.arange(len(self.lows))]
        lows, highs, bends = self.lows[tokens], self.highs[tokens], self.bends[tokens]
        return replace(self, lows=lows, highs=highs, bends=bends, labels=self.labels + count)

    @property
    def slot(self) -> Slot:
        return Slot(len(self.lows), self.labels)

    @property
    def spans(self) -> list[Span]:
        columns = (column[self.labels :].tolist() for column in (self.lows, self.highs, self.bends))
        return list(zip(*columns, strict=True))

    @property
    def low(self) -> int:
        return int(self.lows.min())

    @property
    def high(self) -> int:
        return int(self.highs.max())

    @cached_property
    def exact(self) -> Mask:
        """For each token, whether it stands for one value."""
        return (self.lows == self.highs) & (np.arange(len(self.lows)) >= self.labels)

    @cached_property
    def _layers(self) -> list[Ints]:
        """Groups of tokens that do not overlap, in rising order. Those inside another come first."""
        layers = []
        left = self.labels + np.lexsort((-self.highs[self.labels :], self.lows[self.labels :]))
        while len(left):
            inside = np.r_[False, self.highs[left[1:]] <= np.maximum.accumulate(self.highs[left[:-1]])]
            layers.append(left[~inside])
            left = left[inside]
        return layers[::-1]

    def encode(self, ticks: Ints, valid: Mask) -> Tokens:
        """The token of the frequent value, else of the bin, else whichever is nearest."""
        tokens = np.zeros(len(ticks), np.int64)
        nearest = np.full(len(ticks), np.iinfo(np.int64).max)
        for members in self._layers:
            lows, highs = self.lows[members], self.highs[members]
            at = np.searchsorted(highs[:-1] + (lows[1:] - highs[:-1]) // 2, ticks)
            distance = np.maximum(np.maximum(lows[at] - ticks, ticks - highs[at]), 0)
            tokens = np.where(distance < nearest, members[at], tokens)
            nearest = np.minimum(distance, nearest)
        return (tokens * valid).astype(np.int16)

    def decode(self, tokens: Tokens | Ints, rng: np.random.Generator) -> Ints:
        at = tokens.astype(np.intp)
        ticks = self.lows[at]
        last = (self.highs - self.lows) // self.step
        if not last.any():
            return ticks
        place = rng.random(len(at))
        if (self.bends != 1).any():
            place /= place + self.bends[at] * (1 - place)
        # A hair under the count of values, so that rounding never reaches the one past the end.
        place *= ((last + 1.0) * (1 - 2.0**-50))[at]
        steps = place.astype(np.int64)
        if last.max() > 2**48:  # a float has too few bits for the last digits
            steps = np.minimum(steps ^ rng.integers(0, 2**14, len(at)) * (last[at] > 2**48), last[at])
        steps *= self.step
        ticks += steps
        return ticks


def fit_bins(
    ticks: Ints,
    valid: Mask,
    subjects: Ints,
    k: int,
    step: int = 1,
    text: Callable[[Ints], pa.StringArray] | None = None,
) -> Bins:
    """Bins whose every edge rests on k subjects. With fewer, valid ticks share one token, worth 0.

    `text` writes ticks as the column does, when they are its own values and so might be personal.
    """
    ticks, subjects = ticks[valid], subjects[valid].astype(np.int64, copy=False)
    if not len(ticks):
        return Bins.of([], step)
    phase = _phase(ticks, subjects, k, step)
    units = (ticks - phase + step // 2) // step
    order = np.argsort(units)  # the order of equal values decides nothing
    units, subjects = units[order], subjects[order]
    starts = run_starts(units)
    values, codes = units[starts], np.cumsum(starts) - 1

    frequent = _frequent(units, values, codes, subject_counts(codes, subjects, len(values)) >= k)
    rest = ~frequent[codes]
    points = values[frequent]
    if len(points):
        names = text(points * step + phase) if text else pa.array(np.arange(len(points))).cast(pa.string())
        allowed = released(names.take((np.cumsum(frequent) - 1)[codes[~rest]]), subjects[~rest], k)
        points = points[pc.is_in(names, allowed).to_numpy(zero_copy_only=False)]
    room = MAX_TOKENS - SPARE_TOKENS - len(points)
    spans = _spans(units[rest], subjects[rest], k, room, values[frequent], len(units))
    if not spans and not len(points):
        return Bins.of([(0, 0, 1.0)], step)
    # A bin of one value would be mistaken for that value's own token.
    spans = list({span[:2]: span for span in [*spans, *((p, p, 1.0) for p in points.tolist())]}.values())
    return Bins.of([(low * step + phase, high * step + phase, bend) for low, high, bend in spans], step)


def common_step(ticks: Ints, least: int) -> int:
    """The widest spacing that all ticks keep, or `least` when they are too few to show one."""
    gaps = np.diff(np.sort(ticks))
    # Eight values share a factor by chance less than once in a hundred.
    return max(int(np.gcd.reduce(gaps)), least) if np.count_nonzero(gaps) >= 7 else least


def _phase(ticks: Ints, subjects: Ints, k: int, step: int) -> int:
    residues = ticks % step
    if not residues.any():
        return 0
    middle = np.partition(residues, len(residues) // 2)[len(residues) // 2]
    return int(middle) if len(np.unique(subjects[residues == middle])) >= k else 0


def _frequent(units: Ints, values: Ints, codes: Ints, shared: Mask) -> Mask:
    """Which distinct values get a token of their own. One that k share by chance alone does not."""
    if not shared.any():
        return shared
    counts = np.bincount(codes)
    rest = len(units) - counts[shared].sum()
    room = MAX_TOKENS - SPARE_TOKENS - 1 - min(-(-int(rest) // BIN_ROWS), BODY_BINS // 2)
    kept = values[shared]
    # Bins serve as well for a long, thinly filled run of neighbouring values, and tell less.
    thin = (
        len(kept) > BIN_ROWS and len(units) < len(kept) * BIN_ROWS / 2 and kept[-1] - kept[0] < 2 * len(kept)
    )
    if len(kept) <= room and rest <= (0 if thin else (1 - DISCRETE) * len(units)):
        return shared
    ends = np.cumsum(counts)
    before, after = np.maximum(ends - counts - BIN_ROWS, 0), np.minimum(ends + BIN_ROWS, len(units)) - 1
    before, after = codes[before], codes[after]
    neighbours = ends[after] - ends[before] + counts[before] - counts
    expected = neighbours / np.maximum(values[after] - values[before], 1)
    heavy = counts >= max(BIN_ROWS, len(units) // BODY_BINS)
    frequent = shared & (heavy | (counts > expected + SURPRISE * np.sqrt(expected) + 2))
    frequent[np.argsort(-counts * frequent, kind="stable")[SPIKES:]] = False
    return frequent


def _spans(units: Ints, subjects: Ints, k: int, room: int, points: Ints, total: int) -> list[Span]:
    """Bins over sorted values that are not frequent."""
    count = len(units)
    # Sorting one packed number is several times faster than a stable sort.
    packed = count and max(subjects.max(), -subjects.min()) < LIMIT // count
    order = (
        np.sort(subjects * count + np.arange(count)) % count
        if packed
        else np.argsort(subjects, kind="stable")
    )
    same = subjects[order[1:]] == subjects[order[:-1]]
    earlier, later = np.full(count, -1), np.full(count, count)  # the same subject's neighbouring rows
    earlier[order[1:][same]], later[order[:-1][same]] = order[:-1][same], order[1:][same]
    people = int((earlier < 0).sum())
    if people < k:
        return []
    if people < 4 * k:
        return [_small_span(units[earlier < 0])]

    def supported(start: int, stop: int) -> bool:
        return stop - start >= BIN_ROWS and int(np.count_nonzero(earlier[start:stop] < start)) >= 2 * k

    cuts = [0, count]
    for cut in _cuts(units, points, total):
        at = int(np.searchsorted(cuts, cut)) if 0 < cut < count else 0
        if at and len(cuts) < room and supported(cuts[at - 1], cut) and supported(cut, cuts[at]):
            cuts.insert(at, cut)
    cores = []  # each bin without its k - 1 lowest and highest subjects
    for start, stop in pairwise(cuts):
        low = units[start + np.flatnonzero(earlier[start:stop] < start)[k - 1]]
        high = units[start + np.flatnonzero(later[start:stop] >= stop)[-k]]
        cores.append((int(low), int(high)))
    edges = [
        [roundest(low, low + (high - low) // 16), roundest(high - (high - low) // 16, high)]
        for low, high in cores
    ]
    for at, ((below, start), (end, above)) in enumerate(pairwise(cores)):
        gap = end - start
        # Bins touch, unless the space between them is wider than the values around it explain. Cores alone
        # cannot tell: one of few subjects is so narrow that it would point at those in its middle.
        before, last, first, after = (
            int(units[row]) for row in (cuts[at], cuts[at + 1] - 1, cuts[at + 1], cuts[at + 2] - 1)
        )
        apart = first - last > min(last - before, after - first) / 2
        if not apart or gap <= max(start - below, above - end, 1) + min(start - below, above - end):
            edge = roundest(start + 1 + gap // 4, end - gap // 4)
            edges[at][1], edges[at + 1][0] = edge - 1, edge
    return [
        (low, high, _bend(units[start:stop], low, high))
        for (low, high), (start, stop) in zip(edges, pairwise(cuts), strict=True)
    ]


def _cuts(units: Ints, points: Ints, total: int) -> list[int]:
    """Rows at which a bin might start, the most wanted first: gaps, then tails, then quantiles."""
    count = len(units)
    if count < 2 * BIN_ROWS:
        return []
    size = max(BIN_ROWS + BIN_ROWS // 6, total // BODY_BINS)  # slack for runs of equal values
    rows = np.arange(BIN_ROWS, count - BIN_ROWS + 1)
    gaps = units[rows] - units[rows - 1]
    around = np.maximum(units[rows - 1] - units[rows - BIN_ROWS], units[rows + BIN_ROWS - 1] - units[rows])
    wide = np.flatnonzero(gaps > np.maximum(around, 1))
    wide = rows[wide[np.argsort(-gaps[wide], kind="stable")[:GAPS]]]
    tail = BIN_ROWS * 2 ** np.arange(1, 30)
    tail = np.r_[BIN_ROWS + BIN_ROWS // 6, tail[2 * tail <= size]]
    tail = tail[tail < count]
    even = np.linspace(0, count, count // size + 1).astype(np.int64)[1:-1]
    wanted = np.searchsorted(units, units[np.r_[wide, count - tail, tail, even]])
    # Beside a few frequent values, such as zero, a cut keeps the order of tokens strict.
    beside = np.searchsorted(units, points) if len(points) <= GAPS else wanted[:0]
    return np.r_[wanted[: len(wide)], beside, wanted[len(wide) :]].tolist()


def _small_span(units: Ints) -> Span:
    """A range around the median of a few subjects, which no minority of them can stretch."""
    middle = int(units[len(units) // 2])
    reach = max(int(np.sort(np.abs(units - middle))[(len(units) - 1) // 2]) * 3 // 2, 1)
    low = roundest(middle - reach, middle - reach + reach // 3)
    high = roundest(middle + reach - reach // 3, middle + reach)
    if middle >= 0 and units[0] >= 0:
        low = max(low, min(int(units[0]), 1))
    return max(low, -LIMIT), min(high, LIMIT), 1.0


def roundest(low: int, high: int) -> int:
    """The number from `low` to `high` that ends in the most zeros."""
    unit = 10 ** len(str(high - low))
    while high // unit * unit < low:
        unit //= 10
    first, last = -(-low // unit), high // unit
    return (first + last) // 2 * unit


def _bend(units: Ints, low: int, high: int) -> float:
    """The bend that keeps a bin's mean, when that is further from its middle than chance explains."""
    mean = ((np.minimum(np.maximum(units, low), high) - low).sum(dtype=float) / len(units) + 0.5) / (
        high - low + 1
    )
    if abs(mean - 0.5) < max(0.5 / len(units) ** 0.5, 0.04):
        return 1.0
    return float(_BENDS[np.abs(np.log(_MEANS / (1 - _MEANS) * max(1 - mean, 1e-9) / mean)).argmin()])

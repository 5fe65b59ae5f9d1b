"""Spells values from templates: at random, or one to one from row numbers so that none repeats."""

import math
import string
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import Hashes, mix
from dbsynth.invent.request import STRAY, Request, Shape, below, cut, digits_of, join
from dbsynth.tokens import Ints

# The choices for one place in a template: the characters of a string, or the words of a tuple.
Pool = str | tuple[str, ...]
Template = tuple[Pool, ...]

DIGITS, LOWER, UPPER = string.digits, string.ascii_lowercase, string.ascii_uppercase
HEX, ALPHANUMERIC = DIGITS + "abcdef", DIGITS + LOWER + UPPER
# Characters that stay different under every collation that ignores case and accents, plainest first.
_SIGNS = DIGITS + UPPER + "!#$%&()*+-./:;<=>?@[]^_{|}~"
_ALPHABETS = (UPPER, DIGITS + UPPER, _SIGNS)
_IDEOGRAPHS = range(0x4E00, 0x9FA6)

# Row numbers times this prime, modulo any smaller total, visit every number once.
_STRIDE = 2_654_435_761
# Spaces are counted up to here, which no table reaches and whose sums stay exact.
_VAST = 2**48
# With this many times total ** 2 values to choose from, chance alone repeats one in a table in 200.
_SPARSE = 100
# Templates are chosen through a table of this size, which is faster than a search.
_LOTS = 4096


@numba.njit(cache=True, nogil=True)
def _spell(
    chosen: Ints,
    numbers: Hashes,
    seeds: Hashes,
    starts: Ints,
    first: Ints,
    sizes: Hashes,
    offsets: Ints,
    letters: NDArray[np.uint8],
    out: NDArray[np.uint8],
) -> Ints:
    """Write each row's words to `out`. For one seed and template, different numbers spell differently.

    Each digit of the number, in the mixed radix of the pools, is shifted by a hash of the digits before
    it, and the first by a hash of all the other picks. Both steps can be undone, so none loses a value.
    """
    ends = np.zeros(len(chosen) + 1, np.int64)
    picks = np.zeros(len(sizes), np.uint64)
    zero, one, half = np.uint64(0), np.uint64(1), np.uint64(32)
    at = 0
    for row in range(len(chosen)):
        begin, end = starts[chosen[row]], starts[chosen[row] + 1]
        number, state, others, lead = numbers[row], seeds[row], zero, -1
        for place in range(begin, end):
            size = sizes[place]
            if size > one:
                state = (state ^ (state >> half)) * np.uint64(0xD6E8FEB86659FD93) + one
                choice = ((state >> half) * size) >> half
                if number:
                    digit = number % size
                    number //= size
                    choice = (choice + digit) % size
                    state += digit * np.uint64(0x9E3779B97F4A7C15)
                picks[place] = choice
                if lead < 0:
                    lead = place
                else:
                    others = (others + choice + one) * np.uint64(0xBF58476D1CE4E5B9)
        if lead >= 0:
            shifted = picks[lead] + (((others >> half) * sizes[lead]) >> half)
            picks[lead] = shifted - sizes[lead] if shifted >= sizes[lead] else shifted
        for place in range(begin, end):
            word = first[place] + np.int64(picks[place])
            for letter in range(offsets[word], offsets[word + 1]):
                out[np.uint64(at)] = letters[np.uint64(letter)]
                at += 1
        ends[row + 1] = at
    return ends


class Templates:
    """Some templates, laid out for the kernel."""

    def __init__(self, templates: Sequence[Template]) -> None:
        pools = {pool: index for index, pool in enumerate(dict.fromkeys(p for t in templates for p in t))}
        words = [word.encode() for pool in pools for word in pool]
        places = np.array([pools[pool] for template in templates for pool in template], np.int64)
        sizes = np.array([len(pool) for pool in pools], np.int64)
        self._starts = np.cumsum([0, *map(len, templates)])
        self._first = (np.cumsum(sizes) - sizes)[places]
        self._sizes = sizes[places].astype(np.uint64)
        self._offsets = np.cumsum([0, *map(len, words)])
        self._letters = np.frombuffer(b"".join(words), np.uint8)

        def totals(of_pools: Sequence[float]) -> NDArray[np.float64]:
            return np.diff(np.cumsum([0.0, *np.array(of_pools)[places]])[self._starts])

        self._room = totals([max(len(word.encode()) for word in pool) for pool in pools]).astype(np.int64)
        self.longest = totals([max(map(len, pool)) for pool in pools])
        self.usual = totals([sum(map(len, pool)) / len(pool) for pool in pools])
        self.spaces = np.array([min(math.prod(map(len, t)), _VAST) for t in templates], np.int64)

    def spell(self, chosen: Ints, seeds: Hashes, numbers: Ints | None = None) -> pa.StringArray:
        """One value for each chosen template."""
        counted = np.zeros(len(chosen), np.uint64) if numbers is None else numbers.astype(np.uint64)
        out = np.empty(int(self._room[chosen].sum()), np.uint8)
        layout = self._starts, self._first, self._sizes, self._offsets, self._letters
        ends = _spell(np.array(chosen, np.int64), counted, np.array(seeds), *layout, out)
        buffers = pa.py_buffer(ends), pa.py_buffer(out[: ends[-1]])
        return pa.LargeStringArray.from_buffers(len(chosen), *buffers).cast(pa.string())

    def near(self, lengths: Sequence[int]) -> NDArray[np.float64]:
        """Weights that favour the templates whose values have these lengths, and rule none out."""
        distances = np.abs(self.usual - np.array(lengths)[:, None])
        closeness = np.exp(distances.min(axis=1, keepdims=True) - distances) + 1e-9
        return (closeness / closeness.sum(axis=1, keepdims=True)).sum(axis=0)

    def draw(self, request: Request, weights: Sequence[float] = (), separator: str = " ") -> pa.StringArray:
        """A value for each row. A unique column that outgrows the templates gets numbers after them."""
        limit = math.inf if request.longest is None else request.longest
        shares = np.array(weights, float) if len(weights) else np.ones(len(self.spaces))
        fitting = (self.longest if request.unique else self.usual * 1.1) <= limit
        fitting |= self.longest <= limit
        if not fitting.any():
            if request.unique:
                return anything(request)
            fitting = self.usual == self.usual.min()
        shares, spaces = shares * fitting, self.spaces * fitting
        space = int(spaces.sum())

        laps = -(-request.crowd // space) if request.unique else 1
        if laps > 1 and self.longest[fitting].max() + len(separator) + len(str(laps)) > limit:
            if space < request.total or request.attempt >= STRAY:
                return anything(request)
            laps = 1
        dense = spaces[fitting].min() < min(_SPARSE * request.total**2, _VAST)
        if request.distinct and not request.attempt and dense:
            places = request.rows * _STRIDE % request.total
            values, lap = self._counted(places % space, shares, spaces, request), places // space
        else:
            # After a refusal, the larger templates are the likelier to have a value left.
            odds = shares / shares.sum() + (spaces / space if request.attempt > 1 else 0)
            lots = np.searchsorted(np.cumsum(odds) / odds.sum(), (np.arange(_LOTS) + 0.5) / _LOTS)
            values = self.spell(lots[(request.seeds % np.uint64(_LOTS)).view(np.int64)], request.seeds)
            lap = below(mix(request.seeds), min(laps, 2**31)) if laps > 1 else request.rows[:0]
        if laps == 1:
            return values
        return pc.if_else(lap > 0, join(values, separator, digits_of(lap + 1)), values)

    def _counted(
        self, places: Ints, shares: NDArray[np.float64], spaces: Ints, request: Request
    ) -> pa.StringArray:
        """Give each template a run of places as long as its share, or as its space if that is less."""
        quotas = np.zeros(len(spaces), np.int64)
        while (missing := np.minimum(request.total, spaces.sum()) - quotas.sum()) > 0:
            open_shares = shares * (quotas < spaces)
            bounds = np.rint(np.cumsum(open_shares) / open_shares.sum() * missing).astype(np.int64)
            quotas = np.minimum(quotas + np.diff(bounds, prepend=0), spaces)
        ends = np.cumsum(quotas)
        chosen = np.searchsorted(ends, places, side="right")
        return self.spell(chosen, mix(chosen + request.salt), places - (ends - quotas)[chosen])


@lru_cache(maxsize=1024)
def compiled(*templates: Template) -> Templates:
    return Templates(templates)


def run_of(alphabet: str, length: int) -> Shape:
    return (alphabet,) * length


def anything(request: Request) -> pa.StringArray:
    """Values of the plainest alphabet that has enough of them. The last resort of a unique column."""
    # Twelve letters tell more rows apart than any table has.
    length = min(12 if request.longest is None else request.longest, 12)
    alphabet = next((a for a in _ALPHABETS if len(a) ** length >= request.crowd), _SIGNS)
    if len(alphabet) ** length < request.crowd and request.charset is None:
        size = min(math.ceil(request.crowd ** (1 / max(length, 1))), len(_IDEOGRAPHS))
        alphabet += "".join(map(chr, _IDEOGRAPHS[:size]))
    lengths = [length] if len(alphabet) ** length >= request.crowd else range(min(1, length), length + 1)
    return compiled(*(run_of(alphabet, n) for n in lengths)).draw(
        replace(request, unique=False, longest=None)
    )


def numbers(request: Request, fewest: int = 1) -> pa.StringArray:
    """Numbers of one width, which tell the rows apart if the request asks for that."""
    width = max(fewest, len(str(request.crowd * 10 // 9)) if request.distinct else 0)
    return compiled((DIGITS[1:], *run_of(DIGITS, width - 1))).draw(
        replace(request, longest=None, unique=False)
    )


def numbered(
    values: pa.StringArray, request: Request, separator: str = " ", fewest: int = 1, ending: int = 0
) -> pa.StringArray:
    """`values`, each with a number after it, shortened to leave room for an `ending` of that length."""
    suffixes = numbers(request, fewest)
    if request.longest is None or not len(values):
        return join(values, separator, suffixes)
    room = request.longest - ending - len(separator) - len(suffixes[0].as_py())
    if room < 1:
        return anything(replace(request, longest=max(request.longest - ending, 1)))
    return join(pc.utf8_rtrim(cut(values, room), " .-_"), separator, suffixes)

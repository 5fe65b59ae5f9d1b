"""Codecs made of other codecs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbsynth.arrays import mix, present, stream
from dbsynth.codecs.bins import Bins
from dbsynth.codecs.categories import takes_null
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.strings import texts
from dbsynth.invent.request import STRAY
from dbsynth.privacy.content import matches
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Slot, Tokens

Fit = Callable[[Field, Evidence], Codec]

PIECE_TOKENS = 8_000_000  # held at once while a document with hundreds of leaves is encoded
MOST_REPEATED = 10_000  # values, which are made again for every batch


def stack(rows: int, columns: Sequence[NDArray]) -> Tokens:
    """Tokens side by side, from columns and matrices."""
    return np.column_stack([np.empty((rows, 0), np.int16), *columns]).astype(np.int16, copy=False)


def pick(weights: NDArray[np.float64], count: int, rng: np.random.Generator) -> Ints:
    if np.count_nonzero(weights) <= 1:
        return np.full(count, weights.argmax())
    bounds = np.cumsum(weights)
    return np.searchsorted(bounds[:-1], rng.random(count) * bounds[-1], side="right")


def gather(parts: Sequence[tuple[Ints, pa.StringArray]], count: int) -> pa.StringArray:
    """A column from (rows, values) parts. Rows in no part are NULL."""
    if len(parts) == 1 and len(parts[0][0]) == count:
        return parts[0][1]
    at = np.full(count, -1)
    rows = np.concatenate([np.empty(0, np.int64), *(rows for rows, _ in parts)])
    at[rows] = np.arange(len(rows))
    return pa.concat_arrays([texts([]), *(values for _, values in parts)]).take(pa.array(at, mask=at < 0))


def token_weights(slots: Sequence[Slot], tokens: Tokens, nullable: int) -> tuple[NDArray[np.float64], ...]:
    """How often each token occurs. After the first `nullable` slots, 0 is "not applicable" and left out."""
    weights = tuple(
        np.bincount(tokens[:, at], minlength=slot.size).astype(float) for at, slot in enumerate(slots)
    )
    for later in weights[nullable:]:
        later[0] = not later[1:].any()
    return weights


@stored
class Unmodelled:
    """A codec that shows few slots or none. Each other slot is drawn alone, by fixed weights."""

    codec: Codec
    weights: tuple[NDArray[np.float64], ...]
    shown: tuple[int, ...] = ()

    @classmethod
    def blind(cls, codec: Codec, null_share: float) -> Unmodelled:
        """Every token but 0 is as likely as the next."""
        weights = [np.r_[float(slot.size == 1), np.ones(slot.size - 1)] for slot in codec.slots]
        if weights and len(weights[0]) > 1:
            weights[0] = np.r_[null_share, weights[0][1:] / weights[0].sum() * (1 - null_share)]
        return cls(codec, tuple(weights))

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        slots = self.codec.slots
        return tuple(slots[at] for at in self.shown)

    @property
    def invented(self) -> bool:
        return self.codec.invented

    @property
    def bins(self) -> Bins | None:
        return getattr(self.codec, "bins", None)

    def describe(self) -> str:
        return self.codec.describe()

    def encode(self, values: pa.StringArray) -> Tokens:
        if not self.shown or not len(values):
            return np.zeros((len(values), len(self.shown)), np.int16)
        size = max(PIECE_TOKENS // len(self.weights), 1)
        pieces = (values.slice(start, size) for start in range(0, len(values), size))
        return np.concatenate([self.codec.encode(piece)[:, self.shown] for piece in pieces])

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        every = np.empty((len(tokens), len(self.weights)), np.int16, order="F")
        for at, weights in enumerate(self.weights):
            every[:, at] = (
                tokens[:, self.shown.index(at)] if at in self.shown else pick(weights, len(tokens), draw.rng)
            )
        return self.codec.decode(every, draw)


@stored
class Repeating:
    """A codec with nothing to learn from, whose values repeat, as a tenant's does in a composite key."""

    codec: Codec
    name: str  # of the random stream that the values come from
    variety: float  # distinct values for each row

    slots = ()
    invented = True

    def describe(self) -> str:
        return self.codec.describe()

    def encode(self, values: pa.StringArray) -> Tokens:
        return self.codec.encode(values)

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        if draw.attempt >= STRAY:
            return self.codec.decode(tokens, draw)
        rows = np.arange(min(math.ceil(self.variety * max(draw.total, 1)), MOST_REPEATED))
        pool = self.codec.decode(stack(len(rows), []), Draw(stream(0, self.name), rows, mix(rows), len(rows)))
        return pool.take(draw.rng.integers(len(rows), size=len(tokens)))


def _branches(values: pa.StringArray, patterns: Sequence[str]) -> Ints:
    """1 + the first pattern that each value matches, 1 + their number for the rest, and 0 for NULL."""
    branches = present(values) * (len(patterns) + 1)
    for at in reversed(range(len(patterns))):
        branches[matches(values, patterns[at])] = at + 1
    return branches


@stored
class Mixture:
    """Values of several kinds in one column. The first slot says which, and each kind has its own codec."""

    patterns: tuple[str, ...]  # one for each codec but the last
    codecs: tuple[Codec, ...]
    nullable: bool

    @classmethod
    def fit(cls, field: Field, evidence: Evidence, kinds: Sequence[tuple[str, Field, Fit]]) -> Mixture:
        patterns = tuple(pattern for pattern, _, _ in kinds[:-1])
        branches = _branches(evidence.values, patterns)
        codecs = tuple(
            fit(replace(part, nullable=False), evidence.take(np.flatnonzero(branches == at + 1)))
            for at, (_, part, fit) in enumerate(kinds)
        )
        return cls(patterns, codecs, takes_null(field))

    @property
    def slots(self) -> tuple[Slot, ...]:
        size = len(self.codecs) + 1
        return (Slot(size, size), *(slot for codec in self.codecs for slot in codec.slots))

    @property
    def invented(self) -> bool:
        return all(codec.invented for codec in self.codecs)

    @property
    def bins(self) -> None:
        return None

    def describe(self) -> str:
        return "a mixture of " + "; ".join(codec.describe() for codec in self.codecs)

    def encode(self, values: pa.StringArray) -> Tokens:
        branches = _branches(values, self.patterns)
        parts = [encode_where(codec, values, branches == at + 1) for at, codec in enumerate(self.codecs)]
        return stack(len(values), [branches, *parts])

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        branches = tokens[:, 0] if self.nullable else np.maximum(tokens[:, 0], 1)
        parts, start = [], 1
        for at, codec in enumerate(self.codecs):
            rows, stop = np.flatnonzero(branches == at + 1), start + len(codec.slots)
            if len(rows):
                parts.append((rows, codec.decode(tokens[rows, start:stop], draw.take(rows))))
            start = stop
        return gather(parts, len(tokens))


def encode_where(codec: Codec, values: pa.StringArray, where: Mask) -> Tokens:
    """Token 0 in every slot of the other rows."""
    tokens = np.zeros((len(values), len(codec.slots)), np.int16)
    if tokens.size and where.any():
        tokens[where] = codec.encode(values.filter(where))
    return tokens

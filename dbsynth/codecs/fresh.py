"""The codec of values that are drawn afresh: only their shape is learned, never their content."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import positions, present, stream
from dbsynth.codecs.bins import Bins, Span, fit_bins
from dbsynth.codecs.categories import has_subjects, takes_null
from dbsynth.codecs.guesses import guess_null_share
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.strings import as_numbers, from_bytes, join, only, spread, texts
from dbsynth.codecs.wrappers import Unmodelled, pick, stack
from dbsynth.privacy.content import matches
from dbsynth.privacy.release import released
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

UUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
BLOB = r"^\\x([0-9a-fA-F]{2})*$"
BLOB_BYTES = 1024  # longer blobs would only slow the load
UNIQUE_BYTES = 16  # enough never to collide
REPEATING = 0.5  # with fewer distinct values a row than this, new values repeat as much
POOL = 50_000  # the most values that are made again for every batch, so that batches share them
SHAPES = 32  # the most shapes that one column keeps
UUID7_MILLISECONDS = (1_672_531_200_000, 1_735_689_600_000)  # 2023 and 2024

_HEX = np.frombuffer("".join(f"{byte:02x}" for byte in range(256)).encode(), np.uint16)


class Maker(Protocol):
    """A stored class that makes values of one kind."""

    @property
    def noun(self) -> str: ...

    def make(self, draw: Draw) -> pa.StringArray:
        """One value for each row of the draw."""


@stored
class FreshCodec:
    maker: Maker
    nullable: bool
    variety: float = 1.0  # distinct values for each row
    name: str = ""  # of the random stream that repeating values come from

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (Slot(2, 2),)

    @property
    def invented(self) -> bool:
        return True

    def describe(self) -> str:
        return self.maker.noun

    def encode(self, values: pa.StringArray) -> Tokens:
        return stack(len(values), [present(values)])

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        filled = (tokens[:, 0] > 0) | (not self.nullable)
        if not filled.any():
            return pa.nulls(len(tokens), pa.string())
        size = math.ceil(self.variety * max(draw.total, 1))
        if self.variety < REPEATING and size <= POOL and not draw.attempt:
            pool = Draw(stream(0, self.name), np.arange(size), np.zeros(size, np.uint64), size)
            return only(self.maker.make(pool).take(draw.rng.integers(0, size, len(tokens))), filled)
        return spread(self.maker.make(draw.take(np.flatnonzero(filled))), filled)


def fit_fresh(field: Field, evidence: Evidence, fit_maker: Callable[[Field, Evidence], Maker]) -> Codec:
    """`fit_maker` sees the values that are not NULL."""
    filled = evidence.take(np.flatnonzero(present(evidence.values)))
    codec = FreshCodec(fit_maker(field, filled), takes_null(field))
    if has_subjects(filled.subjects, filled.k) and not field.unique:
        distinct = len(pc.unique(filled.values))
        variety = distinct / max(evidence.population, len(evidence.values))
        # A sample that repeats itself has seen nearly all of the column's values.
        if distinct < REPEATING * len(filled.values):
            codec = replace(codec, variety=float(f"{variety:.2g}"), name=f"{field.table}.{field.name}")
    if has_subjects(evidence.subjects, evidence.k):
        return codec
    return Unmodelled.blind(codec, guess_null_share(field, evidence.values))


@stored
class Shapes:
    """Formats that k subjects share, such as a UUID's version or a network's prefix length."""

    names: tuple[str, ...]
    weights: NDArray[np.float64]

    @classmethod
    def fit(cls, shapes: pa.StringArray, evidence: Evidence, fallback: str) -> Shapes:
        names = released(shapes, evidence.subjects, evidence.k)[:SHAPES] if len(shapes) else texts([])
        if not len(names):
            return cls((fallback,), np.ones(1))
        return cls(tuple(names.to_pylist()), np.bincount(positions(shapes, names) + 1)[1:].astype(float))

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        return pick(self.weights, count, rng) if len(self.names) > 1 else np.zeros(count, np.int64)


def fit_histogram(ticks: Ints, evidence: Evidence, fallback: Span) -> tuple[Bins, NDArray[np.float64]]:
    """Bins, and the weight of each token."""
    if not has_subjects(evidence.subjects, evidence.k):
        return Bins.of([fallback], 1), np.array([0.0, 1.0])
    every = np.ones(len(ticks), bool)
    bins = fit_bins(ticks, every, evidence.subjects, evidence.k)
    return bins, np.bincount(bins.encode(ticks, every), minlength=bins.slot.size).astype(float)


def random_bytes(rng: np.random.Generator, *shape: int) -> NDArray[np.uint8]:
    size = int(np.prod(shape))
    return rng.bit_generator.random_raw(-(-size // 8)).view(np.uint8)[:size].reshape(shape)


def hexadecimal(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Two ASCII digits for each byte."""
    return _HEX[data].view(np.uint8)


def grouped(digits: NDArray[np.uint8], sizes: Sequence[int], separator: str) -> pa.StringArray:
    """Each row of ASCII digits, cut into groups."""
    text = np.full((len(digits), sum(sizes) + len(sizes) - 1), ord(separator), np.uint8)
    start = 0
    for at, size in enumerate(sizes):
        text[:, start + at : start + at + size] = digits[:, start : start + size]
        start += size
    return from_bytes(text, text.shape[1])


@stored
class UuidMaker:
    versions: Shapes  # "x" stands for any digit
    upper: bool = False
    noun: str = "new UUIDs"

    def make(self, draw: Draw) -> pa.StringArray:
        count = len(draw.rows)
        data = random_bytes(draw.rng, count, 16)
        versions = np.array([int(name) if name.isdigit() else 0 for name in self.versions.names], np.uint8)
        version = versions[self.versions.draw(count, draw.rng)]
        data[:, 6] = np.where(version > 0, data[:, 6] & 0x0F | version << 4, data[:, 6])
        data[:, 8] = np.where(version > 0, data[:, 8] & 0x3F | 0x80, data[:, 8])
        if (timed := version == 7).any():  # these rise with the row, as they do in an index
            low, high = UUID7_MILLISECONDS
            clock = low + (draw.rows[timed] * ((high - low) / max(draw.total, 1))).astype(np.int64)
            data[timed, :6] = clock.astype(">i8").view(np.uint8).reshape(-1, 8)[:, 2:]
        text = grouped(hexadecimal(data), (8, 4, 4, 4, 12), "-")
        return pc.ascii_upper(text) if self.upper else text


def uuid_maker(field: Field, evidence: Evidence) -> UuidMaker:
    values = evidence.values
    standard = matches(values, r"^.{14}[1-8].{4}[89abAB]")
    if len(values) and standard.mean() < 0.5:  # digests, whose version digit is chance
        versions = Shapes(("x",), np.ones(1))
    else:
        versions = Shapes.fit(pc.utf8_slice_codeunits(values, 14, 15), evidence, "4")
    return UuidMaker(versions, bool(matches(values[:8], "[A-F]").any()))


@stored
class NoiseMaker:
    """Random bytes or bits."""

    sizes: Bins
    weights: NDArray[np.float64]
    least: int
    most: int
    unique: bool
    ones: float | None = None  # the share of set bits; None for bytes

    @property
    def noun(self) -> str:
        return f"random {'bytes' if self.ones is None else 'bits'} of like length"

    def make(self, draw: Draw) -> pa.StringArray:
        sizes = self.sizes.decode(pick(self.weights, len(draw.rows), draw.rng), draw.rng)
        crowded = self.unique and draw.attempt > 0
        sizes = np.clip(sizes + crowded * draw.attempt, self.least, self.most)
        if self.ones is None:
            return join("\\x", from_bytes(hexadecimal(random_bytes(draw.rng, int(sizes.sum()))), 2 * sizes))
        bits = draw.rng.random(int(sizes.sum()), np.float32) < (0.5 if crowded else self.ones)
        return from_bytes(bits.view(np.uint8) + np.uint8(ord("0")), sizes)


def noise_maker(field: Field, evidence: Evidence, bits: bool = False) -> NoiseMaker:
    kind, limits = field.type, field.limits
    sizes = as_numbers(pc.binary_length(evidence.values)).astype(np.int64)
    sizes = sizes if bits else np.maximum(sizes - 2, 0) // 2
    least = (kind.length or 0) if kind.fixed else limits.shortest or 0
    most = max(min(size for size in (kind.length, limits.longest, BLOB_BYTES) if size is not None), least)
    ones = 0.5 if bits else None
    if bits and has_subjects(evidence.subjects, evidence.k) and sizes.any():
        ones = round(pc.sum(pc.count_substring(evidence.values, "1")).as_py() / int(sizes.sum()), 1)
    usual = 8 if bits else UNIQUE_BYTES
    return NoiseMaker(*fit_histogram(sizes, evidence, (usual, usual, 1.0)), least, most, field.unique, ones)


@stored
class PlaceholderMaker:
    value: str | None
    noun: str

    def make(self, draw: Draw) -> pa.StringArray:
        return pa.repeat(pa.scalar(self.value, pa.string()), len(draw.rows))


def placeholder_maker(field: Field, evidence: Evidence) -> PlaceholderMaker:
    """For a type that is not known: a value that is sure to be valid, or else NULL."""
    value = field.type.example if field.type.example is not None else field.limits.default
    if takes_null(field) and (value is None or field.unique):
        return PlaceholderMaker(None, "NULL, since its type is not known")
    return PlaceholderMaker(value or "", "a placeholder, since its type is not known")

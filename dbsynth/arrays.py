"""Vectorised operations on text and row numbers that NumPy and Arrow lack."""

import zlib
from collections.abc import Sequence

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.tokens import Ints, Mask

Hashes = NDArray[np.uint64]


def stream(seed: int, *names: str | int) -> np.random.Generator:
    """The random stream of one named piece of work, whatever ran before it and wherever it runs."""
    return np.random.default_rng(
        [seed, *(zlib.crc32(n.encode()) if isinstance(n, str) else n for n in names)]
    )


def flat(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def present(values: pa.Array) -> Mask:
    return flat(values).is_valid().to_numpy(zero_copy_only=False)


def take(values: pa.Array, rows: Ints) -> pa.Array:
    """`values[rows]`, with NULL where the row number is negative."""
    return flat(values.take(pa.array(rows, mask=rows < 0)))


def follow(values: Ints, rows: Ints) -> Ints:
    """`values[rows]`, with -1 where the row number is negative."""
    return np.where(rows < 0, -1, values[rows]) if len(values) else np.full(len(rows), -1)


def mix(values: NDArray[np.integer]) -> Hashes:
    """Scatter integers over 64 bits, one to one (the SplitMix64 finaliser)."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@numba.njit(cache=True, nogil=True)
def _hash_bytes(offsets: NDArray[np.int32], data: NDArray[np.uint8]) -> Hashes:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for at in range(offsets[row], offsets[row + 1]):
            state = (state ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
        hashes[row] = state
    return hashes


def hash_text(values: pa.Array) -> Hashes:
    """A 64-bit hash of each string, and 0 for NULL."""
    values = flat(values)
    if not len(values):
        return np.empty(0, np.uint64)
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(values) + 1, values.offset * 4)
    content = np.frombuffer(data or b"", np.uint8)
    # One signature, so that numba compiles once.
    bounds.flags.writeable = content.flags.writeable = False
    return _hash_bytes(bounds, content) * present(values)


def hash_rows(columns: Sequence[pa.Array | NDArray[np.integer]]) -> Hashes:
    """One hash per row of several text or integer columns."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = mix(hashes) ^ (mix(column) if isinstance(column, np.ndarray) else hash_text(column))
    return hashes


def run_starts(keys: NDArray[np.integer]) -> Mask:
    """True where a run of equal keys begins."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def run_places(starts: Mask, dtype: type = np.int64) -> tuple[Ints, Ints]:
    """Each row's position in its run, and the length of that run."""
    first: Ints = np.flatnonzero(starts).astype(dtype)
    lengths: Ints = np.diff(first, append=len(starts)).astype(dtype)
    return np.arange(len(starts), dtype=dtype) - np.repeat(first, lengths), np.repeat(lengths, lengths)


def family_numbers(parents: Sequence[Ints]) -> Ints:
    """A number for each combination of parents, or -1 where one of them is missing."""
    numbers = parents[0]
    for more in parents[1:]:
        combined = np.unique(numbers.astype(np.int64) << 32 | more, return_inverse=True)[1]
        numbers = np.where((numbers < 0) | (more < 0), -1, combined)
    return numbers


def find_rows(keys: pa.Table, among: pa.Table) -> Ints:
    """For each row of `keys`, the equal row of `among`, or -1."""
    if not len(among) or not len(keys):
        return np.full(len(keys), -1)
    wanted, theirs = hash_rows(keys.columns), hash_rows(among.columns)
    order = np.argsort(theirs, kind="stable")
    found = order[np.searchsorted(theirs[order], wanted).clip(max=len(order) - 1)]
    return np.where((theirs[found] == wanted) & np.all([present(c) for c in keys.columns], axis=0), found, -1)


def count_distinct(values: NDArray[np.integer]) -> int:
    """Several times faster than `len(np.unique(values))`, which hashes."""
    return int(run_starts(np.sort(values)).sum())


def positions(values: pa.Array, among: pa.Array, nulls: bool = False) -> Ints:
    """Where each value first occurs in `among`, or -1. NULL finds NULL only with `nulls`."""
    return pc.index_in(values, among, skip_nulls=not nulls).fill_null(-1).to_numpy().astype(np.int64)


def as_mask(flags: pa.Array | pa.ChunkedArray) -> Mask:
    """False for NULL."""
    return flat(flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)

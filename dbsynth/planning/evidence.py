"""What a column's values say about whether it refers to a key."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import as_mask, flat, hash_text
from dbsynth.planning.candidates import Key, Keys
from dbsynth.planning.matching import NONE_VALUES, are_uuids
from dbsynth.planning.names import MOST_NAMESAKES

# Distinct values looked up in a parent: enough to tell 90% from 85%.
VALUES_CHECKED = 2000
# Distinct values looked up among all keys at once, to find the parents worth checking.
VALUES_SEARCHED = 16
# Agreement is beyond chance when the odds against it are e to this power, about a million to one. The bar
# is high because every column is tried against every key.
BEYOND_CHANCE = 14.0
# Where this share of all numbers are in a key, any number is likely to be, and agreement says nothing.
CROWDED = 0.6


def as_numbers(values: pa.Array) -> NDArray[np.float64] | None:
    """The values in rising order, if all are whole numbers."""
    values = values.drop_null()
    if not pc.all(pc.match_substring_regex(values[:50], r"^-?\d+(\.0*)?$")).as_py():
        return None
    try:
        return np.sort(values.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return None


def _crowded(numbers: NDArray[np.float64]) -> bool:
    return bool(len(numbers) >= CROWDED * (numbers[-1] - numbers[0] + 1))


class Values:
    """A column's distinct values and how often each occurs, with stand-ins for NULL set apart."""

    def __init__(self, column: pa.Array | pa.ChunkedArray) -> None:
        counted = pc.value_counts(flat(column).drop_null())
        values, counts = counted.field("values"), counted.field("counts").to_numpy()
        blank = as_mask(pc.is_in(values, pa.array(NONE_VALUES)))
        self.nulls: int = column.null_count
        self.blanks: dict[str, int] = dict(
            zip(values.filter(blank).to_pylist(), counts[blank].tolist(), strict=True)
        )
        self.count = int((~blank).sum())
        self.repeats = bool((counts[~blank] > 1).any())
        picks = np.random.default_rng(0).permutation(np.flatnonzero(~blank))[:VALUES_CHECKED]
        self.distinct, self.counts = values.take(picks), counts[picks]

    @cached_property
    def numbers(self) -> NDArray[np.float64] | None:
        return as_numbers(self.distinct)

    @property
    def may_tell(self) -> bool:
        """Whether agreement with a key could be more than chance."""
        return self.numbers is None or not _crowded(self.numbers)


@dataclass(frozen=True)
class Agreement:
    share: float  # of the rows that hold a value, those whose value is in the key
    found: int  # distinct values that are in the key
    coverage: float  # the share of the key's values that are used
    reach: float  # for numbers, the share of the key's values up to the largest one used
    telling: bool  # other values of this size would not have been in the key as well


class Evidence:
    def __init__(self, keys: Keys) -> None:
        self._keys, self._glance = keys, keys.glance
        self._numbers: Callable[[Key], NDArray[np.float64] | None] = cache(
            lambda key: as_numbers(self._glance.column(key.table, key.column))
        )

    def agreement(self, values: Values, key: Key) -> Agreement:
        inside = self._glance.contains(key.table, [key.column], pa.table({"value": values.distinct}))
        found, total = int(inside.sum()), max(self._glance.totals[key.table], 1)
        if not found:
            return Agreement(0, 0, 0, 0, False)
        reach, surprise = 1.0, found * min(pc.mean(pc.binary_length(values.distinct)).as_py() / 2, 8)
        if (used := as_numbers(values.distinct.filter(inside))) is not None and (
            numbers := self._numbers(key)
        ) is not None:
            reach = np.searchsorted(numbers, used[-1], side="right") / len(numbers)
            # The neighbours of the values used are a fair test of how easily a number hits this key.
            near = np.setdiff1d(np.concatenate([used - 1, used + 1]), used)
            if _crowded(used) or values.counts[inside].sum() < values.counts.sum() / 4:
                surprise = 0
            elif used[-1] < 2**53:
                text = pa.table({"value": pa.array(near.astype(np.int64)).cast(pa.string())})
                hits = self._glance.contains(key.table, [key.column], text).sum()
                chance = max((hits + 1) / (len(near) + 1), found / (used[-1] - used[0] + 1))
                surprise = -found * np.log(chance) if chance < CROWDED else 0
        share = values.counts[inside].sum() / values.counts.sum()
        return Agreement(
            share, found, values.count * found / len(inside) / total, reach, surprise >= BEYOND_CHANCE
        )

    def none_value(self, values: Values, key: Key) -> str | None:
        """What the column mostly holds for "no parent", if that is not NULL."""
        if not values.blanks:
            return None
        real = self._glance.contains(key.table, [key.column], pa.table({"value": list(values.blanks)}))
        blanks = [
            (count, text) for (text, count), hit in zip(values.blanks.items(), real, strict=True) if not hit
        ]
        return max(blanks)[1] if blanks and max(blanks)[0] >= values.nulls else None

    @cached_property
    def _index(self) -> tuple[list[Key], NDArray[np.uint64], NDArray[np.int32]]:
        keys = [
            Key(table, column)
            for table, columns in self._keys.of.items()
            for column in columns
            if self._glance.is_whole(table) and (column == columns[0] or self._keys.is_token(table, column))
        ]
        hashes = [hash_text(self._glance.column(key.table, key.column)) for key in keys]
        owners = np.repeat(np.arange(len(keys), dtype=np.int32), [len(part) for part in hashes])
        joined = np.concatenate([*hashes, np.empty(0, np.uint64)])
        order = np.argsort(joined)
        return keys, joined[order], owners[order]

    def holders(self, values: Values) -> list[Key]:
        """The keys that may hold these values, smallest table first."""
        keys, hashes, owners = self._index
        wanted = hash_text(values.distinct[:VALUES_SEARCHED])
        spans = zip(
            np.searchsorted(hashes, wanted), np.searchsorted(hashes, wanted, side="right"), strict=True
        )
        hits = np.bincount(np.concatenate([owners[start:end] for start, end in spans]))
        found = [keys[at] for at in np.flatnonzero(hits >= 0.75 * len(wanted))]
        if not found and are_uuids(values.distinct[:VALUES_SEARCHED]).all():
            found = self._large_uuid_keys
        return sorted(found, key=lambda key: self._glance.totals[key.table])[:MOST_NAMESAKES]

    @cached_property
    def _large_uuid_keys(self) -> list[Key]:
        """Keys too large to index here. A UUID is telling enough to be worth a query on each."""
        large = [table for table in self._keys.of if not self._glance.is_whole(table)]
        keys = [Key(table, column) for table in large for column in self._keys.of[table]]
        return [key for key in keys if are_uuids(self._glance.column(key.table, key.column)[:5]).any()]

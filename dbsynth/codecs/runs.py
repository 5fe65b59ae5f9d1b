"""What all containers share: runs of items, and a cap on the slots that one column shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import hash_rows, mix
from dbsynth.codecs.bins import Bins, fit_bins
from dbsynth.codecs.categories import has_subjects
from dbsynth.codecs.interface import Codec, Draw, Evidence
from dbsynth.codecs.strings import texts
from dbsynth.codecs.wrappers import Unmodelled, pick, stack, token_weights
from dbsynth.privacy.personal import personal_kind
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

MOST_SLOTS = 24  # of one column; each costs a generator as much as a column does
LEADING_SLOTS = 3  # spent on the first items of a run; the others are drawn alone
LEARNED_ROWS = 20_000  # containers are read in Python, so their shape is learned from a sample
LEARNED_BYTES = 8_000_000
LONGEST_NAME = 200
GUESSED_ITEMS = (1, 3, 2.0)
REDRAWS = 3  # of an item that repeats another in a run that never does; then it is dropped


class Part(Protocol):
    """A codec, or a piece of one whose values are already parsed."""

    @property
    def slots(self) -> tuple[Slot, ...]: ...

    def encode(self, values: Any) -> Tokens: ...

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray: ...


def split_slots(tokens: Tokens, parts: Sequence[Part | Runs | None]) -> Iterator[Tokens]:
    """Each part's columns, in turn."""
    start = 0
    for part in parts:
        stop = start + (len(part.slots) if part else 0)
        yield tokens[:, start:stop]
        start = stop


def owners_of(lengths: Ints) -> tuple[Ints, Ints]:
    """For each item, its run and its position there."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]


def repeats(owners: Ints, items: pa.StringArray) -> NDArray[np.bool_]:
    """True for an item that came earlier in its run."""
    repeated = np.ones(len(owners), bool)
    repeated[np.unique(hash_rows([owners, items]), return_index=True)[1]] = False
    return repeated


@stored
class Runs:
    """A slot for the number of items, then the slots of the first few."""

    lengths: Bins
    item: Part
    leading: int
    weights: tuple[NDArray[np.float64], ...]  # of the tokens of later items
    distinct: bool  # no item occurs twice in a run
    nullable: bool  # items may be NULL

    @classmethod
    def fit(
        cls,
        lengths: Ints,
        subjects: Ints,
        k: int,
        item: Part,
        items: Any,
        most: int,
        distinct: bool,
        nullable: bool = False,
    ) -> Runs:
        if has_subjects(subjects, k):
            bins = fit_bins(np.minimum(lengths, most), np.ones(len(lengths), bool), subjects, k)
        else:
            bins = Bins.of([GUESSED_ITEMS], 1)
        varying = sum(slot.size > 2 for slot in item.slots)
        leading = min(LEADING_SLOTS // max(varying, len(item.slots) // 2, 1), bins.high)
        return cls(
            bins,
            item,
            leading,
            token_weights(item.slots, item.encode(items), int(nullable)),
            distinct,
            nullable,
        )

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (self.lengths.slot, *self.item.slots * self.leading)

    def encode(self, lengths: Ints, items: Any) -> Tokens:
        owners, positions = owners_of(lengths)
        leading = np.zeros((len(lengths), self.leading, len(self.item.slots)), np.int16)
        first = np.flatnonzero(positions < self.leading)
        if len(first) and self.item.slots:
            leading[owners[first], positions[first]] = self.item.encode(items.take(first))
        counts = self.lengths.encode(lengths, np.ones(len(lengths), bool))
        return stack(
            len(lengths), [counts, leading.reshape(len(lengths), self.leading * len(self.item.slots))]
        )

    def decode(self, tokens: Tokens, draw: Draw, multiple: int = 1) -> tuple[Ints, pa.StringArray]:
        """The length of each run, a multiple of `multiple`, and all their items."""
        lengths = -(-np.maximum(self.lengths.decode(tokens[:, 0], draw.rng), 0) // multiple) * multiple
        owners, positions = owners_of(lengths)
        drawn = self._any_tokens(len(owners), draw.rng)
        first = np.flatnonzero(positions < self.leading)
        leading = tokens[:, 1:].reshape(len(tokens), self.leading, len(self.item.slots))
        known = leading[owners[first], positions[first]]
        drawn[first] = np.where(known.any(axis=1, keepdims=True) | self.nullable, known, drawn[first])
        # The first item belongs to the row's persona, and each later one to someone else.
        own = draw.take(owners)
        personas = np.where(positions > 0, mix(own.personas + positions.astype(np.uint64)), own.personas)
        own = replace(own, personas=personas)
        items = self.item.decode(drawn, own)
        for redraw in range(REDRAWS + 1 if self.distinct and lengths.max(initial=0) > 1 else 0):
            repeated = repeats(owners, items)
            rows = np.flatnonzero(repeated)
            if not len(rows):
                break
            if redraw == REDRAWS:
                return np.bincount(owners[~repeated], minlength=len(lengths)), items.filter(~repeated)
            again = replace(own.take(rows), personas=mix(personas[rows] + np.uint64(redraw)))
            fresh = self.item.decode(self._any_tokens(len(rows), draw.rng), again)
            items = pc.replace_with_mask(items, pa.array(repeated), fresh)
        return lengths, items

    def _any_tokens(self, count: int, rng: np.random.Generator) -> Tokens:
        return stack(count, [pick(weights, count, rng) for weights in self.weights])


def named_personal(name: str) -> bool:
    return personal_kind(name, "", False, texts([])) is not None


def leaf_name(container: str, key: str) -> str:
    """A key alone, unless the name above is what makes it personal: `password.value`, `user.name`."""
    both = f"{container}_{key}"[-LONGEST_NAME:]
    inherits = not named_personal(key) and (named_personal(container) or named_personal(both))
    return both if inherits else key[:LONGEST_NAME]


def learned_sample(evidence: Evidence) -> Evidence:
    """Rows from all over the column, few enough to parse one by one."""
    count = len(evidence.values)
    wanted = min(LEARNED_ROWS, max(count * LEARNED_BYTES // max(evidence.values.nbytes, 1), 40 * evidence.k))
    return evidence if count <= wanted else evidence.take(np.linspace(0, count - 1, wanted).astype(np.int64))


def with_few_slots(codec: Codec, tokens: Tokens) -> Codec:
    """Show the first slot and those that vary in the most rows. `tokens` are the source's."""
    weights = token_weights(codec.slots, tokens, 1)
    varying = [at for at in range(1, len(weights)) if np.count_nonzero(weights[at]) > 1]
    varying.sort(key=lambda at: -weights[at].sum())
    shown = (0, *sorted(varying[: MOST_SLOTS - 1]))
    return codec if len(shown) == len(weights) else Unmodelled(codec, weights, shown)

"""Mode-specific normalisation: tokens to the vectors that the networks see, and back.

CTGAN writes a number as a one-hot mode and a scalar within that mode. Here the modes cut up a slot's
*ranks*, not its values, so the codecs' protections hold. Ranks are uniform but for the spikes of frequent
tokens, so no mixture need be fitted: a spike or a label is a mode, and the rest is cut into equal masses.

A vector holds every slot's one-hot units, narrowest slot first, and then the scalars.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dbsynth.generators.validation import require, require_array
from dbsynth.stored import stored
from dbsynth.tokens import MAX_TOKENS, Ints, Slot, Tokens

Reals = NDArray[np.float32]


@stored
class ModeTransform:
    """Row i of each array describes column `columns[i]` of a token matrix."""

    columns: Ints
    modes: Tokens  # (columns, tokens): each token's mode
    shares: Reals  # (columns, tokens): each token's share of the training rows

    def __post_init__(self) -> None:
        require_array(self.columns, np.int64, (None,), "columns")
        require_array(self.modes, np.int16, (len(self.columns), None), "modes")
        require_array(self.shares, np.float32, self.modes.shape, "shares")
        require(0 < self.modes.shape[1] <= MAX_TOKENS, "modes")
        require((self.modes >= 0) & (self.modes < self.modes.shape[1]), "modes")
        require((self.shares >= 0) & (self.shares <= 1), "shares")
        require(np.diff(self.widths) >= 0, "modes")

    @cached_property
    def widths(self) -> Ints:
        return self.modes.max(axis=1).astype(np.int64) + 1

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def blocks(self) -> list[tuple[int, int]]:
        """Runs of slots with equally many modes, as (slots, modes): each run needs only one softmax."""
        widths, counts = np.unique(self.widths, return_counts=True)
        return list(zip(counts.tolist(), widths.tolist(), strict=True))

    @cached_property
    def scaled(self) -> Ints:
        """The slots that have a scalar: those with a mode of several tokens."""
        return np.flatnonzero(np.count_nonzero(self.shares, axis=1) > self.widths)

    @property
    def units(self) -> int:
        return int(self.widths.sum())

    @property
    def size(self) -> int:
        return self.units + len(self.scaled)

    @cached_property
    def unit_shares(self) -> NDArray:
        return np.bincount((self.starts[:, None] + self.modes).ravel(), self.shares.ravel(), self.units)

    @cached_property
    def spans(self) -> tuple[Reals, Reals]:
        """Where each token starts within its mode, and its length, on a scale of 0 to 1."""
        units = self.starts[:, None] + self.modes
        below = np.cumsum(self.shares, axis=1, dtype=np.float64) - self.shares
        floor = np.ones(self.units)
        np.minimum.at(floor, units, below)
        mass = np.maximum(self.unit_shares[units], 1e-12)
        return ((below - floor[units]) / mass).astype(np.float32), (self.shares / mass).astype(np.float32)

    @cached_property
    def ranks(self) -> Reals:
        """Each token's mid-rank in its whole slot, from -1 to 1: the scalar of a context slot."""
        return 2 * np.cumsum(self.shares, axis=1) - self.shares - 1

    def look_up(self, table: NDArray, tokens: Tokens, slots: Ints | slice = slice(None)) -> NDArray:
        """`table`'s entry for each of `tokens`, as (rows, slots)."""
        known = np.clip(tokens[:, self.columns[slots]], 0, table.shape[1] - 1)
        return table[np.arange(len(table))[slots], known]

    def hot_units(self, tokens: Tokens) -> NDArray[np.int32]:
        return self.look_up(self.modes, tokens) + self.starts.astype(np.int32)

    def encode_context(self, tokens: Tokens) -> Reals:
        vectors = np.zeros((len(tokens), self.size), np.float32)
        np.put_along_axis(vectors, self.hot_units(tokens), 1, axis=1)
        vectors[:, self.units :] = self.look_up(self.ranks, tokens, self.scaled)
        return vectors


def fit_transform(
    tokens: Tokens, slots: tuple[Slot, ...], modes: ArrayLike, most_labels: int
) -> ModeTransform:
    """`modes` is for every slot's ordered tokens, or a list with one for each.

    Labels beyond the `most_labels` commonest share one mode, so only a context can afford a limit.
    """
    mode_of = np.zeros((len(slots), max((slot.size for slot in slots), default=1)), np.int16)
    shares = np.zeros(mode_of.shape, np.float32)
    counts = np.broadcast_to(modes, len(slots))
    for column, slot in enumerate(slots):
        share = shares[column] = np.bincount(tokens[:, column], minlength=shares.shape[1]) / len(tokens)
        seen = np.flatnonzero(share)
        labels, values = seen[seen < slot.labels], seen[seen >= slot.labels]
        label_modes = np.arange(len(labels))
        if len(labels) > most_labels:
            label_modes = np.minimum(np.argsort(np.argsort(-share[labels], kind="stable")), most_labels - 1)
        value_modes = min(len(labels), most_labels) + _cut(share[values], counts[column])
        # An unseen token joins the mode of the seen one below it.
        nearest = np.maximum(np.searchsorted(seen, np.arange(shares.shape[1]), "right") - 1, 0)
        mode_of[column] = np.concatenate([label_modes, value_modes])[nearest]
    order = np.argsort(mode_of.max(axis=1), kind="stable")
    return ModeTransform(order, mode_of[order], shares[order])


def _cut(shares: NDArray[np.float64], modes: int) -> Ints:
    if len(shares) <= modes:
        return np.arange(len(shares))
    shares = shares / shares.sum()
    spike = shares >= 1 / modes
    part = ((np.cumsum(shares) - shares / 2) * modes).astype(int)
    return np.concatenate([[0], np.cumsum((np.diff(part) > 0) | spike[1:] | spike[:-1])])

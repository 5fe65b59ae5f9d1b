"""The context of a row: its place in its family, and the tokens of its ancestors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbsynth.arrays import run_places
from dbsynth.rules.cells import World
from dbsynth.synthesis.model import Feature
from dbsynth.tokens import ROW, Ints, Mask, Slot, Tokens

# Small numbers get a token each, and larger ones eight to the doubling, up to about a million.
_EDGES = np.unique(np.r_[np.arange(1, 32), (32 * 2 ** (np.arange(120) / 8)).astype(np.int64)])
_SMALL = np.searchsorted(_EDGES, np.arange(4096), side="right").astype(np.int16) + 1
_FRACTIONS = 48
PLACE_SLOTS = (*[Slot(len(_EDGES) + 2, 1)] * 3, Slot(_FRACTIONS + 1, 1))


def _magnitude(numbers: np.ndarray) -> np.ndarray:
    if numbers.max(initial=0) < len(_SMALL):
        return _SMALL[numbers]
    return np.searchsorted(_EDGES, numbers, side="right") + 1


@dataclass(frozen=True)
class Families:
    """Where each row stands among its siblings."""

    positions: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, follows: Mask) -> Families:
        return cls(*run_places(~follows, ROW))

    def __getitem__(self, rows: Ints | slice) -> Families:
        return Families(self.positions[rows], self.sizes[rows])

    @property
    def follows(self) -> Mask:
        follows = self.positions > 0
        follows[:1] = False
        return follows

    def tokens(self) -> Tokens:
        fraction = self.positions.astype(np.int64) * _FRACTIONS // self.sizes + 1
        places = [*map(_magnitude, (self.positions, self.sizes - self.positions - 1, self.sizes)), fraction]
        return np.stack(places, axis=1).astype(np.int16)


def gather(world: World, table: str, rows: Ints, families: Families, features: Sequence[Feature]) -> Tokens:
    """The context of `rows`, whose places are `families`."""
    blocks = [families.tokens()]
    for feature in features:
        ancestor, reached = world.reach(table, rows, feature.path)
        blocks.append(world.tables[ancestor].tokens(reached)[:, feature.slots])
    return np.concatenate(blocks, axis=1)

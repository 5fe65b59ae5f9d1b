"""Runs of siblings."""

import numpy as np

from dbsynth.tokens import Ints, Mask


def positions(follows: Mask) -> Ints:
    """Each row's place in its family, from 0."""
    numbers = np.arange(len(follows))
    return numbers - np.maximum.accumulate(np.where(follows, 0, numbers))


def rehearsal(follows: Mask, size: int, rng: np.random.Generator) -> tuple[Ints, Mask]:
    """About `size` rows to try a generator on, and their `follows`.

    A small table is repeated. A large one gives random families, or long runs of a huge family.
    """
    if len(follows) <= size:
        rows = np.tile(np.arange(len(follows)), size // len(follows))
    else:
        runs = np.cumsum(positions(follows) % (size // 8) == 0) - 1
        order = rng.permutation(runs[-1] + 1)
        taken = np.zeros(len(order), bool)
        taken[order] = np.cumsum(np.bincount(runs)[order]) <= size
        rows = np.flatnonzero(taken[runs])
    return rows, follows[rows] & (np.diff(rows, prepend=-2) == 1)

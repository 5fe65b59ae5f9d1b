"""Which token columns go together, measured on a few coarse groups of each."""

from collections.abc import Sequence

import numpy as np

from dbsynth.tokens import Ints, Slot, Tokens

GROUPS = 6
ROWS = 4000  # enough to see any tie that is worth a place in the context


def coarsen(tokens: Tokens, slot: Slot, most: int = GROUPS) -> Ints:
    """For each token, one of `most` groups: quantiles if they have an order, else the commonest alone."""
    counts = np.bincount(tokens, minlength=slot.size)
    if slot.ordered and np.count_nonzero(counts) > most:
        counts[: slot.labels] = 0
        groups = 1 + (np.cumsum(counts) - counts // 2 - 1).clip(0) * (most - 1) // max(counts.sum(), 1)
        groups[: slot.labels] = 0
        return groups
    if slot.ordered:
        return (np.cumsum(counts > 0) - 1).clip(0)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most - 1)


def _indicators(tokens: Tokens, slots: Sequence[Slot]) -> np.ndarray:
    marks = np.zeros((len(tokens), len(slots) * GROUPS), np.float32)
    rows = np.arange(len(tokens))
    for at, slot in enumerate(slots):
        marks[rows, at * GROUPS + coarsen(tokens[:, at], slot)[tokens[:, at]]] = 1
    return marks


def strongest_ties(
    left: Tokens, left_slots: Sequence[Slot], right: Tokens, right_slots: Sequence[Slot]
) -> np.ndarray:
    """For each left column, its strongest tie to a right one, in standard deviations above chance."""
    if not len(left) or not left_slots or not right_slots:
        return np.zeros(len(left_slots))
    rows = np.random.default_rng(0).permutation(len(left))[:ROWS]
    a, b = _indicators(left[rows], left_slots), _indicators(right[rows], right_slots)
    expected = np.outer(a.sum(axis=0), b.sum(axis=0)) / len(rows)
    # The added count keeps nearly empty cells from passing for evidence.
    cells = (a.T @ b - expected) ** 2 / (expected + 1)
    chi_square = cells.reshape(len(left_slots), GROUPS, len(right_slots), GROUPS).sum(axis=(1, 3))
    used_a, used_b = (side.any(axis=0).reshape(-1, GROUPS).sum(axis=1) - 1 for side in (a, b))
    freedom = np.outer(used_a, used_b).clip(1)
    return ((chi_square - freedom) / np.sqrt(2 * freedom)).max(axis=1)

"""How many children each parent has: the source's skew, scaled to the size asked for."""

import numpy as np

from dbsynth.stored import stored
from dbsynth.synthesis.join_shares import JoinShares
from dbsynth.tokens import Ints

# With no source to learn from: some parents have none, most a few, and a few many.
_GUESS = np.array([[0, 1, 2, 3, 5, 8, 15], [20, 30, 20, 14, 10, 4, 2]])


@stored
class Counts:
    """The counts that occur, detached from any row. One that under k parents have is cut to two digits."""

    values: Ints  # rising
    parents: Ints  # how many have each
    common: Ints  # the values that are not rounded
    # For parents in a forest, by depth token: 2 where all have children, 0 where none has, and otherwise 1.
    levels: Ints | None = None
    joined: JoinShares | None = None

    @classmethod
    def guessed(cls) -> Counts:
        return cls(_GUESS[0], _GUESS[1], _GUESS[0, :0])

    @classmethod
    def of(cls, counts: Ints, k: int) -> Counts:
        if not counts.any():
            return cls.guessed()
        values, inverse, parents = np.unique(counts, return_inverse=True, return_counts=True)
        unit = 10 ** np.maximum(np.log10(np.maximum(values, 1)).astype(np.int64) - 1, 0)
        rounded = np.where(parents >= k, values, (values + unit // 2) // unit * unit)
        return cls(*np.unique(rounded[inverse], return_counts=True), values[parents >= k])

    def weights(self, ranks: Ints, rng: np.random.Generator, children: int | None = None) -> Ints:
        """The source's counts, dealt to parents in the order of their ranks.

        With `children`, just enough parents get any: one level of a forest is not like the whole.
        """
        order = np.argsort(ranks + rng.random(len(ranks)))
        parents = self.parents
        if children is not None:
            parents = parents * (self.values > 0)
            order = order[-max(round(children / np.average(self.values, weights=parents)), 1) :]
        points = (np.arange(len(order)) + 0.5) / max(len(order), 1) * parents.sum()
        counts = np.zeros(len(ranks), np.int64)
        counts[order] = self.values[np.searchsorted(np.cumsum(parents), points, side="right")]
        return counts

    def deal(self, ranks: Ints, total: int, least: int, most: int, rng: np.random.Generator) -> Ints:
        """Counts from `least` to `most` that add up to `total`, or come as near as they can."""
        if most == 1 and not least:
            return (np.argsort(np.argsort(-ranks - rng.random(len(ranks)))) < total).astype(np.int64)
        counts = np.clip(self.weights(ranks, rng), least, most)
        rounded, usual = ~np.isin(counts, self.common), min(most, int(self.values[-1]))
        if abs(total - counts.sum()) <= counts[rounded].sum() / 10:
            _spread(counts, total, rounded, max(least, 1), most, rng)
        # The childless stay so, and the rest stay within the source's range, for as long as that can be.
        floor = max(least, int(self.values[self.values > 0][0]))
        near = abs(total - counts.sum()) <= total / 20
        _spread(counts, total, counts > 0, floor if near else max(least, 1), usual if near else most, rng)
        _spread(counts, total, counts > 0, max(least, 1), most, rng)
        _spread(counts, total, np.ones(len(counts), bool), least, most, rng)
        return counts


def _spread(
    counts: Ints, total: int, movable: np.ndarray, least: int, most: int, rng: np.random.Generator
) -> None:
    """Move the `movable` counts towards `total`, each in proportion to its size."""
    while missing := total - int(counts.sum()):
        room = most - counts if missing > 0 else counts - least
        rows = rng.permutation(np.flatnonzero(movable & (room > 0)))
        if not len(rows):
            return
        weights = np.cumsum(np.maximum(counts[rows], 1) if missing > 0 else room[rows])
        steps = np.diff(np.floor(weights / weights[-1] * abs(missing) + rng.random()), prepend=0)
        counts[rows] += np.sign(missing) * np.minimum(steps.astype(np.int64), room[rows])

"""Deals child counts so that a join shows each kind of parent as often as the source's does.

Where a few parents hold most of the children, it is otherwise luck which kinds they are, and a filter on the
parent then selects a quite different share of the children.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from dbsynth.generators.validation import require, require_array
from dbsynth.privacy.release import subject_counts
from dbsynth.stored import stored
from dbsynth.synthesis.association import coarsen
from dbsynth.tokens import Ints, Slot, Tokens

GROUPS, MOST_SLOTS, MOST_PARENTS = 16, 96, 200_000
LEAST_LUCK = 2e-4  # the variance that uneven counts add to a share; less goes unnoticed
SWAPS_PER_PARENT, MOST_SWAPS = 200, 400_000
RARE_SHARE = 0.02  # a miss in a rarer group costs no more than in one this common


@stored
class JoinShares:
    groups: tuple[np.ndarray, ...]  # per slot of the parent: each token's group
    shares: np.ndarray  # (slots, GROUPS): of the children

    def __post_init__(self) -> None:
        require_array(self.shares, np.float64, (len(self.groups), GROUPS), "join shares")
        require(all(((group >= 0) & (group < GROUPS)).all() for group in self.groups), "join shares")

    @classmethod
    def of(
        cls, tokens: Tokens, slots: Sequence[Slot], summaries: range, counts: Ints, subjects: Ints, k: int
    ) -> JoinShares | None:
        """The busiest 2k subjects weigh alike, so that no share shows what one of them is like.

        That does not hold for the `summaries` of these children, whose own shares the model has anyway.
        """
        tokens, counts, subjects = tokens[counts > 0], counts[counts > 0], subjects[counts > 0]
        totals = np.bincount(subjects, counts)
        if (
            np.count_nonzero(totals) < 4 * k
            or not slots
            or counts.var() < LEAST_LUCK * counts.sum() * counts.mean()
        ):
            return None
        capped = counts * np.minimum(np.sort(totals)[-2 * k] / totals[subjects], 1)
        groups, shares = [], []
        for at, slot in enumerate(slots[:MOST_SLOTS]):
            column, weights = tokens[:, at], counts if at in summaries else capped
            group = coarsen(column, slot, GROUPS // 2 if slot.ordered else GROUPS)
            support = subject_counts(group[column], subjects, GROUPS)
            groups.append(np.where(support[group] < k, support.argmax(), group).astype(np.int8))
            shares.append(np.bincount(groups[-1][column], weights, GROUPS) / weights.sum())
        return cls(tuple(groups), np.round(shares, 3))

    def apply(self, counts: Ints, tokens: Tokens, ranks: Ints, rng: np.random.Generator) -> None:
        """Swap counts between parents of the same or a neighbouring rank."""
        rows = np.flatnonzero(counts)
        if len(rows) < 2:
            return
        rows = rows[np.argsort(ranks[rows], kind="stable")]
        cells = np.stack(
            [at * GROUPS + group[tokens[rows, at]].astype(np.int64) for at, group in enumerate(self.groups)],
            axis=1,
        )
        dealt, wanted = counts[rows], self.shares.ravel()
        misses = (
            np.bincount(cells.ravel(), np.repeat(dealt, cells.shape[1]), len(wanted)) - wanted * dealt.sum()
        )
        firsts = rng.choice(len(rows), min(SWAPS_PER_PARENT * len(rows), MOST_SWAPS), p=dealt / dealt.sum())
        lows, highs = (np.searchsorted(ranks[rows], ranks[rows] + step) for step in (-1, 2))
        _swap(
            dealt,
            cells,
            misses,
            1 / np.maximum(wanted, RARE_SHARE),
            firsts,
            rng.integers(lows[firsts], highs[firsts]),
        )
        counts[rows] = dealt


@njit(cache=True, nogil=True)
def _swap(
    counts: Ints, cells: Ints, misses: np.ndarray, costs: np.ndarray, firsts: Ints, seconds: Ints
) -> None:
    for turn in range(len(firsts)):
        first, second = firsts[turn], seconds[turn]
        moved, change = counts[first] - counts[second], 0.0
        for slot in range(cells.shape[1] if moved else 0):
            giver, taker = cells[first, slot], cells[second, slot]
            if giver != taker:
                change += moved * (
                    costs[giver] * (moved - 2 * misses[giver]) + costs[taker] * (moved + 2 * misses[taker])
                )
        if change < 0:
            for slot in range(cells.shape[1]):
                misses[cells[first, slot]] -= moved
                misses[cells[second, slot]] += moved
            counts[first], counts[second] = counts[second], counts[first]

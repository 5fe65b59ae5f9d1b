"""Draws each family several times, and keeps the draw that comes nearest to its parent's summaries.

A generator sees the summaries but draws a row at a time, so its families scatter more than real ones.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dbsynth.arrays import hash_rows, run_places
from dbsynth.stored import stored
from dbsynth.synthesis.matching import repeats
from dbsynth.synthesis.summaries import Measure
from dbsynth.tokens import Ints, Mask, Tokens

# The cells that a table's draws may come to in all. A large table is drawn once.
STEERED_CELLS, MOST_DRAWS = 4_000_000, 96
DATABASE_DRAWS, FEWEST_DRAWS = 3000, 8  # each draw has a fixed cost, so many tables share these out
REPEAT_COST = ABSENT_COST = 1.0
SPLICES = 2


@dataclass(frozen=True)
class Kin:
    """A batch's rows, grouped by a parent that does not own them."""

    parents: Ints  # each row's, numbered within the batch
    aims: Tokens  # each parent's summaries, one for each measure
    shares: np.ndarray  # of each parent's children that are in the batch


@stored
class Steering:
    measures: tuple[Measure, ...] = ()
    key: tuple[int, ...] = ()  # slots whose tokens no two siblings share
    most_draws: int = MOST_DRAWS
    others: dict[str, tuple[Measure, ...]] = field(default_factory=dict)  # means, by link

    def draws(self, cells: int) -> int:
        return (
            int(np.clip(STEERED_CELLS // max(cells, 1), 1, self.most_draws))
            if self.measures or self.key or self.others
            else 1
        )

    def best(
        self,
        draw: Callable[[], Tokens],
        draws: int,
        aims: Tokens,
        follows: Mask,
        kin: Mapping[str, Kin],
        rng: np.random.Generator,
    ) -> Tokens:
        """`draw` gives whole rows of tokens. `aims` has each row's parent's token for each measure."""
        if draws == 1:
            return draw()
        families, aims = np.cumsum(~follows) - 1, aims[~follows]
        points = _points(aims, rng)
        pulls = [
            (measure, kin[link], aim)
            for link in kin
            for measure, aim in zip(self.others[link], _points(kin[link].aims, rng).T, strict=True)
        ]
        kept = draw()
        least = self._distances(kept, families, points)
        positions, sizes = run_places(~follows)
        for turn in range(1, draws):
            fresh = draw()
            # Whole families at first. Then ever shorter stretches, which correct what is left.
            share = min(1.0, 4 ** (1 - 2.5 * turn / draws))
            for _ in range(1 if share == 1 else SPLICES):
                lengths = np.ceil(share * sizes)
                offsets = positions - np.floor(rng.random(len(points))[families] * (sizes - lengths + 1))
                tokens = np.where(((offsets >= 0) & (offsets < lengths))[:, None], fresh, kept)
                distances = self._distances(tokens, families, points)
                harm = sum(np.bincount(families, _harm(*pull, kept, tokens)) for pull in pulls)
                better = distances + harm < least
                kept[better[families]], least = tokens[better[families]], np.where(better, distances, least)
        return kept

    def _distances(self, tokens: Tokens, families: Ints, points: np.ndarray) -> np.ndarray:
        size = len(points)
        total = np.zeros(size)
        for measure, aim in zip(self.measures, points.T, strict=True):
            total += _cost(measure, measure.of(families, size, tokens[:, measure.slot]), aim)
        if self.key:
            repeated = repeats(hash_rows([families, *(tokens[:, slot] for slot in self.key)]))
            total += REPEAT_COST * np.log1p(np.bincount(families, repeated, size))
        return total


def _points(aims: Tokens, rng: np.random.Generator) -> np.ndarray:
    """Anywhere within each summary's bin, or the families would crowd at its centre."""
    return np.where(aims > 0, aims + rng.uniform(-0.5, 0.5, aims.shape), np.nan)


def _cost(measure: Measure, numbers: np.ndarray, aims: np.ndarray) -> np.ndarray:
    misses = np.abs(_places(numbers, measure.centres) - aims) / max(len(measure.centres), 2)
    # A miss grows gently once it is wide, so that a hopeless measure does not drown the others.
    return np.where(np.isnan(aims), 0, np.nan_to_num(np.log1p((3 * misses) ** 2), nan=ABSENT_COST))


def _harm(measure: Measure, kin: Kin, aims: np.ndarray, kept: Tokens, tried: Tokens) -> np.ndarray:
    """How much further each row's other parent would be from its aim, if that row alone were to change."""
    assert measure.scores is not None
    old, new, harm = kept[:, measure.slot], tried[:, measure.slot], np.zeros(len(kept))
    rows = np.flatnonzero(old != new)
    parents, means = kin.parents[rows], measure.of(kin.parents, len(aims), old)
    shifts = (
        np.nan_to_num(measure.scores[new[rows]] - measure.scores[old[rows]])
        / np.bincount(kin.parents)[parents]
    )
    before, after = (
        _cost(measure, means, aims)[parents],
        _cost(measure, means[parents] + shifts, aims[parents]),
    )
    harm[rows] = (after - before) * kin.shares[parents] ** 2
    return harm


def _places(numbers: np.ndarray, centres: Sequence[float] | np.ndarray) -> np.ndarray:
    """Where numbers fall among the summary's tokens, running on past both ends."""
    if len(centres) == 1:
        return 1 + (numbers - centres[0]) / max(abs(centres[0]) / 100, 1e-9)
    below = np.minimum(numbers - centres[0], 0) / (centres[1] - centres[0])
    above = np.maximum(numbers - centres[-1], 0) / (centres[-1] - centres[-2])
    return np.interp(numbers, centres, np.arange(1, len(centres) + 1)) + below + above

"""Draws each family several times, and keeps the stretches that come nearest to its parents' summaries.

A generator sees the summaries but draws a row at a time, so its families scatter more than real ones.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from dbsynth.arrays import run_places, run_starts
from dbsynth.stored import stored
from dbsynth.synthesis.splicing import KINDS, MEAN, REPEATS, Splicer, Term
from dbsynth.synthesis.summaries import Measure
from dbsynth.tokens import Ints, Mask, Tokens

# The cells that a table's draws may come to in all. A larger table is drawn once.
STEERED_CELLS, MOST_DRAWS = 4_000_000, 96
# Large families have many stretches to choose among, so a few draws go far, and are worth more cells.
LARGE_FAMILY_CELLS, LARGE_FAMILY_DRAWS = 32_000_000, 4
DATABASE_DRAWS, FEWEST_DRAWS = 3000, 8  # each draw has a fixed cost, so many tables share these out
# The last draw is cut into this many stretches a family, of at most this many rows. Earlier ones are longer.
STRETCHES, STRETCH_ROWS, HALVINGS = 8, 8, 6
# Where two draws meet, a row does not follow from its sibling. This prices a family made all of seams.
SEAM_PRICE = 0.05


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
    others: dict[str, tuple[Measure, ...]] = field(default_factory=dict)  # by link
    large: bool = False  # most families are

    def draws(self, cells: int) -> int:
        if not (self.measures or self.key or self.others):
            return 1
        few = min(LARGE_FAMILY_CELLS // max(cells, 1), LARGE_FAMILY_DRAWS) * self.large
        return int(np.clip(max(STEERED_CELLS // max(cells, 1), few), 1, self.most_draws))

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
        if draws == 1 or not (self.measures or self.key or kin):
            return draw()
        splicer = Splicer(list(self._terms(np.cumsum(~follows) - 1, aims[~follows], kin, rng)), draw())
        for left in reversed(range(draws - 1)):
            splicer.splice(draw(), *_stretches(follows, 2 ** (HALVINGS * left / draws), rng))
        return splicer.kept

    def _terms(
        self, families: Ints, aims: Tokens, kin: Mapping[str, Kin], rng: np.random.Generator
    ) -> Iterator[Term]:
        own = Kin(families, aims, np.ones(len(aims)))
        for measures, by in [(self.measures, own), *((self.others[link], kin[link]) for link in kin)]:
            # Each link pulls as hard in all, or a thousand products would outvote a hundred buyers.
            weights = by.shares**2 * (len(aims) / len(by.aims))
            for measure, tokens in zip(measures, by.aims.T, strict=True):
                # Anywhere within a summary's bin, or the families would crowd at its centre.
                spread = rng.uniform(-0.5, 0.5, len(tokens)) * ~np.isin(tokens, measure.exact)
                points = np.where(tokens > 0, tokens + spread, np.nan)
                kind = KINDS if measure.scores is None else MEAN
                yield Term(
                    kind, (measure.slot,), by.parents, points, weights, measure.centres, measure.scores
                )
        if self.key:
            yield Term(REPEATS, self.key, families, own.shares, own.shares, np.empty(0))


def _stretches(follows: Mask, times: float, rng: np.random.Generator) -> tuple[Ints, np.ndarray]:
    """The edges and prices of stretches that are so many times the shortest, and at most whole families."""
    firsts = np.flatnonzero(~follows)
    sizes = np.diff(firsts, append=len(follows))
    lengths = np.minimum(np.ceil(np.clip(sizes / STRETCHES, 1, STRETCH_ROWS) * times), sizes).astype(np.int64)
    shifts = (rng.random(len(sizes)) * lengths).astype(np.int64) * (lengths < sizes)
    counts = -(-(sizes + shifts) // lengths)
    families = np.repeat(np.arange(len(sizes)), counts)
    places = run_places(run_starts(families))[0] * lengths[families] - shifts[families]
    edges = np.append(firsts[families] + places.clip(0), len(follows))
    seams = np.append(follows, False)[edges].astype(float)
    return edges, SEAM_PRICE * (seams[:-1] + seams[1:]) / sizes[families]

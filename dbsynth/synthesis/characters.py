"""Gives each row of a short list of things the character of one source row: what its children are like.

A few dozen species or tariffs are categories to the many rows that name them. Summaries pooled over k of them
blur what sets one apart, and a child's generator then meets mixtures that it never saw. So each one that k of
the children's subjects share gets a token, as a kept table's row would. Its own columns are still drawn.
"""

import numpy as np

from dbsynth.planning.source_rows import SourceWorld
from dbsynth.privacy.release import subject_counts
from dbsynth.schema import Link, Use
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

MOST_THINGS, FEWEST_CHILDREN = 400, 30  # rows of the list, and children for each on average
RARE = 2  # the token of a row that too few subjects name; one that none names has 1


def character_tokens(world: SourceWorld, link: Link, k: int) -> Tokens | None:
    """A token for each parent, rising with its children, if the parents are such a list."""
    tables, parents, children = world.structure.tables, world.tables[link.parent], world.tables[link.child]
    subject, counts = tables[link.parent].subject, world.children(link)
    if link.use != Use.OTHER or link.when or tables[subject].people or subject == tables[link.child].subject:
        return None
    if not 1 < parents.frame.total <= MOST_THINGS or counts.mean() < FEWEST_CHILDREN:
        return None
    shared = subject_counts(children.parents[link.name], children.frame.subjects, parents.size) >= k
    tokens = np.minimum(counts + 1, RARE)
    tokens[shared] = (
        RARE + 1 + np.argsort(np.argsort(counts[shared] + np.random.default_rng(0).random(shared.sum())))
    )
    return tokens.astype(np.int16) if shared.any() else None


@stored
class Characters:
    """The hidden tokens that one link's children see of each such parent, its own token first."""

    slots: Ints
    tokens: Tokens  # (characters, slots), in rising order
    parents: int  # in the source, rare ones included

    @classmethod
    def of(cls, matrix: Tokens, slots: Ints) -> Characters:
        tokens = matrix[np.argsort(matrix[:, slots[0]])][:, slots]
        return cls(slots, tokens[tokens[:, 0] > RARE], len(matrix))

    def assign(self, drawn: Tokens, slots: tuple[Slot, ...], rng: np.random.Generator) -> None:
        """Give each character to the row whose drawn hidden tokens come nearest, and so suit its columns."""
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        for rows in np.array_split(np.arange(len(drawn)), -(-len(drawn) // MOST_THINGS)):
            places = ((np.arange(len(rows)) + rng.random()) * self.parents / len(rows)).astype(np.int64)
            given = self.tokens[places[places < len(self.tokens)]]
            misses = rng.random((len(rows), len(given))) / 1000
            for at, slot in enumerate(self.slots):
                apart = np.abs(drawn[rows, slot, None] - given[:, at])
                misses += apart / slots[slot].size if slots[slot].ordered or not at else (apart > 0) / 2
            takers, taken = linear_sum_assignment(misses)
            drawn[rows, self.slots[0]] = np.minimum(drawn[rows, self.slots[0]], RARE)
            drawn[np.ix_(rows[takers], self.slots)] = given[taken]

"""Blurs a table that has many columns and few subjects.

Each share that the model learns leans a little towards every subject behind it. Over hundreds of columns the
leanings add up to a fingerprint, although no one of them rests on fewer than k subjects.
"""

from collections.abc import Sequence

import numpy as np

from dbsynth.privacy.release import subject_counts
from dbsynth.tokens import Ints, Slot, Tokens

# On made-up tables of 30 to 500 subjects and 30 to 500 columns, members lay this many standard deviations
# nearer to the synthetic rows than others did, times the root of the summed squared leanings, over subjects.
NEARNESS = 5.8
MOST_NEARNESS = 0.14  # an AUC of 0.54
ORDERED_LEANING = 0.5  # a neighbouring token is nearly as near, so an ordered slot tells less
# With fewer, the bound would blur an ordinary table of half a dozen columns.
FEWEST_SUBJECTS = 80
FEWEST_SIFTED = 12
SIFTED_LEANING = 0.25  # below it, subjects have much the same values, released or not


def _room(subjects: int) -> float:
    return MOST_NEARNESS / NEARNESS * max(subjects, FEWEST_SUBJECTS)


def most_sifted(subjects: int) -> int:
    """How many columns may release values that only just have k subjects.

    Which values reach k subjects leans towards the members too, and no blurring of shares hides that.
    """
    return max(int(_room(subjects) ** 2), FEWEST_SIFTED)


def is_sifted(tokens: Tokens, slot: Slot, released: int, subjects: Ints, k: int) -> bool:
    """Whether a telling column has a released value (a token below `released`) that only just reached k."""
    counts = subject_counts(tokens.astype(np.int64), subjects, slot.size)[1:released]
    return bool((counts < 2 * k).any()) and _leaning(tokens, slot, subjects) >= SIFTED_LEANING


def blur_rates(columns: Sequence[Tokens], slots: Sequence[Slot], subjects: Ints) -> np.ndarray:
    """For each slot, the share of subjects whose tokens must be blurred. The most telling slots pay most."""
    subjects = np.unique(subjects, return_inverse=True)[1]
    room = _room(int(subjects.max(initial=0)) + 1)
    if len(slots) <= room**2 or not len(subjects):
        return np.zeros(len(slots))
    leanings = np.array([_leaning(*pair, subjects) for pair in zip(columns, slots, strict=True)])
    levels = np.unique(np.append(leanings, 0))
    totals = [np.minimum(leanings, level) @ leanings for level in levels]
    level = np.interp(room * np.linalg.norm(leanings), totals, levels)
    return (leanings - level).clip(0) / leanings.clip(1e-9)


def _leaning(tokens: Tokens, slot: Slot, subjects: Ints) -> float:
    """How much likelier a subject's row is to share its token with their own rows than with anyone's."""
    pairs, counts = np.unique(subjects * slot.size + tokens, return_counts=True)
    sizes = np.bincount(subjects)
    own = ((counts / sizes[pairs // slot.size]) ** 2).sum() / np.count_nonzero(sizes)
    chance = ((np.bincount(tokens) / len(tokens)) ** 2).sum()
    return float(max(own - chance, 0) * (ORDERED_LEANING if slot.size - slot.labels > 2 else 1))


def blur(tokens: Tokens, rate: float, subjects: Ints, rng: np.random.Generator) -> Tokens:
    """Randomised response on one slot: some subjects' tokens are turned a random way among those in use."""
    used, places = np.unique(tokens, return_inverse=True)
    count = int(subjects.max()) + 1
    turns = rng.integers(len(used), size=count) * (rng.random(count) < rate)
    return used[(places + turns[subjects]) % len(used)]

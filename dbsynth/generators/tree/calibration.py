"""Corrects the drift of a chain that feeds on its own output.

Trees learn from real previous siblings and then meet drawn ones. Along a family, small errors add up
and shift the marginals. Tilting every leaf of a slot by one factor for each token brings them back,
and never puts a token in a leaf that lacked it.
"""

from dataclasses import replace

import numpy as np

from dbsynth.generators.families import rehearsal
from dbsynth.generators.interface import Examples
from dbsynth.generators.tree.chain import ANCHOR, ROOT, SLOT, STEP_ROOT, TreeChain
from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Tokens

FEWEST_FOLLOWERS = 200  # with fewer, drift is lost in the noise of sampling
REHEARSAL_ROWS, REHEARSAL_TOKENS, MOST_REPEATS = 32_768, 1_000_000, 8
ROUNDS = 5
TOLERANCE = 0.004  # chi-squared for each row: a drift that classifiers do not notice
DAMPING = 0.6  # a sticky series answers a tilt many times over
MOST_TILT = 4.0
PRIOR_ROWS = 20  # a rare token's count says little
PRECISION = 32  # weight of one row once tilted


def calibrate(model: TreeChain, examples: Examples) -> TreeChain:
    if np.count_nonzero(examples.follows) < FEWEST_FOLLOWERS or not examples.slots:
        return model
    rng = np.random.default_rng(examples.seed)
    rows, follows = rehearsed(examples, rng)
    context, wanted = examples.context[rows], _tally(examples.rows[rows]) + PRIOR_ROWS
    slot_of = _slots_of_entries(model)
    tilts = np.ones((len(model.slots) + 1, MAX_TOKENS))  # the last row, for step trees, stays 1
    best, lowest, tilted = model, np.inf, model
    for _ in range(ROUNDS):
        found = _tally(tilted.sample(context, follows, rng)) + PRIOR_ROWS
        errors = ((found - wanted) ** 2 / wanted - (wanted > PRIOR_ROWS)).sum(axis=1) / len(rows)
        if errors.sum() < lowest:
            best, lowest = tilted, errors.sum()
        drifting = np.flatnonzero(errors > TOLERANCE)
        if not len(drifting):
            break
        tilts[drifting] *= (wanted / found)[drifting] ** DAMPING
        tilts = tilts.clip(1 / MOST_TILT, MOST_TILT)
        weights = np.rint(model.weights * tilts[slot_of, model.tokens] * PRECISION).astype(np.int32)
        tilted = replace(model, weights=weights)
    return best


def rehearsed(examples: Examples, rng: np.random.Generator) -> tuple[Ints, Mask]:
    """The rows whose contexts a trial sample is drawn under, and their `follows`."""
    size = min(REHEARSAL_ROWS, REHEARSAL_TOKENS // len(examples.slots), MOST_REPEATS * len(examples.rows))
    return rehearsal(examples.follows, size, rng)


def _tally(tokens: Tokens) -> Ints:
    return np.array([np.bincount(column, minlength=MAX_TOKENS) for column in tokens.T])


def _slots_of_entries(model: TreeChain) -> Ints:
    """The slot that each of the leaves' entries is a token of, or -1 in a step tree."""
    stages = model.stages
    stepped = stages[stages[:, ANCHOR] >= 0, STEP_ROOT]
    roots = np.concatenate([stages[:, ROOT], stepped])
    slots = np.concatenate([stages[:, SLOT], np.full(len(stepped), -1)])[np.argsort(roots)]
    ends = np.flatnonzero(model.nodes[:, 0] < 0)
    slot_of_leaf = np.empty(len(ends), np.int64)
    slot_of_leaf[model.nodes[ends, 1]] = slots[np.searchsorted(np.sort(roots), ends, "right") - 1]
    return np.repeat(slot_of_leaf, model.leaves[:, 1] - model.leaves[:, 0])

"""Adds vetoes to a chain: grows each slot's, and sets its odds by comparing trial samples with real rows.

Odds that followed every count would fit the subjects themselves, as a membership attack finds. So the
subjects are dealt into two halves, and the odds move only as far as both halves ask.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numba import njit

from dbsynth.arrays import count_distinct, mix
from dbsynth.generators.interface import Examples
from dbsynth.generators.tree.calibration import rehearsed
from dbsynth.generators.tree.chain import CERTAIN, Table, TreeChain, descend, shapes
from dbsynth.generators.tree.growing import NEIGHBOURS, Features, Target, Tree, grow, joined, shortlist
from dbsynth.generators.tree.splits import Floats, Sides
from dbsynth.tokens import MAX_TOKENS, Ints, Slot, Tokens

# With fewer rows, or fewer families standing in for a large table, the odds would be fitted to noise.
FEWEST_ROWS, FEWEST_FAMILIES = 200, 48
ROUNDS = 3
TOLERANCE = 0.01  # chi-squared for each row, beyond chance
PRIOR_ROWS = 3.0  # a rare token's count says little
BLOCKS = (64, 16, 4, 1)  # neighbouring tokens pool their evidence, in blocks of these sizes
# Against a leaf's average of 1. The upper bound is also how many draws a token takes on average.
LEAST_TILT, MOST_TILT = 0.03, 1.5


def add_vetoes(model: TreeChain, examples: Examples) -> TreeChain:
    """The chain with a veto for each slot whose drawn tokens do not suit their rows as the real ones do."""
    outside = examples.context[:, : len(examples.context_slots) - examples.own]
    if len(examples.rows) < FEWEST_ROWS or not examples.slots or examples.own + len(examples.slots) < 2:
        return model
    if not (examples.follows.any() or np.ptp(outside, axis=0).any()):
        return model  # the slots' own trees saw only the row
    rng = np.random.default_rng(examples.seed)
    rows, follows = rehearsed(examples, rng)
    real = np.unique(rows)
    representative = len(real) == len(examples.rows) or np.count_nonzero(~follows) >= FEWEST_FAMILIES
    if not representative or count_distinct(examples.subjects[real]) < 4 * examples.k:
        return model
    real = real[np.argsort(examples.subjects[real], kind="stable")]
    features, context = _features(examples, real), examples.context[rows]
    trees = _grow(features, model, examples.own)
    own, slots = len(examples.context_slots), model.slots
    halves = (mix(examples.subjects) & np.uint64(1)).astype(np.int64)
    wanted = {n: _tally(tree, features.table, halves[real], own + n, slots[n]) for n, tree in trees.items()}
    tilts, vetoed = dict[int, Floats](), model
    for _ in range(ROUNDS if trees else 0):
        drawn = np.concatenate([context, vetoed.sample(context, follows, rng)], axis=1, dtype=np.int16)
        counts = {
            n: _level(wanted[n], _tally(trees[n], drawn, halves[rows], own + n, slots[n])) for n in trees
        }
        astray = [n for n in trees if _error(*counts[n]) > TOLERANCE]
        if not astray:
            break
        for n in astray:
            tilts[n] = _bounded(tilts.get(n, 1.0) * _ratios(*counts[n], slots[n]), counts[n][0].sum(axis=0))
        vetoed = _vetoed(model, trees, tilts)
    return vetoed


def _features(examples: Examples, rows: Ints) -> Features:
    """The context and the row, which are also the first of a chain's features. k is for each half."""
    table = np.concatenate([examples.context[rows], examples.rows[rows]], axis=1, dtype=np.int16)
    layout = shapes((*examples.context_slots, *examples.slots))
    return Features.of(table, layout, examples.subjects[rows], 2 * examples.k, len(examples.slots))


def _grow(features: Features, model: TreeChain, earlier: int) -> dict[int, Tree]:
    """A tree for each slot, over the slots before it and the last `earlier` of the context."""
    own, varies, trees = len(model.context_slots), np.ptp(features.table, axis=0) > 0, {}
    known = [at for at in range(own - earlier, own) if varies[at]]
    for number in (number for number in model.order if varies[own + number]):
        tokens = np.ascontiguousarray(features.table[:, own + number])
        target = Target.of(tokens, model.slots[number], np.arange(len(tokens)))
        tree = grow(
            features, target, shortlist(features, target, np.array(known, np.int32), known[-NEIGHBOURS:])
        )
        if len(tree.leaves) > 1:
            trees[number] = tree
        known.append(own + number)
    return trees


def _tally(tree: Tree, table: Tokens, halves: Ints, column: int, slot: Slot) -> Floats:
    """The rows of each half of the subjects, by leaf and token."""
    counts = np.zeros((2, len(tree.leaves), slot.size))
    _count(tree.nodes, tree.sides, np.ascontiguousarray(table), halves, column, counts)
    return counts


@njit(cache=True, nogil=True)
def _count(nodes: Table, sides: Sides, table: Tokens, halves: Ints, column: int, counts: Floats) -> None:
    for row in range(len(table)):
        counts[halves[row], nodes[descend(nodes, sides, 0, table[row]), 1], table[row, column]] += 1


def _level(wanted: Floats, found: Floats) -> tuple[Floats, Floats]:
    """Both counts with the same total in each leaf: the smaller one, which is the evidence at hand."""
    real, drawn = wanted.sum(axis=2, keepdims=True), found.sum(axis=2, keepdims=True)
    least = np.minimum(real, drawn)
    return wanted * (least / real.clip(1)), found * (least / drawn.clip(1))


def _error(wanted: Floats, found: Floats) -> float:
    """Chi-squared for each row. A product of the halves' misses leaves out what only one of them shows."""
    means = (wanted + found).sum(axis=0) / 2
    return float((4 * (wanted - found).prod(axis=0) / (means + PRIOR_ROWS)).sum() / max(wanted.sum(), 1))


def _ratios(wanted: Floats, found: Floats, slot: Slot) -> Floats:
    """How much more often each leaf should give each token: by wide blocks of tokens, then finer."""
    ratios = np.ones(wanted.shape[1:])
    for block in (block for block in BLOCKS if block == 1 or block < slot.size - slot.labels):
        first = slot.labels if block > 1 else 0
        places = np.arange(slot.size - first)
        real, drawn = (
            np.add.reduceat(c[..., first:], places[::block], axis=2) for c in (wanted, found * ratios)
        )
        each = (real + PRIOR_ROWS / 2) / (drawn + PRIOR_ROWS / 2)
        agreed = np.clip(1, each.min(axis=0), each.max(axis=0))
        ratios[:, first:] *= agreed[:, places // block]
    return ratios


def _bounded(tilts: Floats, wanted: Floats) -> Floats:
    means = np.average(tilts, axis=1, weights=wanted + 1e-9, keepdims=True)
    return (tilts / means).clip(LEAST_TILT, MOST_TILT)


def _vetoed(model: TreeChain, trees: Mapping[int, Tree], tilts: Mapping[int, Floats]) -> TreeChain:
    parts, cells = [Tree(model.nodes, model.sides, model.leaves, model.tokens, model.weights)], 0
    for number, tilt in tilts.items():
        nodes = trees[number].nodes.copy()
        ends = nodes[:, 0] < 0
        nodes[ends, 2] = cells + nodes[ends, 1] * tilt.shape[1]
        parts.append(replace(trees[number], nodes=nodes))
        cells += tilt.size
    (forest, roots), vetoes = joined(parts), np.full(len(model.slots), -1, np.int32)
    vetoes[list(tilts)] = roots[1:]
    # Padded, so that a model file's every offset can be checked without knowing its slot.
    odds = np.concatenate([*(tilt.ravel() for tilt in tilts.values()), np.zeros(MAX_TOKENS)])
    return replace(
        model,
        **vars(forest),
        vetoes=vetoes,
        odds=np.rint(odds * (CERTAIN / MOST_TILT)).astype(np.uint8),
    )

"""Grows one tree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from dbsynth.generators.tree.chain import GUIDES, Table
from dbsynth.generators.tree.splits import LEAF_ROWS, RETRY_ROWS, SEARCH_ROWS, X_LOG_X, Floats, Sides, search
from dbsynth.tokens import MAX_TOKENS, Ints, Slot, Tokens

# What a split must gain, in nats: a flat sum and the price of choosing among features. Where a row is all
# of a subject, a leaf that fits it too well gives the subject away; among many rows, part of that is enough.
SPLIT_COST = 3.0
FEATURE_COST = 0.8
# Every tree fits its subjects a little too well. Many trees over few subjects add that up to a fingerprint.
CROWDING_COST = 20.0
LEAST_COST_SHARE = 0.5
COST_PER_TOKEN = 6e-6  # on top, for each of the table's tokens, which bounds the size of its trees
BLURRED_TOKENS = 16  # a slot of fewer is too coarse to give a row away
BLUR = 2.0  # how far a lone token may move, in distances to its neighbour in the leaf
WIDE = 24  # slots; a wider table makes do with smaller searches

# Features times rows that one tree may search, and the bounds on its features.
SEARCH_BUDGET, FEWEST_FEATURES, MOST_FEATURES = 2_000_000, 14, 64
FEWEST_SCREENING_ROWS = 384
# A node with this share of a tree's rows searches every feature, and picks those that its descendants will.
# The root alone would miss a feature that matters only given another.
SCREENING_SHARE, MOST_SCREENS = 1 / 16, 256

NEIGHBOURS = 3  # slots just before this one are often parts of the same column, so are always searched
PROBE_ROWS = 4096  # enough to see how persistent a feature is


@dataclass(frozen=True)
class Features:
    """The training rows as the trees see them."""

    table: Tokens  # (rows, features)
    shapes: Table  # each feature's size and labels
    persistence: Floats  # 1 for a feature that is constant within a subject, 0 for one that is unrelated
    subjects: Table  # numbered from 0, rising
    k: int
    width: int  # slots in a row

    @staticmethod
    def of(table: Tokens, shapes: Table, subjects: Ints, k: int, width: int) -> Features:
        """Each subject's rows must lie together."""
        numbers = np.concatenate([[0], np.cumsum(subjects[1:] != subjects[:-1])]).astype(np.int32)
        return Features(table, shapes, persistence(table, numbers), numbers, int(k), width)

    @property
    def thrift(self) -> float:
        return max(self.width / WIDE, 1)


def persistence(table: Tokens | Table, subjects: Table) -> Floats:
    """How much closer each column's tokens lie within a subject than between subjects, from 0 to 1."""
    if subjects[-1] + 1 == len(subjects):
        return np.zeros(table.shape[1])
    rows = np.arange(0, len(subjects), len(subjects) // PROBE_ROWS + 1)
    first, end = (np.searchsorted(subjects, subjects[rows], side) for side in ("left", "right"))
    rows, first, count = (part[end - first > 1] for part in (rows, first, end - first))
    own, kin = table[rows], table[first + (rows - first + 1 + rows * 7919 % (count - 1)) % count]
    within = np.abs(own - kin).sum(axis=0)
    between = np.abs(own - np.roll(kin, len(rows) // 2, axis=0)).sum(axis=0)
    return np.clip(1 - (within / np.maximum(between, 1)) ** 2, 0, 1)


@dataclass(frozen=True)
class Target:
    """What one tree predicts, and on which rows."""

    tokens: Tokens  # for every training row
    members: Table
    order: Table  # all tokens, those that may be pooled side by side
    labels: int

    @staticmethod
    def of(tokens: Tokens, slot: Slot, members: Ints) -> Target:
        labels = slot.labels if slot.ordered else slot.size
        order = np.arange(slot.size, dtype=np.int32)
        if labels > 2:
            order[1:labels] = 1 + np.argsort(-np.bincount(tokens, minlength=labels)[1:labels], kind="stable")
        return Target(tokens, members.astype(np.int32), order, labels)


@dataclass(frozen=True)
class Tree:
    """The arrays of a TreeChain, for one tree or several."""

    nodes: Table
    sides: Sides
    leaves: Table
    tokens: Tokens
    weights: Table


def joined(trees: Sequence[Tree]) -> tuple[Tree, Table]:
    """The trees in one set of arrays, and where each one's root is."""
    sizes = [(len(tree.nodes), len(tree.sides), len(tree.leaves), len(tree.tokens)) for tree in trees]
    starts = np.cumsum([(0, 0, 0, 0), *sizes], axis=0, dtype=np.int32)[:-1]
    nodes, leaves = [np.empty((0, 3), np.int32)], [np.empty((0, 4), np.int32)]
    for tree, (root, side, leaf, token) in zip(trees, starts, strict=True):
        nodes.append(tree.nodes + np.where(tree.nodes[:, :1] < 0, (0, leaf, 0), (0, root, side)))
        leaves.append(tree.leaves + np.array((token, token, 0, 0)))
    return Tree(
        np.concatenate(nodes, dtype=np.int32),
        # Padded, since a remembered feature is checked as if it had every token.
        np.concatenate([*(tree.sides for tree in trees), np.zeros(MAX_TOKENS // 8, np.uint8)]),
        np.concatenate(leaves, dtype=np.int32),
        np.concatenate([np.empty(0, np.int16), *(tree.tokens for tree in trees)]),
        np.concatenate([np.empty(0, np.int32), *(tree.weights for tree in trees)]),
    ), starts[:, 0]


def _affordable(features: Features, rows: int) -> int:
    """How many features may be searched throughout so many rows."""
    return max(int(min(SEARCH_BUDGET / rows, MOST_FEATURES) / math.sqrt(features.thrift)), FEWEST_FEATURES)


def shortlist(features: Features, target: Target, candidates: Table, favoured: list[int]) -> Table:
    """The candidates worth searching at all: the favoured, and those that split the root best."""
    most = _affordable(features, 1)
    if len(candidates) <= most:
        return candidates
    scores, sides = np.empty(len(candidates)), np.empty((len(candidates), MAX_TOKENS + 1), np.uint8)
    rows = max(int(SEARCH_ROWS / features.thrift), FEWEST_SCREENING_ROWS)
    search(*_arguments(features, target), candidates, rows, features.k, X_LOG_X, scores, sides)
    scores[np.isin(candidates, favoured)] = np.inf
    return np.sort(candidates[np.argsort(-scores, kind="stable")[:most]])


def grow(features: Features, target: Target, pool: Table) -> Tree:
    members, rows = target.members, len(target.members)
    most_leaves = rows // features.k + 1
    nodes, spans = np.zeros((2 * most_leaves, 3), np.int32), np.empty((2 * most_leaves, 5), np.int32)
    packed = np.zeros(most_leaves * MAX_TOKENS // 8, np.uint8)
    scores, sides = np.empty(len(pool)), np.empty((len(pool), MAX_TOKENS + 1), np.uint8)
    spans[0] = 0, rows, 1 + np.count_nonzero(np.diff(features.subjects[members])), -1, 0
    subjects = int(features.subjects[-1]) + 1
    cost = SPLIT_COST + FEATURE_COST * math.log(max(len(pool), 1)) + CROWDING_COST * features.width / subjects
    cost *= LEAST_COST_SHARE + (1 - LEAST_COST_SHARE) * subjects / len(features.table)
    cost += COST_PER_TOKEN * rows * features.width
    *shared, members = _arguments(features, target)
    members = members.copy()
    work = (X_LOG_X, scores, sides, np.empty_like(members))
    narrow = min(_affordable(features, rows) + GUIDES, len(pool))
    screened = int(SCREENING_SHARE * rows) if narrow < len(pool) else rows + 1
    pools = np.tile(pool[:narrow], (min(most_leaves, MOST_SCREENS) + 1, 1))
    count, used = _grow(
        *shared, members, pool, pools, screened, features.k, cost, *work, nodes, spans, packed
    )

    nodes = nodes[:count].copy()
    ends = np.flatnonzero(nodes[:, 0] < 0)
    ends = ends[np.argsort(spans[ends, 0])]
    nodes[ends, 1] = np.arange(len(ends))
    sizes = spans[ends, 1] - spans[ends, 0]
    cells = np.repeat(np.arange(len(ends), dtype=np.int32) * MAX_TOKENS, sizes) + target.tokens[members]
    cells, counts = np.unique(_blurred(np.sort(cells), target), return_counts=True)
    bounds = np.searchsorted(cells, np.arange(len(ends) + 1) * MAX_TOKENS)
    leaves = np.column_stack([bounds[:-1], bounds[1:], sizes, spans[ends, 2]]).astype(np.int32)
    tokens = (cells % MAX_TOKENS).astype(np.int16)
    return Tree(nodes, packed[:used].copy(), leaves, tokens, counts.astype(np.int32))


def _blurred(cells: Table, target: Target) -> Table:
    """Let the leaves trade their lone ordered tokens for near ones, which keeps the marginal.

    A few rows spread over many bins are those rows themselves, as a membership attack finds.
    """
    leaves, tokens = np.divmod(cells, MAX_TOKENS)
    ordered = np.flatnonzero(tokens >= target.labels)
    if len(target.order) - target.labels < BLURRED_TOKENS or not len(ordered):
        return cells
    ranks = np.cumsum(np.bincount(tokens[ordered]))[tokens[ordered]]
    steps = np.where(np.diff(leaves[ordered]) == 0, np.diff(ranks), -1)
    below, above = np.append(-1, steps), np.append(steps, -1)
    lone = (below != 0) & (above != 0)
    reach = BLUR * np.maximum(below, above).clip(0)[lone]
    places = ranks[lone] + reach * np.random.default_rng(0).uniform(-1, 1, len(reach))
    tokens[ordered[lone][np.argsort(places)]] = np.sort(tokens[ordered[lone]])
    return leaves * MAX_TOKENS + tokens


def _arguments(features: Features, target: Target) -> tuple:
    known = features.table, features.shapes, features.persistence, features.subjects
    return *known, target.tokens, target.order, target.labels, target.members


@njit(cache=True, nogil=True)
def _keep_best(pool: Table, scores: Floats, best: Table) -> None:
    for index in range(len(pool)):
        place = 0
        for other in range(len(pool)):
            place += scores[other] > scores[index] or (scores[other] == scores[index] and other < index)
        if place < len(best):
            best[place] = pool[index]


@njit(cache=True, nogil=True)
def _grow(
    table: Tokens,
    features: Table,
    persistence: Floats,
    subjects: Table,
    target: Tokens,
    order: Table,
    labels: int,
    members: Table,
    pool: Table,
    pools: Table,
    screened: int,
    k: int,
    cost: float,
    x_log_x: Floats,
    scores: Floats,
    sides: Sides,
    spare: Table,
    nodes: Table,
    spans: Table,
    packed: Sides,
) -> tuple[int, int]:
    """Splits nodes in turn, keeping each one's rows together in `members`. Returns nodes and bytes used.

    A node's span is its first and end member, its subjects, its parent's feature, and its row in `pools`.
    A node of `screened` rows or more searches all of `pool`, and writes the best into a new row.
    """
    node, count, used, screens = -1, 1, 0, 0
    while node + 1 < count:
        node += 1
        nodes[node, 0] = -1
        start, end, narrowed = spans[node, 0], spans[node, 1], spans[node, 4]
        if spans[node, 2] < k or end - start < 2 * k:
            continue
        rows = members[start:end]
        # A small node may only finish an exact dependency. Among many features, one would fit by chance.
        tried, screening = pools[narrowed], len(rows) >= screened and screens + 1 < len(pools)
        if node and len(rows) < 2 * LEAF_ROWS:
            tried, screening = spans[node, 3:4], False
        elif screening:
            tried, screens, narrowed = pool, screens + 1, screens + 1
        most_rows, best = np.int64(SEARCH_ROWS), -1
        left, left_subjects, right_subjects = 0, 0, 0
        while True:
            search(
                table, features, persistence, subjects, target, order, labels, rows,
                tried, most_rows, k, x_log_x, scores, sides,
            )  # fmt: skip
            if screening:
                _keep_best(pool, scores, pools[narrowed])
            while min(left_subjects, right_subjects) < k:
                best, score = -1, cost
                for index in range(len(tried)):
                    if scores[index] > score:
                        best, score = index, scores[index]
                if best < 0:
                    break
                scores[best] = 0
                left, right, left_subjects, right_subjects, last_left, last_right = 0, 0, 0, 0, -1, -1
                for row in rows:
                    if sides[best, table[row, tried[best]]]:
                        right += 1
                        right_subjects += subjects[row] != last_right
                        spare[len(rows) - right], last_right = row, subjects[row]
                    else:
                        left_subjects += subjects[row] != last_left
                        spare[left], last_left = row, subjects[row]
                        left += 1
            if best >= 0 or most_rows >= min(len(rows), RETRY_ROWS):
                break
            most_rows = np.int64(RETRY_ROWS)
        if best < 0:
            continue

        for at in range(len(rows)):
            rows[at] = spare[at if at < left else len(rows) - 1 - (at - left)]
        size = features[tried[best], 0]
        for token in range(size):
            packed[used + (token >> 3)] |= sides[best, token] << (token & 7)
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = tried[best], count, used
        spans[count, 0], spans[count, 1], spans[count, 2] = start, start + left, left_subjects
        spans[count + 1, 0], spans[count + 1, 1], spans[count + 1, 2] = start + left, end, right_subjects
        spans[count, 3] = spans[count + 1, 3] = tried[best]
        spans[count, 4] = spans[count + 1, 4] = narrowed
        count, used = count + 2, used + (size + 7) // 8
    return count, used

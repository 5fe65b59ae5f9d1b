"""Trains a chain: lays out the features, orders the slots and grows each one's trees."""

from dataclasses import dataclass, field

import numpy as np

from dbsynth.generators.interface import Examples
from dbsynth.generators.tree.chain import STEP, Table, TreeChain, feature_slots, shapes
from dbsynth.generators.tree.growing import Features, Target, Tree, grow, shortlist
from dbsynth.generators.tree.shortcuts import find_anchor, fit_guide, guide_tokens
from dbsynth.tokens import Ints, Mask, Tokens

PROBE_ROWS = 4096  # enough to see how persistent a feature is
SORTED_SHARE = 0.98  # of a sort key's moves go the same way
MOST_SORT_KEYS = 4
NEIGHBOURS = 3  # slots just before this one are often parts of the same column, so are always searched


def train_tree(examples: Examples) -> TreeChain:
    features = _features(examples)
    table, own, width = features.table, len(examples.context_slots), len(examples.slots)
    follows, guide = table.shape[1] - 2, table.shape[1] - 1
    varies = table.min(axis=0) < table.max(axis=0)
    known = np.zeros(table.shape[1], bool)
    known[:own] = known[own + width : own + 2 * width] = known[follows] = True
    everyone = np.arange(len(table))

    chain, done = _Parts(), list[int]()
    for number in _drawing_order(examples):
        slot, tokens = examples.slots[number], np.ascontiguousarray(table[:, own + number])
        target = Target.of(tokens, slot, everyone)
        candidates = np.flatnonzero(known & varies & varies[own + number]).astype(np.int32)
        favoured = [own + width + number, follows, *(own + earlier for earlier in done[-NEIGHBOURS:])]
        favoured += [own + 2 * width + earlier for earlier in done[:2]]
        pool = shortlist(features, target, candidates, favoured)

        anchor, step_root = -1, -1
        if found := find_anchor(features, tokens, slot, pool):
            feature, steps = found
            anchored = np.flatnonzero(table[:, feature])
            if _enough(features, anchored):
                stepping = Target.of(steps, STEP, anchored)
                anchor = feature
                step_pool = shortlist(features, stepping, candidates, [feature, *favoured])
                step_root = chain.add(grow(features, stepping, step_pool))
                if _enough(features, rest := np.flatnonzero(steps == 0)):
                    target = Target.of(tokens, slot, rest)
                    pool = shortlist(features, target, candidates, favoured)

        first_term = len(chain.terms)
        if anchor < 0 and (terms := fit_guide(features, tokens, slot, pool)):
            table[:, guide] = guide_tokens(table, terms)
            features.persistence[guide] = features.persistence[terms[0][0]]
            pool = np.append(pool, np.int32(guide))
            chain.terms += terms
        root = chain.add(grow(features, target, pool))
        chain.stages.append((number, root, anchor, step_root, first_term, len(chain.terms)))
        known[[own + number, own + 2 * width + number]] = True
        done.append(number)
    return chain.finish(examples)


def _enough(features: Features, rows: Ints) -> bool:
    return np.count_nonzero(np.diff(features.subjects[rows])) + 1 >= features.k


def _moves(rows: Tokens, follows: Mask) -> Tokens:
    """For each row but the first: 1 down, 2 the same, 3 up, or 0 with no previous sibling."""
    return (np.sign(rows[1:] - rows[:-1]) + 2) * follows[1:, None]


def _features(examples: Examples) -> Features:
    rows, follows = examples.rows, examples.follows
    own, width = len(examples.context_slots), len(examples.slots)
    layout = shapes(feature_slots(examples.context_slots, examples.slots))
    table = np.zeros((len(rows), len(layout)), np.int16)
    table[:, :own], table[:, own : own + width] = examples.context, rows
    if table.min() < 0 or (table.max(axis=0) >= layout[:, 0]).any():
        raise ValueError("a token lies outside its slot")
    if follows.any():
        table[1:, own + width : own + 2 * width] = rows[:-1] * follows[1:, None]
        table[1:, own + 2 * width : -2] = _moves(rows, follows)
        table[1:, -2] = follows[1:]

    # With rows sorted by subject, counting distinct subjects is counting changes.
    subjects = examples.subjects
    if (np.diff(subjects) < 0).any():
        by_subject = np.argsort(subjects, kind="stable")
        table, subjects = table[by_subject], subjects[by_subject]
    same_subject = subjects[1:] == subjects[:-1]
    subjects = np.concatenate([[0], np.cumsum(~same_subject)]).astype(np.int32)

    persistence = np.zeros(len(layout))
    if len(pairs := np.flatnonzero(same_subject)):
        pairs = pairs[:: len(pairs) // PROBE_ROWS + 1]
        first, second = table[pairs], table[pairs + 1]
        chance = (first == np.roll(second, len(pairs) // 2, axis=0)).mean(axis=0)
        persistence = np.clip(((first == second).mean(axis=0) - chance) / np.maximum(1 - chance, 1e-9), 0, 1)
    return Features(table, layout, persistence, subjects, int(examples.k))


def _drawing_order(examples: Examples) -> list[int]:
    """The keys that siblings are sorted by, since the rest follows from them; then the order given."""
    rest, keys = list(range(len(examples.slots))), list[int]()
    if len(rest) < 2 or not examples.follows.any():
        return rest
    moves = _moves(examples.rows[:PROBE_ROWS], examples.follows[:PROBE_ROWS])
    while len(keys) < MOST_SORT_KEYS and rest:
        down, up = (moves[:, rest] == 1).sum(axis=0), (moves[:, rest] == 3).sum(axis=0)
        most = np.maximum(down, up)
        most[most < SORTED_SHARE * (down + up)] = 0
        if most.max() < 2 * examples.k:
            break
        keys.append(rest.pop(int(most.argmax())))
        moves = moves[moves[:, keys[-1]] == 2]
    return keys + rest


@dataclass
class _Parts:
    """Trees on their way into one TreeChain."""

    stages: list[tuple[int, ...]] = field(default_factory=list)
    terms: list[tuple[int, Table]] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)
    nodes: int = 0
    sides: int = 0
    leaves: int = 0
    tokens: int = 0

    def add(self, tree: Tree) -> int:
        """Renumbers the tree in place, and returns its root."""
        root = self.nodes
        tree.nodes[:] += np.where(tree.nodes[:, :1] < 0, (0, self.leaves, 0), (0, root, self.sides))
        tree.leaves[:, :2] += self.tokens
        self.trees.append(tree)
        self.nodes += len(tree.nodes)
        self.sides += len(tree.sides)
        self.leaves += len(tree.leaves)
        self.tokens += len(tree.tokens)
        return root

    def finish(self, examples: Examples) -> TreeChain:
        offsets = np.cumsum([0, *(len(effects) for _, effects in self.terms)])[:-1]
        return TreeChain(
            tuple(examples.context_slots),
            tuple(examples.slots),
            len(examples.rows),
            np.array(self.stages, np.int32).reshape(-1, 6),
            np.concatenate([np.empty((0, 3), np.int32), *(tree.nodes for tree in self.trees)]),
            np.concatenate([np.empty(0, np.uint8), *(tree.sides for tree in self.trees)]),
            np.concatenate([np.empty((0, 4), np.int32), *(tree.leaves for tree in self.trees)]),
            np.concatenate([np.empty(0, np.int16), *(tree.tokens for tree in self.trees)]),
            np.concatenate([np.empty(0, np.int32), *(tree.counts for tree in self.trees)]),
            np.column_stack([[feature for feature, _ in self.terms], offsets]).astype(np.int32),
            np.concatenate([np.empty(0, np.int32), *(effects for _, effects in self.terms)]),
        )

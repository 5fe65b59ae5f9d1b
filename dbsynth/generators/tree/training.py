"""Trains a chain: lays out the features, orders the slots and grows each one's trees."""

from dataclasses import dataclass, field

import numpy as np

from dbsynth.generators.interface import Examples
from dbsynth.generators.tree import chain
from dbsynth.generators.tree.calibration import calibrate
from dbsynth.generators.tree.chain import STEP, Table, TreeChain, feature_slots, shapes
from dbsynth.generators.tree.growing import (
    NEIGHBOURS,
    PROBE_ROWS,
    WIDE,
    Features,
    Target,
    Tree,
    grow,
    joined,
    persistence,
    shortlist,
)
from dbsynth.generators.tree.memory import remembered
from dbsynth.generators.tree.shortcuts import Guide, find_anchor, find_key, fit_guides, guide_tokens
from dbsynth.generators.tree.vetoes import add_vetoes
from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Tokens

SORTED_SHARE = 0.98  # of a sort key's moves go the same way
MOST_SORT_KEYS = 4


def train_tree(examples: Examples) -> TreeChain:
    return add_vetoes(calibrate(_learn(examples), examples), examples)


def _learn(examples: Examples) -> TreeChain:
    trainer = _Trainer(examples)
    for number in _drawing_order(examples):
        trainer.learn(number)
    return trainer.parts.finish(examples)


class _Trainer:
    def __init__(self, examples: Examples) -> None:
        self.examples, self.parts, self.done = examples, _Parts(), list[int]()
        # With rows sorted by subject, counting distinct subjects is counting changes.
        in_order = (np.diff(examples.subjects) >= 0).all()
        self.by_subject = slice(None) if in_order else np.argsort(examples.subjects, kind="stable")
        self.features = _features(examples, self.by_subject)
        table, width = self.features.table, len(examples.slots)
        # Where each block of features starts.
        self.row, self.sibling, self.move = (len(examples.context_slots) + n * width for n in range(3))
        self.end = table.shape[1]
        self.varies = table.min(axis=0) < table.max(axis=0)
        self.known = np.ones(self.end, bool)
        self.known[self.row : self.sibling] = self.known[self.move : self.move + width] = False
        # In a wide table, the previous sibling's later slots tell only about themselves.
        self.known[self.sibling + min(width, WIDE) : self.move] = False

    def learn(self, number: int) -> None:
        features, parts, slot = self.features, self.parts, self.examples.slots[number]
        tokens = np.ascontiguousarray(features.table[:, self.row + number])
        key, memory = self._add_memory(number) if self.varies[self.row + number] else (-1, [])
        usable = self.known & self.varies
        usable[self.sibling + number], usable[memory] = self.varies[self.sibling + number], True
        candidates = np.flatnonzero(usable & self.varies[self.row + number]).astype(np.int32)
        favoured = [self.sibling + number, self.end - chain.HAS_SIBLING, *memory]
        favoured += [self.row + earlier for earlier in self.done[-NEIGHBOURS:]]
        favoured += [self.move + earlier for earlier in self.done[:2]]
        target = Target.of(tokens, slot, np.arange(len(tokens)))
        pool = shortlist(features, target, candidates, favoured)

        anchor, step_root, first_guide = -1, -1, self.end - chain.FIRST_GUIDE
        found = find_anchor(features, tokens, slot, pool)
        if found and _enough(features, anchored := np.flatnonzero(features.table[:, found[0]])):
            anchor, steps = found
            stepping = Target.of(steps, STEP, anchored)
            step_pool = shortlist(features, stepping, candidates, [anchor, *favoured])
            step_root = parts.add(grow(features, stepping, step_pool))
            if _enough(features, rest := np.flatnonzero(steps == 0)):
                target = Target.of(tokens, slot, rest)
                pool = shortlist(features, target, candidates, favoured)

        guides = dict(enumerate(fit_guides(features, target, slot, pool, self.sibling + number), first_guide))
        for feature, guide in guides.items():
            self._set(feature, guide_tokens(features.table, guide))
        first_tree = len(parts.trees) - (anchor >= 0)
        root = parts.add(grow(features, target, np.array([*pool, *guides], np.int32)))

        # Sampling need not work out what no tree asks for.
        used = {anchor}.union(*(tree.nodes[:, 0].tolist() for tree in parts.trees[first_tree:]))
        bounds = [len(parts.terms)]
        for feature in range(first_guide, self.end):
            parts.terms += guides[feature] if feature in used else []
            bounds.append(len(parts.terms))
        used.update(feature for feature, _ in parts.terms[bounds[0] :])
        key = key if used.intersection(memory) else chain.FORGET
        parts.stages.append((number, root, anchor, step_root, key, *bounds))
        self.known[self.row + number] = True
        self.known[self.move + number] = len(self.done) < WIDE
        self.done.append(number)

    def _add_memory(self, number: int) -> tuple[int, list[int]]:
        """Fills in the slot's usual and recalled tokens. Returns the key, and the features filled."""
        rows, follows, slot = self.examples.rows, self.examples.follows, self.examples.slots[number]
        if not (follows[1:] & follows[:-1]).any():
            return -1, []
        keys = {self.row + n: rows[:, n] for n in (*self.done[:2], *self.done[-NEIGHBOURS:])}
        key = find_key(rows[:, number], slot, keys, follows)
        column = keys[key] if key >= 0 else np.zeros(len(rows), np.int16)
        found = remembered(rows[:, number], column, follows, slot.size, slot.labels)[self.by_subject]
        useful = [self.end - chain.USUAL, self.end - chain.RECALLED][: 1 + (key >= 0)]
        for at, feature in enumerate(useful):
            self.features.shapes[feature] = slot.size, slot.labels
            self._set(feature, found[:, at])
        return key, useful

    def _set(self, feature: int, tokens: Tokens | Table) -> None:
        self.features.table[:, feature] = tokens
        self.features.persistence[feature] = persistence(tokens[:, None], self.features.subjects)[0]


def _enough(features: Features, rows: Ints) -> bool:
    return bool(np.count_nonzero(np.diff(features.subjects[rows])) + 1 >= features.k)


def _moves(rows: Tokens, follows: Mask) -> Tokens:
    """For each row but the first: 1 down, 2 the same, 3 up, or 0 with no previous sibling."""
    return (np.sign(rows[1:] - rows[:-1]) + 2) * follows[1:, None]


def _features(examples: Examples, by_subject: Ints | slice) -> Features:
    rows, follows = examples.rows, examples.follows
    own, width = len(examples.context_slots), len(examples.slots)
    layout = shapes(feature_slots(examples.context_slots, examples.slots))
    table = np.zeros((len(rows), len(layout)), np.int16)
    table[:, :own], table[:, own : own + width] = examples.context, rows
    if table.min() < 0 or (table.max(axis=0) >= layout[:, 0]).any():
        raise ValueError("a token lies outside its slot")
    if follows.any():
        table[1:, own + width : own + 2 * width] = rows[:-1] * follows[1:, None]
        table[1:, own + 2 * width : own + 3 * width] = _moves(rows, follows)
        table[1:, -chain.HAS_SIBLING] = follows[1:]
    return Features.of(table[by_subject], layout, examples.subjects[by_subject], examples.k, width)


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
    terms: Guide = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)

    def add(self, tree: Tree) -> int:
        """Returns the number that stands for the tree's root in `stages`."""
        self.trees.append(tree)
        return len(self.trees) - 1

    def finish(self, examples: Examples) -> TreeChain:
        forest, roots = joined(self.trees)
        stages = np.array(self.stages, np.int32).reshape(-1, chain.STAGE_COLUMNS)
        for column in chain.ROOT, chain.STEP_ROOT:
            stages[:, column] = np.append(roots, -1)[stages[:, column]]
        offsets = np.cumsum([0, *(len(effects) for _, effects in self.terms)])[:-1]
        return TreeChain(
            tuple(examples.context_slots),
            tuple(examples.slots),
            len(examples.rows),
            stages,
            **vars(forest),
            terms=np.column_stack([[feature for feature, _ in self.terms], offsets]).astype(np.int32),
            # Padded, as the sides are.
            effects=np.concatenate([*(effects for _, effects in self.terms), np.zeros(MAX_TOKENS, np.int32)]),
        )

"""A trained chain of trees, and the kernel that samples it.

Trees split on *features*, which are laid out as

    context | the row | the previous sibling | each slot's move from that sibling | follows | 4 more

The last four are worked out afresh for each slot:

- *usual*: the mean, or the majority, of the slot's tokens in the family so far;
- *recalled*: its token in the latest sibling that agreed with this row on a key feature;
- two *guides*: sums of small effects of other features.

A slot's tree spends its splits on the parents and the previous sibling, and has few left for the columns
beside it. So a slot may have a *veto*: a second tree, which sees only the row, and turns down tokens that
do not suit it.
"""

from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dbsynth.generators.tree.memory import MEMORY, recall, remember
from dbsynth.generators.validation import require, require_array, require_context, require_slots
from dbsynth.stored import stored
from dbsynth.tokens import MAX_TOKENS, Mask, Slot, Tokens

Table = NDArray[np.int32]

MOVE = Slot(4, 1)  # no sibling, down, the same, up
FOLLOWS = Slot(2, 2)
GUIDE = Slot(128, 1)
GUIDE_TOP = GUIDE.size - 1
GUIDE_BITS = 6  # effects are fixed-point numbers, so that training and sampling round alike

REMEMBERED = Slot(MAX_TOKENS, 1)  # stands for whichever slot is being drawn
# The last features, counted back from the end.
HAS_SIBLING, USUAL, RECALLED, FIRST_GUIDE, GUIDES = 5, 4, 3, 2, 2

# The columns of `stages`. Guide g has the terms from column TERMS + g up to the next column.
SLOT, ROOT, ANCHOR, STEP_ROOT, KEY, TERMS = range(6)
FORGET = -2  # as a key: the slot has no use for its usual or recalled token
STAGE_COLUMNS = TERMS + GUIDES + 1

# A step is a token's distance from its anchor. Beyond a few ranks, chained steps drift like a random walk.
REACH = 3
STEP = Slot(2 * REACH + 2, 1)  # token 0: no step, so the slot's own tree draws it
STAY = REACH + 1

CERTAIN = 255  # the odds of a token that is never turned down
# After so many vetoes the token with the best odds stands, unless even those are below UNFIT. Then the
# veto's own leaf draws.
TRIES, UNFIT = 6, 70
FIRM = 0.9  # a leaf that gives one token this often states a rule or a habit, which no veto overrides

# An urn of two or three would make neighbouring rows alternate.
SMALLEST_URN = 64


def feature_slots(context_slots: tuple[Slot, ...], slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
    last = FOLLOWS, REMEMBERED, REMEMBERED, GUIDE, GUIDE
    return *context_slots, *slots, *slots, *[MOVE] * len(slots), *last


def shapes(slots: tuple[Slot, ...]) -> Table:
    return np.array([(slot.size, slot.labels) for slot in slots], np.int32).reshape(-1, 2)


@stored
class TreeChain:
    """Every tree of one table, in flat arrays. -1 stands for "none"."""

    context_slots: tuple[Slot, ...]
    slots: tuple[Slot, ...]
    trained_on: int  # rows
    stages: Table  # one for each slot, in drawing order
    nodes: (
        Table  # feature, left child (the right one is next), offset in `sides`; or -1, leaf, offset in `odds`
    )
    sides: NDArray[np.uint8]  # a bit for each token of a split's feature: set means right
    leaves: Table  # first and end entry in `tokens` and `weights`, rows, distinct subjects
    tokens: Tokens
    weights: Table  # row counts, unless calibration tilted them
    terms: Table  # feature, offset in `effects`
    effects: Table  # one for each token of a term's feature
    vetoes: Table = field(default_factory=lambda: np.empty(0, np.int32))  # each slot's root, if any has one
    odds: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))  # by veto leaf and token

    def __post_init__(self) -> None:
        require_slots(self.context_slots)
        require_slots(self.slots)
        require(isinstance(self.trained_on, int) and 0 < self.trained_on < 2**31, "row count")
        require_array(self.stages, np.int32, (len(self.slots), STAGE_COLUMNS), "stages")
        require_array(self.nodes, np.int32, (None, 3), "nodes")
        require_array(self.sides, np.uint8, (None,), "sides")
        require_array(self.leaves, np.int32, (None, 4), "leaves")
        require_array(self.tokens, np.int16, (None,), "tokens")
        require_array(self.weights, np.int32, self.tokens.shape, "weights")
        require_array(self.terms, np.int32, (None, 2), "terms")
        require_array(self.effects, np.int32, (None,), "effects")
        sizes = shapes(feature_slots(self.context_slots, self.slots))[:, 0].astype(np.int64)

        slot, root, anchor, step_root, key = self.stages[:, :TERMS].T
        require(np.sort(slot) == np.arange(len(slot)), "stages")
        require(_within(root, len(self.nodes)) & (key < len(sizes)), "stages")
        require(_within(self.stages[:, TERMS:], len(self.terms) + 1), "stages")
        require((anchor < 0) | (anchor < len(sizes)) & _within(step_root, len(self.nodes)), "anchors")

        splits = np.flatnonzero(self.nodes[:, 0] >= 0)
        feature, left, offset = self.nodes[splits].T
        # Children come after their parent, so every descent ends.
        require((feature < len(sizes)) & (left > splits) & (left < len(self.nodes) - 1), "nodes")
        require((offset >= 0) & (offset + (sizes[feature] + 7) // 8 <= len(self.sides)), "sides")
        require(_within(self.nodes[self.nodes[:, 0] < 0, 1], len(self.leaves)), "nodes")

        first, end, rows, _ = self.leaves.T
        require((first >= 0) & (first < end) & (end <= len(self.tokens)), "leaves")
        require(self.weights > 0, "weights")
        require((rows > 0) & (rows.sum(dtype=np.int64) <= 3 * len(self.slots) * self.trained_on), "leaves")
        require((end - first).sum(dtype=np.int64) <= len(self.tokens), "leaves")
        running = np.concatenate([[0], np.cumsum(self.weights, dtype=np.int64)])
        require(running[end] - running[first] < 2**31, "weights")

        feature, offset = self.terms.T
        require(_within(feature, len(sizes)), "terms")
        require((offset >= 0) & (offset + sizes[feature] <= len(self.effects)), "terms")

        require_array(self.vetoes, np.int32, (len(self.slots) * bool(len(self.vetoes)),), "vetoes")
        require_array(self.odds, np.uint8, (None,), "odds")
        require(self.vetoes < len(self.nodes), "vetoes")
        if len(self.vetoes):
            require(_within(self.nodes[self.nodes[:, 0] < 0, 2], len(self.odds) - MAX_TOKENS + 1), "odds")

    @property
    def fewest_subjects(self) -> int | None:
        """How many distinct subjects the smallest leaf stands for."""
        return int(self.leaves[:, 3].min()) if len(self.leaves) else None

    @property
    def order(self) -> list[int]:
        return self.stages[:, SLOT].tolist()

    @cached_property
    def _firm(self) -> Mask:
        firsts = self.leaves[:, 0]
        return np.maximum.reduceat(self.weights, firsts) >= FIRM * np.add.reduceat(self.weights, firsts)

    def sample(self, context: Tokens, follows: Mask, rng: np.random.Generator) -> Tokens:
        require_context(context, follows, self.context_slots)
        # Each leaf's urn holds as many draws as the leaf can expect, so its shares come out nearly exact.
        rows = self.leaves[:, 2].astype(np.int64)
        expected = (rows * len(follows) + self.trained_on // 2) // self.trained_on
        urn_starts = np.concatenate([[0], np.cumsum(np.maximum(expected, np.minimum(rows, SMALLEST_URN)))])
        features = shapes(feature_slots(self.context_slots, self.slots))
        trees = (self.stages, self.nodes, self.sides, self.leaves, self.tokens, self.weights)
        model = (*trees, self.terms, self.effects, self.vetoes, self.odds, self._firm)
        arrays = (context.astype(np.int16, copy=False), follows, features, *model)
        drawn = np.empty((len(follows), len(self.slots)), np.int16)
        _sample(
            *(
                np.require(array, requirements=("C", "A", "W")) for array in arrays
            ),  # one signature, one compilation
            urn_starts,
            np.empty(urn_starts[-1], np.int16),
            np.zeros(len(rows), np.int64),
            np.zeros(len(features), np.int16),
            np.zeros((len(self.slots), MEMORY), np.int64),
            rng.integers(2**63),
            drawn,
        )
        return drawn


def _within(values: Table, end: int) -> Mask:
    return (values >= 0) & (values < end)


@njit(cache=True, nogil=True)
def _random(state: int) -> int:
    """31 random bits from a counter, by SplitMix64."""
    bits: Any = np.uint64(state)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(33))  # type: ignore[return-value]


@njit(inline="always")
def descend(nodes: Table, sides: NDArray[np.uint8], root: int, seen: Tokens) -> int:
    """The node at which a row with these features ends."""
    # Unsigned indexes spare numba a test for negative ones at every look-up.
    node = np.uint32(root)
    while nodes[node, 0] >= 0:
        token = seen[np.uint32(nodes[node, 0])]
        side = sides[np.uint32(nodes[node, 2] + (token >> 3))] >> (token & 7) & 1
        node = np.uint32(nodes[node, 1] + side)
    return np.int64(node)  # type: ignore[return-value]


_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


@njit(cache=True, nogil=True, error_model="numpy")
def _sample(
    context: Tokens,
    follows: Mask,
    features: Table,
    stages: Table,
    nodes: Table,
    sides: NDArray[np.uint8],
    leaves: Table,
    tokens: Tokens,
    weights: Table,
    terms: Table,
    effects: Table,
    vetoes: Table,
    odds: NDArray[np.uint8],
    firm: Mask,
    urn_starts: NDArray[np.int64],
    urns: Tokens,
    left_in_urn: NDArray[np.int64],
    seen: Tokens,
    memories: NDArray[np.int64],
    state: int,
    drawn: Tokens,
) -> None:
    """`seen` holds one row's features, each always within its slot, which makes every look-up safe."""
    own, width, end, eldest = context.shape[1], drawn.shape[1], len(seen), 0
    for row in range(len(drawn)):
        for column in range(own):
            token = context[row, column]
            seen[column] = token if 0 <= token < features[column, 0] else 0
        has_sibling = row > 0 and follows[row]
        seen[end - HAS_SIBLING], eldest = has_sibling, eldest if has_sibling else row
        for slot in range(width):
            seen[own + width + slot] = seen[own + slot] if has_sibling else 0

        for stage in range(width):
            slot, anchor, key = stages[stage, SLOT], stages[stage, ANCHOR], stages[stage, KEY]
            size, labels = features[own + slot, 0], features[own + slot, 1]
            if key != FORGET:
                key = seen[key] if key >= 0 else 0
                seen[end - USUAL], seen[end - RECALLED] = recall(memories, stage, row, eldest, key)
            for guide in range(GUIDES):
                total = 0
                for term in range(stages[stage, TERMS + guide], stages[stage, TERMS + guide + 1]):
                    total += effects[np.uint32(terms[term, 1] + seen[np.uint32(terms[term, 0])])]
                seen[end - FIRST_GUIDE + guide] = min(max(total >> GUIDE_BITS, 1), GUIDE_TOP)

            vetoed = len(vetoes) > 0 and vetoes[slot] >= 0
            veto = descend(nodes, sides, vetoes[slot], seen) if vetoed else -1
            anchored = anchor >= 0 and seen[anchor] > 0
            step_leaf = nodes[descend(nodes, sides, stages[stage, STEP_ROOT], seen), 1] if anchored else -1
            stepping, own_leaf, tries, best, best_odds = anchored, -1, 0, 0, -1
            while True:
                if not stepping and own_leaf < 0:
                    own_leaf = nodes[descend(nodes, sides, stages[stage, ROOT], seen), 1]
                leaf = step_leaf if stepping else own_leaf
                entry = leaves[leaf, 0]
                token = tokens[entry]
                if entry + 1 < leaves[leaf, 1]:
                    start = urn_starts[leaf]
                    if left_in_urn[leaf] == 0:  # refill with evenly spaced quantiles of the histogram
                        capacity = left_in_urn[leaf] = urn_starts[leaf + 1] - start
                        state += _GOLDEN
                        mass = 0
                        for other in range(entry, leaves[leaf, 1]):
                            mass += weights[other]
                        point, reached = _random(state) * mass >> 31, weights[entry] * capacity
                        for place in range(start, start + capacity):
                            while point >= reached:
                                entry += 1
                                reached += weights[entry] * capacity
                            urns[place] = tokens[entry]
                            point += mass
                    state += _GOLDEN
                    place = start + (_random(state) * left_in_urn[leaf] >> 31)
                    left_in_urn[leaf] -= 1
                    token = urns[place]
                    urns[place] = urns[start + left_in_urn[leaf]]

                if stepping:
                    stepping, base, step = False, seen[anchor], token
                    token += base - STAY
                    inside = base >= labels and max(labels, 1) <= token < size
                    if step == 0 or not (token == base or inside):
                        continue
                token = min(max(token, 0), size - 1)
                if not vetoed or firm[leaf]:
                    break
                chance, tries, state = odds[nodes[veto, 2] + token], tries + 1, state + _GOLDEN
                if _random(state) * CERTAIN >> 31 < chance:
                    break
                if chance > best_odds:
                    best, best_odds = token, chance
                if tries == TRIES:
                    if best_odds < UNFIT:
                        vetoed, own_leaf = False, nodes[veto, 1]
                        continue
                    token = best
                    break
                stepping = anchored

            drawn[row, slot] = seen[own + slot] = token
            if key != FORGET:
                remember(memories, stage, row, key, token, size, labels)
            before = seen[own + width + slot]
            seen[own + 2 * width + slot] = 2 + (token > before) - (token < before) if has_sibling else 0

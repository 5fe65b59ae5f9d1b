"""What a slot remembers of a family's earlier rows. Training and sampling run the same two steps.

The previous sibling alone forgets too fast: a visitor goes back to their usual device, and an order
repeats the price that it gave a product before.
"""

import numpy as np
from numba import njit

from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Tokens

# A memory has an entry for each token of the key: (row + 1) * MAX_TOKENS + the slot's token in that row.
USUAL_TOKEN, TOTAL, WEIGHT, MEMORY = range(MAX_TOKENS, MAX_TOKENS + 4)


@njit(inline="always")
def recall(memories: Ints, at: int, row: int, eldest: int, key: int) -> tuple[int, int]:
    """The usual and the recalled token, or 0. `eldest` is the first row of this family."""
    if row == eldest:
        memories[at, USUAL_TOKEN] = memories[at, TOTAL] = memories[at, WEIGHT] = 0
    entry = memories[at, key]
    return memories[at, USUAL_TOKEN], (entry % MAX_TOKENS) * (entry // MAX_TOKENS > eldest)


@njit(inline="always")
def remember(memories: Ints, at: int, row: int, key: int, token: int, size: int, labels: int) -> None:
    memories[at, key] = (row + 1) * MAX_TOKENS + token
    total, weight, usual = memories[at, TOTAL], memories[at, WEIGHT], memories[at, USUAL_TOKEN]
    if size - labels <= 1:  # Boyer and Moore's majority vote
        usual = token if weight == 0 else usual
        weight += 1 if token == usual else -1
    elif token >= labels:
        total, weight = total + token, weight + 1
        usual = int(total / weight + 0.5)
    memories[at, TOTAL], memories[at, WEIGHT], memories[at, USUAL_TOKEN] = total, weight, usual


def remembered(tokens: Tokens, keys: Tokens, follows: Mask, size: int, labels: int) -> Tokens:
    """Each row's usual and recalled token, as (rows, 2)."""
    found = np.empty((len(tokens), 2), np.int16)
    arrays = (np.require(array, requirements=("C", "A", "W")) for array in (tokens, keys, follows))
    _replay(*arrays, int(size), int(labels), np.zeros((1, MEMORY), np.int64), found)
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _replay(
    tokens: Tokens, keys: Tokens, follows: Mask, size: int, labels: int, memories: Ints, found: Tokens
) -> None:
    eldest = 0
    for row in range(len(tokens)):
        eldest = eldest if follows[row] else row
        found[row, 0], found[row, 1] = recall(memories, 0, row, eldest, keys[row])
        remember(memories, 0, row, keys[row], tokens[row], size, labels)

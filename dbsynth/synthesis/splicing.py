"""Splices draws of the same rows together, so that groups of rows come nearer to their aims."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from dbsynth.generators.validation import require
from dbsynth.tokens import MAX_TOKENS, Ints, Tokens

# What a term measures in each group: the mean score of its tokens, how many kinds there are, or how many
# rows repeat another's.
MEAN, KINDS, REPEATS = range(3)
ABSENT_COST = 1.0
# Rows of one group with the same tokens are counted in one cell of a hash table. With this many cells for
# each row, so few collide that the counts serve as they are.
CELLS_PER_ROW = 32

# The columns of a term's layout, which ends in its slots, and of a group's state.
KIND, CENTRES, SLOTS, FIRST_SLOT = range(4)
TOTAL, COUNT, COST, AIM, WEIGHT = range(5)
NONE, KEPT, FRESH = range(-1, 2)  # the draws
_SCATTER = 0x9E3779B97F4A7C15 - 2**64

Books = tuple[np.ndarray, ...]  # layouts, scores, centres, groups, state, cells


@dataclass(frozen=True)
class Term:
    """One thing that each group of rows should come to."""

    kind: int
    slots: tuple[int, ...]
    groups: Ints  # each row's, from 0
    aims: np.ndarray  # each group's, as a place among `centres` that counts from 1; NaN for none
    weights: np.ndarray
    centres: np.ndarray
    scores: np.ndarray | None = None  # of each token, for a mean


class Splicer:
    """Holds the best rows so far in `kept`, and what each group of them comes to."""

    def __init__(self, terms: Sequence[Term], kept: Tokens) -> None:
        layouts = np.zeros((len(terms), FIRST_SLOT + max(len(term.slots) for term in terms)), np.int64)
        scores, centres = np.full((2, len(terms), MAX_TOKENS), np.nan)
        groups, first = np.empty((len(terms), len(kept)), np.int32), 0
        state = np.zeros((sum(len(term.aims) for term in terms), WEIGHT + 1))
        for at, term in enumerate(terms):
            require(
                all(0 <= slot < kept.shape[1] for slot in term.slots), "summaries"
            )  # the kernel does not check
            layouts[at, : FIRST_SLOT + len(term.slots)] = (
                term.kind,
                len(term.centres),
                len(term.slots),
                *term.slots,
            )
            centres[at, : len(term.centres)] = term.centres
            if term.scores is not None:
                scores[at, : len(term.scores)] = term.scores
            groups[at], own = term.groups + first, state[first : first + len(term.aims)]
            own[:, AIM], own[:, WEIGHT], first = term.aims, term.weights, first + len(own)
        counted = len(kept) * sum(term.kind != MEAN for term in terms)
        cells = np.zeros(1 << (CELLS_PER_ROW * counted).bit_length(), np.int32)
        self._draws, self._books = np.stack([kept, kept]), (layouts, scores, centres, groups, state, cells)
        self.kept = self._draws[KEPT]
        _move(self._draws, NONE, KEPT, 0, len(kept), self._books)

    def splice(self, fresh: Tokens, edges: Ints, prices: np.ndarray) -> None:
        """Takes each stretch of `fresh`, from one edge to the next, that gains more than its price."""
        self._draws[FRESH] = fresh
        _splice(self._draws, edges, prices, self._books)


@njit(cache=True, nogil=True)
def _splice(draws: Tokens, edges: Ints, prices: np.ndarray, books: Books) -> None:
    kept, fresh = np.int64(KEPT), np.int64(FRESH)  # a constant would have `_move` compiled for it alone
    for stretch in range(len(edges) - 1):
        start, stop = edges[stretch], edges[stretch + 1]
        if _move(draws, kept, fresh, start, stop, books) < -prices[stretch]:
            for row in range(start, stop):
                for slot in range(draws.shape[2]):
                    draws[KEPT, row, slot] = draws[FRESH, row, slot]
        else:
            _move(draws, fresh, kept, start, stop, books)


@njit(cache=True, nogil=True, error_model="numpy")
def _move(draws: Tokens, old: Any, new: Any, start: int, stop: int, books: Books) -> float:
    """Counts a stretch of the `new` draw in place of the `old` one. Gives how much the cost rises."""
    layouts, scores, centres, groups, state, cells = books
    harm = 0.0
    for term in range(len(layouts)):
        kind, slots, slot = layouts[term, KIND], layouts[term, SLOTS], layouts[term, FIRST_SLOT]
        total = count = 0.0
        for row in range(start, stop):
            group = groups[term, row]
            if old == NONE or slots > 1 or draws[old, row, slot] != draws[new, row, slot]:
                for sign in range(1 if old == NONE else -1, 2, 2):
                    side = new if sign > 0 else old
                    if kind != MEAN:
                        cell = np.int64(group)
                        for at in range(FIRST_SLOT, FIRST_SLOT + slots):
                            cell = (cell * MAX_TOKENS + draws[side, row, layouts[term, at]]) * _SCATTER
                        cell = (cell >> 32) & (len(cells) - 1)
                        cells[cell] += sign
                        total, count = total + (cells[cell] > 0) - (cells[cell] > sign), count + sign
                    else:
                        score = scores[term, draws[side, row, slot] % MAX_TOKENS]
                        if not np.isnan(score):
                            total, count = total + sign * score, count + sign
            if (total or count or old == NONE) and (row + 1 == stop or groups[term, row + 1] != group):
                total, count = state[group, TOTAL] + total, state[group, COUNT] + count
                cost = _cost(kind, total, count, state[group, AIM], centres, term, layouts[term, CENTRES])
                harm += (cost - state[group, COST]) * state[group, WEIGHT]
                state[group, TOTAL], state[group, COUNT], state[group, COST] = total, count, cost
                total = count = 0.0
    return harm


@njit(cache=True, nogil=True, error_model="numpy")
def _cost(
    kind: int, total: float, count: float, aim: float, centres: np.ndarray, term: int, size: int
) -> float:
    if kind == REPEATS:
        return np.log1p(max(count - total, 0))
    if np.isnan(aim) or count == 0:
        return 0.0 if np.isnan(aim) else ABSENT_COST
    number = total / count if kind == MEAN else total
    if size == 1:
        place = 1 + (number - centres[term, 0]) / max(abs(centres[term, 0]) / 100, 1e-9)
    else:  # the search starts at the aim, and the places run on past both ends
        above = min(max(int(aim), 1), size - 1)
        while above > 1 and number < centres[term, above - 1]:
            above -= 1
        while above < size - 1 and number > centres[term, above]:
            above += 1
        below = centres[term, above - 1]
        place = above + (number - below) / (centres[term, above] - below)
    # A miss grows gently once it is wide, so that a hopeless measure does not drown the others.
    return np.log1p((3 * (place - aim) / max(size, 2)) ** 2)

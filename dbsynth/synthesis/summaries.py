"""Summaries: hidden columns of a parent that say what its children are like."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from dbsynth.tokens import Ints, Slot, Tokens

MOST_SUMMARIES = 6
LEAST_SHARE = 0.05  # of a column's variation that lies between families
PARENTS_PER_BIN, MOST_BINS = 10, 48


def summarise(
    owners: Ints, parents: int, tokens: Tokens, slots: Sequence[Slot], k: int
) -> Iterator[tuple[int, Slot, Tokens]]:
    """For the child slots that vary most between families: the slot, and the summary's slot and tokens."""
    tokens, owners = tokens[owners >= 0], owners[owners >= 0]
    if len(np.unique(owners)) < 2 * k:
        return
    shares = np.array([_between(owners, tokens[:, at], slot) for at, slot in enumerate(slots)])
    for at in np.argsort(-shares, kind="stable")[:MOST_SUMMARIES]:
        if shares[at] >= LEAST_SHARE:
            summary = _mean if _is_scalar(tokens[:, at], slots[at]) else _commonest
            yield int(at), *summary(owners, parents, tokens[:, at], slots[at], k)


def _is_scalar(tokens: Tokens, slot: Slot) -> bool:
    return slot.ordered or int(np.count_nonzero(np.bincount(tokens))) <= 2


def _ranks(tokens: Tokens, slot: Slot) -> np.ndarray:
    counts = np.bincount(tokens, minlength=slot.size)
    return ((np.cumsum(counts) - counts / 2) / len(tokens))[tokens]


def _between(owners: Ints, tokens: Tokens, slot: Slot) -> float:
    """How much more alike two siblings are than two strangers, from 0 to 1."""
    if tokens.min() == tokens.max():
        return 0.0
    sizes = np.bincount(owners).astype(float)
    if sizes.max() == 1:
        return 0.5  # an only child's summary is the child itself, which ties it to its sibling tables
    # Each family counts by its size, not by its pairs, so that one giant does not decide.
    weights = np.where(sizes > 1, 1 / np.maximum(sizes - 1, 1), 0)
    if _is_scalar(tokens, slot):
        ranks = _ranks(tokens, slot) - 0.5
        products = np.bincount(owners, ranks) ** 2 - np.bincount(owners, ranks**2)
        return float(products @ weights / sizes[sizes > 1].sum() / ranks.var())
    pairs, counts = np.unique(owners * slot.size + tokens, return_counts=True)
    alike = (counts * (counts - 1.0)) @ weights[pairs // slot.size] / sizes[sizes > 1].sum()
    chance = ((np.bincount(tokens) / len(tokens)) ** 2).sum()
    return float((alike - chance) / (1 - chance))


def _mean(owners: Ints, parents: int, tokens: Tokens, slot: Slot, k: int) -> tuple[Slot, Tokens]:
    sizes = np.bincount(owners, minlength=parents)
    means = (np.bincount(owners, _ranks(tokens, slot), parents)[sizes > 0] / sizes[sizes > 0]).round(9)
    bins = int(np.clip(len(means) // PARENTS_PER_BIN, min(len(means) // k, 8), MOST_BINS))
    edges = np.unique(np.quantile(means, np.arange(1, bins) / bins, method="nearest"))
    # Values that many families share exactly get a bin to themselves.
    spikes = [edge for edge in edges if (means == edge).sum() >= 2 * k]
    codes = 2 * np.searchsorted(edges, means) + np.isin(means, spikes)
    used, codes = np.unique(codes, return_inverse=True)
    summary = np.zeros(parents, np.int16)
    summary[sizes > 0] = codes + 1
    return Slot(len(used) + 1, 1), summary


def _commonest(owners: Ints, parents: int, tokens: Tokens, slot: Slot, k: int) -> tuple[Slot, Tokens]:
    pairs, counts = np.unique(owners * slot.size + tokens, return_counts=True)
    pairs = pairs[np.argsort(counts, kind="stable")]
    summary = np.zeros(parents, np.int16)
    summary[pairs // slot.size] = pairs % slot.size  # the last write wins
    return slot, summary

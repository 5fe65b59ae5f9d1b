"""Summaries: hidden columns of a parent that say what its children are like."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field

import numpy as np

from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

LEAST_SHARE = 0.05  # of a column's variation that lies between families
LARGE_FAMILY = 32  # rows
PARENTS_PER_BIN, FEWEST_BINS, MOST_BINS = 10, 8, 48


@stored
class Measure:
    """A number that a family's tokens in one slot come to: their mean score, or how many kinds there are."""

    slot: int  # of the child
    scores: np.ndarray | None  # per token, NaN where it has none; None to count distinct tokens
    summary: int = 0  # the parent's slot
    centres: np.ndarray = field(
        default_factory=lambda: np.empty(0)
    )  # the mean of each of the summary's tokens, from 1 up
    exact: tuple[int, ...] = ()  # the tokens that stand for one number alone

    def of(self, families: Ints, size: int, tokens: Tokens) -> np.ndarray:
        """One number for each of `size` families, NaN where there is none."""
        if self.scores is None:
            width = int(tokens.max(initial=0)) + 1
            kinds = np.bincount(np.unique(families * width + tokens) // width, minlength=size)
            return np.where(kinds > 0, kinds, np.nan)
        scores = self.scores[tokens]
        known = ~np.isnan(scores)
        counts = np.bincount(families, known, size)
        return np.bincount(families, np.where(known, scores, 0), size) / np.where(counts > 0, counts, np.nan)


def summarise(
    owners: Ints,
    parents: int,
    tokens: Tokens,
    slots: Sequence[Slot],
    values: Mapping[int, np.ndarray],
    k: int,
    faint: bool,
) -> Iterator[tuple[Slot, Tokens, Measure | None]]:
    """Summaries of the child slots in which families least resemble a random handful of rows.

    `values` gives what each token is worth, for the slots of numbers and times. With `faint`, large
    families get a summary of every slot.
    """
    tokens, owners = tokens[owners >= 0], owners[owners >= 0]
    sizes = np.bincount(owners)
    if np.count_nonzero(sizes) < 2 * k:
        return
    found: list[tuple[float, int, Measure | None]] = []
    for at, slot in enumerate(slots):
        column = np.ascontiguousarray(tokens[:, at])
        counts = np.bincount(column, minlength=slot.size)
        kinds = np.count_nonzero(counts)
        if kinds > 1 and (slot.ordered or kinds == 2):
            ranks = (np.cumsum(counts) - counts / 2) / len(column)
            scores = values[at] if at in values and kinds > 2 else ranks
            found.append(
                (_unusual(_alike_ranks(owners, sizes, ranks[column]), sizes), at, Measure(at, scores))
            )
        elif kinds > 1:
            interest = _unusual(_alike_labels(owners, sizes, column, counts), sizes)
            found += [(interest, at, None), *[(interest, at, Measure(at, None))] * int(sizes.max() > 1)]
    # Any mean over a large family is a trait of its parent, however little two siblings have in common.
    least = -np.inf if faint and are_large(sizes) else LEAST_SHARE
    for interest, at, measure in sorted(found, key=lambda entry: -entry[0]):
        if interest < least:
            break
        if measure is None:
            yield slots[at], _commonest(owners, parents, tokens[:, at], slots[at]), None
        else:
            summary, centres, exact = _binned(measure.of(owners, parents, tokens[:, at]), k)
            yield (
                Slot(len(centres) + 1, 1),
                summary,
                Measure(at, measure.scores, centres=centres, exact=exact),
            )


def are_large(sizes: Ints) -> bool:
    return bool(np.median(sizes[sizes > 0]) >= LARGE_FAMILY)


def _unusual(alike: float, sizes: Ints) -> float:
    """Siblings may be more alike than strangers, or less: every week has one Sunday."""
    if sizes.max() == 1:
        return 0.5  # an only child's summary is the child itself, which ties it to its sibling tables
    return max(alike, -alike * (np.average(sizes, weights=sizes) - 1) - 0.3)


def _pair_weights(sizes: Ints) -> np.ndarray:
    # Each family counts by its size, not by its pairs, so that one giant does not decide.
    return (sizes > 1) / np.maximum(sizes - 1, 1) / max(int(sizes[sizes > 1].sum()), 1)


def _alike_ranks(owners: Ints, sizes: Ints, ranks: np.ndarray) -> float:
    ranks = ranks - 0.5
    products = np.bincount(owners, ranks) ** 2 - np.bincount(owners, ranks**2)
    return float(products @ _pair_weights(sizes) / ranks.var())


def _alike_labels(owners: Ints, sizes: Ints, tokens: Tokens, totals: Ints) -> float:
    pairs, counts = np.unique(owners * len(totals) + tokens, return_counts=True)
    alike = (counts * (counts - 1.0)) @ _pair_weights(sizes)[pairs // len(totals)]
    chance = ((totals / len(tokens)) ** 2).sum()
    return float((alike - chance) / (1 - chance))


def _binned(numbers: np.ndarray, k: int) -> tuple[Tokens, np.ndarray, tuple[int, ...]]:
    """Quantile tokens of at least k families each, and their means. A common number gets one to itself."""
    summary, known = np.zeros(len(numbers), np.int16), ~np.isnan(numbers)
    _, inverse, counts = np.unique(numbers[known].astype(np.float32), return_inverse=True, return_counts=True)
    total = len(inverse)
    if total < k:
        return summary, np.empty(0), ()
    size = max(total / np.clip(total // PARENTS_PER_BIN, FEWEST_BINS, MOST_BINS), k)
    ends, cuts = np.cumsum(counts), [0]
    wanted = ends[np.searchsorted(ends, np.arange(size, total, size))]
    spikes = np.flatnonzero(counts >= max(size / 2, k)) if len(counts) > MOST_BINS else np.arange(len(counts))
    for cut in np.unique(np.r_[wanted, ends[spikes], (ends - counts)[spikes]]):
        cuts += [cut] * int(cut - cuts[-1] >= k and total - cut >= k)
    bins = np.searchsorted(cuts, ends, side="left") - 1
    codes, exact = bins[inverse], np.flatnonzero(np.bincount(bins) == 1) + 1
    summary[known] = codes + 1
    return summary, np.bincount(codes, numbers[known]) / np.bincount(codes), tuple(exact.tolist())


def _commonest(owners: Ints, parents: int, tokens: Tokens, slot: Slot) -> Tokens:
    pairs, counts = np.unique(owners * slot.size + tokens, return_counts=True)
    pairs = pairs[np.argsort(counts, kind="stable")]
    summary = np.zeros(parents, np.int16)
    summary[pairs // slot.size] = pairs % slot.size  # the last write wins
    return summary

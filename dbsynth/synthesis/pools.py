"""Matches children to parents by sorting both sides. No parents-by-children matrix is ever built."""

import numpy as np

from dbsynth.arrays import Hashes, run_starts
from dbsynth.tokens import ROW, Ints

SLICE = 1 << 20


class Pool:
    """The parents that a link may name, lined up by group and cluster, each as wide as its weight.

    A child may only take a parent of its own group. A group whose parents all weigh nothing is shared evenly.
    """

    def __init__(
        self, rows: Ints, groups: Hashes, clusters: Ints, weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        order = rng.permutation(len(rows))
        if np.ptp(groups) or np.ptp(clusters) if len(rows) else False:
            order = order[np.lexsort((clusters[order], groups[order]))]
        starts = np.flatnonzero(run_starts(groups[order]))
        self._rows, self._groups = rows[order], groups[order][starts]
        self._bounds = np.append(starts, len(rows))
        widths = weights[order].astype(float)
        if len(rows):
            widths += np.repeat(np.add.reduceat(widths, starts) == 0, np.diff(self._bounds))
        self._edges = np.append(0, np.cumsum(widths))

    def _find(self, groups: Hashes) -> np.ndarray:
        """Each child's group in this pool, or -1."""
        found: Ints = np.full(len(groups), -1, ROW)
        for start in range(0, len(groups) if len(self._groups) else 0, SLICE):
            some = groups[start : start + SLICE]
            at = np.searchsorted(self._groups, some).clip(max=len(self._groups) - 1)
            found[start : start + SLICE] = np.where(self._groups[at] == some, at, -1)
        return found

    def _at(self, group: Ints, fractions: np.ndarray) -> Ints:
        ends = self._edges[self._bounds]
        fractions *= np.diff(ends)[group]
        fractions += ends[group]
        at = np.searchsorted(self._edges[1:], fractions, side="right")
        return self._rows[np.minimum(at, self._bounds[1:][group] - 1, out=at)]

    def deal(self, groups: Hashes, clusters: np.ndarray, rng: np.random.Generator) -> Ints:
        """A parent for each child, or -1. Weights that add up to a group's children are met exactly."""
        group = self._find(groups)
        # Narrow integers and slices, so that a very long table needs little beyond its links.
        order: Ints = np.arange(len(group), dtype=ROW)[group >= 0]
        rng.shuffle(order)
        if len(self._groups) > 1 or clusters.any():
            width = int(clusters.max(initial=0)) + 1
            key = group[order].astype(np.min_scalar_type(len(self._groups) * width))
            key = key * width + clusters[order].astype(key.dtype)
            order = order[np.argsort(key, kind="stable")]
        group = group[order]
        children = np.diff(np.searchsorted(group, np.arange(len(self._groups) + 1, dtype=ROW)))
        shifts = np.cumsum(children) - children - rng.uniform(0.01, 0.99, len(children))
        parents: Ints = np.full(len(groups), -1, ROW)
        for start in range(0, len(order), SLICE):
            some = slice(start, start + SLICE)
            places = np.arange(start, start + len(order[some])) - shifts[group[some]]
            parents[order[some]] = self._at(group[some], places / children[group[some]])
        return parents

    def pick(self, groups: Hashes, rng: np.random.Generator, evenly: bool = False) -> Ints:
        """A parent for each child, or -1, drawn by weight or with every parent equally likely."""
        group = self._find(groups)
        parents, found = np.full(len(groups), -1), group >= 0
        if evenly:
            parents[found] = self._rows[
                rng.integers(self._bounds[group[found]], self._bounds[group[found] + 1])
            ]
        else:
            parents[found] = self._at(group[found], rng.random(found.sum()))
        return parents

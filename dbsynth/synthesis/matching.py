"""Finds parents for one link's rows, under its agreements and its unique keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dbsynth.arrays import Hashes, hash_rows, run_starts
from dbsynth.rules.agreements import Agreement
from dbsynth.rules.cells import World
from dbsynth.schema import Link
from dbsynth.synthesis.pools import Pool
from dbsynth.tokens import Ints, Mask, Tokens

SWAP_ROUNDS, TRADE_ROUNDS = 12, 60
UNWISHED = 0.02  # what a cluster that a row never drew is worth, against 1 for each time it drew one


def repeats(keys: Hashes) -> Mask:
    """The rows whose key an earlier row has."""
    repeated = np.zeros(len(keys), bool)
    ranked = np.sort(keys)
    # Few rows repeat, and sorting values is several times faster than sorting row numbers.
    shared = np.unique(ranked[1:][ranked[1:] == ranked[:-1]])
    if len(shared):
        rows = np.flatnonzero(shared[np.searchsorted(shared, keys).clip(max=len(shared) - 1)] == keys)
        rows = rows[np.argsort(keys[rows], kind="stable")]
        repeated[rows[~run_starts(keys[rows])]] = True
    return repeated


class Matcher:
    def __init__(
        self,
        world: World,
        link: Link,
        agreements: Sequence[Agreement],
        candidates: Ints,
        weights: np.ndarray,
        rng: np.random.Generator,
        clusters: Ints | None = None,
    ) -> None:
        self.world, self.link, self.rng = world, link, rng
        self.agreements = [agreement for agreement in agreements if agreement.link == link.name]
        self.candidates, self._weights = candidates, weights
        self._clusters = np.zeros(len(candidates), np.int64) if clusters is None else clusters
        self._theirs = [world.codes(link.parent, candidates, a.theirs) for a in self.agreements]
        self._pools: dict[tuple[int, ...], Pool] = {}

    def _pool(self, active: tuple[int, ...]) -> Pool:
        if active not in self._pools:
            groups = _combine([self._theirs[at] for at in active], len(self.candidates))
            self._pools[active] = Pool(self.candidates, groups, self._clusters, self._weights, self.rng)
        return self._pools[active]

    def _own(self, rows: Ints, ruled: bool = True) -> list[Hashes]:
        codes = (self.world.codes(self.link.child, rows, agreement.own) for agreement in self.agreements)
        return [own * np.uint64(ruled or a.declared) for own, a in zip(codes, self.agreements, strict=True)]

    def _match(self, rows: Ints, ruled: bool, choose: Callable[[Pool, Hashes, Ints | slice], Ints]) -> Ints:
        if not self.agreements:
            return choose(self._pool(()), np.broadcast_to(np.uint64(0), len(rows)), slice(None))
        own, parents = self._own(rows, ruled), np.full(len(rows), -1)
        # An agreement binds only the rows that have their own side of it.
        patterns = sum((codes != 0).astype(np.int64) << at for at, codes in enumerate(own))
        for pattern in np.unique(patterns):
            some, active = (
                np.flatnonzero(patterns == pattern),
                tuple(at for at in range(len(own)) if pattern >> at & 1),
            )
            parents[some] = choose(
                self._pool(active), _combine([own[at][some] for at in active], len(some)), some
            )
            # A parent that has no such ancestor disagrees with no one.
            some = some[parents[some] < 0]
            if len(some) and not any(self.agreements[at].declared for at in active):
                blank = _combine([np.zeros(len(some), np.uint64)] * len(active), len(some))
                parents[some] = self._pool(active).pick(blank, self.rng)
        return parents

    def deal(self, rows: Ints, clusters: np.ndarray | None = None) -> Ints:
        wanted = np.broadcast_to(np.int64(0), len(rows)) if clusters is None else clusters
        return self._match(rows, True, lambda pool, groups, some: pool.deal(groups, wanted[some], self.rng))

    def pick(self, rows: Ints, evenly: bool = False, ruled: bool = True) -> Ints:
        return self._match(rows, ruled, lambda pool, groups, _: pool.pick(groups, self.rng, evenly))

    def agrees(self, rows: Ints, parents: Ints) -> Mask:
        agreed = parents >= 0
        for own, agreement in zip(self._own(rows), self.agreements, strict=True):
            theirs = self.world.codes(self.link.parent, parents, agreement.theirs)
            agreed &= (own == theirs) | (own == 0) | ((theirs == 0) & (not agreement.declared))
        return agreed

    def trade(self, rows: Ints, parents: Ints, wishes: Tokens) -> None:
        """Let rows of one group swap parents, the likelier the better each then fits the clusters it drew.

        Dealing meets the parents' counts, but in a small group it leaves many rows with a cluster that they
        would never choose. Metropolis steps keep the counts and mend that.
        """
        some = np.flatnonzero(parents >= 0)
        groups = _combine(self._own(rows[some]), len(some))
        clusters = np.zeros(self.world.tables[self.link.parent].size, np.int64)
        clusters[self.candidates] = self._clusters

        def liking(who: Ints, whom: Ints) -> np.ndarray:
            return (wishes[who] == clusters[parents[whom], None]).sum(axis=1) + UNWISHED

        for _ in range(TRADE_ROUNDS):
            order = np.lexsort((self.rng.random(len(some)), groups))[self.rng.integers(2) :]
            left, right = order[:-1:2], order[1::2]
            together = groups[left] == groups[right]
            a, b = some[left[together]], some[right[together]]
            swap = self.rng.random(len(a)) * liking(a, a) * liking(b, b) < liking(a, b) * liking(b, a)
            parents[a[swap]], parents[b[swap]] = parents[b[swap]], parents[a[swap]]

    def untangle(self, parents: Ints, clashes: Callable[[Ints], Mask]) -> None:
        """Swap the parents of clashing rows with others' of their group, which keeps every parent's count."""
        bad = np.flatnonzero(clashes(parents))
        if not len(bad):
            return
        rows = np.flatnonzero(parents >= 0)
        groups = _combine(self._own(rows), len(rows))
        partners = Pool(rows, groups, np.zeros(len(rows), np.int64), np.ones(len(rows)), self.rng)
        for _ in range(SWAP_ROUNDS):
            others = partners.pick(_combine(self._own(bad), len(bad)), self.rng, evenly=True)
            free = ~repeats(others.astype(np.uint64)) & ~np.isin(others, bad)
            first, second = bad[free], others[free]
            parents[first], parents[second] = parents[second], parents[first]
            # A swap that spoils a sound row is taken back.
            undo = clashes(parents)[second]
            parents[first[undo]], parents[second[undo]] = parents[second[undo]], parents[first[undo]]
            bad = np.flatnonzero(clashes(parents))
            if not len(bad):
                return


def _combine(codes: Sequence[Hashes], size: int) -> Hashes:
    return hash_rows(codes) if codes else np.zeros(size, np.uint64)

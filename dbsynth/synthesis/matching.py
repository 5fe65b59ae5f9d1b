"""Finds parents for one link's rows, under its agreements and its unique keys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dbsynth.arrays import Hashes, hash_rows, run_starts
from dbsynth.rules.agreements import Agreement
from dbsynth.rules.cells import World
from dbsynth.schema import Link
from dbsynth.synthesis.pools import Pool
from dbsynth.tokens import ROW, Ints, Mask, Tokens

SWAP_ROUNDS, TRADE_ROUNDS = 12, 60
MOST_TRIES, TRIED_SWAPS, NEAREST_SWAP = 64, 2_000_000, 64  # of one row and of all, in a round; places away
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


@dataclass
class Clashes:
    """Where a key or a rule forbids a row to repeat another's links, or to name one parent twice."""

    rests: list[Hashes]  # for each unique key: every row's other links in it
    others: list[Ints]  # parents that the row's must differ from
    _taken: list[Hashes] = field(default_factory=list)

    def find(self, parents: Ints) -> Ints:
        """The rows that clash. `allows` then answers for this state."""
        keys = [hash_rows([rest, parents]) for rest in self.rests]
        clashing = np.any([*map(repeats, keys), *(other == parents for other in self.others)], axis=0)
        rows = np.flatnonzero(clashing & (parents >= 0))
        self._taken = [np.sort(key) for key in keys] if len(rows) else []
        return rows

    def allows(self, rows: Ints, parents: Ints) -> Mask:
        allowed = np.ones(len(rows), bool)
        for rest, taken in zip(self.rests, self._taken, strict=True):
            keys = hash_rows([rest[rows], parents])
            allowed &= taken[np.searchsorted(taken, keys).clip(max=len(taken) - 1)] != keys
        for other in self.others:
            allowed &= other[rows] != parents
        return allowed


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

    def deal(self, rows: Ints, clusters: np.ndarray | None = None, beneath: int = 0) -> Ints:
        """With `beneath`, a cluster is a leading digit times that, plus a lesser one matched apart."""
        wanted = np.broadcast_to(np.int64(0), len(rows)) if clusters is None else clusters
        parents = self._match(
            rows, True, lambda pool, groups, some: pool.deal(groups, wanted[some], self.rng)
        )
        if beneath > 1 and not self.agreements and parents.min(initial=0) >= 0:
            # A few rows too many for one leading digit shift all the rest, and by more than a lesser digit.
            order: Ints = np.arange(len(rows), dtype=ROW)
            self.rng.shuffle(order)
            got = self._cluster_of().astype(np.int16)[parents[order]]
            wished = got - got % beneath + wanted[order] % beneath
            parents[order[np.argsort(wished, kind="stable")]] = parents[order[np.argsort(got, kind="stable")]]
        return parents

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
        clusters = self._cluster_of()

        def liking(who: Ints, whom: Ints) -> np.ndarray:
            return (wishes[who] == clusters[parents[whom], None]).sum(axis=1) + UNWISHED

        for _ in range(TRADE_ROUNDS):
            order = np.lexsort((self.rng.random(len(some)), groups))[self.rng.integers(2) :]
            left, right = order[:-1:2], order[1::2]
            together = groups[left] == groups[right]
            a, b = some[left[together]], some[right[together]]
            swap = self.rng.random(len(a)) * liking(a, a) * liking(b, b) < liking(a, b) * liking(b, a)
            parents[a[swap]], parents[b[swap]] = parents[b[swap]], parents[a[swap]]

    def untangle(self, parents: Ints, clashes: Clashes) -> None:
        """Swap the parents of clashing rows with others' of their group, which keeps every parent's count.

        Partners are sought among parents of the same cluster first, and then ever further off.
        """
        bad = clashes.find(parents)
        if not len(bad):
            return
        line = self.rng.permutation(np.flatnonzero(parents >= 0))
        groups = _combine(self._own(line), len(line))
        if len(self.agreements) or self._clusters.any():
            order = np.lexsort((self._cluster_of()[parents[line]], groups))
            line, groups = line[order], groups[order]
        places: Ints = np.zeros(len(parents), ROW)
        places[line] = np.arange(len(line))
        for _ in range(SWAP_ROUNDS):
            at = places[bad]
            firsts, ends = (np.searchsorted(groups, groups[at], side) for side in ("left", "right"))
            partners, waiting = np.full(len(bad), -1), np.arange(len(bad))
            for turn in range(min(MOST_TRIES, TRIED_SWAPS // len(bad) + 1)):
                reach = np.minimum(ends - firsts, NEAREST_SWAP << min(turn, 30))[waiting]
                lows, highs = (
                    np.maximum(firsts[waiting], at[waiting] - reach),
                    np.minimum(ends[waiting], at[waiting] + reach),
                )
                rows, others = bad[waiting], line[self.rng.integers(lows, highs)]
                found = clashes.allows(rows, parents[others]) & clashes.allows(others, parents[rows])
                partners[waiting[found]], waiting = others[found], waiting[~found]
                if not len(waiting):
                    break
            free = (partners >= 0) & ~repeats(partners.astype(np.uint64))
            free &= ~np.isin(partners, bad[free])
            first, second = bad[free], partners[free]
            parents[first], parents[second] = parents[second], parents[first]
            bad = clashes.find(parents)
            if not len(bad) or not (partners >= 0).any():
                return

    def _cluster_of(self) -> Ints:
        clusters = np.zeros(self.world.tables[self.link.parent].size, np.int64)
        clusters[self.candidates] = self._clusters
        return clusters


def _combine(codes: Sequence[Hashes], size: int) -> Hashes:
    return hash_rows(codes) if codes else np.zeros(size, np.uint64)

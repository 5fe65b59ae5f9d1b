"""Gives every row of a table its parents, before its own columns are drawn."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from dbsynth.arrays import family_numbers, hash_rows, run_starts, stream
from dbsynth.generators.interface import Generator
from dbsynth.planning.producers import RULES_YIELD, Numbered, draw_shares
from dbsynth.rules.cells import Operand, Path, stand_in
from dbsynth.schema import Link, Use
from dbsynth.synthesis.choices import DEEPEST, favourite_tokens
from dbsynth.synthesis.context import Families, gather
from dbsynth.synthesis.matching import Clashes, Matcher
from dbsynth.synthesis.model import Choice, TableModel
from dbsynth.synthesis.run import Run
from dbsynth.synthesis.spool import SpoolRows
from dbsynth.tokens import ROW, Ints, Mask, Tokens

# Batches are cut by the table alone, never by --jobs, so that one seed gives the same rows anywhere.
BATCH_ROWS, BATCH_CELLS, BATCH_BYTES = 65_536, 4_000_000, 64 << 20
# Refusals after which a row tries parents of any weight, and then tries having or lacking a parent.
ANY_PARENT, ANY_PRESENCE = 3, 6
ANY_KEPT = 24  # a vocabulary's unused rows are a last resort, after the row's own values have strayed
ANY_OWNER = 16  # and then tries other families
# Tables up to this size draw each row's cluster this many times, to learn how well any parent would suit it.
TRADED_ROWS, WISHES = 50_000, 24


@dataclass(frozen=True)
class _Question:
    context: Tokens
    follows: Mask
    seed: tuple[int, str, int, int]


def _answer(generator: Generator, question: _Question) -> Tokens:
    return generator.sample(question.context, question.follows, stream(*question.seed))


class Linker:
    def __init__(self, run: Run, model: TableModel, size: int, cap: int) -> None:
        self.run, self.model, self.plan, self.name = run, model, model.plan, model.plan.name
        self.rng = stream(run.seed, self.name, "links")
        self.matchers: dict[str, Matcher] = {}
        self._nearest: Matcher | None = None  # in a forest: any row of an earlier level
        self.later: dict[Path, Ints] = {}  # by a list's link: how many rows follow each
        self.owner = self.plan.structure.link_for(Use.OWNER)
        self.tree = self.plan.structure.link_for(Use.TREE)
        owners = self._owners(self.owner, size, cap) if self.owner else np.full(size, -1)
        self.rows = run.tables[self.name] = SpoolRows(run.spool, len(owners), len(model.layout.slots))
        self.size = len(owners)
        if self.owner:
            self.rows.parents[self.owner.name] = owners
            self._pin(self.owner)
        # A link that the target has gained since the model was made has no choice: every row has a parent.
        late = (link.name for link in self.plan.structure.links if link.use == Use.LATE)
        self.rows.parents |= {name: np.zeros(self.size, np.int64) for name in late}
        self.families = Families.of(~run_starts(owners) & (owners >= 0))
        self.tokens = np.zeros((self.size, len(model.choices)), np.int16)
        for at, choice in enumerate(model.choices):
            self._choose(at, choice)
        if self.plan.grouped_by and not model.pins:
            self._sort_into_families()
        for path in {o.path for producer in self.plan.producers for o in producer.operands}:
            for link in (link for link in self.plan.structure.links if path == (stand_in(link.name),)):
                self.rows.parents[path[0]] = np.zeros(self.size, np.int64)
                self._stand_in(link, np.arange(self.size))

    def _owners(self, link: Link, size: int, cap: int) -> Ints:
        parents = self.run.candidates(link)
        parents = parents[self._can_have_children(link, parents)]
        ownerless = round(size * self.model.ownerless) if len(parents) else size * link.optional
        least = int(self.run.needs_child(link) and size - ownerless >= len(parents))
        counts = self.run.deal(link, parents, size - ownerless, least, cap, self.rng)
        if link.optional:  # the rows that a unique key leaves no parent for
            ownerless = max(ownerless, size - int(counts.sum()))
        return np.repeat(np.append(parents, -1).astype(ROW), np.append(counts, ownerless))

    def _can_have_children(self, owner: Link, parents: Ints) -> Mask:
        """A garage with no mechanic can have no job."""
        able, required = (
            np.ones(len(parents), bool),
            {k.name: k for k in self.plan.structure.links if not k.optional},
        )
        for agreement in self.plan.agreements:
            link = required.get(agreement.link)
            if link and link.use in (Use.OTHER, Use.KEPT) and agreement.own.path[:1] == (owner.name,):
                own = self.run.codes(
                    owner.parent, parents, Operand(agreement.own.path[1:], agreement.own.column)
                )
                theirs = self.run.codes(link.parent, self.run.candidates(link), agreement.theirs)
                narrower = able & (np.isin(own, theirs) | (own == 0))
                able = narrower if narrower.any() else able
        return able

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[slice]:
        """Runs of whole families. Only a family several batches long is cut."""
        stop = self.size if stop is None else stop
        step = (
            min(
                BATCH_ROWS,
                BATCH_CELLS // max(len(self.plan.producers), 1),
                BATCH_BYTES // max(self.model.row_bytes, 1),
            )
            or 1
        )
        while start < stop:
            end = min(start + step, stop)
            if end < stop and (position := int(self.families.positions[end])):
                rest = int(self.families.sizes[end]) - position
                end += rest if rest <= 3 * step else 0
            yield slice(start, end)
            start = end

    def levels(self) -> Iterator[tuple[int, int]]:
        """Stretches of rows that need the ones before them in the spool: a forest's levels, or all rows."""
        if not self.tree:
            yield 0, self.size
            return
        edges = [*np.flatnonzero(run_starts(self.tokens[:, 0])).tolist(), self.size]
        for at in range(len(edges) - 1):
            if at:
                self._grow(self.tree, edges[at - 1], edges[at], edges[at + 1])
            yield edges[at], edges[at + 1]

    def _draw(self, at: int, choice: Choice, turn: int = 0) -> Tokens:
        """Each row's token and, where the clusters are fine, the token of the parent it wishes for."""
        shares = self.model.layout.shares[choice.block][0]
        if choice.generator is None or not self.size:
            return draw_shares(shares, self.size, self.rng, choice.nullable)[:, None]

        def ask(rows: slice) -> _Question:
            numbers, families = np.arange(rows.start, rows.stop), self.families[rows]
            context = gather(self.run, self.name, numbers, families, self.model.features[: choice.features])
            context = np.concatenate([context, self.tokens[rows, :at]], axis=1)
            return _Question(context, families.follows, (self.run.seed, choice.block, rows.start, turn))

        tokens = np.concatenate(
            list(self.run.workers.map(_answer, choice.generator, map(ask, self.batches())))
        )
        if not choice.nullable or choice.links[0].use == Use.TREE:
            lacking = tokens[:, 0] == 0
            tokens[lacking, 0] = draw_shares(shares, int(lacking.sum()), self.rng, nothing=False)
        return tokens

    def _choose(self, at: int, choice: Choice) -> None:
        drawn = self._draw(at, choice)
        tokens = self.tokens[:, at] = drawn[:, 0]
        for arm, link in enumerate(choice.links, 1):
            parents = self.rows.parents[link.name] = np.full(self.size, -1, ROW)
            rows: Ints = np.arange(self.size, dtype=ROW)[tokens == arm if link.when else tokens > 0]
            if link.use == Use.TREE:
                self._sort_by_depth(choice)
            elif link.use == Use.LATE:
                parents[rows] = 0
            else:
                matched = self._match(choice, link, rows, drawn[rows])
                if choice.clusters and self.matchers[link.name].agreements and self.size <= TRADED_ROWS:
                    wishes = np.stack(
                        [self._draw(at, choice, turn)[rows, 0] - 1 for turn in range(WISHES)], axis=1
                    )
                    self.matchers[link.name].trade(rows, matched, wishes)
                parents[rows] = matched
                if clashes := self._clashes(link):
                    self.matchers[link.name].untangle(parents, clashes)
                self._pin(link)
        for some in self.batches():
            self._record(at, choice, np.arange(some.start, some.stop))

    def _pin(self, link: Link) -> None:
        if self.model.pins and link.name in self.model.pins.parents and link.parent not in self.run.existing:
            pinned = self.model.pins.parents[link.name][: self.size]
            self.rows.parents[link.name][: len(pinned)][pinned >= 0] = pinned[pinned >= 0]

    def _sort_by_depth(self, choice: Choice) -> None:
        if choice.listed and not self.model.pins:
            self.tokens[:, 0] = np.minimum(self.families.positions, DEEPEST) + 1
            order = np.argsort(self.families.positions, kind="stable")
            self.later[choice.links[0].name,] = (self.families.sizes - self.families.positions - 1)[order]
            self._reorder(order, np.zeros(self.size, bool))
            return
        self.tokens[: self.model.pins.size if self.model.pins else 0, 0] = 1
        order = np.argsort(self.tokens[:, 0], kind="stable")
        # The drawn depths only rank the rows. The levels get the source's shares, and one root stays one.
        shares = self.model.layout.shares[self.model.choices[0].block][0]
        ends = np.rint(np.cumsum(shares[1:]) / shares[1:].sum() * self.size).clip(1)
        ends[0] = 1 if round(shares[1] * self.plan.rows) == 1 and ends[0] < self.size else ends[0]
        self.tokens[order, 0] = np.searchsorted(ends[:-1], np.arange(self.size), side="right") + 1
        self._reorder(order, np.zeros(self.size, bool))

    def _sort_into_families(self) -> None:
        families = family_numbers([self.rows.parents[link] for link in self.plan.grouped_by])
        order = np.argsort(families, kind="stable")
        self._reorder(order, ~run_starts(families[order]) & (families[order] >= 0))

    def _reorder(self, order: Ints, follows: Mask) -> None:
        self.tokens = self.tokens[order]
        self.rows.parents = {link: parents[order] for link, parents in self.rows.parents.items()}
        self.families = Families.of(follows)

    def _match(self, choice: Choice, link: Link, rows: Ints, wishes: Tokens) -> Ints:
        candidates = self.run.candidates(link)
        if choice.favourites is not None:
            return self._match_kept(choice, link, rows, wishes[:, 0], candidates)
        weights = self.run.deal(link, candidates, len(rows), 0, self.run.most_children(link), self.rng)
        clusters = (
            choice.clusters.places(self.run.tables[link.parent].tokens(candidates))
            if choice.clusters
            else None
        )
        matcher = self.matchers[link.name] = Matcher(
            self.run, link, self.plan.agreements, candidates, weights, self.rng, clusters
        )
        if not choice.clusters:
            return matcher.deal(rows)
        return matcher.deal(rows, choice.clusters.wished_places(wishes), choice.clusters.beneath)

    def _match_kept(self, choice: Choice, link: Link, rows: Ints, tokens: Tokens, candidates: Ints) -> Ints:
        favourites, shares = choice.favourites, self.model.layout.shares[choice.block][0]
        assert favourites is not None
        theirs = favourite_tokens(favourites, candidates)
        weights = shares[theirs] / np.bincount(theirs)[theirs]
        matcher = self.matchers[link.name] = Matcher(
            self.run, link, self.plan.agreements, candidates, weights, self.rng
        )
        parents = np.append([-1, -1], np.where(np.isin(favourites, candidates), favourites, -1))[tokens]
        if len(rare := candidates[theirs == 1]) and choice.others:
            total, most = (
                int((tokens == 1).sum()),
                max(self.run.most_children(link), -(-len(rows) // len(rare))),
            )
            counts = choice.others.deal(np.zeros(len(rare), np.int64), total, 0, most, self.rng)
            parents[tokens == 1] = self.rng.permutation(np.repeat(rare, counts))
        wrong = ~matcher.agrees(rows, parents)
        parents[wrong] = matcher.pick(rows[wrong])
        return parents

    def _clashes(self, link: Link) -> Clashes | None:
        filled = [k for k in self.plan.structure.links if k.name in self.rows.parents and k.use != Use.LATE]
        keys = [key for key in self.run.link_keys(self.name, filled) if link in key and len(key) > 1]
        rests = [hash_rows([self.rows.parents[k.name] for k in key if k != link]) for key in keys]
        others = [self.rows.parents[rule.earlier] for rule in self.plan.distincts if rule.link == link.name]
        return Clashes(rests, others) if keys or others else None

    def _record(self, at: int, choice: Choice, rows: Ints) -> None:
        """Make the choice's token say which parent the row got, since its own columns are drawn by it."""
        link, parents = choice.links[0], self.rows.parents[choice.links[0].name][rows]
        if link.when:
            arms = [self.rows.parents[arm.name][rows] >= 0 for arm in choice.links]
            self.tokens[rows, at] = np.select(arms, range(1, len(arms) + 1), 0)
        elif choice.favourites is not None:
            self.tokens[rows, at] = favourite_tokens(choice.favourites, parents)
        elif choice.clusters:
            theirs = self.run.tables[link.parent]
            self.tokens[rows, at] = (choice.clusters.of(theirs.tokens(parents)) + 1) * (parents >= 0)
        elif link.use != Use.TREE:
            self.tokens[rows, at] = parents >= 0

    def _stand_in(self, link: Link, rows: Ints) -> None:
        if stand_in(link.name) in self.rows.parents and link.name in self.matchers:
            parents = self.rows.parents[link.name][rows]
            anyone = self.matchers[link.name].pick(rows, evenly=True, ruled=False)
            self.rows.parents[stand_in(link.name)][rows] = np.where(parents < 0, anyone, parents)

    def _grow(self, link: Link, above: int, start: int, stop: int) -> None:
        """Hang one level of the forest under the level above, or failing that any earlier row."""
        earlier, rows = self.run.candidates(link, start), np.arange(start, stop)
        level = earlier[earlier >= above]
        weights = self.run.counts(link).weights(self.run.count_ranks(link, level), self.rng, stop - start)
        self.matchers[link.name] = Matcher(self.run, link, self.plan.agreements, level, weights, self.rng)
        self._nearest = Matcher(
            self.run, link, self.plan.agreements, earlier, np.ones(len(earlier)), self.rng
        )
        parents = self.matchers[link.name].deal(rows)
        parents[parents < 0] = self._nearest.pick(rows[parents < 0])
        self.rows.parents[link.name][rows] = parents

    def unlinked(self, rows: Ints, attempt: int) -> Iterator[tuple[Link, Mask]]:
        """The rows that lack a parent they must have, or name one that a rule forbids."""
        links = {link.name: link for link in self.plan.structure.links}
        for rule in self.plan.distincts if attempt < RULES_YIELD else ():
            parents = self.rows.parents[rule.link][rows]
            yield links[rule.link], (parents == self.rows.parents[rule.earlier][rows]) & (parents >= 0)
        for choice in self.model.choices:
            if not choice.nullable and choice.links[0].use != Use.TREE:
                yield (
                    choice.links[0],
                    np.all([self.rows.parents[k.name][rows] < 0 for k in choice.links], axis=0),
                )

    def relink(self, rows: Ints, columns: Collection[str], attempt: int) -> None:
        """Choose again the parents that `columns` name, and those restricted by them."""
        changed: set[str] = set()
        if self.owner and attempt >= ANY_OWNER and set(self.owner.columns) & set(columns):
            changed |= self._move(self.owner, rows, attempt)
        # A forest's link is restricted by the others, so it goes last.
        for at, choice in sorted(
            enumerate(self.model.choices), key=lambda pair: pair[1].links[0].use == Use.TREE
        ):
            names = {link.name for link in choice.links}
            follows = any(
                a.link in names and changed.intersection(a.own.path[:1]) for a in self.plan.agreements
            )
            if follows or any(column in columns for link in choice.links for column in link.columns):
                changed |= names
                self._rechoose(at, choice, rows, attempt)

    def _move(self, owner: Link, rows: Ints, attempt: int) -> set[str]:
        """Let rows leave their family, unless something counts on its members or has forgotten their keys."""
        numbered = any(isinstance(producer, Numbered) for producer in self.plan.producers)
        if numbered or self.run.needs_child(owner) or self.model.pins or len(list(self.batches())) > 1:
            return set()
        parents, candidates = self.rows.parents[owner.name], self.run.candidates(owner)
        before, parents[rows] = parents[rows], -1
        found = self._spare(
            Matcher(self.run, owner, (), candidates, np.ones(len(candidates)), self.rng), rows, attempt
        )
        alone = (self.rng.random(len(rows)) < 0.25) & owner.optional
        parents[rows] = np.where(alone, -1, np.where(found < 0, before, found))
        self._stand_in(owner, rows)
        return {owner.name}

    def _rechoose(self, at: int, choice: Choice, rows: Ints, attempt: int) -> None:
        tokens, shares = self.tokens[rows, at], self.model.layout.shares[choice.block][0]
        fresh = draw_shares(shares, len(rows), self.rng, nothing=False)
        if attempt >= ANY_PRESENCE:
            tokens = fresh * (self.rng.random(len(rows)) < (0.5 if choice.nullable else 1))
        elif not choice.nullable:
            tokens = np.where(tokens == 0, fresh, tokens)
        for arm, link in enumerate(choice.links, 1):
            parents, some = self.rows.parents[link.name], rows[tokens == arm if link.when else tokens > 0]
            parents[rows] = -1
            matcher = self._nearest if link.use == Use.TREE else self.matchers.get(link.name)
            if link.use == Use.LATE:
                parents[some] = 0
            elif matcher:
                parents[some] = self._spare(matcher, some, attempt)
            self._stand_in(link, rows)
        self._record(at, choice, rows)

    def _spare(self, matcher: Matcher, rows: Ints, attempt: int) -> Ints:
        link = matcher.link
        if self.run.most_children(link) == 1:
            free = np.setdiff1d(matcher.candidates, self.rows.parents[link.name])
            return Matcher(self.run, link, matcher.agreements, free, np.ones(len(free)), self.rng).deal(rows)
        # A key of links alone has no values that could stray instead.
        bound = any(link in key for key in self.run.link_keys(self.name, self.plan.structure.links))
        patience = ANY_KEPT if link.use == Use.KEPT and not bound else ANY_PARENT
        return matcher.pick(rows, evenly=attempt >= patience, ruled=attempt < RULES_YIELD)

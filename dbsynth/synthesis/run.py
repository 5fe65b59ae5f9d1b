"""What the passes of one sampling run share: the spool so far, and what the target's keys allow."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dbsynth.arrays import present
from dbsynth.rules.cells import World
from dbsynth.schema import Kind, Link, Schema, Unique, Use
from dbsynth.synthesis.counts import Counts
from dbsynth.synthesis.join_shares import MOST_PARENTS
from dbsynth.synthesis.model import Model, count_block
from dbsynth.synthesis.spool import Spool, SpoolRows
from dbsynth.tokens import MAX_TOKENS, Ints
from dbsynth.workers import Workers

UNLIMITED = 2**40


class Run(World):
    tables: dict[str, SpoolRows]

    def __init__(self, model: Model, target: Schema, seed: int, workers: Workers) -> None:
        super().__init__(model.structure, {})
        self.model, self.target, self.seed, self.workers = model, target, seed, workers
        # The target's constraints, over the model's columns: one that the target has dropped is still drawn.
        self.schema = Schema(target.dialect, dict(model.schema.tables))
        for name in model.tables.keys() & target.tables.keys():
            columns = model.schema.tables[name].by_name | target.tables[name].by_name
            self.schema.tables[name] = replace(target.tables[name], columns=tuple(columns.values()))
        self.spool = Spool()
        self.existing: dict[str, pa.Table] = {}  # rows that the target already holds
        self.notes: list[str] = []

    def uniques(self, table: str) -> tuple[Unique, ...]:
        return (*self.schema.tables[table].uniques, *self.model.tables[table].plan.implied)

    def candidates(self, link: Link, before: int | None = None) -> Ints:
        """The rows that a link may name: those that will be loaded, and have the key."""
        rows, table = self.tables[link.parent], self.schema.tables[link.parent]
        found = np.flatnonzero(rows.alive[:before])
        subtypes = self.model.tables[link.parent].plan.subtypes
        for rival in subtypes.links if subtypes and link in subtypes.links else ():
            if rival != link and rival.child in self.tables:
                found = np.setdiff1d(found, self.tables[rival.child].parents[rival.name])
        for column in link.parent_columns:
            if table.by_name[column].nullable:
                found = found[present(rows.take(column, found))]
        return found

    def counts(self, link: Link) -> Counts:
        return self.model.tables[link.child].counts.get(link.name) or Counts.guessed()

    def deal(
        self, link: Link, parents: Ints, total: int, least: int, most: int, rng: np.random.Generator
    ) -> Ints:
        """How many of `total` children each of the parents gets."""
        profile, ranks = self.counts(link), self.count_ranks(link, parents)
        counts = profile.deal(ranks, total, least, most, rng)
        if profile.joined and len(parents) <= MOST_PARENTS:
            profile.joined.apply(counts, self.tables[link.parent].tokens(parents), ranks, rng)
        return counts

    def count_ranks(self, link: Link, parents: Ints) -> Ints:
        """For each parent, a number that is higher the more children it should have."""
        span = self.model.tables[link.parent].layout.spans.get(count_block(link.name))
        ranks = self._slot(link.parent, parents, span.start) if span else np.zeros(len(parents), np.int64)
        levels = self.counts(link).levels
        return ranks if levels is None else ranks + MAX_TOKENS * levels[self._slot(link.parent, parents, 0)]

    def _slot(self, table: str, rows: Ints, slot: int) -> Ints:
        parts = np.array_split(rows, len(rows) // 100_000 + 1)
        return np.concatenate([self.tables[table].tokens(part)[:, slot].astype(np.int64) for part in parts])

    def needs_child(self, link: Link) -> bool:
        """Whether every parent must point back at one of its own children."""
        parent = self.model.tables[link.parent].plan
        required = {k.name for k in parent.structure.links if k.use == Use.LATE and not k.optional}
        return any(
            a.link in required and (a.own.path, a.theirs.path) == ((), (link.name,))
            for a in parent.agreements
        )

    def link_keys(self, table: str, links: Sequence[Link]) -> Iterator[list[Link]]:
        """The unique keys that consist of `links` alone."""
        for unique in (*self.uniques(table), *self.model.tables[table].plan.found_keys):
            inside = [link for link in links if set(link.columns) <= set(unique.columns) and not link.when]
            if not (unique.where or unique.overlaps) and {c for k in inside for c in k.columns} == set(
                unique.columns
            ):
                yield inside

    def capacities(self, table: str, given: Link | None = None) -> Iterator[tuple[int, Unique]]:
        """The most rows that each unique key has room for, in all or under one parent."""
        plan, columns = self.model.tables[table].plan, self.schema.tables[table].by_name
        for unique in self.uniques(table):
            rest = set(unique.columns) - set(given.columns if given else ())
            if (
                unique.where
                or unique.overlaps
                or unique.expressions
                or (given and rest == set(unique.columns))
            ):
                continue
            if given and not set(given.columns) <= set(unique.columns):
                continue
            if not unique.nulls_equal and any(columns[column].nullable for column in rest):
                continue
            sizes = []
            for link in plan.structure.links:
                usable = link.parent in self.tables and link.parent != table and not link.optional
                if usable and set(link.columns) <= set(unique.columns) and rest.intersection(link.columns):
                    sizes.append(len(self.candidates(link)))
                    rest -= set(link.columns)
            for name in rest:
                allowed, kind = getattr(plan.limits.get(name), "allowed", None), columns[name].type
                finite = allowed or (
                    kind.labels if kind.kind == Kind.ENUM else "01" * (kind.kind == Kind.BOOLEAN)
                )
                sizes.append(len(finite) + columns[name].nullable if finite else UNLIMITED)
            yield min(math.prod(sizes), UNLIMITED), unique

    def most_children(self, link: Link) -> int:
        return min((room for room, _ in self.capacities(link.child, link)), default=UNLIMITED)

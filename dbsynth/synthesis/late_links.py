"""Fills the links that had to wait for their parents, under the constraints that read their columns."""

from collections import Counter

import numpy as np
import pyarrow as pa

from dbsynth.arrays import stream
from dbsynth.errors import ConstraintError
from dbsynth.rules.cells import TableCells, stand_in
from dbsynth.schema import Link, Role
from dbsynth.synthesis.choices import may_lack_parent
from dbsynth.synthesis.links import BATCH_ROWS
from dbsynth.synthesis.matching import Matcher
from dbsynth.synthesis.model import TableModel
from dbsynth.synthesis.referee import Referee
from dbsynth.synthesis.run import Run
from dbsynth.tokens import Ints, Mask

REPICKS = 40
# Refusals after which a row tries having or lacking a parent, and then stops minding discovered rules.
ANY_PRESENCE, UNRULED = 12, 20
MOST_LOST = 0.1  # of a table, or two rows; more means that a constraint cannot be met


class LateLink:
    def __init__(self, run: Run, table: TableModel, link: Link) -> None:
        self.run, self.link, self.spooled = run, link, run.tables[link.child]
        self.rng = stream(run.seed, link.name, "late")
        self.rows, candidates = np.flatnonzero(self.spooled.parents[link.name] >= 0), run.candidates(link)
        ranks = run.count_ranks(link, candidates)
        weights = run.counts(link).deal(ranks, len(self.rows), 0, run.most_children(link), self.rng)
        self.matcher = Matcher(run, link, table.plan.agreements, candidates, weights, self.rng)
        self.nullable = may_lack_parent(table.plan.table, link)
        # An arm of a polymorphic key leaves alone the rows that chose another arm.
        self.served = (self.spooled.parents[link.name] >= 0) | (link.when is None)
        self.loops = link.parent != link.child or any(c.loops for c in table.choices if link in c.links)
        self.root = next((rule for rule in table.plan.roots if rule.link == link.name), None)

    def fill(self) -> None:
        if self.root:
            roots = self.root.parents(TableCells(self.run, self.link.child))
            if np.isin(roots[roots >= 0], self.matcher.candidates).all():  # a root's key may be NULL
                self.spooled.parents[self.link.name] = roots
                return
        rows, matcher = self.rows, self.matcher
        parents = matcher.deal(rows)
        for attempt in range(REPICKS + 1):
            looping = (parents >= rows) & (not self.loops)
            bad = looping | ((parents < 0) & (not self.nullable))
            if not bad.any() or attempt == REPICKS:
                break
            ruled = self.nullable or attempt < UNRULED
            parents[bad] = matcher.pick(rows[bad], evenly=attempt > 2, ruled=ruled)
        if self.nullable:
            parents[looping] = -1
        elif looping.any():  # only then are the rows also rows of the parent table
            # The first rows are their own parents, where they have the key to be.
            looping &= np.isin(rows, matcher.candidates) & matcher.agrees(rows, rows)
            parents[looping] = rows[looping]
        if stand_in(self.link.name) in self.spooled.parents:
            anyone = matcher.pick(np.arange(self.spooled.size), evenly=True, ruled=False)
            self.spooled.parents[stand_in(self.link.name)] = anyone
        self._set(rows, parents)

    def realign(self, rows: Ints) -> None:
        """Follow the columns that this link shares with another, which has changed."""
        if any(agreement.declared for agreement in self.matcher.agreements):
            rows = rows[self.served[rows]]
            parents = self.spooled.parents[self.link.name][rows]
            rows = rows[~self.matcher.agrees(rows, parents) & ((parents >= 0) | (not self.nullable))]
            self._set(rows, self.matcher.pick(rows, evenly=True, ruled=False))

    def lacking(self, rows: Ints) -> Mask:
        return (self.spooled.parents[self.link.name][rows] < 0) & self.served[rows] & (not self.nullable)

    def repick(self, rows: Ints, attempt: int) -> None:
        """Try other parents for rows that a constraint refused."""
        rows = rows[self.served[rows]]
        matcher, before = self.matcher, self.spooled.parents[self.link.name]
        if self.run.most_children(self.link) == 1:
            free = np.setdiff1d(matcher.candidates, np.delete(before, rows))
            matcher = Matcher(self.run, self.link, matcher.agreements, free, np.ones(len(free)), self.rng)
            parents = matcher.deal(rows)
        else:
            parents = matcher.pick(rows, evenly=attempt > 2, ruled=attempt < UNRULED)
        keeps = parents < 0
        if not self.loops and attempt < UNRULED:
            keeps |= parents >= rows
        if self.nullable and attempt >= ANY_PRESENCE and not self.link.when:
            parents[keeps | (self.rng.random(len(rows)) < 0.5)] = -1
        else:
            parents = np.where(keeps | ((before[rows] < 0) & self.nullable), before[rows], parents)
        self._set(rows, parents)

    def _set(self, rows: Ints, parents: Ints) -> None:
        self.spooled.parents[self.link.name][rows] = parents
        if stand_in(self.link.name) in self.spooled.parents:
            self.spooled.parents[stand_in(self.link.name)][rows[parents >= 0]] = parents[parents >= 0]


def refused_rows(run: Run, table: str, referee: Referee, rows: Ints) -> dict[str, tuple[set[str], Ints]]:
    """For each constraint that some of these spooled rows break, its columns and those rows."""
    found: dict[str, tuple[set[str], Ints]] = {}
    columns = [column.name for column in run.model.tables[table].plan.table.loaded]
    for some in np.array_split(rows, len(rows) // BATCH_ROWS + 1):
        values = pa.table({column: run.tables[table].take(column, some) for column in columns})
        for fault, at in referee.faults(values, np.zeros(len(some), bool), False).items():
            earlier = found[fault.name][1] if fault.name in found else rows[:0]
            found[fault.name] = set(fault.columns), np.append(earlier, some[at])
    return found


def leave_out(run: Run, table: str, rows: Ints, constraint: str, unfilled: set[str]) -> None:
    """Drop rows that found no parent to meet a constraint, and the rows that name them."""
    waiting, lost = [(table, rows)], Counter[str]()
    for name, gone in waiting:
        gone = gone[run.tables[name].alive[gone]]
        lost[name] += len(gone)
        run.tables[name].drop(gone)
        for link in (link for link in run.structure.incoming(name) if link.name not in unfilled):
            named = np.flatnonzero(np.isin(run.tables[link.child].parents.get(link.name, []), gone))
            waiting += [(link.child, named)] if len(named) else []
    for name, count in lost.items():
        kept = run.structure.tables[name].role == Role.KEEP
        if kept or count > max(2, MOST_LOST * run.tables[name].size):
            raise ConstraintError(
                f'{len(rows):,} rows of "{table}" have no parent left that meets {constraint}.\n'
                f"Give their parents more rows with --rows TABLE=N, or pass a smaller --rows {table}=N."
            )
        run.notes.append(f'"{name}" lacks {count:,} rows for want of a parent that meets {constraint}.')

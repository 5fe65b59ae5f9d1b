"""The passes that need every table in the spool: late links, aggregates, and what is derived from them."""

from __future__ import annotations

import numpy as np
import pyarrow.compute as pc

from dbsynth.arrays import hash_rows, stream
from dbsynth.errors import ConstraintError
from dbsynth.planning.producers import Derived, Kept, Tallied
from dbsynth.rules.cells import Operand, TableCells, stand_in
from dbsynth.schema import Link, Use
from dbsynth.synthesis.choices import may_lack_parent
from dbsynth.synthesis.matching import Matcher, repeats
from dbsynth.synthesis.model import TableModel
from dbsynth.synthesis.run import Run
from dbsynth.tokens import Ints, Mask

REPICKS = 40


def finish(run: Run) -> None:
    tables = [
        table
        for name, table in run.model.tables.items()
        if name not in run.existing and run.tables[name].size
    ]
    for table in tables:
        for link in table.plan.structure.links:
            if link.use == Use.LATE:
                _fill(run, table, link)
    # Children first, so that a sum of sums adds up.
    for table in reversed(tables):
        for producer in table.plan.final:
            cells = TableCells(run, table.plan.name)
            if isinstance(producer, Tallied):
                values = producer.rule.tally(cells)
            elif isinstance(producer, Derived):
                values = producer.rule.derive(cells)
            else:
                assert isinstance(producer, Kept) and producer.reference
                values = pc.coalesce(
                    producer.reference.derive(cells), cells.text(Operand((), producer.column))
                )
            if not table.plan.table.by_name[producer.column].nullable:
                values = pc.coalesce(values, cells.text(Operand((), producer.column)))
            run.tables[table.plan.name].replace(producer.column, values)


def _fill(run: Run, table: TableModel, link: Link) -> None:
    plan, spooled, rng = table.plan, run.tables[link.child], stream(run.seed, link.name, "late")
    if root := next((rule for rule in plan.roots if rule.link == link.name), None):
        spooled.parents[link.name] = root.parents(TableCells(run, link.child))
        return
    rows, candidates = np.flatnonzero(spooled.parents[link.name] >= 0), run.candidates(link)
    tokens = run.count_ranks(link, candidates)
    weights = run.counts(link).deal(tokens, len(rows), 0, run.most_children(link), rng)
    matcher = Matcher(run, link, plan.agreements, candidates, weights, rng)
    nullable = may_lack_parent(plan.table, link)
    loops = link.parent != link.child or any(c.loops for c in table.choices if link in c.links)
    parents = matcher.deal(rows)
    for attempt in range(REPICKS + 1):
        looping = (parents >= rows) & (not loops)
        clashing = _clashes(run, link, rows, parents)
        bad = clashing | looping | ((parents < 0) & (not nullable))
        if not bad.any() or attempt == REPICKS:
            break
        parents[bad] = matcher.pick(rows[bad], evenly=attempt > 2, ruled=nullable or attempt < REPICKS / 2)
    parents[looping] = -1 if nullable else rows[looping]
    parents[clashing] = -1
    spooled.parents[link.name][rows] = parents
    if stand_in(link.name) in spooled.parents:
        anyone = matcher.pick(np.arange(spooled.size), evenly=True, ruled=False)
        spooled.parents[stand_in(link.name)] = np.where(
            spooled.parents[link.name] < 0, anyone, spooled.parents[link.name]
        )
    if not nullable and (parents < 0).any():
        _drop(run, link, rows[parents < 0])


def _clashes(run: Run, link: Link, rows: Ints, parents: Ints) -> Mask:
    clashing, loaded = (
        np.zeros(len(rows), bool),
        {column.name for column in run.schema.tables[link.child].loaded},
    )
    for unique in run.uniques(link.child):
        if set(link.columns) <= set(unique.columns) <= loaded and not unique.overlaps:
            rest = [
                run.codes(link.child, rows, Operand((), c)) for c in unique.columns if c not in link.columns
            ]
            counted = np.all([parents >= 0, *((codes != 0) | unique.nulls_equal for codes in rest)], axis=0)
            clashing[counted] |= repeats(hash_rows([parents, *rest])[counted])
    return clashing


def _drop(run: Run, link: Link, rows: Ints) -> None:
    """Leave out rows that found no parent, unless other rows already name them."""
    for incoming in run.structure.incoming(link.child):
        if np.isin(run.tables[incoming.child].parents.get(incoming.name, []), rows).any():
            raise ConstraintError(
                f'{len(rows):,} rows of "{link.child}" have no parent left for {link.name}, which may not be NULL.\n'
                f'Give "{link.parent}" more rows with --rows {link.parent}=N.'
            )
    run.tables[link.child].drop(rows)
    run.notes.append(f'"{link.child}" lacks {len(rows):,} rows that found no parent for {link.name}.')

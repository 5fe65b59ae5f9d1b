"""The passes that need every table in the spool: late links, aggregates, and what is derived from them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from dbsynth.planning.producers import Derived, Kept, Producer, Tallied
from dbsynth.rules.cells import Operand, TableCells
from dbsynth.schema import Use
from dbsynth.synthesis.late_links import LateLink, leave_out, refused_rows
from dbsynth.synthesis.model import TableModel
from dbsynth.synthesis.referee import Judge, Referee
from dbsynth.synthesis.run import Run

# Each round derives the table's late columns anew, and halves the refused rows or better.
MOST_ROUNDS = 80


def finish(run: Run, judge: Judge | None) -> None:
    tables = [
        table
        for name, table in run.model.tables.items()
        if name not in run.existing and run.tables[name].size
    ]
    unfilled = {name for table in tables for name in table.plan.late_links}
    for table in tables:
        unfilled -= table.plan.late_links
        links: list[LateLink] = []
        for link in (link for link in table.plan.structure.links if link.use == Use.LATE):
            for earlier in (late for late in links if set(late.link.columns) & set(link.columns)):
                _derive(run, table, earlier)
            links.append(LateLink(run, table, link))
            links[-1].fill()
        _mend(run, table, links, judge, unfilled)
    # Children first, so that a sum of sums adds up.
    for table in reversed(tables):
        _tally(run, table, judge)


def _tally(run: Run, table: TableModel, judge: Judge | None) -> None:
    """A row whose tally breaks a CHECK keeps the estimate that it passed with."""
    plan, name, spooled = table.plan, table.plan.name, run.tables[table.plan.name]
    declared = run.target.tables.get(name)
    checked = replace(declared, uniques=()).constrained if declared else set()
    for producer in reversed(plan.final):
        if producer.column in checked and isinstance(producer, Derived):
            checked |= {
                operand.column for operand in producer.operands if operand.column and not operand.path
            }
    tallied = [p.column for p in plan.final if isinstance(p, Tallied) and p.column in checked]
    estimates = {column: spooled.take(column, np.arange(spooled.size)) for column in tallied}
    _produce(run, table, plan.final)
    if estimates and judge and declared:
        judge.forget()
        refused = np.zeros(spooled.size, bool)
        for _, rows in refused_rows(
            run, name, Referee(plan, declared, judge), np.flatnonzero(spooled.alive)
        ).values():
            refused[rows] = True
        for column, values in estimates.items() if refused.any() else ():
            spooled.replace(
                column, pc.if_else(refused, values, spooled.take(column, np.arange(spooled.size)))
            )
        _produce(run, table, (p for p in plan.final if refused.any() and isinstance(p, Derived)))


def _derive(run: Run, table: TableModel, late: LateLink) -> None:
    """Write one late link's columns."""
    _produce(run, table, (p for p in table.plan.final if p.column in late.link.columns))


def _mend(
    run: Run, table: TableModel, links: list[LateLink], judge: Judge | None, unfilled: set[str]
) -> None:
    """The rows were judged with stand-ins for their late links, so judge them again as they now are."""
    if not links:
        return
    plan, name = table.plan, table.plan.name
    declared = run.target.tables.get(name) or plan.table
    at_stake = declared.constrained.union(*(unique.columns for unique in plan.implied))
    referee = None
    if any(at_stake.intersection(late.link.columns) for late in links):
        referee = Referee(plan, declared, judge if name in run.target.tables else None)
        if judge:
            judge.forget()
    rows = np.flatnonzero(run.tables[name].alive)
    for attempt in range(MOST_ROUNDS + 1):
        lacking = np.any([late.lacking(rows) for late in links], axis=0)
        faults = {}
        if referee:
            _produce(run, table, (producer for producer in plan.final if not isinstance(producer, Tallied)))
            faults = refused_rows(run, name, referee, rows[~lacking])
        if lacking.any():
            faults[next(late.link.name for late in links if late.lacking(rows).any())] = set(), rows[lacking]
        if not faults:
            return
        rows = np.sort(np.concatenate([refused for _, refused in faults.values()]))
        for late in links:
            late.realign(rows)
            for columns, refused in faults.values():
                blamed = [other for other in links if columns.intersection(other.link.columns)]
                if late in (blamed or links):
                    late.repick(refused, attempt)
            _derive(run, table, late)
    leave_out(run, name, rows, next(iter(faults)), unfilled)


def _produce(run: Run, table: TableModel, producers: Iterable[Producer]) -> None:
    for producer in producers:
        cells = TableCells(run, table.plan.name)
        if isinstance(producer, Tallied):
            values = producer.rule.tally(cells)
        elif isinstance(producer, Derived):
            values = producer.rule.derive(cells)
        else:
            assert isinstance(producer, Kept) and producer.reference
            values = pc.coalesce(producer.reference.derive(cells), producer.values)
        if not table.plan.table.by_name[producer.column].nullable:
            values = pc.coalesce(values, cells.text(Operand((), producer.column)))
        run.tables[table.plan.name].replace(producer.column, values)

"""Moves invented times back before the learned times that must follow them.

A table with too few subjects gets its times from a fixed recent window. Its children's times are learned, and
would be dragged into that window by a rule such as `store.opened <= sale.made`.
"""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.codecs.interface import Axis
from dbsynth.planning.producers import Modelled, Producer
from dbsynth.planning.table_plan import TablePlan
from dbsynth.rules.cells import Cells, Operand, TableCells, World, render
from dbsynth.rules.orderings import DAY
from dbsynth.stored import stored

_WEEK = 7 * DAY  # whole weeks keep the weekdays


@stored
class Earlier:
    column: str
    axis: Axis
    ticks: int

    name = "an invented time lies before the learned ones"
    operands = ()

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray:
        ticks, valid = self.axis.ticks(values)
        return pc.coalesce(render(self.axis, ticks - self.ticks, valid), values)

    def broken(self, cells: TableCells) -> int:
        return 0


def is_guessed(plan: TablePlan, column: str | None) -> bool:
    return any(isinstance(p, Modelled) and p.column == column and not p.codec.slots for p in plan.producers)


def align_eras(plans: dict[str, TablePlan], world: World) -> dict[str, TablePlan]:
    """Every invented time moves by the same amount, so that the order among them stays."""
    gaps = [
        _latest(plans[world.targets[low.path[0]]], low) - producer.bounds.usual[0]
        for plan in plans.values()
        for producer in plan.producers
        if isinstance(producer, Modelled) and producer.bounds and producer.codec.slots
        for low in (ordering.low for ordering in producer.bounds.orderings)
        if low.path
        and low.axis
        and low.axis.moment
        and is_guessed(plans[world.targets[low.path[0]]], low.column)
    ]
    ticks = -(-max(gaps, default=0) // _WEEK) * _WEEK
    if ticks <= 0:
        return plans
    return {
        name: replace(plan, producers=tuple(_moved(producer, plan, ticks) for producer in plan.producers))
        for name, plan in plans.items()
    }


def _latest(plan: TablePlan, operand: Operand) -> int:
    producer = next(p for p in plan.producers if isinstance(p, Modelled) and p.column == operand.column)
    assert operand.axis
    return producer.usual(operand.axis)[1]


def _moved(producer: Producer, plan: TablePlan, ticks: int) -> Producer:
    axis = plan.operands[producer.column].axis
    if not (isinstance(producer, Modelled) and axis and axis.moment and not producer.codec.slots):
        return producer
    bounds = producer.bounds
    if bounds:
        bounds = replace(bounds, usual=(bounds.usual[0] - ticks, bounds.usual[1] - ticks))
    return replace(
        producer, adjustments=(Earlier(producer.column, axis, ticks), *producer.adjustments), bounds=bounds
    )

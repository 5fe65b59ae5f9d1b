"""Columns that keep their very value from one sibling to the next, where a token stands for many values."""

from dataclasses import replace

import numpy as np

from dbsynth.arrays import count_distinct, hash_rows, take
from dbsynth.planning.compiling.scope import Scope
from dbsynth.planning.producers import Modelled
from dbsynth.rules.interface import SUPPORT, shuffled

LEAST_SHARE = 0.1
JUDGED_ROWS = 20_000


def plan_repeats(scope: Scope) -> None:
    for column in scope.varying() if scope.rows.follows.any() else ():
        producer = scope.draft.modelled(column)
        if producer and producer.codec.slots and not producer.offset and column != scope.draft.leader:
            scope.draft.producers[column] = replace(producer, repeats=_share(scope, producer))


def _share(scope: Scope, producer: Modelled) -> float:
    """How often siblings with one token have one value, where strangers with that token would not."""
    rows, operand = scope.rows.order[:JUDGED_ROWS], scope.operands[producer.column]
    values, later = scope.cells.hashes(operand)[rows], np.flatnonzero(scope.rows.follows[:JUDGED_ROWS])
    repeated = (values[later] == values[later - 1]) & (values[later] != 0)
    if repeated.sum() < max(3 * SUPPORT, LEAST_SHARE * len(later)):
        return 0.0
    tokens = hash_rows(list(producer.codec.encode(take(scope.rows.frame.column(producer.column), rows)).T))
    order = shuffled(len(rows))
    order = order[np.argsort(tokens[order], kind="stable")]
    strangers = np.empty_like(order)
    strangers[order] = np.roll(order, 1)
    alike = (tokens[later] == tokens[later - 1]) & (tokens[later] == tokens[strangers[later]])
    telling = later[alike & (values[strangers[later]] != values[later])]
    if len(telling) < 3 * SUPPORT or count_distinct(scope.rows.frame.subjects[rows[telling]]) < scope.k:
        return 0.0
    share = round(float((values[telling] == values[telling - 1]).mean()), 2)
    return share if share >= LEAST_SHARE else 0.0

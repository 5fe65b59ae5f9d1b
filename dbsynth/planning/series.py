"""Decides whether a family's ordering column is laid out first, on what timeline, and what rises with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbsynth.arrays import count_distinct
from dbsynth.codecs.bins import Bins, fit_bins
from dbsynth.planning.compiling.bounds import ON_GRID
from dbsynth.planning.compiling.scope import Scope
from dbsynth.planning.producers import Numbered, Serial
from dbsynth.planning.siblings import natural_key
from dbsynth.planning.table_plan import Series
from dbsynth.planning.timelines import Grid, Months, Timeline
from dbsynth.rules.bands import Bands
from dbsynth.rules.cells import Operand, next_sibling
from dbsynth.rules.dependencies import Fixed
from dbsynth.rules.trends import find_trends
from dbsynth.schema import Link, Use
from dbsynth.tokens import Ints

# A series keeps a cadence when its three commonest gaps (months differ in length) cover this share.
CADENCE = 0.85
LEAST_GAPS = 30
# In families this long on average, drawing each time from the last would not keep pace with the source.
LONG_FAMILY = 64
MOST_GRID = 40_000  # a century of days


def plan_series(scope: Scope, heads: Sequence[Link], own: Operand) -> Series | None:
    """Lay the ordering column out first where a unique key, a cadence or a neighbour's rule needs that."""
    draft, rows, producer = scope.draft, scope.rows, scope.draft.modelled(own.column)
    if not producer or not producer.bins or not own.axis:
        return None
    ticks, follows = scope.cells.ticks(own)[0][rows.order], rows.follows
    usual, step = np.array(producer.usual(own.axis)), own.axis.step
    timeline: Timeline | None = _grid(scope, own, producer.bins, ticks)
    if not timeline and own.axis.moment and Months.fits(ticks, follows):
        timeline = Months()
    if timeline:
        every = np.ones(len(ticks), bool)
        ticks, usual, step = timeline.places(ticks, every), timeline.places(usual, every[:2]), 1
    if isinstance(timeline, Grid):
        usual = np.array([0, len(timeline.values) - 1])
    gaps = np.diff(ticks, prepend=0)
    bins = fit_bins(gaps, follows, rows.frame.subjects[rows.order], scope.k, step)
    commonest = np.sort(np.unique(gaps[follows & (gaps > 0)], return_counts=True)[1])[
        -1 if timeline else -3 :
    ]
    cadence = commonest.sum() >= max(CADENCE * follows.sum(), LEAST_GAPS)
    unique = natural_key(draft, heads) == (own.column,)
    neighbours = any(
        o.path == (next_sibling(scope.name),) for p in draft.producers.values() for o in p.operands
    )
    if not (cadence or unique or neighbours or follows.mean() > 1 - 1 / LONG_FAMILY):
        return None
    fixed = [
        column
        for column in draft.producers
        if (follower := draft.modelled(column))
        and {operand.key for operand in follower.operands} == {own.key}
        and any(isinstance(rule, Bands | Fixed) for rule in follower.adjustments)
    ]
    spacing = max(bins.low, step) if gaps[follows].min() > 0 or (unique and timeline) else 0
    ends = int(usual[0]), int(usual[1])
    if heads[0].use == Use.KEPT and rows.frame.training < rows.frame.total:
        # Such a table was sampled by rows and not by families, so its gaps are wider than the source's.
        return Series(own, ends, min(spacing, step), None, (producer.column, *fixed), timeline)
    return Series(own, ends, spacing, bins, (producer.column, *fixed), timeline, bool(cadence))


def plan_trends(scope: Scope, heads: Sequence[Link], leader: Operand | None, series: Series | None) -> None:
    """Siblings are drawn in order, but each value anywhere in its bin, so a trend needs them sorted."""
    draft, laid_out = scope.draft, series.columns if series else ()
    free = {
        producer.column: producer
        for producer in map(draft.modelled, scope.operands)
        if producer and producer.bins and not (producer.adjustments or producer.column in laid_out)
    }
    columns = [
        o
        for o in map(scope.operands.__getitem__, free)
        if o is leader or not draft.constrained(o.column or "")
    ]
    trends = list(find_trends(scope.cells, columns)) if scope.rows.follows.any() else []
    if leader:
        in_order = bool(series) or any(trend.own is leader for trend in trends)
    else:  # by their line numbers or by new serial keys, without which siblings have no order to keep
        kinds = set(map(type, draft.producers.values()))
        in_order = Numbered in kinds or (Serial in kinds and not natural_key(draft, heads))
    # The column that orders the families is a trend only beside another.
    if in_order and any(trend.own is not leader for trend in trends):
        for trend in filter(draft.allows, trends):
            draft.producers[trend.column] = replace(free[trend.column], trend=trend)
            draft.accept(trend, "holds in every source row; a row that is drawn again may break it")


def _grid(scope: Scope, own: Operand, bins: Bins, ticks: Ints) -> Grid | None:
    """The values that nearly all rows take, if they may be released."""
    assert own.axis
    if count_distinct(ticks) > min(MOST_GRID, len(ticks) // scope.k):
        return None
    values = np.unique(own.axis.ticks(scope.release(own))[0])
    if len(values) < 3 or np.isin(ticks, values).mean() < ON_GRID:
        return None
    firsts, token = ticks[~scope.rows.follows], bins.encode(values[:1], np.ones(1, bool))[0]
    together = (firsts == values[0]).sum() * 2 > (firsts <= bins.highs[token]).sum()
    return Grid(values, int(bins.highs[token] + 1 if together else values[0]))

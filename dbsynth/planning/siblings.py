"""Puts the rows of each family in order, and finds the column that orders them."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from dbsynth.arrays import family_numbers, run_starts
from dbsynth.planning.draft import Draft
from dbsynth.planning.producers import Numbered, Serial
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.rules.cells import Operand, next_sibling
from dbsynth.schema import Kind, Link, TableStructure, Use
from dbsynth.tokens import Ints


def family_links(draft: Draft, structure: TableStructure) -> tuple[Link, ...]:
    """The links that siblings share: the owner, or else the kept parents that lead a key.

    A station's readings or a currency's rates form a series, though their parent is a vocabulary's row.
    """
    if structure.link_for(Use.TREE):
        return ()
    if owner := structure.link_for(Use.OWNER):
        return (owner,)
    linked = {column for link in structure.links for column in link.columns}
    kept = [k for k in structure.links if k.use == Use.KEPT and not k.when]
    for unique in (*draft.table.uniques, *draft.found_keys):
        heads = tuple(link for link in kept if set(link.columns) < set(unique.columns))
        if heads and (key := natural_key(draft, heads)) and linked.isdisjoint(key):
            return heads
    return ()


def natural_key(draft: Draft, heads: Sequence[Link]) -> tuple[str, ...] | None:
    """The columns that tell siblings apart, if a unique key says."""
    shared = {column for link in heads for column in link.columns}
    for unique in sorted((*draft.table.uniques, *draft.found_keys), key=lambda unique: not unique.primary):
        rest = tuple(c for c in unique.columns if c not in shared and c in draft.producers)
        serial = any(isinstance(draft.producers[column], Serial) for column in rest)
        if shared <= set(unique.columns) and rest and not serial and not unique.where:
            return rest
    return None


def arrange(
    draft: Draft, world: SourceWorld, heads: Sequence[Link], operands: dict[str, Operand]
) -> Operand | None:
    """Sort the source's siblings. Returns the column they are sorted by, if it is one number or time."""
    rows, cells = world.tables[draft.table.name], world.cells(draft.table.name)
    owners = family_numbers([rows.parents[link.name][: rows.frame.training] for link in heads])
    numbered = tuple(p.column for p in draft.producers.values() if isinstance(p, Numbered))
    key = numbered[:1] or natural_key(draft, heads) or _clock(draft, world, owners, operands)
    ranks = [
        _ranks(draft, world, operands[c])[: len(owners)]
        for c in key or draft.table.primary_key
        if c in operands
    ]
    rows.order = np.lexsort([*reversed(ranks), owners])
    rows.follows = ~run_starts(owners[rows.order]) & (owners[rows.order] >= 0)
    rows.parents[next_sibling(draft.table.name)][rows.order[:-1][rows.follows[1:]]] = rows.order[rows.follows]
    if len(key) != 1 or not rows.follows.any():
        return None
    operand, producer = operands[key[0]], draft.modelled(key[0])
    usable = producer and operand.axis and producer.bins and cells.ticks(operand)[1].all()
    return operand if usable else None


def _clock(draft: Draft, world: SourceWorld, owners: Ints, operands: dict[str, Operand]) -> Sequence[str]:
    """The first time column that every row has and that differs between siblings."""
    cells = world.cells(draft.table.name)
    for name, operand in operands.items():
        if operand.axis and operand.axis.moment and draft.modelled(name):
            ticks, valid = (side[: len(owners)] for side in cells.ticks(operand))
            some = np.zeros(owners.max(initial=0) + 2, np.int64)
            some[owners] = ticks
            if valid.all() and (ticks != some[owners]).mean() > 0.1 if len(owners) else False:
                return (name,)
    return ()


def _ranks(draft: Draft, world: SourceWorld, operand: Operand) -> np.ndarray:
    cells = world.cells(draft.table.name)
    if operand.axis:
        return cells.ticks(operand)[0]
    values = cells.text(operand).fill_null("")
    if draft.table.by_name[operand.column or ""].type.kind == Kind.INTEGER:
        values = pc.utf8_lpad(values, 20, "0")
    return pc.rank(values, tiebreaker="dense").to_numpy()

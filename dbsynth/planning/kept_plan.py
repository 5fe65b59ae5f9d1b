"""Plans a kept table: its own rows, scrubbed, with keys to synthesised tables left open."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import as_mask, hash_text, mix, present, stream, take
from dbsynth.codecs.axes import find_axis
from dbsynth.codecs.interface import Draw, Field
from dbsynth.codecs.scrub import scrub
from dbsynth.config import Config
from dbsynth.planning.matching import NONE_VALUES, are_uuids, refers
from dbsynth.planning.producers import Kept
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.rules.cells import Operand
from dbsynth.rules.references import Reference
from dbsynth.schema import Kind, Table, Use


def plan_kept(
    table: Table,
    fields: Mapping[str, Field],
    world: SourceWorld,
    plans: Mapping[str, TablePlan],
    config: Config,
) -> TablePlan:
    structure, rows = world.structure.tables[table.name], world.tables[table.name]
    linked = {column for link in structure.links for column in (*link.columns, *(link.when or ())[:1])}
    source = {column.name: rows.frame.column(column.name) for column in table.loaded}
    values = source | _scrubbed(table, {c: f for c, f in fields.items() if c not in linked}, world, config)
    scrubbed = {c for c in fields if (hash_text(values[c]) != hash_text(source[c])).any()}
    # A cell that names no row of a synthesised table is no key, but someone's value like any other.
    loose = {c for link in structure.links if link.use == Use.LATE for c in link.columns}
    values |= _scrubbed(table, {c: f for c, f in fields.items() if c in loose}, world, config)
    operands = {c: Operand((), c, None if c in linked else find_axis(fields[c], source[c])) for c in values}
    parents, orphans = {}, np.zeros(rows.size, bool)
    late: dict[str, list[Operand]] = {}
    for link in structure.links:
        found = rows.parents[link.name]
        if link.use == Use.LATE:
            # The UUID of a row that is gone still identifies someone. A word such as `system` does not.
            last = source[link.columns[-1]]
            gone = are_uuids(last) & ~as_mask(pc.is_in(last, pa.array(NONE_VALUES)))
            dangling = refers(link, rows.frame.values) & (link.declared | gone)
            found = np.where((found >= 0) | dangling, 0, -1)
        elif link.parent in plans:
            found = np.where(np.isin(found, plans[link.parent].kept_orphans), -1, found)
        parents[link.name] = found
        for column, theirs in zip(link.columns, link.parent_columns, strict=True):
            if link.use == Use.LATE:
                values[column] = pc.if_else(found >= 0, pa.scalar(None, pa.string()), values[column])
                late.setdefault(column, []).append(Operand((link.name,), theirs))
                continue
            # Following the parent's cells keeps the key whole where they were scrubbed.
            kept = _kept_values(plans[link.parent]) if link.parent in plans else values
            ahead = link.parent not in plans and link.parent != table.name
            followed = values[column] if ahead else take(kept[theirs], found)
            followed = pc.if_else(found < 0, pa.scalar(None, pa.string()), followed)
            complete = np.all([present(source[c]) for c in link.columns], axis=0)
            orphaned = complete & (found < 0) & link.declared
            orphans |= orphaned & (not link.optional)
            keep = ~orphaned | (not table.by_name[column].nullable)
            values[column] = pc.if_else((found < 0) & keep, values[column], followed)
    producers = tuple(
        Kept(c, cells, c in scrubbed, Reference(c, tuple(late[c])) if c in late else None)
        for c, cells in values.items()
    )
    return TablePlan(
        table,
        structure,
        rows.size,
        producers,
        operands=operands,
        kept_parents=parents,
        kept_orphans=np.flatnonzero(orphans),
    )


def _kept_values(plan: TablePlan) -> dict[str, pa.StringArray]:
    return {producer.column: producer.values for producer in plan.producers if isinstance(producer, Kept)}


def _scrubbed(
    table: Table, fields: Mapping[str, Field], world: SourceWorld, config: Config
) -> dict[str, pa.StringArray]:
    frame, settings = world.tables[table.name].frame, world.structure.tables[table.name].settings
    size, options = len(frame.values), config.table(table.name).columns
    rng = stream(config.seed or 0, table.name, "scrub")
    draw = Draw(rng, np.arange(size), mix(rng.integers(2**62, size=size)), size)
    naming = _naming_columns(table) if settings else []
    values = {}
    for name, field in fields.items():
        option = options.get(name)
        if option and option.constant is not None:
            values[name] = pa.repeat(option.constant, size)
        elif not (option and option.allow):
            is_value = settings and name not in naming and name not in table.primary_key
            names = frame.column(naming[-1]) if is_value and naming else None
            values[name] = scrub(field, frame.column(name), draw, settings=is_value, names=names)
    return values


_NAMING_WORDS = (
    "name",
    "key",
    "code",
    "var",
    "param",
    "setting",
    "option",
    "group",
    "section",
    "path",
    "type",
)


def _naming_columns(table: Table) -> list[str]:
    """The columns that say which setting a row holds, in a table of names and values."""
    texts = [c.name for c in table.loaded if c.type.kind in (Kind.TEXT, Kind.ENUM)]
    keyed = {column for unique in table.uniques for column in unique.columns}
    if not any("val" in column.name.lower() or "data" in column.name.lower() for column in table.loaded):
        return [name for name in texts if name in keyed]
    return [n for n in texts if n in keyed or (n.lower().endswith(_NAMING_WORDS) and "val" not in n.lower())]

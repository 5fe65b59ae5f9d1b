"""Fits a model to a target whose schema has moved on since the model was made."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dbsynth.arrays import find_rows, mix, stream, take
from dbsynth.codecs.interface import Draw
from dbsynth.config import Config
from dbsynth.errors import TargetError
from dbsynth.planning.producers import Derived, Kept, Modelled, Producer, Sheet, modelled
from dbsynth.planning.survey import survey_empty
from dbsynth.progress import Progress
from dbsynth.rules.references import ParentType, Reference
from dbsynth.schema import Column, Kind, Role, Schema, Structure, Table, Use
from dbsynth.synthesis.fit import learn
from dbsynth.synthesis.model import Model, TableModel, TokenLayout
from dbsynth.workers import Workers

NEW_TABLE_ROWS = 100
# Besides its own kind and text, the kinds that take every value of a kind.
_WIDER = {
    Kind.BOOLEAN: {Kind.INTEGER},
    Kind.INTEGER: {Kind.DECIMAL, Kind.FLOAT},
    Kind.DECIMAL: {Kind.FLOAT},
    Kind.DATE: {Kind.TIMESTAMP},
}


def adapt(
    model: Model, target: Schema, existing: Mapping[str, pa.Table], config: Config, progress: Progress
) -> Model:
    """Name the differences, stop at one that the model's rows cannot meet, and plan for what is new."""
    shared = [name for name in model.tables if name in target.tables and name not in existing]
    if not any(name in target.tables for name in model.tables):
        raise TargetError(
            "the target has none of the model's tables.\n"
            "Run your migrations first, or leave out --data-only to have the schema created."
        )
    changes = [
        f'"{name}" is not in the target, and is ignored' for name in model.tables if name not in target.tables
    ]
    changes += [
        change for name in shared for change in _changes(model.schema.tables[name], target.tables[name])
    ]
    added = [name for name in target.tables if name not in model.tables]
    changes += [f'"{name}" is new, and is filled from its schema' for name in added if name not in existing]
    for change in changes:
        progress.note(f"Drift: {change}.")
    same = model.schema.dialect == target.dialect
    if faults := [f for name in shared for f in _faults(model.tables[name], target.tables[name], same)]:
        raise TargetError(
            "the target's schema no longer fits the model:\n"
            + "".join(f"  {fault}\n" for fault in faults)
            + "Fit the model again on a database with this schema, or sample before that migration."
        )
    tables = {name: _relabel(table, model, existing) for name, table in model.tables.items()}
    widened = [name for name in shared if _new_columns(model.schema.tables[name], target.tables[name])]
    if added or widened:
        structure, frames = survey_empty(target, config, existing)
        guessed = learn(target, structure, frames, config, Workers(), Progress())
        tables |= {name: _widen(tables[name], guessed.tables[name], config) for name in widened}
        for name in (name for name in guessed.tables if name in added):
            plan = guessed.tables[name].plan
            rows = NEW_TABLE_ROWS if plan.structure.role == Role.SYNTHESISE else plan.rows
            tables[name] = replace(guessed.tables[name], plan=replace(plan, rows=rows))
    schema = Schema(model.schema.dialect, {name: table.plan.table for name, table in tables.items()})
    structure = Structure({name: table.plan.structure for name, table in tables.items()})
    notes = (*model.notes, *(f"Drift: {change}." for change in changes))
    return replace(model, schema=schema, structure=structure, tables=tables, notes=notes)


def _new_columns(old: Table, new: Table) -> list[Column]:
    known = {column.name for column in old.loaded}
    return [column for column in new.loaded if column.name not in known]


def _changes(old: Table, new: Table) -> Iterator[str]:
    for column in _new_columns(old, new):
        yield f'"{old.name}.{column.name}" is new, and is filled from its name and type'
    for name in (column.name for column in old.loaded if column.name not in new.by_name):
        yield f'"{old.name}.{name}" is not in the target, and is ignored'
    keys = {(frozenset(unique.columns), bool(unique.where)) for unique in old.uniques}
    for unique in (u for u in new.uniques if (frozenset(u.columns), bool(u.where)) not in keys):
        yield f'"{old.name}" has a new unique key on {", ".join(unique.columns)}, which the rows will meet'
    checked = {frozenset(check.columns) for check in old.checks}
    for check in (check for check in new.checks if frozenset(check.columns) not in checked):
        yield f'"{old.name}" has a new check on {", ".join(check.columns)}, which the rows will meet'


def _faults(model: TableModel, new: Table, same_engine: bool) -> Iterator[str]:
    old, links = model.plan.table, model.plan.structure.links
    if not model.plan.rows:
        return
    for before in (column for column in old.loaded if column.name in new.by_name):
        after, label = new.by_name[before.name], f'"{old.name}.{before.name}"'
        was, now = before.type, after.type
        if after.computed is not None:
            continue
        if same_engine and now.kind not in {was.kind, Kind.TEXT, Kind.ANY, *_WIDER.get(was.kind, ())}:
            yield f"{label} was {before.declared_type} and is now {after.declared_type}"
        elif lost := [name for name in was.labels if now.labels and name not in now.labels]:
            yield f"{label} has lost the label {lost[0]}"
        elif same_engine and _narrower(before, after):
            yield f"{label} was {before.declared_type} and is now the narrower {after.declared_type}"
        elif before.nullable and not after.nullable and _draws_null(model, before.name):
            yield f"{label} no longer takes NULL"
    known = {(frozenset(link.columns), link.parent) for link in links}
    typed = {link.when[0] for link in links if link.when}
    for key in new.foreign_keys:
        if (frozenset(key.columns), key.parent) not in known and set(
            key.columns
        ) <= old.by_name.keys() - typed:
            yield f'"{old.name}" has a new foreign key from {", ".join(key.columns)} to "{key.parent}"'


def _narrower(before: Column, after: Column) -> bool:
    was, now = before.type, after.type
    if was.kind == now.kind == Kind.INTEGER:
        return int(now.maximum or 2**64) < int(was.maximum or 2**64)
    if was.kind == now.kind == Kind.DECIMAL and now.precision:
        return not was.precision or now.precision - (now.scale or 0) < was.precision - (was.scale or 0)
    return was.kind == now.kind and now.length is not None and now.length < (was.length or 2**64)


def _draws_null(model: TableModel, column: str) -> bool:
    producer = next(producer for producer in model.plan.producers if producer.column == column)
    if isinstance(producer, Kept):
        return bool(producer.values.null_count)
    blocks = [choice.block for choice in model.choices if column in choice.links[0].columns]
    blocks += [drawn.value_block for drawn in [modelled(producer)] if drawn]
    owner = model.plan.structure.link_for(Use.OWNER)
    if owner and column in owner.columns:
        return model.ownerless > 0
    return any(not model.layout.shares[block] or model.layout.shares[block][0][0] > 0 for block in blocks)


def _widen(model: TableModel, guessed: TableModel, config: Config) -> TableModel:
    """Give the table's new columns the producers that `seed` would. Their links are filled last."""
    plan, names = model.plan, {c.name for c in _new_columns(model.plan.table, guessed.plan.table)}
    links = [replace(k, use=Use.LATE) for k in guessed.plan.structure.links if names.intersection(k.columns)]
    producers: list[Producer] = []
    for producer in (producer for producer in guessed.plan.producers if producer.column in names):
        if isinstance(producer, Modelled):
            producer = Modelled(producer.column, producer.codec)
        elif isinstance(producer, Derived) and isinstance(producer.rule, Reference):
            producer = Derived(
                replace(producer.rule, operands=tuple(o for o in producer.rule.operands if o.path))
            )
        producers.append(
            _as_kept(producer, plan.rows, config) if plan.structure.role == Role.KEEP else producer
        )
    blocks = {
        block: () for producer in producers if isinstance(producer, Modelled) for block in producer.blocks
    }
    columns = (
        *(c for c in plan.table.columns if c.name not in names),
        *map(guessed.plan.table.by_name.get, sorted(names)),
    )
    plan = replace(
        plan,
        table=replace(plan.table, columns=tuple(filter(None, columns))),
        structure=replace(plan.structure, links=(*plan.structure.links, *links)),
        producers=(*plan.producers, *producers),
        limits=guessed.plan.limits | plan.limits,
        operands={name: guessed.plan.operands[name] for name in sorted(names)} | plan.operands,
        kept_parents=plan.kept_parents | {link.name: np.zeros(plan.rows, np.int64) for link in links},
    )
    layout = TokenLayout(model.layout.blocks | blocks, model.layout.shares | blocks, model.layout.series_end)
    return replace(model, plan=plan, layout=layout, counts=model.counts)


def _as_kept(producer: Producer, size: int, config: Config) -> Kept:
    if isinstance(producer, Derived) and isinstance(producer.rule, Reference):
        return Kept(producer.column, pa.nulls(size, pa.string()), reference=producer.rule)
    rows, blocks = np.arange(size), producer.blocks if isinstance(producer, Modelled) else {}
    draw = Draw(stream(config.seed or 0, producer.column, "new"), rows, mix(rows), size)
    tokens = dict.fromkeys(blocks, np.zeros((size, 0), np.int16))
    return Kept(producer.column, producer.produce(Sheet(draw, tokens, {}, {}, rows, 0)), scrubbed=True)


def counterparts(model: TableModel, held: pa.Table) -> np.ndarray:
    """For each row of a kept table, the same row among those that the target's own migrations made.

    Migrations number such rows as they come, so a natural key is trusted over the primary one.
    """
    kept = pa.table({p.column: p.values for p in model.plan.producers if isinstance(p, Kept)})
    linked = {column for link in model.plan.structure.links for column in link.columns}
    usable = set(held.column_names).intersection(kept.column_names)
    keys = sorted(
        model.plan.table.uniques, key=lambda key: (bool(linked.intersection(key.columns)), key.primary)
    )
    columns = next((key.columns for key in (*keys, *model.plan.implied) if set(key.columns) <= usable), None)
    return find_rows(kept.select(columns), held.select(columns)) if columns else np.full(len(kept), -1)


def _relabel(table: TableModel, model: Model, existing: Mapping[str, pa.Table]) -> TableModel:
    """Point what the model says of kept rows at the rows that the target holds in their place."""

    def moved(parent: str, rows: np.ndarray) -> np.ndarray:
        if parent not in existing or model.structure.tables[parent].role != Role.KEEP:
            return rows
        return np.append(counterparts(model.tables[parent], existing[parent]), -1)[rows]

    choices = [
        c if c.favourites is None else replace(c, favourites=moved(c.links[0].parent, c.favourites))
        for c in table.choices
    ]
    producers = list(table.plan.producers)
    keys = {key.columns: key for key in table.plan.table.foreign_keys if key.parent in existing}
    for at, producer in enumerate(producers):
        key = keys.get((producer.column,))
        if not key or model.structure.tables[key.parent].role != Role.KEEP:
            continue
        old = next(p for p in model.tables[key.parent].plan.producers if p.column == key.parent_columns[0])
        assert isinstance(old, Kept)

        def translate(values: pa.Array, key=key, old=old) -> pa.Array:  # type: ignore[no-untyped-def]
            rows = moved(key.parent, find_rows(pa.table([values], ["key"]), pa.table([old.values], ["key"])))
            return take(
                existing[key.parent][old.column],
                np.where((rows < 0) & values.is_valid().to_numpy(False), 0, rows),
            )

        if isinstance(producer, Kept) and not producer.reference:
            producers[at] = replace(producer, values=translate(producer.values))
        elif isinstance(producer, Derived) and isinstance(producer.rule, ParentType):
            none, *labels = translate(
                pa.array([producer.rule.none, *producer.rule.labels], pa.string())
            ).to_pylist()
            producers[at] = Derived(replace(producer.rule, labels=tuple(labels), none=none))
    return replace(table, plan=replace(table.plan, producers=tuple(producers)), choices=tuple(choices))

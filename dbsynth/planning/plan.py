"""Makes the plan: one producer for every column of every table."""

import difflib
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from dbsynth.codecs import fit_codec
from dbsynth.codecs.axes import find_axis
from dbsynth.codecs.interface import Codec, Evidence, Field
from dbsynth.codecs.wrappers import Repeating
from dbsynth.config import ColumnConfig, Config
from dbsynth.errors import UsageError
from dbsynth.planning.compiling.bounds import plan_orderings
from dbsynth.planning.compiling.derivations import plan_copies, plan_equations, plan_formulas
from dbsynth.planning.compiling.determinants import plan_fixed, plan_presences, settle_fixed
from dbsynth.planning.compiling.families import (
    plan_keys,
    plan_line_numbers,
    plan_markups,
    plan_subtypes,
    plan_tallies,
)
from dbsynth.planning.compiling.repeats import plan_repeats
from dbsynth.planning.compiling.scope import Scope
from dbsynth.planning.draft import Draft
from dbsynth.planning.kept_plan import plan_kept
from dbsynth.planning.link_plan import plan_links
from dbsynth.planning.personas import placed, plan_sex
from dbsynth.planning.producers import Constant, Modelled, Serial
from dbsynth.planning.series import plan_series, plan_trends
from dbsynth.planning.siblings import arrange, family_links, natural_key
from dbsynth.planning.sifting import sifted_beyond_limit
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.rules.cells import Operand
from dbsynth.rules.declared import limits
from dbsynth.schema import Column, Kind, Role, Schema, Table, Unique, Use
from dbsynth.workers import open_workers

RULE_KINDS = (
    *("all", "aggregate", "agreement", "back_link", "balance", "bands", "copy", "curve", "date_part"),
    *("distinct", "fixed", "formula", "key", "line_number", "markup", "ordering", "place", "presence"),
    *("ratio", "root_link", "sibling", "span", "steps", "subtypes", "trail", "trend"),
)
THREADED_ROWS = 20_000  # below this, fitting a codec is mostly Python, which threads do not speed up
_KEY_NAME = re.compile(r"(id|key|no|num|nr)$", re.I)


def plan_tables(schema: Schema, world: SourceWorld, config: Config) -> dict[str, TablePlan]:
    """Every table's plan, parents first. Also puts the siblings of `world` in order."""
    plans: dict[str, TablePlan] = {}
    for name, structure in world.structure.tables.items():
        table = schema.tables[name]
        implied = _implied_keys(table, world)
        fields = describe_fields(table, schema.dialect, structure.people, config, implied)
        if structure.role == Role.KEEP:
            plans[name] = plan_kept(table, fields, world, plans, config)
        elif structure.role == Role.EMPTY:
            plans[name] = TablePlan(table, structure, 0)
        else:
            plans[name] = _plan_synthesised(table, fields, implied, schema, world, plans, config)
        _check_switches(config.table(name).rules, [plans[name]], f"tables.{name}.rules")
    _check_switches(config.rules, list(plans.values()), "rules")
    return plans


def describe_fields(
    table: Table, dialect: str, people: bool, config: Config, implied: tuple[Unique, ...] = ()
) -> dict[str, Field]:
    declared, options = limits(table, dialect), config.table(table.name).columns
    alone = {u.columns[0] for u in (*table.uniques, *implied) if len(u.columns) == 1 and not u.overlaps}
    return {
        column.name: Field(
            table.name,
            column.name,
            column.type,
            column.nullable and not declared[column.name].required,
            column.name in alone,
            declared[column.name],
            people,
            options.get(column.name, ColumnConfig()).kind,
            config.locale,
        )
        for column in table.loaded
    }


def _implied_keys(table: Table, world: SourceWorld) -> tuple[Unique, ...]:
    declared = [set(unique.columns) for unique in table.uniques if not unique.where]
    referenced = dict.fromkeys(
        link.parent_columns for link in world.structure.incoming(table.name) if link.columns
    )
    return tuple(
        Unique(f"the key ({', '.join(columns)})", columns)
        for columns in referenced
        if not any(key <= set(columns) for key in declared) and _distinct(world, table.name, columns)
    )


def _distinct(world: SourceWorld, table: str, columns: tuple[str, ...]) -> bool:
    values = world.tables[table].frame.values
    if not set(columns) <= set(values.column_names):
        return False
    return len(values.select(columns).group_by(columns, use_threads=False).aggregate([])) == len(values)


def _is_serial(
    table: Table, column: Column, field: Field, keys: tuple[Unique, ...], world: SourceWorld
) -> bool:
    """Whether the column is an integer that only identifies its row."""
    whole = column.type.kind == Kind.INTEGER or (column.type.kind == Kind.DECIMAL and column.type.scale == 0)
    if not whole or field.limits.allowed or field.kind:
        return False
    keyed = any(column.name in unique.columns for unique in keys)
    named = (
        _KEY_NAME.search(column.name)
        and keyed
        and not column.nullable
        and len(world.tables[table.name].frame.values)
    )
    referenced = any(link.parent_columns == (column.name,) for link in world.structure.incoming(table.name))
    if not (column.serial or table.primary_key == (column.name,) or referenced or named):
        return False
    return _distinct(world, table.name, (column.name,))


def _grouping(codec: Codec, field: Field, values: pa.StringArray, world: SourceWorld) -> Codec:
    """Part of a key must repeat as it did, however few the rows, or its children could not share it."""
    keys = (link.parent_columns for link in world.structure.incoming(field.table))
    distinct = len(values.unique()) if any(field.name in key and key[1:] for key in keys) else len(values)
    return (
        Repeating(codec, f"{field.table}.{field.name}", distinct / len(values))
        if distinct < len(values)
        else codec
    )


def _first_key(column: Column, field: Field) -> int:
    floors = [1, int(float(column.type.minimum or 0))]
    if field.limits.minimum is not None:
        floors.append(int(np.floor(float(field.limits.minimum))) + field.limits.above_minimum)
    return max(floors)


def _model_column(shared: tuple[SourceWorld, Config], field: Field) -> tuple[Modelled, Operand]:
    world, config = shared
    rows, name = world.tables[field.table], field.name
    values, some = rows.frame.column(name), np.arange(rows.frame.training)
    if len(some) > config.training_rows:
        some = some[np.random.default_rng(0).random(len(some)) < config.training_rows / len(some)]
    codec = fit_codec(
        field, Evidence(values.take(some), rows.subjects_of(name, config.k)[some], config.k, rows.frame.total)
    )
    if not codec.slots:
        codec = _grouping(codec, field, values, world)
    # A phone number held as an integer has no arithmetic.
    axis = None if codec.invented and codec.slots else find_axis(field, values)
    return Modelled(name, codec), Operand((), name, axis)


def _plan_synthesised(
    table: Table,
    fields: Mapping[str, Field],
    implied: tuple[Unique, ...],
    schema: Schema,
    world: SourceWorld,
    plans: Mapping[str, TablePlan],
    config: Config,
) -> TablePlan:
    structure, rows, options = (
        world.structure.tables[table.name],
        world.tables[table.name],
        config.table(table.name),
    )
    frame, draft = rows.frame, Draft(table, {**config.rules, **options.rules})
    links = plan_links(draft, world)
    operands = {column.name: Operand((), column.name) for column in table.loaded}
    for column in table.loaded:
        name, field, constant = (
            column.name,
            fields[column.name],
            options.columns.get(column.name, ColumnConfig()).constant,
        )
        if name in draft.producers:
            if constant is not None:
                raise UsageError(
                    f'"{table.name}.{name}" is a foreign key, so it cannot be set to a constant.'
                )
        elif constant is not None:
            draft.producers[name] = Constant(name, constant)
        elif _is_serial(table, column, field, (*table.uniques, *implied), world):
            draft.producers[name] = Serial(name, _first_key(column, field))
    fields = placed(fields, rows, config.k)
    drawn = [fields[column.name] for column in table.loaded if column.name not in draft.producers]
    # Threads, and never the cluster's workers: the source's values stay on this machine.
    local = config.model_copy(
        update={"ray": None, "jobs": config.jobs if frame.training > THREADED_ROWS else 1}
    )
    with open_workers(local) as workers:
        for producer, operand in workers.map(_model_column, (world, config), drawn):
            draft.producers[producer.column], operands[producer.column] = producer, operand
    stricter = sifted_beyond_limit(filter(None, map(draft.modelled, fields)), rows, config.k)
    for name in stricter:
        unanimous = config.model_copy(update={"k": rows.learnable})
        draft.producers[name] = _model_column((world, unanimous), fields[name])[0]

    scope = Scope(draft, world, schema, plans, operands, config.k)
    owner, leader = structure.link_for(Use.OWNER), None
    if owner and not structure.link_for(Use.TREE):
        plan_line_numbers(scope, owner)
    draft.found_keys = plan_keys(scope, (*table.uniques, *implied))
    if heads := family_links(draft, structure):
        leader = arrange(draft, world, heads, operands)
        draft.leader = leader.column if leader else None
    subtypes = plan_subtypes(scope)
    markups = plan_tallies(scope)
    plan_copies(scope, links.inherited, leader)
    sex = plan_sex(scope, fields)
    plan_formulas(scope)
    plan_equations(scope, fields)
    plan_fixed(scope, leader)
    plan_orderings(scope, leader)
    plan_presences(scope, leader)
    plan_repeats(scope)
    settle_fixed(scope)
    plan_markups(scope, markups)
    series = plan_series(scope, heads, leader) if leader else None
    plan_trends(scope, heads, leader, series)
    return TablePlan(
        table,
        structure,
        frame.total,
        draft.ordered(),
        {name: field.limits for name, field in fields.items()},
        operands,
        implied,
        draft.found_keys,
        tuple(links.agreements),
        tuple(links.distincts),
        tuple(links.roots),
        (natural_key(draft, heads) or ()) if heads else (),
        series,
        tuple(draft.rules),
        tuple(draft.verdicts.values()),
        subtypes,
        grouped_by=() if owner else tuple(link.name for link in heads),
        stricter=stricter,
        sex=sex,
    )


def _check_switches(switches: Mapping[str, bool], plans: list[TablePlan], section: str) -> None:
    known = [*RULE_KINDS, *(verdict.name for plan in plans for verdict in plan.verdicts)]
    for name in switches:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1, 0)[0]
            raise UsageError(f'The config\'s [{section}] names no rule "{name}". Did you mean "{nearest}"?')

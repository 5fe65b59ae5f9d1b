"""Makes the plan: one producer for every column of every table."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping

from dbsynth.codecs.interface import Field
from dbsynth.config import ColumnConfig, Config
from dbsynth.errors import UsageError
from dbsynth.planning.compiling.bounds import plan_orderings
from dbsynth.planning.compiling.determinants import plan_presences, settle_fixed
from dbsynth.planning.kept_plan import plan_kept
from dbsynth.planning.siblings import natural_key, plan_series
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.rules.declared import limits
from dbsynth.schema import Role, Schema, Table, Unique

RULE_KINDS = (
    *("all", "aggregate", "agreement", "balance", "copy", "date_part", "distinct", "fixed", "formula"),
    *(
        "key",
        "line_number",
        "ordering",
        "place",
        "presence",
        "root_link",
        "span",
        "steps",
        "subtypes",
        "trail",
    ),
)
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
    plan_orderings(scope, leader)
    plan_presences(scope, leader)
    settle_fixed(scope)
    series = plan_series(draft, world, owner, leader, config.k) if owner and leader else None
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
        (natural_key(draft, owner) or ()) if owner and in_families else (),
        series,
        tuple(draft.rules),
        tuple(draft.verdicts.values()),
        subtypes,
    )


def _check_switches(switches: Mapping[str, bool], plans: list[TablePlan], section: str) -> None:
    known = [*RULE_KINDS, *(verdict.name for plan in plans for verdict in plan.verdicts)]
    for name in switches:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1, 0)[0]
            raise UsageError(f'The config\'s [{section}] names no rule "{name}". Did you mean "{nearest}"?')

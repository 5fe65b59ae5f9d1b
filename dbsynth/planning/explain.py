"""The plan in words, for `dbsynth plan`."""

from dataclasses import dataclass

from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.planning.paths import with_path_trees
from dbsynth.planning.plan import plan_tables
from dbsynth.planning.selection import select
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.survey import survey
from dbsynth.planning.table_plan import TablePlan
from dbsynth.progress import Progress
from dbsynth.schema import Use


@dataclass(frozen=True)
class TableExplanation:
    name: str
    rows: int
    role: str
    reason: str
    owner: str | None
    subject: str
    columns: dict[str, str]
    keys: tuple[tuple[str, str], ...]  # name, reason
    rules: tuple[tuple[str, bool, str], ...]  # name, whether in force, reason


@dataclass(frozen=True)
class Explanation:
    tables: tuple[TableExplanation, ...]
    notes: tuple[str, ...]


def explain(source: Source, config: Config, progress: Progress) -> Explanation:
    with progress.stage("reflect"):
        schema = select(source.reflect(), config)
    structure, frames = survey(source, schema, config, progress)
    with progress.stage("plan"):
        structure = with_path_trees(schema, structure, frames)
        plans = plan_tables(schema, SourceWorld(structure, frames), config)
    return Explanation(tuple(map(_explain_table, plans.values())), (*source.notes, *structure.notes))


def _explain_table(plan: TablePlan) -> TableExplanation:
    structure, owner = plan.structure, plan.structure.link_for(Use.OWNER)
    producers = {producer.column: producer.describe() for producer in plan.producers}
    return TableExplanation(
        plan.name,
        plan.rows,
        str(structure.role),
        structure.reason,
        owner.parent if owner else None,
        structure.subject,
        {
            column.name: "computed by the database"
            if column.computed
            else producers.get(column.name, "no rows")
            for column in plan.table.columns
        },
        tuple((link.name, link.reason) for link in structure.links),
        tuple((verdict.name, verdict.in_force, verdict.reason) for verdict in plan.verdicts),
    )

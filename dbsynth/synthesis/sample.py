"""`sample`: from a model, through the spool, into a target."""

import numpy as np
import pyarrow as pa

from dbsynth.arrays import find_rows
from dbsynth.config import Config
from dbsynth.databases.interface import Build, Target
from dbsynth.errors import ConstraintError
from dbsynth.planning.producers import Kept
from dbsynth.planning.selection import check_config, narrowed
from dbsynth.progress import Progress
from dbsynth.schema import Role
from dbsynth.summary import Summary
from dbsynth.synthesis.drift import adapt
from dbsynth.synthesis.finish import finish
from dbsynth.synthesis.logins import set_logins
from dbsynth.synthesis.model import Model
from dbsynth.synthesis.referee import Judge
from dbsynth.synthesis.run import Run
from dbsynth.synthesis.sizes import feasible_size, first_keys, wanted_sizes
from dbsynth.synthesis.spool import SpoolRows
from dbsynth.synthesis.tables import TableSampler
from dbsynth.workers import Workers

# A table may come out this much short, and say so, before that counts as a constraint that cannot be met.
MOST_LOST = 0.1
# A database of up to so many rows takes a moment, and is drawn up to so many times if it comes out short.
REDRAWN_ROWS, MOST_TURNS = 10_000, 8
TURN_STRIDE = 1_000_003  # between the seeds of those draws, so that they are not the user's next seeds
SILENT = Progress()


def sample_model(
    model: Model, target: Target, config: Config, workers: Workers, progress: Progress
) -> Summary:
    check_config(model.schema, narrowed(config, model.schema))
    with (
        target.fill(model.schema, model.definition)
        if config.data_only
        else target.build(model.schema, model.definition) as build
    ):
        existing = existing_rows(build) if config.data_only else {}
        if config.data_only:
            model = adapt(model, build.schema, existing, config, progress)
        return fill(model, build, existing, config, workers, progress)


def existing_rows(build: Build) -> dict[str, pa.Table]:
    found = {name: build.existing(table) for name, table in build.schema.tables.items()}
    return {name: rows for name, rows in found.items() if rows is not None}


def fill(
    model: Model,
    build: Build,
    existing: dict[str, pa.Table],
    config: Config,
    workers: Workers,
    progress: Progress,
) -> Summary:
    run = _best_run(model, build, existing, config, workers, progress)
    logins = set_logins(run) if config.login else None
    tables = {
        name: rows
        for name, rows in run.tables.items()
        if name in build.schema.tables and name not in existing
    }
    sizes = {name: int(rows.alive.sum()) for name, rows in tables.items()}
    batches = {
        name: rows.batches([c.name for c in build.schema.tables[name].loaded])
        for name, rows in tables.items()
    }
    build.load(batches, sizes, config.after_load, progress)
    summary = model.summary()
    summary.rows = sizes
    if logins:
        summary.password, summary.accounts = logins.password, logins.accounts
    summary.kept = [name for name in summary.kept if name in sizes]
    summary.notes += [*build.notes, *run.notes]
    if run.existing:
        summary.notes.append(f"Left alone, since they already hold rows: {', '.join(run.existing)}.")
    return summary


def _best_run(
    model: Model,
    build: Build,
    existing: dict[str, pa.Table],
    config: Config,
    workers: Workers,
    progress: Progress,
) -> Run:
    """A few parents may by chance leave their children no room, so a small database is then drawn again."""
    runs, refusals = [], []
    for turn in range(MOST_TURNS):
        run = Run(model, build.schema, (config.seed or 0) + turn * TURN_STRIDE, workers)
        run.existing = {name: rows for name, rows in existing.items() if name in model.tables}
        sizes = wanted_sizes(run, config)
        try:
            _generate(run, config, build, SILENT if turn else progress)
            runs.append((_shortfall(run, sizes), turn, run))
        except ConstraintError as refusal:
            refusals.append(refusal)
        if (runs and not runs[-1][0]) or sum(sizes.values()) > REDRAWN_ROWS:
            break
        build.forget()
    if not runs:
        raise refusals[0]
    return min(runs)[2]


def _shortfall(run: Run, sizes: dict[str, int]) -> int:
    """The rows missing from tables that came out empty, or well short of the size that the source has."""
    missing = 0
    for name, wanted in sizes.items():
        plan, got = run.model.tables[name].plan, int(run.tables[name].alive.sum())
        short = wanted == plan.rows and wanted - got > max(2, MOST_LOST * wanted)
        missing += (wanted - got) * (plan.structure.role == Role.SYNTHESISE and (short or not got))
    return missing


def generate_in_memory(model: Model, config: Config) -> dict[str, pa.Table]:
    """Every table's rows, with no target to judge or take them."""
    run = Run(model, model.schema, config.seed or 0, Workers())
    _generate(run, config, None, Progress())
    tables = {}
    for name, rows in run.tables.items():
        columns = [column.name for column in model.schema.tables[name].loaded]
        empty = pa.table(dict.fromkeys(columns, pa.array([], pa.string())))
        tables[name] = pa.concat_tables([empty, *rows.batches(columns)]).combine_chunks()
    return tables


def _generate(run: Run, config: Config, judge: Judge | None, progress: Progress) -> None:
    sizes = wanted_sizes(run, config)
    starts = first_keys(run, sizes)
    with progress.stage("generate", sum(sizes.values())) as advance:
        for name, table in run.model.tables.items():
            if name in run.existing:
                _adopt(run, name)
            elif table.plan.structure.role == Role.SYNTHESISE:
                sampler = TableSampler(
                    run, table, feasible_size(run, name, sizes[name], config), starts[name], judge
                )
                sampler.generate(advance)
                _account_for_losses(run, sampler, config)
                del sampler  # its pools of parents, before the next table builds its own
                continue
            else:
                _keep(run, name)
            advance(sizes[name])
        finish(run, judge)


def _keep(run: Run, name: str) -> None:
    plan = run.model.tables[name].plan
    rows = run.tables[name] = SpoolRows(run.spool, plan.rows)
    empty = np.empty(0, np.int64)
    rows.parents = {
        link.name: plan.kept_parents.get(link.name, empty).copy() for link in plan.structure.links
    }
    if plan.rows:
        rows.append(pa.table({p.column: p.values for p in plan.producers if isinstance(p, Kept)}))
        rows.drop(plan.kept_orphans)


def _adopt(run: Run, name: str) -> None:
    """Let rows that the target already holds serve as parents."""
    values = run.existing[name]
    for column in run.model.schema.tables[name].loaded:
        if column.name not in values.column_names:
            values = run.existing[name] = values.append_column(
                column.name, pa.nulls(len(values), pa.string())
            )
    rows = run.tables[name] = SpoolRows(run.spool, len(values), len(run.model.tables[name].layout.slots))
    rows.append(values)
    for link in run.structure.tables[name].links:
        parents = run.existing.get(link.parent)
        rows.parents[link.name] = np.full(len(values), -1)
        if parents is not None and link.columns and set(link.parent_columns) <= set(parents.column_names):
            rows.parents[link.name] = find_rows(
                values.select(link.columns), parents.select(link.parent_columns)
            )


def _account_for_losses(run: Run, sampler: TableSampler, config: Config) -> None:
    name, size, lost = sampler.name, sampler.linker.size, sampler.lost.total()
    if not lost:
        return
    fault = sampler.lost.most_common(1)[0][0]
    # A key that runs out only past the source's own size is a limit of the schema, not a fault.
    outgrown = fault.between_rows and size > sampler.plan.rows and config.table(name).rows is None
    if lost == size or (lost > max(2, MOST_LOST * size) and not outgrown):
        columns = f" on {', '.join(fault.columns)}" if fault.columns else ""
        raise ConstraintError(
            f'{lost:,} of the {size:,} rows of "{name}" cannot be made to meet {fault.name}{columns}.\n'
            f'Under [tables."{name}"] in the config, give a column a constant or a kind, '
            f'set rows = {size - lost}, or set role = "empty".'
        )
    run.notes.append(f'"{name}" lacks {lost:,} of {size:,} rows that could not meet {fault.name}.')

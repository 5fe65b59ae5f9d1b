"""`fit`: from a source to a model."""

import gc
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.display import listing
from dbsynth.generators import train
from dbsynth.generators.interface import Generator
from dbsynth.planning.eras import align_eras
from dbsynth.planning.frames import Frame
from dbsynth.planning.paths import with_path_trees
from dbsynth.planning.pins import Pins, read_pins
from dbsynth.planning.plan import plan_tables
from dbsynth.planning.selection import select
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.survey import survey
from dbsynth.planning.table_plan import TablePlan
from dbsynth.progress import Progress
from dbsynth.schema import Definition, Schema, Structure
from dbsynth.synthesis.encoding import encode_tables
from dbsynth.synthesis.lessons import Lesson, Teacher
from dbsynth.synthesis.model import Model, TableModel
from dbsynth.synthesis.restarts import CHAIN_ROWS, Restarting
from dbsynth.workers import Workers


@dataclass(frozen=True)
class Reading:
    """All that is needed from the source, so that its snapshot can be given up before training."""

    schema: Schema
    definition: Definition | None
    structure: Structure
    frames: dict[str, Frame]
    pins: dict[str, Pins]
    notes: tuple[str, ...]


def read_source(source: Source, config: Config, progress: Progress, ddl: bool = True) -> Reading:
    """Without `ddl`, the model will serve only an existing schema or another engine."""
    with progress.stage("reflect"):
        schema = select(source.reflect(), config)
        definition = source.definition(schema) if ddl else None
    structure, frames = survey(source, schema, config, progress)
    pins = read_pins(source, schema, structure, frames, config)
    return Reading(schema, definition, structure, frames, pins, tuple(source.notes))


def train_model(reading: Reading, config: Config, workers: Workers, progress: Progress) -> Model:
    """Uses up the reading: its rows are let go as soon as they are learned."""
    model = learn(reading.schema, reading.structure, reading.frames, config, workers, progress)
    reading.frames.clear()
    gc.collect()  # the rules' views of the rows refer to one another
    pa.default_memory_pool().release_unused()
    tables = {name: replace(table, pins=reading.pins.get(name)) for name, table in model.tables.items()}
    return replace(model, definition=reading.definition, tables=tables, notes=reading.notes + model.notes)


def learn(
    schema: Schema,
    structure: Structure,
    frames: Mapping[str, Frame],
    config: Config,
    workers: Workers,
    progress: Progress,
) -> Model:
    """Plan and train on rows already read. The model has no DDL yet."""
    structure = with_path_trees(schema, structure, frames)
    world = SourceWorld(structure, frames)
    with progress.stage("plan"):
        plans = align_eras(plan_tables(schema, world, config), world)
        teacher = Teacher(world, plans, encode_tables(world, plans, config), config)
    generators: dict[tuple[str, str], Generator] = {}
    with progress.stage("train", sum(frame.training for frame in frames.values())) as advance:
        lessons = (lesson for plan in plans.values() for lesson in teacher.lessons(plan))
        for table, part, generator in workers.map(_train, None, lessons):
            generators[table, part] = generator
            advance(frames[table].training if part == "rows" else 0)
    tables = {name: _with_generators(table, generators) for name, table in teacher.tables.items()}
    orphans = {link: count for frame in frames.values() for link, count in frame.orphans.items() if count}
    notes = [note for name in plans for note in _crowding_notes(plans[name], teacher.encoded[name].blurred)]
    return Model(schema, None, structure, tables, orphans, tuple(notes))


def _crowding_notes(plan: TablePlan, blurred: float) -> Iterator[str]:
    cause = f'"{plan.name}" has few subjects and many columns'
    if blurred >= 0.01:
        yield f"{cause}, so {blurred:.0%} of its cells are blurred."
    if plan.stricter:
        yield f"{cause}, so the values are invented in {listing(plan.stricter)}."


def _train(_: None, lesson: Lesson) -> tuple[str, str, Generator]:
    generator = train(lesson.kind, lesson.examples)
    return lesson.table, lesson.part, Restarting(generator, CHAIN_ROWS) if lesson.restarts else generator


def _with_generators(table: TableModel, generators: Mapping[tuple[str, str], Generator]) -> TableModel:
    name = table.plan.name
    return replace(
        table,
        choices=tuple(replace(c, generator=generators.get((name, c.block))) for c in table.choices),
        series=generators.get((name, "series")),
        generator=generators.get((name, "rows")),
    )

"""`fit`: from a source to a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.generators import train
from dbsynth.generators.interface import Generator
from dbsynth.planning.frames import Frame
from dbsynth.planning.pins import read_pins
from dbsynth.planning.plan import plan_tables
from dbsynth.planning.selection import select
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.survey import survey
from dbsynth.progress import Progress
from dbsynth.schema import Schema, Structure
from dbsynth.synthesis.encoding import encode_tables
from dbsynth.synthesis.lessons import Lesson, Teacher
from dbsynth.synthesis.model import Model, TableModel
from dbsynth.workers import Workers


def fit_model(source: Source, config: Config, workers: Workers, progress: Progress) -> Model:
    with progress.stage("reflect"):
        schema = select(source.reflect(), config)
        definition = source.definition(schema)
    structure, frames = survey(source, schema, config, progress)
    pins = read_pins(source, schema, structure, frames, config)
    model = learn(schema, structure, frames, config, workers, progress)
    tables = {name: replace(table, pins=pins.get(name)) for name, table in model.tables.items()}
    return replace(model, definition=definition, tables=tables, notes=tuple(source.notes))


def learn(
    schema: Schema,
    structure: Structure,
    frames: Mapping[str, Frame],
    config: Config,
    workers: Workers,
    progress: Progress,
) -> Model:
    """Plan and train on rows already read. The model has no DDL yet."""
    world = SourceWorld(structure, frames)
    with progress.stage("plan"):
        plans = plan_tables(schema, world, config)
        teacher = Teacher(world, encode_tables(world, plans, config), config)
    generators: dict[tuple[str, str], Generator] = {}
    with progress.stage("train", sum(frame.training for frame in frames.values())) as advance:
        lessons = (lesson for plan in plans.values() for lesson in teacher.lessons(plan))
        for table, part, generator in workers.map(_train, None, lessons):
            generators[table, part] = generator
            advance(frames[table].training if part == "rows" else 0)
    tables = {name: _with_generators(table, generators) for name, table in teacher.tables.items()}
    orphans = {link: count for frame in frames.values() for link, count in frame.orphans.items() if count}
    return Model(schema, None, structure, tables, orphans)


def _train(_: None, lesson: Lesson) -> tuple[str, str, Generator]:
    return lesson.table, lesson.part, train(lesson.kind, lesson.examples)


def _with_generators(table: TableModel, generators: Mapping[tuple[str, str], Generator]) -> TableModel:
    name = table.plan.name
    return replace(
        table,
        choices=tuple(replace(c, generator=generators.get((name, c.block))) for c in table.choices),
        series=generators.get((name, "series")),
        generator=generators.get((name, "rows")),
    )

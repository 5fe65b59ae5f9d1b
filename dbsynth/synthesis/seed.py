"""`seed`: `sample`, from a model made out of the target's schema alone."""

from dbsynth.config import Config
from dbsynth.databases.interface import Target
from dbsynth.planning.selection import select
from dbsynth.planning.survey import survey_empty
from dbsynth.progress import Progress
from dbsynth.summary import Summary
from dbsynth.synthesis.fit import learn
from dbsynth.synthesis.sample import existing_rows, fill
from dbsynth.workers import Workers


def seed_target(target: Target, config: Config, workers: Workers, progress: Progress) -> Summary:
    with target.fill(None) as build:
        schema = select(build.schema, config)
        existing = {name: rows for name, rows in existing_rows(build).items() if name in schema.tables}
        structure, frames = survey_empty(schema, config, existing)
        model = learn(schema, structure, frames, config, workers, progress)
        summary = fill(model, build, existing, config, workers, progress)
    summary.replaced.clear()  # nothing was there to replace
    return summary

"""A build that speaks the model's names and values on one side, and the target's on the other."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from dbsynth.databases.base import BaseTarget
from dbsynth.databases.interface import Build
from dbsynth.databases.translation.columns import column_names, table_names
from dbsynth.databases.translation.tables import Pairing, Translation
from dbsynth.databases.translation.traits import TRAITS, Names
from dbsynth.databases.translation.types import carried
from dbsynth.databases.translation.values import Conversion
from dbsynth.errors import ModelFileError
from dbsynth.progress import Progress
from dbsynth.schema import Column, Definition, Kind, Schema, Table

PROGRAM = re.compile(
    r"\bCREATE\b[^(;]{0,200}?\b(VIEW|TRIGGER|FUNCTION|PROCEDURE|EVENT|POLICY|RULE)\s+(?:IF NOT EXISTS\s+)?"
    r"""((?:"[^"]+"|`[^`]+`|\[[^\]]+\]|[\w$.])+)""",
    re.IGNORECASE,
)
# What an engine reports for a type that it has only under another's name.
STANDS_FOR = {Kind.BOOLEAN: Kind.INTEGER, Kind.UUID: Kind.TEXT, Kind.JSON: Kind.TEXT}


@dataclass(frozen=True)
class Converted:
    """Batches that are converted each time they are walked."""

    batches: Iterable[pa.Table]
    convert: Callable[[pa.Table], pa.Table]

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.convert, self.batches)


class Interpreter(Build):
    def __init__(self, inner: Build, dialect: str, pairings: dict[str, Pairing], notes: list[str]) -> None:
        self.inner, self.pairings = inner, pairings
        self.schema = Schema(dialect, {name: pairing.outer for name, pairing in pairings.items()})
        self.notes = notes + inner.notes
        self.unfit: Counter[str] = Counter()

    def existing(self, table: Table) -> pa.Table | None:
        pairing = self.pairings[table.name]
        rows = self.inner.existing(pairing.inner)
        return None if rows is None else rows.rename_columns([pairing.blame[n] for n in rows.column_names])

    def converted(self, pairing: Pairing, rows: pa.Table) -> pa.Table:
        columns = {}
        for name in rows.column_names:
            conversion = pairing.conversions[name]
            columns[conversion.target.name], unfit = conversion(rows[name].combine_chunks())
            self.unfit[f"{pairing.outer.name}.{name}"] += unfit
        return pa.table(columns)

    def forget(self) -> None:
        self.inner.forget()

    def violations(self, table: Table, rows: pa.Table) -> dict[int, str]:
        pairing = self.pairings[table.name]
        refused = self.inner.violations(pairing.inner, self.converted(pairing, rows))
        return {row: pairing.blame.get(name, name) for row, name in refused.items()}

    def load(
        self,
        batches: Mapping[str, Iterable[pa.Table]],
        sizes: Mapping[str, int],
        after_load: Sequence[str],
        progress: Progress,
    ) -> None:
        self.unfit.clear()
        pairings, noted = self.pairings, len(self.inner.notes)
        self.inner.load(
            {
                pairings[n].inner.name: Converted(b, partial(self.converted, pairings[n]))
                for n, b in batches.items()
            },
            {pairings[name].inner.name: size for name, size in sizes.items()},
            after_load,
            progress,
        )
        self.notes += self.inner.notes[noted:]
        if +self.unfit:
            self.notes.append(
                "Values that the target cannot hold, such as zero dates, NaN or words among numbers, were cut"
                f" to fit or replaced by NULL, 0 or the first date: {', '.join(+self.unfit)}."
            )


@contextmanager
def translated_build(target: BaseTarget[Any], schema: Schema, definition: Definition) -> Iterator[Build]:
    _check_known(schema)
    translation = Translation(schema, target.session)
    inner = Schema(target.session.dialect, {p.inner.name: p.inner for p in translation.pairings.values()})
    notes = [
        f"{loss}: {', '.join(dict.fromkeys(names))}."
        for loss, names in (translation.losses | _programs(definition)).items()
    ]
    notes.append("Comments, and non-unique indexes that are not on bare columns, do not cross engines.")
    with target.recreate(inner, target.plain_definition(translation.before, translation.after)) as build:
        for pairing in translation.pairings.values():
            pairing.inner = build.schema.tables[pairing.inner.name]
        yield Interpreter(build, schema.dialect, translation.pairings, notes)


def adapted_build(build: Build, model: Schema) -> Build:
    """Pair an existing schema with a model by name: as it is, as translated, or in another case."""
    _check_known(model)
    tables = _matched(table_names(model, Names("primary")), build.schema.tables)
    columns = {
        name: _matched(
            column_names(model.tables[tables[name]]) if tables[name] in model.tables else {}, t.by_name
        )
        for name, t in build.schema.tables.items()
    }
    traits, clip, pairings = TRAITS[build.schema.dialect], TRAITS[model.dialect].loose, {}
    for name, inner in build.schema.tables.items():
        known = model.tables[tables[name]].by_name if tables[name] in model.tables else {}
        conversions = {}
        for column in inner.columns:
            theirs = known.get(columns[name][column.name], column)
            kind = carried(theirs.type, traits).kind
            # Where the two do not suit each other, the target's own type shows the drift.
            suits = column.type.kind in (kind, STANDS_FOR.get(kind)) and theirs.type.kind != column.type.kind
            source = theirs.type if suits else replace(column.type, zoned=theirs.type.zoned)
            conversions[columns[name][column.name]] = Conversion(source, column, traits, clip)
        outer = _renamed(inner, tables, columns, conversions)
        pairings[outer.name] = Pairing(outer, inner, conversions, columns[name])
    return Interpreter(build, build.schema.dialect, pairings, [])


def _check_known(schema: Schema) -> None:
    if schema.dialect not in TRAITS:
        raise ModelFileError(
            "the model file is for an engine that this release does not know.\nUpgrade dbsynth."
        )


def _matched(translated: dict[str, str], present: Iterable[str]) -> dict[str, str]:
    """The model's name for each name that is present; its own where the model has none."""
    matches = {name: name for name in present}
    free = {new.casefold(): name for name, new in translated.items() if name not in matches}
    return {name: name if name in translated else free.pop(name.casefold(), name) for name in matches}


def _renamed(
    table: Table,
    tables: dict[str, str],
    columns: dict[str, dict[str, str]],
    conversions: dict[str, Conversion],
) -> Table:
    def ours(part: Any) -> Any:
        return replace(part, columns=tuple(columns[table.name][name] for name in part.columns))

    def column(name: str, conversion: Conversion) -> Column:
        return replace(conversion.target, name=name, type=conversion.source)

    keys = (
        replace(
            ours(key),
            parent=tables[key.parent],
            parent_columns=tuple(map(columns[key.parent].get, key.parent_columns)),
        )
        for key in table.foreign_keys
        if key.parent in tables
    )
    return replace(
        table,
        name=tables[table.name],
        columns=tuple(column(*item) for item in conversions.items()),
        uniques=tuple(map(ours, table.uniques)),
        checks=tuple(map(ours, table.checks)),
        foreign_keys=tuple(keys),
        indexes=tuple(map(ours, table.indexes)),
    )


def _programs(definition: Definition) -> dict[str, list[str]]:
    """The views, triggers and the like in any engine's DDL."""
    found = defaultdict(list)
    for sql in dict.fromkeys(sql for section in definition.sections.values() for sql in section):
        if program := PROGRAM.search(sql):
            plural = "Policies" if program[1].upper() == "POLICY" else f"{program[1].capitalize()}s"
            found[f"{plural} left out"].append(re.sub(r'["`\[\]]', "", program[2]))
    return found

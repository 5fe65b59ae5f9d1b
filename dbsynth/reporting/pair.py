"""Reads a source and its clone side by side, both under the source's names and structure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from dbsynth.codecs.interface import Field
from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.databases.translation.columns import column_names, table_names
from dbsynth.databases.translation.traits import Names
from dbsynth.planning.frames import Frame
from dbsynth.planning.glance import glance_at, no_rows
from dbsynth.planning.matching import askable
from dbsynth.planning.plan import describe_fields, plan_tables
from dbsynth.planning.reading import read_frames
from dbsynth.planning.selection import select
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.survey import survey
from dbsynth.planning.table_plan import TablePlan
from dbsynth.progress import Progress
from dbsynth.schema import Definition, Link, Schema, Structure, Table


class Clone(Source):
    """The target under the source's names. A table that it lacks is empty, and a column is NULL."""

    def __init__(self, target: Source, schema: Schema) -> None:
        self.target, self.notes = target, target.notes
        self.schema, self.own = schema, target.reflect()
        found = _match(table_names(schema, Names("primary")), self.own.tables)
        self.tables = {name: self.own.tables[theirs] for name, theirs in found.items()}
        self.columns = {
            name: _match(column_names(schema.tables[name]), theirs.by_name)
            for name, theirs in self.tables.items()
        }

    def reflect(self) -> Schema:
        return self.schema

    def definition(self, schema: Schema) -> Definition:
        return self.target.definition(self.own)

    def has(self, table: str, columns: Collection[str]) -> bool:
        return table in self.tables and all(column in self.columns[table] for column in columns)

    def renamed(self, table: str, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(self.columns[table].get(column, column) for column in columns)

    def count(self, table: Table) -> int:
        return self.target.count(self.tables[table.name]) if table.name in self.tables else 0

    def read(
        self,
        table: Table,
        columns: Sequence[str] | None = None,
        *,
        fraction: float | None = None,
        matching: pa.Table | None = None,
        where: str | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        wanted = list(columns or (column.name for column in table.loaded))
        held = [name for name in wanted if self.has(table.name, [name])]
        keys = None if matching is None else self._keys(table, matching)
        if not held or (keys is not None and not len(keys)):
            return no_rows(table).select(wanted)
        theirs = self.renamed(table.name, held)
        rows = self.target.read(
            self.tables[table.name], theirs, fraction=fraction, matching=keys, where=where, limit=limit
        ).rename_columns(held)
        return pa.table(
            {name: rows[name] if name in held else pa.nulls(len(rows), "string") for name in wanted}
        )

    def group_sizes(self, table: Table, matching: pa.Table) -> tuple[pa.Table, list[int]]:
        keys = self._keys(table, matching)
        if not len(keys):
            return matching.slice(0, 0), []
        found, sizes = self.target.group_sizes(self.tables[table.name], keys)
        return found.select(keys.column_names).rename_columns(matching.column_names), sizes

    def _keys(self, table: Table, matching: pa.Table) -> pa.Table:
        if not self.has(table.name, matching.column_names):
            return matching.slice(0, 0)
        return askable(matching, self.tables[table.name], self.renamed(table.name, matching.column_names))


def _match(translated: Mapping[str, str], present: Collection[str]) -> dict[str, str]:
    """The target's name for each of the source's: the same, or as another engine would spell it."""
    free = {name.casefold(): name for name in present if name not in translated}
    found = {name: name if name in present else free.get(new.casefold()) for name, new in translated.items()}
    return {name: theirs for name, theirs in found.items() if theirs is not None}


@dataclass(frozen=True)
class Pair:
    config: Config
    schema: Schema
    structure: Structure
    plans: dict[str, TablePlan]
    fields: dict[str, dict[str, Field]]
    real: dict[str, Frame]
    synthetic: dict[str, Frame]
    clone: Clone

    @property
    def links(self) -> list[Link]:
        return [link for table in self.structure.tables.values() for link in table.links]

    @property
    def same_engine(self) -> bool:
        return self.schema.dialect == self.clone.own.dialect

    def key_columns(self, table: str) -> set[str]:
        """The columns that only identify a row or a parent, and so are new in a clone."""
        keys = {column for link in self.structure.tables[table].links for column in link.columns}
        primary = self.schema.tables[table].primary_key
        return keys.union(primary) if len(primary) == 1 else keys


def read_pair(source: Source, target: Source, config: Config, progress: Progress) -> Pair:
    with progress.stage("reflect"):
        schema = select(source.reflect(), config)
        clone = Clone(target, schema)
    structure, real = survey(source, schema, config, progress)
    totals = {name: clone.count(table) for name, table in schema.tables.items()}
    with progress.stage("read", sum(totals.values())) as done:
        synthetic = read_frames(
            glance_at(clone, totals, schema, config, done),
            {name: list(table.links) for name, table in structure.tables.items()},
            {name: table.role for name, table in structure.tables.items()},
            done,
        )
    with progress.stage("plan"):
        plans = plan_tables(schema, SourceWorld(structure, real), config)
    fields = {
        name: describe_fields(schema.tables[name], schema.dialect, table.people, config)
        for name, table in structure.tables.items()
    }
    return Pair(config, schema, structure, plans, fields, real, synthetic, clone)


def is_whole(frame: Frame) -> bool:
    return frame.training >= frame.total


def fair(frame: Frame, column: str) -> pa.StringArray:
    """A column without the rows that were read only as some child's parent."""
    return frame.column(column)[: frame.training]

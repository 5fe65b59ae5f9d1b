"""A first look at the source: small tables whole, and enough of each large one to decide the structure."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import flat
from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.planning.matching import askable, joined, match_rows
from dbsynth.planning.names import split_key
from dbsynth.schema import Schema, Table
from dbsynth.tokens import Mask

# Rows looked at in a large table: enough to see a column that one row in a thousand fills.
GLANCE_ROWS = 10_000
# Rows that show how wide a table is before the rest is read.
WIDTH_ROWS = 200
# However wide its rows, a table is learned from this many.
FEWEST_ROWS = 1000
# What the rows read from all tables may take together, before parent rows are added to the samples.
MEMORY_BYTES = 400 << 20


def no_rows(table: Table) -> pa.Table:
    return pa.table({column.name: pa.array([], pa.string()) for column in table.loaded})


@dataclass
class Glance:
    schema: Schema
    rows: dict[str, pa.Table]
    totals: dict[str, int]
    source: Source | None = None  # None when there is only a schema to go by
    caps: dict[str, int] = field(default_factory=dict)  # per table: the rows to learn from
    _distinct: dict[tuple[str, tuple[str, ...]], bool] = field(default_factory=dict)

    def is_whole(self, table: str) -> bool:
        return len(self.rows[table]) >= self.totals[table]

    def column(self, table: str, name: str) -> pa.StringArray:
        return flat(self.rows[table][name])

    def spread(self, table: str, columns: Sequence[str], size: int = GLANCE_ROWS) -> pa.Table:
        """Up to `size` rows from all over what was read."""
        rows = self.rows[table].select(list(columns))
        # Even steps would fall in with rows that repeat in a cycle.
        picks = np.random.default_rng(0).choice(len(rows), size, replace=False) if len(rows) > size else None
        return rows if picks is None else rows.take(np.sort(picks))

    def filled(self, table: str, columns: Sequence[str]) -> float:
        rows = self.rows[table]
        return 1 - max(rows[name].null_count for name in columns) / len(rows) if len(rows) else 0.0

    def is_distinct(self, table: str, *columns: str) -> bool:
        """Whether the rows seen all have these columns filled, and no two alike."""
        if (table, columns) not in self._distinct:
            values = joined(self.rows[table].select(list(columns)).columns)
            self._distinct[table, columns] = pc.count_distinct(values).as_py() == len(values)
        return self._distinct[table, columns]

    def contains(self, table: str, columns: Sequence[str], keys: pa.Table) -> Mask:
        """Which of `keys` occur in these columns of a table, asking the source when the table is large."""
        among = self.rows[table].select(list(columns))
        if self.source and not self.is_whole(table):
            asked = askable(keys, self.schema.tables[table], columns)
            if len(asked):
                among = self.source.read(self.schema.tables[table], columns, matching=asked)
        return match_rows(keys, among) >= 0


def glance_at(
    source: Source, totals: dict[str, int], schema: Schema, config: Config, done: Callable[[int], None]
) -> Glance:
    rows = {
        name: source.read(table, limit=WIDTH_ROWS) if totals[name] and table.loaded else no_rows(table)
        for name, table in schema.tables.items()
    }
    caps = dict.fromkeys(rows, config.training_rows)
    if "training_rows" not in config.model_fields_set:
        widths = {name: max(seen.nbytes, 1) / max(len(seen), 1) for name, seen in rows.items()}
        allowance = _allowance([min(totals[name], caps[name]) * widths[name] for name in rows])
        caps = {name: int(min(caps[name], max(allowance / widths[name], FEWEST_ROWS))) for name in rows}
    for name, table in schema.tables.items():
        if len(rows[name]) < totals[name] and table.loaded:
            if totals[name] <= caps[name]:
                rows[name] = source.read(table).combine_chunks()
            elif _may_hide_keys(table):
                rows[name] = source.read(table, fraction=min(GLANCE_ROWS, caps[name] / 2) / totals[name])
        if len(rows[name]) >= totals[name]:
            done(totals[name])
    return Glance(schema, rows, totals, source, caps)


def _allowance(sizes: Collection[float]) -> float:
    """The bytes that each table may take, so that the largest share what the others leave."""
    left = float(MEMORY_BYTES)
    for place, size in enumerate(sorted(sizes)):
        if size > (share := left / (len(sizes) - place)):
            return share
        left -= size
    return float("inf")


def _may_hide_keys(table: Table) -> bool:
    """Whether a scan is worth its time: a key that was added later is NULL in the first rows."""
    declared = {name for key in table.foreign_keys for name in key.columns}
    return not declared or any(
        column.nullable if column.name in declared else bool(split_key(column.name)[1])
        for column in table.loaded
        if (column.name,) != table.primary_key
    )

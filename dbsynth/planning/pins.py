"""Pinned rows: source rows that the application expects by key, such as user 1 or the default tenant."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import find_rows, flat
from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.errors import UsageError
from dbsynth.planning.frames import Frame
from dbsynth.privacy.release import released
from dbsynth.schema import Column, Kind, Role, Schema, Structure, Table, Use
from dbsynth.stored import stored
from dbsynth.tokens import Ints

# Pinning is for the few rows that code names. More would be a way to copy people.
MOST_PINNED = 100
# A column of this few values is a flag, whatever its type.
FLAG_VALUES = 8


@stored
class Pins:
    """They become the table's first rows, with their keys and flags. The rest of each row is drawn."""

    size: int
    values: dict[str, pa.StringArray]
    parents: dict[str, Ints]  # per link: a pinned or kept row of the parent, or -1 to choose one as usual


def read_pins(
    source: Source, schema: Schema, structure: Structure, frames: Mapping[str, Frame], config: Config
) -> dict[str, Pins]:
    read: dict[str, pa.Table] = {}
    pins = {}
    for name, planned in structure.tables.items():
        table, predicate = schema.tables[name], config.table(name).pin
        if planned.role == Role.KEEP:
            read[name] = frames[name].values
        elif predicate and planned.role == Role.SYNTHESISE:
            rows = read[name] = _read(source, table, predicate)
            parents = {
                link.name: find_rows(rows.select(link.columns), read[link.parent].select(link.parent_columns))
                for link in planned.links
                if link.parent in read and link.use in (Use.OWNER, Use.OTHER, Use.KEPT) and not link.when
            }
            linked = {column for link in planned.links for column in link.columns}
            values = {
                column.name: flat(rows[column.name])
                for column in table.loaded
                if column.name not in linked
                and (column.name in table.primary_key or _is_flag(column, rows, frames[name], config.k))
            }
            pins[name] = Pins(len(rows), values, parents)
    return pins


def _read(source: Source, table: Table, predicate: str) -> pa.Table:
    rows = source.read(table, where=predicate, limit=MOST_PINNED + 1)
    if not 0 < len(rows) <= MOST_PINNED:
        found = f"more than {MOST_PINNED} rows" if len(rows) else "no row"
        raise UsageError(
            f'the pin of "{table.name}" matches {found}.\n'
            f'Write a predicate for the few rows that the application expects, such as pin = "id = 1".'
        )
    return rows


def _is_flag(column: Column, pinned: pa.Table, frame: Frame, k: int) -> bool:
    if column.type.kind in (Kind.BOOLEAN, Kind.ENUM):
        return True
    values = frame.column(column.name)
    if column.type.kind not in (Kind.INTEGER, Kind.TEXT) or len(values.unique()) > FLAG_VALUES:
        return False
    shared = released(values, frame.subjects, k, name=column.name, public=("0", "1"))
    allowed = pa.concat_arrays([shared, pa.array(["0", "1", None], pa.string())])
    return bool(np.all(pc.is_in(pinned[column.name], allowed).to_numpy()))

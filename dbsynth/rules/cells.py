"""One way to reach a row's cells and its ancestors', in the source and in the spool alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa

from dbsynth.arrays import Hashes, follow, hash_text, mix, take
from dbsynth.codecs.interface import Axis
from dbsynth.schema import Structure
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Tokens

Path = tuple[str, ...]


def next_sibling(table: str) -> str:
    """The name of the hidden link from each row to the one after it in its family."""
    return f"next in {table}"


def stand_in(link: str) -> str:
    """The name of the hidden link to the row's parent or, failing one, to any row of that table."""
    return f"any of {link}"


@stored
class Operand:
    """A column of the row that `path`'s links lead to, or with no column that row itself."""

    path: Path = ()
    column: str | None = None
    axis: Axis | None = None

    @property
    def key(self) -> tuple[Path, str | None]:
        return self.path, self.column

    def __str__(self) -> str:
        steps = [link.partition("(")[2].partition(")")[0] or "next" for link in self.path]
        return ".".join([*steps, *filter(None, [self.column])]) or "the row"


class Rows(Protocol):
    """One table's rows."""

    size: int
    parents: dict[str, Ints]

    def take(self, column: str, rows: Ints) -> pa.StringArray: ...

    def tokens(self, rows: Ints) -> Tokens: ...

    def whole(self, link: str) -> Mask:
        """The rows whose children by `link` are all at hand."""


@dataclass
class World:
    """Every table's rows, and where each link leads."""

    structure: Structure
    tables: Mapping[str, Rows]
    targets: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.targets = {next_sibling(name): name for name in self.structure.tables}
        for table in self.structure.tables.values():
            for link in table.links:
                self.targets[link.name] = self.targets[stand_in(link.name)] = link.parent

    def reach(self, table: str, rows: Ints, path: Path) -> tuple[str, Ints]:
        for link in path:
            table, rows = self.targets[link], follow(self.tables[table].parents[link], rows)
        return table, rows

    def text(self, table: str, rows: Ints, operand: Operand) -> pa.StringArray:
        assert operand.column is not None
        table, rows = self.reach(table, rows, operand.path)
        return self.tables[table].take(operand.column, rows)

    def codes(self, table: str, rows: Ints, operand: Operand) -> Hashes:
        """A number that is equal where the operand is, and 0 where it is NULL or out of reach."""
        if operand.column is not None:
            return hash_text(self.text(table, rows, operand))
        reached = self.reach(table, rows, operand.path)[1]
        return mix(reached) * (reached >= 0)


class Cells(ABC):
    """Some rows of one table, as a rule sees them."""

    size: int

    def __init__(self) -> None:
        self._ticks: dict[tuple[Path, str | None, int], tuple[Ints, Mask]] = {}

    @abstractmethod
    def text(self, operand: Operand) -> pa.StringArray: ...

    def ticks(self, operand: Operand) -> tuple[Ints, Mask]:
        assert operand.axis is not None
        key = (*operand.key, operand.axis.scale)
        if key not in self._ticks:
            self._ticks[key] = operand.axis.ticks(self.text(operand))
        return self._ticks[key]

    def doubt(self, rows: Mask) -> None:  # noqa: B027
        """Mark rows in which a rule could not be made to hold."""


class TableCells(Cells):
    """A whole table. Tables that share `views` parse and hash each column once between them."""

    def __init__(self, world: World, table: str, views: dict[str, TableCells] | None = None) -> None:
        super().__init__()
        self.world, self.table = world, table
        self.size = world.tables[table].size
        self.rows = np.arange(self.size)
        self._views = {} if views is None else views
        self._views[table] = self
        self._hashes: dict[str | None, Hashes] = {}

    def view(self, table: str) -> TableCells:
        return self._views.get(table) or TableCells(self.world, table, self._views)

    def parents(self, link: str) -> Ints:
        return self.world.tables[self.table].parents[link]

    def whole(self, link: str) -> Mask:
        return self.world.tables[self.table].whole(link)

    def text(self, operand: Operand) -> pa.StringArray:
        return self.world.text(self.table, self.rows, operand)

    def hashes(self, operand: Operand) -> Hashes:
        if operand.path:
            table, rows = self.world.reach(self.table, self.rows, operand.path)
            return _gather(self.view(table).hashes(Operand((), operand.column)), rows)
        if operand.column not in self._hashes:
            self._hashes[operand.column] = self.world.codes(self.table, self.rows, operand)
        return self._hashes[operand.column]

    def ticks(self, operand: Operand) -> tuple[Ints, Mask]:
        if not operand.path:
            return super().ticks(operand)
        table, rows = self.world.reach(self.table, self.rows, operand.path)
        ticks, valid = self.view(table).ticks(Operand((), operand.column, operand.axis))
        return _gather(ticks, rows), _gather(valid, rows)


def _gather(values: np.ndarray, rows: Ints) -> np.ndarray:
    return np.append(values, np.zeros(1, values.dtype))[rows]


def render(axis: Axis, ticks: Ints, valid: Mask) -> pa.StringArray:
    text = axis.text(np.clip(ticks, *axis.bounds))
    return text if valid.all() else take(text, np.where(valid, np.arange(len(valid)), -1))


def approximate(cells: Cells, operand: Operand, rows: Ints | slice = slice(None)) -> np.ndarray:
    """The values as floats, and NaN where there are none."""
    assert operand.axis
    ticks, valid = cells.ticks(operand)
    return np.where(valid[rows], ticks[rows] / 10.0**operand.axis.scale, np.nan)


def rounded(values: np.ndarray) -> Ints:
    """Halves go away from zero, as in SQL, also where the float falls a hair short of one."""
    return (np.sign(values) * np.floor(np.abs(values) + 0.500001)).astype(np.int64)


def rescale(ticks: Ints, scale: int, to: int) -> Ints:
    """The same numbers with `to` digits after the point, rounded half away from zero as SQL does."""
    if to >= scale:
        return ticks * 10 ** min(to - scale, 18)
    unit = 10 ** min(scale - to, 18)
    return np.sign(ticks) * ((np.abs(ticks) + unit // 2) // unit)

"""What a rule is. Each one compiles to a restriction, a derivation, an adjustment or a final column."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from dbsynth.rules.cells import Cells, Operand, TableCells, render
from dbsynth.tokens import Ints, Mask

# A discovered rule needs rows that would have broken it had the columns been unrelated. With this many
# expected, none breaking it is a one in 20,000 accident.
SUPPORT = 10

# Candidates are screened on this many rows before the whole table is looked at.
PROBES = 256


def probes(size: int, most: int = PROBES) -> np.ndarray:
    return np.unique(np.linspace(0, size - 1, min(size, most)).astype(np.int64))


def shuffled(size: int) -> np.ndarray:
    """A fixed permutation, to see how a rule fares between unrelated rows."""
    return np.random.default_rng(0).permutation(size)


class Rule(Protocol):
    @property
    def name(self) -> str:
        """Unique in its table, and free of source values: `plan` prints it and the config switches it."""

    def broken(self, cells: TableCells) -> int:
        """How many rows break the rule."""


class RowRule(Rule, Protocol):
    @property
    def column(self) -> str: ...

    @property
    def operands(self) -> tuple[Operand, ...]: ...


class Derivation(RowRule, Protocol):
    """Gives a column from its row and parents."""

    def derive(self, cells: Cells) -> pa.StringArray: ...


class Adjustment(RowRule, Protocol):
    """Corrects a column after it is drawn."""

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray: ...


class Tally(Rule, Protocol):
    """Gives a column from other rows, once they all exist."""

    @property
    def column(self) -> str: ...

    def tally(self, cells: TableCells) -> pa.StringArray: ...


class OfColumn:
    """A rule about one column of its own table."""

    own: Operand

    @property
    def column(self) -> str:
        assert self.own.column is not None
        return self.own.column


class Computed(OfColumn):
    """A derivation in exact ticks, which are rendered or compared."""

    def compute(self, cells: Cells) -> tuple[Ints, Mask]:
        raise NotImplementedError

    def derive(self, cells: Cells) -> pa.StringArray:
        assert self.own.axis
        ticks, valid = self.compute(cells)
        low, high = self.own.axis.bounds
        cells.doubt(valid & ((ticks < low) | (ticks > high)))
        return render(self.own.axis, ticks, valid)

    def broken(self, cells: TableCells) -> int:
        (want, known), (got, valid) = self.compute(cells), cells.ticks(self.own)
        return int(((known != valid) | (known & (want != got))).sum())

"""The columns of a link, which take their values from the parent row."""

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.rules.cells import Cells, Operand, TableCells
from dbsynth.stored import stored


@stored
class Reference:
    """The first of `operands` that is not NULL: a column may serve several links."""

    column: str
    operands: tuple[Operand, ...]
    none: str | None = None

    @property
    def name(self) -> str:
        return f"{self.column} refers to a parent"

    def derive(self, cells: Cells) -> pa.StringArray:
        return pc.coalesce(*map(cells.text, self.operands), pa.scalar(self.none, pa.string()))

    def broken(self, cells: TableCells) -> int:
        return 0


@stored
class ParentType:
    """The type column of a polymorphic key: the label of whichever link has a parent."""

    column: str
    operands: tuple[Operand, ...]
    labels: tuple[str, ...]
    none: str | None = None

    @property
    def name(self) -> str:
        return f"{self.column} names the parent's table"

    def derive(self, cells: Cells) -> pa.StringArray:
        values = pa.repeat(pa.scalar(self.none, pa.string()), cells.size)
        for operand, label in zip(self.operands, self.labels, strict=True):
            values = pc.if_else(cells.text(operand).is_valid(), label, values)
        return values

    def broken(self, cells: TableCells) -> int:
        return 0

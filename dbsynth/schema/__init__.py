"""What a database declares, in terms that hold on every engine."""

from dbsynth.schema.links import Link, Role, Structure, TableStructure, Use
from dbsynth.schema.tables import Check, Column, Definition, ForeignKey, Index, Schema, Table, Unique
from dbsynth.schema.types import ColumnType, Kind, Limits

__all__ = [
    "Check",
    "Column",
    "ColumnType",
    "Definition",
    "ForeignKey",
    "Index",
    "Kind",
    "Limits",
    "Link",
    "Role",
    "Schema",
    "Structure",
    "Table",
    "TableStructure",
    "Unique",
    "Use",
]

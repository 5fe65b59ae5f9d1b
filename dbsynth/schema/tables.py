"""Tables, their columns and their constraints. SQL held here is in the schema's dialect."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from dbsynth.schema.types import ColumnType
from dbsynth.stored import stored


@stored
class Column:
    name: str
    type: ColumnType
    nullable: bool = True
    default: str | None = None  # SQL
    computed: str | None = None  # SQL of a generated column, which is neither read nor loaded
    serial: bool = False  # filled from a sequence, an identity or AUTO_INCREMENT
    declared_type: str = ""  # as written in DDL


@stored
class Unique:
    """A primary key, unique constraint or unique index."""

    name: str
    columns: tuple[str, ...]  # every column that its parts mention, predicate aside
    primary: bool = False
    where: str | None = None  # the predicate of a partial index
    expressions: tuple[str, ...] = ()  # the SQL of every part, when any part is not a bare column
    folded: bool = False  # equality ignores case, accents or trailing spaces, or sees only a prefix
    nulls_equal: bool = False
    overlaps: bool = False  # an EXCLUDE constraint, or a key WITHOUT OVERLAPS

    @property
    def plain(self) -> bool:
        """Whether two rows collide exactly when their columns' text is equal."""
        return not (self.where or self.expressions or self.folded or self.overlaps)


@stored
class Check:
    """A condition on one row: a CHECK, a domain's CHECK put in terms of its column, or partition bounds."""

    name: str
    sql: str
    columns: tuple[str, ...]


@stored
class ForeignKey:
    name: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    period: bool = False  # the last column is a range that the parent's must cover
    on_delete: str | None = None
    on_update: str | None = None


@stored
class Index:
    """A non-unique index on bare columns, which any engine can recreate."""

    name: str
    columns: tuple[str, ...]


@stored
class Table:
    """A table that holds rows of its own. A partitioned table is one; its partitions are not."""

    name: str  # unique in the database and shown to users: `orders`, or `sales.orders` off the default schema
    path: tuple[str, ...]  # the identifiers that name it in SQL: (schema, table) or (table,)
    columns: tuple[Column, ...]
    uniques: tuple[Unique, ...] = ()
    checks: tuple[Check, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    indexes: tuple[Index, ...] = ()

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def loaded(self) -> tuple[Column, ...]:
        """The columns that are read from a source and written to a target."""
        return tuple(column for column in self.columns if column.computed is None)

    @property
    def primary_key(self) -> tuple[str, ...]:
        return next((unique.columns for unique in self.uniques if unique.primary), ())

    def inputs(self, columns: Iterable[str]) -> tuple[str, ...]:
        """The columns that any generated one among `columns` may be computed from."""
        sql = " ".join(self.by_name[name].computed or "" for name in columns if name in self.by_name).lower()
        return tuple(name for name in self.by_name if name.lower() in sql)

    def with_inputs(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*columns, *self.inputs(columns)]))

    @property
    def constrained(self) -> set[str]:
        """The columns that a CHECK or a unique key may read."""
        named = [name for check in self.checks for name in check.columns]
        named += [name for unique in self.uniques for name in unique.columns]
        predicates = " ".join(unique.where or "" for unique in self.uniques).lower()
        named += [name for name in self.by_name if name.lower() in predicates]
        return set(self.with_inputs(named))


@stored
class Schema:
    dialect: str  # sqlglot's name for the engine's SQL
    tables: dict[str, Table]


@stored
class Definition:
    """The engine's own DDL, in sections that only that engine's module interprets."""

    engine: str
    version: str
    sections: dict[str, tuple[str, ...]]

"""What the rest of dbsynth asks of a database. Rows are Arrow tables of strings (see `Kind`)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa

from dbsynth.progress import Progress
from dbsynth.schema import Definition, Schema, Table


class Source(ABC):
    """A read-only session on one snapshot. Used from one thread."""

    notes: list[str]  # what missing rights or row-level security hide, with the grant that would show it

    @abstractmethod
    def reflect(self) -> Schema: ...

    @abstractmethod
    def definition(self, schema: Schema) -> Definition:
        """The DDL of the tables in `schema`, and of every other object that needs no table outside it."""

    def outline(self, schema: Schema) -> Definition:
        """As much of `definition` as a run needs that recreates none of it: for an existing schema, or for
        naming what does not cross to another engine."""
        return self.definition(schema)

    @abstractmethod
    def count(self, table: Table) -> int: ...

    @abstractmethod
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
        """Rows of `columns` (default: the loaded ones), in the same order each time for the same data.

        `fraction` takes a repeatable sample spread over the whole table. `matching` takes the rows that
        equal one of its distinct rows on the columns it names. `where` is the user's own SQL.
        """

    @abstractmethod
    def group_sizes(self, table: Table, matching: pa.Table) -> tuple[pa.Table, list[int]]:
        """The rows of `matching` that occur in `table`, and how often each does."""


class Build(ABC):
    """One run's hold on a target. Until `load` is called, what the target held is untouched or restorable."""

    # As the target will enforce it, under the model's table and column names. On another engine that is
    # the translation; in an existing schema it is what the target declares.
    schema: Schema
    notes: list[str]  # what could not be carried over

    @abstractmethod
    def existing(self, table: Table) -> pa.Table | None:
        """The rows that a table of an existing schema already holds, if any."""

    @abstractmethod
    def violations(self, table: Table, rows: pa.Table) -> dict[int, str]:
        """The engine's verdict: for each row it would refuse, the name of the `Check` or `Unique`.

        A refusal that belongs to neither gives the column's name, if known. Foreign keys are not judged.
        Rows are taken in order, and those that pass are remembered, so that later rows of this table
        collide with them. Called for one table at a time.
        """

    @abstractmethod
    def forget(self) -> None:
        """Forget the rows judged so far."""

    @abstractmethod
    def load(
        self,
        batches: Mapping[str, Iterable[pa.Table]],
        sizes: Mapping[str, int],
        after_load: Sequence[str],
        progress: Progress,
    ) -> None:
        """Load each table in the order given, finish the schema, verify, run the user's SQL and commit.

        Each iterable can be walked more than once. `sizes` holds the row counts to verify.
        """


class Target(ABC):
    """A database to build in, held against other runs for as long as it is open."""

    @abstractmethod
    def check(self, source: Source | None, chosen: Callable[[Schema], Schema] | None = None) -> None:
        """Refuse, before any training, a target that is the source, is not empty or cannot be written.

        `chosen` narrows the source's schema to the tables that the run covers.
        """

    @abstractmethod
    def runs_ddl_of(self, source: Source) -> bool:
        """Whether a build takes the source's whole `definition`, and not only its `outline`."""

    @abstractmethod
    def build(self, schema: Schema, definition: Definition | None) -> AbstractContextManager[Build]:
        """Recreate a schema. Leaving without `load`, or on an error, leaves the target as it was.

        A schema of another engine needs no definition.
        """

    @abstractmethod
    def fill(
        self, schema: Schema | None, definition: Definition | None = None
    ) -> AbstractContextManager[Build]:
        """Load into the target's own schema. The arguments are the model's, and `seed` has none."""

"""What a build in a new schema and one in an existing schema share: judging, and loading by COPY."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain

import psycopg2
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.databases.base import BaseBuild
from dbsynth.databases.postgres.derived import advance_sequences, refresh_views
from dbsynth.databases.postgres.judge import Judge
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.databases.postgres.transfer import copy_in, refused_column
from dbsynth.errors import DatabaseError
from dbsynth.schema import ForeignKey, Schema, Table

SRID = re.compile(r",(\d+)\)$")  # as in geometry(Point,4326)
VALIDATED_KEYS = """
SELECT n.nspname, c.relname, conname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
JOIN pg_namespace n ON n.oid = c.relnamespace WHERE contype = 'f' AND convalidated"""


class PostgresBuild(BaseBuild[PostgresSession]):
    def __init__(self, session: PostgresSession, schema: Schema) -> None:
        super().__init__(session, schema)
        self.committed = False
        self._judge: Judge | None = None
        self._trial = ExitStack()
        self._validated: set[tuple[str, ...]] = set()

    @abstractmethod
    def prepare_trial(self, table: Table) -> None:
        """Put every constraint of the table in force but its foreign keys, and no trigger or rule."""

    def can_freeze(self, table: Table) -> bool:
        """Whether rows can be written as already visible to all, which spares rewriting each page later."""
        return False

    def forget(self) -> None:
        self.end_trial()

    def violations(self, table: Table, rows: pa.Table) -> dict[int, str]:
        if not len(rows) or not rows.num_columns:
            return {}
        table = self.schema.tables[table.name]
        with self.session.doing(f'judge rows for "{table.name}"'):
            if self._judge is None or self._judge.table is not table:
                self.end_trial()
                self._trial.enter_context(self.session.atomic(keep=False))
                self.prepare_trial(table)
                self._use_scratch_files(table)
                self.session.execute("SET CONSTRAINTS ALL IMMEDIATE")
                self._judge = Judge(self.session, table)
            return self._judge.violations(_with_srids(table, rows))

    def _use_scratch_files(self, table: Table) -> None:
        """Give the table new files, which the rollback deletes, so judged rows leave no bloat or WAL."""
        family = self.session.family(table)
        leaves = self.session.column(
            f"SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND oid IN ({family})"
        )
        for leaf in leaves:
            self.session.attempt(f"ALTER TABLE {leaf} SET UNLOGGED")

    def end_trial(self) -> None:
        self._judge = None
        self._trial.close()

    def begin(self, tables: Sequence[Table]) -> None:
        self.end_trial()

    def insert(self, table: Table, rows: pa.Table) -> None:
        self.load_table(table, [rows], lambda done: None)

    def load_table(self, table: Table, batches: Iterable[pa.Table], advance: Callable[[int], None]) -> None:
        filled = (rows for rows in batches if len(rows))
        first = next(filled, None)
        if first is None:
            return
        session, names = self.session, first.column_names

        def counted() -> Iterator[pa.Table]:
            for rows in chain([first], filled):
                yield _with_srids(table, rows.select(names))
                advance(len(rows))

        if not names:
            size = sum(map(len, counted()))
            session.execute(f"INSERT INTO {session.name(table)} SELECT FROM generate_series(1, {size})")
            return
        try:
            copy_in(session, session.name(table), names, counted(), self.can_freeze(table))
        except psycopg2.Error as error:
            if column := refused_column(error, names):
                reason = session.explain(error)
                raise DatabaseError(
                    f'could not load the column "{column}" of "{table.name}": {reason}'
                ) from None
            raise

    def derive(self, tables: Sequence[Table], unfilled: Collection[str] = ()) -> None:
        """Bring statistics, sequences and materialized views up to the loaded rows."""
        session = self.session
        for table in tables:
            session.attempt(f"ANALYZE {session.name(table)}")
        advance_sequences(session, list(self.schema.tables.values()))
        self.notes += refresh_views(session, unfilled)
        self._validated = set(session.rows(VALIDATED_KEYS))

    def unchecked_keys(self, table: Table) -> Sequence[ForeignKey]:
        """Those declared NOT VALID, NOT ENFORCED, or only on partitions."""
        path = (
            table.path if len(table.path) == 2 else (self.session.value("SELECT current_schema"), *table.path)
        )
        return [key for key in table.foreign_keys if (*path, key.name) not in self._validated]

    def verify_size(self, table: Table, size: int) -> None:
        # Rolled back to give up the locks that counting takes on the table's indexes.
        with self.session.doing(f'verify "{table.name}"'), self.session.atomic(keep=False):
            super().verify_size(table, size)


def _with_srids(table: Table, rows: pa.Table) -> pa.Table:
    """Well-known text names no reference system, and a PostGIS column can demand one."""
    for place, name in enumerate(rows.column_names):
        column = table.by_name[name]
        if column.type.spatial and (srid := SRID.search(column.declared_type)):
            rows = rows.set_column(
                place, name, pc.binary_join_element_wise(f"SRID={srid[1]}", rows[name], ";")
            )
    return rows

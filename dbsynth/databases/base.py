"""The portable Source, Build and Target. Each engine overrides only what differs."""

import shlex
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import ClassVar

import pyarrow as pa

from dbsynth.databases.interface import Build, Source, Target
from dbsynth.databases.session import Session
from dbsynth.display import counted, listing
from dbsynth.errors import ConstraintError, DatabaseError, ModelFileError, TargetError
from dbsynth.progress import Progress
from dbsynth.schema import Column, ColumnType, Definition, ForeignKey, Kind, Schema, Table


def text_table(names: Sequence[str], rows: Sequence[Sequence[str | None]]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names=list(names))


def another_run(name: str) -> TargetError:
    return TargetError(
        f'another dbsynth run is using the target "{name}".\nWait for it to finish, or stop it.'
    )


class BaseSource[S: Session](Source):
    # Keys in one IN list: few round trips, yet far below any server's limit on a statement's size.
    keys_per_query: ClassVar[int] = 5_000

    def __init__(self, session: S) -> None:
        self.session = session
        self.notes = []

    @abstractmethod
    def as_text(self, column: Column) -> str:
        """SQL that `fetch` turns into the column's text form."""

    @abstractmethod
    def sampled(self, table: Table, fraction: float) -> tuple[str, str | None]:
        """The FROM item, and the condition if one is needed, that take a repeatable sample."""

    def order(self, table: Table) -> str:
        """An ORDER BY list that makes reads repeatable, or nothing where a scan already is."""
        return ""

    def fetch(self, sql: str, columns: Sequence[Column]) -> pa.Table:
        """Run a SELECT of `as_text(column)` for each of `columns`."""
        return text_table([column.name for column in columns], self.session.rows(sql))

    def select(self, columns: Sequence[Column], rest: str) -> pa.Table:
        """`columns` in their text form. `rest` is the query from FROM onwards."""
        return self.fetch(f"SELECT {', '.join(map(self.as_text, columns))} {rest}", columns)

    def count(self, table: Table) -> int:
        return self.session.count(table)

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
        wanted = table.loaded if columns is None else [table.by_name[name] for name in columns]
        relation, sample = self.session.relation(table), None
        if fraction is not None and fraction < 1:
            relation, sample = self.sampled(table, fraction)
        order = self.order(table)
        parts = [text_table([column.name for column in wanted], [])]
        if not wanted:
            return parts[0]
        with self.session.doing(f'read "{table.name}"' + (f" where {where}" if where else "")):
            for keys in [None] if matching is None else self.key_conditions(table, matching):
                # The line break ends a comment in the user's SQL.
                conditions = " AND ".join(f"({part}\n)" for part in (sample, keys, where) if part)
                rest = f"FROM {relation}"
                rest += f" WHERE {conditions}" if conditions else ""
                rest += f" ORDER BY {order}" if order else ""
                rest += "" if limit is None else f" LIMIT {limit}"
                parts.append(self.select(wanted, rest))
                if limit is not None and (limit := limit - len(parts[-1])) <= 0:
                    break
        return pa.concat_tables(parts[1:] or parts)

    def group_sizes(self, table: Table, matching: pa.Table) -> tuple[pa.Table, list[int]]:
        names = matching.column_names
        columns = [table.by_name[name] for name in names]
        size = Column("dbsynth_group_size", ColumnType(Kind.INTEGER))
        keys = self.session.quote_all(names)
        parts = [text_table([*names, size.name], [])]
        with self.session.doing(f'count the families in "{table.name}"'):
            for condition in self.key_conditions(table, matching):
                groups = (
                    f"SELECT {keys}, count(*) AS {self.session.quote(size.name)}"
                    f" FROM {self.session.relation(table)} WHERE {condition} GROUP BY {keys}"
                )
                parts.append(self.select([*columns, size], f"FROM ({groups}) AS sizes"))
        found = pa.concat_tables(parts)
        return found.select(names), found[size.name].cast(pa.int64()).to_pylist()

    def key_conditions(self, table: Table, matching: pa.Table) -> Iterator[str]:
        """Conditions that between them take each row equal to one in `matching`, once."""
        names = matching.column_names
        distinct = matching.drop_null().group_by(names, use_threads=False).aggregate([])
        for start in range(0, len(distinct), self.keys_per_query):
            chunk = distinct.slice(start, self.keys_per_query)
            literals = [
                [self.session.literal(text, table.by_name[name]) for text in chunk[name].to_pylist()]
                for name in names
            ]
            yield self.among(names, [", ".join(row) for row in zip(*literals, strict=True)])

    def among(self, names: Sequence[str], rows: Sequence[str]) -> str:
        """`names IN rows`, where each row is a list of literals."""
        listed = ", ".join(rows) if len(names) == 1 else "(" + "), (".join(rows) + ")"
        return f"({self.session.quote_all(names)}) IN ({listed})"


class BaseBuild[S: Session](Build):
    def __init__(self, session: S, schema: Schema) -> None:
        self.session = session
        self.schema = schema
        self.notes = []

    def existing(self, table: Table) -> pa.Table | None:
        return None

    def begin(self, tables: Sequence[Table]) -> None:
        """Forget the rows that were judged, and get ready to load `tables`."""

    @abstractmethod
    def insert(self, table: Table, rows: pa.Table) -> None:
        """Bulk-load one batch, whose column names say which columns it holds."""

    def load_table(self, table: Table, batches: Iterable[pa.Table], advance: Callable[[int], None]) -> None:
        for rows in batches:
            if len(rows):
                self.insert(table, rows)
                advance(len(rows))

    @abstractmethod
    def finish(self, tables: Sequence[Table]) -> None:
        """Add or restore indexes, keys and triggers, advance sequences, and gather statistics."""

    def unchecked_keys(self, table: Table) -> Sequence[ForeignKey]:
        """The foreign keys that the engine has not checked by the end of `finish`."""
        return table.foreign_keys

    def run_script(self, sql: str) -> None:
        """Run the user's own SQL, which may hold several statements."""
        self.session.execute(sql)

    @abstractmethod
    def commit(self) -> None:
        """Make the build the target's content."""

    def load(
        self,
        batches: Mapping[str, Iterable[pa.Table]],
        sizes: Mapping[str, int],
        after_load: Sequence[str],
        progress: Progress,
    ) -> None:
        tables = [self.schema.tables[name] for name in batches]
        with progress.stage("load", sum(sizes.get(name, 0) for name in batches)) as advance:
            with self.session.doing("prepare the target"):
                self.begin(tables)
            for table in tables:
                with self.session.doing(f'load "{table.name}"'):
                    self.load_table(table, batches[table.name], advance)
        with progress.stage("index"), self.session.doing("finish the target's schema"):
            self.finish(tables)
        with progress.stage("verify"):
            for name, size in sizes.items():
                self.verify_size(self.schema.tables[name], size)
            for table in tables:
                for key in self.unchecked_keys(table):
                    self.verify_key(table, key)
        for number, sql in enumerate(after_load, 1):
            with self.session.doing(f"run after_load entry {number}"):
                self.run_script(sql)
        with self.session.doing("commit the target"):
            self.commit()

    def verify_size(self, table: Table, size: int) -> None:
        found = self.session.count(table)
        if found != size:
            raise DatabaseError(
                f'the target holds {found:,} rows in "{table.name}", where {size:,} were loaded.\n'
                "Look for a rule, trigger or conflict clause that adds or drops rows."
            )

    def verify_key(self, table: Table, key: ForeignKey) -> None:
        parent = self.schema.tables.get(key.parent)
        if parent is None or key.period:
            return
        session, quote = self.session, self.session.quote
        present = " AND ".join(f"c.{quote(name)} IS NOT NULL" for name in key.columns)
        pairs = zip(key.parent_columns, key.columns, strict=True)
        equal = " AND ".join(f"p.{quote(theirs)} = c.{quote(ours)}" for theirs, ours in pairs)
        with session.doing(f'verify the foreign key "{key.name}" of "{table.name}"'):
            orphans = session.value(
                f"SELECT count(*) FROM {session.relation(table)} AS c"
                f" LEFT JOIN {session.relation(parent)} AS p ON {equal}"
                f" WHERE {present} AND p.{quote(key.parent_columns[0])} IS NULL"
            )
        if orphans:
            raise ConstraintError(
                f'{orphans:,} rows of "{table.name}" have no parent in "{parent.name}" (foreign key'
                f' "{key.name}"), so the load was given up.\nCheck the role and size set for "{parent.name}".'
            )


class BaseTarget[S: Session](Target):
    def __init__(self, session: S, name: str, *, replace: str | None, existing: bool) -> None:
        self.session = session
        self.name = name  # what --replace must give
        self.replace = replace
        self.existing = existing
        # What `fill` was given, for `occupy`.
        self.model: Schema | None = None
        self.definition: Definition | None = None

    @abstractmethod
    def is_source(self, source: Source) -> bool:
        """Whether `source`, which may be of any engine, is this database under another URL."""

    @abstractmethod
    def contents(self) -> list[str]:
        """The names of the tables and other objects that a build would drop. What an unfinished run
        left behind does not count."""

    def check_rights(self) -> None:
        """Raise a TargetError that names the missing right, if the target cannot be written."""

    @abstractmethod
    def recreate(self, schema: Schema, definition: Definition) -> AbstractContextManager[Build]:
        """`build`, for a definition of this engine."""

    @abstractmethod
    def plain_definition(self, before: Sequence[str], after: Sequence[str]) -> Definition:
        """A definition for `recreate` out of single statements translated from another engine.

        `before` creates the tables, with unqualified names, and their unique keys and CHECKs. `after` is
        run once the rows are in, and adds the other indexes and the foreign keys.
        """

    @abstractmethod
    def occupy(self) -> AbstractContextManager[Build]:
        """`fill`, with `Build.schema` as the target declares it."""

    def is_named(self, name: str) -> bool:
        return name == self.name

    def runs_ddl_of(self, source: Source) -> bool:
        alike = isinstance(source, BaseSource) and source.session.engine == self.session.engine
        return alike and not self.existing

    def check(self, source: Source | None, chosen: Callable[[Schema], Schema] | None = None) -> None:
        with self.session.doing(f'inspect the target "{self.name}"'):
            if source is not None and self.is_source(source):
                raise TargetError(
                    f'the target "{self.name}" is the source itself.\nGive another database as the target.'
                )
            self.check_contents()
            self.check_rights()

    def check_contents(self) -> None:
        if self.replace is not None and not self.is_named(self.replace):
            raise TargetError(
                f'--replace names "{self.replace}", but the target is "{self.name}". Nothing was dropped.\n'
                f"Check the target's address. If it is right, pass --replace {shlex.quote(self.name)}."
            )
        held = self.contents()
        if self.existing and not held:
            raise TargetError(
                f'the target "{self.name}" has no tables to fill.\nRun your migrations on it first.'
            )
        if held and not self.existing and self.replace is None:
            things, them = counted(len(held), "table"), "it" if len(held) == 1 else "them"
            raise TargetError(
                f'the target "{self.name}" is not empty: it holds {things} ({listing(held)}).\n'
                f"Use an empty database, or pass --replace {shlex.quote(self.name)} to drop {them}."
            )

    @contextmanager
    def build(self, schema: Schema, definition: Definition | None) -> Iterator[Build]:
        # Again, since training may have taken long enough for someone to start using the target.
        with self.session.doing(f'inspect the target "{self.name}"'):
            self.check_contents()
        if definition is None:
            if schema.dialect == self.session.dialect:
                raise ModelFileError("the model lacks its schema's SQL.\nFit it again, or pass --data-only.")
            definition = Definition(schema.dialect, "", {})
        if definition.engine == self.session.engine:
            with self.recreate(schema, definition) as build:
                yield build
            return
        from dbsynth.databases.translation import translated_build

        with translated_build(self, schema, definition) as build:
            yield build

    @contextmanager
    def fill(self, schema: Schema | None, definition: Definition | None = None) -> Iterator[Build]:
        self.model, self.definition = schema, definition
        with self.occupy() as build:
            if schema is None or schema.dialect == build.schema.dialect:
                yield build
                return
            from dbsynth.databases.translation import adapted_build

            yield adapted_build(build, schema)

"""Reading a Postgres database from one read-only snapshot."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.databases.base import BaseSource
from dbsynth.databases.postgres.catalog import READABLE, USER_TABLES, Catalog
from dbsynth.databases.postgres.definition import read_definition, read_outline
from dbsynth.databases.postgres.keys import KeyList
from dbsynth.databases.postgres.session import PostgresSession, oid_array
from dbsynth.databases.postgres.transfer import copy_out
from dbsynth.display import listing
from dbsynth.errors import DatabaseError
from dbsynth.schema import Column, Definition, Kind, Schema, Table

# Up to this many pages (1.6 GB) a sample looks at every row. Past it, at the rows of some pages.
PAGES_SCANNED = 200_000
# Rows of one page resemble each other, so a sample by pages takes one row in this many from each.
PAGE_THINNING = 20
HASH_RANGE = 1 << 20

# Extensions that tables need, for a column's type or a default, directly or through a domain or an array.
EXTENSIONS = """
WITH RECURSIVE needed (catalog, oid) AS (
  SELECT tableoid, oid FROM pg_class WHERE oid = ANY ({tables})
  UNION SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = ANY ({tables})
  UNION SELECT refclassid, refobjid FROM needed JOIN pg_depend ON (classid, objid) = (catalog, oid))
SELECT extname FROM pg_extension e JOIN needed ON (catalog, needed.oid) = (e.tableoid, e.oid) ORDER BY 1"""


class Reader(BaseSource[PostgresSession]):
    """Rows by COPY, within whatever transaction the session is in."""

    def reflect(self) -> Schema:
        return self.catalog.schema

    def definition(self, schema: Schema) -> Definition:
        with self.session.doing("read the source's schema"):
            return read_definition(self.session, self.catalog, schema)

    @cached_property
    def catalog(self) -> Catalog:
        with self.session.doing(f'read the schema of "{self.session.database}"'):
            return Catalog(self.session)

    def as_text(self, column: Column) -> str:
        name, kind = self.session.quote(column.name), column.type
        if kind.kind == Kind.BOOLEAN:
            return f"{name}::pg_catalog.int4"
        if kind.name == "money":
            return f"{name}::pg_catalog.numeric"
        if kind.kind == Kind.TEXT and kind.fixed:
            return f"{name}::pg_catalog.text"
        if kind.spatial:
            return f"{self._postgis}.st_astext({name})"
        return name

    @cached_property
    def _postgis(self) -> str:
        return self.session.value(
            "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'postgis'"
        )

    def select(self, columns: Sequence[Column], rest: str) -> pa.Table:
        listed = ", ".join(f"{self.as_text(column)} AS c{place}" for place, column in enumerate(columns))
        with self.session.atomic(keep=False):
            return copy_out(self.session, f"SELECT {listed} {rest}", [column.name for column in columns])

    def sampled(self, table: Table, fraction: float) -> tuple[str, str | None]:
        relation = self.session.relation(table)
        with self.session.doing(f'read "{table.name}"'):
            family = self.session.family(table)
            pages = self.session.value(
                f"SELECT sum(greatest(relpages, 0)) FROM pg_class WHERE oid IN ({family})"
            )
        if pages <= PAGES_SCANNED or fraction * PAGE_THINNING >= 1:
            return f"{relation} TABLESAMPLE BERNOULLI ({100 * fraction}) REPEATABLE (0)", None
        return (
            f"{relation} TABLESAMPLE SYSTEM ({100 * fraction * PAGE_THINNING}) REPEATABLE (0)",
            f"pg_catalog.hashtid(ctid) & {HASH_RANGE - 1} < {HASH_RANGE // PAGE_THINNING}",
        )

    def order(self, table: Table) -> str:
        """By key, so that an update does not move a row. Failing that, by place on disk."""
        key = next((unique for unique in table.uniques if unique.primary), None)
        names = key.columns if key else ("tableoid", "ctid")
        # Qualified, since a bare name could be taken for one of the result's.
        return ", ".join(f"{self.session.name(table)}.{self.session.quote(name)}" for name in names)

    def key_conditions(self, table: Table, matching: pa.Table) -> Iterator[str]:
        keys = KeyList(self, table, matching)
        yield f"({', '.join(keys.ours)}) IN (SELECT {', '.join(keys.theirs)} FROM {keys.relation})"

    def group_sizes(self, table: Table, matching: pa.Table) -> tuple[pa.Table, list[int]]:
        keys = KeyList(self, table, matching)
        with self.session.doing(f'count the families in "{table.name}"'), self.session.atomic(keep=False):
            query = (
                f"SELECT {keys.place}, count(*) FROM {self.session.relation(table)} JOIN {keys.relation}"
                f" ON ({', '.join(keys.ours)}) = ({', '.join(keys.theirs)}) GROUP BY 1 ORDER BY 1"
            )
            found = copy_out(self.session, query, ["place", "size"])
        places, sizes = (np.asarray(pc.cast(column, pa.int64())) for column in found.columns)
        return keys.rows.take(places - 1), sizes.tolist()


class PostgresSource(Reader):
    def __init__(self, session: PostgresSession) -> None:
        super().__init__(session)
        self.mark = secrets.randbits(63)  # an advisory lock, by which a target knows that it is this database
        with session.doing(f'open a snapshot of "{session.database}"'):
            tables = session.column(
                f"SELECT format('%I.%I', n.nspname, c.relname) {USER_TABLES}"
                f" AND NOT c.relispartition AND {READABLE}"
            )
            session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # LOCAL, so that nothing stays behind on a pooler's connection. A scan that joins another
            # midway would change which rows a LIMIT takes.
            session.settle("LOCAL", row_security="on", synchronize_seqscans="off", work_mem="64MB")
            # Before the first query fixes the snapshot: a table rewritten after that would read as empty.
            if tables:
                session.execute(f"LOCK {', '.join(tables)} IN ACCESS SHARE MODE")
            session.execute(f"SELECT pg_advisory_xact_lock({self.mark})")

    def reflect(self) -> Schema:
        return self._visible

    def outline(self, schema: Schema) -> Definition:
        with self.session.doing("read the source's schema"):
            return read_outline(self.session, self.catalog, schema)

    def extensions_of(self, schema: Schema) -> list[str]:
        """What the tables of `schema` cannot do without."""
        oids = [self.catalog.roots[name].oid for name in schema.tables]
        with self.session.doing("read the source's extensions"):
            return self.session.column(EXTENSIONS.format(tables=oid_array(oids)))

    def count(self, table: Table) -> int:
        with self.session.doing(f'count the rows of "{table.name}"'), self.session.atomic(keep=False):
            return super().count(table)

    @cached_property
    def _visible(self) -> Schema:
        """The tables that this role may read. The others, and rows hidden from it, are put in `notes`."""
        schema, session = self.catalog.schema, self.session
        with session.doing("read the source's rights"):
            role = session.value("SELECT quote_ident(current_user)")
            rights = session.rows(f"SELECT c.oid, {READABLE}, row_security_active(c.oid) {USER_TABLES}")
        readable = {oid for oid, allowed, _ in rights if allowed}
        filtered = {oid for oid, allowed, active in rights if allowed and active}
        hidden = [name for name, root in self.catalog.roots.items() if root.oid not in readable]
        if hidden:
            schemas = session.quote_all(sorted({schema.tables[name].path[0] for name in hidden}))
            grant = (
                f"GRANT USAGE ON SCHEMA {schemas} TO {role}; "
                f"GRANT SELECT ON ALL TABLES IN SCHEMA {schemas} TO {role};"
            )
            if len(hidden) == len(schema.tables):
                raise DatabaseError(f"the role {role} may read no table of the source.\nAsk for: {grant}")
            self.notes.append(
                f"Left out, since the role {role} may not read them: {listing(hidden)}. Ask for: {grant}"
            )
        if partial := [name for name, root in self.catalog.roots.items() if root.oid in filtered]:
            self.notes.append(
                f"Row-level security may hide rows from the role {role} in: {listing(partial)}. "
                f"Only the rows it sees are learned. Ask for: ALTER ROLE {role} BYPASSRLS;"
            )
        tables = {
            name: replace(
                table, foreign_keys=tuple(key for key in table.foreign_keys if key.parent not in hidden)
            )
            for name, table in schema.tables.items()
            if name not in hidden
        }
        return replace(schema, tables=tables)

"""Reflection: a few queries for the whole catalog, however many tables there are."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dbsynth.databases.postgres.partitions import Part, accepted
from dbsynth.databases.postgres.session import USER_SCHEMA, PostgresSession, oid_array, outside_extensions
from dbsynth.databases.postgres.types import Types, plain_operators
from dbsynth.schema import Check, Column, ForeignKey, Index, Kind, Schema, Table, Unique

DEFAULT_SCHEMA = "public"
PARTITION_BOUNDS = "partition bounds"  # the name of the Check that stands for them
ACTIONS = {"a": None, "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
MENTION = re.compile(r":varattno (\d+)")  # a column, in the server's own notation for an expression

USER_TABLES = f"""
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE (c.relkind IN ('r', 'p') OR c.relkind = 'f' AND c.relispartition) AND {USER_SCHEMA}
  AND {outside_extensions("c.tableoid", "c.oid")}"""
READABLE = "has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"

RELATIONS = f"""
SELECT c.oid, n.nspname, c.relname, c.relkind,
  (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition),
  pg_get_expr(c.relpartbound, 0), CASE WHEN c.relispartition THEN pg_get_partition_constraintdef(c.oid) END,
  (SELECT partattrs::int2[] FROM pg_partitioned_table WHERE partrelid = c.oid),
  (SELECT partexprs::text FROM pg_partitioned_table WHERE partrelid = c.oid)
{USER_TABLES} AND {{chosen}} ORDER BY n.nspname, c.relname"""
COLUMNS = """
SELECT attrelid, attnum, attname, quote_ident(attname), atttypid, atttypmod, attnotnull,
  pg_get_expr(adbin, adrelid), attgenerated <> '', attidentity <> '', format_type(atttypid, atttypmod)
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = ANY ({oids}) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum"""
INDEXES = """
SELECT indrelid, c.relname, (indkey::int2[])[0:indnkeyatts - 1], indexprs::text,
  CASE WHEN indexprs IS NOT NULL THEN
    ARRAY(SELECT pg_get_indexdef(indexrelid, part, false) FROM generate_series(1, indnkeyatts) part) END,
  pg_get_expr(indpred, indrelid), indisunique, indisprimary, indisexclusion, {nulls_equal},
  indcollation::oid[] && ARRAY(SELECT oid FROM pg_collation WHERE NOT collisdeterministic),
  c.relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
FROM pg_index JOIN pg_class c ON c.oid = indexrelid
WHERE indrelid = ANY ({oids}) AND (indisvalid OR c.relkind = 'I') ORDER BY NOT indisprimary, c.relname"""
CONSTRAINTS = """
SELECT conrelid, conname, conkey, pg_get_expr(conbin, conrelid), coninhcount > 0,
  confrelid, confkey, confdeltype, confupdtype, {period}
FROM pg_constraint
WHERE conrelid = ANY ({oids}) AND (contype = 'c' AND {enforced} OR contype = 'f' AND conparentid = 0)
ORDER BY conname"""


class Attribute(NamedTuple):
    number: int
    name: str
    sql: str
    type: int
    modifier: int
    required: bool
    expression: str | None
    generated: bool
    identity: bool
    declared: str


class IndexEntry(NamedTuple):
    name: str
    numbers: list[int]
    tree: str | None
    parts: list[str] | None
    predicate: str | None
    unique: bool
    primary: bool
    exclusion: bool
    nulls_equal: bool
    loose_collation: bool
    btree: bool


class Constraint(NamedTuple):
    name: str
    numbers: list[int] | None
    check: str | None
    inherited: bool
    parent: int
    parent_numbers: list[int]
    on_delete: str
    on_update: str
    period: bool


class Catalog:
    """The tables of a database, or just `only`, and what the rest of this package needs to know of them."""

    def __init__(self, session: PostgresSession, only: Table | None = None) -> None:
        self.session = session
        self.roots: dict[str, Part] = {}
        # (table or partition, the server's name for a constraint) -> the name in `schema`
        self.aliases: dict[tuple[str, str], str] = {}
        self._paths: dict[str, tuple[str, str]] = {}
        chosen = f"c.oid IN ({session.family(only)})" if only else "true"
        with session.atomic(keep=False):
            oids = session.column(f"SELECT c.oid {USER_TABLES} AND {chosen}")
            # Every name outside pg_catalog is then printed with its schema.
            session.execute("SET LOCAL search_path = pg_catalog")
            self._read(oid_array(oids))
            self.owners = {part.oid: name for name, root in self.roots.items() for part in root.descendants()}
            self.schema = Schema(session.dialect, {name: self._table(name) for name in self.roots})

    def _read(self, oids: str) -> None:
        release = self.session.release
        words = {
            "oids": oids,
            "nulls_equal": "indnullsnotdistinct" if release >= 15 else "false",
            "period": "conperiod" if release >= 18 else "false",
            "enforced": "conenforced" if release >= 18 else "true",
        }
        self.types = Types(self.session)
        self._attributes = {
            oid: {attribute.number: attribute for attribute in attributes}
            for oid, attributes in self._by_table(COLUMNS.format(**words), Attribute).items()
        }
        self._indexes = self._by_table(INDEXES.format(**words), IndexEntry)
        self._constraints = self._by_table(CONSTRAINTS.format(**words), Constraint)
        relations = self.session.rows(RELATIONS.format(chosen=f"c.oid = ANY ({oids})"))
        parts = {}
        for oid, _, name, kind, _, bound, condition, numbers, tree in relations:
            part = parts[oid] = Part(oid, name, kind, bound, condition, self._names(oid, numbers, tree))
            if numbers and len(numbers) == 1 and not tree:
                part.bare_key = self._attributes[oid][numbers[0]].sql
        for oid, schema, name, _, parent, *_ in relations:
            if parent is None:
                shown = name if schema == DEFAULT_SCHEMA else f"{schema}.{name}"
                # A dot in a name can make two tables read the same.
                shown = (
                    self.session.quote(schema) + "." + self.session.quote(name)
                    if shown in self.roots
                    else shown
                )
                self.roots[shown], self._paths[shown] = parts[oid], (schema, name)
            elif parent in parts:
                parts[parent].children.append(parts[oid])

    def _by_table(self, sql: str, record: type) -> dict[int, list[Any]]:
        found = defaultdict(list)
        for oid, *rest in self.session.rows(sql):
            found[oid].append(record(*rest))
        return found

    def _names(self, oid: int, numbers: Sequence[int] | None, tree: str | None = None) -> tuple[str, ...]:
        """The columns that a list of numbers and an expression mention. Partitions number theirs apart."""
        attributes = self._attributes.get(oid, {})
        mentioned = [*(numbers or ()), *map(int, MENTION.findall(tree or ""))]
        return tuple(dict.fromkeys(attributes[number].name for number in mentioned if number in attributes))

    def _table(self, name: str) -> Table:
        root = self.roots[name]
        parts = root.descendants()
        attributes = list(self._attributes.get(root.oid, {}).values())
        required = {
            a.name for part in parts for a in self._attributes.get(part.oid, {}).values() if a.required
        }
        table = Table(
            name,
            self._paths[name],
            tuple(self._column(attribute, attribute.name in required) for attribute in attributes),
            checks=(*self._checks(parts), *self._domain_checks(attributes)),
            foreign_keys=tuple(self._foreign_keys(parts)),
            indexes=tuple(
                Index(index.name, self._names(root.oid, index.numbers))
                for index in self._indexes[root.oid]
                if index.btree and not (index.unique or index.exclusion or index.tree or index.predicate)
            ),
        )
        return replace(table, uniques=tuple(self._uniques(table, parts)))

    def _column(self, attribute: Attribute, required: bool) -> Column:
        chain = self.types.chain(attribute.type)
        expression = attribute.expression or next((entry.default for entry in chain if entry.default), None)
        expression = expression and plain_operators(expression)
        default = None if attribute.generated else expression
        kind = self.types.resolve(attribute.type, attribute.modifier)
        counted = kind.kind in (Kind.INTEGER, Kind.DECIMAL) and (default or "").lstrip("(").startswith(
            "nextval("
        )
        return Column(
            attribute.name,
            kind,
            nullable=not (required or any(entry.required for entry in chain)),
            default=default,
            computed=expression if attribute.generated else None,
            serial=attribute.identity or counted,
            declared_type=attribute.declared,
        )

    def _domain_checks(self, attributes: Sequence[Attribute]) -> Iterator[Check]:
        for attribute in attributes:
            conditions = defaultdict(list)
            for name, sql in self.types.conditions(attribute.type, attribute.sql):
                conditions[name].append(sql)
            for name, parts in conditions.items():
                yield Check(domain_check_name(name, attribute.name), " AND ".join(parts), (attribute.name,))

    def _checks(self, parts: Sequence[Part]) -> Iterator[Check]:
        root = parts[0]
        key = tuple(dict.fromkeys(name for part in parts for name in part.key))
        if (bounds := accepted(root)) is not None:
            yield Check(PARTITION_BOUNDS, plain_operators(bounds), key)
        for part in parts:
            for constraint in self._constraints[part.oid]:
                if constraint.check is None or (constraint.inherited and part is not root):
                    continue
                check = Check(constraint.name, constraint.check, self._names(part.oid, constraint.numbers))
                if part is not root:
                    check = Check(
                        f"{check.name} on {part.name}",
                        f"NOT ({part.condition or 'true'}) OR {check.sql}",
                        tuple(dict.fromkeys(check.columns + key)),
                    )
                self.aliases |= {(below.name, constraint.name): check.name for below in part.descendants()}
                yield replace(check, sql=plain_operators(check.sql))

    def _foreign_keys(self, parts: Sequence[Part]) -> Iterator[ForeignKey]:
        seen = set()
        for part in parts:
            for constraint in self._constraints[part.oid]:
                if constraint.parent not in self.owners:
                    continue
                columns = self._names(part.oid, constraint.numbers)
                parent = self.owners[constraint.parent]
                theirs = self._names(constraint.parent, constraint.parent_numbers)
                if (columns, parent, theirs) not in seen:
                    seen.add((columns, parent, theirs))
                    actions = ACTIONS[constraint.on_delete], ACTIONS[constraint.on_update]
                    yield ForeignKey(constraint.name, columns, parent, theirs, constraint.period, *actions)

    def _uniques(self, table: Table, parts: Sequence[Part]) -> Iterator[Unique]:
        """A table's own, and those of its partitions that do not merely repeat one."""
        names: dict[Unique, str] = {}
        has_primary = False
        for part in parts:
            for index in self._indexes[part.oid]:
                if not (index.unique or index.exclusion):
                    continue
                shape = self._shape(table, part, index)
                local = (
                    part is not parts[0] and shape not in names and not _holds_throughout(table, parts, shape)
                )
                if local:
                    within = " AND ".join(f"({test})" for test in (part.condition, shape.where) if test)
                    shape = replace(shape, where=within or None)
                if shape not in names:
                    names[shape] = index.name
                    primary = index.primary and not (local or has_primary)
                    has_primary |= primary
                    yield replace(shape, name=index.name, primary=primary)
                self.aliases[part.name, index.name] = names[shape]

    def _shape(self, table: Table, part: Part, index: IndexEntry) -> Unique:
        columns = self._names(part.oid, index.numbers, index.tree)
        return Unique(
            "",
            columns,
            where=index.predicate and plain_operators(index.predicate),
            expressions=tuple(map(plain_operators, index.parts or ())),
            folded=index.loose_collation
            or any(table.by_name[name].type.name == "citext" for name in columns),
            nulls_equal=index.nulls_equal,
            overlaps=index.exclusion,
        )


def domain_check_name(constraint: str, column: str) -> str:
    return f"{constraint} on {column}"


def _holds_throughout(table: Table, parts: Sequence[Part], unique: Unique) -> bool:
    """Whether a partition's key is meant for the whole table, as an id is, or repeats in each partition."""
    columns = [table.by_name[name] for name in unique.columns]
    return (
        all(name in unique.columns for part in parts for name in part.key)
        or any(column.serial or column.type.kind == Kind.UUID for column in columns)
        or unique.columns in (("id",), (f"{table.path[-1]}_id",))
    )

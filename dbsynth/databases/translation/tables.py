"""A schema's tables, keys and indexes as another engine's DDL."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from dbsynth.databases.session import Session
from dbsynth.databases.translation.columns import SIZED, carried_columns, share_of_key, table_names
from dbsynth.databases.translation.expressions import Expressions
from dbsynth.databases.translation.traits import TRAITS, Names
from dbsynth.databases.translation.values import Conversion
from dbsynth.schema import Check, Column, ColumnType, ForeignKey, Kind, Schema, Table, Unique

ACTIONS = ("CASCADE", "RESTRICT", "SET NULL", "SET DEFAULT")
# Kinds that lose nothing an application would notice when they become another.
QUIETLY_CHANGED = (Kind.INTEGER, Kind.ENUM)


@dataclass
class Pairing:
    """One table as the model knows it, and as the target does."""

    outer: Table
    inner: Table
    conversions: dict[str, Conversion]  # by the model's column names
    blame: dict[str, str] = field(default_factory=dict)  # the model's name for each of the target's


class Translation:
    def __init__(self, schema: Schema, session: Session) -> None:
        self.schema, self.session, self.traits = schema, session, TRAITS[session.engine]
        self.before: list[str] = []
        self.after: list[str] = []
        self.losses: dict[str, list[str]] = defaultdict(list)  # what happened, and to which objects
        # Some engines keep tables, indexes and constraints under one set of names.
        self.names = Names("primary")
        self.table_names = table_names(schema, self.names)
        carried = carried_columns(schema, self.traits)
        self.pairings = {name: self.columns(table, carried[name]) for name, table in schema.tables.items()}
        bodies = {
            name: [*self.keys(pairing), *self.checks(pairing)] for name, pairing in self.pairings.items()
        }
        unique_indexes, self.before = self.before, []
        for pairing in self.pairings.values():
            self.indexes(pairing)
        for name, pairing in self.pairings.items():
            self.create(pairing, [*bodies[name], *self.foreign_keys(pairing)])
        self.before += unique_indexes

    def expressions(self, conversions: dict[str, Conversion]) -> Expressions:
        return Expressions(self.schema.dialect, self.session, conversions)

    def columns(self, table: Table, carried: dict[str, Column]) -> Pairing:
        clip = TRAITS[self.schema.dialect].loose
        conversions = {c.name: Conversion(c.type, carried[c.name], self.traits, clip) for c in table.columns}
        # Not every engine lets a generated column read another, or one that counts up.
        reader = self.expressions({c.name: conversions[c.name] for c in table.loaded if not c.serial})
        for column in table.columns:
            shown, conversion = f"{table.name}.{column.name}", conversions[column.name]
            target = replace(
                conversion.target, default=None, serial=self.counts_up(table, column, conversion)
            )
            if column.computed is not None:
                target = replace(target, computed=reader.value(column.computed, target.type.kind))
                if target.computed is None:
                    self.losses["Generated columns left out"].append(shown)
                    del conversions[column.name]
                    continue
            elif not target.serial and (column.default or column.serial):
                target = replace(
                    target, default=column.default and reader.default(column.default, conversion)
                )
                if target.default is None and not (column.default or "").upper().startswith("NULL"):
                    self.losses["Defaults left out"].append(shown)
            if target.type.kind != column.type.kind and column.type.kind not in QUIETLY_CHANGED:
                self.losses[f"Held as {target.type.kind}"].append(
                    f"{shown} ({column.type.name or 'untyped'})"
                )
            if _bounded(column, target.type) != column:
                self.losses["Narrowed"].append(f"{shown} to {target.declared_type.split()[0]}")
            if target.name != column.name:
                self.losses["Renamed"].append(f"{shown} to {target.name}")
            conversions[column.name] = replace(conversion, target=target)
        name = self.table_names[table.name]
        if name != table.name:
            self.losses["Renamed"].append(f"{table.name} to {name}")
        columns = (_bounded(table.by_name[name], each.target.type) for name, each in conversions.items())
        outer = replace(table, columns=tuple(columns))
        inner = Table(name, (name,), tuple(each.target for each in conversions.values()))
        return Pairing(outer, inner, conversions, {each.target.name: n for n, each in conversions.items()})

    def counts_up(self, table: Table, column: Column, conversion: Conversion) -> bool:
        if not column.serial or column.nullable or conversion.target.type.kind != Kind.INTEGER:
            return False
        if not self.traits.serial:
            return table.primary_key == (column.name,)
        return not self.traits.serial_must_lead_key or table.primary_key[:1] == (column.name,)

    def renamed(self, pairing: Pairing, columns: Sequence[str]) -> tuple[str, ...] | None:
        """The target's names for columns, if it has them all."""
        found = [pairing.conversions.get(name) for name in columns]
        return tuple(each.target.name for each in found if each) if all(found) else None

    def name(self, pairing: Pairing, original: str, *ending: str) -> str:
        own = [original] if re.fullmatch(r"\w+", original) else []
        name = self.names.take(*own, "_".join([pairing.inner.name, *ending]))
        pairing.blame[name] = original
        return name

    def keys(self, pairing: Pairing) -> Iterator[str]:
        outer, inner, quote = [], [], self.session.quote
        for unique in pairing.outer.uniques:
            made = self.unique(pairing, unique)
            if made is None:
                self.losses["Unique keys left out"].append(f"{pairing.outer.name}.{unique.name}")
                continue
            texts = any(pairing.conversions[name].target.type.kind == Kind.TEXT for name in unique.columns)
            if unique.folded and texts and not self.traits.folded_text:
                self.losses["Unique keys that now tell letter case apart"].append(
                    f"{pairing.outer.name}.{unique.name}"
                )
            # Even its exact collation ignores trailing spaces.
            outer.append(replace(unique, folded=unique.folded or (texts and bool(self.traits.exact_text))))
            inner.append(made)
            parts = ", ".join(f"({sql})" for sql in made.expressions) or self.session.quote_all(made.columns)
            if made.where or made.expressions:
                where = f" WHERE {made.where}" if made.where else ""
                self.before.append(
                    f"CREATE UNIQUE INDEX {quote(made.name)} ON {quote(pairing.inner.name)} ({parts}){where}"
                )
            else:
                yield f"CONSTRAINT {quote(made.name)} {'PRIMARY KEY' if made.primary else 'UNIQUE'} ({parts})"
            if made.primary:
                pairing.blame["PRIMARY"] = unique.name
        pairing.outer = replace(pairing.outer, uniques=tuple(outer))
        pairing.inner = replace(pairing.inner, uniques=tuple(inner))

    def unique(self, pairing: Pairing, unique: Unique) -> Unique | None:
        columns, reader = self.renamed(pairing, unique.columns), self.expressions(pairing.conversions)
        if (
            not columns
            or unique.overlaps
            or ((unique.where or unique.expressions) and not self.traits.partial_indexes)
        ):
            return None
        where = unique.where and reader.predicate(unique.where)
        parts = [reader.value(sql) for sql in unique.expressions]
        if (unique.where and not where) or None in parts:
            return None
        name = self.name(pairing, unique.name, *(["pkey"] if unique.primary else [*columns, "key"]))
        return Unique(name, columns, unique.primary, where, tuple(map(str, parts)))

    def checks(self, pairing: Pairing) -> Iterator[str]:
        table, readable = pairing.outer, dict(pairing.conversions)
        if not self.traits.checks_on_changing_keys:
            changing = [key for key in table.foreign_keys if key.on_update or key.on_delete == "SET NULL"]
            barred = {name for key in changing for name in key.columns}
            readable = {n: each for n, each in readable.items() if n not in barred and not each.target.serial}
        reader, outer, inner = self.expressions(readable), [], []
        for check in table.checks:
            if sql := reader.predicate(check.sql):
                outer.append(check)
                inner.append(
                    Check(
                        self.name(pairing, check.name, "check"),
                        sql,
                        self.renamed(pairing, check.columns) or (),
                    )
                )
            else:
                self.losses["CHECKs left out"].append(f"{table.name}: {check.name}")
        for name, each in readable.items():
            if each.source.kind == Kind.ENUM and each.source.labels:
                labels = ", ".join(map(self.session.string, each.source.labels))
                sql = f"{self.session.quote(each.target.name)} IN ({labels})"
                inner.append(
                    Check(self.names.take(f"{pairing.inner.name}_{name}_check"), sql, (each.target.name,))
                )
                pairing.blame[inner[-1].name] = name
        pairing.outer = replace(table, checks=tuple(outer))
        pairing.inner = replace(pairing.inner, checks=tuple(inner))
        yield from (f"CONSTRAINT {self.session.quote(check.name)} CHECK ({check.sql})" for check in inner)

    def indexes(self, pairing: Pairing) -> None:
        quote = self.session.quote
        for index in pairing.outer.indexes:
            names = self.renamed(pairing, index.columns)
            types = [pairing.inner.by_name[name].type for name in names or ()]
            if not names or any(type.kind == Kind.JSON for type in types):
                self.losses["Indexes left out"].append(f"{pairing.outer.name}.{index.name}")
                continue
            share = share_of_key(types, self.traits)
            parts = (
                quote(name)
                + (
                    f"({share})"
                    if share and type.kind in SIZED and (type.length or share + 1) > share
                    else ""
                )
                for name, type in zip(names, types, strict=True)
            )
            name = self.name(pairing, index.name, *names, "idx")
            self.after.append(
                f"CREATE INDEX {quote(name)} ON {quote(pairing.inner.name)} ({', '.join(parts)})"
            )

    def foreign_keys(self, pairing: Pairing) -> Iterator[str]:
        """Yields those that belong in the CREATE TABLE."""
        session, inner = self.session, []
        for key in pairing.outer.foreign_keys:
            parent, columns = self.pairings.get(key.parent), self.renamed(pairing, key.columns)
            keys = (
                [u.columns for u in parent.outer.uniques if not u.where and not u.expressions]
                if parent
                else []
            )
            # MySQL wants the parent's columns in its key's order.
            order = next((each for each in keys if sorted(each) == sorted(key.parent_columns)), None)
            if not parent or not columns or not order or key.period:
                self.losses["Foreign keys left out"].append(f"{pairing.outer.name}.{key.name}")
                continue
            columns = tuple(columns[key.parent_columns.index(name)] for name in order)
            name = self.name(pairing, key.name, *columns, "fkey")
            inner.append(ForeignKey(name, columns, parent.inner.name, self.renamed(parent, order) or ()))
            theirs = session.quote_all(inner[-1].parent_columns)
            sql = (
                f"CONSTRAINT {session.quote(name)} FOREIGN KEY ({session.quote_all(columns)})"
                f" REFERENCES {session.quote(parent.inner.name)} ({theirs})"
                + "".join(self.actions(pairing, key))
            )
            if self.traits.keys_inline:
                yield sql
            else:
                self.after.append(f"ALTER TABLE {session.quote(pairing.inner.name)} ADD {sql}")
        pairing.inner = replace(pairing.inner, foreign_keys=tuple(inner))

    def actions(self, pairing: Pairing, key: ForeignKey) -> Iterator[str]:
        columns = [pairing.outer.by_name[name] for name in key.columns]
        possible = {
            "SET NULL": all(column.nullable for column in columns),
            "SET DEFAULT": self.traits.set_default,
        }
        for event, action in (("DELETE", key.on_delete), ("UPDATE", key.on_update)):
            action = (action or "NO ACTION").upper()
            if action in ACTIONS and possible.get(action, True) and not any(c.computed for c in columns):
                yield f" ON {event} {action}"
            elif action != "NO ACTION":
                self.losses["Actions left out"].append(f"{pairing.outer.name}.{key.name} ON {event} {action}")

    def create(self, pairing: Pairing, constraints: list[str]) -> None:
        lines = []
        for column in pairing.inner.columns:
            words = [self.session.quote(column.name), column.declared_type]
            if column.computed:
                words.append(f"GENERATED ALWAYS AS ({column.computed}) STORED")
            elif not column.nullable:
                words.append("NOT NULL")
            words.append(
                self.traits.serial if column.serial else f"DEFAULT {column.default}" if column.default else ""
            )
            lines.append(" ".join(filter(None, words)))
        # Only Postgres allows a table of no columns.
        body = ",\n  ".join(lines + constraints) or "placeholder INTEGER"
        name = self.session.quote(pairing.inner.name)
        self.before.append(f"CREATE TABLE {name} (\n  {body}\n) {self.traits.table_options}".rstrip())


def _bounded(column: Column, target: ColumnType) -> Column:
    """The model's column, within the target's limits where those are tighter."""
    type = column.type
    if type.kind == target.kind == Kind.INTEGER and int(type.maximum or 0) > int(target.maximum or 0):
        type = replace(type, maximum=target.maximum)
    if type.kind == target.kind and target.length and target.length < (type.length or target.length + 1):
        type = replace(type, length=target.length)
    return replace(column, type=type)

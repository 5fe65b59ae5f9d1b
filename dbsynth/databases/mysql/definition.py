"""The source's DDL, with nothing left in it that could reach the source."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import pymysql

from dbsynth.databases.mysql.layout import Layout, Part
from dbsynth.databases.mysql.programs import SYSTEM_DATABASES, Program, in_creation_order, independent_of
from dbsynth.databases.mysql.rights import Rights
from dbsynth.databases.mysql.session import DENIED, LOST, MysqlSession, code_of
from dbsynth.databases.mysql.syntax import edit, find, without
from dbsynth.schema import Definition

# Their rows live on another server, or in a file that the table names.
REMOTE_ENGINES = {"federated", "connect", "spider", "sphinx", "s3", "oqgraph"}
MERGE_ENGINE = "mrg_myisam"  # shows the rows of other tables, as a view does
# What describes the source's rows or its disks.
LOCAL_OPTIONS = (("AUTO_INCREMENT",), ("DATA", "DIRECTORY"), ("INDEX", "DIRECTORY"), ("TABLESPACE",))


def within(layout: Layout, tables: Collection[str]) -> Layout:
    """`layout` less its foreign keys to anything outside `tables`."""
    names = {(name.lower(),) for name in tables}
    outside = [key for key in layout.of_kind("foreign") if tuple(map(str.lower, key.parent)) not in names]
    return layout.with_parts(part for part in layout.parts if part not in outside) if outside else layout


def _inheriting(part: Part, layout: Layout) -> Part:
    """MySQL prints a collation that a column only inherits. Said back, it would become the column's own."""
    at = find(part.tokens, "COLLATE") if part.kind == "column" else None
    if at is None or part.has("CHARACTER", "SET") or part.setting("COLLATE") != layout.option("COLLATE"):
        return part
    return Part(edit(part.sql, [(part.tokens[at - 1].end, part.tokens[at + 1].end, "")]))


class Dump:
    """Collects a `Definition`, and a note on each thing that it leaves out."""

    def __init__(self, session: MysqlSession, objects: list[tuple[str, str]]) -> None:
        self.session = session
        self.objects = objects
        self.notes: list[str] = []

    def definition(self, layouts: Mapping[str, Layout], chosen: Collection[str]) -> Definition:
        tables = [within(self._table(layouts[name]), chosen) for name in chosen]
        merges = [name for name, layout in layouts.items() if layout.engine == MERGE_ENGINE]
        wanted = [(kind, name) for kind, name in self.objects if kind != "TABLE" or name in merges]
        wanted += [("TRIGGER", name) for name, table, _ in self.session.triggers() if table in chosen]
        programs = list(self._programs(wanted))
        read = {(program.kind, program.name) for program in programs}
        absent = [name for kind, name in self.objects if (kind, name) not in read and name not in chosen]
        programs, dropped = independent_of(programs, absent)
        self.notes += [f"The {each.label} is left out, as is something that it uses." for each in dropped]
        sections = {
            "collation": (self.session.value("SELECT @@collation_database"),),
            "tables": tuple(table.sql for table in tables),
            "programs": tuple(program.as_text() for program in in_creation_order(programs)),
        }
        return Definition(self.session.engine, self.session.version, sections)

    def _table(self, layout: Layout) -> Layout:
        for key in layout.of_kind("foreign"):
            if len(key.parent) > 1:
                self.notes.append(
                    f'The foreign key "{key.name}" of "{layout.name}" is left out: it points into the'
                    f' database "{key.parent[0]}".'
                )
        options = layout.options
        if layout.engine in REMOTE_ENGINES:
            options = f"ENGINE=InnoDB {layout.text_options}"
            self.notes.append(f'"{layout.name}" becomes an ordinary table: its engine reads from elsewhere.')
        for keys in LOCAL_OPTIONS:
            options = without(options, *keys, setting=True)
        options = re.sub(r"/\*!\d+\s*\*/", "", options)
        parts = (self._with_own_default(_inheriting(part, layout)) for part in layout.parts)
        return replace(layout, options=options).with_parts(parts)

    def _with_own_default(self, part: Part) -> Part:
        """MariaDB prints a default's sequence with its database."""
        span = part.default_span if part.kind == "column" else None
        if span is None or "`.`" not in part.sql:
            return part
        default = Program("DEFAULT", part.name, part.default or "").detached(self.session.database, (), ())
        if isinstance(default, Program):
            return Part(edit(part.sql, [(*span, default.sql)]))
        self.notes.append(f'The default of "{part.name}" is left out: it uses the database "{default}".')
        return Part(edit(part.sql, [(part.sql.rindex("DEFAULT", 0, span[0]), span[1], "")]))

    def _programs(self, wanted: list[tuple[str, str]]) -> Iterator[Program]:
        database = self.session.database
        own = {name.lower() for _, name in self.objects}
        others = {name.lower() for (name,) in self.session.rows("SHOW DATABASES")}
        others -= {database.lower(), *SYSTEM_DATABASES}
        for kind, name in wanted:
            if program := self._read(kind, name):
                detached = program.without_definer().disabled().detached(database, own, others)
                if isinstance(detached, Program):
                    yield detached
                else:
                    self.notes.append(f'The {program.label} is left out: it uses the database "{detached}".')

    def _read(self, kind: str, name: str) -> Program | None:
        try:
            if program := Program.read(self.session, kind, name):
                return program
        except pymysql.MySQLError as error:
            if code_of(error) in LOST:
                raise
            if code_of(error) not in DENIED:
                self.notes.append(f'The {kind.lower()} "{name}" is left out: {self.session.explain(error)}')
                return None
        rights = Rights(self.session)
        needed = {"VIEW": ("SELECT", "SHOW VIEW"), "TRIGGER": ("TRIGGER",), "EVENT": ("EVENT",)}
        needed |= {"SEQUENCE": ("SELECT",), "TABLE": ("SELECT",)}
        grant = rights.grant(*needed[kind]) if kind in needed else rights.routines_grant()
        self.notes.append(
            f'The {kind.lower()} "{name}" is hidden from this account, and left out. To show it: {grant}'
        )
        return None

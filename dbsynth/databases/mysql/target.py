"""A database to build in: its lock, its refusals, and the fitting of a definition to its server."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from dbsynth.databases.base import BaseTarget, another_run
from dbsynth.databases.interface import Build, Source
from dbsynth.databases.mysql.definition import within
from dbsynth.databases.mysql.filling import Filling
from dbsynth.databases.mysql.layout import Layout
from dbsynth.databases.mysql.marker import CREATED, MARKER, Marker
from dbsynth.databases.mysql.porting import Port, known_collation, with_known_collations
from dbsynth.databases.mysql.programs import Program, independent_of
from dbsynth.databases.mysql.recreating import Blueprint, Recreation, run_ddl
from dbsynth.databases.mysql.reflection import schema_of
from dbsynth.databases.mysql.rights import Rights
from dbsynth.databases.mysql.session import MysqlSession, is_mariadb
from dbsynth.databases.mysql.source import MysqlSource
from dbsynth.databases.mysql.syntax import find, literal, outline
from dbsynth.errors import ModelFileError, TargetError
from dbsynth.schema import Definition, Schema

LOCK_WAIT_SECONDS = 2  # for the server to notice that a killed run is gone
NEEDED = ("SELECT", "INSERT", "DELETE", "CREATE", "DROP", "ALTER", "CREATE TEMPORARY TABLES")
NEEDED_TO_BUILD = ("INDEX", "REFERENCES")
NEEDED_TO_FILL = ("TRIGGER",)  # without it they are hidden, and would fire


class MysqlTarget(BaseTarget[MysqlSession]):
    def lock(self) -> None:
        # A lock's name has at most 64 characters.
        name = "dbsynth " + hashlib.sha256(self._folded(self.name).encode()).hexdigest()[:40]
        with self.session.doing(f'lock the target "{self.name}"'):
            if not self.session.value(f"SELECT GET_LOCK('{name}', {LOCK_WAIT_SECONDS})"):
                raise another_run(self.name)

    def _folded(self, name: str) -> str:
        return name.lower() if self.session.value("SELECT @@lower_case_table_names") else name

    def is_named(self, name: str) -> bool:
        return self._folded(name) == self._folded(self.name)

    def is_source(self, source: Source) -> bool:
        if not isinstance(source, MysqlSource) or not self.is_named(source.session.database):
            return False
        if self.session.value(f"SELECT IS_USED_LOCK({literal(source.token)})"):
            return True
        if self.session.mariadb or source.session.mariadb:
            return False
        # A replica is read, and its primary is the target: the source has applied the target's transactions.
        applied = source.session.value("SELECT @@global.gtid_executed")
        return self.session.value("SELECT @@server_uuid") in applied

    def contents(self) -> list[str]:
        unfinished = {(step.detail, step.name) for step in Marker(self.session).steps(CREATED)}
        return [
            name for kind, name in self.session.objects() if (kind, name) not in unfinished and name != MARKER
        ]

    def check_rights(self) -> None:
        session = self.session
        if session.value("SELECT @@read_only") not in (0, "OFF"):
            raise TargetError(
                f'the server of the target "{self.name}" is read-only, as a replica is.\nUse another server.'
            )
        rights = Rights(session)
        if lacking := rights.lacking(*NEEDED, *(NEEDED_TO_FILL if self.existing else NEEDED_TO_BUILD)):
            raise TargetError(
                f'the account lacks the rights {", ".join(lacking)} on the target "{self.name}".\n'
                f"Have an administrator run: {rights.grant('ALL')}"
            )

    def plain_definition(self, before: Sequence[str], after: Sequence[str]) -> Definition:
        sections = {"before": tuple(before), "after": tuple(after)}
        return Definition(self.session.engine, self.session.version, sections)

    @contextmanager
    def recreate(self, schema: Schema, definition: Definition) -> Iterator[Build]:
        notes: list[str] = []
        with self.session.doing(f'prepare the target "{self.name}"'):
            self.check_rights()
            if "before" in definition.sections:
                blueprint = Blueprint(self._rehearse(definition.sections["before"]))
                blueprint.afterwards = definition.sections["after"]
            else:
                blueprint = _unpack(definition, schema)
                if definition.version != self.session.version:
                    notes = self._adapt(blueprint, is_mariadb(definition.version))
                    schema = _as_adapted(schema, schema_of(blueprint.layouts.values()))
        with Recreation(self.session, schema, blueprint, self.check_contents).held() as build:
            build.notes += notes
            yield build

    def occupy(self) -> AbstractContextManager[Build]:
        with self.session.doing(f'inspect the target "{self.name}"'):
            self.check_contents()
            self.check_rights()
            return Filling(self.session, self.model).held()

    def _adapt(self, blueprint: Blueprint, from_mariadb: bool) -> list[str]:
        """Fit what another server printed to this one, and try it before anything is dropped."""
        known = self.session.collations
        port = Port(to_mariadb=self.session.mariadb)
        for name, layout in blueprint.layouts.items():
            layout = Layout.parse(with_known_collations(layout.sql, known))
            blueprint.layouts[name] = layout if from_mariadb == self.session.mariadb else port.table(layout)
        blueprint.collation = blueprint.collation and known_collation(blueprint.collation, known)
        blueprint.programs = [
            replace(
                program,
                sql=with_known_collations(program.sql, known, program.mode),
                collation=known_collation(program.collation, known),
            )
            for program in blueprint.programs
        ]
        if not self.session.mariadb:
            lost = [program for program in blueprint.programs if program.kind == "SEQUENCE"]
            port.notes += [f"The {program.label} is left out: MySQL has no such thing." for program in lost]
            blueprint.programs = [program for program in blueprint.programs if program not in lost]
        self._rehearse(
            [_temporary_form(each).sql for each in blueprint.layouts.values() if _can_be_temporary(each)]
        )
        return port.notes

    def _rehearse(self, statements: Sequence[str]) -> dict[str, Layout]:
        """Run DDL on temporary tables, which hide any real ones, and give the server's spelling of them."""
        session = self.session.another()
        try:
            session.execute("SET sql_mode = ''")
            session.attempt("SET explicit_defaults_for_timestamp = 1")
            names = []
            for sql in statements:
                tokens = outline(sql)
                if find(tokens, "CREATE", "TABLE") == 0:
                    names.append(tokens[2].identifier or "")
                    sql = "CREATE TEMPORARY " + sql[tokens[1].start :]
                run_ddl(session, sql, f'create the table "{names[-1]}"')
            return {name: session.layout(name) for name in names}
        finally:
            session.close()


def _unpack(definition: Definition, schema: Schema) -> Blueprint:
    """The part of `definition` that `schema` has the tables for."""
    try:
        layouts = {layout.name: layout for layout in map(Layout.parse, definition.sections["tables"])}
        programs = [Program.from_text(text) for text in definition.sections["programs"]]
        chosen = {name: within(layouts[name], schema.tables) for name in schema.tables}
        (collation,) = definition.sections["collation"]
    except LookupError, StopIteration, TypeError, ValueError:
        raise ModelFileError(
            "the model's definition of its schema is damaged.\nFit the model again."
        ) from None
    return Blueprint(chosen, independent_of(programs, layouts.keys() - chosen)[0], collation)


def _as_adapted(model: Schema, adapted: Schema) -> Schema:
    """The model's columns, under the constraints that the target will enforce."""
    tables = {
        name: replace(adapted.tables[name], columns=table.columns) for name, table in model.tables.items()
    }
    return replace(model, tables=tables)


def _can_be_temporary(layout: Layout) -> bool:
    return not (layout.versioned or layout.of_kind("period") or re.search(r"DEFAULT nextval\(", layout.sql))


def _temporary_form(layout: Layout) -> Layout:
    """Without the foreign keys, full-text indexes and partitions that a temporary table cannot have."""
    parts = (part for part in layout.parts if part.kind not in ("foreign", "search"))
    return replace(layout, options=f"ENGINE={layout.engine} {layout.text_options}").with_parts(parts)

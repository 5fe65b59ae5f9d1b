"""The objects in a SQLite file, and the definition that recreates them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from dbsynth.databases.sqlite import ddl
from dbsynth.databases.sqlite.session import SqliteSession
from dbsynth.schema import Definition

FULL_TEXT = ("fts3", "fts4", "fts5")
BOXES = ("rtree", "rtree_i32")
# Kept in the file's header, where applications look for some of them.
SETTINGS = ("encoding", "auto_vacuum", "user_version", "application_id", "journal_mode")


@dataclass(frozen=True)
class Entry:
    """A row of sqlite_master."""

    type: str  # table, index, view or trigger
    name: str
    owner: str  # the folded name of the table that an index or trigger is on; otherwise its own
    sql: str

    @cached_property
    def virtual(self) -> tuple[str, dict[str, str]]:
        """A virtual table's module and options. Any other object has no module."""
        return ddl.parse_virtual(self.sql) if self.sql.upper().startswith("CREATE VIRTUAL") else ("", {})

    @property
    def module(self) -> str:
        return self.virtual[0]

    @property
    def content(self) -> str | None:
        """The table that a full-text index takes its text from: empty if it keeps no text at all."""
        return self.virtual[1].get("content") if self.module in FULL_TEXT else None

    @property
    def holds_rows(self) -> bool:
        return self.type == "table" and self.module in ("", *BOXES, *FULL_TEXT) and self.content is None

    @cached_property
    def needs(self) -> set[str]:
        """The folded names of the tables and views that it cannot work without."""
        used = ddl.tables_used(ddl.tokenize(self.sql)) if self.type in ("view", "trigger") else set()
        return used | {self.owner, ddl.fold(self.content or self.owner)}


class Catalog:
    def __init__(self, session: SqliteSession) -> None:
        self.session = session
        self.entries: list[Entry] = []  # in the order they were created
        self.unavailable: list[Entry] = []  # virtual tables whose module is not loaded, and their storage
        stored = session.rows("SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL")
        for *_, sql in stored:
            session.stand_in_collations(sql)
        listed = session.rows("SELECT name, type, wr, strict FROM pragma_table_list WHERE schema = 'main'")
        self.without_rowid = {name for name, _, without_rowid, _ in listed if without_rowid}
        self.strict = {name for name, *_, strict in listed if strict}
        shadows = {ddl.fold(name) for name, type, *_ in listed if type == "shadow"}
        modules = {name for (name,) in session.rows("PRAGMA module_list")}
        storage = None
        for type, name, owner, sql in stored:
            entry = Entry(type, name, ddl.fold(owner), sql)
            if entry.owner.startswith("sqlite_") or entry.owner in shadows:
                continue
            if entry.module and entry.module not in modules:
                # Only the module can tell which tables are its storage. It makes them straight away.
                storage = entry.owner + "_"
            elif not (storage and entry.owner.startswith(storage)):
                storage = None
            (self.unavailable if storage else self.entries).append(entry)
        self.tables = {entry.owner: entry for entry in self.entries if entry.holds_rows}
        self.indexes = {entry.name: entry for entry in self.entries if entry.type == "index"}

    def depending_on(self, tables: Collection[str]) -> set[Entry]:
        """The objects that need any of the folded names `tables`, at any remove."""
        names, found = set(tables), set[Entry]()
        while names and (more := {entry for entry in self.entries if entry.needs & names} - found):
            found |= more
            names |= {entry.owner for entry in more if entry.type in ("table", "view")}
        return found

    def definition(self, tables: Collection[str]) -> Definition:
        absent = (self.tables.keys() - map(ddl.fold, tables)) | {entry.owner for entry in self.unavailable}
        left_out = self.depending_on(absent)
        carried = [entry for entry in self.entries if entry not in left_out]
        return Definition(
            self.session.engine,
            self.session.value("SELECT sqlite_version()"),
            {
                "settings": tuple(f"{name}={self.session.value(f'PRAGMA {name}')}" for name in SETTINGS),
                "tables": tuple(entry.sql for entry in carried if entry.type == "table"),
                "after": tuple(entry.sql for entry in carried if entry.type != "table"),
            },
        )

    def notes(self) -> list[str]:
        missing = [
            f'The virtual table "{entry.name}" is left out, with its storage and the views and triggers that'
            f' use it: SQLite has no module "{entry.module}" here.'
            for entry in self.unavailable
            if entry.module
        ]
        return missing + [
            f'The full-text index "{entry.name}" keeps no text to rebuild it from, so it arrives empty.'
            for entry in self.entries
            if entry.content == ""
        ]

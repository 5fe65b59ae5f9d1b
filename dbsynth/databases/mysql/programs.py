"""Views, routines, triggers and events, and how they are cut loose from the source."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from dbsynth.databases.mysql.session import MysqlSession
from dbsynth.databases.mysql.syntax import Edit, Token, edit, find, hex_binary_strings, literal, quote, scan

SYSTEM_DATABASES = {"information_schema", "mysql", "performance_schema", "sys"}
BEFORE_TABLE = {"FROM", "JOIN", "STRAIGHT_JOIN", "UPDATE", "INTO", "TABLE", "CALL", "TRUNCATE", "IGNORE"}
BEFORE_TABLE |= {"INSERT", "REPLACE", "USING", "EXISTS", "REFERENCES", "HANDLER"}
AFTER_TABLES = {"SELECT", "WHERE", "SET", "GROUP", "ORDER", "HAVING", "LIMIT", "WINDOW", "INTO", "THEN", ";"}
# The flags of each engine's sql_mode that the other refuses. None of them changes what a stored body does.
PRIVATE_MODES = {"NO_AUTO_CREATE_USER", "TIME_TRUNCATE_FRACTIONAL", "IGNORE_BAD_TABLE_OPTIONS"}


@dataclass(frozen=True)
class Program:
    kind: str  # as in SHOW CREATE
    name: str
    sql: str
    mode: str = ""  # the sql_mode, and the collation of its strings, that it was written under
    collation: str = ""

    @classmethod
    def read(cls, session: MysqlSession, kind: str, name: str) -> Program | None:
        """None if the account may see its name but not its body."""
        row = session.rows(f"SHOW CREATE {kind} {quote(name)}")[0]
        if kind in ("SEQUENCE", "TABLE"):
            return cls(kind, name, row[1])
        if kind == "VIEW":
            return cls(kind, name, hex_binary_strings(row[1]), "", row[3])
        sql, _, collation = row[3:6] if kind == "EVENT" else row[2:5]
        return cls(kind, name, hex_binary_strings(sql), row[1], collation) if sql else None

    @classmethod
    def from_text(cls, text: str) -> Program:
        return cls(**json.loads(text))

    def as_text(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @property
    def label(self) -> str:
        return f'{self.kind.lower()} "{self.name}"'

    @cached_property
    def tokens(self) -> list[Token]:
        return scan(self.sql, self.mode)

    @cached_property
    def table_places(self) -> set[int]:
        """The tokens at which the name of a table could begin."""
        places: set[int] = set()
        listing = [False]  # at each depth of brackets, whether a list of tables is open
        for at, token in enumerate(self.tokens):
            key = token.key
            if key in BEFORE_TABLE or (
                key in (",", "(") and listing[-1] and self._continues_list(at, places)
            ):
                places.add(at + 1)
            if key == "(":
                listing.append(at + 1 in places)
            elif key == ")" and len(listing) > 1:
                listing.pop()
            elif key in ("FROM", "UPDATE") or key in AFTER_TABLES:
                listing[-1] = key not in AFTER_TABLES
        return places

    def _continues_list(self, at: int, places: set[int]) -> bool:
        return self.tokens[at].key == "," or (at in places and self.tokens[at - 1].key != "USING")

    @cached_property
    def uses(self) -> set[str]:
        """The names, in lower case, that stand where a table, view, sequence or routine could."""
        tokens, names = self.tokens, set()
        for at, token in enumerate(tokens[1:], 1):
            before, following = tokens[at - 1].key, "".join(t.key for t in tokens[at + 1 : at + 2])
            subject = self.kind == "TRIGGER" and before == "ON"
            if token.identifier and (at in self.table_places or following in (".", "(") or subject):
                names.add(token.identifier.lower())
        return names - {self.name.lower()}

    def create(self, session: MysqlSession) -> None:
        """Leaves the session in this program's sql_mode and collation."""
        if not session.attempt(f"SET sql_mode = {literal(self.mode)}"):
            shared = ",".join(flag for flag in self.mode.split(",") if flag not in PRIVATE_MODES)
            session.execute(f"SET sql_mode = {literal(shared)}")
        if not self.collation or not session.attempt(f"SET collation_connection = {literal(self.collation)}"):
            session.execute("SET collation_connection = @@collation_database")
        session.execute(self.sql)

    def without_definer(self) -> Program:
        at, kind = find(self.tokens, "DEFINER", "="), find(self.tokens, self.kind.split()[0])
        if at is None or kind is None or at > kind:
            return self
        # user@host, where the host may be bare, or a role alone.
        marker = self.tokens[at + 3]
        last = at + (4 if marker.text == "@" else 3 if marker.kind == "variable" else 2)
        return self._edited([(self.tokens[at].start, self.tokens[last + 1].start, "")])

    def disabled(self) -> Program:
        if self.kind != "EVENT":
            return self
        state = (find(self.tokens, "PRESERVE") or 0) + 1
        rest = next(token for token in self.tokens[state:] if token.key in ("COMMENT", "DO"))
        return self._edited([(self.tokens[state].start, rest.start, "DISABLE ")])

    def detached(self, database: str, own: Collection[str], others: Collection[str]) -> Program | str:
        """This program with no mention of `database`, or else the name of another database that it reaches.

        `own` holds the names of the database's objects, and `others` those of the server's other databases,
        all in lower case.
        """
        tokens, database = self.tokens, database.lower()
        names = [(token.identifier or "").lower() for token in tokens]
        dots = [token.text == "." for token in tokens] + [False] * 3
        # A qualifier that the text never brings in as a table, an alias or a variable is a database.
        local = {name for at, name in enumerate(names) if not dots[at + 1]} | {"new", "old", *own}
        edits: list[Edit] = []
        for at, name in enumerate(names[:-2]):
            if not name or not dots[at + 1] or dots[at - 1]:
                continue
            placed = at in self.table_places or [t.text for t in tokens[at + 3 : at + 4]] == ["("]
            certain = (dots[at + 3] and tokens[at - 1].text != ":") or name not in local
            if name == database:
                if certain or placed or names[at + 2] in (*own, self.name.lower()):
                    edits.append((tokens[at].start, tokens[at + 2].start, ""))
            elif name not in SYSTEM_DATABASES and (certain or (placed and name in others)):
                return tokens[at].identifier or name
        if any(token.key in ("PREPARE", "IMMEDIATE") for token in tokens):
            for token in (token for token in tokens if token.kind == "string"):
                if reached := next((name for name in others if _qualifier(name).search(token.text)), None):
                    return reached
                edits.append((token.start, token.end, _qualifier(database).sub("", token.text)))
        return self._edited(edits)

    def _edited(self, edits: list[Edit]) -> Program:
        return replace(self, sql=edit(self.sql, edits))


def _qualifier(database: str) -> re.Pattern[str]:
    """`database.` in SQL that a program puts together from strings."""
    return re.compile(
        rf"(?<![\w$.@])(?:{re.escape(quote(database))}|{re.escape(database)})\s*\.", re.IGNORECASE
    )


def independent_of(programs: Iterable[Program], absent: Iterable[str]) -> tuple[list[Program], list[Program]]:
    """The programs that need nothing named in `absent`, even through one another, and the rest."""
    kept, missing = list(programs), {name.lower() for name in absent}
    dropped: list[Program] = []
    while needy := [program for program in kept if program.uses & missing]:
        kept = [program for program in kept if not program.uses & missing]
        dropped += needy
        missing = {program.name.lower() for program in needy if program.kind not in ("TRIGGER", "EVENT")}
    return kept, dropped


def in_creation_order(programs: list[Program]) -> list[Program]:
    """Only a view's body is checked when it is made, so only views need sorting among themselves."""
    views = {program.name: program for program in programs if program.kind == "VIEW"}
    ordered: list[Program] = []
    while views:
        waiting = {name.lower() for name in views}
        ready = [name for name, view in views.items() if not view.uses & waiting] or list(views)
        ordered += [views.pop(name) for name in ready]
    late = [program for program in programs if program.kind in ("TRIGGER", "EVENT")]
    early = [program for program in programs if program.kind not in ("VIEW", "TRIGGER", "EVENT")]
    return [*early, *ordered, *late]

"""Table definitions from MySQL to MariaDB and back, changed only where the other would refuse them."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, count

from dbsynth.databases.mysql.column_types import is_json_alias
from dbsynth.databases.mysql.layout import Layout, Part
from dbsynth.databases.mysql.reflection import key_parts
from dbsynth.databases.mysql.syntax import after, edit, find, quote, scan, without

LONGEST_NAME = 64
# What stands in for a type that the other engine lacks.
MYSQL_TYPES = {"UUID": "char(36)", "INET4": "varchar(15)", "INET6": "varchar(45)"}
MARIADB_TYPES = {"GEOMCOLLECTION": "geometrycollection", "VECTOR": "longtext"}
MARIADB_OPTIONS = ("PAGE_CHECKSUM", "TRANSACTIONAL", "`PAGE_COMPRESSED`", "`ENCRYPTED`")
# MySQL takes a default for these only as an expression.
BULKY_TYPE = re.compile(r".*(TEXT|BLOB|JSON)")
CONSTANT = re.compile(r"(?si)NULL|-?[\d.e+]+|[bx]?'.*'|0x\w+|current_timestamp\(\d?\)")


def known_collation(name: str, known: Collection[str]) -> str:
    """`name`, or the collation of this server that compares most like it."""
    charset = name.split("_")[0]
    if name.endswith(("_bin", "_cs")):
        exact = "_0900_" in name or "_nopad_" in name
        endings = ["0900_bin", "nopad_bin", "bin"] if exact else ["bin"]
    else:
        padless = ["unicode_520_nopad_ci"] if "_0900_" in name else []
        endings = [*padless, "0900_ai_ci", "unicode_520_ci", "general_ci"]
    return next((each for each in (name, *(f"{charset}_{end}" for end in endings)) if each in known), name)


def with_known_collations(sql: str, known: Collection[str], mode: str = "") -> str:
    if "COLLATE" not in sql.upper():
        return sql
    tokens = scan(sql, mode)
    names = [
        after(tokens[at : at + 3], "COLLATE") for at, token in enumerate(tokens) if token.key == "COLLATE"
    ]
    words = [name for name in names if name and name.kind == "word"]
    return edit(sql, [(word.start, word.end, known_collation(word.text.lower(), known)) for word in words])


class Port:
    """Rewrites tables for the other engine, and notes what is lost."""

    def __init__(self, to_mariadb: bool) -> None:
        self.to_mariadb = to_mariadb
        self.notes: list[str] = []
        self.names: set[tuple[str, str]] = set()

    def table(self, layout: Layout) -> Layout:
        if self.to_mariadb:
            options = without(layout.options, "ENCRYPTION", setting=True)
            parts = [self._for_mariadb(part, layout) for part in layout.parts]
        else:
            options = self._mysql_options(layout)
            parts = [self._for_mysql(part, layout) for part in layout.parts]
        return replace(layout, options=options).with_parts(Part(sql) for sql in parts if sql)

    def _lose(self, what: str, part: Part, layout: Layout) -> str:
        engine = "MariaDB" if self.to_mariadb else "MySQL"
        self.notes.append(f'{what} "{part.name}" of "{layout.name}" is left out: {engine} has no such thing.')
        return ""

    def _for_mariadb(self, part: Part, layout: Layout) -> str:
        if part.kind == "column":
            sql = _retyped(part, MARIADB_TYPES)
            if srid := part.setting("SRID"):
                end = Part(sql).type_end
                sql = edit(sql, [(end, end, f" REF_SYSTEM_ID={srid}")])
            sql = sql.replace("/*!80023 INVISIBLE */", "INVISIBLE")
            tokens = Part(sql).tokens
            at = find(tokens, "NOT", "NULL") if part.has("AS") else None  # not allowed of a generated column
            return sql if at is None else edit(sql, [(tokens[at].start, tokens[at + 1].end, "")])
        if part.kind == "check" and part.has("NOT", "ENFORCED"):
            return self._lose("The unenforced CHECK", part, layout)
        if part.kind in ("unique", "key") and any(sql.startswith("(") for sql in key_parts(part)):
            return self._lose("The functional index", part, layout)
        return part.sql

    def _for_mysql(self, part: Part, layout: Layout) -> str:
        if part.kind == "period":
            return self._lose("The period", part, layout) if part.name else ""
        if part.kind == "column":
            return self._mysql_column(part, layout)
        if part.kind in ("primary", "unique"):
            if part.has("USING", "HASH") and layout.transactional:
                return self._lose("The unique index on long values", part, layout)
            if "WITHOUT OVERLAPS" in part.groups[0]:
                return self._lose("The key WITHOUT OVERLAPS", part, layout)
        if part.kind in ("check", "foreign"):
            # MySQL wants these names unique in the database, and MariaDB only in the table.
            numbered = (f"{part.name[: LONGEST_NAME - 8]}_{number}" for number in count(2))
            name = next(n for n in chain([part.name], numbered) if (part.kind, n.lower()) not in self.names)
            self.names.add((part.kind, name.lower()))
            return edit(part.sql, [(part.tokens[1].start, part.tokens[1].end, quote(name))])
        return part.sql

    def _mysql_column(self, part: Part, layout: Layout) -> str:
        if part.has("AS", "ROW"):
            return f"{part.sql[: part.type_end]} NOT NULL DEFAULT CURRENT_TIMESTAMP(6)"
        if is_json_alias(part):
            end = part.tokens[(find(part.tokens, "COLLATE") or 0) + 1].end
            check = part.tokens[find(part.tokens, "CHECK") or 0].start
            part = Part(f"{part.tokens[0].text} json{part.sql[end:check]}")
        part = Part(_retyped(part, MYSQL_TYPES))
        sql, span, default = part.sql, part.default_span, part.default or ""
        if span and default.startswith("nextval("):
            self._lose("The sequence behind", part, layout)
            sql = edit(sql, [(sql.rindex("DEFAULT", 0, span[0]), span[1], "")])
        elif (
            span
            and default != "NULL"
            and (BULKY_TYPE.match(part.tokens[1].key) or not CONSTANT.fullmatch(default))
        ):
            sql = edit(sql, [(*span, f"({default})")])
        if srid := part.setting("REF_SYSTEM_ID"):
            sql = without(sql, "REF_SYSTEM_ID", setting=True) + f" SRID {srid}"
        return without(sql, "WITHOUT", "SYSTEM", "VERSIONING")

    def _mysql_options(self, layout: Layout) -> str:
        if layout.versioned:
            self.notes.append(f'"{layout.name}" loses its system versioning: MySQL has no such thing.')
        if (
            layout.versioned
            or layout.engine == "aria"
            or any(key in layout.options for key in MARIADB_OPTIONS)
        ):
            return f"ENGINE=InnoDB {layout.text_options}"
        return layout.options


def _retyped(column: Part, stand_ins: dict[str, str]) -> str:
    name = column.tokens[1]
    return edit(
        column.sql, [(name.start, column.type_end, stand_ins[name.key])] if name.key in stand_ins else []
    )

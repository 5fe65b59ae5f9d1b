"""Reads what SQLite's pragmas leave out of the CREATE statements that it stores.

A general SQL parser rejects much that SQLite accepts. Brackets and commas are all the structure needed here.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

TOKEN = re.compile(
    r"""(?P<blank>[ \t\n\r\f]+|--[^\n]*|/\*.*?(?:\*/|\Z))
    |'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]|[\w$\x80-\U0010ffff]+|.""",
    re.VERBOSE | re.DOTALL,
)
TABLE_CONSTRAINTS = {"constraint", "primary", "unique", "check", "foreign"}
AFTER_FROM = {"select", "where", "group", "order", "window", "set", "returning", "values", ";"}


def fold(name: str) -> str:
    """SQLite ignores the case of ASCII letters only."""
    return name.encode().lower().decode()


@dataclass
class Token:
    """A word, a quoted text, a sign, or a pair of brackets with everything between them."""

    text: str
    start: int
    inner: list[Token] | None = None

    @property
    def word(self) -> str:
        return "" if self.inner is not None else fold(self.text)

    @property
    def name(self) -> str:
        mark = self.text[0]
        if mark == "[":
            return self.text[1:-1]
        return self.text[1:-1].replace(mark * 2, mark) if mark in "'\"`" else self.text


def tokenize(sql: str) -> list[Token]:
    levels: list[list[Token]] = [[]]
    for match in TOKEN.finditer(sql):
        if match[0] == ")" and len(levels) > 1:
            inner = levels.pop()
            group = levels[-1][-1]
            group.text, group.inner = sql[group.start : match.end()], inner
        elif not match["blank"]:
            levels[-1].append(Token(match[0], match.start()))
            if match[0] == "(":
                levels.append([])
    return levels[0]


def flatten(tokens: Iterable[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from flatten(token.inner or ())


def spell(tokens: Sequence[Token] | None) -> str:
    """The tokens as SQL on one line, without comments."""
    text, end = "", 0
    for token in tokens or ():
        text += " " if text and token.start > end else ""
        text += token.text if token.inner is None else f"({spell(token.inner)})"
        end = token.start + len(token.text)
    return text


def listed(tokens: Sequence[Token]) -> list[list[Token]]:
    """The comma-separated items in a statement's first pair of brackets."""
    items: list[list[Token]] = [[]]
    for token in next((token.inner for token in tokens if token.inner is not None), []):
        if token.word == ",":
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]


def mentioned(sql: str, columns: Iterable[str]) -> tuple[str, ...]:
    """Those of `columns` that an expression names, in its order."""
    known = {fold(name): name for name in columns}
    tokens = [*flatten(tokenize(sql)), Token(";", len(sql))]
    words = (
        fold(token.name)
        for token, following in pairwise(tokens)
        if token.text[0] not in "'(" and following.inner is None
    )
    return tuple(dict.fromkeys(known[word] for word in words if word in known))


def called(tokens: Sequence[Token]) -> set[str]:
    """The folded words that are followed by brackets, as functions are."""
    return {fold(name.name) for name, following in pairwise(flatten(tokens)) if following.inner is not None}


def collations(sql: str) -> set[str]:
    if "collate" not in fold(sql):
        return set()
    return {fold(name.name) for word, name in pairwise(flatten(tokenize(sql))) if word.word == "collate"}


def tables_used(tokens: Sequence[Token], in_from: bool = False) -> set[str]:
    """The folded names that a view or trigger reads or writes."""
    used, before = set(), "from" if in_from else ""
    for token in tokens:
        names_table = before in ("from", "join", "into", "update") or (in_from and before == ",")
        if token.inner is not None:
            used |= tables_used(token.inner, names_table)
        elif names_table:
            used.add(fold(token.name))
        in_from = token.word == "from" or (in_from and token.word not in AFTER_FROM)
        before = token.word
    return used


@dataclass
class TableText:
    checks: list[tuple[str, str]] = field(default_factory=list)  # name, SQL
    computed: dict[str, str] = field(default_factory=dict)


def parse_table(sql: str) -> TableText:
    found = TableText()
    for item in listed(tokenize(sql)):
        for at, (token, following) in enumerate(pairwise(item)):
            if token.word == "check" and following.inner:
                condition = spell(following.inner)
                named = at >= 2 and item[at - 2].word == "constraint"
                found.checks.append((item[at - 1].name if named else condition, condition))
            elif token.word == "as" and following.inner and item[0].word not in TABLE_CONSTRAINTS:
                found.computed[item[0].name] = spell(following.inner)
    return found


def parse_index(sql: str) -> tuple[list[str], str | None]:
    """The SQL of each part, and of the predicate."""
    tokens = tokenize(sql)
    parts = [spell(item[:-1] if item[-1].word in ("asc", "desc") else item) for item in listed(tokens)]
    where = next((at for at, token in enumerate(tokens) if token.word == "where"), None)
    return parts, None if where is None else spell(tokens[where + 1 :])


def parse_virtual(sql: str) -> tuple[str, dict[str, str]]:
    """The module, and its `name=value` options."""
    tokens = tokenize(sql)
    module = next(fold(name.name) for word, name in pairwise(tokens) if word.word == "using")
    options = (item for item in listed(tokens) if len(item) > 1 and item[1].word == "=")
    return module, {fold(item[0].name): item[2].name if len(item) > 2 else "" for item in options}

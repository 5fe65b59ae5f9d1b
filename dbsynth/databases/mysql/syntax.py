"""Quoting, and a scanner for the SQL that the server prints.

The server's own text is edited in place and never regenerated, so that what is not understood survives.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quote_all(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


class Token(NamedTuple):
    kind: str  # word, name (a quoted identifier), string, number, variable, symbol, or group (in brackets)
    text: str
    start: int
    end: int

    @property
    def key(self) -> str:
        """A keyword in upper case, or a symbol. Empty for anything else."""
        return self.text.upper() if self.kind in ("word", "symbol") else ""

    @property
    def identifier(self) -> str | None:
        if self.kind == "name":
            return self.text[1:-1].replace(self.text[0] * 2, self.text[0])
        return self.text if self.kind == "word" else None

    @property
    def inside(self) -> str:
        return self.text[1:-1]

    @property
    def value(self) -> str:
        """What a string stands for."""
        return re.sub(r"(?s)\\(.)|''", lambda m: ESCAPES.get(m[1], m[1]) if m[1] else "'", self.inside)


Edit = tuple[int, int, str]  # replace the text from here to there with this


@cache
def _pattern(ansi_quotes: bool, backslashes: bool) -> re.Pattern[str]:
    def string(mark: str) -> str:
        plain = rf"[^{mark}\\]|\\." if backslashes else f"[^{mark}]"
        return f"{mark}(?:{plain}|{mark}{mark})*+{mark}"

    name = "`(?:[^`]|``)*+`" + ('|"(?:[^"]|"")*+"' if ansi_quotes else "")
    strings = string("'") + "|" + string('"')
    letter = r"[\w$\x80-\uffff]"
    # The server runs what a /*!80023 ... */ comment holds, so only its two ends are skipped.
    return re.compile(
        rf"\s+|/\*M?!\d*|\*/|/\*.*?\*/|(?:--(?=\s)|\#)[^\n]*|(?P<name>{name})|(?P<string>{strings})"
        rf"|(?P<variable>@@?[\w$.]+)|(?P<number>\d+\.?\d*(?:[eE][-+]?\d+)?(?!{letter}))"
        rf"|(?P<word>{letter}+)|(?P<symbol>.)",
        re.DOTALL | re.ASCII,
    )


def scan(sql: str, mode: str = "") -> list[Token]:
    """The tokens of `sql`, as read under the sql_mode `mode`."""
    pattern = _pattern("ANSI_QUOTES" in mode, "NO_BACKSLASH_ESCAPES" not in mode)
    return [Token(m.lastgroup, m[0], m.start(), m.end()) for m in pattern.finditer(sql) if m.lastgroup]


def outline(sql: str) -> list[Token]:
    """The tokens outside brackets, with one group for each outermost pair."""
    tokens, depth, opened = [], 0, 0
    for token in scan(sql):
        if token.text == "(":
            opened = opened if depth else token.start
            depth += 1
        elif token.text == ")":
            depth -= 1
            if not depth:
                tokens.append(Token("group", sql[opened : token.end], opened, token.end))
        elif not depth:
            tokens.append(token)
    return tokens


def split(sql: str) -> list[str]:
    """The items of a comma-separated list."""
    cuts = [-1, *(token.start for token in outline(sql) if token.text == ","), len(sql)]
    return [sql[cuts[at] + 1 : cuts[at + 1]].strip() for at in range(len(cuts) - 1)]


def find(tokens: list[Token], *keys: str) -> int | None:
    """Where the keywords `keys` first occur in a row."""
    for at, token in enumerate(tokens):
        if token.key == keys[0] and tuple(t.key for t in tokens[at : at + len(keys)]) == keys:
            return at
    return None


def after(tokens: list[Token], *keys: str) -> Token | None:
    """The token that follows `keys` and an optional equals sign."""
    at = find(tokens, *keys)
    return None if at is None else next((t for t in tokens[at + len(keys) :] if t.text != "="), None)


def edit(sql: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for start, end, text in sorted(edits):
        pieces += [sql[done:start], text]
        done = end
    return "".join(pieces) + sql[done:]


def without(sql: str, *keys: str, setting: bool = False) -> str:
    """`sql` less every run of the keywords `keys`, and the value that follows if they are a `setting`."""
    tokens = scan(sql)
    edits = []
    while (at := find(tokens, *keys)) is not None:
        last = at + len(keys) - 1
        if setting:
            last += 2 if tokens[last + 1].text == "=" else 1
        edits.append((tokens[at].start, tokens[last].end, ""))
        tokens = tokens[last + 1 :]
    return edit(sql, edits)


def hex_binary_strings(sql: str) -> str:
    """Spell in hex the strings that hold raw bytes, as MariaDB prints a binary column's default."""
    raw = re.compile("[\udc80-\udcff]")
    if not raw.search(sql):
        return sql
    strings = [token for token in scan(sql) if token.kind == "string" and raw.search(token.text)]
    edits = [(t.start, t.end, f" X'{t.value.encode(errors='surrogateescape').hex()}'") for t in strings]
    return raw.sub("?", edit(sql, edits))

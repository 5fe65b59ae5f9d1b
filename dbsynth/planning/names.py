"""What the names of tables and columns say, whatever their case, number or prefix."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import translate
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from dbsynth.privacy.personal import words_of
from dbsynth.schema import Table

# Words that pad a table's name without saying what its rows are.
PADDING = frozenset({"tbl", "tb", "t", "table", "list", "master", "mst", "info", "header", "dim", "base"})
# A name that hundreds of tables share identifies none of them, so only the first few are tried.
MOST_NAMESAKES = 12
# Shorter than this, a table's name turns up at the end of unrelated words.
SHORTEST_ENDING = 4

_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman", "indices": "index"}


@lru_cache(maxsize=1 << 16)
def words(name: str) -> tuple[str, ...]:
    """The words of a name, without the numbers that tell `atom1` from `atom2`."""
    return tuple(word for word in words_of(name).split() if not word.isdigit()) or (name,)


def digits(name: str) -> list[str]:
    return re.findall(r"\d+", name)


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    """A form that an English noun shares with its plural. It need not be a word."""
    word = _IRREGULAR.get(word, word)
    if len(word) > 3:
        word = re.sub(r"(?<=[^su])s$|(?<=[^t]u)s$|(?:(?<=ss)|(?<=tus)|(?<=x)|(?<=[cs]h))es?$", "", word)
    return re.sub(r"ie$", "y", word)


def stem(word: str) -> str:
    """A cruder form, shared with plurals in other languages too: kunde and kunden, cliente and clienti."""
    return re.sub(r"(?<=.{4})(?:en|[aeio]?s|[aeioxyыи])$", "", singular(word))


def table_words(table: Table) -> tuple[str, ...]:
    found = words(table.path[-1])
    return tuple(word for word in found if word not in PADDING) or found


@cache
def _known() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("known.toml").read_text(encoding="utf-8"))


@cache
def known(section: str, entry: str) -> frozenset[str]:
    """One list of words from known.toml, each as it is written and in its `singular` form."""
    listed = _known()[section][entry]
    written = listed.split() if isinstance(listed, str) else [item.replace(" ", "") for item in listed]
    return frozenset([*written, *map(singular, written)])


def is_known(word: str, section: str, entry: str) -> bool:
    """Whether a word is listed, or is a plural of a listed word."""
    listed = known(section, entry)
    forms = [word, singular(word)]
    if len(word) > 4:
        forms += [re.sub(r"(?:en|es)$", "", word), re.sub(r"(?<=e)n$", "", word)]
        forms += [word[:-1] + vowel for vowel in "eo" if word.endswith("i")]
    return not listed.isdisjoint(forms)


@cache
def _globs(section: str, entry: str) -> list[tuple[re.Pattern[str], str]]:
    items = (item.partition(" ") for item in _known()[section][entry])
    return [(re.compile(translate(glob)), column) for glob, _, column in items]


def is_listed(table: Table, section: str, entry: str) -> bool:
    """Whether known.toml lists this very table."""
    name = table.path[-1].lower()
    return any(
        glob.match(name) and (not column or column in map(str.lower, table.by_name))
        for glob, column in _globs(section, entry)
    )


@lru_cache(maxsize=1 << 16)
def split_key(column: str) -> tuple[tuple[str, ...], str]:
    """A column's name as what it refers to and the mark of a key: `(("ship", "to"), "id")`."""
    parts, marks = words(column), known("keys", "suffixes")
    if parts[-1] in marks:
        return parts[:-1], parts[-1]
    if parts[0] in ("id", "fk", "cod", "codigo"):
        return parts[1:], "id"
    # Engines that fold names to lower case leave `customerid`.
    if glued := re.fullmatch(r"(.{3,}?)(uuid|guid|id|key|code)", parts[-1]):
        return (*parts[:-1], glued[1]), glued[2]
    return parts, ""


def names_one(column: str, entry: str) -> bool:
    """Whether a key's name, or its last words, is in one of the lists of roles."""
    parts = split_key(column)[0]
    forms = ["".join(words(column)), *("".join(parts[start:]) for start in range(len(parts)))]
    return not known("keys", entry).isdisjoint(forms)


def is_stamp(column: str) -> bool:
    """Whether a key only says who made or changed its row."""
    done_by = re.search(r"(?:ed|made|set|sent)by", "".join(words(column)))
    return names_one(column, "stamps") or (bool(done_by) and not names_one(column, "holders"))


def is_actor(column: str) -> bool:
    """Whether a key only says who made, changed or handled its row."""
    parts = split_key(column)[0]
    return (
        is_stamp(column)
        or names_one(column, "actors")
        or (len(parts) > 1 and parts[0] in known("keys", "actors"))
    )


def is_position(column: str) -> bool:
    """Whether a column is named like a line number."""
    parts, listed = words(column), known("keys", "positions")
    return "".join(parts) in listed or (parts[-1] in listed and (len(parts) < 3 or parts[-2] in listed))


class TableNames:
    """Finds tables by part of their names: `shop_order_statuses` by `order status`, `status` or `order`."""

    def __init__(self, tables: Iterable[Table]) -> None:
        # By schema (None for any), then by how the text was cut from the name and the text itself.
        self._index: dict[tuple[tuple[str, ...] | None, str, str], list[tuple[int, Table]]] = defaultdict(
            list
        )
        for table in tables:
            for (form, text), skipped in self._forms(table).items():
                self._index[table.path[:-1], form, text].append((skipped, table))
                self._index[None, form, text].append((skipped, table))
        for found in self._index.values():
            found.sort(key=lambda entry: entry[0])

    @staticmethod
    def _forms(table: Table) -> dict[tuple[str, str], int]:
        forms: dict[tuple[str, str], int] = {}
        own = table_words(table)
        for parts in (own, tuple(map(singular, own)), words(table.path[-1])):
            for start in range(len(parts)):
                ending = "".join(parts[start:])
                forms.setdefault(("words", singular(ending)), start)
                forms.setdefault(("stem", stem(ending)), start)
                forms.setdefault(("part", singular("".join(parts[: start + 1]))), len(parts))
        if numbers := digits(table.path[-1]):
            forms["numbered", " ".join([singular(own[-1]), *numbers])] = 0
        for start in range(3, len(own[-1]) - SHORTEST_ENDING + 1):
            forms.setdefault(("part", singular(own[-1][start:])), len(own))
        return forms

    def find(self, name: str, near: Table) -> list[tuple[float, Table]]:
        """Tables called `name`, each with about how many of its words `name` and `near` leave out."""
        # After the table's own name, a letter or two would pass for its plural ending.
        own = tuple(map(singular, table_words(near))) if len(name) > 2 else ()
        for form, spell in (("words", singular), ("stem", stem)):
            found: dict[str, tuple[float, Table]] = {}
            for shared in range(min(len(own), 3), -1, -1):
                for skipped, table in self._lookup(near, form, spell("".join(own[:shared]) + name)):
                    if not (shared and skipped):
                        found.setdefault(table.name, (0.4 - shared / 10 if shared else skipped, table))
            if found:
                return list(found.values())[:MOST_NAMESAKES]
        return []

    def containing(self, name: str, near: Table) -> list[Table]:
        """Tables whose names begin with `name`, or end with it inside a word."""
        return [table for _, table in self._lookup(near, "part", singular(name))]

    def numbered(self, word: str, numbers: list[str], near: Table) -> list[Table]:
        """Tables that differ from others only by a number, such as `level2` for `level2_id`."""
        return [table for _, table in self._lookup(near, "numbered", " ".join([singular(word), *numbers]))]

    def _lookup(self, near: Table, form: str, text: str) -> list[tuple[int, Table]]:
        schemas = (near.path[:-1], None)
        return [entry for at in schemas for entry in self._index.get((at, form, text), [])[:MOST_NAMESAKES]]

"""Scrubs a column of a kept table: its cells stay, except the personal ones.

Kept tables are small, so this works a value at a time wherever a cell has to be taken apart.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbsynth.arrays import flat
from dbsynth.codecs.interface import Draw, Field
from dbsynth.codecs.text_limits import NUMBERS
from dbsynth.codecs.text_styles import KINDS, Style, kinds_of, look_alikes, request_for
from dbsynth.invent.hints import hinted_kind
from dbsynth.invent.labels import VOCABULARIES
from dbsynth.privacy.content import CONTENT_KINDS, content_kinds
from dbsynth.privacy.personal import named_kind, names_things, personal_kind, says, words_of
from dbsynth.schema import ColumnType, Kind, Limits

# A leaf is a cell, or a piece of text inside one: the name that it goes by, and the text.
Leaf = tuple[str, str]
Visit = Callable[[str, str], str]

# An application compares these with its own code, and a digest or 1.2.0.1 among them is nobody's.
_EXACT_COLUMNS = r"version\w*|revision|checksum|md 5 sum|hash|codename|migration|script|changeset"
_EXACT_TABLES = r"\w*migrations?|\w*changelog|schema (?:history|versions?|revisions)|alembic|permissions?$"
# What a setting may hold and still stay: a switch, or a number too short to be an account or a phone.
_SMALL = re.compile(
    r"(?i)(?:--- )?(?:-?\d{1,5}(?:\.\d{1,2}0*)?|true|false|yes|no|on|off|[tfyn]|null|none|)\s*"
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_BLOB = re.compile(r"\\x(?:[0-9a-f]{2})+")
_PHP_ARRAY = re.compile(r"a:\d+:\{.*\}", re.S)
# An element of an array, a composite or a map, quoted or bare, and the arrow after a map's key.
_ELEMENT = re.compile(r'(?:"((?:[^"\\]|\\.|"")*)"|([^\s,{}()"][^,{}()"]*))(\s*=>\s*)?', re.S)
_XML_TEXT = re.compile(
    r"""(?:([\w-]+)=")([^"]*)(?=")|(?:([\w-]+)=')([^']*)(?=')|(?<=>)()([^<]+)(?=<)|CDATA\[()(.*?)\]\]""", re.S
)
_TEXTUAL = (Kind.TEXT, Kind.ANY, Kind.JSON, Kind.XML, Kind.SEARCH, Kind.NETWORK, Kind.BINARY, Kind.UNKNOWN)
_CONTAINERS = (Kind.ARRAY, Kind.MAP, Kind.COMPOSITE)
# The name under which the keys of a document are visited. They stay even in a table of settings.
_KEY = "\0key"
# A blob is replaced by this many bytes at most, unless its length is fixed.
_BLOB_BYTES = 32
# Draws that it may take to find a value that no other cell has.
_ATTEMPTS = 40


def _walk_json(node: Any, name: str, visit: Visit) -> Any:
    if isinstance(node, dict):
        return {visit(_KEY, key): _walk_json(value, key, visit) for key, value in node.items()}
    if isinstance(node, list):
        return [_walk_json(value, name, visit) for value in node]
    if isinstance(node, str):
        return _walk_text(node, name, visit)
    if node is None or isinstance(node, bool) or (text := visit(name, str(node))) == str(node):
        return node
    return int(re.sub(r"\D", "", text) or 0)


def _walk_text(text: str, name: str, visit: Visit, *, document: bool = False) -> str:
    """`text` with each leaf put through `visit`. It comes back byte for byte if no leaf changes."""
    if document or text.lstrip()[:1] in ("{", "["):
        try:
            parsed = json.loads(text)
            changed = _walk_json(parsed, name, visit)
            return text if changed == parsed else json.dumps(changed, ensure_ascii=text.isascii())
        except RecursionError:
            return "{}"
        except ValueError:
            pass
    return visit(name, text)


def _walk_elements(text: str, name: str, visit: Visit) -> str:
    names = [name]

    def element(found: re.Match[str]) -> str:
        quoted, bare, arrow = found.groups()
        value = bare if quoted is None else re.sub(r'\\(.)|"(")', r"\1\2", quoted, flags=re.S)
        if bare is not None and (bare == "NULL" or bare.endswith("]=")):
            return found[0]
        new = visit(_KEY, value) if arrow else _walk_text(value, names[-1], visit)
        names.extend([value] if arrow else [])
        return found[0] if new == value else '"' + re.sub(r'(["\\])', r"\\\1", new) + '"' + (arrow or "")

    return _ELEMENT.sub(element, text)


def _walk_xml(text: str, name: str, visit: Visit) -> str:
    def piece(found: re.Match[str]) -> str:
        last = found.lastindex or 0
        label, value = found[last - 1], found[last]
        opening = text[text.rfind("<", 0, found.start()) : found.start()]
        if not value.strip() or opening.startswith("<?") or "xmlns" in opening[-6:] + label:
            return found[0]
        tag = re.match(r"<([\w:-]+)", opening)
        new = visit(label or (tag[1] if tag else name), value)
        start, end = found.start(last) - found.start(), found.end(last) - found.start()
        return found[0][:start] + (value if new == value else re.sub("[<>&\"']", "", new)) + found[0][end:]

    return _XML_TEXT.sub(piece, text)


def _walk(field: Field, cell: str, name: str, visit: Visit) -> str:
    if field.type.kind in _CONTAINERS:
        return _walk_elements(cell, name, visit)
    if field.type.kind == Kind.XML and "<" in cell:
        return _walk_xml(cell, name, visit)
    return _walk_text(cell, name, visit, document=field.type.kind == Kind.JSON or field.limits.json)


def _is_exact(field: Field) -> bool:
    words = words_of(field.name)
    if says(words_of(field.table), _EXACT_TABLES):
        # Liquibase knows a change by its author, among other things.
        return (
            words == "author"
            or personal_kind(field.name, field.table, False, pa.array([], pa.string())) is None
        )
    return (
        says(words, _EXACT_COLUMNS) and named_kind(field.name, "", False, pa.array([], pa.string())) is None
    )


def _setting_kind(field: Field, name: str, text: str, plain: str) -> str:
    if _NUMBER.fullmatch(text):
        return "digits"
    hint = hinted_kind(name, field.table, False, len(text) if len(text) <= 5 else None)
    return hint if hint in VOCABULARIES else "php" if _PHP_ARRAY.fullmatch(text) else plain


def _decide(field: Field, leaves: list[Leaf], column: str | None, settings: bool) -> dict[Leaf, str]:
    """The leaves to replace, and the kind of value that takes the place of each."""
    texts = pa.array([text for _, text in leaves], pa.string())
    exact, element = _is_exact(field), (field.type.element or field.type).kind
    things, decided = names_things(field.name, field.table), {}
    for (name, text), content, plain in zip(leaves, content_kinds(texts), kinds_of(texts), strict=True):
        found = CONTENT_KINDS[content] if content >= 0 else None
        inner = named_kind(name, "", False, pa.array([text])) if name not in (field.name, _KEY) else None
        named = inner or (
            column if name == field.name or (name != _KEY and not _SMALL.fullmatch(text)) else None
        )
        if found == "full_name" and things:
            found = None
        if not text or (exact and found not in ("email", "url", "password")):
            continue
        if _BLOB.fullmatch(text):
            decided[name, text] = "blob"
        elif named:
            decided[name, text] = named
        elif element in (*NUMBERS, *_TEXTUAL, *_CONTAINERS) and settings and name != _KEY:
            if not _SMALL.fullmatch(text):
                decided[name, text] = _setting_kind(field, name, text, KINDS[plain])
        elif element in (*_TEXTUAL, *_CONTAINERS) and found not in (None, "uuid"):
            decided[name, text] = KINDS[plain]
    return decided


def _invent(field: Field, kind: str, texts: list[str], draw: Draw) -> list[str]:
    element = field.type.element or field.type
    if kind == "php":
        return ["a:0:{}"] * len(texts)
    if kind == "blob":
        sizes = (
            len(text) // 2 - 1 if element.fixed else min(len(text) // 2 - 1, _BLOB_BYTES) for text in texts
        )
        return ["\\x" + draw.rng.bytes(size).hex() for size in sizes]
    if element.kind == Kind.NETWORK:
        groups = [draw.rng.bytes(8).hex() for _ in texts]
        if element.name.startswith("macaddr"):
            return ["02" + group[: 14 if element.name == "macaddr8" else 10] for group in groups]
        if element.name == "inet6":
            return [f"2001:db8::{group[:4]}:{group[4:8]}" for group in groups]
        kind = "ip"
    if element.kind == Kind.SEARCH:
        kind = "search_query" if element.name == "tsquery" else "search_vector"
    if field.type.kind not in (Kind.TEXT, *NUMBERS) or field.limits.json:
        field = replace(
            field, type=ColumnType(Kind.TEXT, length=element.length, charset=element.charset), limits=Limits()
        )
    # Only the rough size of a value is kept, since here a single subject may have it.
    rough = [1 << len(text).bit_length() - 1 for text in texts]
    lengths = tuple(sorted({size * 3 // 2 for size in rough})) if kind in ("prose", "title", "word") else ()
    shapes = (("123456789", *["0123456789"] * 5),) if kind == "digits" else ()
    style = Style(kind, shapes, (1.0,) * len(shapes), lengths=lengths)
    return look_alikes(field, style, request_for(field, draw)).to_pylist()


def _replacements(
    field: Field, decided: dict[Leaf, str], rows: dict[Leaf, int], draw: Draw
) -> dict[Leaf, str]:
    """A new value for each leaf: unlike any old one, and unlike each other."""
    taken = {text.casefold() for _, text in rows}
    new: dict[Leaf, str] = {}
    for attempt in range(_ATTEMPTS):
        waiting = defaultdict(list)
        for leaf, kind in decided.items():
            if leaf not in new:
                waiting[kind].append(leaf)
        if not waiting:
            break
        for kind, leaves in waiting.items():
            part = replace(
                draw.take(np.array([rows[leaf] for leaf in leaves])), attempt=draw.attempt + attempt
            )
            for leaf, value in zip(
                leaves, _invent(field, kind, [text for _, text in leaves], part), strict=True
            ):
                # A currency or a time zone has to be a real one, even if that is the one it had.
                free = (
                    kind == "php" or (kind in VOCABULARIES and not field.unique) or attempt == _ATTEMPTS - 1
                )
                if free or value.casefold() not in taken:
                    taken.add(value.casefold())
                    new[leaf] = value
    return new


def _birthdays(values: pa.StringArray, draw: Draw) -> pa.StringArray:
    days = np.datetime64("1950-01-01") + draw.rng.integers(0, 50 * 365, len(values))
    cells = zip(values.to_pylist(), days, strict=True)
    return pa.array(
        [cell and re.sub(r"^\d{4}-\d\d-\d\d", str(day), cell) for cell, day in cells], pa.string()
    )


def scrub(
    field: Field,
    values: pa.StringArray,
    draw: Draw,
    *,
    settings: bool = False,
    names: pa.StringArray | None = None,
) -> pa.StringArray:
    """The column with its personal cells invented. Equal cells stay equal, and different ones different.

    With `settings`, only switches and small numbers stay. `names` are the rows' names in a key-value table.
    """
    values, element = flat(values), (field.type.element or field.type).kind
    if says(words_of(field.name), r"birth\w*|dob|born|geburts\w*|naissance|nacimiento"):
        values = _birthdays(values, draw)
    if element not in (*_TEXTUAL, *NUMBERS, *_CONTAINERS) or field.limits.allowed is not None:
        return values
    whole = field.type.kind in (Kind.TEXT, Kind.ANY, *NUMBERS)
    column = field.kind or personal_kind(
        field.name, field.table, field.people, values if whole else values[:0]
    )
    if not field.kind and (column == "uuid" or _is_exact(field)):
        column = None
    if element in NUMBERS and not column and not settings:
        return values

    cells = values.to_pylist()
    labels = (
        [name or field.name for name in names.to_pylist()] if names is not None else [field.name] * len(cells)
    )
    rows: dict[Leaf, int] = {}

    def note(name: str, text: str) -> str:
        rows.setdefault((name, text), row)
        return text

    for row, cell in enumerate(cells):
        if cell is not None:
            _walk(field, cell, labels[row], note)
    new = _replacements(field, _decide(field, list(rows), column, settings), rows, draw)
    changed = [
        cell and _walk(field, cell, label, lambda name, text: new.get((name, text), text))
        for cell, label in zip(cells, labels, strict=True)
    ]
    return pa.array(changed, pa.string())

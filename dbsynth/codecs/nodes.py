"""The tree of a JSON document or a map: parsed values to tokens, and tokens to text."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import positions
from dbsynth.codecs.interface import Codec, Draw
from dbsynth.codecs.runs import (
    Runs,
    owners_of,
    repeats,
    split_slots,
)
from dbsynth.codecs.strings import choose, join, join_runs, quoted, texts
from dbsynth.codecs.wrappers import gather, stack
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

Values = NDArray[np.object_]

ABSENT, NULL, FALSE, TRUE, NUMBER, STRING, OBJECT, ARRAY = range(1, 9)


class Numeral(str):
    """A JSON number, digit for digit."""


MISSING = object()
_KINDS = {
    object: ABSENT,
    type(None): NULL,
    bool: FALSE,
    Numeral: NUMBER,
    str: STRING,
    dict: OBJECT,
    list: ARRAY,
}


def as_objects(values: Any, count: int = -1) -> Values:
    return np.fromiter(values, object, count)


def kinds_in(values: Values) -> Ints:
    kinds = np.fromiter(map(_KINDS.__getitem__, map(type, values)), np.int64, len(values))
    flags = kinds == FALSE
    kinds[flags] += values[flags].astype(bool)
    return kinds


def as_strings(values: Values) -> pa.StringArray:
    try:
        return texts(values.tolist())
    except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
        return texts([value.encode(errors="replace").decode() for value in values])


def flatten(groups: Sequence[Any] | Values) -> tuple[Ints, Values]:
    return np.fromiter(map(len, groups), np.int64, len(groups)), as_objects(chain.from_iterable(groups))


@stored
class Syntax:
    comma: str
    colon: str
    json: bool = True

    def quote(self, values: pa.StringArray) -> pa.StringArray:
        return quoted(values, controls=self.json)


@stored
class Entry:
    """A key that is not one of its object's own, and the value under it."""

    key: Codec
    value: Node
    syntax: Syntax

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (*self.key.slots, *self.value.slots)

    def encode(self, values: Values) -> Tokens:
        keys, members = (as_objects((pair[side] for pair in values), len(values)) for side in (0, 1))
        return stack(len(values), [self.key.encode(as_strings(keys)), self.value.encode(members)])

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        keys, values = split_slots(tokens, [self.key, self.value])
        key = self.syntax.quote(self.key.decode(keys, draw))
        return join(key, self.syntax.colon, self.value.decode(values, draw))


@stored
class Node:
    """One place in a document. Its first slot says what kind of value stands there."""

    kinds: tuple[int, ...]  # commonest first
    syntax: Syntax
    number: Codec | None = None
    string: Codec | None = None
    items: Runs | None = None
    entries: Runs | None = None
    keys: tuple[str, ...] = ()
    members: tuple[Node, ...] = ()

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        size = len(self.kinds) + 1
        return (Slot(size, size), *(slot for part in self._parts if part for slot in part.slots))

    @property
    def _parts(self) -> list[Codec | Runs | Node | None]:
        return [self.number, self.string, self.items, self.entries, *self.members]

    def encode(self, values: Values) -> Tokens:
        kinds = kinds_in(values)
        tokens = np.zeros((len(values), len(self.slots)), np.int16)
        token_of = np.ones(ARRAY + 1, np.int16)  # a kind that too few have passes for the commonest
        token_of[list(self.kinds)] = np.arange(1, len(self.kinds) + 1)
        tokens[:, 0] = token_of[kinds]
        numbers, strings, items, entries, *members = split_slots(tokens[:, 1:], self._parts)
        for codec, kind, part in ((self.number, NUMBER, numbers), (self.string, STRING, strings)):
            if codec and codec.slots and (rows := kinds == kind).any():
                part[rows] = codec.encode(as_strings(values[rows]))
        if self.items:
            items[kinds == ARRAY] = self.items.encode(*flatten(values[kinds == ARRAY]))
        rows = kinds == OBJECT
        objects = values[rows]
        if self.entries:
            entries[rows] = self.entries.encode(*other_pairs(objects, set(self.keys)))
        for key, member, part in zip(self.keys, self.members, members, strict=True):
            part[rows] = member.encode(member_values(objects, key))
        return tokens

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        """NULL where the value is absent."""
        kinds = np.array([self.kinds[0], *self.kinds])[tokens[:, 0]]
        parts = []
        for kind in self.kinds:
            rows = np.flatnonzero(kinds == kind)
            if len(rows) and kind != ABSENT:
                every = len(rows) == len(tokens)
                own = tokens[:, 1:] if every else tokens[rows, 1:]
                parts.append((rows, self._write(kind, own, draw if every else draw.take(rows))))
        return gather(parts, len(tokens))

    def _write(self, kind: int, tokens: Tokens, draw: Draw) -> pa.StringArray:
        numbers, strings, items, entries, *members = split_slots(tokens, self._parts)
        syntax = self.syntax
        if kind == NUMBER and self.number:
            return self.number.decode(numbers, draw)
        if kind == STRING and self.string:
            return syntax.quote(self.string.decode(strings, draw))
        if kind == ARRAY and self.items:
            lengths, values = self.items.decode(items, draw)
            return join("[", join_runs(values, lengths, syntax.comma), "]")
        if kind != OBJECT:
            words = {FALSE: "false", TRUE: "true", ARRAY: "[]", NULL: "null" if syntax.json else "NULL"}
            return choose([words[kind]], np.zeros(len(tokens)))
        names = syntax.quote(texts(self.keys))
        # Every pair comes with a comma before it, and the first comma is cut off.
        pairs = [
            join(syntax.comma + name + syntax.colon, member.decode(part, draw))
            for name, member, part in zip(names.to_pylist(), self.members, members, strict=True)
        ]
        if self.entries:
            lengths, values = self.entries.decode(entries, draw)
            owners = owners_of(lengths)[0]
            keys = pc.struct_field(pc.extract_regex(values, r'(?s)^(?P<key>"(?:[^"\\]|\\.)*")'), 0)
            new = ~repeats(owners, keys) & (positions(keys, names) < 0)
            lengths = np.bincount(owners[new], minlength=len(tokens))
            pairs.append(join_runs(join(syntax.comma, values.filter(new)), lengths, ""))
        if not pairs:
            return choose(["{}" * syntax.json], np.zeros(len(tokens)))
        body = pc.binary_join_element_wise(*pairs, "", null_handling="replace")
        body = pc.binary_replace_slice(body, 0, len(syntax.comma), "{" * syntax.json)
        return join(body, "}" * syntax.json)


def member_values(objects: Values, key: str) -> Values:
    return as_objects((found.get(key, MISSING) for found in objects), len(objects))


def other_pairs(objects: Values, keys: set[str]) -> tuple[Ints, Values]:
    return flatten([[pair for pair in found.items() if pair[0] not in keys] for found in objects])

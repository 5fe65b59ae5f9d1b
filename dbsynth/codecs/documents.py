"""JSON and key-value maps: a tree of the shapes that k subjects share, with a codec at each leaf."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import present
from dbsynth.codecs.categories import has_subjects, takes_null
from dbsynth.codecs.fresh import PlaceholderMaker, fit_fresh
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.runs import (
    Runs,
    leaf_name,
    learned_sample,
    named_personal,
    owners_of,
    repeats,
    split_slots,
    with_few_slots,
)
from dbsynth.codecs.strings import (
    as_mask,
    choose,
    join,
    join_runs,
    matches,
    only,
    places,
    quoted,
    sample,
    texts,
)
from dbsynth.codecs.text import fit_text
from dbsynth.codecs.wrappers import Fit, gather, stack
from dbsynth.privacy.release import released, subject_counts
from dbsynth.schema import ColumnType, Kind
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

OPENING = r"^\s*[\[{]"
MOST_DEPTH = 16  # deeper objects and arrays come out empty
MOST_NODES = 400  # of one column's tree; likewise
MOST_KEYS = 100  # of one object; further ones are drawn as a map's are
MOST_ITEMS = (500, 50)  # of an array or map, and of one inside another

Values = NDArray[np.object_]

ABSENT, NULL, FALSE, TRUE, NUMBER, STRING, OBJECT, ARRAY = range(1, 9)


class _Numeral(str):
    """A JSON number, digit for digit."""


_MISSING = object()
_KINDS = {
    object: ABSENT,
    type(None): NULL,
    bool: FALSE,
    _Numeral: NUMBER,
    str: STRING,
    dict: OBJECT,
    list: ARRAY,
}
_DECODER = json.JSONDecoder(
    parse_int=_Numeral, parse_float=_Numeral, parse_constant=lambda _: None, strict=False
)
_PAIR = re.compile(r'"((?:[^"\\]|\\.)*)"\s*=>\s*(?:"((?:[^"\\]|\\.)*)"|NULL)', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def _objects(values: Any, count: int = -1) -> Values:
    return np.fromiter(values, object, count)


def _kinds(values: Values) -> Ints:
    kinds = np.fromiter(map(_KINDS.__getitem__, map(type, values)), np.int64, len(values))
    flags = kinds == FALSE
    kinds[flags] += values[flags].astype(bool)
    return kinds


def _strings(values: Values) -> pa.StringArray:
    try:
        return texts(values.tolist())
    except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
        return texts([value.encode(errors="replace").decode() for value in values])


def _flatten(groups: Sequence[Any] | Values) -> tuple[Ints, Values]:
    return np.fromiter(map(len, groups), np.int64, len(groups)), _objects(chain.from_iterable(groups))


def _read_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return _MISSING


def _read_map(text: str) -> dict[str, str | None]:
    pairs = (match.groups() for match in _PAIR.finditer(text))
    return {_ESCAPE.sub(r"\1", key): value and _ESCAPE.sub(r"\1", value) for key, value in pairs}


def holds_json(values: pa.StringArray) -> bool:
    """Whether most of a text column is objects or arrays."""
    some = [text for text in sample(values, 24) if text]
    return 2 * sum(text.lstrip()[:1] in "[{" and _read_json(text) is not _MISSING for text in some) > len(
        some
    )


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
        keys, members = (_objects((pair[side] for pair in values), len(values)) for side in (0, 1))
        return stack(len(values), [self.key.encode(_strings(keys)), self.value.encode(members)])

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
        kinds = _kinds(values)
        tokens = np.zeros((len(values), len(self.slots)), np.int16)
        token_of = np.ones(ARRAY + 1, np.int16)  # a kind that too few have passes for the commonest
        token_of[list(self.kinds)] = np.arange(1, len(self.kinds) + 1)
        tokens[:, 0] = token_of[kinds]
        numbers, strings, items, entries, *members = split_slots(tokens[:, 1:], self._parts)
        for codec, kind, part in ((self.number, NUMBER, numbers), (self.string, STRING, strings)):
            if codec and codec.slots and (rows := kinds == kind).any():
                part[rows] = codec.encode(_strings(values[rows]))
        if self.items:
            items[kinds == ARRAY] = self.items.encode(*_flatten(values[kinds == ARRAY]))
        rows = kinds == OBJECT
        objects = values[rows]
        if self.entries:
            entries[rows] = self.entries.encode(*_other_pairs(objects, set(self.keys)))
        for key, member, part in zip(self.keys, self.members, members, strict=True):
            part[rows] = member.encode(_member(objects, key))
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
            new = ~repeats(owners, keys) & (places(keys, names) < 0)
            lengths = np.bincount(owners[new], minlength=len(tokens))
            pairs.append(join_runs(join(syntax.comma, values.filter(new)), lengths, ""))
        if not pairs:
            return choose(["{}" * syntax.json], np.zeros(len(tokens)))
        body = pc.binary_join_element_wise(*pairs, "", null_handling="replace")
        body = pc.binary_replace_slice(body, 0, len(syntax.comma), "{" * syntax.json)
        return join(body, "}" * syntax.json)


def _member(objects: Values, key: str) -> Values:
    return _objects((found.get(key, _MISSING) for found in objects), len(objects))


def _other_pairs(objects: Values, keys: set[str]) -> tuple[Ints, Values]:
    return _flatten([[pair for pair in found.items() if pair[0] not in keys] for found in objects])


@dataclass
class _Learner:
    field: Field
    evidence: Evidence
    fit: Fit
    syntax: Syntax
    nodes: int = 0

    def leaf(self, name: str, kind: Kind, values: pa.StringArray, subjects: Ints) -> Codec:
        field, whole = self.field, self.evidence
        leaf = Field(field.table, name, ColumnType(kind, charset=field.type.charset), nullable=False)
        population = round(whole.population * len(values) / max(len(whole.values), 1))
        evidence = Evidence(values, subjects, whole.k, population)
        return self.fit(replace(leaf, people=field.people, locale=field.locale), evidence)

    def node(self, name: str, values: Values, subjects: Ints, depth: int, in_run: bool = False) -> Node:
        self.nodes += 1
        k, kinds = self.evidence.k, _kinds(values)
        counts = np.bincount(kinds, minlength=ARRAY + 1)
        shared = subject_counts(kinds, subjects, ARRAY + 1) >= k
        shared[ABSENT] &= depth > 0  # at the top it stands for text that is not JSON
        if not shared[NULL:].any():
            shared[NULL + counts[NULL:].argmax() if counts[NULL:].any() else OBJECT] = True
        node = Node(
            tuple(int(kind) for kind in np.argsort(-counts, kind="stable") if shared[kind]), self.syntax
        )
        if shared[NUMBER]:
            numbers = _strings(values[kinds == NUMBER])
            kind = Kind.FLOAT if matches(numbers, "[.eE]").any() else Kind.INTEGER
            node = replace(node, number=self.leaf(name, kind, numbers, subjects[kinds == NUMBER]))
        if shared[STRING]:
            strings = _strings(values[kinds == STRING])
            node = replace(node, string=self.leaf(name, Kind.TEXT, strings, subjects[kinds == STRING]))
        if depth >= MOST_DEPTH or self.nodes >= MOST_NODES:
            return node
        if shared[OBJECT]:
            node = self.with_members(
                node, name, values[kinds == OBJECT], subjects[kinds == OBJECT], depth, in_run
            )
        if shared[ARRAY]:
            lengths, items = _flatten(values[kinds == ARRAY])
            holders = subjects[kinds == ARRAY]
            if has_subjects(holders[lengths > 0], k):
                item = self.node(name, items, np.repeat(holders, lengths), depth + 1, True)
                distinct = item.kinds == (STRING,) and (_kinds(items) == STRING).all()
                distinct = distinct and not repeats(owners_of(lengths)[0], _strings(items)).any()
                runs = Runs.fit(lengths, holders, k, item, items, MOST_ITEMS[in_run], bool(distinct))
                node = replace(node, items=runs)
        return node

    def with_members(
        self, node: Node, name: str, objects: Values, subjects: Ints, depth: int, in_run: bool
    ) -> Node:
        k = self.evidence.k
        lengths, names = _flatten(objects)
        every = _strings(names)
        shared = released(every, np.repeat(subjects, lengths), k)
        room = max(min(MOST_KEYS, MOST_NODES - self.nodes), 0)
        own = shared[:room]
        # In the source's order, as far as its objects agree on one.
        at = places(every, own)
        positions = (
            np.bincount(at + 1, owners_of(lengths)[1], len(own) + 1)[1:] / np.bincount(at + 1, None, 1)[1:]
        )
        keys = own.take(np.argsort(positions, kind="stable")).to_pylist()
        self.nodes += len(keys)  # held back, so that the first member cannot use up its siblings' share
        members = []
        for key in keys:
            self.nodes -= 1
            members.append(
                self.node(leaf_name(name, key), _member(objects, key), subjects, depth + 1, in_run)
            )
        node = replace(node, keys=tuple(keys), members=tuple(members))

        # A value that only its key marks as personal must not join the others under a made-up key.
        personal = {key for key in shared[room:].to_pylist() if named_personal(key)}
        lengths, pairs = _other_pairs(objects, {*keys, *personal})
        if self.nodes >= MOST_NODES or not has_subjects(subjects[lengths > 0], k):
            return node
        holders = np.repeat(subjects, lengths)
        others, values = (_objects((pair[side] for pair in pairs), len(pairs)) for side in (0, 1))
        key_codec = self.leaf("entry", Kind.TEXT, _strings(others), holders)
        entry = Entry(key_codec, self.node(name, values, holders, depth + 1, True), self.syntax)
        return replace(node, entries=Runs.fit(lengths, subjects, k, entry, pairs, MOST_ITEMS[in_run], False))


def _parse(values: pa.StringArray, syntax: Syntax) -> tuple[Values, Ints]:
    """Each distinct value parsed, and which of them each row that is not NULL holds."""
    encoded = pc.dictionary_encode(values.drop_null())
    parsed = map(_read_json if syntax.json else _read_map, encoded.dictionary.to_pylist())
    return _objects(parsed, len(encoded.dictionary)), encoded.indices.to_numpy()


@stored
class DocumentCodec:
    root: Node
    nullable: bool
    longest: int | None

    @property
    def slots(self) -> tuple[Slot, ...]:
        return self.root.slots

    @property
    def invented(self) -> bool:
        return True

    def describe(self) -> str:
        return f"{'JSON' if self.root.syntax.json else 'pairs'} of the same shape, leaf by leaf"

    def encode(self, values: pa.StringArray) -> Tokens:
        tokens = np.zeros((len(values), len(self.slots)), np.int16)
        parsed, rows = _parse(values, self.root.syntax)
        tokens[present(values)] = self.root.encode(parsed)[rows]
        return tokens

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        values = self.root.decode(tokens, draw)
        if self.longest is not None:
            long = as_mask(pc.greater(pc.utf8_length(values), self.longest))
            values = pc.if_else(long, "[]" if self.root.kinds[0] == ARRAY else "{}", values)
        return only(values, tokens[:, 0] > 0) if self.nullable else values


@stored
class JsonMaker:
    codec: Codec
    noun: str = "invented JSON"

    def make(self, draw: Draw) -> pa.StringArray:
        # Text that strays from its pattern would no longer be JSON.
        return self.codec.decode(stack(len(draw.rows), []), replace(draw, attempt=0))


def _invented_json(field: Field, evidence: Evidence) -> JsonMaker:
    kind, limits = replace(field.type, kind=Kind.TEXT), replace(field.limits, json=True)
    return JsonMaker(fit_text(replace(field, type=kind, nullable=False, limits=limits), evidence))


def fit_document(field: Field, evidence: Evidence, fit: Fit) -> Codec:
    """`fit` makes the codecs of the leaves."""
    is_json = field.type.kind != Kind.MAP
    whole, evidence = evidence, learned_sample(evidence.take(np.flatnonzero(present(evidence.values))))
    values = evidence.values
    if is_json and not len(whole.values) and not field.limits.default:
        return fit_fresh(field, whole, _invented_json)
    if not has_subjects(evidence.subjects, evidence.k):
        empty = "[]" if matches(values[:1], r"^\s*\[").any() else "{}" if is_json else ""
        maker = PlaceholderMaker(field.limits.default or empty, "its default, or else empty")
        return fit_fresh(field, whole, lambda *_: maker)
    spaced = matches(values[:40], r'^[^:]*": |^\s*\[[^:,]*, ').any()
    syntax = Syntax(", ", "=>", False) if not is_json else Syntax(", ", ": ") if spaced else Syntax(",", ":")
    parsed, rows = _parse(values, syntax)
    root = _Learner(field, evidence, fit, syntax).node(field.name, parsed[rows], evidence.subjects, 0)
    sizes = [size for size in (field.type.length, field.limits.longest) if size]
    codec = DocumentCodec(root, takes_null(field), min(sizes, default=None))
    return with_few_slots(codec, root.encode(parsed)[rows])

"""JSON and key-value maps: a tree of the shapes that k subjects share, with a codec at each leaf."""

import gc
import json
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import as_mask, positions, present
from dbsynth.codecs.categories import has_subjects, takes_null
from dbsynth.codecs.fresh import PlaceholderMaker, fit_fresh
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.nodes import (
    ABSENT,
    ARRAY,
    MISSING,
    NULL,
    NUMBER,
    OBJECT,
    STRING,
    Entry,
    Node,
    Numeral,
    Syntax,
    Values,
    as_objects,
    as_strings,
    flatten,
    kinds_in,
    member_values,
    other_pairs,
)
from dbsynth.codecs.runs import (
    Runs,
    leaf_name,
    learned_sample,
    named_personal,
    owners_of,
    repeats,
    with_few_slots,
)
from dbsynth.codecs.strings import only, sample
from dbsynth.codecs.text import fit_text
from dbsynth.codecs.wrappers import Fit, stack
from dbsynth.privacy.content import matches
from dbsynth.privacy.personal import says, words_of
from dbsynth.privacy.release import released, subject_counts
from dbsynth.schema import ColumnType, Kind
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

OPENING = r"^\s*[\[{]"
MOST_DEPTH = 16  # deeper objects and arrays come out empty
MOST_NODES = 400  # of one column's tree; likewise
MOST_KEYS = 100  # of one object; further ones are drawn as a map's are
MOST_ITEMS = (500, 50)  # of an array or map, and of one inside another

_DECODER = json.JSONDecoder(
    parse_int=Numeral, parse_float=Numeral, parse_constant=lambda _: None, strict=False
)
_PAIR = re.compile(r'"((?:[^"\\]|\\.)*)"\s*=>\s*(?:"((?:[^"\\]|\\.)*)"|NULL)', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def _read_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except ValueError, RecursionError:
        return MISSING


def _read_map(text: str) -> dict[str, str | None]:
    pairs = (match.groups() for match in _PAIR.finditer(text))
    return {_ESCAPE.sub(r"\1", key): value and _ESCAPE.sub(r"\1", value) for key, value in pairs}


def holds_json(values: pa.StringArray) -> bool:
    """Whether most of a text column is objects or arrays."""
    some = [text for text in sample(values, 24) if text]
    return 2 * sum(text.lstrip()[:1] in "[{" and _read_json(text) is not MISSING for text in some) > len(some)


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
        k, kinds = self.evidence.k, kinds_in(values)
        counts = np.bincount(kinds, minlength=ARRAY + 1)
        shared = subject_counts(kinds, subjects, ARRAY + 1) >= k
        shared[ABSENT] &= depth > 0  # at the top it stands for text that is not JSON
        if not shared[NULL:].any():
            shared[NULL + counts[NULL:].argmax() if counts[NULL:].any() else OBJECT] = True
        node = Node(
            tuple(int(kind) for kind in np.argsort(-counts, kind="stable") if shared[kind]), self.syntax
        )
        if shared[NUMBER]:
            numbers = as_strings(values[kinds == NUMBER])
            kind = Kind.FLOAT if matches(numbers, "[.eE]").any() else Kind.INTEGER
            node = replace(node, number=self.leaf(name, kind, numbers, subjects[kinds == NUMBER]))
        if shared[STRING]:
            strings = as_strings(values[kinds == STRING])
            node = replace(node, string=self.leaf(name, Kind.TEXT, strings, subjects[kinds == STRING]))
        if depth >= MOST_DEPTH or self.nodes >= MOST_NODES:
            return node
        if shared[OBJECT]:
            node = self.with_members(
                node, name, values[kinds == OBJECT], subjects[kinds == OBJECT], depth, in_run
            )
        if shared[ARRAY]:
            lengths, items = flatten(values[kinds == ARRAY])
            holders = subjects[kinds == ARRAY]
            if has_subjects(holders[lengths > 0], k):
                item = self.node(name, items, np.repeat(holders, lengths), depth + 1, True)
                distinct = item.kinds == (STRING,) and (kinds_in(items) == STRING).all()
                distinct = distinct and not repeats(owners_of(lengths)[0], as_strings(items)).any()
                runs = Runs.fit(lengths, holders, k, item, items, MOST_ITEMS[in_run], bool(distinct))
                node = replace(node, items=runs)
        return node

    def with_members(
        self, node: Node, name: str, objects: Values, subjects: Ints, depth: int, in_run: bool
    ) -> Node:
        k = self.evidence.k
        lengths, names = flatten(objects)
        every = as_strings(names)
        shared = released(every, np.repeat(subjects, lengths), k)
        room = max(min(MOST_KEYS, MOST_NODES - self.nodes), 0)
        own = shared[:room]
        # In the source's order, as far as its objects agree on one.
        at = positions(every, own)
        places = (
            np.bincount(at + 1, owners_of(lengths)[1], len(own) + 1)[1:] / np.bincount(at + 1, None, 1)[1:]
        )
        keys = own.take(np.argsort(places, kind="stable")).to_pylist()
        self.nodes += len(keys)  # held back, so that the first member cannot use up its siblings' share
        members = []
        for key in keys:
            self.nodes -= 1
            members.append(
                self.node(leaf_name(name, key), member_values(objects, key), subjects, depth + 1, in_run)
            )
        node = replace(node, keys=tuple(keys), members=tuple(members))

        # A value that only its key marks as personal must not join the others under a made-up key.
        personal = {key for key in shared[room:].to_pylist() if named_personal(key)}
        lengths, pairs = other_pairs(objects, {*keys, *personal})
        if self.nodes >= MOST_NODES or not has_subjects(subjects[lengths > 0], k):
            return node
        holders = np.repeat(subjects, lengths)
        others, values = (as_objects((pair[side] for pair in pairs), len(pairs)) for side in (0, 1))
        key_codec = self.leaf("entry", Kind.TEXT, as_strings(others), holders)
        entry = Entry(key_codec, self.node(name, values, holders, depth + 1, True), self.syntax)
        return replace(node, entries=Runs.fit(lengths, subjects, k, entry, pairs, MOST_ITEMS[in_run], False))


def _parse(values: pa.StringArray, syntax: Syntax) -> tuple[Values, Ints]:
    """Each distinct value parsed, and which of them each row that is not NULL holds."""
    encoded = pc.dictionary_encode(values.drop_null())
    parsed = map(_read_json if syntax.json else _read_map, encoded.dictionary.to_pylist())
    # Parsed documents hold no cycles, and the collector's passes over them cost more than the parsing.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return as_objects(parsed, len(encoded.dictionary)), encoded.indices.to_numpy()
    finally:
        if collecting:
            gc.enable()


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


# With no source, a column with such a name holds an array. An application would refuse an object there.
_LISTS = r"(?:ids|permissions|roles|scopes|items|categories|images|icons|files|urls|list)$"


def fit_document(field: Field, evidence: Evidence, fit: Fit) -> Codec:
    """`fit` makes the codecs of the leaves."""
    is_json = field.type.kind != Kind.MAP
    whole, evidence = evidence, learned_sample(evidence.take(np.flatnonzero(present(evidence.values))))
    values = evidence.values
    few = not has_subjects(evidence.subjects, evidence.k)
    listing = is_json and not len(whole.values) and says(words_of(field.name), _LISTS)
    if is_json and ((few and field.unique) or not (len(whole.values) or field.limits.default or listing)):
        return fit_fresh(field, whole, _invented_json)
    if few:
        empty = "[]" if listing or matches(values[:1], r"^\s*\[").any() else "{}" if is_json else ""
        maker = PlaceholderMaker(field.limits.default or empty, "its default, or else empty")
        return fit_fresh(field, whole, lambda *_: maker)
    spaced = matches(values[:40], r'^[^:]*": |^\s*\[[^:,]*, ').any()
    syntax = Syntax(", ", "=>", False) if not is_json else Syntax(", ", ": ") if spaced else Syntax(",", ":")
    parsed, rows = _parse(values, syntax)
    root = _Learner(field, evidence, fit, syntax).node(field.name, parsed[rows], evidence.subjects, 0)
    sizes = [size for size in (field.type.length, field.limits.longest) if size]
    codec = DocumentCodec(root, takes_null(field), min(sizes, default=None))
    return with_few_slots(codec, root.encode(parsed)[rows])

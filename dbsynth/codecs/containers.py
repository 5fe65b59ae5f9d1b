"""Arrays, multiranges and composites, taken apart into elements that have codecs of their own."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import present
from dbsynth.codecs.categories import has_subjects, takes_null
from dbsynth.codecs.fresh import Shapes
from dbsynth.codecs.guesses import guess_null_share
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.runs import (
    Runs,
    leaf_name,
    learned_sample,
    owners_of,
    repeats,
    split_slots,
    with_few_slots,
)
from dbsynth.codecs.strings import as_numbers, join, join_runs, only, quoted, texts
from dbsynth.codecs.wrappers import Fit, Unmodelled, stack
from dbsynth.privacy.content import matches
from dbsynth.schema import ColumnType, Kind, Limits
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Slot, Tokens

MOST_ELEMENTS = 4096  # more than the widest embedding

_QUOTED = r'"((?:[^"\\]|\\.|"")*)"'
_ESCAPE = re.compile(r'\\(.)|"(")', re.DOTALL)
_FIELD = re.compile(rf"[(,](?:{_QUOTED}|([^,)]*))", re.DOTALL)
_RANGE = re.compile(r'[\[(](?:"(?:[^"\\]|\\.)*"|[^\])"])*[\])]')
_NEEDS_QUOTES = r'(?i)^$|^null$|[\s"\\,;(){}]'


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: match[1] or match[2], text)


def _protect(values: pa.StringArray, null: str) -> pa.StringArray:
    """Elements as they stand inside an array or a composite."""
    odd = matches(values, _NEEDS_QUOTES)
    if odd.any():
        values = pc.replace_with_mask(values, pa.array(odd), quoted(values.filter(odd)))
    return values.fill_null(null)


def _split_each(values: pa.StringArray, split: Callable[[str], list]) -> tuple[Ints, pa.StringArray]:
    groups = [split(text) for text in values.to_pylist()]
    return np.fromiter(map(len, groups), np.int64, len(groups)), texts(list(chain.from_iterable(groups)))


def _elements(values: pa.StringArray, delimiter: str, ranges: bool) -> tuple[Ints, pa.StringArray]:
    """How many elements each array has, in all its dimensions, and the elements."""
    if ranges:
        return _split_each(values, _RANGE.findall)
    if not matches(values, r'"|^\[|^\{\{').any():
        inner = pc.ascii_trim(values, "{}")
        lists = pc.split_pattern(only(inner, matches(inner, ".")), delimiter)
        items = lists.flatten()
        return as_numbers(pc.list_value_length(lists)).astype(np.int64), only(
            items, ~matches(items, "^NULL$")
        )
    element = re.compile(rf'{_QUOTED}|([^{delimiter}{{}}"]+)', re.DOTALL)

    def split(text: str) -> list[str | None]:
        found = element.findall(text, max(text.find("{"), 0))
        return [None if bare == "NULL" else bare or _unescape(enclosed) for enclosed, bare in found]

    return _split_each(values, split)


def _inner_shape(text: str, delimiter: str) -> str:
    """The sizes of every dimension but the first, innermost first: "3 2" for a 4 x 2 x 3 array."""
    text = re.sub(_QUOTED, "x", text[max(text.find("{"), 0) :], flags=re.DOTALL)
    depth = len(text) - len(text.lstrip("{"))
    return " ".join(
        str(text[: text.find("}" * level)].count("}" * (level - 1) + delimiter) + 1)
        for level in range(1, depth)
    )


def _leaf(field: Field, name: str, kind: ColumnType, values: pa.StringArray, subjects: Ints, k: int) -> Field:
    nullable = has_subjects(subjects[~present(values)], k)
    return replace(field, name=name, type=kind, nullable=nullable, unique=False, limits=Limits())


@stored
class ArrayCodec:
    runs: Runs
    inner: tuple[int, ...]  # arrays must be rectangular, so all have the commonest inner dimensions
    delimiter: str
    ranges: bool
    nullable: bool
    invented: bool
    element: str

    @property
    def slots(self) -> tuple[Slot, ...]:
        return self.runs.slots

    def describe(self) -> str:
        return f"{'multiranges' if self.ranges else 'arrays'} of {self.element}"

    def encode(self, values: pa.StringArray) -> Tokens:
        tokens = np.zeros((len(values), len(self.slots)), np.int16)
        tokens[present(values)] = self.runs.encode(
            *_elements(values.drop_null(), self.delimiter, self.ranges)
        )
        return tokens

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        lengths, items = self.runs.decode(tokens, draw, math.prod(self.inner))
        items = items if self.ranges else _protect(items, "NULL")
        for size in self.inner:
            items = join("{", join_runs(items, np.full(len(items) // size, size), self.delimiter), "}")
            lengths = lengths // size
        values = join("{", join_runs(items, lengths, self.delimiter), "}")
        return only(values, tokens[:, 0] > 0) if self.nullable else values


def _finish(codec: Codec, field: Field, whole: Evidence, learned: Evidence) -> Codec:
    if has_subjects(whole.subjects, whole.k):
        return with_few_slots(codec, codec.encode(learned.values))
    return Unmodelled.blind(codec, guess_null_share(field, whole.values))


def fit_array(field: Field, evidence: Evidence, fit: Fit) -> Codec:
    kind, k = field.type.element or ColumnType(Kind.TEXT), evidence.k
    delimiter, ranges = ";" if kind.name == "box" else ",", field.type.kind == Kind.MULTIRANGE
    learned = learned_sample(evidence.take(np.flatnonzero(present(evidence.values))))
    lengths, items = _elements(learned.values, delimiter, ranges)
    owners = owners_of(lengths)[0]
    holders = learned.subjects[owners]
    population = round(learned.population * len(items) / max(len(lengths), 1))
    leaf = replace(_leaf(field, field.name, kind, items, holders, k), unique=field.unique)
    element = fit(leaf, Evidence(items, holders, k, population))
    inner: tuple[int, ...] = ()
    if not ranges and matches(learned.values, r"^(\[[^=]*=)?\{\{").any():
        filled = learned.take(np.flatnonzero(lengths))
        shapes = texts([_inner_shape(text, delimiter) for text in filled.values.to_pylist()])
        inner = tuple(map(int, Shapes.fit(shapes, filled, "").names[0].split()))
    # Dropping a repeated element must not change the length of arrays that all have one length.
    free = not inner and (not len(lengths) or lengths.min() < lengths.max())
    distinct = free and not repeats(owners, items).any()
    runs = Runs.fit(
        lengths, learned.subjects, k, element, items, MOST_ELEMENTS, bool(distinct), leaf.nullable
    )
    codec = ArrayCodec(
        runs, inner, delimiter, ranges, takes_null(field), element.invented, element.describe()
    )
    return _finish(codec, field, evidence, learned)


def _fields(values: pa.StringArray, count: int) -> list[pa.StringArray]:
    def split(text: str) -> list[str | None]:
        found = [_unescape(m[1]) if m[1] is not None else m[2] or None for m in _FIELD.finditer(text)]
        return (found + [None] * count)[:count]

    items = _split_each(values, split)[1]
    return [items.take(np.arange(at, len(items), count)) for at in range(count)]


@stored
class CompositeCodec:
    codecs: tuple[Codec, ...]
    nullable: bool

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (Slot(2, 2), *(slot for codec in self.codecs for slot in codec.slots))

    @property
    def invented(self) -> bool:
        return any(codec.invented for codec in self.codecs)

    def describe(self) -> str:
        return f"a composite of {len(self.codecs)} fields, each on its own"

    def encode(self, values: pa.StringArray) -> Tokens:
        filled = values.drop_null()
        parts = [
            c.encode(part) for c, part in zip(self.codecs, _fields(filled, len(self.codecs)), strict=True)
        ]
        tokens = np.zeros((len(values), len(self.slots)), np.int16)
        tokens[present(values)] = stack(len(filled), [np.ones(len(filled)), *parts])
        return tokens

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        parts = zip(self.codecs, split_slots(tokens[:, 1:], self.codecs), strict=True)
        fields = [_protect(codec.decode(part, draw), "") for codec, part in parts]
        values = join("(", pc.binary_join_element_wise(*fields or [texts([""] * len(tokens))], ","), ")")
        return only(values, tokens[:, 0] > 0) if self.nullable else values


def fit_composite(field: Field, evidence: Evidence, fit: Fit) -> Codec:
    learned = learned_sample(evidence.take(np.flatnonzero(present(evidence.values))))
    codecs = []
    for (name, kind), part in zip(
        field.type.fields, _fields(learned.values, len(field.type.fields)), strict=True
    ):
        leaf = _leaf(field, leaf_name(field.name, name), kind, part, learned.subjects, learned.k)
        codecs.append(fit(replace(leaf, unique=field.unique), replace(learned, values=part)))
    return _finish(CompositeCodec(tuple(codecs), takes_null(field)), field, evidence, learned)

"""Fit a codec to a list of values, and draw from it."""

from dataclasses import fields

import numpy as np
import pyarrow as pa

from dbsynth.arrays import mix
from dbsynth.codecs import fit_codec
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.schema import ColumnType

K = 5
_FIELD_OPTIONS = {field.name for field in fields(Field)} - {"name", "kind"}


def text(values):
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def field_of(kind, column="reading", **options):
    """Options go to the field where it has them, and otherwise to its type."""
    own = {name: options.pop(name) for name in _FIELD_OPTIONS & options.keys()}
    return Field(
        "things", column, kind if isinstance(kind, ColumnType) else ColumnType(kind, **options), **own
    )


def fit(field, values=(), subjects=None):
    subjects = np.arange(len(values)) if subjects is None else np.asarray(subjects)
    return fit_codec(field, Evidence(text(values), subjects, K, len(values)))


def decode(codec, tokens, attempt=0, seed=0):
    rows = np.arange(len(tokens))
    values = codec.decode(tokens, Draw(np.random.default_rng(seed), rows, mix(rows), len(rows), attempt))
    assert values.type == pa.string() and len(values) == len(tokens)
    return values.to_pylist()


def any_tokens(codec, count, seed=0):
    rng = np.random.default_rng(seed)
    columns = [rng.integers(0, slot.size, count) for slot in codec.slots]
    return np.column_stack([np.empty((count, 0)), *columns]).astype(np.int16)


def round_trip(field, values, subjects=None):
    """What a perfect generator would give."""
    codec = fit(field, values, subjects)
    tokens = codec.encode(text(values))
    assert tokens.dtype == np.int16 and tokens.shape == (len(values), len(codec.slots))
    assert all(tokens[:, at].min() >= 0 and tokens[:, at].max() < s.size for at, s in enumerate(codec.slots))
    return decode(codec, tokens)


def invent(field, count=400, values=()):
    codec = fit(field, values)
    assert codec.slots == ()
    return decode(codec, any_tokens(codec, count))


def held(thing):
    """Everything that a stored object holds, as one string."""
    if isinstance(thing, pa.Array | np.ndarray):
        return str(thing.tolist())
    if isinstance(thing, tuple | dict):
        return " ".join(map(held, thing.items() if isinstance(thing, dict) else thing))
    if hasattr(thing, "__dataclass_fields__"):
        return held(tuple(getattr(thing, field.name) for field in fields(thing)))
    return str(thing)

"""The one decision on which source values may come out."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import flat, run_starts
from dbsynth.privacy.personal import is_personal, named_kind, sample
from dbsynth.tokens import Ints


def subject_counts(codes: Ints, subjects: Ints, size: int) -> Ints:
    """How many distinct subjects have each code from 0 to size - 1. Negative codes are ignored."""
    counted = codes >= 0
    codes, subjects = codes[counted].astype(np.int64), subjects[counted].astype(np.int64)
    if not len(codes):
        return np.zeros(size, np.int64)
    span = int(subjects.max()) - int(subjects.min()) + 1
    if span * size < 2**62:
        subjects -= subjects.min()
    else:
        subjects, span = np.unique(subjects, return_inverse=True)[1], len(subjects)
    pairs = np.sort(codes * span + subjects)
    return np.bincount(pairs[run_starts(pairs)] // span, minlength=size)


def released(
    values: pa.StringArray, subjects: Ints, k: int, *, name: str = "", public: Collection[str] = ()
) -> pa.StringArray:
    """The distinct values that may leave the source, commonest first.

    A value may leave when k subjects share it and it is not personal, by its content or by the `name` of
    its column, or when it is among the `public` values that the schema spells out.
    """
    encoded = pc.dictionary_encode(flat(values))
    distinct, codes = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
    passed = subject_counts(codes, subjects, len(distinct)) >= k
    shared = distinct.filter(passed)
    if len(shared) and name and named_kind(name, "", False, sample(distinct)):
        passed[passed] = pc.equal(shared, "").to_numpy(zero_copy_only=False)
    elif len(shared):
        passed[passed] = ~is_personal(shared)
    if public:
        passed |= pc.is_in(distinct, pa.array(list(public), pa.string())).to_numpy(zero_copy_only=False)
    # Ties go by text, since the order of first appearance would tell which row came first.
    rows = np.bincount(codes[codes >= 0], minlength=len(distinct))
    batch = pa.record_batch({"rows": rows[passed], "value": distinct.filter(passed)})
    return batch.sort_by([("rows", "descending"), ("value", "ascending")])["value"]

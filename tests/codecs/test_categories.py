from collections import Counter

import numpy as np
import pyarrow as pa

from dbsynth.arrays import mix
from dbsynth.codecs.categories import fit_category
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.schema import ColumnType, Kind, Limits

ENUM = ColumnType(Kind.ENUM, labels=("", "open", "void", "a, b"))


def fit(kind, values, **options):
    evidence = Evidence(pa.array(values, pa.string()), np.arange(len(values)), 5, len(values))
    return fit_category(Field("t", "c", kind, **options), evidence)


def again(kind, values, rows=None, **options):
    codec = fit(kind, values, **options)
    tokens = codec.encode(pa.array(values or [None] * rows, pa.string()))
    numbers = np.arange(len(tokens))
    return codec.decode(
        tokens, Draw(np.random.default_rng(0), numbers, mix(numbers), len(tokens))
    ).to_pylist()


def test_a_rare_label_and_an_unused_one_cannot_be_told_apart():
    common = ["open", "", None] * 3000
    assert fit(ENUM, [*common, "void"]) == fit(ENUM, common)
    made = Counter(again(ENUM, common))
    assert made[None] == 3000 and 4 < made["void"] < 25 and 4 < made["a, b"] < 25


def test_many_rare_labels_keep_their_share():
    labels = tuple(f"l{n}" for n in range(100))
    made = again(ColumnType(Kind.ENUM, labels=labels), ["l0"] * 100 + list(labels[1:]))
    assert 95 <= made.count("l0") <= 100 and len(set(made)) > 50


def test_booleans_keep_the_spelling_of_the_source():
    assert set(again(ColumnType(Kind.BOOLEAN), ["t"] * 4000)) == {"t", "f"}
    assert set(again(ColumnType(Kind.BOOLEAN), ["0", "1", "n/a"] * 9 + ["Quill"])) == {"0", "1", "n/a"}


def test_sets_keep_their_common_combinations():
    kind = ColumnType(Kind.SET, labels=("x", "y", "z"))
    made = Counter(again(kind, ["x,z", ""] * 1000))
    assert made["x,z"] > 970 and set(made) <= {"", "x", "y", "z", "x,y", "x,z", "y,z", "x,y,z"}


def test_allowed_numbers_match_however_they_are_written():
    limits = Limits(allowed=("5", "7.5"))
    assert again(ColumnType(Kind.DECIMAL), ["5.00", "7.50"] * 9, limits=limits) == ["5.00", "7.50"] * 9


def test_without_a_source_the_default_is_usual_and_a_unique_column_takes_each_label():
    made = Counter(again(ENUM, [], 1000, limits=Limits(default="open", forbidden=("void",))))
    assert 650 < made["open"] < 800 and set(made) == {"", "open", "a, b"}
    assert sorted(again(ENUM, [], 4, unique=True)) == sorted(ENUM.labels)

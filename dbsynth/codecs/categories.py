"""Columns whose possible values the schema spells out: booleans, enums, sets and CHECKed lists."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import flat, present, stream, take
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.privacy.release import released, subject_counts
from dbsynth.schema import Kind
from dbsynth.stored import stored
from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Slot, Tokens

# A label that fewer than k subjects have, or none, is drawn this often, so that every state of the
# application occurs in a table of a few thousand rows. However many there are, they stay under the cap.
RARE_RATE, RARE_CAP = 0.002, 0.01
# Without a source, the default is taken outright this often, as it is in real tables.
DEFAULT_SHARE = 0.6
# From this attempt on, a refused row may take any label: its own may be the cause.
ANY_LABEL = 4
# Combinations of a set's labels to draw from, besides each label alone.
COMBINATIONS = 256

_TRUTHS = (("0", "1"), ("f", "t"), ("false", "true"), ("n", "y"), ("no", "yes"), ("off", "on"))


def has_subjects(subjects: Ints, k: int) -> bool:
    """Whether there are at least k different subjects."""
    return len(np.unique(subjects[: 64 * k])) >= k or len(np.unique(subjects)) >= k


def takes_null(field: Field) -> bool:
    return field.nullable and not field.limits.required


def rare_rows(eligible: Mask, labels: int, draw: Draw) -> tuple[Ints, Ints]:
    """The rows that get one of so many rare labels, and which."""
    count = draw.rng.binomial(len(eligible), min(RARE_RATE * labels, RARE_CAP))
    rows = draw.rng.integers(0, max(len(eligible), 1), count)
    rows = rows[eligible[rows]]
    return rows, draw.rng.integers(0, labels, len(rows))


@stored
class CategoryCodec:
    """Token 0 is NULL, then comes a token for each common label, and with `rest` one for all the others."""

    labels: pa.StringArray  # the common ones, then those that look the same whether or not someone has them
    common: int
    rest: bool  # k subjects have one or another of the rare labels
    usual: int  # the place of the commonest label, or without a source, of the default; -1 for none
    nullable: bool
    unique: bool
    learned: bool

    @property
    def slots(self) -> tuple[Slot, ...]:
        size = 1 + self.common + self.rest
        return (Slot(size, size),) if self.learned else ()

    @property
    def invented(self) -> bool:
        return False

    def describe(self) -> str:
        return f"one of {len(self.labels)} labels" if len(self.labels) != 1 else "a constant"

    def encode(self, values: pa.StringArray) -> Tokens:
        if not self.learned:
            return np.zeros((len(values), 0), np.int16)
        others = self.common if self.rest else self.usual
        places = pc.index_in(flat(values), self.labels[: self.common]).fill_null(others).to_numpy()
        return ((places + 1) * present(values)).astype(np.int16)[:, None]

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        count, rng = len(self.labels), draw.rng
        places = tokens[:, 0].astype(np.int64) - 1 if self.learned else np.zeros(len(draw.rows), np.int64)
        if not count:
            return pa.nulls(len(places), pa.string())
        if not self.nullable:
            places[places < 0] = max(self.usual, 0)
        filled = places >= 0
        if self.unique and not draw.attempt:
            places[filled] = draw.rows[filled] % count
        elif not self.learned or self.unique or draw.attempt >= ANY_LABEL:
            places[filled] = rng.integers(0, count, filled.sum())
            if self.usual >= 0 and not draw.attempt:
                places[rng.random(len(places)) < DEFAULT_SHARE] = self.usual
        else:
            others = places == self.common
            places[others] = rng.integers(self.common % count, count, others.sum())
            if count > self.common and not draw.attempt:
                rows, chosen = rare_rows(filled, count - self.common, draw)
                places[rows] = self.common + chosen
        return take(self.labels, places)


def _truth_values(shared: list[str]) -> list[str]:
    """False and true as the source spells them."""
    for value in shared:
        for pair in _TRUTHS:
            for case in (str.lower, str.upper, str.title):
                if value in map(case, pair):
                    return list(map(case, pair))
    return [] if shared else list(_TRUTHS[0])


def _combinations(labels: tuple[str, ...]) -> list[str]:
    chosen = stream(0, "set").random((COMBINATIONS, len(labels))) < min(0.5, 2 / max(len(labels), 1))
    return [*labels, "", *(",".join(np.array(labels, object)[row]) for row in chosen)]


def _spelled_out(field: Field, shared: list[str]) -> list[str]:
    """Every value that the column may be given."""
    kind = field.type.kind
    if field.limits.allowed is not None:
        labels = list(field.limits.allowed)
    elif kind == Kind.SET:
        labels = [*shared, *_combinations(field.type.labels)]
    elif kind == Kind.BOOLEAN:
        labels = [*_truth_values(shared), *shared]
    else:
        labels = list(field.type.labels)
    return [label for label in dict.fromkeys(labels) if label not in field.limits.forbidden]


def _as_stored(field: Field, labels: list[str], shared: list[str]) -> list[str]:
    """The labels as the source writes them, where a CHECK says 5 and the column holds 5.00."""
    if field.type.kind not in (Kind.DECIMAL, Kind.FLOAT):
        return labels

    def plain(number: str) -> str:
        return number.rstrip("0").rstrip(".") if "." in number else number

    written = {plain(value): value for value in shared}
    return [written.get(plain(label), label) for label in labels]


def fit_category(field: Field, evidence: Evidence) -> Codec:
    """The codec of a boolean, an enum, a set, or a column with `limits.allowed`."""
    values, subjects, k = flat(evidence.values), evidence.subjects, evidence.k
    learned = has_subjects(subjects, k)
    shared = released(values, subjects, k).to_pylist() if learned else []
    spelled = _as_stored(field, _spelled_out(field, shared), shared)
    labels = pa.array(spelled, pa.string())
    default = spelled.index(field.limits.default) if field.limits.default in spelled else -1
    codec = CategoryCodec(labels, 0, False, default, takes_null(field), field.unique, learned)
    if not learned:
        return codec

    places = pc.index_in(values, labels).fill_null(-1).to_numpy().astype(np.int64)
    counts = np.bincount(places[places >= 0], minlength=len(labels))
    counts[subject_counts(places, subjects, len(labels)) < k] = 0
    ranked = np.argsort(-counts, kind="stable")[: MAX_TOKENS - 2]
    common = np.zeros(len(labels), bool)
    common[ranked] = counts[ranked] > 0
    others = present(values) & ~np.append(common, False)[places]
    return replace(
        codec,
        labels=pa.concat_arrays([labels.filter(common), labels.filter(~common)]),
        common=int(common.sum()),
        rest=has_subjects(subjects[others], k) or bool(others.any() and not common.any()),
        usual=int(counts[common].argmax()) if common.any() else -1,
    )

"""The choice of a codec for each column, and for each leaf inside one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from dbsynth.arrays import flat, positions, present
from dbsynth.codecs.axes import MOMENTS, holds_moments, holds_times
from dbsynth.codecs.categories import fit_category, has_subjects
from dbsynth.codecs.containers import fit_array, fit_composite
from dbsynth.codecs.documents import OPENING, fit_document, holds_json
from dbsynth.codecs.fresh import BLOB, UUID, Maker, fit_fresh, noise_maker, placeholder_maker, uuid_maker
from dbsynth.codecs.geometry import figure_maker, vector_maker
from dbsynth.codecs.interface import Codec, Evidence, Field
from dbsynth.codecs.moments import MOMENT
from dbsynth.codecs.networks import network_maker
from dbsynth.codecs.numerals import NUMBER, NUMERIC
from dbsynth.codecs.ordered import OrderedCodec, find_ruler, fit_ordered
from dbsynth.codecs.ranges import fit_range
from dbsynth.codecs.strings import mostly
from dbsynth.codecs.text import fit_text
from dbsynth.codecs.wrappers import Fit, Mixture
from dbsynth.privacy.content import matches
from dbsynth.privacy.personal import personal_kind
from dbsynth.schema import ColumnType, Kind

# Integers that identify someone are invented like text, not drawn near the real ones.
PERSONAL_NUMBERS = ("phone", "card", "account", "national_id", "iban", "password", "secret")
PERSONAL_DIGITS = 4  # a shorter number under such a name is a count or a code
WORDY = 0.1  # the share of rare words at which a column of numbers or dates needs a text codec too

# Values outside a kind's form that engines with strict types also hold, and that text cannot imitate.
_SPECIAL = r"(?i)^[-+]?(inf|infinity|nan)$| BC$|^\d{4,}-\d\d-\d\d|^P[-\dT]|^-?\d+:\d\d|^-?[\d.]+(e[-+]?\d+)?$"
_MAKERS: dict[Kind, Callable[[Field, Evidence], Maker]] = {
    Kind.UUID: uuid_maker,
    Kind.BINARY: noise_maker,
    Kind.BITS: partial(noise_maker, bits=True),
    Kind.NETWORK: network_maker,
    Kind.VECTOR: vector_maker,
    Kind.GEOMETRY: figure_maker,
}


def fit_codec(field: Field, evidence: Evidence) -> Codec:
    evidence = replace(evidence, values=flat(evidence.values))
    kind = field.type.kind
    if field.kind is not None and kind != Kind.ARRAY:
        return fit_text(field, evidence)
    if kind in (Kind.BOOLEAN, Kind.ENUM, Kind.SET) or field.limits.allowed is not None:
        return fit_category(field, evidence)
    if kind in (*NUMERIC, *MOMENTS, Kind.TIME, Kind.INTERVAL):
        return _fit_typed(field, evidence)
    if kind == Kind.ANY:
        return _fit_untyped(field, evidence)
    if kind in (Kind.JSON, Kind.MAP):
        return _fit_document(field, evidence)
    if kind in (Kind.ARRAY, Kind.MULTIRANGE):
        return fit_array(field, evidence, fit_codec)
    if kind == Kind.COMPOSITE:
        return fit_composite(field, evidence, fit_codec)
    if kind == Kind.RANGE:
        return fit_range(field, evidence)
    if kind in (Kind.TEXT, Kind.XML, Kind.SEARCH):
        return _fit_written(field, evidence)
    return fit_fresh(field, evidence, _MAKERS.get(kind, placeholder_maker))


def _as(field: Field, kind: Kind) -> Field:
    return replace(field, type=ColumnType(kind, charset=field.type.charset))


def _fit_document(field: Field, evidence: Evidence) -> Codec:
    return fit_document(field, evidence, fit_codec)


def _fit_written(field: Field, evidence: Evidence) -> Codec:
    """Text, unless it is the written form of something else."""
    values = evidence.values
    if field.type.kind != Kind.TEXT or field.limits.pattern:
        return fit_text(field, evidence)
    if field.limits.json:
        return _fit_document(field, evidence)
    if holds_json(values):
        if has_subjects(evidence.subjects[present(values) & ~matches(values, OPENING)], evidence.k):
            return Mixture.fit(field, evidence, [(OPENING, field, _fit_document), ("", field, fit_text)])
        return _fit_document(field, evidence)
    if holds_moments(field, values):
        return _fit_typed(field, evidence)
    if holds_times(field, values):
        return _fit_plain(field, evidence)
    if mostly(values, UUID) and matches(values, UUID).sum() == len(values) - values.null_count:
        return fit_fresh(field, evidence, uuid_maker)
    return fit_text(field, evidence)


def _fit_plain(field: Field, evidence: Evidence) -> Codec:
    return fit_ordered(field, evidence, find_ruler(field, evidence))


def _is_personal(field: Field, evidence: Evidence) -> bool:
    kind, values = field.type, evidence.values
    if len(values) > values.null_count:
        whole = kind.kind in NUMERIC and mostly(values, rf"^\d{{{PERSONAL_DIGITS},}}(\.0+)?$")
    else:
        whole = kind.kind == Kind.INTEGER or (kind.kind == Kind.DECIMAL and not kind.scale)
    return whole and personal_kind(field.name, field.table, field.people, values) in PERSONAL_NUMBERS


def _fit_typed(field: Field, evidence: Evidence) -> Codec:
    if _is_personal(field, evidence):
        return fit_text(field, evidence)
    codec = _fit_plain(field, evidence)
    if not isinstance(codec, OrderedCodec):
        return codec
    values = evidence.values
    odd = present(values) & ~codec.ruler.ticks(values)[1]
    if odd.sum() > WORDY * (len(values) - values.null_count):
        odd &= ~matches(values, _SPECIAL)
        odd &= positions(values, codec.words) < 0
        if odd.sum() > WORDY * (len(values) - values.null_count) and has_subjects(
            evidence.subjects[odd], evidence.k
        ):
            return _fit_untyped(field, evidence)
    return codec


def _fit_untyped(field: Field, evidence: Evidence) -> Codec:
    """Numbers, moments, blobs and text in one column, each with a codec of its own."""
    values = evidence.values
    typed = field.type.kind
    candidates: list[tuple[str, Field, Fit]] = [
        (NUMBER, field if typed in NUMERIC else _as(field, Kind.ANY), _fit_plain),
        (MOMENT, _as(field, Kind.TIMESTAMP), _fit_plain),
        (BLOB, _as(field, Kind.BINARY), fit_codec),
        ("", _as(field, Kind.TEXT), fit_codec),
    ]
    kinds, left = [], present(values)
    for candidate in candidates:
        found = left & matches(values, candidate[0])
        left &= ~found
        if found.any():
            kinds.append(candidate)
    if len(kinds) > 1 and has_subjects(evidence.subjects, evidence.k):
        return Mixture.fit(field, evidence, kinds)
    _, part, fit = kinds[0] if kinds else candidates[-1]
    if fit is _fit_plain and _is_personal(_as(part, Kind.INTEGER), evidence):
        return fit_text(_as(part, Kind.TEXT), evidence)
    return fit(part, evidence)

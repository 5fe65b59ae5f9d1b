"""Styles: what k subjects' withheld values have in common, and the look-alikes drawn from that."""

import math
import re
import zlib
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import mix, run_places, run_starts
from dbsynth.codecs import text_shapes
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.codecs.text_limits import NUMBERS, conform, lengths_of, longest_of
from dbsynth.invent import Request, invent
from dbsynth.invent.hints import hinted_kind
from dbsynth.invent.locales import towns
from dbsynth.invent.phones import FICTIONAL, phone_shapes
from dbsynth.invent.request import STRAY, Shape, below, join, patch
from dbsynth.invent.templates import LOWER, compiled, run_of
from dbsynth.privacy.content import CONTENT_KINDS, content_kinds, matches
from dbsynth.privacy.personal import named_kind, says, words_of
from dbsynth.stored import stored

# Patterns and lengths are learned from this many values.
SAMPLE = 1500
# Lengths are kept as the means of at most this many groups, each of k subjects or more.
LENGTH_GROUPS = 16
# Values that repeat less than this are taken to be all different.
DISTINCT_SHARE = 0.97
# Patterns that cover this share of the values stand for them all, and so does a letter case.
NEARLY_ALL = 0.9
# A refused row keeps its persona for this many attempts, so that a new e-mail still agrees with the name.
SAME_PERSONA = 2
# Refusals after which even text that reads as a date or a UUID may start with anything.
LAST_RESORT = 30
# Real phone numbers hold the digits of a fictional range now and then, but less often than this.
BY_CHANCE = 0.05

# Text that is not personal, by the first pattern that it matches. The rest is prose.
_PLAIN = {
    "date": r"^\d{4}-\d\d-\d\d$",
    "moment": r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.+Z-]*$",
    "json": r'(?s)^\s*(?:\{\s*".*\}|\[\s*["{].*\])\s*$',
    "html": r"(?s)^\s*<.*>\s*$",
    "image_name": r"(?i)^\S+\.(?:jpe?g|png|gif|webp|svg|bmp)$",
    "file_name": r"(?i)^\S+\.(?:pdf|docx?|xlsx?|csv|txt|zip|mp[34])$",
    "slug": r"^[a-z]{3,}(?:-[a-z]+)*-[a-z]{3,}(?:-[a-z0-9]+)*$",
    "path": r"^/[a-z]\S*$",
    "code": r"^(?:\S*\d\S*|[A-Z]{1,4}|[A-Z]+(?:[./-][A-Z]+){2,}|[A-Z]*\d[A-Z\d]*(?: [A-Z\d]{1,6}){1,3})$",
    "key": r"^[a-z]+(?:_[a-z]+)+$",
    "word": r"^\S{1,40}$",
    "title": r"^[^\sa-z]\S*(?: \S+){0,4} [^\sa-z]\S*(?: \S+){0,4}$",
}
KINDS = (*CONTENT_KINDS, *_PLAIN, "prose")
# Uploads are often named by a digest, and should still look like files.
_FILES = ("image_name", "file_name")
# A long value that merely mentions a personal detail is prose.
_MENTION = {"street": r"^(?:\S+\s+){12}", "phone": r"[A-Za-z]{4}", "full_name": r"^(?:\S+\s+){4}"}
_SPACED = r"[A-Za-z]{2}\S*\s+\S*[a-z]{2}"

# Hints that say more about words and titles than their content does, and the same for short codes.
_WORDY_HINTS = (
    "city",
    "state",
    "town",
    "country",
    "company",
    "product",
    "job_title",
    "colour",
    "language",
    "subject",
    "honorific",
    "department",
)
_CODE_HINTS = ("country_code", "country_code3", "state_code", "currency", "language_code", "hex_colour")
# Text this short that reads like prose may as well be a name of something.
_SHORT_PROSE = 30
# The towns that have a state and postcodes are few. A column with more values than this gets made-up ones.
_REAL_TOWNS, _REAL_POSTCODES = 70, 1000
_NAMES = ("first_name", "last_name", "full_name", "username", "email")
_PLACES = ("city", "state", "state_code", "postcode")
# These tell apart the people or places of one row: `billing_city` goes with `billing_street`.
_PARTIES = (
    *(
        "bill(?:ing)?",
        "ship(?:ping)?|delivery",
        r"emergency|kin|guardian|opiekun|緊急\w*",
        "spouse|partner",
        "mother",
        "father",
        "middle",
    ),
    *("manager|supervisor", "backup|secondary|alt|alternate|recovery", "from|sender", "to|recipient", "cc"),
    *("maiden", "2", "3", "old|previous", "created|author", "updated|modified|changed", "assigned|assignee"),
)


@stored
class Style:
    kind: str
    shapes: tuple[Shape, ...] = ()
    weights: tuple[float, ...] = ()
    shaped: float = 0.0  # the share of values that follow the shapes whatever their kind
    lengths: tuple[int, ...] = ()
    case: str = ""  # "upper", "lower" or neither
    unfinished: bool = False  # prose that ends without a full stop
    distinct: bool = False
    variety: float | None = (
        None  # values repeat: they come from a pool of this many for each row of the table
    )


def kinds_of(values: pa.StringArray) -> np.ndarray:
    """Each value's place in KINDS."""
    kinds = content_kinds(values)
    for code in np.unique(kinds[kinds >= 0]):
        rows = np.flatnonzero(kinds == code)
        kinds[rows[matches(values.take(rows), _MENTION.get(KINDS[code], _SPACED))]] = KINDS.index("prose")
    rows = np.flatnonzero(np.isin(kinds, [KINDS.index("secret"), KINDS.index("uuid")]))
    for kind in _FILES:
        kinds[rows[matches(values.take(rows), _PLAIN[kind])]] = KINDS.index(kind)
    rows = np.flatnonzero(kinds >= 0)
    for kind in ("json", "html"):
        kinds[rows[matches(values.take(rows), _PLAIN[kind])]] = KINDS.index(kind)
    rows = np.flatnonzero(kinds < 0)
    for kind, pattern in _PLAIN.items():
        found = matches(values.take(rows), pattern)
        kinds[rows[found]] = KINDS.index(kind)
        rows = rows[~found]
    kinds[rows] = KINDS.index("prose")
    return kinds


def spread(count: int, size: int = SAMPLE) -> np.ndarray:
    """Up to `size` row numbers from all over, with no period that the data could share."""
    return np.arange(count) if count <= size else np.unique(below(mix(np.arange(size)), count))


def _typical_lengths(evidence: Evidence) -> tuple[int, ...]:
    one_each = np.unique(evidence.subjects, return_index=True)[1]
    lengths = np.sort(lengths_of(evidence.values)[one_each])
    groups = min(len(lengths) // evidence.k, LENGTH_GROUPS)
    return tuple(max(round(group.mean()), 1) for group in np.array_split(lengths, groups)) if groups else ()


def _case(values: pa.StringArray) -> str:
    for case, test in (("upper", pc.utf8_is_upper), ("lower", pc.utf8_is_lower)):
        if pc.mean(test(values)).as_py() >= NEARLY_ALL:
            return case
    return ""


def _pool_size(distinct: int, rows: int) -> float:
    """The size of the pool from which `rows` even draws give this many distinct values."""
    low, high = float(distinct), distinct / (1 - DISTINCT_SHARE)
    for _ in range(30):
        size = math.sqrt(low * high)
        low, high = (size, high) if size * -math.expm1(-rows / size) < distinct else (low, size)
    return low


def _with_shapes(style: Style, shapes: text_shapes.Shapes) -> Style:
    total = sum(shapes.values())
    return replace(
        style, shapes=tuple(shapes), weights=tuple(round(n / total, 3) + 0.001 for n in shapes.values())
    )


def _personal_style(field: Field, style: Style, seen: Evidence, everything: Evidence) -> Style:
    values, kind = seen.values.to_pylist(), style.kind
    if kind == "phone":
        layouts = list(text_shapes.layouts(values, seen.subjects, seen.k))
        has_555, fictional = (
            matches(everything.values, form).mean() > BY_CHANCE for form in ("555", FICTIONAL)
        )
        fictional = fictional or matches(everything.values, r"555\D?01\d\d").any()
        longest = 10 if field.type.kind in NUMBERS else longest_of(field)
        shapes = phone_shapes(
            layouts, everything.population, longest, field.locale, bool(fictional), bool(has_555)
        )
        return replace(style, shapes=shapes, case="")
    if kind in ("password", "secret"):
        # Values from a pool follow from the column's name, and a secret must not be guessable.
        if kind == "password" or named_kind(field.name, field.table, field.people, seen.values[:0]):
            style = replace(style, distinct=False, variety=None)
        return _with_shapes(replace(style, case=""), text_shapes.secret_shapes(values, seen.subjects, seen.k))
    if kind in ("national_id", "account") or (
        kind == "card" and not matches(seen.values, r"^[\d -]{13,}$").any()
    ):
        return _with_shapes(style, text_shapes.number_shapes(values, seen.subjects, seen.k))
    if kind == "street" and matches(seen.values, r",.*\d{4}|\d{4}.*,.*,|\n").mean() > 0.5:
        return replace(style, kind="address")
    return style


def _local_postcodes(field: Field, values: pa.StringArray) -> bool:
    """Whether the locale's postcodes, which agree with its towns, are written as these are."""
    example = towns(field.locale, field.type.charset).postcode[0].as_py()
    layout = re.sub("[A-Z]", "[A-Z]", re.sub(r"\d", r"\\d", example))
    return bool(matches(values, f"^{layout}$").mean() >= NEARLY_ALL)


def _plain_style(field: Field, style: Style, seen: Evidence, distinct: int) -> Style:
    usual = int(np.median(style.lengths))
    # Words that all have one length are no words.
    if style.kind == "word" and np.mean(lengths_of(seen.values) == usual) >= NEARLY_ALL:
        style = replace(style, kind="code")
    if style.kind == "prose":
        style = replace(style, unfinished=bool(matches(seen.values, r"[.?!。]\s*$").mean() < 0.5))
    hint = hinted_kind(field.name, field.table, field.people, usual if style.kind == "code" else None) or ""
    if hint in _PLACES and not field.real_towns:
        hint = "town" if hint in ("city", "state") else ""
    if style.kind == "code" and hint in _CODE_HINTS and not matches(seen.values, r"^\d").any():
        return replace(style, kind=hint)
    if hint == "postcode" and distinct <= _REAL_POSTCODES and _local_postcodes(field, seen.values):
        return replace(style, kind=hint)
    if style.kind not in ("date", "moment", "json", "html"):
        # No pattern is taken from text that holds a personal detail, or its pieces could be put together.
        mixed = style.kind in ("prose", *_FILES)
        harmless = seen.take(np.flatnonzero(content_kinds(seen.values) < 0)) if mixed else seen
        shapes = text_shapes.code_shapes(
            harmless.values.to_pylist(),
            harmless.subjects,
            seen.k,
            codes=style.kind == "code",
            unique=field.unique,
        )
        share = sum(shapes.values()) / len(seen.values)
        whole = share >= NEARLY_ALL or (style.kind == "code" and bool(shapes))
        style = replace(_with_shapes(style, shapes), shaped=1.0 if whole else round(share, 2))
    wordy = style.kind in ("word", "title") or (style.kind == "prose" and usual < _SHORT_PROSE)
    if wordy and hint in ("city", "state") and distinct > _REAL_TOWNS:
        return replace(style, kind="town")
    return replace(style, kind=hint) if wordy and hint in _WORDY_HINTS else style


def learn_style(
    field: Field,
    kind: str,
    evidence: Evidence,
    table_rows: int,
    *,
    personal: bool,
    sizes: tuple[int, int] | None = None,
) -> Style:
    """The style of some withheld values of one kind, out of a column of `table_rows` values.

    When the evidence is only a sample of them, `sizes` gives their number and how many are distinct.
    """
    seen = evidence.take(spread(len(evidence.values)))
    lengths = _typical_lengths(seen)
    if not lengths:
        return Style(kind)
    rows, distinct = sizes or (len(evidence.values), len(pc.unique(evidence.values)))
    style = Style(kind, lengths=lengths, case=_case(seen.values), distinct=distinct >= DISTINCT_SHARE * rows)
    # Names repeat by themselves, and those of a row have to agree, which values from a pool would not.
    by_persona = kind in _NAMES[:2] or (kind in _NAMES and (field.people or distinct > rows / 2))
    if not (style.distinct or field.unique or by_persona or (kind == "street" and distinct > rows / 2)):
        style = replace(style, variety=float(f"{_pool_size(distinct, rows) / table_rows:.2g}"))
    if personal:
        return _personal_style(field, style, seen, evidence)
    style = _plain_style(field, style, seen, distinct)
    return replace(style, variety=None) if style.kind in _PLACES and not style.shaped else style


def request_for(field: Field, draw: Draw) -> Request:
    """What to ask for these rows, before any style has its say."""
    rows, personas, total = draw.rows.astype(np.int64), draw.personas, max(draw.total, 1)
    starts = run_starts(rows)
    if not starts.all():
        # The elements of an array share a row, and should still differ.
        places = run_places(starts)[0]
        rows, personas = rows + places * total, personas + places.view(np.uint64) * np.uint64(1 << 20)
    seeds = draw.rng.integers(0, 2**64, len(rows), np.uint64)
    words = words_of(field.name)
    party = sum(1 << place for place, names in enumerate(_PARTIES) if says(words, names))
    if party:
        personas = mix(personas ^ np.uint64(party << 32))
    unique = field.unique or draw.attempt >= STRAY
    return Request(
        seeds,
        personas,
        rows,
        total * (int(rows.max(initial=0)) // total + 1),
        salt=zlib.crc32(f"{field.table}.{field.name}".encode(), draw.seed % 2**32),
        distinct=unique,
        unique=unique,
        attempt=draw.attempt,
        longest=longest_of(field),
        locale=field.locale,
        charset=field.type.charset,
    )


def _styled(style: Style, request: Request) -> Request:
    request = replace(request, lengths=style.lengths, distinct=request.distinct or style.distinct)
    if style.variety is not None and not request.attempt:
        size = min(max(round(style.variety * request.total), 1), 2**31)
        rows = below(request.seeds, size)
        seeds = mix(rows + (request.salt << 31))
        return replace(request, seeds=seeds, personas=seeds, rows=rows, total=size, distinct=True)
    if request.attempt > SAME_PERSONA:
        return replace(request, personas=request.personas + np.uint64(request.attempt << 8))
    return request


def _upper(values: pa.StringArray) -> pa.StringArray:
    # Latin-1 has these two letters, but not their capitals.
    return pc.utf8_upper(pc.replace_substring(pc.replace_substring(values, "ß", "ss"), "ÿ", "y"))


def look_alikes(field: Field, style: Style, request: Request) -> pa.StringArray:
    """A value in this style for each row, fit for the field."""
    request = _styled(style, request)
    shaped = below(mix(request.seeds + np.uint64(1)), 100) < style.shaped * 100 if style.shaped else None
    if style.shaped == 1:
        values = compiled(*style.shapes).draw(request, style.weights, "")
    else:
        own = replace(request, shapes=style.shapes, weights=style.weights) if shaped is None else request
        values = invent(style.kind, own)
        if style.unfinished:
            values = pc.ascii_rtrim(values, ".?")
        if style.case:
            values = _upper(values) if style.case == "upper" else pc.utf8_lower(values)
        if shaped is not None and shaped.any():
            values = patch(
                values, shaped, compiled(*style.shapes).draw(request.take(shaped), style.weights, "")
            )
    patience = LAST_RESORT if style.kind in ("uuid", "date", "moment") else STRAY + 2
    if request.attempt >= patience and style.kind not in ("xml", "json", "html"):
        # A key may look only at the start of a value. Half keep theirs, which a CHECK may demand.
        width = min(request.attempt - STRAY, 8)
        start = compiled(run_of(LOWER, width)).draw(request.part(2))
        rest = values if style.kind in ("email", "host") else pc.utf8_slice_codeunits(values, width)
        strayed = join(start, rest)
        fits = lengths_of(strayed) <= (request.longest or math.inf)
        values = pc.if_else(fits & (below(request.part(3).seeds, 2) > 0), strayed, values)
    return conform(field, values, request)

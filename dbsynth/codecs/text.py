"""Text: a token for each value that may be released, and one for each kind of value that is invented."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import flat, mix, present, take
from dbsynth.codecs.categories import DEFAULT_SHARE, has_subjects, rare_rows, takes_null
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.text_limits import NUMBERS, among, lengths_of, longest_of, passes_checks
from dbsynth.codecs.text_shapes import hash_shapes
from dbsynth.codecs.text_styles import KINDS, Style, kinds_of, learn_style, look_alikes, request_for, spread
from dbsynth.invent import Request
from dbsynth.invent.hints import hinted_kind, names_its_rows
from dbsynth.invent.labels import VOCABULARIES
from dbsynth.invent.request import STRAY, patch
from dbsynth.privacy.content import CONTENT_KINDS
from dbsynth.privacy.personal import personal_kind, says, words_of
from dbsynth.privacy.release import released, subject_counts
from dbsynth.schema import Kind
from dbsynth.stored import stored
from dbsynth.tokens import MAX_TOKENS, Ints, Slot, Tokens

# Released values beyond the slot's room share this many tokens, by how common they are.
TAIL_TOKENS = 8
# The most kinds of withheld value that one column tells apart.
MOST_STYLES = 8
# A look-alike that equals a released value would make that value too common, so it is drawn again.
REDRAWS = 3
# Without a source, columns that people mostly leave blank are NULL this often.
BLANK_SHARE = 0.6
_OFTEN_BLANK = (
    "fax|middle name|(?:address|line) [23]|(?:reset|confirmation|unlock|remember)(?: password)? token"
)
_EMPTY = pa.array([], pa.string())


@stored
class TextCodec:
    """Token 0 is NULL. Then come the released values, their tail, and one token for each style.

    With no style, the last token stands for values that too few subjects have to be described at all.
    """

    field: Field
    values: pa.StringArray  # released: those with a token in the order of their text, then the tail
    weights: NDArray[np.float64]
    starts: Ints  # where each token's values begin, and where the last one's end
    kinds: tuple[str, ...]  # of the source values that each style stands for
    styles: tuple[Style, ...]
    literals: tuple[str, ...]  # spelled out by a CHECK, and not common in the source
    rest: bool  # some values are withheld
    mainly_invented: bool

    @property
    def slots(self) -> tuple[Slot, ...]:
        size = len(self.starts) + max(len(self.styles), self.rest)
        return (Slot(size, size),)

    @property
    def invented(self) -> bool:
        return self.mainly_invented

    def describe(self) -> str:
        kinds = ", ".join(dict.fromkeys(_spoken(style) for style in self.styles))
        shared = int(np.count_nonzero(lengths_of(self.values)))
        parts = [f"{shared} shared value{'s' * (shared > 1)}"] if shared else []
        parts += [f"invented {kinds}"] if kinds else []
        return "; ".join(parts) or (
            "empty text" if len(self.values) else "invented text" if self.rest else "NULL"
        )

    def encode(self, values: pa.StringArray) -> Tokens:
        values = flat(values)
        places = pc.index_in(values, self.values).fill_null(-1).to_numpy()
        token_of = np.repeat(np.arange(1, len(self.starts)), np.diff(self.starts))
        unseen = min(len(self.starts), self.slots[0].size - 1)
        tokens = np.append(token_of, unseen)[places] * present(values)
        if len(self.styles) > 1:
            rows = np.flatnonzero((places < 0) & (tokens > 0))
            withheld = pc.dictionary_encode(values.take(rows))
            style_of = np.array([self.kinds.index(kind) if kind in self.kinds else 0 for kind in KINDS])
            tokens[rows] += style_of[kinds_of(withheld.dictionary)][withheld.indices.to_numpy()]
        return tokens.astype(np.int16)[:, None]

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        codes = tokens[:, 0].astype(np.int64)
        first_style = len(self.starts)
        if not takes_null(self.field):
            codes[codes == 0] = first_style
        if draw.attempt >= STRAY:
            codes[(codes > 0) & (draw.rng.integers(0, STRAY, len(codes)) <= draw.attempt - STRAY)] = (
                first_style
            )
        places = self._places(codes, draw)
        pool, invented = self.values, (codes >= first_style) & (places < 0)
        if self.literals and not draw.attempt and not self.field.unique:
            rows, chosen = rare_rows(codes > 0, len(self.literals), draw)
            places[rows], invented[rows] = len(pool) + chosen, False
            pool = pa.concat_arrays([pool, pa.array(self.literals)])

        pools, filled = [pool], len(pool)
        for place, style in enumerate((self.styles or (guess_style(self.field),)) if invented.any() else ()):
            rows = np.flatnonzero(invented & (codes == first_style + place))
            if len(rows):
                pools.append(self._look_alikes(style, request_for(self.field, draw.take(rows))))
                if len(rows) == len(codes):
                    return pools[-1]
                places[rows] = filled + np.arange(len(rows))
                filled += len(rows)
        return take(pa.concat_arrays(pools), places)

    def _places(self, codes: Ints, draw: Draw) -> Ints:
        """Each row's place among the released values, or -1."""
        count = len(self.starts) - 1
        begins, ends = np.full((2, count + 2 + len(self.styles)), -1)
        begins[1 : count + 1], ends[1 : count + 1] = self.starts[:-1], self.starts[1:]
        if not self.styles and count and not self.field.unique and draw.attempt < STRAY:
            # An application knows its common values, and would trip over a made-up state.
            begins[count + 1], ends[count + 1] = 0, len(self.values)
        places = begins[codes]
        several = np.flatnonzero((ends - begins > 1)[codes])
        if len(several):
            edges = np.concatenate([[0], np.cumsum(self.weights)])
            points = draw.rng.uniform(edges[places[several]], edges[ends[codes[several]]])
            places[several] = np.minimum(np.searchsorted(edges, points, "right"), len(self.values)) - 1
        return places

    def _look_alikes(self, style: Style, request: Request) -> pa.StringArray:
        values = look_alikes(self.field, style, request)
        for _ in range(REDRAWS if len(self.values) and style.shaped else 0):
            taken = among(values, self.values)
            if not taken.any():
                break
            request = replace(request, salt=int(mix(np.array([request.salt]))[0] >> np.uint64(32)))
            values = patch(values, taken, look_alikes(self.field, style, request.take(taken)))
        return values


@stored
class GuessedText:
    """Text for a column with nothing to learn from."""

    field: Field
    style: Style
    usual: tuple[str, ...]  # the default, then the other values that the schema spells out
    usual_share: float
    null_share: float

    @property
    def slots(self) -> tuple[Slot, ...]:
        return ()

    @property
    def invented(self) -> bool:
        return True

    def describe(self) -> str:
        return (
            "values that the schema spells out"
            if self.usual_share == 1
            else f"invented {_spoken(self.style)}"
        )

    def encode(self, values: pa.StringArray) -> Tokens:
        return np.zeros((len(values), 0), np.int16)

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        if not len(draw.rows):
            return _EMPTY
        values = look_alikes(self.field, self.style, request_for(self.field, draw))
        luck = draw.rng.random(len(values))
        if self.usual and draw.attempt < STRAY:
            usual = luck < self.usual_share
            chosen = draw.rng.integers(0, len(self.usual), usual.sum())
            if self.usual[0] == self.field.limits.default:
                chosen[draw.rng.random(len(chosen)) < DEFAULT_SHARE] = 0
            values = patch(values, usual, pa.array(self.usual).take(chosen))
        return pc.if_else(luck > 1 - self.null_share, None, values) if self.null_share else values


def _spoken(style: Style) -> str:
    return "codes in the source's pattern" if style.shaped == 1 else style.kind.replace("_", " ")


def _fixed_kind(field: Field) -> str | None:
    """The kind that the type or the config decides, whatever the values."""
    if field.type.kind == Kind.XML:
        return "xml"
    if field.type.kind == Kind.SEARCH:
        return "search_query" if field.type.name == "tsquery" else "search_vector"
    return field.kind


def _guess_kind(field: Field) -> str | None:
    if field.limits.json:
        return field.kind or "json"
    personal = _fixed_kind(field) or personal_kind(field.name, field.table, field.people, _EMPTY)
    return personal or hinted_kind(field.name, field.table, field.people, longest_of(field))


def guess_style(field: Field) -> Style:
    """A style that rests on the schema alone."""
    longest = longest_of(field)
    kind = _guess_kind(field) or ("code" if field.unique or field.type.fixed else "name")
    if field.type.kind in NUMBERS and kind not in ("phone", "card", "national_id"):
        kind = "digits"
    exact = longest is not None and field.type.fixed and kind in ("code", "secret")
    shortest = field.limits.shortest or 0
    lengths = (
        (longest or 0,)
        if exact
        else (shortest + 30, 2 * shortest + 60)
        if shortest and kind == "prose"
        else ()
    )
    return Style(kind, lengths=lengths, distinct=names_its_rows(field.name, field.table))


def _public(field: Field) -> tuple[str, ...]:
    """The values that the schema spells out and the column accepts, the default first."""
    limits, longest = field.limits, longest_of(field)
    spelled = dict.fromkeys(value for value in (limits.default, *limits.literals) if value is not None)
    values = pa.array([value for value in spelled if longest is None or len(value) <= longest], pa.string())
    return tuple(values.filter(passes_checks(field, values)).to_pylist())


def _guess(field: Field) -> GuessedText:
    kind = _guess_kind(field)
    state_like = (
        (
            kind is None
            or kind in VOCABULARIES
            or kind == "json"
            or (kind == "code" and bool(field.limits.literals))
        )
        and not field.unique
        and not field.kind
    )
    usual = tuple(value for value in _public(field) if value) if state_like else ()
    # A lone default says little about the other states, so the column's name supplies some.
    share = DEFAULT_SHARE if len(usual) == 1 and kind in VOCABULARIES else float(bool(usual))
    blank = takes_null(field) and says(words_of(field.name), _OFTEN_BLANK)
    return GuessedText(field, guess_style(field), usual, share, BLANK_SHARE * blank)


def _with_scheme(style: Style, values: pa.StringArray) -> Style:
    """How passwords are hashed is no one's secret, however few they are, and `--login` has to match it."""
    if style.kind != "password":
        return style
    shapes = hash_shapes(values.take(spread(len(values))).drop_null().to_pylist())
    return replace(style, shapes=tuple(shapes), weights=(1.0,) * len(shapes))


def _layout(shared: pa.StringArray, counts: Ints, room: int) -> tuple[Ints, Ints]:
    """The order in which to store values that come commonest first, and where each token's begin."""
    own = len(shared) if len(shared) <= room else room - TAIL_TOKENS
    order = np.concatenate([pc.sort_indices(shared[:own]).to_numpy(), np.arange(own, len(shared))])
    mass = np.cumsum(counts[own:])
    cuts = np.searchsorted(mass, np.linspace(0, mass[-1], TAIL_TOKENS + 1)[1:]) + 1 if len(mass) else mass
    return order.astype(np.int64), np.unique([*range(own + 1), *(own + cut for cut in cuts)]).astype(np.int64)


def _styles(field: Field, withheld: Evidence, table_rows: int) -> dict[str, Style]:
    """A style for each kind of value that k subjects have, commonest first."""
    rows = spread(len(withheld.values))
    kinds = kinds_of(withheld.values.take(rows)).astype(np.int64)
    counts = np.bincount(kinds, minlength=len(KINDS))
    counts[subject_counts(kinds, withheld.subjects[rows], len(KINDS)) < withheld.k] = 0
    chosen = [code for code in np.argsort(-counts, kind="stable")[:MOST_STYLES] if counts[code]]
    if not chosen:
        return {"prose": learn_style(field, "prose", withheld, table_rows, personal=True)}
    styles = {}
    whole = len(withheld.values), len(pc.unique(withheld.values))
    for code in chosen:
        kind, share = KINDS[code], counts[code] / len(rows)
        part = withheld if share == 1 else withheld.take(rows[kinds == code])
        # A sample repeats less than its column does, so the whole column's repeats stand for each part's.
        sizes = None if len(rows) == whole[0] else (math.ceil(share * whole[0]), math.ceil(share * whole[1]))
        styles[kind] = learn_style(field, kind, part, table_rows, personal=kind in CONTENT_KINDS, sizes=sizes)
    return styles


def fit_text(field: Field, evidence: Evidence) -> Codec:
    """The codec of a column of text, XML or search terms, or of numbers that are personal."""
    if not has_subjects(evidence.subjects, evidence.k):
        guessed = _guess(field)
        return replace(guessed, style=_with_scheme(guessed.style, flat(evidence.values)))
    values, k = flat(evidence.values), evidence.k
    evidence = replace(evidence, values=values)
    kind = _fixed_kind(field) or personal_kind(field.name, field.table, field.people, values)
    public = () if kind else _public(field)
    if kind:
        blanks = np.flatnonzero(among(values, ("",)))
        shared = released(values.take(blanks), evidence.subjects[blanks], k)
    else:
        shared = released(values, evidence.subjects, k)
    shared = shared.filter(passes_checks(field, shared))
    if public:
        # A literal gets a token only if k subjects have it, or its token would show that someone does.
        places = pc.index_in(values, pa.array(public)).fill_null(-1).to_numpy()
        common = pa.array(public).filter(subject_counts(places, evidence.subjects, len(public)) >= k)
        shared = pa.concat_arrays([common.filter(~among(common, shared)), shared])

    places = pc.index_in(values, shared).fill_null(-1).to_numpy()
    counts = np.bincount(places[places >= 0], minlength=len(shared))
    rows = np.flatnonzero((places < 0) & present(values))
    withheld = evidence.take(rows[lengths_of(values)[rows] > 0])
    if field.limits.json and len(rows):
        styles = {"json": guess_style(field)}
    elif not has_subjects(withheld.subjects, k):
        styles = (
            {kind: _with_scheme(replace(guess_style(field), kind=kind), values)} if kind and len(rows) else {}
        )
    elif kind:
        styles = {kind: learn_style(field, kind, withheld, len(values), personal=True)}
    else:
        styles = _styles(field, withheld, len(values))

    order, starts = _layout(shared, counts, MAX_TOKENS - 1 - max(len(styles), 1))
    literals = tuple(np.array(public, object)[~among(pa.array(public, pa.string()), shared)])
    return TextCodec(
        field,
        shared.take(order),
        counts[order].astype(np.float64),
        starts,
        tuple(styles),
        tuple(styles.values()),
        # A default that is hardly used is a placeholder, and no state of the application.
        tuple(literal for literal in literals if literal and literal != field.limits.default),
        rest=len(rows) > 0,
        mainly_invented=len(rows) > 0 and bool(kind or len(rows) > counts.sum()),
    )

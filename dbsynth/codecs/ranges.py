"""Ranges, as a lower bound and a width, so that none is ever inverted."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import positions, present
from dbsynth.codecs.bins import Bins, fit_bins
from dbsynth.codecs.categories import has_subjects, takes_null
from dbsynth.codecs.fresh import PlaceholderMaker, Shapes, fit_fresh
from dbsynth.codecs.guesses import guess_null_share
from dbsynth.codecs.interface import Codec, Draw, Evidence, Field
from dbsynth.codecs.moments import DAY, HOUR, MomentAxis
from dbsynth.codecs.ordered import OrderedCodec, Ruler, find_ruler, fit_ordered
from dbsynth.codecs.strings import join, only, texts
from dbsynth.codecs.wrappers import Unmodelled, gather, stack
from dbsynth.privacy.content import matches
from dbsynth.schema import Kind, Limits
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Slot, Tokens

SHRINK = 0.8  # of its width that a range keeps each time it is refused
BOUNDED_FROM = 4  # refusals after which an endless range gets an end
USUAL = "[#,#)"  # a form: # stands for a bound that is a number or a moment
ORDERED = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.DATE, Kind.TIMESTAMP, Kind.TIME, Kind.INTERVAL)

_RANGE = r'^(?P<open>[\[(])"?(?P<lower>[^,"]*)"?,"?(?P<upper>[^,"]*)"?(?P<close>[\])])$'


def _bounds(values: pa.StringArray) -> list[pa.StringArray]:
    parts = pc.extract_regex(values, _RANGE)
    return [pc.struct_field(parts, at) for at in range(4)]


def _take_apart(values: pa.StringArray, ruler: Ruler) -> tuple[pa.StringArray, pa.StringArray, Ints, Mask]:
    """Each range's form, its first finite bound, its width, and whether it has one."""
    opening, lower, upper, closing = _bounds(values)
    (low, has_low), (high, has_high) = (ruler.ticks(only(end, matches(end, r"\d"))) for end in (lower, upper))
    # A bound that the ruler cannot read, such as a year BC, still counts as finite.
    ends = [pc.if_else(matches(end, r"\d"), "#", end) for end in (lower, upper)]
    forms = pc.coalesce(
        join(opening, ends[0], ",", ends[1], closing), only(values, matches(values, "^empty$"))
    )
    return forms, only(pc.if_else(has_low, lower, upper), has_low | has_high), high - low, has_low & has_high


@stored
class RangeCodec:
    """The slots of the lower bound, then the width, then the form."""

    lower: OrderedCodec
    widths: Bins
    forms: tuple[str, ...]
    nullable: bool

    @property
    def slots(self) -> tuple[Slot, ...]:
        size = len(self.forms) + 1
        return (*self.lower.slots, self.widths.slot, *[Slot(size, size)] * (size > 2))

    @property
    def invented(self) -> bool:
        return self.lower.invented

    def describe(self) -> str:
        return f"ranges, each a width and a lower bound among {self.lower.describe()}"

    def encode(self, values: pa.StringArray) -> Tokens:
        forms, anchors, widths, finite = _take_apart(values, self.lower.ruler)
        filled, lower = present(values), self.lower.encode(anchors)
        lower[filled & (lower[:, 0] == 0), 0] = (self.lower.slots[0].size + 1) // 2
        form = (
            [(np.maximum(positions(forms, texts(self.forms)), 0) + 1) * filled] if len(self.forms) > 1 else []
        )
        return stack(len(values), [lower, self.widths.encode(widths, finite), *form])

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray:
        count, ruler, step = len(self.lower.slots), self.lower.ruler, self.widths.step
        lows = self.lower.draw_ticks(tokens[:, :count], draw)
        widths = self.widths.decode(tokens[:, count], draw.rng)
        forms = np.maximum(tokens[:, -1] - 1, 0) if len(self.forms) > 1 else np.zeros(len(tokens), int)
        if draw.attempt:
            reach = min(
                int(self.widths.highs[0]) * draw.attempt, self.lower.levels.high - self.lower.levels.low
            )
            spacing = self.lower.levels.step
            moved = lows + draw.rng.integers(-(reach // spacing), reach // spacing + 1, len(lows)) * spacing
            lows = np.where((moved >= self.lower.levels.low) & (moved <= self.lower.levels.high), moved, lows)
            widths = (widths // step * SHRINK**draw.attempt).astype(np.int64) * step
        least, most = ruler.bounds
        parts = []
        for at, form in enumerate(self.forms):
            rows = np.flatnonzero(forms == at)
            form = USUAL if draw.attempt >= BOUNDED_FROM and form.count("#") < 2 else form
            # Only a range that includes both ends may have no width.
            width = np.clip(widths[rows], 0 if form == "[#,#]" else step, most - least)
            low = np.clip(lows[rows], least, most - width)
            pieces = form.split("#")
            if len(pieces) == 1:
                parts.append((rows, pa.repeat(form, len(rows))))
                continue
            ends = [self._write(ticks) for ticks in (low, low + width)[: len(pieces) - 1]]
            text = [piece for pair in zip(pieces, ends, strict=False) for piece in pair]
            parts.append((rows, join(*text, pieces[-1])))
        values = gather(parts, len(tokens))
        return only(values, tokens[:, 0] > 0) if self.nullable else values

    def _write(self, ticks: Ints) -> pa.StringArray:
        ruler = self.lower.ruler
        spaced = isinstance(ruler, MomentAxis) and ruler.finest < DAY
        return join('"', ruler.text(ticks), '"') if spaced else ruler.text(ticks)


def _guess_widths(lower: OrderedCodec) -> Bins:
    if isinstance(lower.ruler, MomentAxis):
        step = max(lower.ruler.finest, HOUR)
        return Bins.of([(step, (30 if step == DAY else 8) * step, 3.0)], step)
    step = lower.levels.step
    return Bins.of([(step, max((lower.levels.high - lower.levels.low) // 5 // step, 1) * step, 2.0)], step)


def fit_range(field: Field, evidence: Evidence) -> Codec:
    kind, k = field.type.element, evidence.k
    if kind is None or kind.kind not in ORDERED:
        return fit_fresh(field, evidence, lambda *_: PlaceholderMaker("(,)", "the endless range"))
    bound = replace(field, type=kind, nullable=False, limits=Limits())
    ends = pa.concat_arrays(_bounds(evidence.values)[1:3])
    both = replace(evidence, values=ends, subjects=np.tile(evidence.subjects, 2))
    ruler = find_ruler(bound, both.take(np.flatnonzero(matches(ends, r"\d"))))
    forms, anchors, widths, finite = _take_apart(evidence.values, ruler)
    fitted = fit_ordered(bound, replace(evidence, values=anchors), ruler)
    lower = fitted.codec if isinstance(fitted, Unmodelled) else fitted
    assert isinstance(lower, OrderedCodec)
    if has_subjects(evidence.subjects[finite], k):
        bins = fit_bins(
            widths, finite, evidence.subjects, k, int(np.gcd.reduce(widths[finite])) or ruler.step
        )
    else:
        bins = _guess_widths(lower)
    codec = RangeCodec(lower, bins, Shapes.fit(forms, evidence, USUAL).names, takes_null(field))
    if has_subjects(evidence.subjects, k):
        return codec
    return Unmodelled.blind(codec, guess_null_share(field, evidence.values))

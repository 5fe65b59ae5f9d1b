"""The producers: each column has exactly one, which says where its values come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import mix
from dbsynth.codecs.bins import Bins
from dbsynth.codecs.interface import Axis, Codec, Draw
from dbsynth.rules.cells import Cells, Operand, Path, render
from dbsynth.rules.dependencies import Presence
from dbsynth.rules.interface import Adjustment, Derivation, Tally
from dbsynth.rules.line_numbers import LineNumber
from dbsynth.rules.orderings import Bounds, Ordering
from dbsynth.rules.references import Reference
from dbsynth.rules.trends import Trend
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Slot, Tokens

# After this many refusals a row stops following discovered rules, which declared constraints outrank.
RULES_YIELD = 30
MOST_PACE = 4  # the longest step along a list, in even shares of the room that is left


def value_block(column: str) -> str:
    return f"value of {column}"


def draw_shares(shares: np.ndarray, rows: int, rng: np.random.Generator, nothing: bool = True) -> Tokens:
    """Tokens in their overall proportions, as exactly as `rows` allows. Token 0 only if `nothing`."""
    weights = shares.astype(float)
    if not nothing and len(weights) > 1:
        weights[0] = 0
        weights[1:] += not weights.any()
    edges = np.cumsum(weights + (not weights.any()))
    points = (rng.permutation(rows) + rng.random()) / max(rows, 1) * edges[-1]
    return np.searchsorted(edges, points, side="right").astype(np.int16)


@dataclass
class Sheet(Cells):
    """A batch of rows while its columns are produced."""

    draw: Draw
    tokens: Mapping[str, Tokens]  # by block
    shares: Mapping[str, tuple[np.ndarray, ...]]  # by block: how common each slot's tokens are
    given: dict[tuple[Path, str | None], pa.StringArray]  # the parents' cells, and the row's own so far
    positions: Ints  # within the family
    first_key: int
    later: Mapping[Path, Ints] = field(default_factory=dict)  # by a list's link: the rows that follow each

    def __post_init__(self) -> None:
        super().__init__()
        self.size = len(self.positions)
        self.doubtful = np.zeros(self.size, bool)

    def text(self, operand: Operand) -> pa.StringArray:
        return self.given[operand.key]

    @property
    def follows(self) -> Mask:
        """The rows that come straight after their previous sibling."""
        return (self.positions > 0) & (np.diff(self.draw.rows, prepend=-2) == 1)

    def doubt(self, rows: Mask) -> None:
        self.doubtful |= rows


@stored
class Serial:
    """A new integer key."""

    column: str
    first: int

    operands = ()

    def describe(self) -> str:
        return "key, numbered anew"

    def produce(self, sheet: Sheet) -> pa.StringArray:
        return pa.array(sheet.draw.rows + (self.first + sheet.first_key)).cast(pa.string())


@stored
class Constant:
    column: str
    value: str

    operands = ()

    def describe(self) -> str:
        return "constant, from the config"

    def produce(self, sheet: Sheet) -> pa.StringArray:
        return pa.repeat(self.value, sheet.size)


@stored
class Kept:
    """A column of a kept table. `reference` fills the cells that name synthetic rows."""

    column: str
    values: pa.StringArray
    scrubbed: bool = False
    reference: Reference | None = None

    operands = ()

    def describe(self) -> str:
        if self.reference:
            return "link to synthetic rows"
        return "kept, with some cells invented" if self.scrubbed else "kept"

    def produce(self, sheet: Sheet) -> pa.StringArray:
        return self.values.take(sheet.draw.rows)


@stored
class Derived:
    rule: Derivation

    @property
    def column(self) -> str:
        return self.rule.column

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.rule.operands

    def describe(self) -> str:
        return "link" if isinstance(self.rule, Reference) else f"derived: {self.rule.name}"

    def produce(self, sheet: Sheet) -> pa.StringArray:
        return self.rule.derive(sheet)


@stored
class Numbered:
    column: str
    rule: LineNumber

    operands = ()

    def describe(self) -> str:
        return "derived: the row's place in its family"

    def produce(self, sheet: Sheet) -> pa.StringArray:
        assert self.rule.own.axis
        ticks = self.rule.first + sheet.positions * self.rule.step
        return render(self.rule.own.axis, ticks, np.ones(sheet.size, bool))


@stored
class Offset:
    """The column is learned as its distance above another, which it follows closely."""

    ordering: Ordering
    bins: Bins
    exempt: Ints  # ticks that stand for something else, such as a date that means "never"

    def base(self, cells: Cells) -> tuple[Ints, Mask]:
        axis = self.ordering.high.axis
        assert axis
        floor, known = self.ordering.bound(cells, axis, floor=True)
        return floor // axis.step * axis.step, known

    def distances(self, cells: Cells) -> tuple[Ints, Mask]:
        (ticks, valid), (base, known) = cells.ticks(self.ordering.high), self.base(cells)
        return ticks - base, valid & known & ~np.isin(ticks, self.exempt)


@stored
class Modelled:
    """Drawn by the generator as tokens, decoded, then corrected by the rules."""

    column: str
    codec: Codec
    offset: Offset | None = None
    presences: tuple[Presence, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    bounds: Bounds | None = None
    repeats: float = 0.0  # the share of rows that take the previous sibling's value along with its tokens
    trend: Trend | None = None

    @property
    def value_block(self) -> str:
        return value_block(self.column)

    @property
    def offset_block(self) -> str:
        return f"offset of {self.column}"

    @property
    def blocks(self) -> dict[str, tuple[Slot, ...]]:
        offset = {self.offset_block: (self.offset.bins.slot,)} if self.offset else {}
        return {self.value_block: self.codec.slots, **offset}

    @property
    def operands(self) -> tuple[Operand, ...]:
        rules = [*self.presences, *self.adjustments, *filter(None, [self.bounds])]
        return tuple(operand for rule in rules for operand in rule.operands)

    def describe(self) -> str:
        after = f", as an offset from {self.offset.ordering.low}" if self.offset else ""
        return f"modelled: {self.codec.describe()}{after}"

    @property
    def bins(self) -> Bins | None:
        """The tokens of the first slot, if they are learned ranges on the column's axis."""
        return getattr(self.codec, "bins", None) if self.codec.slots else None

    def usual(self, axis: Axis) -> tuple[int, int]:
        """The ticks that the codec stays between."""
        if self.bins:
            return self.bins.low, self.bins.high
        rows = np.arange(200)
        tokens = (rows[:, None] % np.array([slot.size for slot in self.codec.slots], int)).astype(np.int16)
        ticks, valid = axis.ticks(
            self.codec.decode(tokens, Draw(np.random.default_rng(0), rows, mix(rows), len(rows)))
        )
        return (int(ticks[valid].min()), int(ticks[valid].max())) if valid.any() else axis.bounds

    def encode(self, cells: Cells) -> dict[str, Tokens]:
        tokens = {self.value_block: self.codec.encode(cells.text(Operand((), self.column)))}
        if self.offset:
            tokens[self.offset_block] = self.offset.bins.encode(*self.offset.distances(cells))[:, None]
        return tokens

    def produce(self, sheet: Sheet) -> pa.StringArray:
        tokens, ruled = sheet.tokens[self.value_block], sheet.draw.attempt < RULES_YIELD
        for presence in self.presences if ruled else ():
            wanted = presence.wanted(sheet)
            tokens[wanted == 0] = 0
            missing = np.flatnonzero((wanted == 1) & (tokens[:, 0] == 0))
            for slot, shares in enumerate(sheet.shares[self.value_block] if len(missing) else ()):
                tokens[missing, slot] = draw_shares(shares, len(missing), sheet.draw.rng, nothing=False)
        for presence in self.presences[:-1] if ruled else ():
            sheet.doubt(presence.wanted(sheet) == (tokens[:, 0] == 0))
        values = self.codec.decode(tokens, sheet.draw)
        if self.repeats and not sheet.draw.attempt:
            values = self._repeat(values, tokens, sheet)
        if self.offset and ruled:
            values = self._shift(values, tokens, sheet)
        if self.trend and not sheet.draw.attempt:
            values = self.trend.sort(values, sheet.follows)
        for adjustment in self.adjustments if ruled else ():
            values = adjustment.adjust(values, sheet)
        if not self.bounds:
            return values
        orderings = tuple(ordering for ordering in self.bounds.orderings if ruled or ordering.declared)
        return replace(self.bounds, orderings=orderings).adjust(values, sheet)

    def _repeat(self, values: pa.StringArray, tokens: Tokens, sheet: Sheet) -> pa.StringArray:
        # One throw for the row, so that the parts of an address stay or change together.
        same = sheet.follows & (mix(sheet.draw.personas) / 2.0**64 < self.repeats)
        same[1:] &= (tokens[1:] == tokens[:-1]).all(axis=1)
        return values.take(np.maximum.accumulate(np.where(same, 0, np.arange(len(same)))))

    def _shift(self, values: pa.StringArray, tokens: Tokens, sheet: Sheet) -> pa.StringArray:
        assert self.offset and self.bounds and self.bounds.own.axis
        axis, highest = self.bounds.own.axis, self.bounds.usual[1]
        distances = sheet.tokens[self.offset_block][:, 0]
        base, known = self.offset.base(sheet)
        shifted = known & (distances > 0) & (tokens[:, 0] >= self.codec.slots[0].labels)
        ticks = base + self.offset.bins.decode(distances, sheet.draw.rng)
        # A long offset from a late start would land past anything the source holds.
        late = base + self.offset.bins.low >= highest
        ticks[late] = base[late] + self.offset.bins.low
        room, later = highest - base - self.offset.bins.low, np.zeros(sheet.size, np.int64)
        # Along a list, each step must leave room for the rest, or they would all pile up at the end.
        later += sheet.later.get(self.offset.ordering.low.path, 0)
        share = np.minimum(MOST_PACE / (later + 1), 1)
        over = np.flatnonzero((ticks > highest - room * (1 - share)) & ~late)
        steps = (room[over] // axis.step + 1) * sheet.draw.rng.beta(1, later[over] + 1)
        ticks[over] = base[over] + self.offset.bins.low + steps.astype(np.int64) * axis.step
        text = axis.text(np.clip(self.bounds.snap(ticks), *axis.bounds))
        return text if shifted.all() else pc.if_else(shifted, text, values)


@stored
class Tallied:
    """Computed from other rows once they exist. Until then its estimate tells the children what to be."""

    rule: Tally
    estimate: Modelled | Derived

    @property
    def column(self) -> str:
        return self.estimate.column

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.estimate.operands

    def describe(self) -> str:
        return f"aggregate: {self.rule.name}"

    def produce(self, sheet: Sheet) -> pa.StringArray:
        return self.estimate.produce(sheet)


Producer = Serial | Constant | Kept | Derived | Numbered | Modelled | Tallied


def modelled(producer: Producer) -> Modelled | None:
    """The part of a producer that the generator draws, if any."""
    if isinstance(producer, Tallied):
        producer = producer.estimate
    return producer if isinstance(producer, Modelled) else None

"""Draws and decodes one batch of rows. A pure function of its arguments, so it can run anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import mix, stream, take
from dbsynth.codecs.interface import Draw
from dbsynth.generators.interface import Generator
from dbsynth.invent.people import of_sex
from dbsynth.planning.producers import Modelled, Producer, Sheet, draw_shares, modelled, value_block
from dbsynth.planning.table_plan import Series
from dbsynth.rules.cells import Path, next_sibling
from dbsynth.synthesis.model import GAP_BLOCK, TableModel
from dbsynth.synthesis.steering import Kin
from dbsynth.tokens import Ints, Mask, Tokens

FEWEST_TO_MATCH = 2000  # siblings; a smaller batch need not look like its table


@dataclass
class Batch:
    rows: Ints
    positions: Ints
    follows: Mask
    context: Tokens
    choices: Tokens
    aims: Tokens  # the owner's summaries, one for each measure
    given: dict[tuple[Path, str | None], pa.StringArray]  # the cells of parents that producers read
    total: int
    first_key: int
    seed: tuple[int | str, ...]
    kin: dict[str, Kin] = field(default_factory=dict)  # by link
    later: dict[Path, Ints] = field(default_factory=dict)  # by a list's link: the rows that follow each
    attempt: int = 0
    loose: bool = False  # the blamed columns are drawn without regard to their context
    blamed: frozenset[str] = frozenset()  # the columns that stray further with each attempt
    forced: dict[str, tuple[pa.StringArray, Mask]] = field(
        default_factory=dict
    )  # values, and where they apply
    fallback: dict[str, pa.StringArray] = field(default_factory=dict)  # values to take in place of NULL


@dataclass
class Drawn:
    rows: Ints
    tokens: Tokens
    values: pa.Table
    doubtful: Mask  # a discovered rule could not be met
    following: pa.StringArray  # the next sibling's value of the series

    def take(self, some: Ints) -> Drawn:
        return Drawn(
            self.rows[some],
            self.tokens[some],
            self.values.take(some),
            self.doubtful[some],
            self.following.take(some),
        )

    @staticmethod
    def join(parts: Sequence[Drawn]) -> Drawn:
        if len(parts) == 1:
            return parts[0]
        return Drawn(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.tokens for part in parts]),
            pa.concat_tables([part.values for part in parts]).combine_chunks(),
            np.concatenate([part.doubtful for part in parts]),
            pa.concat_arrays([part.following for part in parts]),
        )


def draw_rows(model: TableModel, batch: Batch) -> Drawn:
    plan, layout, size = model.plan, model.layout, len(batch.rows)
    rng = stream(*batch.seed)  # type: ignore[arg-type]
    tokens = np.zeros((size, len(layout.slots)), np.int16)
    tokens[:, : len(model.choices)] = batch.choices
    blocks = {name: tokens[:, span] for name, span in layout.spans.items()}
    personas = mix(rng.integers(2**62, size=size))
    draw = Draw(rng, batch.rows, personas, batch.total, batch.attempt, int(batch.seed[0]))
    first_draw = replace(draw, attempt=0)
    sheet = Sheet(
        draw, blocks, layout.shares, dict(batch.given), batch.positions, batch.first_key, batch.later
    )
    shares = [share for block in layout.shares.values() for share in block]
    loose = [
        layout.spans[b]
        for p in map(modelled, plan.producers)
        if p and batch.loose and p.column in batch.blamed
        for b in p.blocks
    ]

    def generate(generator: Generator | None, start: int, stop: int) -> None:
        if generator:
            context = np.concatenate([batch.context, tokens[:, :start]], axis=1)
            tokens[:, start:stop] = generator.sample(context, batch.follows, rng)
        for at in range(start, stop):
            if not generator or any(span.start <= at < span.stop for span in loose):
                tokens[:, at] = draw_shares(shares[at], size, rng)

    def produce(producer: Producer, values: pa.StringArray | None = None) -> None:
        sheet.draw = draw if producer.column in batch.blamed else first_draw
        values = producer.produce(sheet) if values is None else values
        if producer.column in batch.fallback:
            values = pc.coalesce(values, batch.fallback[producer.column])
        if producer.column in batch.forced:
            forced, where = batch.forced[producer.column]
            values = pc.if_else(where, forced, values)
        sheet.given[(), producer.column] = values
        if producer.column == plan.sex:
            personas[:] = of_sex(personas, values)

    following = pa.nulls(size, pa.string())
    if series := plan.series:
        generate(model.series, len(model.choices), layout.series_end)
        if not series.cadence and batch.follows.sum() >= FEWEST_TO_MATCH:
            block = value_block(series.columns[0])
            _match_shares(blocks[block][:, 0], layout.shares[block][0], rng)
        for producer in (p for p in map(modelled, plan.producers) if p and p.column in series.columns):
            produce(
                producer,
                _lay_out(series, producer, sheet, batch) if producer.column == series.own.column else None,
            )
            # The rest of the row is drawn by what these columns came to be.
            blocks[producer.value_block][:] = producer.codec.encode(sheet.given[(), producer.column])
        if series.gaps:
            blocks[GAP_BLOCK][:, 0] = series.gap_tokens(sheet.ticks(series.own)[0], batch.follows)
        after = np.where(np.append(batch.follows[1:], False), np.arange(1, size + 1), -1)
        key = (next_sibling(plan.name),), series.own.column
        following = sheet.given.setdefault(key, take(sheet.text(series.own), after))

    def draw_rest() -> Tokens:
        generate(model.generator, layout.series_end, len(layout.slots))
        return tokens.copy()

    draws = 1 if batch.attempt else model.draws(batch.total)
    tokens[:] = model.steering.best(draw_rest, draws, batch.aims, batch.follows, batch.kin, rng)
    for characters in model.characters if not batch.attempt else ():
        characters.assign(tokens, layout.slots, rng)
    for step in plan.producers:
        if ((), step.column) not in sheet.given:
            produce(step)
    values = pa.table({column.name: sheet.given[(), column.name] for column in plan.table.loaded})
    if not plan.table.loaded:  # Arrow counts a table's rows by its columns
        values = pa.table({"": pa.nulls(len(sheet.draw.rows))}).select([])
    return Drawn(batch.rows, tokens, values, sheet.doubtful, following)


def _match_shares(tokens: Tokens, shares: np.ndarray, rng: np.random.Generator) -> None:
    """Keeps the tokens' order. Each step from a sibling errs a little, and a series adds the errors up."""
    tokens[np.argsort(tokens + rng.random(len(tokens)))] = np.sort(draw_shares(shares, len(tokens), rng))


def _lay_out(series: Series, producer: Modelled, sheet: Sheet, batch: Batch) -> pa.StringArray:
    """The ordering column, rising through each family."""
    axis, follows = series.own.axis, batch.follows
    assert axis
    values = producer.produce(sheet)
    if not follows.any():
        return values
    drawn, family = axis.ticks(values)[0], np.cumsum(~follows) - 1
    places = series.places(drawn, follows)
    if series.cadence:
        sums = np.cumsum(series.cadence.decode(sheet.tokens[GAP_BLOCK][:, 0], sheet.draw.rng) * follows)
        places = (places - sums)[~follows][family] + sums
    else:
        if gaps := series.gaps:
            # The lines of one basket share their moment, which two draws from one bin never would.
            tied = follows & (gaps.exact & (gaps.lows == 0))[sheet.tokens[GAP_BLOCK][:, 0]]
            places = places[np.maximum.accumulate(np.where(tied, 0, np.arange(len(tied))))]
        places = places[np.lexsort((places, family))]
    # A family too long for the source's range runs on past its end.
    spans = (np.bincount(family) - 1.0) * series.spacing
    room = np.inf if series.timeline else axis.bounds[1] - series.usual[0]
    tops = np.minimum(np.maximum(series.usual[1] - series.usual[0], spans), room)
    _space(places, follows, series.spacing, series.usual[0] + tops.astype(np.int64)[family])
    ticks = series.timeline.ticks(places, drawn, follows) if series.timeline else places
    values = axis.text(np.clip(ticks, *axis.bounds))
    return producer.bounds.adjust(values, sheet) if producer.bounds else values


@numba.njit(cache=True, nogil=True)
def _space(ticks: Ints, follows: Mask, spacing: int, tops: Ints) -> None:
    for row in range(1, len(ticks)):
        if follows[row]:
            ticks[row] = max(ticks[row], ticks[row - 1] + spacing)
    for row in range(len(ticks) - 1, -1, -1):
        last = row + 1 == len(ticks) or not follows[row + 1]
        ticks[row] = min(ticks[row], tops[row] if last else ticks[row + 1] - spacing)

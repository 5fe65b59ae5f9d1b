"""Turns each table's source rows into a token matrix, with hidden columns for its children."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from dbsynth.arrays import count_distinct, stream
from dbsynth.codecs.bins import Bins, fit_bins
from dbsynth.config import Config
from dbsynth.generators import train
from dbsynth.generators.interface import Examples
from dbsynth.planning.frames import Frame
from dbsynth.planning.producers import modelled
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.privacy.crowding import blur, blur_rates
from dbsynth.schema import Link, Role, Use
from dbsynth.synthesis.characters import character_tokens
from dbsynth.synthesis.choices import counted_shares, encode_choice, guessed_shares, list_choices
from dbsynth.synthesis.model import GAP_BLOCK, Choice, TokenLayout, count_block
from dbsynth.synthesis.summaries import Measure, summarise
from dbsynth.tokens import Ints, Slot, Tokens

# The most summaries by an owner's link and by another. A tree ignores a summary that tells it little, where
# a network of few parents is misled by it.
SUMMARIES = {"tree": (16, 8), "rctgan": (12, 5)}


@dataclass
class Encoded:
    """A table's matrix as it grows, block by block."""

    size: int
    choices: list[Choice] = field(default_factory=list)
    blocks: dict[str, tuple[Slot, ...]] = field(default_factory=dict)
    tokens: dict[str, Tokens] = field(default_factory=dict)
    series_end: int = 0
    values: dict[int, np.ndarray] = field(default_factory=dict)  # by slot: what each token is worth
    measures: list[Measure] = field(default_factory=list)  # behind the owner's summaries of this table
    other_measures: dict[str, tuple[Measure, ...]] = field(default_factory=dict)  # by link
    shares: dict[str, np.ndarray] = field(default_factory=dict)  # of choices, where SQL counted all rows
    summaries: dict[str, range] = field(default_factory=dict)  # their slots, by link
    characters: dict[str, int] = field(default_factory=dict)  # by link: a count's slot that names each row
    blurred: float = 0.0  # the share of its columns' cells

    def add(self, name: str, slots: tuple[Slot, ...], tokens: Tokens, bins: Bins | None = None) -> None:
        if bins and slots:
            middles = bins.lows - bins.lows[0] + (bins.highs - bins.lows) / (1 + np.sqrt(bins.bends))
            self.values[len(self.slots)] = np.where(np.arange(len(middles)) < bins.labels, np.nan, middles)
        self.blocks[name], self.tokens[name] = slots, tokens.reshape(self.size, len(slots))

    @property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(slot for slots in self.blocks.values() for slot in slots)

    def character_slots(self, link: str) -> Ints:
        return np.array([self.characters[link], *self.summaries.get(link, ())])

    def matrix(self) -> Tokens:
        return np.concatenate([np.zeros((self.size, 0), np.int16), *self.tokens.values()], axis=1)

    def layout(self, training: int) -> TokenLayout:
        shares = {
            name: tuple(
                (
                    np.bincount(self.tokens[name][:training, at], minlength=slot.size) / max(training, 1)
                ).astype(np.float32)
                for at, slot in enumerate(slots)
            )
            for name, slots in self.blocks.items()
        }
        shares |= {block: (known,) for block, known in self.shares.items()}
        for choice in self.choices:
            known = shares[choice.block][0]
            if not (known if choice.nullable else known[1:]).any():
                shares[choice.block] = (guessed_shares(choice, self.blocks[choice.block][0]),)
        return TokenLayout(dict(self.blocks), shares, self.series_end)


def encode_tables(world: SourceWorld, plans: Mapping[str, TablePlan], config: Config) -> dict[str, Encoded]:
    encoded = {name: _encode_own(world, plan, config) for name, plan in plans.items()}
    # Children first, so that a summary can be of the children's own counts and summaries.
    for name, plan in reversed(list(plans.items())):
        incoming = world.structure.incoming(name) if plan.structure.role == Role.SYNTHESISE else []
        links = [link for link in incoming if plans[link.child].rows]
        for link in links:
            _add_count(world, encoded[name], link, config.k)
        # A summary is drawn under the parent's context, so it would hand down one generation more.
        summed = config.ancestors > (plan.structure.link_for(Use.OWNER) is not None)
        for link in links if summed and world.tables[name].learnable >= config.k else ():
            if link.use in (Use.OWNER, Use.OTHER):
                _add_summaries(world, encoded[name], encoded[link.child], link, config)
        world.tables[name].matrix = encoded[name].matrix()
    return encoded


def _encode_own(world: SourceWorld, plan: TablePlan, config: Config) -> Encoded:
    rows, cells = world.tables[plan.name], world.cells(plan.name)
    encoded = Encoded(rows.size)
    if plan.structure.role != Role.SYNTHESISE:
        return encoded
    for listed in list_choices(plan):
        choice, slot, tokens = encode_choice(listed, world, config.k)
        encoded.choices.append(choice)
        encoded.add(choice.block, (slot,), tokens)
        if choice.favourites is not None and rows.frame.training < rows.frame.total:
            encoded.shares[choice.block] = counted_shares(choice, world)
    drawn = list(filter(None, map(modelled, plan.producers)))
    early = plan.series.columns if plan.series else ()
    if plan.series and plan.series.gaps:
        gaps = np.zeros(rows.size, np.int16)
        gaps[rows.order] = plan.series.gap_tokens(cells.ticks(plan.series.own)[0][rows.order], rows.follows)
        encoded.add(GAP_BLOCK, (plan.series.gaps.slot,), gaps)
    for stage in (True, False):
        encoded.series_end = len(encoded.slots)
        for producer in (producer for producer in drawn if (producer.column in early) == stage):
            for name, tokens in producer.encode(cells).items():
                bins = producer.bins if name == producer.value_block else None
                encoded.add(name, producer.blocks[name], tokens, bins)
    _blur(encoded, rows.frame, stream(config.seed or 0, plan.name, "blur"))
    return encoded


def _blur(encoded: Encoded, frame: Frame, rng: np.random.Generator) -> None:
    columns = [block[:, at] for block in encoded.tokens.values() for at in range(block.shape[1])]
    categories = [at for at, choice in enumerate(encoded.choices) if choice.favourites is not None]
    free, every = [*categories, *range(encoded.series_end, len(columns))], encoded.slots
    columns, slots = [columns[at] for at in free], [every[at] for at in free]
    rates = blur_rates(
        [column[: frame.training] for column in columns], slots, frame.subjects[: frame.training]
    )
    for at in np.flatnonzero(rates):
        columns[at][:] = blur(columns[at], rates[at], frame.subjects, rng)
    encoded.blurred = float(rates.sum() / max(len(rates), 1))


def _add_count(world: SourceWorld, encoded: Encoded, link: Link, k: int) -> None:
    frame = world.tables[link.parent].frame
    counts, every = world.children(link), np.ones(encoded.size, bool)
    if (characters := character_tokens(world, link, k)) is not None:
        encoded.characters[link.name], size = len(encoded.slots), int(characters.max()) + 1
        encoded.add(count_block(link.name), (Slot(size, size),), characters)
    elif world.tables[link.parent].learnable >= k and counts.min() < counts.max():
        bins = fit_bins(
            counts[: frame.training], every[: frame.training], frame.subjects[: frame.training], k
        )
        encoded.add(count_block(link.name), (bins.slot,), bins.encode(counts, every), bins)


def _add_summaries(world: SourceWorld, parent: Encoded, child: Encoded, link: Link, config: Config) -> None:
    rows, children = world.tables[link.parent], world.tables[link.child]
    training, whole = children.frame.training, rows.whole(link.name)
    owners = children.parents[link.name][:training]
    owners = np.where(np.append(whole, False)[owners], owners, -1)
    matrix, faint = children.matrix[:training], config.generator == "tree"
    summaries = summarise(owners, rows.size, matrix, child.slots, child.values, config.k, faint)
    by_owner, by_other = SUMMARIES[config.generator]
    owns = link.use == Use.OWNER
    found = list(islice(summaries, by_owner if owns else by_other * bool(whole.all())))
    if not found:
        return
    slots, tokens = tuple(slot for slot, _, _ in found), np.stack([tokens for _, tokens, _ in found], axis=1)
    if not whole.all():
        # Families that were not read get summaries like those of the parents they resemble.
        matrix, subjects, alone = parent.matrix(), rows.frame.subjects, np.zeros(rows.size, bool)
        if count_distinct(subjects[whole]) < config.k:
            return
        known = Examples(
            matrix[whole], parent.slots, tokens[whole], slots, alone[whole], subjects[whole], config.k, 0
        )
        rng = stream(config.seed or 0, link.name, "summaries")
        tokens[~whole] = train("tree", known).sample(matrix[~whole], alone[~whole], rng)
    measures = [
        replace(measure, summary=at)
        for at, (_, _, measure) in enumerate(found, len(parent.slots))
        if measure and measure.slot >= child.series_end and len(measure.centres)
    ]
    if owns:
        child.measures = measures
    elif measures and link.name not in parent.characters:  # a summary is only a blur of a character
        child.other_measures[link.name] = tuple(measures)
    parent.summaries[link.name] = range(len(parent.slots), len(parent.slots) + len(slots))
    parent.add(f"summaries of {link.name}", slots, tokens)

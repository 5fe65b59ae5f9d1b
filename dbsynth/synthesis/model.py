"""The model: all that `sample` needs, and nothing that the privacy rules withhold."""

from dataclasses import field
from functools import cached_property
from itertools import accumulate

import numpy as np

from dbsynth.generators.interface import Generator
from dbsynth.planning.pins import Pins
from dbsynth.planning.producers import Kept, Producer, modelled
from dbsynth.planning.table_plan import TablePlan
from dbsynth.rules.cells import Path
from dbsynth.schema import Definition, Link, Role, Schema, Structure
from dbsynth.stored import stored
from dbsynth.summary import Summary
from dbsynth.synthesis.characters import Characters
from dbsynth.synthesis.counts import Counts
from dbsynth.synthesis.steering import Steering
from dbsynth.tokens import Ints, Slot, Tokens

GAP_BLOCK = "gap from the previous sibling"


def count_block(link: str) -> str:
    return f"count of {link}"


@stored
class TokenLayout:
    """The columns of a table's token matrix, in named blocks: link choices, the series, then the rest."""

    blocks: dict[str, tuple[Slot, ...]] = field(default_factory=dict)
    shares: dict[str, tuple[np.ndarray, ...]] = field(default_factory=dict)  # per slot, of each token
    series_end: int = 0

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(slot for slots in self.blocks.values() for slot in slots)

    @cached_property
    def spans(self) -> dict[str, slice]:
        edges = [0, *accumulate(map(len, self.blocks.values()))]
        return {name: slice(edges[at], edges[at + 1]) for at, name in enumerate(self.blocks)}


@stored
class Feature:
    """Some tokens of the ancestor that `path` leads to."""

    path: Path
    slots: Ints


@stored
class Clusters:
    """Sorts a table's rows into a few clusters by some of their tokens."""

    slots: Ints
    parts: tuple[Ints, ...]  # per slot: what each token adds to the cluster's number
    size: int = 1
    # Set where a row draws the first slot's very token, such as a season, and then one of so many clusters.
    beneath: int = 0

    def of(self, tokens: Tokens) -> Ints:
        numbers = np.zeros(len(tokens), np.int64)
        for slot, part in zip(self.slots, self.parts, strict=True):
            numbers += part[tokens[:, slot]]
        return numbers

    def places(self, tokens: Tokens) -> Ints:
        """Where each parent stands in the line that children are matched along."""
        if not self.beneath:
            return self.of(tokens)
        return tokens[:, self.slots[0]].astype(np.int64) * self.beneath + self.of(tokens) % self.beneath

    def wishes(self, tokens: Tokens) -> Tokens:
        """With `beneath`: the two tokens that a row would draw to get each of these parents."""
        return np.stack([self.of(tokens) % self.beneath + 1, tokens[:, self.slots[0]]], axis=1).astype(
            np.int16
        )

    def wished_places(self, wishes: Tokens) -> np.ndarray:
        if wishes.shape[1] == 1:
            return wishes[:, 0] - 1
        return wishes[:, 1] * np.int16(self.beneath) + wishes[:, 0] - 1


@stored
class Choice:
    """How a row chooses its parent by a link that does not own it. Token 0 is no parent.

    The other tokens are the arms of a polymorphic key; or for one link, a depth in the forest, a cluster
    of parents, or (after 1, which is any rarely named row) one of `favourites` in a kept table.
    """

    links: tuple[Link, ...]
    nullable: bool
    clusters: Clusters | None = None
    favourites: Ints | None = None
    others: Counts | None = None  # how often the rest of the kept table's rows are named
    loops: bool = False  # a late self reference had loops in the source
    listed: bool = False  # of a forest: each family is one path
    features: int = 0  # how many of the table's features are known by then
    generator: Generator | None = None

    @property
    def block(self) -> str:
        return f"choice of {self.links[0].name}"


@stored
class TableModel:
    plan: TablePlan
    layout: TokenLayout = field(default_factory=TokenLayout)
    features: tuple[Feature, ...] = ()
    choices: tuple[Choice, ...] = ()
    counts: dict[str, Counts] = field(default_factory=dict)  # per link: the children that its parents have
    ownerless: float = 0.0  # the share of rows
    series: Generator | None = None
    generator: Generator | None = None  # None with too few subjects to learn from
    steering: Steering = field(default_factory=Steering)
    row_bytes: int = 0  # to the next power of two
    pins: Pins | None = None
    characters: tuple[Characters, ...] = ()

    def draws(self, size: int) -> int:
        """How many times each family of a table of `size` rows is drawn."""
        return self.steering.draws(size * (len(self.layout.slots) - self.layout.series_end))


@stored
class Model:
    schema: Schema
    definition: Definition | None  # None when the model was made from a target's own schema
    structure: Structure
    tables: dict[str, TableModel]
    orphans: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def summary(self) -> Summary:
        plans = [table.plan for table in self.tables.values()]
        replaced = {plan.name: [p.column for p in plan.producers if _is_replaced(p)] for plan in plans}
        return Summary(
            rows={plan.name: plan.rows for plan in plans},
            kept=[plan.name for plan in plans if plan.structure.role == Role.KEEP and plan.rows],
            replaced={name: columns for name, columns in replaced.items() if columns},
            orphans=dict(self.orphans),
            notes=list(self.notes),
        )


def _is_replaced(producer: Producer) -> bool:
    if isinstance(producer, Kept):
        return producer.scrubbed
    drawn = modelled(producer)
    return bool(drawn and drawn.codec.invented)

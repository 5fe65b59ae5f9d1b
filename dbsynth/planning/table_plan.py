"""What will happen to one table: immutable, and saved in the model file."""

from dataclasses import field
from functools import cached_property

import numpy as np

from dbsynth.codecs.bins import Bins
from dbsynth.planning.producers import Derived, Kept, Producer, Tallied
from dbsynth.planning.timelines import Timeline
from dbsynth.rules.agreements import Agreement, Distinct
from dbsynth.rules.cells import Operand, stand_in
from dbsynth.rules.forests import RootLink
from dbsynth.rules.interface import Rule
from dbsynth.rules.lists import BackLink
from dbsynth.rules.subtypes import Subtypes
from dbsynth.schema import Limits, Table, TableStructure, Unique, Use
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Tokens


@stored
class Series:
    """The column that orders a family, when it must be laid out before the rest of the row."""

    own: Operand
    usual: tuple[int, int]
    spacing: int  # the least distance between siblings
    gaps: Bins | None  # the rest of the row is drawn knowing its gap from the previous sibling
    columns: tuple[str, ...]  # the column itself, then those that it fixes
    timeline: Timeline | None = None  # with one, `usual`, `spacing` and `gaps` count places on it, not ticks
    steady: bool = True  # it keeps a cadence: each value is the last plus a gap

    def places(self, ticks: Ints, follows: Mask) -> Ints:
        return self.timeline.places(ticks, follows) if self.timeline else ticks

    @property
    def cadence(self) -> Bins | None:
        return self.gaps if self.steady else None

    def gap_tokens(self, ticks: Ints, follows: Mask) -> Tokens:
        assert self.gaps
        return self.gaps.encode(np.diff(self.places(ticks, np.ones(len(ticks), bool)), prepend=0), follows)


@stored
class Verdict:
    name: str
    in_force: bool
    reason: str


@stored
class TablePlan:
    table: Table
    structure: TableStructure
    rows: int  # in the source
    producers: tuple[Producer, ...] = ()  # each after those it reads; none for a column the database computes
    limits: dict[str, Limits] = field(default_factory=dict)
    operands: dict[str, Operand] = field(default_factory=dict)  # each column, with its axis if it has one
    implied: tuple[Unique, ...] = ()  # keys that undeclared links rely on
    found_keys: tuple[Unique, ...] = ()  # discovered, so they yield where they cannot be met
    agreements: tuple[Agreement, ...] = ()
    distincts: tuple[Distinct, ...] = ()
    roots: tuple[RootLink | BackLink, ...] = ()  # links that follow from the forest
    sibling_key: tuple[str, ...] = ()  # the columns that tell siblings apart
    series: Series | None = None
    rules: tuple[Rule, ...] = ()  # the discovered rules in force
    verdicts: tuple[Verdict, ...] = ()
    subtypes: Subtypes | None = None
    kept_parents: dict[str, Ints] = field(default_factory=dict)  # of a LATE link, only 0 or -1
    kept_orphans: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    grouped_by: tuple[str, ...] = ()  # with no owner: the links to kept tables that siblings share
    stricter: tuple[str, ...] = ()  # the columns that release only a value that every subject has
    sex: str | None = None  # the column that says whether a row's invented name is a woman's or a man's

    @property
    def name(self) -> str:
        return self.table.name

    @cached_property
    def late_links(self) -> set[str]:
        links = [link.name for link in self.structure.links if link.use == Use.LATE]
        return {*links, *map(stand_in, links)}

    @cached_property
    def final(self) -> tuple[Producer, ...]:
        """The producers that run again once every table has its rows."""
        changed: dict[str | None, Producer] = {}
        for producer in self.producers:
            stale = isinstance(producer, Derived) and any(
                o.path[0] in self.late_links if o.path else o.column in changed for o in producer.operands
            )
            if stale or isinstance(producer, Tallied) or (isinstance(producer, Kept) and producer.reference):
                changed[producer.column] = producer
        return tuple(changed.values())

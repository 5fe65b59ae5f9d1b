"""Whose data each row is. The privacy threshold counts subjects, never rows."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum

import numpy as np
import pyarrow as pa

from dbsynth.arrays import count_distinct, follow, positions
from dbsynth.privacy.release import subject_counts
from dbsynth.schema import Link, Use
from dbsynth.tokens import Ints

# A table of things with fewer rows than this many times k would leave its descendants nothing to learn from.
TINY = 4


class Party(Enum):
    """What the rows of a table of people are."""

    PERSON = "person"
    ORGANISATION = "organisation"
    LIKELY = "likely"  # persons, going only by a key to them or by their columns
    HANDLER = "handler"  # staff, doctors, suppliers, authors: they serve others


class Subjects:
    """Gives each table its subject table, and each row its subject. Tables are added parents first."""

    def __init__(self, people: Mapping[str, Party], totals: Mapping[str, int], k: int) -> None:
        self.table_of: dict[str, str] = {}
        self._people, self._totals, self._k = dict(people), totals, k
        self._numbers: dict[str, Ints] = {}  # unique across tables
        self._reached: dict[str, Ints] = {}  # the same, but -1 where no row of the subject table is reached
        self._next = 0

    def _is_tiny(self, count: int) -> bool:
        return count < TINY * self._k

    def choose(self, table: str, links: Sequence[Link], names_person: bool = False) -> str:
        """Choose the subject table, given the links that say whose a row is, owner first.

        A table that `names_person` held elsewhere stands in for the missing table of people.
        """
        above = [self.table_of[link.parent] for link in links]
        people = [name for name in above if name in self._people]
        if names_person and not any(self._rank(name)[0] for name in people):
            self._people.setdefault(table, Party.PERSON)
        if table in self._people:
            subject = table
        elif people:
            subject = max(people, key=self._rank)
        else:
            subject = next((name for name in above if not self._is_tiny(self._totals[name])), table)
        self.table_of[table] = subject
        return subject

    def _rank(self, name: str) -> tuple[bool, bool, int]:
        # One patient seen by five doctors is still one patient, even where doctors are the more numerous.
        served = self._people[name] != Party.HANDLER and self._totals[name] >= self._k
        return served, self._people[name] != Party.LIKELY, self._totals[name]

    def number(self, table: str, links: Sequence[Link], parents: Mapping[str, Ints], own: Ints) -> Ints:
        """Each row's subject, from 0 up. `own` numbers the rows that turn out to be no one else's."""
        subject = self.table_of[table]
        own = own + self._next
        self._next += len(own)
        reached = numbers = own
        if subject != table:
            reached = np.full(len(own), -1, np.int64)
            for link in links:
                if self.table_of[link.parent] == subject:
                    reached = _fill(reached, self._reach(link, parents))
            numbers = reached
            others = [link for link in links if self.table_of[link.parent] in self._people]
            for link in others:
                numbers = _fill(numbers, self._reach(link, parents))
            for link in links:
                # One of two shops is no family, but one of two patients' visits is.
                family = link in others or self._totals[link.parent] >= self._k
                if family and (link.when or link.use == Use.OWNER):
                    numbers = _fill(numbers, follow(self._numbers[link.parent], parents[link.name]))
            numbers = _fill(numbers, own)
        self._reached[table], self._numbers[table] = reached, numbers
        return np.unique(numbers, return_inverse=True)[1].astype(np.int64)

    def _reach(self, link: Link, parents: Mapping[str, Ints]) -> Ints:
        return follow(self._reached[link.parent], parents[link.name])

    def rivals(
        self, table: str, links: Sequence[Link], parents: Mapping[str, Ints], is_thing: Callable[[str], bool]
    ) -> list[Ints]:
        """Who else each row could be about: a message's other party, or an ancestor that may be people."""
        subject = self.table_of[table]
        if subject == table or len(links) < 2:
            return []

        def may_be_people(other: str) -> bool:
            unknown = subject not in self._people and not is_thing(other)
            return other == subject or unknown or self._people.get(other) == Party.LIKELY

        ways = (self._reach(link, parents) for link in links if may_be_people(self.table_of[link.parent]))
        return [
            way
            for way in ways
            if ((way != self._reached[table]) & (way >= 0)).any()
            and not self._is_tiny(count_distinct(way[way >= 0]))
        ]


def strictest(values: pa.StringArray, subjects: Ints, rivals: Sequence[Ints], k: int) -> Ints:
    """The subjects of a column's cells. A value that fewer than k of a rival have counts as one subject's."""
    if not rivals:
        return subjects
    firsts = positions(values, values)
    shared = subject_counts(firsts, subjects, len(values)) >= k
    narrow = np.zeros(len(values), bool)
    for rival in rivals:
        # A row that reaches no rival speaks for its own subject.
        narrow |= subject_counts(firsts, np.where(rival < 0, -1 - subjects, rival), len(values)) < k
    return np.where((firsts >= 0) & (shared & narrow)[firsts], subjects[firsts], subjects)


def _fill(numbers: Ints, others: Ints) -> Ints:
    return np.where(numbers < 0, others, numbers)

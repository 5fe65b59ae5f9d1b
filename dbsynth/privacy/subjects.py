"""Whose data each row is. The privacy threshold counts subjects, never rows."""

from collections.abc import Mapping, Sequence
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

    def _rank(self, name: str) -> tuple[bool, int]:
        # One patient seen by five doctors is still one patient, even where doctors are the more numerous.
        served = self._people[name] != Party.HANDLER and self._totals[name] >= self._k
        return served, self._totals[name]

    def number(self, table: str, links: Sequence[Link], parents: Mapping[str, Ints], own: Ints) -> Ints:
        """Each row's subject, from 0 up. `own` numbers the rows that turn out to be no one else's."""
        subject = self.table_of[table]
        own = own + self._next
        self._next += len(own)
        reached = numbers = own
        if subject != table:
            reached = np.full(len(own), -1, np.int64)
            for way in self._ways(subject, links, parents):
                reached = _fill(reached, way)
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

    def _ways(self, subject: str, links: Sequence[Link], parents: Mapping[str, Ints]) -> list[Ints]:
        """Whom each link to the subject table reaches. The first that reaches someone counts."""
        links = [link for link in links if self.table_of[link.parent] == subject]
        ways = [self._reach(link, parents) for link in links]
        if len(links) > 1 and links[0].parent != subject:
            # A comment is its writer's, and not that of the fewer people whose posts get comments.
            direct = [way for link, way in zip(links, ways, strict=True) if link.parent == subject]
            ways.insert(0, max([ways[0], *direct], key=_count))
        return ways

    def rivals(self, table: str, links: Sequence[Link], parents: Mapping[str, Ints]) -> list[Ints]:
        """Who else each row could be about: a message's other party, or any ancestor if none is people."""
        subject = self.table_of[table]
        if subject == table or len(links) < 2:
            return []
        links = [k for k in links if self.table_of[k.parent] == subject or subject not in self._people]
        ways = (self._reach(link, parents) for link in links)
        own = self._reached[table]
        return [way for way in ways if ((way != own) & (way >= 0)).any() and not self._is_tiny(_count(way))]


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


def _count(reached: Ints) -> int:
    return count_distinct(reached[reached >= 0])


def _fill(numbers: Ints, others: Ints) -> Ints:
    return np.where(numbers < 0, others, numbers)

"""Restrictions on a link: two paths that reach the same row or value, and two links that never do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from dbsynth.arrays import follow
from dbsynth.rules.cells import Operand, Path, TableCells
from dbsynth.rules.interface import SUPPORT, shuffled
from dbsynth.schema import Link, Use
from dbsynth.stored import stored
from dbsynth.tokens import Ints

OWN_STEPS, THEIR_STEPS = 3, 2  # a line reaches its tenant through order and customer; a product, in two
MOST_PATHS = 200  # densely linked schemas have thousands, and the short ones carry the meaning
MOST_PER_LINK = 3


@stored
class Agreement:
    """The row's `own` equals its parent's `theirs`, wherever both exist."""

    link: str
    own: Operand
    theirs: Operand
    declared: bool = False

    @property
    def through(self) -> Operand:
        return Operand((self.link, *self.theirs.path), self.theirs.column)

    @property
    def name(self) -> str:
        return f"{self.through} is {self.own}"

    def broken(self, cells: TableCells) -> int:
        own, theirs = cells.hashes(self.own), cells.hashes(self.through)
        return int(((own != theirs) & (own != 0) & (theirs != 0)).sum())


@stored
class Distinct:
    """Two links to one table never name the same row."""

    link: str
    earlier: str

    @property
    def name(self) -> str:
        return f"{Operand((self.link,))} is not {Operand((self.earlier,))}"

    def broken(self, cells: TableCells) -> int:
        return int(
            (
                (cells.parents(self.link) == cells.parents(self.earlier)) & (cells.parents(self.link) >= 0)
            ).sum()
        )


def _paths(cells: TableCells, starts: list[tuple[Path, str, Ints]], steps: int) -> dict[str, list]:
    """Every distinct way up from `starts`, shortest first, by the table that it ends in."""
    found: dict[str, list[tuple[Path, Ints]]] = defaultdict(list)
    queue = list(starts)
    for path, table, rows in queue:
        if (rows >= 0).sum() < 2 or any(np.array_equal(rows, known) for _, known in found[table]):
            continue
        found[table].append((path, rows))
        for link in cells.world.structure.tables[table].links:
            if len(path) < steps and len(queue) < MOST_PATHS and link.use not in (Use.LATE, Use.TREE):
                parents = cells.world.tables[table].parents[link.name]
                queue.append(((*path, link.name), link.parent, follow(parents, rows)))
    return found


def find_agreements(cells: TableCells, link: Link, earlier: Sequence[Link]) -> list[Agreement]:
    """Ancestors that `link`'s parent shares with the parents chosen before it, the most telling first."""
    rows = np.flatnonzero(cells.parents(link.name) >= 0)
    starts: list[tuple[Path, str, Ints]] = [
        ((e.name,), e.parent, cells.parents(e.name)[rows]) for e in earlier
    ]
    if link.use == Use.LATE:
        starts.insert(0, ((), cells.table, rows))
    own = _paths(cells, starts, OWN_STEPS)
    theirs = _paths(cells, [((), link.parent, cells.parents(link.name)[rows])], THEIR_STEPS)
    found = []
    for table in [table for table in theirs if table in own]:
        for their_path, right in theirs[table]:
            for own_path, left in own[table]:
                both = (left >= 0) & (right >= 0)
                if (left != right)[both].any() or not (own_path or their_path):
                    continue
                against = (left[both] != right[both][shuffled(both.sum())]).sum()
                # A row that points at one of its own children is no accident, however small the table.
                if against >= SUPPORT or (not own_path and both.sum() == len(rows)):
                    found.append((-against, len(own_path + their_path), own_path, their_path))
    agreements: list[Agreement] = []
    for *_, own_path, their_path in sorted(found):
        if not any(_extends(a, own_path, their_path) for a in agreements):
            agreements.append(Agreement(link.name, Operand(own_path), Operand(their_path)))
    return agreements[:MOST_PER_LINK]


def _extends(known: Agreement, own: Path, theirs: Path) -> bool:
    rest = own[len(known.own.path) :]
    return own == known.own.path + rest and theirs == known.theirs.path + rest


def find_distinct(cells: TableCells, link: Link, earlier: Sequence[Link]) -> Iterator[Distinct]:
    for other in earlier:
        if other.parent == link.parent and not set(other.columns) >= set(link.columns):
            rule = Distinct(link.name, other.name)
            both = (cells.parents(link.name) >= 0) & (cells.parents(other.name) >= 0)
            if both.sum() >= 2 * SUPPORT and not rule.broken(cells):
                yield rule

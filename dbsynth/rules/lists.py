"""Self references that string each family into one list: the visit before, the next version."""

import numpy as np

from dbsynth.arrays import count_distinct
from dbsynth.rules.cells import Operand, TableCells
from dbsynth.rules.interface import SUPPORT
from dbsynth.stored import stored
from dbsynth.tokens import Ints


def is_list(parents: Ints, owners: Ints) -> bool:
    """Whether a forest is one path for each owner. `owners` may cover only the first rows."""
    rows = np.flatnonzero(parents[: len(owners)] >= 0)
    if len(rows) < SUPPORT or parents[rows].max() >= len(owners) or (owners[rows] < 0).any():
        return False
    heads = np.delete(owners, rows)
    heads = heads[heads >= 0]
    forks = count_distinct(parents[rows]) < len(rows) or count_distinct(heads) < len(heads)
    return not forks and bool((owners[parents[rows]] == owners[rows]).all())


@stored
class BackLink:
    """A second self reference runs the other way along a list."""

    link: str
    tree: str

    @property
    def name(self) -> str:
        return f"{Operand((self.link,))} is the reverse of {Operand((self.tree,))}"

    def parents(self, cells: TableCells) -> Ints:
        above, found = cells.parents(self.tree), np.full(cells.size, -1)
        rows = np.flatnonzero((above >= 0) & (above != cells.rows))
        found[above[rows]] = rows
        return found

    def broken(self, cells: TableCells) -> int:
        own, named = cells.parents(self.link), self.parents(cells) >= 0
        return int(
            (named != (own >= 0)).sum() + (cells.parents(self.tree)[own] != cells.rows)[own >= 0].sum()
        )


def find_back_link(cells: TableCells, link: str, tree: str) -> BackLink | None:
    rule, above = BackLink(link, tree), cells.parents(tree)
    # Where rows have several children, the link picks one of them, which this rule would not.
    paired = (cells.parents(link) >= 0).sum() == (above >= 0).sum() >= SUPPORT
    return rule if paired and not rule.broken(cells) else None

"""A self reference that strings each family into one list: the visit before, the next version."""

from __future__ import annotations

import numpy as np

from dbsynth.rules.cells import Operand, TableCells
from dbsynth.rules.forests import Forest
from dbsynth.rules.interface import SUPPORT
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask


@stored
class ListLink:
    link: str
    owner: str
    forward: bool  # it names the next sibling, and not the one before

    @property
    def name(self) -> str:
        return f"{Operand((self.link,))} is the {'next' if self.forward else 'previous'} sibling"

    def parents(self, cells: TableCells, alive: Mask) -> Ints:
        """For rows that lie in their family's order."""
        owners, found = cells.parents(self.owner), np.full(cells.size, -1)
        rows = np.flatnonzero(alive & (owners >= 0))
        rows = rows[np.argsort(owners[rows], kind="stable")][:: -1 if self.forward else 1]
        follows = np.diff(owners[rows]) == 0
        found[rows[1:][follows]] = rows[:-1][follows]
        return found

    def broken(self, cells: TableCells) -> int:
        return _strays(cells.parents(self.link), cells.parents(self.owner))


def is_list(parents: Ints, owners: Ints, training: int) -> bool:
    """Whether a self reference makes one list of each family among the training rows."""
    linked, owned = parents[:training] >= 0, owners[:training]
    ends = np.bincount(owned[~linked & (owned >= 0)])
    # Pairs alone are as likely an original and its copy.
    long = np.count_nonzero(parents[parents[:training][linked]] >= 0)
    return bool(
        long >= SUPPORT
        and ends.max(initial=0) == 1
        and not (_strays(parents, owners) or Forest(parents).looped)
    )


def _strays(parents: Ints, owners: Ints) -> int:
    """The rows that name a row of another family, or one that another row names too."""
    rows = np.flatnonzero(parents >= 0)
    strangers = (owners[rows] != owners[parents[rows]]) | (owners[rows] < 0)
    return int(strangers.sum() + len(rows) - len(np.unique(parents[rows])))

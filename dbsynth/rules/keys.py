"""Unique keys that no one declared: a pair of links, or the owner and a column."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from dbsynth.arrays import hash_rows
from dbsynth.rules.cells import Operand, TableCells
from dbsynth.rules.interface import SUPPORT, shuffled
from dbsynth.schema import Unique
from dbsynth.stored import stored

MOST_KEYS = 3
SCREENED_ROWS = 2000


@stored
class Key:
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"no two rows share ({', '.join(self.columns)})"

    @property
    def unique(self) -> Unique:
        return Unique(self.name, self.columns)

    def broken(self, cells: TableCells) -> int:
        return _repeats([cells.hashes(Operand((), column)) for column in self.columns])


def _repeats(columns: Sequence[np.ndarray]) -> int:
    keys = np.sort(hash_rows(columns)[np.all([codes != 0 for codes in columns], axis=0)])
    return int((keys[1:] == keys[:-1]).sum())


def find_keys(
    cells: TableCells, links: Sequence[tuple[str, ...]], columns: Sequence[str], known: Sequence[Unique]
) -> Iterator[Key]:
    """Keys made of `links` (each as its columns), or of the first link and one of `columns`."""
    taken = [set(unique.columns) for unique in known if not unique.where]
    pairs = [*combinations(links, 2), *((link, (column,)) for link in links[:1] for column in columns)]
    order, found = shuffled(cells.size), 0
    for left, right in pairs:
        key = Key(tuple(dict.fromkeys(left + right)))
        if found == MOST_KEYS or any(columns <= set(key.columns) for columns in taken):
            continue
        codes = [cells.hashes(Operand((), column)) for column in key.columns]
        if _repeats([c[:SCREENED_ROWS] for c in codes]) or key.broken(cells):
            continue
        if _repeats([c if at < len(left) else c[order] for at, c in enumerate(codes)]) >= SUPPORT:
            taken.append(set(key.columns))
            found += 1
            yield key

"""Tables that extend one parent one to one and never the same row, and the column that says which did."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.rules.cells import Operand, TableCells
from dbsynth.rules.interface import SUPPORT
from dbsynth.schema import Link
from dbsynth.stored import stored
from dbsynth.tokens import Ints


@stored
class Subtypes:
    links: tuple[Link, ...]
    complete: bool  # every row has a subtype
    column: str = ""  # the type column, if there is one
    labels: tuple[str | None, ...] = ()  # its value for each subtype, then for a row with none

    @property
    def name(self) -> str:
        which = ", ".join(link.child for link in self.links)
        return f"a row is at most one of {which}" + (f", as {self.column} says" if self.column else "")

    def tally(self, cells: TableCells) -> pa.StringArray:
        labels = pa.array(self.labels, pa.string()).take(_kinds(cells, self.links)[0])
        return pc.coalesce(labels, cells.text(Operand((), self.column)))

    def broken(self, cells: TableCells) -> int:
        return _kinds(cells, self.links)[1]


def _kinds(cells: TableCells, links: Sequence[Link]) -> tuple[Ints, int]:
    """Each row's subtype, or len(links) for none, and how often a row was claimed again."""
    kinds, again = np.full(cells.size, len(links)), 0
    for at, link in enumerate(links):
        parents = cells.view(link.child).parents(link.name)
        again += int((kinds[parents[parents >= 0]] < len(links)).sum())
        kinds[parents[parents >= 0]] = at
    return kinds, again


def find_subtypes(
    cells: TableCells, links: Sequence[Link], columns: Sequence[str], public: Callable[[str, str], bool]
) -> Subtypes | None:
    """`links` are one to one. `public(column, label)` says whether a label may be written into the model."""
    chosen: list[Link] = []
    sizes = {link.name: int((cells.view(link.child).parents(link.name) >= 0).sum()) for link in links}
    links = [link for link in links if 0 < sizes[link.name] < cells.size and cells.whole(link.name).all()]
    for column in columns:
        labels = {link: _label(cells, column, link, sizes[link.name]) for link in links}
        chosen = [link for link, label in labels.items() if label is not None and public(column, label)]
        chosen = list({labels[link]: link for link in reversed(chosen)}.values())[::-1]
        if chosen:
            rest = cells.text(Operand((), column)).filter(_kinds(cells, chosen)[0] == len(chosen))
            usual = [label for label, _ in Counter(rest.to_pylist()).most_common(1)]
            other = next((label for label in usual if label is not None and public(column, label)), None)
            return Subtypes(tuple(chosen), not len(rest), column, (*(labels[link] for link in chosen), other))
    for link in sorted(links, key=lambda link: -sizes[link.name]):
        chosen += [link] * (not _kinds(cells, [*chosen, link])[1])
    total = sum(sizes[link.name] for link in chosen)
    overlaps = (total**2 - sum(sizes[link.name] ** 2 for link in chosen)) / 2 / max(cells.size, 1)
    return Subtypes(tuple(chosen), total == cells.size) if overlaps >= SUPPORT else None


def _label(cells: TableCells, column: str, link: Link, size: int) -> str | None:
    """The value that exactly the rows of this subtype have."""
    codes, rows = cells.hashes(Operand((), column)), np.flatnonzero(_kinds(cells, [link])[0] == 0)
    if np.ptp(codes[rows]) or (codes == codes[rows[0]]).sum() != size:
        return None
    return cells.world.text(cells.table, rows[:1], Operand((), column))[0].as_py()

"""The source's frames as the rules and the trainer see them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from dbsynth.arrays import count_distinct, take
from dbsynth.planning.frames import Frame
from dbsynth.privacy.content import matches
from dbsynth.privacy.personal import labels_personal, named_kind
from dbsynth.privacy.subjects import strictest
from dbsynth.rules.cells import Operand, TableCells, World, next_sibling
from dbsynth.schema import Link, Structure, TableStructure, Use
from dbsynth.tokens import Ints, Mask, Tokens

_NO_TEXT = pa.array([], pa.string())


class SourceRows:
    def __init__(self, frame: Frame, structure: TableStructure) -> None:
        self.frame = frame
        self.size = len(frame.values)
        self.parents = dict(frame.parents)
        if tree := structure.link_for(Use.TREE):
            parents = self.parents[tree.name]
            self.parents[tree.name] = np.where(parents == np.arange(self.size), -1, parents)
        self.parents[next_sibling(structure.name)] = np.full(self.size, -1)
        self.order = np.arange(frame.training)  # the training rows, siblings together and in order
        self.follows = np.zeros(frame.training, bool)  # by place in `order`
        self.matrix = np.zeros((self.size, 0), np.int16)

    @cached_property
    def learnable(self) -> int:
        """The subjects behind the training rows."""
        return count_distinct(self.frame.subjects[: self.frame.training])

    @cached_property
    def _labelled(self) -> dict[str, Mask]:
        # A password that reads "password" is a secret itself, and labels nothing.
        names = [
            name
            for name in self.frame.values.column_names
            if named_kind(name, "", False, _NO_TEXT) != "password"
        ]
        found = {name: labels_personal(self.frame.column(name)) for name in names}
        return {name: rows for name, rows in found.items() if rows.any()}

    def subjects_of(self, column: str, k: int) -> Ints:
        """Whose each cell is. All that their row labels as personal count as one subject's."""
        frame, others = self.frame, [rows for name, rows in self._labelled.items() if name != column]
        if not others and not frame.rivals:
            return frame.subjects
        values = frame.column(column)
        wordy = matches(values[:1000], r"[^\d.: -]").any()
        # The sizes of one species of fish are no one's secret, and their bins need all their subjects.
        subjects = strictest(values, frame.subjects, frame.rivals if wordy or frame.personal else (), k)
        return np.where(np.any(others, axis=0), 0, subjects) if others and wordy else subjects

    def take(self, column: str, rows: Ints) -> pa.StringArray:
        return take(self.frame.values[column], rows)

    def tokens(self, rows: Ints) -> Tokens:
        if not self.size:
            return np.zeros((len(rows), self.matrix.shape[1]), np.int16)
        return self.matrix[rows] * (rows >= 0)[:, None]

    def whole(self, link: str) -> Mask:
        return self.frame.whole.get(link, np.ones(self.size, bool))


class SourceWorld(World):
    tables: Mapping[str, SourceRows]

    def __init__(self, structure: Structure, frames: Mapping[str, Frame]) -> None:
        super().__init__(
            structure, {name: SourceRows(frames[name], t) for name, t in structure.tables.items()}
        )
        self.amounts: dict[str, list[Operand]] = {}  # per table: the numbers that a parent might sum
        self._views: dict[str, TableCells] = {}

    def cells(self, table: str) -> TableCells:
        return self._views.get(table) or TableCells(self, table, self._views)

    def children(self, link: Link) -> Ints:
        """How many children each of the parent's rows has in the source."""
        rows = self.tables[link.parent]
        if link.use != Use.TREE and link.name in rows.frame.children:
            return rows.frame.children[link.name]
        parents = self.tables[link.child].parents[link.name]
        return np.bincount(parents[parents >= 0], minlength=rows.size)

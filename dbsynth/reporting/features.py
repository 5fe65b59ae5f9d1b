"""A table's rows as numbers that a classifier or a distance can use, coded alike on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import flat, positions, present
from dbsynth.codecs.interface import Axis, Field
from dbsynth.codecs.numerals import NUMBER
from dbsynth.planning.frames import Frame
from dbsynth.privacy.personal import personal_kind
from dbsynth.privacy.release import released
from dbsynth.reporting.pair import Pair
from dbsynth.schema import Kind, Role
from dbsynth.tokens import Ints

Floats = NDArray[np.float64]

# Rarer labels are pooled, so that withholding them costs no score.
LABEL_ROWS = 10
# With "other" and NULL, they still fit the 255 categories of boosted trees.
MOST_LABELS = 200
LABELLED = (Kind.TEXT, Kind.ENUM, Kind.BOOLEAN, Kind.SET, Kind.ANY)
# Squares of numbers up to this are still finite.
HUGE = 1e100


@dataclass(frozen=True)
class Matrix:
    values: Floats  # a label is its number; NaN is a number that is missing
    labels: tuple[int, ...]  # per column: how many labels it has, or 0 for numbers

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> Matrix:
        return Matrix(self.values[rows], self.labels)

    @staticmethod
    def beside(parts: Sequence[Matrix]) -> Matrix:
        return Matrix(np.hstack([part.values for part in parts]), tuple(n for p in parts for n in p.labels))

    @staticmethod
    def stacked(parts: Sequence[Matrix]) -> Matrix:
        return Matrix(np.vstack([part.values for part in parts]), parts[0].labels)

    def one_hot(self) -> NDArray[np.float32]:
        """Numbers as they are, and a column of 0 or 1 for each label."""
        columns = [
            column[:, None] == np.arange(count) if count else column[:, None]
            for column, count in zip(self.values.T, self.labels, strict=True)
        ]
        return np.hstack(columns, dtype=np.float32, casting="unsafe")


class Coding:
    """Learned from a source table. Leaves out keys, and columns that a clone is meant to invent."""

    def __init__(self, pair: Pair, table: str) -> None:
        self.columns: dict[str, Axis | pa.StringArray] = {}
        frame, plan, keys = pair.real[table], pair.plans[table], pair.key_columns(table)
        for name, field in pair.fields[table].items():
            values = frame.column(name)
            if name in keys or values.null_count == len(values) or name not in plan.operands:
                continue
            if axis := plan.operands[name].axis:
                self.columns[name] = axis
            elif field.type.kind in LABELLED:
                k = 1 if plan.structure.role == Role.KEEP else pair.config.k
                labels = shared_values(field, frame, k)
                places = positions(values, labels)
                counts = np.bincount(places[places >= 0], minlength=len(labels))[:MOST_LABELS]
                if 2 * counts[counts >= LABEL_ROWS].sum() >= len(values) - values.null_count:
                    self.columns[name] = labels[: np.count_nonzero(counts >= LABEL_ROWS)]

    def apply(self, rows: pa.Table) -> Matrix:
        values, labels = np.empty((len(rows), len(self.columns))), []
        for at, (name, coder) in enumerate(self.columns.items()):
            text = flat(rows[name])
            if isinstance(coder, pa.Array):
                values[:, at] = positions(text, coder) + 1 + present(text)
            else:
                values[:, at] = _numbers(text, coder)
            labels.append(len(coder) + 2 if isinstance(coder, pa.Array) else 0)
        return Matrix(values, tuple(labels))


def shared_values(field: Field, frame: Frame, k: int) -> pa.StringArray:
    """The values of a source column that a clone may hold, commonest first."""
    values = frame.column(field.name)
    if field.kind or personal_kind(field.name, field.table, field.people, values):
        return values[:0]
    return released(values, frame.subjects, k, name=field.name)


def _numbers(text: pa.StringArray, axis: Axis) -> Floats:
    if axis.moment:
        ticks, valid = axis.ticks(text)
        return np.where(valid, ticks, np.nan)
    # Not by ticks: the other side may write more digits than the source's axis has.
    numbers = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None).cast(pa.float64())
    return np.clip(numbers.to_numpy(zero_copy_only=False), -HUGE, HUGE)

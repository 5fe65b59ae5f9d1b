"""A column that another one fixes, or makes NULL."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import Hashes, count_distinct, positions, present, run_starts, take
from dbsynth.rules.cells import Cells, Operand, TableCells
from dbsynth.rules.interface import SUPPORT
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

# The distinct values of a column that may be written into the model.
Release = Callable[[Operand], pa.StringArray]

# A status has a handful of values. With more, NULL following them is likelier an accident of sparse data.
MOST_STATES = 30
SCREENED_ROWS = 2000
FEW_GROUPS = 30
NEARLY_ALL_LISTED = 0.8
LEAST_REPEATED = 0.2


def _firsts(codes: Hashes) -> Ints:
    """For each row, the first row with the same code."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first[inverse]


@stored
class Fixed:
    """Rows that agree on `by` agree on the column."""

    column: str
    by: Operand
    keys: pa.StringArray  # the released values of `by`
    values: pa.StringArray
    complete: bool  # the mapping answers for every value of `by`

    @property
    def name(self) -> str:
        return f"{self.column} is fixed by {self.by}"

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.by,)

    def adjust(self, values: pa.StringArray, cells: Cells) -> pa.StringArray:
        at = positions(cells.text(self.by), self.keys)
        if self.by.axis and self.complete and (missed := np.flatnonzero(at < 0)).size:
            # A number or time that is not listed goes with the next one that is.
            listed, (ticks, valid) = (
                self.by.axis.ticks(self.keys)[0],
                self.by.axis.ticks(cells.text(self.by).take(missed)),
            )
            order = np.argsort(listed)
            at[missed[valid]] = order[np.searchsorted(listed[order], ticks[valid]).clip(max=len(order) - 1)]
        return pc.if_else(at >= 0, take(self.values, at), values)

    def _leaders(self, cells: TableCells) -> Ints:
        codes = cells.hashes(self.by)
        return np.where(codes == 0, cells.rows, _firsts(codes))

    def tally(self, cells: TableCells) -> pa.StringArray:
        """Invented values of `by` are in no mapping, so the first row that has one speaks for the rest."""
        values, leaders = cells.text(Operand((), self.column)), self._leaders(cells)
        first, group, sizes = np.unique(leaders, return_inverse=True, return_counts=True)
        if len(first) <= FEW_GROUPS:
            # So few draws would miss the column's shares, so each moves to the value at its own quantile.
            ranked = pc.sort_indices(values).to_numpy().astype(np.int64)
            order = np.argsort(np.argsort(ranked)[first])
            first[order] = ranked[np.cumsum(sizes[order]) - (sizes[order] + 1) // 2]
        return values.take(first[group])

    def broken(self, cells: TableCells) -> int:
        own = cells.hashes(Operand((), self.column))
        return int((own != own[self._leaders(cells)]).sum())


@stored
class Presence:
    """The column is NULL, or is not, as `by` says."""

    column: str
    by: Operand
    keys: pa.StringArray  # released values of `by`, and perhaps NULL
    filled: np.ndarray  # per key, then for any other value: 1 never NULL, 0 always NULL, -1 either

    @property
    def name(self) -> str:
        return f"{self.column} is NULL as {self.by} says"

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.by,)

    def wanted(self, cells: Cells) -> np.ndarray:
        return self.filled[positions(cells.text(self.by), self.keys, nulls=True)]

    def broken(self, cells: TableCells) -> int:
        wanted = self.wanted(cells)
        return int(((wanted >= 0) & (wanted != (cells.hashes(Operand((), self.column)) != 0))).sum())


def _constant(columns: np.ndarray, rows: Ints, before: Ints) -> Ints:
    """Which of `columns` are equal within every pair of rows. A few pairs rule out nearly all."""
    found = np.arange(len(columns))
    for some in (slice(None, None, max(1, len(rows) // 24)), slice(None)):
        found = found[
            (columns[np.ix_(found, rows[some])] == columns[np.ix_(found, before[some])]).all(axis=1)
        ]
    return found


def _determined(by: Hashes, columns: np.ndarray) -> Ints:
    """Which rows of `columns` are constant wherever `by` is, and not by accident."""
    order = np.argsort(by, kind="stable")
    order = order[by[order] != 0]
    repeats = np.flatnonzero(~run_starts(by[order]))
    # Where few rows share a value, any near-function of it passes, and the rule would bind almost nothing.
    if len(repeats) < max(SUPPORT, LEAST_REPEATED * len(order)):
        return repeats[:0]
    rows, before = order[repeats], order[repeats - 1]
    found = _constant(columns, rows, before)
    strangers = np.random.default_rng(0).choice(order, len(rows))
    return found[
        (columns[np.ix_(found, rows)] != columns[np.ix_(found, strangers)]).sum(axis=1) >= 2 * SUPPORT
    ]


def _candidates(by: Hashes, columns: np.ndarray) -> Ints:
    """`_determined`, screened on whole groups so that a wide, long table is not sorted once a column."""
    if len(by) <= SCREENED_ROWS:
        return _determined(by, columns)
    bucket = by % np.uint64(len(by) // SCREENED_ROWS + 1)
    some = np.flatnonzero(bucket == bucket[np.argmax(by != 0)])[: 4 * SCREENED_ROWS]
    order = some[np.argsort(by[some], kind="stable")]
    repeats = np.flatnonzero(~run_starts(by[order]) & (by[order] != 0))
    kept = _constant(columns, order[repeats], order[repeats - 1])
    kept = kept[[not np.array_equal(columns[at], by) for at in kept]] if len(kept) else kept
    return kept[_determined(by, columns[kept])] if len(kept) else kept


def find_fixed(
    cells: TableCells,
    columns: Sequence[str],
    by: Sequence[Operand],
    release: Release,
    wanted: Callable[[str], bool],
) -> Iterator[Fixed]:
    if not columns:
        return
    own = np.stack([cells.hashes(Operand((), column)) for column in columns])
    for operand in by:
        for at in _candidates(cells.hashes(operand), own):
            column = Operand((), columns[at])
            if column.key == operand.key or not wanted(columns[at]):
                continue
            text, keys = cells.text(operand), release(operand)
            values = take(cells.text(column), positions(keys, text))
            allowed = ~present(values) | (positions(values, release(column)) >= 0)
            keys, values = keys.filter(allowed), values.filter(allowed)
            listed = (positions(text, keys) >= 0)[present(text)].mean()
            complete = bool(listed >= (NEARLY_ALL_LISTED if operand.axis else 1))
            yield Fixed(columns[at], operand, keys, values, complete)


def find_presences(
    cells: TableCells, columns: Sequence[str], by: Sequence[Operand], release: Release
) -> Iterator[Presence]:
    filled = {column: cells.hashes(Operand((), column)) != 0 for column in columns}
    filled = {column: mask for column, mask in filled.items() if 0 < mask.sum() < cells.size}
    if not filled:
        return
    names, masks = list(filled), np.stack(list(filled.values()))
    packed = np.packbits(masks, axis=1)
    partial = []
    for operand in by:
        codes = cells.hashes(operand)
        if count_distinct(codes[:SCREENED_ROWS]) <= MOST_STATES:
            for at in _candidates(codes | np.uint64(1), masks.astype(np.uint64)):
                if operand.key != ((), names[at]):
                    yield _by_state(cells, names[at], masks[at], operand, release(operand))
        for at, rule in _by_nulls(packed, codes != 0, masks.sum(axis=1)):
            if operand.key != ((), names[at]):
                found = Presence(names[at], operand, pa.array([None], pa.string()), np.array(rule, np.int8))
                if -1 in rule:
                    partial.append(found)
                else:
                    yield found
    yield from partial


def _by_state(cells: TableCells, column: str, filled: Mask, by: Operand, states: pa.StringArray) -> Presence:
    keys = pa.concat_arrays([states, pa.array([None], pa.string())])
    at = positions(cells.text(by), keys, nulls=True) % (len(keys) + 1)
    rows, full = np.bincount(at, minlength=len(keys) + 1), np.bincount(at, filled, len(keys) + 1)
    verdict = np.select([rows == 0, full == rows, full == 0], [-1, 1, 0], -1)
    return Presence(column, by, keys, verdict.astype(np.int8))


def _by_nulls(packed: np.ndarray, other: Mask, filled: Ints) -> Iterator[tuple[int, tuple[int, int]]]:
    """For each column that `other` being NULL, or not, decides: the verdict in those two cases."""
    size, there = len(other), int(other.sum())
    if there in (0, size):
        return
    together = np.bitwise_count(packed & np.packbits(other)).sum(axis=1, dtype=np.int64)
    share = filled / size
    verdicts = []
    for rows, full in ((size - there, filled - together), (there, together)):
        always = (full == rows) & (rows * (1 - share) >= SUPPORT)
        verdicts.append(np.select([always, (full == 0) & (rows * share >= SUPPORT)], [1, 0], -1))
    for at in np.flatnonzero((verdicts[0] >= 0) | (verdicts[1] >= 0)):
        yield int(at), (int(verdicts[0][at]), int(verdicts[1][at]))

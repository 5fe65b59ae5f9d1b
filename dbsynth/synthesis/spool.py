"""The spool: generated rows, held in memory-mapped Arrow files until the target is loaded."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from dbsynth.arrays import flat, take
from dbsynth.errors import DbsynthError
from dbsynth.tokens import Ints, Mask, Tokens

# Small databases are done before a file would pay for itself.
IN_MEMORY_BYTES = 64 << 20
_TOKENS = "\0tokens"  # no column can have this name


class Spool:
    """Each file is unlinked as soon as it is mapped, so that no kind of exit leaves the spool behind."""

    def __init__(self) -> None:
        self._room = IN_MEMORY_BYTES
        self._leftovers: list[str] = []

    def hold(self, rows: pa.Table) -> pa.Table:
        if rows.nbytes <= self._room:
            self._room -= rows.nbytes
            return rows
        path = None
        try:
            descriptor, path = tempfile.mkstemp(prefix="dbsynth-", suffix=".arrow")
            os.close(descriptor)
            with pa.ipc.new_file(path, rows.schema) as writer:
                writer.write_table(rows)
            with pa.memory_map(path) as mapped:
                return pa.ipc.open_file(mapped).read_all()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else "it cannot be written"
            raise DbsynthError(
                f"the generated rows do not fit in {tempfile.gettempdir()}: {cause}.\n"
                "Free some space there, set TMPDIR to a larger disk, or lower --scale."
            ) from None
        finally:
            self._leftovers += filter(None, [path])
            self.sweep()

    def sweep(self) -> None:
        """Windows will not unlink a mapped file, so those wait for a later sweep."""
        for path in list(self._leftovers):
            with suppress(PermissionError):
                os.unlink(path)
                self._leftovers.remove(path)


class SpoolRows:
    """One table's rows. Links are held as the parents' row numbers."""

    def __init__(self, spool: Spool, size: int, width: int = 0) -> None:
        self.size = size
        self.parents: dict[str, Ints] = {}
        self.alive = np.ones(size, bool)  # a row that could not meet a constraint keeps its number, unloaded
        self._spool, self._width = spool, width
        self._chunks: list[pa.Table] = []
        self._starts = [0]

    def append(self, values: pa.Table, tokens: Tokens | None = None) -> None:
        if tokens is not None and self._width:
            buffers = [None, pa.py_buffer(np.ascontiguousarray(tokens))]
            values = values.append_column(
                _TOKENS, pa.Array.from_buffers(pa.binary(2 * self._width), len(tokens), buffers)
            )
        self._chunks.append(self._spool.hold(values))
        self._starts.append(self._starts[-1] + len(values))

    def drop(self, rows: Ints) -> None:
        self.alive[rows] = False
        for parents in self.parents.values():
            parents[rows] = -1

    def replace(self, column: str, values: pa.StringArray) -> None:
        held = self._spool.hold(pa.table({column: values}))[column]
        for at, (chunk, start) in enumerate(zip(self._chunks, self._starts, strict=False)):
            self._chunks[at] = chunk.set_column(
                chunk.column_names.index(column), column, held[start : start + len(chunk)]
            )

    def take(self, column: str, rows: Ints) -> pa.StringArray:
        if not self._chunks:
            return pa.nulls(len(rows), pa.string())
        if len(self._chunks) == 1:
            return take(_single(self._chunks[0][column]), rows)
        # Arrow would join all the chunks for every call, which costs the whole table each batch.
        homes = np.searchsorted(self._starts, rows, side="right").clip(1) - 1
        in_order = bool((homes[1:] >= homes[:-1]).all())
        order = (
            slice(None)
            if in_order
            else np.argsort(homes.astype(np.min_scalar_type(len(self._chunks))), kind="stable")
        )
        wanted, edges = rows[order], np.cumsum(np.r_[0, np.bincount(homes)])
        pieces = [
            take(
                _single(self._chunks[home][column]),
                wanted[edges[home] : edges[home + 1]] - self._starts[home],
            )
            for home in np.flatnonzero(np.diff(edges))
        ]
        values = pa.concat_arrays(pieces) if pieces else _single(self._chunks[0][column])[:0]
        if in_order:
            return values
        back = np.empty(len(rows), np.int64)
        back[order] = np.arange(len(rows))
        return values.take(back)

    def tokens(self, rows: Ints) -> Tokens:
        if not self._chunks or _TOKENS not in self._chunks[0].column_names or not len(rows):
            return np.zeros((len(rows), self._width), np.int16)
        packed = self.take(_TOKENS, rows.clip(0))
        tokens = np.frombuffer(packed.buffers()[1], np.int16, len(rows) * self._width).reshape(len(rows), -1)
        return tokens if rows.min() >= 0 else tokens * (rows >= 0)[:, None]

    def whole(self, link: str) -> Mask:
        return np.ones(self.size, bool)

    def batches(self, columns: Sequence[str]) -> Batches:
        return Batches(self, list(columns))


class Batches:
    """A table's surviving rows, to be walked any number of times."""

    def __init__(self, rows: SpoolRows, columns: list[str]) -> None:
        self._rows, self._columns = rows, columns

    def __iter__(self) -> Iterator[pa.Table]:
        for chunk, start in zip(self._rows._chunks, self._rows._starts, strict=False):
            alive = self._rows.alive[start : start + len(chunk)]
            if alive.any():
                yield (
                    chunk.select(self._columns) if alive.all() else chunk.select(self._columns).filter(alive)
                )


def _single(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else flat(column)

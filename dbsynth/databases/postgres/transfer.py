"""Rows between Arrow and the server, as CSV through COPY."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from queue import Empty, Full, Queue
from types import TracebackType
from typing import Any

import psycopg2
import pyarrow as pa
from pyarrow import csv

from dbsynth.databases.postgres.session import PostgresSession

LARGEST_BLOCK = 1 << 30  # no row may straddle two of Arrow's blocks, and Postgres caps a value at this
CHUNK_BYTES = 1 << 20  # libpq moves its whole buffer after each partial send, so chunks stay small
CHUNKS_AHEAD = 16  # keeps the server fed while the next batch is being decoded
POLL_SECONDS = 0.1  # how soon a blocked writer notices that the server has refused the COPY


@contextmanager
def _copy_cursor(session: PostgresSession) -> Iterator[Any]:
    """When the server ends a session in mid-COPY, psycopg2 prints the first of its two errors, row and
    all, through the interpreter's hook. It then raises the second, which is the one we report."""
    usual = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if not isinstance(error.__cause__, psycopg2.Error):
            usual(kind, error, traceback)

    sys.excepthook = hook
    try:
        with closing(session.connection.cursor()) as cursor:
            yield cursor
    finally:
        sys.excepthook = usual


def copy_out(session: PostgresSession, query: str, names: Sequence[str]) -> pa.Table:
    """The rows of a query as text. Its own column names must hold no line break."""
    buffer = io.BytesIO()
    # Such a database holds bytes that it never checked, and would refuse to send the bad ones as UTF-8.
    unchecked = session.encoding == "SQL_ASCII"
    # The header keeps Arrow from taking the first value's start for a byte-order mark.
    options = "FORMAT csv, HEADER" + (", ENCODING 'SQL_ASCII'" if unchecked else "")
    with _copy_cursor(session) as cursor:
        session.finish(session.start(cursor.copy_expert, f"COPY ({query}) TO STDOUT ({options})", buffer))
    data = buffer.getvalue().decode(errors="replace").encode() if unchecked else buffer.getvalue()
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            column_names=names, skip_rows=1, block_size=min(len(data) + 1, LARGEST_BLOCK), use_threads=False
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


class Feed:
    """The file that the driver reads in its thread, while the caller's renders what comes next."""

    def __init__(self) -> None:
        self.chunks: Queue[bytes] = Queue(CHUNKS_AHEAD)

    def read(self, size: int) -> bytes:
        return self.chunks.get()

    def offer(self, chunk: bytes, copying: Future[None]) -> bool:
        """Queue a chunk, unless the COPY has ended."""
        while not copying.done():
            try:
                self.chunks.put(chunk, timeout=POLL_SECONDS)
            except Full:
                continue
            return True
        return False

    def cut_short(self) -> None:
        with suppress(Empty):
            while True:
                self.chunks.get_nowait()
        self.chunks.put(b"")


def rendered(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    # Every value is quoted, which tells the empty string from NULL and keeps `\.` from ending the data.
    options = csv.WriteOptions(include_header=False)
    for rows in batches:
        step = max(1, len(rows) * CHUNK_BYTES // max(1, rows.nbytes))
        for start in range(0, len(rows), step):
            sink = pa.BufferOutputStream()
            csv.write_csv(rows.slice(start, step), sink, options)
            yield sink.getvalue().to_pybytes()


def copy_in(
    session: PostgresSession,
    into: str,
    names: Sequence[str],
    batches: Iterable[pa.Table],
    freeze: bool = False,
) -> None:
    """One COPY of all the batches. If one raises, the data ends there, for the caller to roll back."""
    sql = f"COPY {into} ({session.quote_all(names)}) FROM STDIN (FORMAT csv, FREEZE {freeze})"
    feed = Feed()
    with _copy_cursor(session) as cursor:
        copying = session.start(cursor.copy_expert, sql, feed)
        try:
            for chunk in rendered(batches):
                if not feed.offer(chunk, copying):
                    break
            feed.offer(b"", copying)
        except BaseException:
            feed.cut_short()
            session.stop(copying)
            raise
        session.finish(copying)


def refused_column(error: psycopg2.Error, names: Sequence[str]) -> str | None:
    """The column at which a COPY stopped. The server names it only in text that also quotes the value."""
    context = error.diag.context or ""
    places = {name: context.find(f" {name}: ") for name in names if f" {name}: " in context}
    return min(places, key=places.__getitem__, default=None)

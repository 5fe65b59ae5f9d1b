"""The two exchanges with the server that PyMySQL makes too slowly: rows out, and LOAD DATA in.

This is the only file that touches PyMySQL's protected members.
"""

import ssl
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pymysql
from pymysql.constants import COMMAND, CR
from pymysql.protocol import OKPacketWrapper

FULL_PACKET = 0xFFFFFF  # a packet this long is continued by the next
BLOCK_BYTES = 1 << 23  # rows are split into columns a block at a time, which bounds the memory in between
UPLOAD_BYTES = 1 << 15  # below the smallest max_allowed_packet in use
NULL, END, ERROR = 0xFB, 0xFE, 0xFF
LONG_LENGTHS = {0xFC: 2, 0xFD: 3, 0xFE: 8}  # a marker, and how many bytes of length follow it


class Wire(pymysql.connections.Connection):
    _rfile: Any
    _execute_command: Any
    _read_packet: Any
    _force_close: Any
    _read_timeout: Any
    _sock: Any

    @property
    def encrypted(self) -> bool:
        return isinstance(self._sock, ssl.SSLSocket)

    def wait_for_ever(self) -> None:
        self._read_timeout = None

    def allow_scripts(self) -> None:
        """Let one query hold several statements."""
        self._execute_command(COMMAND.COM_SET_OPTION, b"\0\0")
        self._read_packet()

    def columns(self, sql: bytes) -> Iterator[list[pa.Array]]:
        """The result of a query in blocks of rows, each a list of binary arrays. Must be read to its end."""
        self._execute_command(COMMAND.COM_QUERY, sql)
        width = self._read_packet().read_length_encoded_integer()
        for _ in range(width + 1):  # the columns' descriptions, and their end
            self._read_packet()
        more = True
        while more:
            try:
                rows, last = self._rows()
            except OSError, IndexError:
                self._force_close()
                raise pymysql.OperationalError(CR.CR_SERVER_LOST, "Lost connection during query") from None
            if last[:1] == bytes([ERROR]):
                pymysql.err.raise_mysql_exception(last)
            more = not last
            if rows:
                yield _split(rows, width)

    def _rows(self) -> tuple[list[bytes], bytes]:
        """A block of row packets, and the packet that ended the result if one did."""
        read, number = self._rfile.read, int.from_bytes
        rows: list[bytes] = []
        total = 0
        while total < BLOCK_BYTES:
            size = number(read(4), "little") & FULL_PACKET
            row = read(size)
            while size == FULL_PACKET:
                size = number(read(4), "little") & FULL_PACKET
                row += read(size)
            if len(row) < size:
                raise ConnectionError
            if row[0] >= END and (row[0] == ERROR or len(row) < 9):
                return rows, row
            rows.append(row)
            total += len(row)
        return rows, b""

    def upload(self, sql: bytes, data: bytes) -> tuple[int, int]:
        """Run LOAD DATA LOCAL on `data`, and give the rows stored and the warnings raised.

        The server's request for a file is answered from memory, so it cannot ask for any real one.
        """
        self._execute_command(COMMAND.COM_QUERY, sql)
        self._read_packet()
        for start in range(0, len(data), UPLOAD_BYTES):
            self.write_packet(data[start : start + UPLOAD_BYTES])
        self.write_packet(b"")
        result = OKPacketWrapper(self._read_packet())
        return result.affected_rows or 0, result.warning_count


def _split(rows: list[bytes], width: int) -> list[pa.Array]:
    """Each value follows its length, so all rows can step from one column to the next together."""
    packed = pa.array(rows, pa.large_binary())
    _, offsets, content = packed.buffers()
    data = np.frombuffer(content, np.uint8)
    at = np.frombuffer(offsets, np.int64, len(rows))
    evens = np.arange(0, 2 * len(rows), 2)
    columns = []
    for _ in range(width):
        first = data[at]
        missing = first == NULL
        lengths, starts = np.where(missing, 0, first).astype(np.int64), at + 1
        if first.max() > NULL:
            for marker, size in LONG_LENGTHS.items():
                long = np.flatnonzero(first == marker)
                lengths[long] = sum(data[starts[long] + n].astype(np.int64) << 8 * n for n in range(size))
                starts[long] += size
        at = starts + lengths
        # The values, with what lies between them as items of its own, which `take` then leaves out.
        bounds = np.column_stack([starts, at]).astype(np.int32)
        spaced = pa.Array.from_buffers(pa.binary(), bounds.size - 1, [None, pa.py_buffer(bounds), content])
        columns.append(spaced.take(pa.array(evens, mask=missing)))
    return columns

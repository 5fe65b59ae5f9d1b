"""Rows into a table, by LOAD DATA where the server allows it and by long INSERTs where not."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pymysql

from dbsynth.databases.mysql import values
from dbsynth.databases.mysql.session import LOST, MysqlSession, code_of
from dbsynth.databases.mysql.syntax import quote, quote_all
from dbsynth.errors import TargetError
from dbsynth.schema import Column, Table

STATEMENT_BYTES = 1 << 19  # longer ones load no faster, and this is below any max_allowed_packet in use
RENDERED_ROWS = 1 << 15  # at a time, which bounds the memory that the text takes
FIELDS = r"FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '''' ESCAPED BY '\\' LINES TERMINATED BY '\n'"


def blocks(rows: pa.Table) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(rows), RENDERED_ROWS):
        columns = rows.slice(start, RENDERED_ROWS).columns
        yield pa.record_batch(
            [each.cast(pa.string()).combine_chunks() for each in columns], rows.column_names
        )


def tuples(rows: pa.RecordBatch, columns: Sequence[Column], mariadb: bool) -> pa.Array:
    """`(1,'a'),` for each row."""
    constants = [values.constants(rows[column.name], column, mariadb) for column in columns]
    return pc.binary_join_element_wise("(", pc.binary_join_element_wise(*constants, ","), "),", "")


def joined(texts: pa.Array) -> bytes:
    ends = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, texts.offset * 4)
    return texts.buffers()[2][int(ends[0]) : int(ends[-1])].to_pybytes()


def pieces(texts: pa.Array, most_rows: int = RENDERED_ROWS) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of `texts` that makes one statement."""
    ends = np.cumsum(pc.binary_length(texts).to_numpy(), dtype=np.int64)
    start = 0
    while start < len(texts):
        fitting = np.searchsorted(ends, (ends[start - 1] if start else 0) + STATEMENT_BYTES, "right")
        stop = min(max(int(fitting), start + 1), start + most_rows)
        yield start, stop
        start = stop


def insert_statement(session: MysqlSession, table: str, head: str, texts: pa.Array) -> bytes:
    sql = head.encode() + joined(texts)[:-1]
    if len(sql) >= session.packet_bytes:
        raise TargetError(
            f'a row of "{table}" takes {len(sql):,} bytes, more than the target server accepts.\n'
            "Raise its max_allowed_packet."
        )
    return sql


class Writer:
    """Writes through one session, inside its open transaction."""

    def __init__(self, session: MysqlSession) -> None:
        self.session = session
        self.uploads = bool(session.value("SELECT @@local_infile"))

    def write(self, table: Table, rows: pa.Table, *, transactional: bool) -> None:
        columns = [table.by_name[name] for name in rows.column_names]
        for batch in blocks(rows):
            if not (self.uploads and transactional and self._upload(table, batch, columns)):
                self._insert(table, batch, columns)

    def _insert(self, table: Table, rows: pa.RecordBatch, columns: list[Column]) -> None:
        head = f"INSERT INTO {self.session.name(table)} ({quote_all(rows.schema.names)}) VALUES "
        texts = tuples(rows, columns, self.session.mariadb)
        for start, stop in pieces(texts):
            self.session.write(insert_statement(self.session, table.name, head, texts[start:stop]))

    def _upload(self, table: Table, rows: pa.RecordBatch, columns: list[Column]) -> bool:
        """LOAD DATA LOCAL stores a bad value cut to fit, with only a warning. So on any warning it is undone,
        and the strict INSERT that follows gives the error."""
        session = self.session
        targets, settings = [], []
        for at, column in enumerate(columns):
            before, following = values.writing(column, session.mariadb)
            targets.append(f"@field{at}" if before else quote(column.name))
            if before:
                value = f"IF(@field{at} IS NULL, NULL, {before}@field{at}{following})"
                settings.append(f"{quote(column.name)} = {value}")
        sql = (
            f"LOAD DATA LOCAL INFILE 'rows' INTO TABLE {session.name(table)} CHARACTER SET utf8mb4 {FIELDS}"
            f" ({', '.join(targets)})" + (f" SET {', '.join(settings)}" if settings else "")
        )
        lines = pc.binary_join_element_wise(*(values.fields(rows[c.name], c) for c in columns), ",")
        data = joined(pc.binary_join_element_wise(lines, "\n", ""))
        session.execute("SAVEPOINT upload")
        try:
            if session.connection.upload(sql.encode(), data) == (len(rows), 0):
                return True
        except pymysql.MySQLError as error:
            if code_of(error) in LOST:
                raise
            self.uploads = False  # a proxy may refuse what the server allows
        session.execute("ROLLBACK TO upload")
        return False

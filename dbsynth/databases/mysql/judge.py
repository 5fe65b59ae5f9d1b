"""Asks the server which rows it would refuse, in a temporary table that no other session sees."""

import re
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pymysql

from dbsynth.databases.mysql.column_types import collation_of
from dbsynth.databases.mysql.layout import Layout, Part
from dbsynth.databases.mysql.reflection import conditions, key_parts, mentioned, periods, table_of
from dbsynth.databases.mysql.screening import surely_fit
from dbsynth.databases.mysql.session import DENIED, DUPLICATE, FAILED_CHECK, LOST, MysqlSession, code_of
from dbsynth.databases.mysql.syntax import after, outline, quote, quote_all
from dbsynth.databases.mysql.writing import blocks, insert_statement, pieces, tuples
from dbsynth.schema import Column, ColumnType, Kind
from dbsynth.tokens import Ints

MOST_WARNINGS = 1024  # that MySQL keeps of a statement; raising it there needs an administrator's right
SPLIT_WAYS = 32  # two rounds then take the largest statement down to single rows
ROW = Column("dbsynth_row", ColumnType(Kind.INTEGER))
NOT_THE_ROWS = {*DENIED, *LOST, 1021, 1030, 1114, 1205, 1213, 1290, 1317}  # errors that no redraw would mend
CONSTRAINT = re.compile(r"(?s).*['`.]dbsynth_(?:key|check)_(?P<number>\d+)['`]")


class Shadow:
    """A table's columns, uniques and CHECKs, with each row's number, and none of its other baggage.

    INSERT IGNORE skips a row that breaks a unique or a CHECK, with one warning that names which. The numbers
    that are then missing say what row each warning is about, so a batch costs the same however much of it is
    refused. A bad value is stored cut to fit instead, and is tracked down by splitting the batch.
    """

    def __init__(self, session: MysqlSession, layout: Layout, number: int) -> None:
        self.session, self.layout, self.table = session, layout, table_of(layout)
        self.name = f"dbsynth_shadow_{number}"
        self.constraints: list[str] = []  # the real name of each, by the number in the shadow's name for it
        self.overlaps: list[tuple[str, str]] = []  # each key WITHOUT OVERLAPS, and when rows a and b clash
        self.definitions = {part.name: part for part in layout.of_kind("column")}
        self.sql = self._create_statement()
        self.constrained = self._constrained()
        self.created = False
        self.judged = 0

    def violations(self, rows: pa.Table) -> dict[int, str]:
        first = self.judged
        refused: dict[int, str] = {}
        for batch in blocks(rows):
            refused |= self._judge(batch)
        return {row - first: refused[row] for row in sorted(refused)}

    def _judge(self, rows: pa.RecordBatch) -> dict[int, str]:
        numbers = np.arange(self.judged, self.judged + len(rows))
        self.judged += len(rows)
        columns = [column for column in self.table.loaded if column.name in rows.schema.names]
        refused: dict[int, str] = {}
        for column in reversed(columns):
            if not column.nullable and rows[column.name].null_count:
                empty = rows[column.name].is_null().to_numpy(zero_copy_only=False)
                refused |= dict.fromkeys(numbers[empty].tolist(), column.name)
        sent = [
            column for column in columns if column.name in self.constrained or not self._fit(rows, column)
        ]
        if not sent:
            return refused
        if not self.created:
            self.session.execute(self.sql)
            self.created = True
        rows = rows.append_column(ROW.name, pa.array(numbers).cast(pa.string()))
        texts = tuples(rows, [ROW, *sent], self.session.mariadb)
        if refused:
            left = ~np.isin(numbers, list(refused))
            texts, numbers = texts.filter(pa.array(left)), numbers[left]
        into = f"INTO {self.name} ({quote_all(column.name for column in (ROW, *sent))}) VALUES "
        for start, stop in pieces(texts, 1 if self.overlaps else MOST_WARNINGS):
            refused |= self._sift(into, texts[start:stop], numbers[start:stop])
        return refused

    def _fit(self, rows: pa.RecordBatch, column: Column) -> bool:
        collation = collation_of(self.definitions[column.name], self.layout)
        return surely_fit(rows[column.name], column.type, collation)

    def _sift(self, into: str, texts: pa.Array, numbers: Ints) -> dict[int, str]:
        if len(numbers) == 1:
            culprit = self._strictly(into, texts, int(numbers[0]))
            return {} if culprit is None else {int(numbers[0]): culprit}
        refused = self._leniently(into, texts, numbers)
        if refused is None:
            self.session.execute(f"DELETE FROM {self.name} WHERE {ROW.name} >= {numbers[0]}")
            refused, step = {}, -(-len(numbers) // SPLIT_WAYS)
            for start in range(0, len(numbers), step):
                refused |= self._sift(into, texts[start : start + step], numbers[start : start + step])
        return refused

    def _leniently(self, into: str, texts: pa.Array, numbers: Ints) -> dict[int, str] | None:
        """The verdict, or None if anything happened but rows being skipped."""
        session = self.session
        try:
            stored, warned = session.write(
                insert_statement(session, self.table.name, f"INSERT IGNORE {into}", texts)
            )
        except pymysql.MySQLError as error:
            if code_of(error) in NOT_THE_ROWS:
                raise
            return None
        if warned != len(numbers) - stored:
            return None
        if not warned:
            return {}
        _, codes, messages = self._columns("SHOW WARNINGS")
        if (
            len(codes) != warned
            or not set(codes.cast(pa.int64()).unique().to_pylist()) <= DUPLICATE | FAILED_CHECK
        ):
            return None
        kept = self._columns(f"SELECT {ROW.name} FROM {self.name} WHERE {ROW.name} >= {numbers[0]}")
        skipped = np.setdiff1d(numbers, kept[0].cast(pa.int64()).to_numpy()) if kept else numbers
        found = pc.extract_regex(messages, CONSTRAINT.pattern)
        if found.null_count:
            return None
        names = np.array(self.constraints, object)[found.field(0).cast(pa.int64()).to_numpy()]
        return dict(zip(skipped.tolist(), names.tolist(), strict=True))

    def _columns(self, sql: str) -> list[pa.Array]:
        return [
            pa.concat_arrays(parts)
            for parts in zip(*self.session.connection.columns(sql.encode()), strict=True)
        ]

    def _strictly(self, into: str, row: pa.Array, number: int) -> str | None:
        session = self.session
        try:
            session.write(insert_statement(session, self.table.name, f"INSERT {into}", row))
        except pymysql.MySQLError as error:
            if code_of(error) in NOT_THE_ROWS:
                raise
            return self._culprit(code_of(error), str(error.args[-1]))
        for name, clash in self.overlaps:
            pairs = f"{self.name} a JOIN {self.name} b ON {clash} AND a.{ROW.name} < b.{ROW.name}"
            if session.rows(f"SELECT 1 FROM {pairs} WHERE b.{ROW.name} = {number} LIMIT 1"):
                session.execute(f"DELETE FROM {self.name} WHERE {ROW.name} = {number}")
                return name
        return None

    def _culprit(self, code: int, message: str) -> str:
        if code in DUPLICATE | FAILED_CHECK and (named := CONSTRAINT.match(message)):
            return self.constraints[int(named[1])]
        # The message may quote the value, but names the column after it.
        places = {
            name: max(map(message.rfind, (f"'{name}'", f".{name}'", f"`{name}`")))
            for name in self.definitions
        }
        name = max(places, key=places.__getitem__)
        if places[name] >= 0:
            return name
        # What a conversion function refuses has no column's name on it.
        converted = (Kind.GEOMETRY, Kind.VECTOR, Kind.BINARY)
        suspects = [
            column.name for kind in converted for column in self.table.loaded if column.type.kind == kind
        ]
        return suspects[0] if suspects else f"error {code}"

    def _constrained(self) -> set[str]:
        texts = [sql for name, sql in conditions(self.layout)]
        texts += [column.computed for column in self.table.columns if column.computed]
        names = {name for unique in self.table.uniques for name in unique.columns}
        return names.union(*(mentioned(sql, self.definitions) for sql in texts))

    def _create_statement(self) -> str:
        numbers = count()
        parts = [f"{ROW.name} BIGINT PRIMARY KEY"]
        parts += [_bare_column(part) for part in self.definitions.values() if not part.has("AS", "ROW")]
        for key, unique in zip(self.layout.of_kind("primary", "unique"), self.table.uniques, strict=True):
            self.constraints.append(unique.name)
            name, listed = f"dbsynth_key_{next(numbers)}", key_parts(key)
            if unique.overlaps:
                *equal, period = listed
                first, last = map(quote, periods(self.layout)[outline(period)[0].identifier or ""])
                same = [f"a.{outline(sql)[0].text} = b.{outline(sql)[0].text}" for sql in equal]
                clash = " AND ".join([*same, f"a.{first} < b.{last}", f"b.{first} < a.{last}"])
                self.overlaps.append((unique.name, clash))
                parts.append(f"KEY {name} ({', '.join([*equal, last])})")
            else:
                listed = [
                    sql for sql in listed if set(mentioned(sql, self.definitions)) <= set(unique.columns)
                ]
                parts.append(f"UNIQUE KEY {name} ({', '.join(listed)})")
        for real_name, sql in conditions(self.layout):
            self.constraints.append(real_name)
            parts.append(f"CONSTRAINT dbsynth_check_{next(numbers)} CHECK ({sql})")
        options = f"ENGINE=InnoDB {self.layout.text_options}"
        return f"CREATE TEMPORARY TABLE {self.name} ({', '.join(parts)}) {options}"


def _bare_column(part: Part) -> str:
    """A column with no default, and free to be left out of an INSERT."""
    sql = part.sql[: part.type_end]
    for keys in (("CHARACTER", "SET"), ("COLLATE",)):
        if value := part.setting(*keys):
            sql += f" {' '.join(keys)} {value}"
    if expression := after(part.tokens, "AS"):
        storage = "STORED" if part.has("STORED") else "VIRTUAL"
        return f"{sql} AS {expression.text} {storage}" + (" NOT NULL" if part.has("NOT", "NULL") else "")
    return f"{sql} NULL"

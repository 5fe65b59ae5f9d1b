"""Many keys as one relation that the server can join with, without writing a table to hold them."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.databases.base import BaseSource
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.schema import Column, Kind, Table

DAY = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
# Keys of these kinds are compared in the column's type, so that its index serves. A key may come from a
# column of another type, and one that is not in the kind's form matches nothing.
NATIVE = {
    Kind.INTEGER: ("int8", r"-?\d{1,19}"),
    Kind.DECIMAL: ("numeric", r"-?\d+(\.\d+)?|NaN|-?Infinity"),
    Kind.UUID: ("uuid", r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"),
    Kind.DATE: ("date", rf"{DAY}( BC)?|-?infinity"),
    Kind.TIMESTAMP: ("timestamp", rf"{DAY}( [\d:.]+(\+00)?)?( BC)?|-?infinity"),
    Kind.BINARY: ("bytea", r"\\x([0-9a-fA-F]{2})*"),
}
NOT_NATIVE = ("money", "xid8")  # no operator compares these with their kind's type
BIGINT = pa.decimal128(19)


class KeyList:
    """The distinct rows of `matching`. A row of the table equals one when `ours` equal `theirs`."""

    place = "dbsynth_place"  # the position in `rows`, from 1

    def __init__(self, source: BaseSource[PostgresSession], table: Table, matching: pa.Table) -> None:
        session, names = source.session, matching.column_names
        self.rows = matching.drop_null().group_by(names, use_threads=False).aggregate([])
        self.ours, types = [], []
        for name in names:
            column = table.by_name[name]
            if column.type.kind in NATIVE and column.type.name not in NOT_NATIVE:
                native, form = NATIVE[column.type.kind]
                self._keep_valid(name, native, form)
                self.ours.append(session.quote(name))
                types.append("pg_catalog." + native + ("tz" if column.type.zoned else ""))
            elif column.type.kind == Kind.TEXT and column.type.name in ("text", "varchar", "char", "citext"):
                self.ours.append(session.quote(name))
                types.append(_text_type(session, column))
            else:
                # Unlike a cast, this gives the type's output, as COPY does.
                text = source.as_text(column)
                self.ours.append(f"CASE WHEN {text} IS DISTINCT FROM NULL THEN pg_catalog.concat({text}) END")
                types.append("pg_catalog.text")
        self.theirs = [f"dbsynth_key{place}" for place in range(len(names))]
        arrays = ", ".join(
            f"pg_catalog.unnest({session.string(_array(self.rows[name]))}::{sql}[])"
            for name, sql in zip(names, types, strict=True)
        )
        self.relation = (
            f"ROWS FROM ({arrays}) WITH ORDINALITY AS dbsynth_keys({', '.join(self.theirs)}, {self.place})"
        )

    def _keep_valid(self, name: str, native: str, form: str) -> None:
        self.rows = self.rows.filter(pc.match_substring_regex(self.rows[name], f"^({form})$"))
        if native == "int8":
            numbers = pc.cast(self.rows[name], BIGINT)
            lowest, highest = (pa.scalar(Decimal(bound), BIGINT) for bound in (-(2**63), 2**63 - 1))
            self.rows = self.rows.filter(
                pc.and_(pc.greater_equal(numbers, lowest), pc.less_equal(numbers, highest))
            )


def _text_type(session: PostgresSession, column: Column) -> str:
    if column.type.name == "citext":
        return session.value("SELECT oid::regtype FROM pg_type WHERE typname = 'citext'")
    return "pg_catalog.bpchar" if column.type.name == "char" else "pg_catalog.text"


def _array(values: pa.ChunkedArray) -> str:
    if not len(values):
        return "{}"
    escaped = pc.replace_substring(pc.replace_substring(values, "\\", "\\\\"), '"', '\\"').combine_chunks()
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(escaped)], escaped), '","')
    return '{"' + joined[0].as_py() + '"}'

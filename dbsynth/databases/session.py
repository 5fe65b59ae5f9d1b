"""One driver connection: quoting, and statements whose failures are safe to print."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from dbsynth.errors import DatabaseError
from dbsynth.schema import Column, Table

if TYPE_CHECKING:
    import sqlalchemy as sa


def without_password(text: str, url: sa.URL) -> str:
    """A driver's account of a failed connection, on one line and fit to print."""
    return " ".join((text.replace(url.password, "***") if url.password else text).split())


class Session(ABC):
    """SQL runs without parameters, so `%`, `?` and `:` in it mean nothing to the driver."""

    engine: ClassVar[str]  # as in `Definition.engine`
    dialect: ClassVar[str]  # as in `Schema.dialect`
    driver_error: ClassVar[type[Exception]]
    quote_mark: ClassVar[str] = '"'

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @abstractmethod
    def explain(self, error: Exception) -> str:
        """Why the driver failed. Its own text can quote a row, so give the code and the names of the
        constraint, table and column, and the text only for codes known to hold no value."""

    def quote(self, identifier: str) -> str:
        return self.quote_mark + identifier.replace(self.quote_mark, self.quote_mark * 2) + self.quote_mark

    def quote_all(self, identifiers: Iterable[str]) -> str:
        return ", ".join(map(self.quote, identifiers))

    def name(self, table: Table) -> str:
        return ".".join(map(self.quote, table.path))

    def relation(self, table: Table) -> str:
        """What follows FROM to reach the table's own rows."""
        return self.name(table)

    def string(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def literal(self, text: str, column: Column) -> str:
        """SQL that equals the value of `column` whose text form is `text`."""
        return self.string(text)

    @contextmanager
    def doing(self, action: str) -> Iterator[None]:
        """Turn the driver's errors into "could not <action>: <why>"."""
        try:
            yield
        except self.driver_error as error:
            # Not chained, since a traceback would print the driver's text.
            raise DatabaseError(f"could not {action}: {self.explain(error)}") from None

    def execute(self, sql: str) -> None:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def count(self, table: Table) -> int:
        with self.doing(f'count the rows of "{table.name}"'):
            return int(self.value(f"SELECT count(*) FROM {self.relation(table)}"))

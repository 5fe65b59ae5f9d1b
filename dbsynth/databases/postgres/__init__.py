"""PostgreSQL, from release 13."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from dbsynth.databases.interface import Source, Target
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.databases.postgres.source import PostgresSource
from dbsynth.databases.postgres.target import PostgresTarget

if TYPE_CHECKING:
    import sqlalchemy as sa


@contextmanager
def open_source(url: sa.URL) -> Iterator[Source]:
    with closing(PostgresSession.connect(url, "source")) as session:
        yield PostgresSource(session)


@contextmanager
def open_target(url: sa.URL, *, replace: str | None = None, existing: bool = False) -> Iterator[Target]:
    with closing(PostgresSession.connect(url, "target")) as session:
        yield PostgresTarget(session, replace=replace, existing=existing)

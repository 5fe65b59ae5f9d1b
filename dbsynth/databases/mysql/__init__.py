"""MySQL and MariaDB."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from dbsynth.databases.interface import Source, Target
from dbsynth.databases.mysql.session import MysqlSession
from dbsynth.databases.mysql.source import MysqlSource
from dbsynth.databases.mysql.target import MysqlTarget

if TYPE_CHECKING:
    from sqlalchemy import URL


@contextmanager
def open_source(url: URL) -> Iterator[Source]:
    with closing(MysqlSession(url, "source")) as session:
        source = MysqlSource(session)
        source.take_snapshot()
        yield source


@contextmanager
def open_target(url: URL, *, replace: str | None = None, existing: bool = False) -> Iterator[Target]:
    with closing(MysqlSession(url, "target")) as session:
        target = MysqlTarget(session, session.database, replace=replace, existing=existing)
        target.lock()
        yield target

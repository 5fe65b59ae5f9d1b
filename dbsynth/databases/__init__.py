"""Everything that knows about a database engine. The rest of dbsynth sees only `interface`."""

from contextlib import AbstractContextManager
from importlib import import_module

from dbsynth.databases.interface import Build, Source, Target
from dbsynth.databases.urls import parse_url

__all__ = ["Build", "Source", "Target", "open_source", "open_target"]


def open_source(url: str) -> AbstractContextManager[Source]:
    """Open a read-only snapshot of the database at a URL, or in a SQLite file."""
    engine, parsed = parse_url(url)
    return import_module(f"{__name__}.{engine}").open_source(parsed)


def open_target(
    url: str, *, replace: str | None = None, existing: bool = False
) -> AbstractContextManager[Target]:
    """Hold a database against other runs. `existing` is for filling the schema that it already has."""
    engine, parsed = parse_url(url)
    return import_module(f"{__name__}.{engine}").open_target(parsed, replace=replace, existing=existing)

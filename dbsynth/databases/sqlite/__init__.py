"""SQLite, through Python's own driver."""

from dbsynth.databases.sqlite.source import open_source
from dbsynth.databases.sqlite.target import open_target

__all__ = ["open_source", "open_target"]

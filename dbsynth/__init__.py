"""Clone a Postgres, MySQL or SQLite database with synthetic rows.

>>> import dbsynth
>>> dbsynth.clone("postgres://reader@db.example/shop", "staging.sqlite", scale=0.1)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dbsynth.errors import DbsynthError
from dbsynth.progress import Progress
from dbsynth.summary import Summary

if TYPE_CHECKING:
    from dbsynth.commands import clone, demo, fit, plan, report, sample, seed
    from dbsynth.config import Config

__all__ = [
    "Config",
    "DbsynthError",
    "Progress",
    "Summary",
    "clone",
    "demo",
    "fit",
    "plan",
    "report",
    "sample",
    "seed",
]


def __getattr__(name: str) -> Any:
    # On first use, so that importing the package costs nothing.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("dbsynth.config" if name == "Config" else "dbsynth.commands"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""The options that each command takes, under the same names in Python and on the command line."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from dbsynth.config import Config

# In `rows={"*": 100, "users": 5}`, the size of the tables that are not named.
OTHER_TABLES = "*"


class _Common(TypedDict, total=False):
    seed: int | None
    config: str | os.PathLike[str] | Mapping[str, Any] | Config | None


class _Selection(TypedDict, total=False):
    schema: str | Sequence[str]
    tables: str | Sequence[str]
    exclude: str | Sequence[str]


class _Training(TypedDict, total=False):
    generator: str | None
    ancestors: int | None
    device: str | None


class _Rows(TypedDict, total=False):
    rows: int | Mapping[str, int] | None


class _Size(_Rows, total=False):
    scale: float | None


class _Loading(TypedDict, total=False):
    data_only: bool | None
    replace: str | None
    login: bool | None


class _Workers(TypedDict, total=False):
    jobs: int | None
    ray: str | None


class CloneOptions(_Size, _Loading, _Selection, _Training, _Workers, _Common):
    pass


class FitOptions(_Selection, _Training, _Workers, _Common):
    pass


class SampleOptions(_Size, _Loading, _Selection, _Workers, _Common):
    pass


class SeedOptions(_Rows, _Selection, _Workers, _Common, total=False):
    login: bool | None


class PlanOptions(_Selection, _Common):
    pass


class ReportOptions(_Size, _Selection, _Training, _Common, total=False):
    data_only: bool | None


class DemoOptions(_Training, total=False):
    seed: int | None
    jobs: int | None

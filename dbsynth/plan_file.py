"""A plan written out as a dbsynth.toml to edit.

Decisions are written as comments. As settings they would freeze: a table kept today would still be
kept after people's data moved into it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dbsynth.config import Config
from dbsynth.display import printable

if TYPE_CHECKING:
    from dbsynth.planning.explain import Explanation, TableExplanation

HEADER = """\
## Written by dbsynth plan. Lines that begin with ## explain what dbsynth decided.
## Lines that begin with one # are settings: remove the # and edit the value to overrule it.
##
## Under a table's heading you can also write:
##   pin = "id = 1"                        rows that keep their key and flags
##   columns.contact.kind = "email"        what to invent for a column
##   columns.region.constant = "test"      one value in every row
##   columns.value.allow = true            in a kept table, leave these cells as they are
##   keys = [{ columns = ["user_id"], parent = "users" }]     a key that the schema does not declare
"""
OFFERED = ("k", "locale", "generator", "ancestors", "scale")
# These belong to one run. The seed is a secret too, when dbsynth chose it.
NOT_CARRIED = {"seed", "replace", "tables"}


def plan_as_toml(explanation: Explanation, config: Config) -> str:
    """The plan as comments, around the settings of `config` that produced it."""
    chosen = config.model_dump(mode="json", exclude_defaults=True, exclude=NOT_CARRIED)
    lines = [HEADER, *_settings(chosen, {(name,): getattr(config, name) for name in OFFERED})]
    lines += ["", *map(_comment, explanation.notes)] if explanation.notes else []
    for table in explanation.tables:
        lines += _table(table, config.table(table.name).model_dump(mode="json", exclude_defaults=True))
    return "\n".join(lines) + "\n"


def _table(table: TableExplanation, chosen: Mapping[str, Any]) -> Iterator[str]:
    yield f"\n[tables.{_key(table.name)}]"
    yield _comment(f"{table.role}: {table.reason}")
    yield _comment(f"owner: {table.owner or 'none'}; subject: {table.subject}")
    yield from (_comment(f"column {name}: {producer}") for name, producer in table.columns.items())
    yield from (_comment(f"key {name}: {reason}") for name, reason in table.keys)
    yield from (_comment(f"rule {name}: {reason}") for name, _, reason in table.rules)
    offered: dict[tuple[str, ...], object] = {("role",): str(table.role), ("rows",): table.rows}
    yield from _settings(chosen, offered | {("rules", name): on for name, on, _ in table.rules})


def _settings(chosen: Mapping[str, Any], offered: Mapping[tuple[str, ...], object]) -> Iterator[str]:
    active = dict(_leaves(chosen, ()))
    for path, value in {**offered, **active}.items():
        yield f"{'' if path in active else '# '}{'.'.join(map(_key, path))} = {_value(value)}"


def _leaves(settings: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in settings.items():
        yield from _leaves(value, (*path, name)) if isinstance(value, dict) else [((*path, name), value)]


def _comment(text: str) -> str:
    return f"## {printable(text)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(name)} = {_value(item)}" for name, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    # JSON's scalars are TOML's, except that TOML wants more characters escaped.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in text)

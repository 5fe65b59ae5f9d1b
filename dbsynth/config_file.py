"""From dbsynth.toml and a command's options to one checked `Config`."""

import datetime
import difflib
import os
import re
import secrets
import tomllib
from collections.abc import Collection, Mapping
from enum import StrEnum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError

from dbsynth.config import Config, Section
from dbsynth.errors import UsageError
from dbsynth.files import Location, as_path
from dbsynth.options import OTHER_TABLES
from dbsynth.progress import Progress

DEFAULT_FILE = "dbsynth.toml"
# Several times what `plan --write` gives for a thousand tables.
MAX_BYTES = 2**24
# The deepest setting has five parts, and tomllib's cost grows with the square of a key's length.
MAX_KEY_PARTS = 50
# Past the widest column's numbers. Python refuses to spell one of a few thousand digits.
MAX_NUMBER_BITS = 4096

# Options and other spellings, and the setting that each fills.
ALIASES = {"schema": "schemas", "synthesize": "synthesise"}
# What usually lies behind a syntax error on a line.
SYNTAX_HINTS = {
    r"^\s*```": "Remove the ``` lines, which belong to Markdown.",
    r"[“”‘’„]": 'Use straight quotes ("), not curly ones.',
    r"[\u00a0\u200b\u202f\u3000\ufeff]": "Retype the line: it holds a no-break or invisible space.",
    r"(?i:=\s*(true|false|yes|no|on|off)\s*(#|$))": "Write true or false, in lower case.",
    r"=\s*\d+([, ]\d+)+\s*(#|$)": "Write numbers as 10000 or 0.5, with no comma or space.",
    r'"[^"]*\\': "Put text that holds a backslash in single quotes.",
    r"^\s*(;|//|--)": "Begin a comment with #.",
    r"^\s*[\w.]+\s*:": "Write name = value, with an equals sign.",
    r"^[^=\"'#]*[^\x00-\x7f]|^\s*\[[^\"']*\w \w": 'Quote a name with accents or spaces: [tables."café"].',
    r"=\s*[^\W\d]": 'Put text in quotes: generator = "tree".',
}

Place = tuple[str | int, ...]


def configure(options: Mapping[str, Any], progress: Progress) -> Config:
    """The settings of one run: options over the config, and a fresh seed unless either gives one."""
    given = {name: value for name, value in options.items() if value is not None and value != ()}
    base = given.pop("config", None)
    if base is None and os.path.lexists(DEFAULT_FILE):
        progress.note(f"Using the settings in ./{DEFAULT_FILE}.")
        base = DEFAULT_FILE
    if isinstance(base, str | os.PathLike):
        base = read_config(base)
    elif not isinstance(base, Config):
        base = _validate(base or {}, "the config")
    settings = base.model_dump(exclude_unset=True)
    _apply_sizes(settings, given.pop("rows", None), given.pop("scale", None))
    settings |= {{"tables": "include", **ALIASES}.get(name, name): value for name, value in given.items()}
    if settings.get("seed") is None:
        settings["seed"] = secrets.randbits(63)
    config = _validate(settings, "the options")
    if config.data_only and config.replace:
        raise UsageError(
            "--data-only keeps the target's tables, and --replace drops them.\nPass one of the two."
        )
    return config


def read_config(location: Location) -> Config:
    path = as_path(location, "config file")
    text = _read_text(path)
    try:
        if re.search(
            rf"^[ \t\[]*(?:(?:[\w-]++|\"[^\"\n]*+\"|'[^'\n]*+') *+\. *+){{{MAX_KEY_PARTS}}}", text, re.M
        ):
            raise RecursionError
        settings = tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a dbsynth config.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_syntax_hint(text, error)}") from None
    return _validate(settings, str(path))


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"cannot read the config file {path}: {error.strerror}.\n"
            "Check the path, or write one with dbsynth plan SOURCE --write."
        ) from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.\nSave it again with the UTF-8 encoding.") from None
    if len(text) > MAX_BYTES:
        raise UsageError(f"{path} is too large for a config file: the limit is {MAX_BYTES >> 20} MiB.")
    return text


def _syntax_hint(text: str, error: ValueError) -> str:
    if not (where := re.search(r"at line (\d+)|at end", str(error))):
        return ""
    line = text.split("\n")[int(where[1] or 0) - 1][:500]
    return next((f"\n{hint}" for pattern, hint in SYNTAX_HINTS.items() if re.search(pattern, line)), "")


def _apply_sizes(settings: dict[str, Any], rows: object, scale: object) -> None:
    sizes = dict(rows) if isinstance(rows, Mapping) else {OTHER_TABLES: rows}
    every = sizes.pop(OTHER_TABLES, None)
    if every is not None and scale is not None:
        raise UsageError(
            "--rows N and --scale both set the size of the database.\n"
            "Pass one of the two. --rows TABLE=N goes with either."
        )
    if every is not None or scale is not None:
        settings |= {"rows": every, "scale": 1.0 if scale is None else scale}
    for table, size in sizes.items():
        settings.setdefault("tables", {}).setdefault(table, {})["rows"] = size


def _validate(settings: object, origin: str) -> Config:
    try:
        tidy = _tidy(settings, Config, ())
        # A heading with nothing under it, as `plan --write` leaves, should not fail once its table is gone.
        tidy["tables"] = {name: table for name, table in tidy.get("tables", {}).items() if table}
        return Config.model_validate(tidy)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{_spell(first['loc'])}: {first['msg'][0].lower()}{first['msg'][1:]}."
        raise UsageError(f"in {origin}, {problem.replace(': input ', ' ')}") from None
    except UsageError as error:
        raise UsageError(f"in {origin}, {error}") from None


def _tidy(value: Any, expected: Any, place: Place) -> Any:
    """Put `value` in the spelling that the type `expected` wants, where only one meaning is possible."""
    origin, arguments = get_origin(expected), get_args(expected)
    if value is None:
        return None
    if isinstance(value, int) and value.bit_length() > MAX_NUMBER_BITS:
        raise UsageError(f"{_spell(place)} is too large a number.")
    if origin in (Union, UnionType):
        kinds = [kind for kind in arguments if kind is not NoneType]
        return _tidy(value, kinds[0], place) if len(kinds) == 1 else value
    if origin is Literal:
        return _choose(value, arguments, place) if isinstance(value, str) else value
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return [_tidy(item, arguments[0], (*place, number)) for number, item in enumerate(items)]
    if origin is dict:
        return {key: _tidy(item, arguments[1], (*place, key)) for key, item in _entries(value, place)}
    if origin is None and issubclass(expected, Section):
        return _tidy_section(value, expected, place)
    if isinstance(value, list | Mapping):
        raise UsageError(f"{_spell(place)} should be one value, not a list or a section.")
    if origin is None and issubclass(expected, StrEnum):
        return _choose(value, [member.value for member in expected], place)
    if expected is int and not re.fullmatch(r"\s*[+-]?\d[\d_]*\s*", str(value)):
        # pydantic would read true as 1, and 1.000 too, which may have meant a thousand.
        raise UsageError(f"{_spell(place)} should be a whole number, such as 1000.")
    if expected is float and isinstance(value, bool):
        raise UsageError(f"{_spell(place)} should be a number, such as 0.5.")
    if expected is str:
        return _tidy_text(value, place)
    return value.strip() if isinstance(value, str) else value


def _entries(value: object, place: Place) -> list[tuple[Any, Any]]:
    if isinstance(value, Section):
        value = value.model_dump(exclude_unset=True)
    if not isinstance(value, Mapping):
        hint = '\nTo choose tables, write include = ["orders"].' if place == ("tables",) else ""
        raise UsageError(f"{_spell(place)} should be a section, with settings of its own.{hint}")
    return list(value.items())


def _tidy_section(value: object, section: type[Section], place: Place) -> dict[str, Any]:
    tidy = {}
    for key, item in _entries(value, place):
        name = _fold(key)
        if name not in section.model_fields:
            hint = _suggest(name, section.model_fields)
            if place and name in Config.model_fields:
                hint = f"For the whole run, put {name} at the top of the file, above every [heading]."
            raise UsageError(f"{_spell((*place, key))} is not a setting.\n{hint}")
        if name in tidy:
            raise UsageError(f"{_spell((*place, name))} is set twice, in two spellings.\nRemove one.")
        tidy[name] = _tidy(item, section.model_fields[name].annotation, (*place, name))
    return tidy


def _tidy_text(value: object, place: Place) -> object:
    # dbsynth.invent is slow to import, and most configs need neither of these checks.
    if place[-1] == "kind":
        from dbsynth.invent import KINDS

        return _choose(value, KINDS, place)
    if place == ("locale",):
        from dbsynth.invent import check_locale

        language, _, country = _fold(value).partition("_")
        locale = f"{language}_{country.upper()}".rstrip("_")
        check_locale(locale)
        return locale
    if place[-1] == "constant" or "when" in place[-2:-1]:
        # A column's value, which travels as text whatever its type.
        if isinstance(value, bool):
            return str(int(value))
        if isinstance(value, datetime.datetime) and value.tzinfo:
            try:
                return str(value.astimezone(datetime.UTC).replace(tzinfo=None))
            except OverflowError:
                raise UsageError(f"{_spell(place)} falls outside the years 1 to 9999 in UTC.") from None
        if isinstance(value, int | float | datetime.date | datetime.time):
            return str(value)
    return value


def _fold(word: object) -> str:
    folded = re.sub(r"[- ]", "_", str(word).strip().lower())
    return ALIASES.get(folded, folded)


def _choose(value: object, choices: Collection[str], place: Place) -> str:
    for choice in choices:
        if _fold(choice) == _fold(value):
            return choice
    raise UsageError(f'{_spell(place)} cannot be "{str(value)[:80]}".\n{_suggest(_fold(value), choices)}')


def _suggest(word: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(word[:80], list(known), n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(known)}."


def _spell(place: Place) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{str(part)[:80]}" for part in place)
    return "".join(parts).removeprefix(".") or "the config"

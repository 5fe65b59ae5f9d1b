"""The command line's form of each option, and of the database arguments."""

import os
import re
from collections.abc import Callable
from typing import Any

import click

from dbsynth.display import counted
from dbsynth.options import OTHER_TABLES

# A URL in the environment stays out of the shell's history and the list of processes.
ENVIRONMENT = {"source": "DBSYNTH_SOURCE", "target": "DBSYNTH_TARGET"}


def _sizes(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, int] | None:
    sizes = {}
    for value in values:
        table, _, size = value.rpartition("=")
        if not re.fullmatch(r"\s*[0-9](_?[0-9]){0,17}\s*", size):
            raise click.BadParameter(
                f'"{value}" is neither N nor TABLE=N, with N a whole number such as 1000.'
            )
        sizes[table.strip() or OTHER_TABLES] = int(size)
    return sizes or None


def _globs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    globs = tuple(glob.strip() for value in values for glob in value.split(",") if glob.strip())
    # An unset shell variable must not turn "these tables" into "every table".
    if values and not globs:
        raise click.BadParameter("it is empty.")
    return globs


def _glob_option(text: str) -> dict[str, Any]:
    return {"metavar": "GLOB", "multiple": True, "callback": _globs, "help": text}


# Defaults belong to `Config`. An option that is not given is None, and leaves the config file's value.
OPTIONS: dict[str, dict[str, Any]] = {
    "scale": {"type": float, "metavar": "F", "help": "Multiply table sizes by F. Kept tables stay whole."},
    "rows": {
        "metavar": "N|TABLE=N",
        "multiple": True,
        "callback": _sizes,
        "help": "Rows for every table, or for the one named. Can be repeated.",
    },
    "data_only": {
        "is_flag": True,
        "help": "The target's schema is its own, and stays. So do the tables that hold rows.",
    },
    "replace": {
        "metavar": "NAME",
        "help": "Drop what the target holds. NAME must be its database or file name.",
    },
    "login": {"is_flag": True, "help": "Give every account one random password, and print it once."},
    "schema": _glob_option("Only these schemas. Separate several with commas."),
    "tables": _glob_option("Only these tables, and those that their foreign keys need."),
    "exclude": _glob_option("Leave these tables out."),
    "generator": {
        "type": click.Choice(["tree", "rctgan"], case_sensitive=False),
        "help": "What learns each table. Default: tree.",
    },
    "ancestors": {
        "type": int,
        "metavar": "N",
        "help": "Generations of parents that a row depends on. Default: 2.",
    },
    "device": {
        "type": click.Choice(["auto", "cpu", "cuda", "mps"], case_sensitive=False),
        "help": "Where rctgan trains. Default: auto.",
    },
    "jobs": {"type": int, "metavar": "N", "help": "Tasks to run at once. Default: one for each core."},
    "ray": {"metavar": "ADDRESS", "help": "Train and generate on the Ray cluster at HOST:PORT, or auto."},
    "seed": {
        "type": int,
        "metavar": "N",
        "help": "The same seed gives the same result. Default: a random one.",
    },
    "config": {
        "metavar": "FILE",
        "help": "Read settings from FILE. Default: ./dbsynth.toml, if there is one.",
    },
}
OUTPUT_OPTIONS = {
    "json": "Print the result, or the error, as JSON.",
    "quiet": "Print nothing but errors, --json and the password from --login.",
    "traceback": "Show where an error came from. This may print source values.",
}


def options[Function: Callable[..., Any]](accepted: type) -> Callable[[Function], Function]:
    """Give a command the options of its Python function, and those that shape its output."""

    def decorate(function: Function) -> Function:
        for name, text in reversed(OUTPUT_OPTIONS.items()):
            click.option(f"--{name}", is_flag=True, expose_value=False, callback=_remember, help=text)(
                function
            )
        for name in reversed(OPTIONS):
            if name in accepted.__annotations__:
                unset = {"default": None} if OPTIONS[name].get("is_flag") else {}
                click.option(f"--{name.replace('_', '-')}", **OPTIONS[name], **unset)(function)
        return function

    return decorate


def _remember(context: click.Context, option: click.Parameter, value: bool) -> None:
    context.obj[option.name] = value


def places[Function: Callable[..., Any]](*names: str) -> Callable[[Function], Function]:
    """The positional arguments, passed as one tuple and completed from the environment."""

    def complete(context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
        if not all(value.strip() for value in given):
            raise click.UsageError("an argument is empty. Is a shell variable unset?", context)
        if len(given) == len(names):
            return given
        preset = [os.environ.get(ENVIRONMENT[name]) if name in ENVIRONMENT else None for name in names]
        # With both variables set, one argument could be either database, so it is refused.
        if len(given) != sum(not value for value in preset):
            variables = " and ".join(ENVIRONMENT[name] for name in names if name in ENVIRONMENT)
            raise click.UsageError(
                f"expected {' '.join(names).upper()}, and got {counted(len(given), 'argument')}.\n"
                f"Give each as an argument, or leave out exactly those set in {variables}.",
                context,
            )
        rest = iter(given)
        return tuple(value or next(rest) for value in preset)

    return click.argument("where", nargs=-1, metavar=" ".join(names).upper(), callback=complete)

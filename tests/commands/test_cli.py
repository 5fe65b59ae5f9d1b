"""The command line's own work. Whole runs are in test_whole_runs.py."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from rich.console import Console

from dbsynth import DbsynthError, Summary, commands, terminal
from dbsynth.cli import main
from tests.commands.cli_reference import reference

ODD_NAME = "[bold]a[/red]\x1b[2J:smile:\u202e"


@pytest.fixture
def run(monkeypatch):
    """Run the command line with `function` in place of the library's clone and fit."""

    def invoke(function, *arguments, **environment):
        monkeypatch.setattr(commands, "clone", function)
        monkeypatch.setattr(commands, "fit", function)
        return CliRunner().invoke(main, arguments, env=environment)

    return invoke


def echo(*where, progress, **options):
    given = {name: value for name, value in options.items() if value not in (None, ())}
    return Summary(notes=[json.dumps([where, given])])


def echoed(result):
    return json.loads(json.loads(result.stdout)["notes"][0])


def test_the_reference_is_up_to_date():
    assert (Path(__file__).parents[2] / "docs/cli.md").read_text() == reference(), "run: make docs"


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dbsynth", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pyarrow", "pydantic", "rich", "sqlalchemy", "torch", "pandas", "numba"}


def test_options_reach_the_function(run):
    options = [
        "--rows",
        "1_000",
        "--rows",
        "a=b=5",
        "--tables",
        "a, b*",
        "--tables",
        "c",
        "--generator",
        "TREE",
    ]
    assert echoed(run(echo, "clone", "s", "t", "--json", *options)) == [
        ["s", "t"],
        {"rows": {"*": 1000, "a=b": 5}, "tables": ["a", "b*", "c"], "generator": "tree"},
    ]


@pytest.mark.parametrize(
    ("arguments", "environment", "expected"),
    [
        (["clone"], {"DBSYNTH_SOURCE": "s", "DBSYNTH_TARGET": "t"}, ["s", "t"]),
        (["clone", "x"], {"DBSYNTH_SOURCE": "s"}, ["s", "x"]),
        (["clone", "x"], {"DBSYNTH_TARGET": "t"}, ["x", "t"]),
        (["clone", "x", "y"], {"DBSYNTH_SOURCE": "s"}, ["x", "y"]),
        (["fit", "m"], {"DBSYNTH_SOURCE": "s", "DBSYNTH_TARGET": "t"}, ["s", "m"]),
    ],
)
def test_the_environment_supplies_missing_databases(run, arguments, environment, expected):
    assert echoed(run(echo, *arguments, "--json", **environment))[0] == expected


@pytest.mark.parametrize(
    "arguments",
    [
        ["clone", "x"],
        ["clone", "", "t"],
        ["clone", "s", "t", "--rows", "1.000"],
        ["clone", "s", "t", "--tables", ""],
        ["clone", "s", "t", "postgres://me:hunter2@db.example/shop"],
        ["clone", "s", "t", "--seed", "postgres://me:hun@ter2@db.example/shop?password=hunter2"],
        ["postgres://me:hunter2@db.example/shop"],
    ],
)
def test_wrong_arguments_exit_2_and_show_no_password(run, arguments):
    result = run(echo, *arguments, DBSYNTH_SOURCE="s", DBSYNTH_TARGET="t")
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: ") and "ter2" not in result.output


def test_an_unexpected_error_shows_its_text_only_on_request(run):
    def crash(*_, **__):
        raise KeyError("a source " + "value")

    result = run(crash, "clone", "s", "t", "--json")
    assert result.exit_code == json.loads(result.stdout)["exit_code"] == 1
    assert "KeyError at dbsynth/cli.py:" in result.stderr and "a source value" not in result.output
    assert "a source value" in run(crash, "clone", "s", "t", "--traceback").stderr


def test_sigterm_unwinds_like_ctrl_c(run):
    unwound = []

    def terminated(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            unwound.append(True)

    result = run(terminated, "clone", "s", "t")
    assert (result.exit_code, unwound) == (130, [True])
    assert "stopped before the end" in result.stderr


def busy(*_, progress, **__):
    with progress.stage("load", 2000) as advance:
        advance(1500)
        advance(500)
    progress.note(ODD_NAME)
    return Summary(
        {ODD_NAME: 2000}, [ODD_NAME], {ODD_NAME: [ODD_NAME]}, {ODD_NAME: 3}, [], "s3cret", [ODD_NAME]
    )


def test_names_stay_text(run):
    def refuse(*_, **__):
        raise DbsynthError(ODD_NAME)

    shown = r"[bold]a[/red]\x1b[2J:smile:\u202e"
    assert run(busy, "clone", "s", "t").output.count(shown) == 6
    assert run(refuse, "clone", "s", "t").stderr == f"Error: {shown}\n"


def test_a_log_gets_plain_lines_with_the_time_left(run, monkeypatch):
    monkeypatch.setattr(terminal, "LOG_SECONDS", 0)
    result = run(busy, "clone", "s", "t")
    assert "load: 1,500 of 2,000 rows, 0:00:0" in result.stderr
    assert "Wrote 2,000 rows in 1 table" in result.stdout and "\x1b" not in result.output


def test_the_first_few_rows_give_no_time_left(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "LOG_SECONDS", 0)
    with terminal.Terminal() as shown, shown.stage("train", 20_000) as advance:
        advance(50)
    assert "train: 50 of 20,000 rows\n" in capsys.readouterr().err


def test_a_terminal_gets_bars(monkeypatch):
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, width=100, _environ={})
    monkeypatch.setattr(terminal, "_console", lambda stderr: console)
    with terminal.Terminal() as shown:
        busy(progress=shown)
    assert "━" in screen.getvalue() and "2,000 rows" in screen.getvalue()


def test_quiet_prints_only_the_login(run):
    lines = run(busy, "clone", "s", "t", "--quiet").output.splitlines()
    assert len(lines) == 2 and lines[0] == "Password for every account: s3cret"

"""The command line. Each command calls the function of the same name, and prints what it returns."""

from __future__ import annotations

import atexit
import gc
import io
import json
import sys
import traceback
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NoReturn

import click

from dbsynth import commands, exits
from dbsynth import options as accepted
from dbsynth.cli_options import options, places

if TYPE_CHECKING:
    from dbsynth.terminal import Terminal


def _collect_less() -> None:
    """Searching the libraries for garbage, as they load and at exit, takes a fifth of a small run."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, args: Sequence[str] | None = None, prog_name: str | None = None, **extra: Any) -> NoReturn:  # type: ignore[override]
        """Run a command under the one error handler."""
        if args is None:
            _collect_less()
        for stream in sys.stdout, sys.stderr:
            # A name that the terminal's encoding lacks must not fail a run that has finished.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        # Known before parsing, since a mistake in the other options must be told as JSON too.
        flags = {"json": "--json" in (sys.argv[1:] if args is None else args)}
        try:
            with exits.terminate_as_interrupt():
                code = super().main(args, prog_name, **{**extra, "standalone_mode": False, "obj": flags})
        except (Exception, KeyboardInterrupt) as error:
            message, code = exits.describe(error)
            if flags.get("traceback"):
                traceback.print_exception(error)
            if flags.get("json"):
                click.echo(json.dumps({"error": message, "exit_code": code}))
            click.echo(f"Error: {message}", err=True)
        sys.exit(code or 0)


def _terminal() -> Terminal:
    from dbsynth.terminal import Terminal

    context = click.get_current_context()
    return context.with_resource(Terminal(quiet=context.obj["quiet"], as_json=context.obj["json"]))


@click.group(
    cls=Program,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExit codes:\n" + "\n".join(f"{code:>5}  {text}" for code, text in exits.EXIT_CODES.items()),
)
@click.version_option(package_name="dbsynth", message="dbsynth %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Clone a database with synthetic rows: the same schema and statistics, and no one's data.

    SOURCE and TARGET are URLs (postgres://, mysql://, mariadb://, sqlite:///) or the path of a SQLite
    file. Either can be left out when DBSYNTH_SOURCE or DBSYNTH_TARGET holds it.

    \b
    Examples:
      dbsynth demo
      dbsynth clone postgres://reader@db.example/shop postgres://localhost/staging
    """
    if not context.invoked_subcommand:
        click.echo(context.get_help())


@main.command(short_help="Learn a database, and build a synthetic copy of it.")
@places("source", "target")
@options(accepted.CloneOptions)
def clone(where: tuple[str, str], **settings: Any) -> None:
    """Learn SOURCE, and build a synthetic copy of it in TARGET.

    SOURCE is only read. TARGET must be empty, unless you pass --replace or --data-only.

    \b
    Examples:
      dbsynth clone postgres://reader@db.example/shop postgres://localhost/staging
      dbsynth clone dbsynth-demo/shop.sqlite small.sqlite --scale 0.1 --seed 1
    """
    terminal = _terminal()
    terminal.summary(commands.clone(*where, progress=terminal, **settings), "Wrote")


@main.command(short_help="Learn a database, and save a model file to hand out.")
@places("source", "model")
@options(accepted.FitOptions)
def fit(where: tuple[str, str], **settings: Any) -> None:
    """Learn SOURCE, and save what was learned in the file MODEL.

    This is the first half of clone. The file follows the same privacy rules as a clone.

    \b
    Example:
      dbsynth fit dbsynth-demo/shop.sqlite shop.dbsynth
    """
    terminal = _terminal()
    terminal.summary(commands.fit(*where, progress=terminal, **settings), "Learned from")


@main.command(short_help="Build a synthetic database from a model file.")
@places("model", "target")
@options(accepted.SampleOptions)
def sample(where: tuple[str, str], **settings: Any) -> None:
    """Build a synthetic database in TARGET from the file MODEL.

    This is the second half of clone, and needs no access to the source. The model holds the schema's
    SQL, which runs in TARGET, so take models only from people you trust. Tables that --schema, --tables
    or --exclude leave out are created, and stay empty.

    \b
    Example:
      dbsynth sample shop.dbsynth dev.sqlite --scale 0.5 --rows customers=200
    """
    terminal = _terminal()
    terminal.summary(commands.sample(*where, progress=terminal, **settings), "Wrote")


@main.command(short_help="Fill an existing schema when there is no data to learn from.")
@places("target")
@options(accepted.SeedOptions)
def seed(where: tuple[str], **settings: Any) -> None:
    """Fill the empty tables of TARGET, going by names, types, defaults and constraints.

    Tables that already hold rows are left alone, and serve as parents. --rows defaults to 100.

    \b
    Example:
      dbsynth seed postgres://localhost/app_dev --rows 500 --rows users=20
    """
    terminal = _terminal()
    terminal.summary(commands.seed(*where, progress=terminal, **settings), "Wrote")


@main.command(short_help="Show what would happen to each table and column, and why.")
@places("source")
@click.option(
    "--write",
    is_flag=False,
    flag_value="dbsynth.toml",
    metavar="[FILE]",
    help="Also save the plan as a commented config, in a new file. Default: dbsynth.toml.",
)
@options(accepted.PlanOptions)
def plan(where: tuple[str], write: str | None, **settings: Any) -> None:
    """Show what clone would do with each table and column of SOURCE, and why.

    \b
    Example:
      dbsynth plan dbsynth-demo/shop.sqlite --write shop.toml
    """
    terminal = _terminal()
    from dbsynth.terminal import plan_view

    explanation = commands.plan(*where, write=write, progress=terminal, **settings)
    terminal.result(asdict(explanation), plan_view(explanation), written=write)


@main.command(short_help="Measure a clone's integrity, fidelity and privacy.")
@places("source", "target")
@click.option("--html", metavar="FILE", help="Also write the full report, as one page that works offline.")
@click.option("--no-attack", is_flag=True, help="Leave out the membership attack, which fits a second model.")
@options(accepted.ReportOptions)
def report(where: tuple[str, str], html: str | None, no_attack: bool, **settings: Any) -> int:
    """Compare the clone in TARGET with SOURCE: integrity, fidelity and privacy.

    Both are only read. Pass the options that the clone was made with. The exit code is 7 after an
    integrity fault or a leak, so that the report can gate a pipeline.

    \b
    Example:
      dbsynth report dbsynth-demo/shop.sqlite dbsynth-demo/synthetic.sqlite --html report.html
    """
    terminal = _terminal()
    findings = commands.report(*where, html=html, attack=not no_attack, progress=terminal, **settings)
    terminal.result(findings.as_dict(), findings.terminal(), written=html)
    return 0 if findings.passed else exits.REPORT_FAILED


@main.command(short_help="Try it all on a built-in shop database.")
@click.argument("folder", default=commands.DEMO_FOLDER)
@options(accepted.DemoOptions)
def demo(folder: str, **settings: Any) -> int:
    """Clone a built-in SQLite shop, show real and synthetic rows side by side, and write a report.

    The two databases and the report go in FOLDER, which defaults to ./dbsynth-demo.

    \b
    Example:
      dbsynth demo --seed 1
    """
    terminal = _terminal()
    from dbsynth.terminal import demo_view

    run = commands.demo(folder, progress=terminal, **settings)
    files = {"source": str(run.source), "target": str(run.target), "html": str(run.html)}
    data = {**files, "summary": asdict(run.summary), "report": run.report.as_dict()}
    terminal.result(data, demo_view(run), written=run.html)
    return 0 if run.report.passed else exits.REPORT_FAILED

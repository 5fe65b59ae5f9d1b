"""Times every command, stage by stage, beside a plain copy of the same database in the same run.

    python -m benchmarks.speed --postgres URL --mysql URL
    python -m benchmarks.speed --engines sqlite --inputs large --commands clone --through cli
    python -m benchmarks.speed --postgres URL --source postgresql://localhost/tpch --commands clone

The plain copy is `pg_dump | psql`, `mysqldump | mysql` or `.dump | sqlite3`, so those programs must be on
PATH. Scratch databases are made on the servers given, and dropped. A --source is only read.

Prints a Markdown table. Times are seconds, from the start of a new process. "x copy" is the ratio to the
plain copy. CPU and memory are the client's, never the server's. Memory is the peak of all its processes
together, without mapped files such as the spool, and is read from Linux's /proc twenty times a second.
The command line reports its stages to a tenth of a second.
"""

import argparse
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engines import Database, scratch
from benchmarks.inputs import INPUTS, build_sql
from benchmarks.measure import DBSYNTH, Failed, Program, Usage, measure, print_heading, print_row

ENGINES = ("sqlite", "postgres", "mysql", "mariadb")
COMMANDS = ("clone", "fit", "sample", "plan", "report", "seed", "demo")
ROUTES = ("cli", "api")
STAGES = ("reflect", "read", "plan", "train", "generate", "load", "index", "verify")
STAGE_LINE = re.compile(r"^(\w+): .* in ([\d.]+) s$", re.MULTILINE)


def run(
    command: str, route: str, places: list[str], args: argparse.Namespace
) -> tuple[Usage, dict[str, float]]:
    options = {"seed": 1} | ({"jobs": args.jobs} if args.jobs and command not in ("plan", "report") else {})
    if route == "api":
        usage = measure(
            Program([sys.executable, "-m", "benchmarks.call", command, json.dumps(options), *places])
        )
        return usage, json.loads(usage.output)
    usage = measure(Program([*DBSYNTH, command, *places, *(f"--{k}={v}" for k, v in options.items())]))
    stages: dict[str, float] = defaultdict(float)
    for name, seconds in STAGE_LINE.findall(usage.log):
        stages[name] += float(seconds)
    return usage, stages


@contextmanager
def prepared(command: str, source: Database, server: str | None, folder: Path) -> Iterator[list[str]]:
    """A command's arguments, with whatever it needs made beforehand and untimed."""
    model = folder / "model.dbsynth"
    with scratch(server) as target:
        if command == "sample" and not model.exists():
            measure(Program([*DBSYNTH, "fit", source.url, model]))
        elif command == "report":
            measure(Program([*DBSYNTH, "clone", source.url, target.url]))
        elif command == "seed":
            source.copy_to(target, rows=False)
        yield {
            "clone": [source.url, target.url],
            "fit": [source.url, str(model)],
            "sample": [str(model), target.url],
            "plan": [source.url],
            "report": [source.url, target.url],
            "seed": [target.url],
        }[command]


def show(labels: list[str], usage: Usage, stages: dict[str, float], copy: Usage | None) -> None:
    ratio = usage.wall / copy.wall if copy else None
    memory_ratio = f"{usage.megabytes / copy.megabytes:.0f}" if copy and copy.megabytes >= 1 else None
    others = ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages.items() if name not in STAGES)
    memory = round(usage.megabytes) or None
    print_row([*labels, usage.wall, ratio, usage.cpu, memory, memory_ratio, *map(stages.get, STAGES), others])


def measure_source(labels: list[str], source: Database, server: str | None, args: argparse.Namespace) -> int:
    """Returns the number of commands that failed."""
    with scratch(server) as target:
        copy = source.copy_to(target)
    show([*labels, "plain copy", ""], copy, {}, copy)
    failures = 0
    with TemporaryDirectory() as folder:
        for command in (command for command in args.commands if command != "demo"):
            for route in args.through:
                try:
                    with prepared(command, source, server, Path(folder)) as places:
                        show([*labels, command, route], *run(command, route, places, args), copy)
                except Failed as failure:
                    failures += 1
                    print_row([*labels, command, route, failure])
    return failures


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for engine in ENGINES[1:]:
        variable = f"DBSYNTH_TEST_{engine.upper()}"
        parser.add_argument(
            f"--{engine}", metavar="URL", default=os.getenv(variable), help=f"default: ${variable}"
        )
    parser.add_argument("--engines", nargs="+", choices=ENGINES, help="default: each that has a server")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--source", metavar="URL", help="measure this database instead of the inputs")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--through", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--size", type=float, default=1.0, help="multiplies the inputs' rows, or tables")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    args.sqlite = None
    if args.source:
        args.engines = args.engines[:1] if args.engines else [Database(args.source).engine]
    args.engines = args.engines or [e for e in ENGINES if e == "sqlite" or getattr(args, e)]
    for engine in args.engines:
        if engine != "sqlite" and not getattr(args, engine):
            parser.error(f"pass --{engine} URL: a server on which scratch databases can be made")
    return args


def main() -> int:
    args, failures = parse_arguments(), 0
    # The first run compiles numba's kernels, which later ones find cached.
    with scratch(None) as source, scratch(None) as target:
        source.run(build_sql("tiny", "sqlite", 1))
        measure(Program([*DBSYNTH, "clone", source.url, target.url]))
    measures = ("Wall", "x copy", "CPU", "Peak MB", "x copy")
    print_heading("Engine", "Input", "Command", "Through", *measures, *STAGES, "Other stages")
    for engine in args.engines:
        server = getattr(args, engine)
        for name in ["given"] if args.source else args.inputs:
            with ExitStack() as held:
                source = Database(args.source) if args.source else held.enter_context(scratch(server))
                if not args.source:
                    source.run(build_sql(name, source.engine, args.size))
                failures += measure_source([engine, name], source, server, args)
    for route in args.through if "demo" in args.commands and not args.source else ():
        with TemporaryDirectory() as folder:
            show(["sqlite", "shop", "demo", route], *run("demo", route, [folder], args), None)
    return bool(failures)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failed, FileNotFoundError) as error:
        sys.exit(f"Error: {error}")

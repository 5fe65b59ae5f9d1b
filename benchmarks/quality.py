"""Clones a folder of SQLite databases with each generator, and prints scores and times as Markdown.

    python -m benchmarks.quality FOLDER
    python -m benchmarks.quality FOLDER --generators tree --only rossmann walmart

The scores are those of `dbsynth report`. Times are seconds for the whole `dbsynth clone` command.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.measure import DBSYNTH, Failed, Program, Usage, measure, print_heading, print_row
from dbsynth.config import Config
from dbsynth.databases import open_source
from dbsynth.progress import Progress
from dbsynth.reporting.findings import SCORES
from dbsynth.reporting.report import fidelity

GENERATORS = {
    "rctgan-1": ("--generator=rctgan", "--ancestors=1"),
    "rctgan-2": ("--generator=rctgan", "--ancestors=2"),
    "tree": ("--generator=tree",),
}
SUFFIXES = (".sqlite", ".sqlite3", ".db")
MEASURES = (*SCORES.values(), "CPU", "Wall")


def scored(source: Path, target: Path, usage: Usage) -> list[float | None]:
    """One value for each of MEASURES."""
    with open_source(str(source)) as real, open_source(str(target)) as synthetic:
        return [*fidelity(real, synthetic, Config(), Progress()).values(), usage.cpu, usage.wall]


def clone_and_score(source: Path, *options: str) -> list[float | None]:
    with TemporaryDirectory() as folder:
        target = Path(folder, "clone.sqlite")
        return scored(source, target, measure(Program([*DBSYNTH, "clone", source, target, *options])))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--generators", nargs="+", choices=GENERATORS, default=list(GENERATORS))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="databases, without their suffix")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    found = {path.stem: path for path in sorted(args.folder.glob("*")) if path.suffix in SUFFIXES}
    missing = [name for name in args.only or () if name not in found]
    if missing or not found:
        parser.error(f"{args.folder} holds no {', '.join(missing) or 'SQLite database'}")
    options = [f"--seed={args.seed}", *[f"--jobs={args.jobs}"] * bool(args.jobs)]

    print_heading("Database", "Generator", *MEASURES)
    results: dict[str, list[list[float | None]]] = {generator: [] for generator in args.generators}
    names = args.only or list(found)
    for name in names:
        for generator, rows in results.items():
            try:
                rows.append(clone_and_score(found[name], *GENERATORS[generator], *options))
                print_row([name, generator, *rows[-1]])
            except Failed as failure:
                print_row([name, generator, failure])
    for generator, rows in results.items():
        columns = ([value for value in column if value is not None] for column in zip(*rows, strict=True))
        print_row([f"**Mean of {len(rows)}**", generator, *(fmean(c) if c else None for c in columns)])
    return any(len(rows) < len(names) for rows in results.values())


if __name__ == "__main__":
    sys.exit(main())

"""Runs SDV's HMA and MOSTLY AI on SQLite databases, and prints their scores and times beside dbsynth's.

    python -m venv /tmp/sdv && /tmp/sdv/bin/pip install "sdv>=2"
    python -m venv /tmp/mostly && /tmp/mostly/bin/pip install "mostlyai[local]"
    python -m benchmarks.peers shop.sqlite --sdv /tmp/sdv --mostly /tmp/mostly

Each tool gets one thread and its default settings; MOSTLY AI runs in local mode with its reports off. Times
are seconds for a whole process that reads, trains, samples and writes. The scores are those of `dbsynth
report`. A peer's rows go into tables without constraints, so that repeated keys still get a score.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Failed, Program, measure, print_heading, print_row
from benchmarks.quality import MEASURES, clone_and_score, scored

PEERS = {"sdv": "SDV (HMA)", "mostly": "MOSTLY AI"}
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def run_peer(peer: str, environment: Path, source: Path) -> list[float | None]:
    with TemporaryDirectory() as folder:
        target, script = Path(folder, "clone.sqlite"), Path(__file__).with_name("peer_script.py")
        return scored(
            source, target, measure(Program([environment / "bin/python", script, peer, source, target]))
        )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("databases", nargs="+", type=Path)
    for peer, title in PEERS.items():
        parser.add_argument(f"--{peer}", type=Path, metavar="VENV", help=f"an environment that holds {title}")
    args = parser.parse_args()
    environments = {peer: getattr(args, peer) for peer in PEERS if getattr(args, peer)}
    for path in (*args.databases, *(folder / "bin/python" for folder in environments.values())):
        if not path.is_file():
            parser.error(f"{path} does not exist")
    os.environ |= dict.fromkeys(THREAD_LIMITS, "1")

    print_heading("Database", "Tool", *MEASURES, "CPU, x dbsynth")
    for source in args.databases:
        ours = clone_and_score(source, "--seed=1", "--jobs=1")
        print_row([source.stem, "dbsynth", *ours, 1.0])
        for peer, environment in environments.items():
            try:
                theirs = run_peer(peer, environment, source)
                cpu = MEASURES.index("CPU")
                print_row([source.stem, PEERS[peer], *theirs, (theirs[cpu] or 0) / (ours[cpu] or 1)])
            except Failed as failure:  # a peer refuses many schemas, which is a result too
                print_row([source.stem, PEERS[peer], failure])
    return 0


if __name__ == "__main__":
    sys.exit(main())

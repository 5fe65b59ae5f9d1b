"""Runs programs and takes their time and memory."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

DBSYNTH = (sys.executable, "-m", "dbsynth")
POLL_SECONDS = 0.05


class Failed(Exception):
    pass


@dataclass(frozen=True)
class Program:
    arguments: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float  # of the programs and their descendants, and not of a database server
    megabytes: float  # the most that they held together, without mapped files; 0 where there is no /proc
    output: str
    log: str


def measure(*pipeline: Program, feed: str = "") -> Usage:
    """Run programs, each reading what the one before it writes."""
    with (
        tempfile.TemporaryFile() as script,
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        script.write(feed.encode())
        script.seek(0)
        started, processes = time.perf_counter(), list[subprocess.Popen[bytes]]()
        for program in pipeline:
            before = processes[-1].stdout if processes else None
            processes.append(
                subprocess.Popen(
                    program.arguments,
                    stdin=before or script,
                    stdout=output if program is pipeline[-1] else subprocess.PIPE,
                    stderr=log,
                    env={**os.environ, **program.environment},
                )
            )
            if before:
                before.close()
        finished, readings, cpu = threading.Event(), [0], 0.0

        ticks: dict[int, int] = {}

        def watch() -> None:
            while not finished.wait(POLL_SECONDS):
                seen = [reading for process in processes for reading in _readings(process.pid)]
                readings.append(sum(kilobytes for _, kilobytes, _ in seen))
                ticks.update((pid, used) for pid, _, used in seen)

        threading.Thread(target=watch, daemon=True).start()
        for process in processes:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            cpu += usage.ru_utime + usage.ru_stime
        wall = time.perf_counter() - started
        finished.set()
        # The system's own account leaves out a child that no one waited for.
        cpu = max(cpu, sum(list(ticks.values())) / os.sysconf("SC_CLK_TCK"))
        output.seek(0)
        log.seek(0)
        result = Usage(wall, cpu, max(readings) / 1024, output.read(), log.read())
    for program, process in zip(pipeline, processes, strict=True):
        if process.returncode:
            last = " ".join((result.log + result.output).strip().splitlines()[-3:])
            raise Failed(f"{Path(program.arguments[0]).name} exited with {process.returncode}: {last}")
    return result


def _readings(pid: int) -> Iterator[tuple[int, int, int]]:
    """A process and its descendants, each with its anonymous resident kilobytes and its clock ticks."""
    with suppress(OSError):  # it may end at any moment
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        kilobytes = sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))
        yield pid, kilobytes, int(user) + int(system)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _readings(int(child))


def print_heading(*names: str) -> None:
    print_row(names)
    print("|---" * len(names) + "|", flush=True)


def print_row(cells: Iterable[object]) -> None:
    shown = (
        "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells
    )
    print(f"| {' | '.join(cell.replace('|', '/') for cell in shown)} |", flush=True)

"""Calls one function of the Python API, and prints its stages' times as JSON. Started by `speed`."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dbsynth


class Stopwatch(dbsynth.Progress):
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str, rows: int | None = None) -> Iterator[Callable[[int], None]]:
        started = time.perf_counter()
        yield lambda done: None
        self.seconds[name] += time.perf_counter() - started


if __name__ == "__main__":
    command, options, *places = sys.argv[1:]
    stopwatch = Stopwatch()
    getattr(dbsynth, command)(*places, progress=stopwatch, **json.loads(options))
    print(json.dumps(stopwatch.seconds))

"""One way to run independent tasks: inline, on this machine's cores, or on a Ray cluster."""

import ctypes
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from dbsynth.config import Config

# Tasks in flight for each worker: one running and one waiting keeps it busy, and bounds memory.
LOOK_AHEAD = 2
# A signal that arrives just before a wait begins is not handled until that wait ends.
WAKE_SECONDS = 0.2


class Task[Outcome](Protocol):
    def result(self) -> Outcome: ...

    def cancel(self) -> object: ...


class Workers:
    """Runs each task in the calling thread. Subclasses give the same results from elsewhere."""

    jobs = 1

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(shared, item)` for each item, in order.

        `items` is pulled in the calling thread, a little ahead of the results. A task may run twice or
        on another machine, so it must not change its arguments, use the disk or call `map` itself.
        """
        return (function(shared, item) for item in items)


def in_order[Result](tasks: Iterable[Task[Result]], jobs: int) -> Iterator[Result]:
    """The results of `tasks`, each of which starts when it is pulled."""
    started: deque[Task[Result]] = deque()
    try:
        for task in tasks:
            started.append(task)
            if len(started) >= jobs * LOOK_AHEAD:
                yield started[0].result()
                started.popleft()
        while started:
            yield started[0].result()
            started.popleft()
    finally:
        for task in started:
            task.cancel()


@dataclass(frozen=True)
class LocalTask[Result]:
    future: Future[Result]

    def result(self) -> Result:
        while not self.future.done():
            wait([self.future], WAKE_SECONDS)
        return self.future.result()

    def cancel(self) -> None:
        self.future.cancel()


class Threads(Workers):
    """Threads cost no start-up and no copying, and the hot paths release the GIL."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._pool = ThreadPoolExecutor(jobs, thread_name_prefix="dbsynth")
        self._lock = threading.Lock()
        self._busy: set[int] = set()
        self._stopped = False

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        def start(item: Item) -> LocalTask[Result]:
            return LocalTask(self._pool.submit(self._run, function, shared, item))

        return in_order(map(start, items), self.jobs)

    def _run[Result](self, function: Callable[[Any, Any], Result], shared: object, item: object) -> Result:
        try:
            with self._lock:
                if self._stopped:
                    raise KeyboardInterrupt
                self._busy.add(threading.get_ident())
            return function(shared, item)
        finally:
            with self._lock:
                self._busy.discard(threading.get_ident())

    def stop(self) -> None:
        """End every task, so that none outlives the run."""
        with self._lock:
            self._stopped = True
            # Ctrl-C reaches only the main thread, and a table's training can go on for minutes.
            for thread in self._busy:
                interrupt = ctypes.py_object(KeyboardInterrupt)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), interrupt)
        self._pool.shutdown(cancel_futures=True)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A container sees every core of its host, whatever its quota. "max" means that it has none.
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


@contextmanager
def open_workers(config: Config) -> Iterator[Workers]:
    """The workers that `config.jobs` and `config.ray` ask for."""
    jobs = config.jobs or usable_cores()
    if config.ray:
        from dbsynth.ray_workers import open_cluster

        with open_cluster(config.ray, config.jobs) as cluster:
            yield cluster
    elif jobs == 1:
        yield Workers()
    else:
        threads = Threads(jobs)
        try:
            yield threads
        finally:
            threads.stop()

"""Workers on a Ray cluster. Everything a task needs travels with it, so no disk is shared."""

import logging
import os
import pickle
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from dbsynth.errors import DbsynthError, UsageError
from dbsynth.workers import Workers, in_order

# Ray reads this when it is imported.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

try:
    import ray
    from ray import cloudpickle
except ImportError:
    raise UsageError(
        'the --ray option needs Ray.\nInstall dbsynth with its extra: pip install ".[ray]".'
    ) from None

# Ray itself tries a closed port for minutes before it gives up.
CONNECT_SECONDS = 5
# A task that loses this many workers is probably what kills them.
RETRIES = 5


@dataclass(frozen=True)
class Failure:
    """An error as a result. Ray prints a raised one that is never read, with whatever values it holds."""

    error: Exception


def _run(work: bytes, item: bytes) -> bytes:
    # Ray's own serialiser would hand over read-only arrays, unlike the ones that local tasks get.
    try:
        function, shared = pickle.loads(work)
        return cloudpickle.dumps(function(shared, pickle.loads(item)))
    except Exception as error:
        return cloudpickle.dumps(Failure(error))


@dataclass(frozen=True)
class RemoteTask:
    reference: Any

    def result(self) -> Any:
        try:
            result = pickle.loads(ray.get(self.reference))
        except ray.exceptions.RayTaskError as error:
            result = Failure(error.cause)
        except ray.exceptions.RayError as error:
            raise DbsynthError(
                f"the Ray cluster could not finish a task ({type(error).__name__}).\n"
                "Check its nodes and their memory, then run the same command again."
            ) from None
        if not isinstance(result, Failure):
            return result
        if isinstance(result.error, ModuleNotFoundError):
            raise UsageError(
                f"a node of the Ray cluster lacks the module {result.error.name}.\n"
                "Install the same release of dbsynth on every node."
            )
        raise result.error

    def cancel(self) -> None:
        """Leave the task to finish, or to end when the program leaves the cluster.

        `ray.cancel` aborts this process, with no clean-up, if the task ends at that moment (Ray 2.61).
        """


class Cluster(Workers):
    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._run = ray.remote(max_retries=RETRIES)(_run)

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        work = ray.put(cloudpickle.dumps((function, shared)))
        tasks = (RemoteTask(self._run.remote(work, cloudpickle.dumps(item))) for item in items)
        return in_order(tasks, self.jobs)


@contextmanager
def open_cluster(address: str, jobs: int | None) -> Iterator[Workers]:
    """Join the cluster at `address`, or use the one that the calling program has already joined."""
    ours = not ray.is_initialized()
    if ours:
        _connect(address)
    try:
        cores = int(ray.cluster_resources().get("CPU", 0))
        if not (jobs or cores):
            raise UsageError(
                "the Ray cluster has no CPUs to run tasks on.\n"
                "Add a worker node, or pass --jobs N to wait for an autoscaler."
            )
        yield Cluster(jobs or cores)
    finally:
        if ours:
            ray.shutdown()


def _connect(address: str) -> None:
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("it needs a host and a port")
            socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
        # A worker's log could show a value in a traceback.
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise UsageError(
            f"cannot join the Ray cluster at {address}: {error}\n"
            'Pass --ray the HOST:PORT that "ray start --head" printed, or "auto" on one of its nodes.'
        ) from None
    finally:
        # Ray replaces the handler with one that exits at once.
        if on_terminate is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)

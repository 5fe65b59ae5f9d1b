import contextlib
import itertools
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import dbsynth
from dbsynth.config import Config
from dbsynth.demo_shop import create
from dbsynth.errors import ConstraintError, UsageError
from dbsynth.workers import LOOK_AHEAD, open_workers
from tests.commands.shops import contents


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
        pytest.importorskip("ray", reason="the ray extra is not installed")
        script = Path(__file__).with_name("ray_cluster.py")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, script], text=True, **pipes) as nodes:
            yield next(line.split()[1] for line in nodes.stdout if line.startswith("address"))


@pytest.fixture(params=["inline", "threads", "ray"])
def workers(request):
    address = request.getfixturevalue("cluster") if request.param == "ray" else None
    with open_workers(Config(jobs=1 if request.param == "inline" else 2, ray=address)) as opened:
        yield opened


def test_every_kind_of_worker_keeps_the_contract(workers):
    pulled = []

    def endless():
        for number in itertools.count():
            pulled.append(threading.get_ident())
            yield number

    results = workers.map(lambda shared, item: shared * item, np.arange(3), endless())
    first = list(itertools.islice(results, 6))
    assert [array.tolist() for array in first] == [[0, n, 2 * n] for n in range(6)]
    assert all(array.flags.writeable for array in first)
    assert set(pulled) == {threading.get_ident()}
    assert len(pulled) <= 6 + 2 * LOOK_AHEAD

    def refuse(_, item):
        raise ConstraintError(f"task {item}")

    with pytest.raises(ConstraintError, match=r"^task 7$"):
        list(workers.map(refuse, None, [7, 8]))


def test_results_keep_their_order_when_a_later_task_ends_first():
    def task(second_done, item):
        assert second_done.set() is None if item else second_done.wait(30)
        return item

    with open_workers(Config(jobs=2)) as workers:
        assert list(workers.map(task, threading.Event(), [0, 1])) == [0, 1]


@pytest.mark.parametrize("receiver", [threading.main_thread, threading.current_thread])
def test_ctrl_c_ends_tasks_that_would_never_end(receiver):
    """A signal that another thread takes wakes no wait, like one that comes just before the wait."""
    never, before = threading.Event(), set(threading.enumerate())

    def task(started, item):
        if started.wait() == 0:
            signal.pthread_kill(receiver().ident, signal.SIGINT)
        while not never.wait(0.01):
            pass

    # A shell starts background jobs with SIGINT ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), open_workers(Config(jobs=2)) as workers:
            list(workers.map(task, threading.Barrier(2), range(10)))
        for thread in set(threading.enumerate()) - before:
            thread.join(30)
            assert not thread.is_alive()
    finally:
        signal.signal(signal.SIGINT, handler)
        never.set()


def test_a_task_whose_worker_is_killed_runs_again(cluster, tmp_path):
    def task(mark, item):
        if item == 2 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    handler = signal.getsignal(signal.SIGTERM)
    with open_workers(Config(ray=cluster)) as workers:
        assert workers.jobs == 2
        assert signal.getsignal(signal.SIGTERM) == handler
        assert list(workers.map(task, tmp_path / "killed", range(5))) == [0, 1, 2, 3, 4]
    assert (tmp_path / "killed").exists()


GIVE_UP_OFTEN = """
import contextlib, sys
from dbsynth.config import Config
from dbsynth.workers import open_workers

def refuse(_, item):
    raise ValueError("a source value")

with open_workers(Config(ray=sys.argv[1])) as workers:
    for _ in range(150):
        with contextlib.suppress(ValueError):
            list(workers.map(refuse, None, range(4)))
    print(list(workers.map(pow, 2, range(3))))
"""


def test_tasks_that_are_given_up_neither_end_the_program_nor_print_their_errors(cluster):
    run = subprocess.run([sys.executable, "-c", GIVE_UP_OFTEN, cluster], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "[1, 2, 4]\n")
    assert "a source value" not in run.stderr


def test_one_seed_gives_the_same_rows_on_any_workers(cluster, tmp_path):
    create(tmp_path / "shop")
    for name, where in {"one": {"jobs": 1}, "two": {"jobs": 2}, "ray": {"ray": cluster}}.items():
        dbsynth.clone(tmp_path / "shop", tmp_path / name, seed=3, **where)
    assert contents(tmp_path / "one") == contents(tmp_path / "two") == contents(tmp_path / "ray")


def test_a_clone_that_loses_workers_gives_the_same_rows(cluster, tmp_path, monkeypatch):
    from dbsynth import ray_workers

    def run_or_die(work, item):
        """The first task of training, and of generating, kills its worker with the work done."""
        function, shared = pickle.loads(work)
        result = function(shared, pickle.loads(item))
        with contextlib.suppress(FileExistsError):
            (tmp_path / f"killed in {function.__module__}").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return pickle.dumps(result)

    monkeypatch.setattr(ray_workers, "_run", run_or_die)
    create(tmp_path / "shop")
    dbsynth.clone(tmp_path / "shop", tmp_path / "local", seed=3, jobs=1)
    dbsynth.clone(tmp_path / "shop", tmp_path / "ray", seed=3, ray=cluster)
    assert len(list(tmp_path.glob("killed in *"))) >= 2
    assert contents(tmp_path / "ray") == contents(tmp_path / "local")


def test_a_cluster_that_is_not_there_is_named(cluster):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in f"127.0.0.1:{closed.getsockname()[1]}", "no-port":
            with (
                pytest.raises(UsageError, match="cannot join the Ray cluster"),
                open_workers(Config(ray=address)),
            ):
                pass


def test_missing_ray_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "dbsynth.ray_workers", raising=False)
    with pytest.raises(UsageError, match=r"\[ray\]"), open_workers(Config(ray="auto")):
        pass

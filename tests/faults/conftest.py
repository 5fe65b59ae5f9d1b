"""Commands in processes of their own, forked from a warm one so that each takes a moment."""

import itertools
import multiprocessing
import os
from dataclasses import dataclass
from multiprocessing.connection import wait

import pytest

from tests.databases.scratch import Scratch
from tests.faults.proxy import Proxy
from tests.faults.shop import ROWS, SECRET, SIZES, objects, schema, sizes, state

PATIENCE = 60  # seconds; the first run may have to compile
MODES = ("empty", "replace", "data-only")
SERVERS = ("postgres", "mysql")


def start(*arguments, **faults):
    from tests.faults import child

    child.run(*arguments, **faults)


class Command:
    def __init__(self, folder, arguments, **faults):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.faults.child", __name__])
        folder.mkdir()
        self.folder, (self.pipe, theirs) = folder, context.Pipe()
        self.process = context.Process(
            target=start, args=(list(map(str, arguments)), folder, theirs), kwargs=faults
        )
        self.process.start()
        if faults.get("pause"):
            assert wait([self.pipe, self.process.sentinel], PATIENCE) == [self.pipe], self.stderr
            self.pipe.recv()

    stdout = property(lambda self: (self.folder / "stdout").read_text())
    stderr = property(lambda self: (self.folder / "stderr").read_text())

    def resume(self):
        self.pipe.send(None)
        return self

    def signal(self, number):
        os.kill(self.process.pid, number)
        return self

    def ends(self, code=0, saying=""):
        """Wait for the exit code. A failure must be one message, and nothing may be left in TMPDIR."""
        self.process.join(PATIENCE)
        assert self.process.exitcode == code, self.stderr
        assert saying in self.stderr
        assert self.stderr.count("Error: ") == (code > 0), self.stderr
        assert "Traceback" not in self.stderr, self.stderr
        assert SECRET not in self.stdout + self.stderr
        assert sorted(path.name for path in self.folder.iterdir()) == ["stderr", "stdout"]
        return self


@dataclass
class Refresh:
    """A clone from a shop, with what both databases held at first."""

    source: Scratch
    target: Scratch
    options: list[str]

    def __post_init__(self):
        self.real, self.before = state(self.source), state(self.target)

    def command(self, source=None, target=None):
        return ["clone", source or self.source.url, target or self.target.url, *self.options]

    def check_unharmed(self):
        assert state(self.source) == self.real
        # MySQL cannot roll back DDL.
        if self.target.engine != "mysql" or ("table", "dbsynth_unfinished") not in objects(self.target):
            assert state(self.target) == self.before

    def check_done(self):
        assert objects(self.target) == list(self.real)
        assert sizes(self.target) == SIZES
        assert state(self.source) == self.real
        if self.target.engine == "sqlite":
            folder, name = os.path.split(self.target.url)
            assert [file for file in os.listdir(folder) if file.startswith(name)] == [name]


@pytest.fixture(params=["sqlite", *SERVERS])
def engine(request):
    return request.param


@pytest.fixture
def dbsynth(tmp_path):
    """`dbsynth(*arguments, **faults)` starts a command. The faults are those of `child.run`."""
    if os.name == "nt":
        pytest.skip("these tests need fork and POSIX signals")
    started, numbers = [], itertools.count()

    def run(*arguments, **faults):
        started.append(Command(tmp_path / f"run{next(numbers)}", arguments, **faults))
        return started[-1]

    yield run
    for command in started:
        command.process.kill()


@pytest.fixture
def refresh(new_database):
    def make(engine, mode="empty"):
        held = {
            "empty": "",
            "replace": f"{schema(engine)} INSERT INTO customers VALUES (7, 'yesterday');",
            "data-only": schema(engine),
        }
        source, target = new_database(engine, schema(engine) + ROWS), new_database(engine, held[mode])
        options = {"empty": [], "replace": ["--replace", target.name], "data-only": ["--data-only"]}
        return Refresh(source, target, options[mode])

    return make


@pytest.fixture
def proxy():
    made = []
    yield lambda database: made.append(Proxy(database.url)) or made[-1]
    for each in made:
        each.close()

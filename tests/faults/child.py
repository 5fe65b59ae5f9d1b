"""The process that runs one command. Importing this module warms up what every command needs."""

import os
import resource
import signal
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import dbsynth
from dbsynth import cli
from dbsynth.databases import mysql, postgres, translation  # noqa: F401
from dbsynth.databases.postgres import pg_dump
from dbsynth.synthesis import spool
from dbsynth.terminal import Terminal
from tests.faults.shop import ROWS, schema


def run(arguments, folder, parent, pause=None, file_bytes=None, spill=False, without_pg_dump=False):
    """The real command line, which waits for `parent` on reaching the stage `pause`.

    A stage that counts rows waits after its first ones, so that there is work to undo.
    """
    os.chdir(folder)
    tempfile.tempdir = str(folder)
    for number, name in (1, "stdout"), (2, "stderr"):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT), number)
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    if file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    if spill:
        spool.IN_MEMORY_BYTES = 0
    if without_pg_dump:
        os.environ["PATH"], pg_dump.INSTALL_FOLDERS = str(folder), ()
    pending, usual = {pause}, Terminal.stage

    def wait(name):
        if name in pending:
            pending.clear()
            parent.send(name)
            parent.recv()

    @contextmanager
    def stage(terminal, name, rows=None):
        with usual(terminal, name, rows) as advance:
            if not rows or name == "read":  # a small source is read whole before it counts any
                wait(name)
            yield lambda done: (advance(done), done and wait(name))
            wait(name)

    Terminal.stage = stage
    try:
        cli.main(arguments, "dbsynth")
    finally:
        with suppress(OSError):
            sys.stdout.flush()


with tempfile.TemporaryDirectory() as scratch:
    with closing(sqlite3.connect(Path(scratch, "shop"))) as connection:
        connection.executescript(schema("sqlite") + ROWS)
    dbsynth.clone(Path(scratch, "shop"), Path(scratch, "clone"), jobs=1, config={})

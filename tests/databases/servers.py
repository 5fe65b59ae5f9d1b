"""Throwaway database servers on loopback, started on first use and removed when the tests end."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import psycopg2
import pymysql

START_SECONDS = 120
running = ExitStack()


@cache
def server_url(engine):
    """The server named in DBSYNTH_TEST_<ENGINE>, or else a new one, or None if it is not installed."""
    return os.environ.get(f"DBSYNTH_TEST_{engine.upper()}") or STARTERS[engine]()


def _programs(name):
    """Every program of this name: on PATH, then where Debian keeps its servers."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = (shutil.which(name, path=folder) for folder in [*os.get_exec_path(), "/usr/sbin", *debian])
    return [Path(program) for program in found if program]


class Server:
    def __init__(self):
        # Not pytest's tmp_path, which only its owner may enter: the servers refuse to run as root.
        self.folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="dbsynth-test-")))
        self.data, self.log = self.folder / "data", self.folder / "log"
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def _spawn(self, command):
        with self.log.open("a") as log:
            return subprocess.Popen(command, user=self.user, cwd=self.folder, stdout=log, stderr=log)

    def _failure(self, command):
        return RuntimeError(f"{command[0]} failed:\n{self.log.read_text()[-2000:]}")

    def initialise(self, *command):
        if self._spawn(command).wait():
            raise self._failure(command)

    def start(self, *command, connect, stop):
        process = self._spawn(command)
        running.callback(process.wait)
        running.callback(process.send_signal, stop)
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            try:
                return connect().close()
            except psycopg2.OperationalError, pymysql.OperationalError:
                time.sleep(0.1)
        raise self._failure(command)


def _postgres():
    if not (found := _programs("initdb")):
        return None
    programs, server = found[0].resolve().parent, Server()
    url = f"postgresql://postgres@127.0.0.1:{server.port}/postgres"
    options = ["--no-sync", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
    server.initialise(programs / "initdb", *options, server.data)
    server.start(
        programs / "postgres",
        f"-D{server.data}",
        f"--port={server.port}",
        "--listen_addresses=127.0.0.1",
        f"--unix_socket_directories={server.folder}",
        "--fsync=off",
        "--max_locks_per_transaction=1024",
        connect=lambda: psycopg2.connect(url),
        stop=signal.SIGQUIT,
    )
    return url


def _mysql():
    # MariaDB installs a mysqld too.
    found = [
        program
        for program in _programs("mysqld")
        if b"MariaDB" not in subprocess.check_output([program, "-V"])
    ]
    if not found:
        return None
    server = Server()
    server.initialise(found[0], "--no-defaults", "--initialize-insecure", f"--datadir={server.data}")
    return _start_mysql(server, found[0], "--mysqlx=OFF")


def _mariadb():
    daemons, installers = _programs("mariadbd"), _programs("mariadb-install-db")
    if not (daemons and installers):
        return None
    server = Server()
    server.initialise(
        installers[0],
        "--no-defaults",
        f"--datadir={server.data}",
        "--auth-root-authentication-method=normal",
        "--skip-test-db",
    )
    return _start_mysql(server, daemons[0], "--character-set-server=utf8mb4")


def _start_mysql(server, program, *options):
    server.start(
        program,
        "--no-defaults",
        f"--datadir={server.data}",
        f"--port={server.port}",
        "--bind-address=127.0.0.1",
        f"--socket={server.folder}/socket",
        "--skip-log-bin",
        "--innodb-flush-log-at-trx-commit=0",
        "--max-allowed-packet=256M",
        *options,
        connect=lambda: pymysql.connect(host="127.0.0.1", port=server.port, user="root"),
        stop=signal.SIGKILL,
    )
    return f"mysql://root@127.0.0.1:{server.port}"


STARTERS = {"postgres": _postgres, "mysql": _mysql, "mariadb": _mariadb}

"""Runs that are killed, interrupted, cut off or in each other's way."""

import signal
import time

import pytest

from tests.faults.conftest import MODES, PATIENCE, SERVERS
from tests.faults.shop import state

STAGES = ("reflect", "read", "plan", "train", "generate", "load", "index", "verify")


def stages(mode):
    """--replace has the most to lose. The other modes stop with part of the rows in, and with all."""
    return STAGES if mode == "replace" else ("load", "verify")


@pytest.mark.parametrize("mode", MODES)
def test_ctrl_c_and_kill_at_each_stage(dbsynth, refresh, engine, mode):
    run = refresh(engine, mode)
    for stage in stages(mode):
        dbsynth(*run.command(), pause=stage).signal(signal.SIGINT).ends(130, "Run the same command")
        run.check_unharmed()
    # Each starts from what the run before it left.
    for stage in stages(mode):
        dbsynth(*run.command(), pause=stage, spill=True).signal(signal.SIGKILL).ends(-signal.SIGKILL)
        run.check_unharmed()
    dbsynth(*run.command()).ends()
    run.check_done()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_scheduler_or_a_closed_terminal_stops_a_run_cleanly(dbsynth, refresh, number):
    run = refresh("mysql")
    dbsynth(*run.command(), pause="index").signal(number).ends(130)
    assert state(run.target) == {}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("engine", SERVERS)
def test_the_target_is_cut_off(dbsynth, refresh, proxy, engine, mode):
    run = refresh(engine, mode)
    relay = proxy(run.target)
    for stage in stages(mode)[-5:]:  # from training on
        command = dbsynth(*run.command(target=relay.url), pause=stage)
        relay.cut()
        command.resume().ends(3, "connection")
        run.check_unharmed()
    dbsynth(*run.command(target=relay.url)).ends()
    run.check_done()


@pytest.mark.parametrize("engine", SERVERS)
def test_the_source_is_cut_off(dbsynth, refresh, proxy, engine):
    run = refresh(engine, "replace")
    relay = proxy(run.source)
    for stage in "reflect", "read":
        command = dbsynth(*run.command(source=relay.url), pause=stage)
        relay.cut()
        command.resume().ends(3, "connection")
        assert state(run.target) == run.before
    # By now every row has been read.
    command = dbsynth(*run.command(source=relay.url), pause="train")
    relay.cut()
    command.resume().ends()
    run.check_done()


@pytest.mark.parametrize("engine", SERVERS)
def test_ctrl_c_ends_a_wait_for_a_server_that_has_gone_silent(dbsynth, refresh, proxy, engine):
    run = refresh(engine)
    relay = proxy(run.target)
    command = dbsynth(*run.command(target=relay.url), pause="load")
    relay.hanging = True
    command.resume()
    # MySQL goes on to undo its work through another connection, and a second Ctrl-C gives that up.
    for _ in range(2 if engine == "mysql" else 1):
        assert relay.swallowed.wait(PATIENCE)
        time.sleep(0.2)
        relay.swallowed.clear()
        command.signal(signal.SIGINT)
    command.ends(130)
    relay.cut()
    run.check_unharmed()


def test_ctrl_c_ends_a_long_statement_in_sqlite(dbsynth, refresh, tmp_path):
    run, config = refresh("sqlite", "data-only"), tmp_path / "endless.toml"
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    config.write_text(f'after_load = ["{endless}"]')
    command = dbsynth(*run.command(), "--config", config, pause="verify").resume()
    time.sleep(0.5)
    command.signal(signal.SIGINT).ends(130)
    run.check_unharmed()


def test_a_second_run_is_refused_and_the_first_goes_on(dbsynth, refresh, engine):
    run = refresh(engine, "replace")
    first = dbsynth(*run.command(), pause="load")
    dbsynth(*run.command()).ends(4, "another dbsynth run")
    first.resume().ends()
    run.check_done()

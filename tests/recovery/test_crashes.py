"""Real processes that are killed or stopped at chosen moments, and servers that restart under them."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from django.db import transaction

from dev.fleet import wait_until
from dev.mariadb import throwaway_mariadb
from dev.soak import Soak
from lightning_web.jobs.models import ImportJob, Worker
from lightning_web.jobs.services import steering
from tests.recovery.support import (
    blocking_inserts,
    ended,
    fresh,
    hold_up,
    once_before,
    report,
    spoil,
    steps_of,
)


def run_command(fleet, workload):
    (command := fleet.start_command(workload.document)).join()
    return command.exitcode, fleet.output_of(command)


def kill_command_at(fleet, workload, pattern):
    arrived, go = hold_up(workload.server, "sql", pattern)
    command = fleet.start_command(workload.document)
    assert arrived.wait(120), fleet.output_of(command)
    fleet.kill(command)
    go.set()
    return ImportJob.objects.get()


@pytest.mark.parametrize("runner", [Soak.with_workers, Soak.with_command])
def test_kills_at_random_moments_lose_and_double_nothing(fleet, make_workload, server, mode, runner):
    # A quick job may end before its moment comes. Its rows are checked all the same, and another is run.
    soak = Soak(fleet, seed=1)
    assert any(runner(soak, make_workload(server, mode), most_kills=2) for _ in range(5))


def test_a_kill_just_after_the_markers_are_dropped_imports_nothing_again(fleet, simulator, make_workload):
    workload = make_workload(simulator, "logical")
    job = kill_command_at(fleet, workload, "SHOW TABLES FROM `lightning_metadata`$")
    finished = steps_of(job, "keyless")
    assert run_command(fleet, workload)[0] == 0
    assert steps_of(job, "keyless") == finished
    workload.check()


def test_a_kill_while_the_job_is_planned_again_keeps_the_finished_tables(fleet, simulator, make_workload):
    workload = make_workload(simulator, "logical")
    workload.document["lightning"] = {"skip-checks": ["schema"], "region-concurrency": 1}
    mend = spoil(workload.path("numbered.csv"), 0)
    assert run_command(fleet, workload)[0] == 1
    mend()
    job = kill_command_at(fleet, workload, "^DELETE .* table_number")
    finished = steps_of(job, "keyless")
    assert run_command(fleet, workload)[0] == 0
    assert steps_of(job, "keyless") == finished
    workload.check()


def test_lost_replies_to_commits_double_nothing(site, simulator, make_workload):
    workload = make_workload(simulator, "logical")
    simulator.faults.once("lost_commit_reply", times=3)
    assert site.run(workload.submit()).state == "succeeded"
    assert simulator.faults.injected["lost_commit_reply"] == 3
    workload.check()


def test_a_connection_lost_outside_a_transaction_only_delays_the_job(site, simulator, make_workload):
    def hang_up():
        raise ConnectionError

    workload = make_workload(simulator, "logical")
    struck = once_before(simulator, "sql", hang_up, r"SUM\(row_count\).* table_number = 0$")
    assert site.run(workload.submit()).state == "succeeded"
    assert struck.is_set()


@contextmanager
def stuck_writing(workload):
    """Yields a function that says whether a step is in the middle of a write, where the block holds it."""
    if workload.document["tikv-importer"]["backend"] == "physical":
        arrived, go = hold_up(workload.server, "ingest")
        yield arrived.is_set
        go.set()
    else:
        workload.document["tidb"]["session-vars"] = {"idle_transaction_timeout": "2"}  # Not a whole minute.
        with blocking_inserts(workload) as is_waiting:
            yield is_waiting


def is_stopped(pid):
    """Its threads run on for a moment after the signal, which on a busy machine is enough to take a lock."""
    with suppress(FileNotFoundError, ProcessLookupError):  # One has just ended.
        return all("State:\tT" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return False


def test_a_stopped_worker_that_wakes_after_its_successor_changes_nothing(fleet, workload):
    sleeper = fleet.start_worker(threads=1)
    with stuck_writing(workload) as is_stuck:
        job = workload.submit()
        wait_until(is_stuck)
        with transaction.atomic():  # SQLite cannot take its lock back from a stopped process.
            os.kill(sleeper.pid, signal.SIGSTOP)
            wait_until(lambda: is_stopped(sleeper.pid))
    fleet.start_worker()
    wait_until(job.tables.filter(table="keyless", settled_at__isnull=False).exists)
    os.kill(sleeper.pid, signal.SIGCONT)
    assert ended(job).state == "succeeded", job.summary
    assert "A worker died or stalled" in report(job)
    sleeper.terminate()
    wait_until(lambda: not sleeper.is_alive())
    workload.check()


def test_a_job_outlasts_a_crash_of_the_target(fleet, make_workload):
    with throwaway_mariadb("--innodb-flush-log-at-trx-commit=1") as server:
        workload = make_workload(server, "logical", rows=3000)
        fleet.start_worker()
        job = workload.submit()
        wait_until(lambda: fresh(job).rows_imported)
        server.service.stop()
        assert fresh(job).is_active
        server.service.start()
        assert ended(job).state == "succeeded", job.summary
        workload.check()


def test_stopping_the_last_worker_ends_import_mode_and_the_next_goes_on(fleet, simulator, make_workload):
    workload = make_workload(simulator, "physical")
    workload.document["tikv-importer"]["store-write-bwlimit"] = 1
    worker, job = fleet.start_worker(), workload.submit()
    wait_until(job.tables.filter(has_begun_ingest=True).exists)
    assert "import mode" in simulator.leftovers()
    worker.terminate()
    worker.join()
    assert (fresh(job).state, simulator.leftovers(), Worker.objects.count()) == ("queued", {}, 0)
    steering.change_limits(job, by=None, store_write_bwlimit=0)
    fleet.start_worker()
    assert ended(job).state == "succeeded", job.summary
    workload.check()

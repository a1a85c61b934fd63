"""Heavy steps in processes of their own, as on a large host."""

import os
import pickle
import signal
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from dev.fleet import wait_until
from importer.errors import Place
from importer.kernels import process
from importer.physical.cluster.patience import FIRST_CONTACT_S
from importer.steps import processes
from importer.steps.conflicts.sift import SiftChunk
from importer.steps.events import listening
from importer.steps.physical.encode import EncodeChunk
from importer.steps.physical.engine import IngestRange
from importer.steps.scan import ScanFiles
from importer.target.connection import SqlError
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.scheduler import crew
from lightning_web.jobs.services import steering
from tests.recovery.support import Site, fresh, hold_up, once_before, spoil


@pytest.fixture
def mode():
    return "physical"


@pytest.fixture
def site(transactional_db, settings):
    settings.STEP_PROCESSES = 1
    site = Site()
    yield site
    site.worker.crew.retire(idle_s=0)
    assert not step_processes()


def step_processes(parent=None):
    tasks = Path(f"/proc/{parent or os.getpid()}/task")
    children = [int(pid) for path in tasks.glob("*/children") for pid in path.read_text().split()]
    return [pid for pid in children if is_step_process(pid)]


def is_step_process(pid):
    try:
        return b"importer.steps.relayed" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False


def hold_up_a_large_table(workload):
    """A small table is one step, which stays with the worker."""
    workload.document["mydumper"]["filter"] = [f"{workload.database}.keyless"]
    return hold_up(workload.server, "write")


def keyless(workload):
    return workload.server.query(f"SELECT n, word FROM {workload.database}.keyless ORDER BY n")


@pytest.fixture
def run_here(monkeypatch):
    """The heavy steps that this process has run for tables that are not small."""
    seen = []
    for kind in ScanFiles, SiftChunk, EncodeChunk, IngestRange:

        def run(step, context, usual=kind.run):
            if step.is_heavy(context.settings) and type(context).__name__ == "Attempt":
                seen.append(type(step))
            return usual(step, context)

        monkeypatch.setattr(kind, "run", run)
    return seen


def test_one_process_serves_every_heavy_step_and_the_tables_are_right(site, workload, run_here):
    job = site.run(workload.submit())
    assert (job.state, job.rows_read, job.rows_imported) == ("succeeded", 1810, 1810)
    workload.check()
    assert (run_here, len(step_processes())) == ([], 1)
    assert workload.server.leftovers() == {}


def test_bad_rows_and_conflicts_are_recorded(site, workload, run_here):
    spoil(workload.path("keyless.csv"), 590)
    with workload.path("numbered.csv").open("a") as file:
        file.write(f"600,{workload.rows[7][1]}\n")
    workload.document |= {"lightning": {"max-error": 1}, "conflict": {"strategy": "ignore"}}
    job = site.run(workload.submit())
    counts = {table.table: (table.rows_rejected, table.rows_lost) for table in job.tables.all()}
    assert counts == {"keyless": (1, 0), "numbered": (0, 1), "packed": (0, 0), "small": (0, 0)}
    assert (job.state, run_here) == ("succeeded_with_rejects", [])


def test_a_failure_names_its_place_as_it_does_in_a_thread(site, workload, run_here):
    spoil(workload.path("keyless.csv"), 590)
    workload.document["lightning"] = {"skip-checks": ["schema"]}
    job = site.run(workload.submit())
    assert (job.state, job.failure.kind) == ("failed", "BadValueError")
    assert run_here == []
    assert "keyless.csv, line 592, column 1 (n)" in job.failure.place


def test_a_step_whose_process_dies_runs_again(site, workload, run_here, caplog):
    workload.document["mydumper"]["filter"] = [f"{workload.database}.keyless"]
    once_before(workload.server, "write", lambda: os.kill(*step_processes(), signal.SIGKILL))
    assert site.run(workload.submit()).state == "succeeded"
    assert (keyless(workload), run_here) == (workload.rows, [IngestRange])
    assert "runs in the worker, as its process has died with the code -9" in caplog.text


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_pause_stops_a_process_and_kills_one_that_does_not_hear(is_frozen, site, workload, admin):
    arrived, go = hold_up_a_large_table(workload)
    job = workload.submit()
    with site.running(job) as beat_until:
        beat_until(arrived.is_set)
        [pid] = step_processes()
        if is_frozen:
            os.kill(pid, signal.SIGSTOP)
        steering.pause_job(job, by=admin)
    go.set()
    assert (fresh(job).state, job.has_running_steps()) == ("paused", False)
    assert step_processes() == ([] if is_frozen else [pid])
    site.worker.conclude(job.pk)
    holds = []
    workload.server.faults.before("write", lambda *_: holds.append(str(workload.server.leftovers())))
    assert (site.resume(job).state, keyless(workload)) == ("succeeded", workload.rows)
    assert holds
    assert all(job.key in held for held in holds)


def test_a_step_that_gets_no_process_runs_in_the_worker(site, workload, run_here, monkeypatch):
    monkeypatch.setattr(processes, "SEAT_PATIENCE_S", 0)
    assert site.run(workload.submit()).state == "succeeded"
    assert (EncodeChunk in run_here, step_processes()) == (True, [])


def test_an_error_keeps_all_that_it_says_on_its_way_between_processes():
    error = pickle.loads(pickle.dumps(SqlError(1213, "Deadlock found", at=Place("t.csv", 3), fix="Retry.")))
    assert (type(error), error.code, error.at, error.fix) == (SqlError, 1213, Place("t.csv", 3), "Retry.")


def test_a_new_rate_limit_calls_an_upload_back_to_the_worker(site, workload, admin, monkeypatch):
    arrived, go = hold_up_a_large_table(workload)
    usual = IngestRange.run
    monkeypatch.setattr(IngestRange, "run", lambda *arguments: go.set() or usual(*arguments))
    job = workload.submit()
    with site.running(job) as beat_until:
        beat_until(arrived.is_set)
        steering.change_limits(job, by=admin, store_write_bwlimit="1GiB")
        beat_until(go.is_set)
    assert (fresh(job).state, keyless(workload)) == ("succeeded", workload.rows)


def test_processes_end_with_a_command_that_is_killed(fleet, workload):
    arrived, go = hold_up_a_large_table(workload)
    command = fleet.start_command(workload.document, LIGHTNING_WEB_STEP_PROCESSES="2")
    wait_until(arrived.is_set)
    pids = step_processes(command.pid)
    assert pids
    fleet.kill(command)
    wait_until(lambda: not any(map(is_step_process, pids)))
    go.set()


@pytest.mark.parametrize(
    ("cores", "source_bytes", "stated", "uses_them"),
    [
        (4, 2**40, None, False),
        (5, 2**29, None, False),
        (5, 2**30, None, True),
        (5, 2**40, 0, False),
        (64, 2**40, None, False),
    ],
)
def test_only_a_large_job_on_a_large_host_gets_processes(
    cores, source_bytes, stated, uses_them, settings, monkeypatch
):
    settings.STEP_PROCESSES = stated
    monkeypatch.setattr(crew, "cpu_count", lambda: cores)
    monkeypatch.setattr(crew, "memory_bytes", lambda: 2**32 if cores < 64 else 2**31)
    assert bool(crew.Crew().runner_for(ImportJob(source_bytes=source_bytes))) == uses_them


@pytest.mark.parametrize(("quota", "count"), [("max 100000", 64), ("250000 100000", 3)])
def test_a_container_counts_the_cores_of_its_quota(quota, count, tmp_path, monkeypatch):
    (path := tmp_path / "cpu.max").write_text(f"{quota}\n")
    monkeypatch.setattr(process, "CPU_QUOTA", path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert process.cpu_count() == count


def test_a_new_process_waits_for_a_store_that_is_restarting(site, workload, run_here):
    def set_down(is_down):
        for store in workload.server.stores.values():
            store.down = is_down

    def restart():
        set_down(True)
        threading.Timer(FIRST_CONTACT_S + 1, set_down, [False]).start()

    workload.document["mydumper"]["filter"] = [f"{workload.database}.keyless"]
    with listening(SimpleNamespace(step_started=before_ingest(restart), step_ended=lambda *_: None)):
        assert site.run(workload.submit()).state == "succeeded"
    assert (keyless(workload), run_here) == (workload.rows, [])


def before_ingest(action):
    pending = [action]
    return lambda step, _: isinstance(step, IngestRange) and pending and pending.pop()()

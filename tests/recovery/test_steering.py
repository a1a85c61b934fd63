"""Pausing, cancelling, changing limits, and what is tidied up afterwards."""

import os
from datetime import timedelta

import pytest
from django.utils import timezone

from importer.errors import SettingsError, TargetError
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.timer import Timer
from lightning_web.jobs.services import steering
from tests.recovery.support import blocking_inserts, fresh, once_before, report, spoil

logical = pytest.mark.parametrize("mode", ["logical"])
physical = pytest.mark.parametrize("mode", ["physical"])


def bookkeeping(workload, job):
    locks = f"table_schema = '{workload.database}' AND table_name LIKE '%locks'"
    names = f"INSTR(table_name, '{job.key}') OR ({locks})"
    return workload.server.query(f"SELECT table_name FROM information_schema.tables WHERE {names}")


@logical
def test_a_pause_frees_a_step_that_waits_in_a_statement(site, workload, admin):
    job = workload.submit()
    with blocking_inserts(workload) as is_waiting:
        with site.running(job) as beat_until:
            beat_until(is_waiting)
            steering.pause_job(job, by=admin)
        assert (fresh(job).state, job.has_running_steps()) == ("paused", False)
    assert site.resume(job).state == "succeeded"
    workload.check()


@physical
def test_a_raised_rate_limit_reaches_the_step_that_is_running(site, workload, admin):
    workload.document["tikv-importer"]["store-write-bwlimit"] = 1
    job = workload.submit()
    with site.running(job) as beat_until:
        beat_until(job.tables.filter(has_begun_ingest=True).exists)
        steering.change_limits(job, by=admin, store_write_bwlimit="1GiB", region_concurrency=3)
    assert (fresh(job).state, job.max_running_steps) == ("succeeded", 3)
    assert "ada has set tikv-importer.store-write-bwlimit = 1GiB" in report(job)


@logical
def test_a_job_stopped_by_a_limit_goes_on_once_it_is_raised(site, workload, admin):
    spoil(workload.path("keyless.csv"), 590)
    job = site.run(workload.submit())
    with pytest.raises(SettingsError, match="store-write-bwlimit"):
        steering.change_limits(job, by=admin, store_write_bwlimit="fast")
    steering.change_limits(job, by=admin, max_error=1)
    assert (site.resume(job).state, job.rows_imported) == ("succeeded_with_rejects", 1809)


@pytest.fixture
def half_ingested(site, workload):
    """A cancelled job, and the table that it was ingesting."""
    job = workload.submit()
    once_before(workload.server, "ingest", lambda: lifecycle.cancel(job.pk, "Cancelled."))
    site.run(job)
    [table] = [table for table in job.tables.all() if table.is_half_ingested]
    return job, table


@physical
def test_a_half_ingested_table_is_half_ingested_until_it_is_emptied(simulator, half_ingested, admin):
    job, table = half_ingested
    assert simulator.pairs(*table.target)
    assert simulator.leftovers() == {}
    steering.empty_table(job, table, by=admin)
    assert not fresh(table).is_half_ingested
    assert simulator.pairs(*table.target) == []


@physical
def test_a_table_that_was_made_anew_and_filled_by_others_is_not_emptied(simulator, half_ingested, admin):
    job, table = half_ingested
    for statement in "DROP TABLE {}", "CREATE TABLE {} (a INT)", "INSERT INTO {} VALUES (1)":
        simulator.query(statement.format(table.target.sql))
    with pytest.raises(TargetError, match="not the job's"):
        steering.empty_table(job, table, by=admin)
    assert len(simulator.query(f"SELECT * FROM {table.target.sql}")) == 1


@logical
def test_an_abandoned_job_is_cancelled_tidied_and_at_last_deleted(site, workload, settings):
    def grow_old():
        ImportJob.objects.update(finished_at=timezone.now() - timedelta(days=settings.KEEP_DAYS + 1))
        for _ in range(2):
            Timer(site.worker).keep_house()

    spoil(workload.path("keyless.csv"), 590)
    workload.document["lightning"] = {"skip-checks": ["schema"]}
    job = site.run(workload.submit())
    (scratch := site.core.scratch(job.settings, job.key)).mkdir(parents=True, exist_ok=True)
    assert bookkeeping(workload, job) == [(f"_lightning_web_{job.key}",)]
    grow_old()
    assert (fresh(job).state, bookkeeping(workload, job), scratch.exists()) == ("cancelled", [], False)
    grow_old()
    assert not ImportJob.objects.exists()


def test_a_scratch_folder_that_no_job_owns_goes_once_it_is_old(site, settings):
    old, new, foreign = (settings.SCRATCH / name for name in ("job-old", "job-new", "photos"))
    for folder in old, new, foreign:
        folder.mkdir(parents=True)
    for folder in old, foreign:
        os.utime(folder, (0, 0))
    Timer(site.worker).keep_house()
    assert [folder.exists() for folder in (old, new, foreign)] == [False, True, True]

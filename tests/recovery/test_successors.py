"""What a later job's success means for an unfinished one, and for the jobs after it."""

from dataclasses import replace
from itertools import count

import pytest

from importer.config import build_settings
from importer.logical.markers import Markers
from importer.steps import duties, unfinished
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.cleanup import Tidier
from tests.imports.support import document_for, write_files
from tests.recovery.support import fresh

REPLACE = {"conflict": {"strategy": "replace"}}
SKIP = {"lightning": {"skip-checks": ["unfinished-rows"]}}
FAILING = {"t.1": "a,b\n1,1\n2,2\n", "t.2": "a,b\n3,300\n"}
OTHER = {"t": "a,b\n9,9\n"}


@pytest.fixture(autouse=True)
def tables(mariadb, database, monkeypatch):
    monkeypatch.setattr("importer.steps.scan.TINY_FILE_BYTES", 0)
    mariadb.query(f"CREATE DATABASE {database}; CREATE TABLE {database}.t (a INT, b TINYINT, c INT UNIQUE)")


@pytest.fixture
def source(mariadb, database, tmp_path):
    """Gives the settings for some files, each time in a new folder."""
    numbers = count()

    def write(files, settings=None):
        named = {f"{database}.{name}.csv": text for name, text in files.items()}
        return document_for(mariadb, write_files(tmp_path / str(next(numbers)), named), "logical", settings)

    return write


@pytest.fixture
def stored(mariadb, database):
    return lambda: [a for (a,) in mariadb.query(f"SELECT a FROM {database}.t ORDER BY a")]


def is_refused(job):
    return "holds rows of an unfinished import" in str(job.failure)


def submit(document):
    return lifecycle.create(ImportJob(), build_settings(document))


@pytest.mark.parametrize("override", [REPLACE, SKIP])
def test_a_job_is_guarded_and_resumes_after_another_has_added_to_its_table(
    site, source, stored, mariadb, database, override
):
    assert site.command(failing := source(FAILING)).state == "failed"
    assert site.command(source({"t": "a,b,c\n9,9,9\n"}, override)).state == "succeeded"
    mariadb.query(f"ALTER TABLE {database}.t MODIFY b INT")
    assert is_refused(site.command(source(FAILING)))
    assert (site.command(failing).state, stored()) == ("succeeded", [1, 2, 3, 9])


def test_cancelling_and_then_skipping_the_check_once_ends_the_refusals(site, source, stored):
    failed = site.run(submit(source(FAILING)))
    assert site.command(source(OTHER, SKIP)).state == "succeeded"
    lifecycle.cancel(failed.pk, "Cancelled.")
    site.worker.conclude(failed.pk)
    assert site.command(source({"t": "a,b,c\n8,8,8\n"}, REPLACE)).state == "succeeded"
    refused = site.command(source(OTHER))
    assert is_refused(refused) and "that import" not in str(refused.failure)
    assert site.command(source(OTHER, SKIP)).state == "succeeded"
    assert (site.command(source(OTHER)).state, stored()) == ("succeeded", [1, 2, 8, 9, 9, 9])


def test_a_user_who_may_not_delete_can_append_to_a_refilled_table(site, source, stored, mariadb, database):
    mariadb.query(f"GRANT CREATE, DROP, SELECT, INSERT ON {database}.* TO {database} IDENTIFIED BY 'pw'")
    user = {"tidb": replace(mariadb, user=database, password="pw").settings()}
    assert (site.command(source(FAILING, user)).state, stored()) == ("failed", [1, 2])
    mariadb.query(f"TRUNCATE TABLE {database}.t")
    assert [site.command(source(OTHER, user)).state for _ in range(2)] == ["succeeded"] * 2
    assert stored() == [9, 9]


def test_a_superseded_job_takes_no_rows_for_its_own_and_counts_again_once_redone(
    site, source, stored, mariadb, database
):
    mariadb.query(f"CREATE TABLE {database}.kept (a INT)")
    site.command(failing := source({"kept": "a\n1\n"} | FAILING))
    mariadb.query(f"TRUNCATE TABLE {database}.t")
    assert site.command(source({"t": "a,b\n7,7\n8,8\n9,9\n"})).state == "succeeded"
    assert "another import has filled it" in str(site.command(failing).failure)
    mariadb.query(f"TRUNCATE TABLE {database}.t")
    assert (site.command(failing).state, stored()) == ("failed", [1, 2])
    assert "unfinished import, job " in str(site.command(source(OTHER)).failure)
    ImportJob.objects.all().delete()
    assert "unfinished import, whose markers" in str(site.command(source(OTHER)).failure)


def test_nobody_is_told_to_empty_a_verified_table(site, source, mariadb, database):
    mariadb.query(f"CREATE TABLE {database}.kept (a INT)")
    site.command(source({"kept": "a\n1\n"} | FAILING))
    refusal = str(site.command(source({"kept": "a\n1\n"})).failure)
    assert "imported in full and verified by job" in refusal and "TRUNCATE" not in refusal
    assert site.command(source({"kept": "a\n2\n"}, SKIP)).state == "succeeded"


def test_a_job_that_has_only_its_success_left_to_report_stops_no_other(site, source, stored, monkeypatch):
    remove_scratch, pending, states = Tidier.remove_scratch, [source(OTHER)], []

    def import_meanwhile(tidier, job):
        if pending:
            states.append(site.command(pending.pop()).state)
        remove_scratch(tidier, job)

    monkeypatch.setattr(Tidier, "remove_scratch", import_meanwhile)
    states.append(site.command(source(OTHER)).state)
    assert (states, stored()) == (["succeeded"] * 2, [9, 9])


@pytest.fixture
def running(site, source, mariadb, database):
    """A job that has rows in the table and holds its lock. Running it finishes it."""
    job = site.run(submit(source(FAILING)))
    mariadb.query(f"ALTER TABLE {database}.t MODIFY b INT")
    lifecycle.resume(job.pk, "Resumed.")
    site.worker._start(fresh(job))
    assert fresh(job).state == JobState.RUNNING
    return job


def test_beside_a_running_job_a_check_goes_ahead_and_an_import_waits(site, source, stored, running):
    assert site.run(submit(source(OTHER, {"lightning": {"check-only": True}}))).state == "succeeded"
    waiting = site.run(submit(source(OTHER)))
    assert f"being written by job {running.pk}" in waiting.waiting_for
    assert (site.run(running).state, site.run(waiting).state) == ("succeeded", "succeeded")
    assert stored() == [1, 2, 3, 9]


def test_a_job_that_finishes_during_the_precheck_stops_no_other(site, source, stored, running, monkeypatch):
    monkeypatch.setattr(unfinished.TableLocks, "is_held", lambda *_: site.run(running).is_active)
    assert (site.command(source(OTHER)).state, stored()) == ("succeeded", [1, 2, 3, 9])


def test_markers_that_have_just_been_dropped_count_no_rows(source, database, monkeypatch):
    monkeypatch.setattr(duties, "find_markers", lambda *_: [Markers("a" * 32, database)])
    assert duties.rows_marked(build_settings(source(OTHER)), "a" * 32, [database]) == {}

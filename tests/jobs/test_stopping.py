"""Failures, pauses, cancellations and dead workers."""

from datetime import timedelta

import pytest
from django.utils import timezone

from importer.errors import BadValueError, Place, SourceError
from importer.steps.step import Interrupted, Progress
from importer.target.connection import SqlError
from importer.target.table import TableName
from lightning_web.jobs.models import ImportJob, Worker
from lightning_web.jobs.reports.timeline import table_statuses
from lightning_web.jobs.scheduler import lifecycle, recovery, setbacks
from lightning_web.jobs.scheduler.timer import Timer
from tests.jobs.fakes import Task, once, raising

BAD_VALUE = BadValueError("'x\0' is not an INT.", at=Place("t.csv", 3), fix="Mend it.")
LONG_AGO = timezone.now() - timedelta(hours=1)


class Killed(BaseException):
    """Ends a thread the way a kill does: nothing is recorded."""


def die_in(world, job):
    with pytest.raises(Killed):
        world.drain(job)
    world.calls.clear()


def test_one_failure_fails_the_job_with_place_problem_and_fix(world):
    world.plan_tables(tables=2, chunks=2)
    world.actions["load"] = raising(BAD_VALUE)
    job = world.run()
    assert world.ran == ["plan", "load:0.0"]
    assert job.error == {
        "kind": "BadValueError",
        "place": "t.csv, line 3",
        "problem": r"'x\u0000' is not an INT.",
        "fix": "Mend it.",
    }
    assert [status.state for status in table_statuses(job, job.tables.all())] == ["stopped", "waiting"]


def test_a_failure_stops_the_steps_that_run_beside_it(world):
    def slow(context, _):
        world.worker.work_on(context.job.pk)
        context.check()
        world.ran.append("went on")

    world.plan(Task(name="slow"), Task(name="bad"))
    world.actions |= {"slow": slow, "bad": raising(BAD_VALUE)}
    job = world.run()
    assert world.ran == ["plan", "slow", "bad"]
    assert not job.checkpoints.filter(state="running").exists()


@pytest.mark.parametrize(
    ("code", "failures", "attempts", "state"),
    [(9005, 3, 4, "succeeded"), (9005, 9, 4, "failed"), (1064, 9, 1, "failed")],
)
def test_a_step_that_outlasts_the_patience_still_gets_four_attempts_at_a_passing_fault(
    world, monkeypatch, code, failures, attempts, state
):
    def checksum(*_):
        if world.ran.count("checksum") <= failures:
            raise SqlError(code, "It went wrong")

    monkeypatch.setattr(setbacks, "TARGET_PATIENCE_S", 0)
    monkeypatch.setattr(setbacks, "RETRY_PAUSE_S", 0)
    world.plan(Task(name="checksum"))
    world.actions["checksum"] = checksum
    assert (world.run().state, world.ran.count("checksum")) == (state, attempts)


def test_a_crash_is_told_apart_and_its_text_stays_out_of_the_report(world):
    world.actions["plan"] = raising(KeyError("hunter2"))
    job = world.run()
    assert job.failure.kind == "Crash"
    assert "hunter2" not in job.summary + "".join(event.message for event in job.events.all())


def test_a_table_without_a_receipt_is_no_success(world):
    world.actions["plan"] = lambda context, _: context.add_tables([(TableName("shop", "t"), 10)])
    assert world.run().failure.kind == "VerificationError"


def test_a_failed_job_resumes_without_redoing_finished_steps(world):
    world.plan(Task(name="first"), Task(name="second"))
    world.actions["second"] = once(raising(BAD_VALUE))
    job = world.resume(world.run())
    assert (job.state, job.error) == ("succeeded", None)
    assert world.ran == ["plan", "first", "second", "second"]


def test_a_job_of_which_nothing_remains_starts_afresh_under_a_new_key(world):
    keys = []
    world.plan(Task(name="first"), Task(name="second"))
    world.actions |= {
        "first": lambda context, _: keys.append(context.job_key),
        "second": once(raising(BAD_VALUE)),
    }
    world.can_resume = lambda context: False
    assert world.resume(world.run()).state == "succeeded"
    assert len(set(keys)) == 2


def test_a_job_that_cannot_be_resumed_fails_with_the_reason(world):
    world.actions["plan"] = once(raising(BAD_VALUE))
    world.can_resume = raising(SourceError("The file has changed."))
    assert world.resume(world.run()).summary == "Failed: The file has changed."


def test_a_pause_reaches_a_running_step_and_its_progress_is_counted_once(world):
    world.plan_tables(tables=1, chunks=2)
    load = world.actions["load"]

    def pause(context, _):
        context.report(Progress(done_bytes=5, rows_read=1))
        lifecycle.pause(context.job.pk, "Paused.")
        world.worker.beat()
        context.check()

    world.actions["load"] = pause
    job = world.run()
    assert job.summary == "Paused at 25%, with 0 of 1 table done."
    totals = []
    world.actions |= {"load": load, "verify": lambda *_: totals.append(ImportJob.objects.get().done_bytes)}
    assert world.resume(job).state == "succeeded"
    assert totals == [20]


def test_scratch_is_kept_for_a_resume_and_removed_by_a_cancel(world):
    def spill(context, _):
        context.scratch.mkdir(parents=True)
        raise BAD_VALUE

    world.actions["plan"] = spill
    job = world.run()
    scratch = world.core.scratch(job.settings, job.key)
    Timer(world.worker).keep_house()
    assert scratch.exists()
    lifecycle.cancel(job.pk, "Cancelled.")
    Timer(world.worker).keep_house()
    assert not scratch.exists()


def test_a_file_is_discarded_only_once_its_step_is_done(world, tmp_path):
    (run := tmp_path / "run").touch()
    fail = once(raising(BAD_VALUE))
    world.actions["plan"] = lambda context, step: (context.discard(run), fail(context, step))
    job = world.run()
    assert run.exists()
    world.resume(job)
    assert not run.exists()


def test_the_timer_replaces_a_lost_message(world):
    job = world.submit()
    world.calls.clear()
    ImportJob.objects.update(called_at=LONG_AGO)
    Timer(world.worker).tick()
    assert world.drain(job).state == "succeeded"


def test_a_message_delivered_twice_runs_nothing_twice(world):
    world.plan(Task(name="load"))
    job = world.submit()
    world.calls.append(job.pk)
    world.drain(job)
    assert world.ran == ["plan", "load"]


def test_a_dead_workers_step_runs_again_once_its_lease_has_expired(world):
    world.actions["plan"] = once(raising(Killed()))
    die_in(world, job := world.submit())
    Timer(world.worker).tick()
    assert world.drain(job).state == "running"
    job.checkpoints.update(lease_ends_at=LONG_AGO)
    Timer(world.worker).tick()
    assert world.drain(job).state == "succeeded"


def test_a_step_that_kills_every_worker_fails_its_job(world):
    world.actions["plan"] = raising(Killed())
    job = world.submit()
    for _ in range(recovery.MAX_LOST_LEASES):
        die_in(world, job)
        recovery.requeue_steps_of(world.worker.name, world.calls.append)
    assert world.drain(job).failure.kind == "Crash"


@pytest.mark.parametrize("outcome", [lambda *_: None, raising(BAD_VALUE)], ids=["result", "error"])
def test_a_stalled_worker_that_wakes_after_its_successor_changes_nothing(world, outcome):
    def stall(context, step):
        context.job.checkpoints.filter(state="running").update(lease_ends_at=LONG_AGO)
        recovery.requeue_expired(world.calls.append)
        successor = context.job.checkpoints.filter(state="ready")
        successor.update(state="running", token="successor")
        with pytest.raises(Interrupted):
            context.add(Task(name="stray"))
        with pytest.raises(Interrupted):
            context.check(fresh=True)
        outcome(context, step)

    world.actions["plan"] = stall
    job = world.run()
    assert job.state == "running"
    assert list(job.checkpoints.values_list("state", "token", "result")) == [("running", "successor", "")]


def test_a_silent_job_shows_as_stalled(world):
    world.actions["plan"] = raising(Killed())
    die_in(world, job := world.submit())
    ImportJob.objects.update(heartbeat_at=LONG_AGO)
    assert world.drain(job).summary.startswith("Stalled at 0%: no worker has reported for 1 h")


def test_the_timer_measures_the_rate_and_the_time_left(world):
    world.actions["plan"] = raising(Killed())
    die_in(world, job := world.submit())
    sampled_at = timezone.now() - timedelta(seconds=1000)
    ImportJob.objects.update(table_count=3, source_bytes=4 * 10**6, done_bytes=10**6, sampled_at=sampled_at)
    Timer(world.worker).tick()
    assert world.drain(job).summary == "Importing: 0 of 3 tables done, 25%, about 50 min left."


def test_a_servers_worker_leaves_a_commands_job_alone(world):
    job = world.submit()
    ImportJob.objects.update(command_key="command", called_at=LONG_AGO)
    Timer(world.worker).tick()
    assert world.drain(job).state == "queued"
    assert world.ran == []


def test_a_pause_reaches_the_steps_whose_turn_to_renew_has_not_come(world, monkeypatch):
    def pause(context, _):
        lifecycle.pause(context.job.pk, "Paused.")
        world.worker.beat()
        context.check()
        world.ran.append("went on")

    monkeypatch.setattr("lightning_web.jobs.scheduler.worker.RENEWALS_PER_BEAT", 0)
    world.actions["plan"] = pause
    assert (world.run().state, world.ran) == ("paused", ["plan"])


def test_a_worker_with_another_key_leaves_a_job_to_the_others_or_else_fails_it(world, settings):
    job, other = world.submit(), Worker.objects.create(name="elsewhere:1", threads=1)
    settings.SECRET_KEY = "another"
    assert (world.drain(job).state, world.ran) == ("queued", [])
    assert "cannot run this job. A stored secret" in job.events.latest("id").message
    other.delete()
    world.calls.append(job.pk)
    assert "encrypted under another secret key" in world.drain(job).error["problem"]


def test_a_worker_with_another_key_neither_fails_nor_ends_a_job_that_has_started(world, settings):
    job, key = world.run(), settings.SECRET_KEY
    ImportJob.objects.update(state="running", finished_at=None)  # Its last step has just ended.
    settings.SECRET_KEY = "another"
    world.worker.work_on(job.pk)
    world.worker.conclude(job.pk)
    Timer(world.worker).tick()
    assert ImportJob.objects.get().state == "running"
    settings.SECRET_KEY = key
    Timer(world.worker).tick()
    assert ImportJob.objects.get().state == "succeeded"


@pytest.mark.parametrize("key_returns", [True, False])
def test_a_job_is_left_for_a_day_to_a_worker_that_can_find_its_scratch(world, settings, key_returns):
    world.actions["plan"] = raising(BAD_VALUE)
    job, key = world.run(), settings.SECRET_KEY
    lifecycle.cancel(job.pk, "Cancelled.")
    settings.SECRET_KEY = "another"
    Timer(world.worker).keep_house()
    assert ImportJob.objects.get().has_scratch
    if key_returns:
        settings.SECRET_KEY = key
    else:
        ImportJob.objects.update(finished_at=timezone.now() - timedelta(days=2))
    Timer(world.worker).keep_house()
    assert not ImportJob.objects.get().has_scratch

"""The cluster is in import mode while a running job holds it, and no longer."""

import pytest

from importer.errors import TargetError
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.scheduler import lifecycle, presence
from lightning_web.jobs.scheduler.timer import Timer
from tests.jobs.fakes import Task, once, raising
from tests.jobs.test_stopping import BAD_VALUE, LONG_AGO, Killed, die_in

CLUSTER_ID = 2**64 - 1


@pytest.fixture
def world(world):
    world.actions["plan"] = lambda context, _: (
        context.hold_import_mode(CLUSTER_ID),
        context.add(Task(name="ingest")),
    )
    return world


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        (lambda *_: None, "succeeded"),
        (raising(BAD_VALUE), "failed"),
        (lambda context, _: lifecycle.pause(context.job.pk, "Paused."), "paused"),
        (lambda context, _: lifecycle.cancel(context.job.pk, "Cancelled."), "cancelled"),
    ],
)
def test_import_mode_ends_with_the_job_whatever_the_end(world, ending, state):
    world.actions["ingest"] = ending
    job = world.run()
    assert (job.state, job.import_mode, world.switches) == (state, "off", [False])


def test_a_resumed_job_is_in_import_mode_before_its_steps_go_on(world):
    world.actions["ingest"] = raising(BAD_VALUE)
    job = world.run()
    world.actions["ingest"] = lambda *_: world.switches.append("ingest")
    world.resume(job)
    assert world.switches == [False, True, "ingest", False]


def test_the_timer_renews_import_mode_when_it_is_due(world):
    def ingest(*_):
        Timer(world.worker).tick()
        ImportJob.objects.update(import_mode_set_at=LONG_AGO)
        Timer(world.worker).tick()
        Timer(world.worker).tick()

    world.actions["ingest"] = ingest
    assert world.run().state == "succeeded"
    assert world.switches == [True, False]


def test_the_last_of_two_jobs_on_a_cluster_ends_import_mode(world):
    def run_another_job(*_):
        other = world.submit()
        world.worker.work_on(other.pk)
        other.refresh_from_db()
        world.switches.append((other.state, other.import_mode))

    world.actions["ingest"] = once(run_another_job)
    world.run()
    assert world.switches == [("succeeded", "shared"), False]
    assert set(ImportJob.objects.values_list("import_mode", flat=True)) == {"off"}


def test_the_timer_ends_the_import_mode_of_a_killed_command(world):
    world.actions["ingest"] = raising(Killed())
    die_in(world, job := world.submit())
    ImportJob.objects.update(command_key="killed")
    with presence.try_lock("killed"):
        Timer(world.worker).tick()
        assert world.switches == []
    Timer(world.worker).tick()
    Timer(world.worker).keep_house()
    assert (world.drain(job).state, world.switches) == ("paused", [False])


def test_import_mode_that_cannot_be_ended_is_reported_and_tried_again(world):
    world.switch = raising(TargetError("PD is unreachable."))
    job = world.run()
    assert (job.state, job.import_mode) == ("succeeded", "on")
    assert "PD is unreachable." in job.events.get(level="warning").message
    del world.switch
    Timer(world.new_worker()).keep_house()
    assert (world.drain(job).import_mode, world.switches) == ("off", [False])

"""A command's job, on real threads."""

import threading

import pytest

from lightning_web.jobs.errors import StateError
from lightning_web.jobs.scheduler.foreground import Foreground
from tests.jobs.fakes import Task, World, once, raising, settings
from tests.jobs.test_stopping import BAD_VALUE


@pytest.fixture
def world(transactional_db):
    return World()


def run(world, **sections):
    world.foreground = Foreground(settings(**sections), world.core)
    with world.foreground.open_job() as job:
        world.foreground.run(job, watch=lambda job: None)
    return job


def run_until_half_loaded(world):
    world.plan_tables(tables=1, chunks=2)
    world.actions["verify"] = once(raising(BAD_VALUE))
    return run(world)


def test_every_step_runs_once_on_several_threads(world):
    world.plan_tables(tables=20, chunks=10)
    job = run(world)
    assert (job.state, job.rows_imported) == ("succeeded", 200)
    assert len(world.ran) == len(set(world.ran)) == 221


def test_ready_steps_run_side_by_side(world):
    meeting = threading.Barrier(4, timeout=60)
    world.plan(*(Task(name=f"meet:{number}") for number in range(4)))
    world.actions["meet"] = lambda *_: meeting.wait()
    assert run(world).state == "succeeded"


def test_an_interrupt_pauses_ends_import_mode_and_the_next_run_resumes(world):
    def interrupt(context, _):
        context.hold_import_mode(7)
        world.foreground.interrupt()
        while True:
            context.check(fresh=True)

    world.plan(Task(name="load"))
    world.actions["load"] = once(interrupt)
    job = run(world)
    assert (job.state, world.switches) == ("paused", [False])
    again = run(world)
    assert (again.pk, again.state, world.ran) == (job.pk, "succeeded", ["plan", "load", "load"])


def test_a_finished_job_never_satisfies_a_new_run(world):
    assert run(world).pk != run(world).pk
    assert world.ran == ["plan", "plan"]


def test_a_second_command_is_refused_while_the_first_is_alive(world):
    with Foreground(settings(), world.core).open_job(), pytest.raises(StateError, match="right now"):
        run(world)


def test_a_killed_commands_leases_are_not_waited_out(world):
    job = run_until_half_loaded(world)
    type(job).objects.update(state="running", error=None)
    job.checkpoints.filter(state="ready").update(state="running", token="dead")
    again = run(world)
    assert (again.pk, again.state) == (job.pk, "succeeded")


def test_a_new_password_or_log_level_resumes_the_same_job(world):
    job = run_until_half_loaded(world)
    again = run(world, tidb={"password": "new"}, lightning={"level": "debug"})
    assert (again.pk, again.document()["tidb"]) == (job.pk, {"password": "new"})


def test_checkpoints_turned_off_start_afresh(world):
    job = run_until_half_loaded(world)
    assert run(world, checkpoint={"enable": False}).pk != job.pk
    job.refresh_from_db()
    assert job.state == "cancelled"

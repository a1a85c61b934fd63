"""Which step runs when."""

import random

import pytest
from django.db import connection

from importer.steps.step import NotYet, Receipt
from lightning_web.jobs.scheduler import setbacks, worker
from lightning_web.jobs.scheduler.ledger import MAX_QUEUED_CALLS, open_ledger
from tests.jobs.fakes import Eager, Note, Task


def test_a_table_is_finished_before_the_next_is_begun(world):
    world.plan_tables(tables=2, chunks=2)
    job = world.run()
    assert world.ran == ["plan", "load:0.0", "load:0.1", "verify:0", "load:1.0", "load:1.1", "verify:1"]
    assert (job.state, job.percent, job.rows_imported, job.tables_done) == ("succeeded", 100, 4, 2)
    assert job.summary.startswith("Imported 4 rows into 2 tables in ")
    assert job.tables.first().next_id == 2**64 - 1


def test_a_job_stored_by_a_later_version_is_not_run(world):
    job = world.submit()
    type(job).objects.filter(pk=job.pk).update(format_version=job.format_version + 1)
    assert "A later version" in world.drain(job).failure.problem
    assert world.ran == []


def overlap(one, other):
    if one.table is None or other.table is None:
        return True
    return one.table == other.table and (None in (one.engine, other.engine) or one.engine == other.engine)


@pytest.mark.parametrize("seed", range(25))
def test_a_step_is_ready_exactly_when_nothing_lower_overlaps_it(world, seed):
    rng = random.Random(seed)
    scopes = [(None, None), *((table, engine) for table in range(3) for engine in (None, 0, 1))]
    steps = [
        Task(name=str(number), at=rng.randrange(200, 208), table=table, engine=engine)
        for number, (table, engine) in enumerate(rng.choices(scopes, k=30))
    ]
    job = world.submit()
    with open_ledger(job.pk, world.calls.append) as ledger:
        ledger.state = "running"
        ledger.add(steps)
        unfinished, running = set(steps), {}
        while unfinished:
            while lease := ledger.claim("test", ""):
                running[Task.model_validate_json(lease.arguments)] = lease
            assert running.keys() == {
                step
                for step in unfinished
                if not any(o.at < step.at and overlap(o, step) for o in unfinished)
            }
            step = rng.choice(list(running))
            assert ledger.finish(running.pop(step), "{}")
            unfinished.remove(step)


def test_a_step_that_is_added_twice_runs_once(world):
    step = Task(name="load")
    world.actions["plan"] = lambda context, _: (context.add(step, step), context.add(step))
    world.run()
    assert world.ran == ["plan", "load"]


def test_an_eager_step_runs_early_and_waits_for_its_rank_after_not_yet(world):
    seen = []
    world.plan(Task(name="scan", table=0, at=400), Eager(name="chunk", table=0))
    world.actions["chunk"] = lambda context, _: seen.append(context.results(Note, 0))
    assert world.run().state == "succeeded"
    assert world.ran == ["plan", "chunk", "scan", "chunk"]
    assert [[note.text for note in notes] for notes in seen] == [["scan"]]


def test_not_yet_from_a_step_whose_turn_has_come_is_a_crash_and_not_a_loop(world):
    def never(*_):
        raise NotYet

    world.plan(Eager(name="chunk"))
    world.actions["chunk"] = never
    assert world.run().failure.kind == "Crash"
    assert world.ran == ["plan", "chunk"] + ["chunk"] * setbacks.MAX_IDLE_WAITS


def test_a_step_may_add_what_it_needs_and_wait_for_it(world):
    def verify(context, _):
        context.add(Task(name="survey", table=0, engine=1, at=450))
        world.ran.append([note.text for note in context.results(Note, 0, 1)])

    world.plan(Task(name="other", table=0, engine=0, at=400), Task(name="verify", table=0))
    world.actions["verify"] = verify
    assert world.run().state == "succeeded"
    assert world.ran == ["plan", "other", "verify", "survey", "verify", ["survey"]]


def test_results_include_steps_that_were_added_after_an_earlier_answer(world):
    answers = []

    def read(context, step):
        answers.append([note.text for note in context.results(Note, 0)])
        if step.at == 600:
            context.add(Task(name="late", table=0, at=700), Task(name="read:2", table=None, at=800))

    world.plan(Task(name="early", table=0), Task(name="read:1", at=600))
    world.actions["read"] = read
    world.run()
    assert answers == [["early"], ["early", "late"]]


def test_region_concurrency_limits_the_steps_that_run_at_once(world):
    running = []

    def load(context, _):
        running.append(context.job.checkpoints.filter(state="running").count())
        world.worker.work_on(context.job.pk)  # As another thread would, while this step runs.

    world.plan(*(Task(name=f"load:{number}") for number in range(6)))
    world.actions["load"] = load
    assert world.run(lightning={"region-concurrency": 2}).state == "succeeded"
    assert max(running) == 2


def test_many_ready_steps_do_not_flood_the_broker(world):
    world.plan_tables(tables=1, chunks=200)
    job = world.submit()
    world.worker.work_on(world.calls.pop())
    assert world.calls == [job.pk] * MAX_QUEUED_CALLS


def test_a_small_job_does_not_wait_for_a_large_one(world, monkeypatch):
    monkeypatch.setattr(worker, "TURN_S", 0)
    world.plan_tables(tables=1, chunks=100)
    large = world.submit()
    world.actions["load"] = lambda *_: None
    small = world.submit()
    plan_large = world.actions["plan"]
    world.actions["plan"] = lambda context, step: context.job.pk == large.pk and plan_large(context, step)
    world.drain(large)
    small.refresh_from_db()
    assert small.finished_at < large.checkpoints.get(arguments__contains="load:0.10").started_at


@pytest.mark.parametrize(
    ("few", "many"), [((1, 100), (1, 1000)), ((50, 1), (500, 1))], ids=["chunks", "tables"]
)
def test_the_cost_of_a_step_does_not_grow_with_the_job(world, few, many):
    if connection.vendor != "sqlite":
        pytest.skip("Counts the instructions of SQLite's virtual machine.")

    def instructions_per_step(tables, chunks):
        ticks = []
        world.plan_tables(tables, chunks)
        world.actions["load"] = lambda context, step: (
            context.results(Receipt),
            context.results(Receipt, step.table, 0),
        )
        connection.connection.set_progress_handler(lambda: ticks.append(None), 10)
        job = world.run()
        connection.connection.set_progress_handler(None, 0)
        assert job.state == "succeeded"
        return len(ticks) / job.checkpoints.count()

    assert instructions_per_step(*many) < 1.2 * instructions_per_step(*few)

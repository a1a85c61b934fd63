"""A small stand-in for the importer: steps that do what a test tells them, and a cluster that takes notes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from importer.config import build_settings
from importer.record import Record
from importer.steps.resume import Resumption
from importer.steps.step import Phase, Progress, Receipt, Step
from importer.target.table import TableName
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.core import Core
from lightning_web.jobs.scheduler.worker import Worker


class Note(Record):
    text: str = ""


class Task(Step[Note]):
    phase = Phase.LOAD
    result_type = Note

    name: str
    at: int = 500

    @property
    def rank(self):
        return self.at

    @property
    def label(self):
        return self.name

    def run(self, context):
        world = World.current
        world.ran.append(self.name)
        if action := world.actions.get(self.name.partition(":")[0]):
            action(context, self)
        return Note(text=self.name)


class Eager(Task):
    result_type = Record
    eager = True


class Verify(Task):
    phase = Phase.VERIFY
    result_type = Record

    def run(self, context):
        rows = len(context.results(Note, self.table))
        context.settle(
            self.table, Receipt(mode="logical", rows_read=rows, rows_imported=rows, next_id=2**64 - 1)
        )
        super().run(context)
        return Record()


@dataclass
class World:
    """The job's first step is "plan". A step named "load:3" does `actions["load"]`."""

    actions: dict[str, Callable] = field(default_factory=dict)
    ran: list[str] = field(default_factory=list)
    switches: list[bool] = field(default_factory=list)
    calls: list[int] = field(default_factory=list)
    can_resume: Callable = lambda context: True

    def __post_init__(self):
        World.current = self
        self.core = Core(
            first_step=lambda: Task(name="plan", at=100),
            step_kind={"Task": Task, "Eager": Eager, "Verify": Verify}.__getitem__,
            inspect=lambda context, tables, changed: Resumption(keeps_anything=self.can_resume(context)),
            replan=lambda names, resumption: Task(name="plan", at=100),
            scratch_need=lambda settings, result: None,
            release_holds=lambda *_: None,
            take_locks=lambda *_: ["shop"],
            renew_locks=lambda *_: True,
            release_locks=lambda *_: None,
            rows_marked=lambda *_: {},
            drop_markers=lambda *_: [],
            set_import_mode=lambda settings, importing: self.switch(importing),
            scratch_folder=lambda settings, root, key: root / f"job-{key}",
        )
        self.worker = self.new_worker()

    def switch(self, importing):
        self.switches.append(importing)

    def new_worker(self):
        return Worker(self.core, self.calls.append, threads=4)

    def plan(self, *steps):
        self.actions["plan"] = lambda context, _: context.add(*steps)

    def plan_tables(self, tables, chunks):
        """Each chunk is one row of ten bytes."""

        def plan(context, _):
            context.add_tables([(TableName("shop", f"t{table}"), 10 * chunks) for table in range(tables)])
            loads = (
                Task(name=f"load:{t}.{chunk}", table=t) for t in range(tables) for chunk in range(chunks)
            )
            context.add(*loads, *(Verify(name=f"verify:{t}", table=t, at=1100) for t in range(tables)))

        self.actions["plan"] = plan
        self.actions["load"] = lambda context, _: context.report(
            Progress(done_bytes=10, rows_read=1, rows_imported=1)
        )

    def submit(self, **sections):
        job = lifecycle.create(ImportJob(), settings(**sections))
        self.calls.append(job.pk)
        return job

    def resume(self, job):
        assert lifecycle.resume(job.pk, "Resumed.")
        self.calls.append(job.pk)
        return self.drain(job)

    def drain(self, job):
        """Answer calls, on this thread, until there are none."""
        while self.calls:
            self.worker.work_on(self.calls.pop(0))
        job.refresh_from_db()
        return job

    def run(self, **sections):
        return self.drain(self.submit(**sections))


def settings(**sections):
    return build_settings({"mydumper": {"data-source-dir": "/data"}, **sections})


def once(action):
    """An action that happens at a step's first attempt only."""
    pending = [action]
    return lambda context, step: pending and pending.pop()(context, step)


def raising(error):
    def action(*_):
        raise error

    return action

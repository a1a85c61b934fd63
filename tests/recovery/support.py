import re
import threading
from contextlib import contextmanager

from django import db

from dev.fleet import wait_until
from importer.config import build_settings
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.core import load_core
from lightning_web.jobs.scheduler.foreground import Foreground
from lightning_web.jobs.scheduler.worker import Worker


class Site:
    """The real steps and the real scheduler in this process, on one thread, so that their order is fixed."""

    def __init__(self):
        self.core = load_core(print)
        self.worker = Worker(self.core, lambda job_id: None, threads=2)

    def run(self, job):
        while job.is_active:
            self.worker.work_on(job.pk)
            if fresh(job).waiting_for:
                break
        return job

    def resume(self, job):
        assert lifecycle.resume(job.pk, "Resumed.")
        return self.run(fresh(job))

    def command(self, document):
        document = document | {"lightning": document.get("lightning", {}) | {"region-concurrency": 1}}
        foreground = Foreground(build_settings(document), self.core)
        with foreground.open_job() as job:
            foreground.run(job, watch=lambda job: None)
        return job

    @contextmanager
    def running(self, job):
        """Run the job beside the block, which may wait on a function that beats the worker's heart."""

        def run():
            self.run(type(job).objects.get(pk=job.pk))
            db.connection.close()

        def beat_until(condition):
            wait_until(lambda: self.worker.beat() or condition())

        (thread := threading.Thread(target=run, daemon=True)).start()
        yield beat_until
        beat_until(lambda: not thread.is_alive())


def fresh(job):
    job.refresh_from_db()
    return job


def ended(job):
    wait_until(lambda: not fresh(job).is_active)
    return job


def report(job):
    return "\n".join(job.events.values_list("message", flat=True))


def steps_of(job, table):
    """Steps that are made again get other ids."""
    steps = job.checkpoints.filter(table_index=job.tables.get(table=table).position)
    return set(steps.values_list("id", "finished_at"))


def spoil(path, row):
    """Returns the function that mends it."""
    text = path.read_text()
    path.write_text(text.replace(f"\n{row},", "\nbad,"))
    return lambda: path.write_text(text)


def once_before(simulator, call, action, pattern=""):
    """`pattern` is for SQL statements. The event is set once the action has run."""
    pending, struck = [action], threading.Event()

    def hook(text=""):
        if re.search(pattern, text) and pending:
            try:
                pending.pop()()
            finally:
                struck.set()

    simulator.faults.before(call, hook)
    return struck


def hold_up(simulator, call, pattern=""):
    """Block the first such call. Returns the events "it has arrived" and "let it go"."""
    arrived, go = threading.Event(), threading.Event()
    once_before(simulator, call, lambda: arrived.set() or go.wait(120), pattern)
    return arrived, go


@contextmanager
def blocking_inserts(workload):
    """Lock the table `keyless` in MariaDB. Yields a function that says whether an INSERT waits for it."""
    server, database = workload.server, workload.database
    server.query(f"CREATE DATABASE {database}; CREATE TABLE {database}.keyless (n INT, word VARCHAR(40))")
    waiting = f"SELECT 1 FROM information_schema.processlist WHERE info LIKE 'INSERT%{database}%keyless%'"
    with server.connect() as blocker:
        blocker.query(f"LOCK TABLES {database}.keyless READ")
        yield lambda: server.query(waiting)

"""What a thread does when it is called to a job: claim a step, run it, record it, and go on to the next."""

import logging
import os
import socket
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable

from django import db
from django.db.models import F
from django.utils import timezone

from importer.errors import ImporterError
from importer.scratch import remove_scratch_path
from importer.steps.events import run_step
from importer.steps.step import Interrupted, NotYet
from lightning_web.jobs import lifecycle
from lightning_web.jobs.failure import CRASH, Failure
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.models.job import ACTIVE, new_key
from lightning_web.jobs.scheduler import cleanup
from lightning_web.jobs.scheduler.attempt import Attempt
from lightning_web.jobs.scheduler.core import Core
from lightning_web.jobs.scheduler.import_mode import ImportMode
from lightning_web.jobs.scheduler.ledger import Call, Lease, Ledger, open_ledger
from lightning_web.jobs.scheduler.results import ResultCache
from lightning_web.logs import fields

TURN_S = 0.5  # How long a thread stays with one job while others wait. It always finishes its step.
MAX_IDLE_WAITS = 5
_PROGRESS = (
    "rows_rejected",
    "table_count",
    "tables_done",
    "source_bytes",
    "done_bytes",
    "rows_read",
    "rows_imported",
)

logger = logging.getLogger(__name__)


def default_thread_count() -> int:
    """More than one for each CPU, as steps also wait for the target."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(4, 2 * cpus)


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


class Worker:
    """Shared by the threads of one process. A command's worker serves only the jobs with its key."""

    def __init__(self, core: Core, call: Call, *, threads: int, command_key: str = "") -> None:
        self.core = core
        self.call = call
        self.command_key = command_key
        self.name = worker_name(os.getpid())
        self.import_mode = ImportMode(core)
        self._threads = threads
        self._cache = ResultCache()
        self._attempts: set[Attempt] = set()
        self._busy: set[int] = set()
        self._starting: dict[int, ImportJob] = {}
        self._idle_waits: Counter[int] = Counter()
        self._is_stopping = False

    @property
    def busy_threads(self) -> int:
        return len(self._busy)

    @property
    def has_idle_threads(self) -> bool:
        return self.busy_threads < self._threads

    def work_on(self, job_id: int) -> None:
        """Answer a call."""
        self._busy.add(threading.get_ident())
        try:
            job = ImportJob.objects.filter(pk=job_id, command_key=self.command_key).first()
            if job and (job.state != JobState.QUEUED or self._start_once(job)):
                self._run_steps(job)
                self.conclude(job_id)
        finally:
            self._busy.discard(threading.get_ident())

    def beat(self) -> None:
        """Renew the leases of the running steps, and tell those that must stop."""
        by_job = defaultdict(list)
        for attempt in self._attempts.copy():
            by_job[attempt.job.pk].append(attempt)
        for job_id, attempts in by_job.items():
            with open_ledger(job_id, self.call) as ledger:
                for attempt in attempts:
                    attempt.renew(ledger)
                ImportJob.objects.filter(pk=job_id).update(heartbeat_at=timezone.now())

    def stop(self) -> None:
        """Take no more steps, and ask the running ones to return."""
        self._is_stopping = True
        for attempt in self._attempts.copy():
            attempt.must_stop = True

    def can_resume(self, job: ImportJob) -> bool:
        return self.core.can_resume(self._attempt(job, None))

    def conclude(self, job_id: int) -> None:
        """If nothing of a job is left to run, restore the cluster, and only then report a success."""
        job = ImportJob.objects.get(pk=job_id)
        if job.state == JobState.RUNNING and not job.has_open_steps():
            self.import_mode.release(job)
            cleanup.remove_scratch(job, self.core)
            lifecycle.succeed(job_id)
        elif not job.is_active:
            cleanup.release_holds(job, self.core)
            cleanup.after_stop(job, self.core, self.import_mode)

    def _attempt(self, job: ImportJob, lease: Lease | None) -> Attempt:
        return Attempt(job, lease, self.core, self._cache, self.call)

    def _start_once(self, job: ImportJob) -> bool:
        """Seeing whether a job can resume may take a while, and further calls may come meanwhile."""
        if self._is_stopping or self._starting.setdefault(job.pk, job) is not job:
            return False
        try:
            self._start(job)
        finally:
            del self._starting[job.pk]
        return True

    def _start(self, job: ImportJob) -> None:
        try:
            goes_on = job.starts > 0 and (not job.has_open_steps() or self.can_resume(job))
        except db.Error:
            raise
        except Exception as error:
            self._fail(job, error)
            return
        now = timezone.now()
        with open_ledger(job.pk, self.call) as ledger:
            is_ours = ledger.state == JobState.QUEUED and ledger.starts == job.starts
            if is_ours:
                changes = {} if goes_on else self._begin_afresh(job, ledger)
                changes |= {"heartbeat_at": now, "sampled_at": now, "sampled_bytes": job.done_bytes * goes_on}
                ImportJob.objects.filter(pk=job.pk).update(
                    state=JobState.RUNNING, has_scratch=True, **changes
                )
        if is_ours and job.starts and not goes_on:
            remove_scratch_path(self.core.scratch(job.settings, job.key))
        job.refresh_from_db()
        self.import_mode.renew(job)

    def _begin_afresh(self, job: ImportJob, ledger: Ledger) -> dict[str, object]:
        if job.starts:
            lifecycle.record(job.pk, "info", "Nothing of the earlier run is on the target. Starting afresh.")
            job.checkpoints.all().delete()
            job.tables.all().delete()
        ledger.add([self.core.first_step()])
        fresh = {"key": new_key(), "starts": F("starts") + 1, "started_at": timezone.now()}
        held = job.cluster_id if job.import_mode == ImportJob.ImportMode.ON else ""
        return {**dict.fromkeys(_PROGRESS, 0), **fresh, "cluster_id": held}

    def _run_steps(self, job: ImportJob) -> None:
        with open_ledger(job.pk, self.call) as ledger:
            ledger.answer_call()
            lease = self._claim(job, ledger, give_way=False)
        turn_ends_s = time.monotonic() + TURN_S
        while lease:
            attempt = self._attempt(job, lease)
            record_outcome = self._run(attempt, lease)
            give_way = False
            if time.monotonic() > turn_ends_s:
                give_way, turn_ends_s = self._others_wait(job), time.monotonic() + TURN_S
            with open_ledger(job.pk, self.call) as ledger:
                is_done = record_outcome(ledger)
                lease = self._claim(job, ledger, give_way=give_way)
            for path in attempt.discarded if is_done else ():
                remove_scratch_path(path)

    def _claim(self, job: ImportJob, ledger: Ledger, *, give_way: bool) -> Lease | None:
        may_claim = not give_way and not self._is_stopping and ledger.starts == job.starts
        lease = ledger.claim(self.name) if may_claim else None
        if not self._is_stopping:
            ledger.call_for_help()
        return lease

    def _others_wait(self, job: ImportJob) -> bool:
        others = ImportJob.objects.filter(state__in=ACTIVE, queued_calls__gt=0).exclude(pk=job.pk)
        return others.filter(command_key=self.command_key).exists()

    def _run(self, attempt: Attempt, lease: Lease) -> Callable[[Ledger], bool | None]:
        """Run a step. What comes back records its outcome, and says whether the step is done."""
        self._attempts.add(attempt)
        attempt.must_stop = self._is_stopping
        try:
            step = self.core.step_kind(lease.kind).model_validate_json(lease.arguments)
            logger.debug("step start", extra=fields(job=attempt.job.pk, step=step.identity))
            result = run_step(step, attempt).model_dump_json()
            return lambda ledger: ledger.finish(lease, result)
        except Interrupted:
            pass
        except db.Error:
            raise  # Our own database is in trouble, not the job. The lease will run out.
        except NotYet:
            return lambda ledger: self._defer(lease, ledger)
        except Exception as error:
            self._fail(attempt.job, error, lease)
        finally:
            self._attempts.discard(attempt)
        return lambda ledger: ledger.hand_back(lease)

    def _defer(self, lease: Lease, ledger: Ledger) -> None:
        """What a step waits for may have finished just now. If that keeps happening, it never will."""
        if ledger.defer(lease) or lease.is_eager:
            return
        self._idle_waits[lease.step_id] += 1
        if self._idle_waits[lease.step_id] >= MAX_IDLE_WAITS:
            problem = f"A {lease.kind} step waits for results that no earlier step will give."
            lifecycle.fail(ledger.job_id, Failure(CRASH, "", problem, "Please report this."))
            ledger.state = JobState.FAILED

    def _fail(self, job: ImportJob, error: Exception, lease: Lease | None = None) -> None:
        if not isinstance(error, ImporterError):
            logger.error("internal error", exc_info=error, extra=fields(job=job.pk))
        with open_ledger(job.pk, self.call) as ledger:
            if not (ledger.renew(lease) if lease else ledger.state == JobState.QUEUED):
                return  # Another worker has taken over, so this error says nothing about the job.
            lifecycle.fail(job.pk, Failure.from_error(error))
        for attempt in self._attempts.copy():
            attempt.must_stop |= attempt.job.pk == job.pk

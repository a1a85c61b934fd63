"""What a thread does when it is called to a job: claim a step, run it, record it, and go on to the next."""

import logging
import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from django import db
from django.utils import timezone

from importer.errors import SettingsError
from importer.kernels.process import cpu_count
from importer.record import Record
from importer.scratch import remove_scratch_path_soon
from importer.steps.events import run_step
from importer.steps.step import Interrupted, NotYet
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.models.job import ACTIVE
from lightning_web.jobs.scheduler import disks, lifecycle, roster, setbacks, starting
from lightning_web.jobs.scheduler.attempt import Attempt
from lightning_web.jobs.scheduler.cleanup import Tidier
from lightning_web.jobs.scheduler.core import AnyStep, Core
from lightning_web.jobs.scheduler.crew import Crew
from lightning_web.jobs.scheduler.import_mode import ImportMode
from lightning_web.jobs.scheduler.ledger import LEASE, Call, Lease, Ledger, open_ledger
from lightning_web.jobs.scheduler.locks import Locks
from lightning_web.jobs.scheduler.results import ResultCache
from lightning_web.logs import fields

TURN_S = 0.5  # How long a thread stays with one job while others wait. It always finishes its step.
# A beat holds the job's lock, for which all its workers queue, so a large worker's steps take turns.
RENEWALS_PER_BEAT = 4

logger = logging.getLogger(__name__)


def default_thread_count() -> int:
    """More than one for each CPU, as steps also wait for the target."""
    return max(4, 2 * cpu_count())


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


class Worker:
    """Shared by the threads of one process. A command's worker serves only the jobs with its key."""

    def __init__(
        self, core: Core, call: Call, *, threads: int, command_key: str = "", disk: str = ""
    ) -> None:
        self.core = core
        self.call = call
        self.threads = threads
        self.command_key = command_key
        self.disk = disk
        self.name = worker_name(os.getpid())
        self.cache = ResultCache()
        self.crew = Crew()
        self.import_mode = ImportMode(core)
        self.locks = Locks(core, self.name)
        self.tidier = Tidier(core, self.import_mode, self.locks)
        self._setbacks = setbacks.Setbacks()
        self._seats = threading.Semaphore(threads)
        self._attempts: set[Attempt] = set()
        self._busy: set[int] = set()
        self._turns: dict[int, ImportJob] = {}
        self._unreadable: set[int] = set()
        self._is_stopping = False

    @property
    def busy_threads(self) -> int:
        return len(self._busy)

    @property
    def idle_threads(self) -> int:
        return 0 if self._is_stopping else max(0, self.threads - self.busy_threads)

    def work_on(self, job_id: int) -> None:
        """Answer a call."""
        with self._seats:
            self._busy.add(threading.get_ident())
            try:
                job = ImportJob.objects.filter(pk=job_id, command_key=self.command_key).first()
                if job and job.is_active and not self._can_read(job):
                    return
                if job and job.state == JobState.QUEUED and not self._is_stopping:
                    self._one_at_a_time(job, self._start)
                if job and job.state != JobState.QUEUED:
                    self._run_steps(job)
                    self.conclude(job_id)
            finally:
                self._busy.discard(threading.get_ident())

    def beat(self) -> None:
        """Renew the leases of the running steps, and tell those that must stop."""
        by_job = defaultdict(list)
        for attempt in self._attempts.copy():
            attempt.cut_off_if_deaf()
            by_job[attempt.job.pk].append(attempt)
        for job_id, attempts in by_job.items():
            with open_ledger(job_id, self.call) as ledger:
                for turn, attempt in enumerate(sorted(attempts, key=lambda attempt: attempt.renewed_at_s)):
                    if turn < RENEWALS_PER_BEAT or attempt.is_due:
                        attempt.renew(ledger)
                    else:
                        attempt.follow(ledger)
                ImportJob.objects.filter(pk=job_id).update(heartbeat_at=timezone.now())

    def stop(self) -> None:
        """Take no more steps, and ask the running ones to return."""
        self._is_stopping = True
        for attempt in self._attempts.copy():
            attempt.must_stop = True

    def stop_steps_of(self, job_id: int) -> None:
        for attempt in self._attempts.copy():
            attempt.must_stop |= attempt.job.pk == job_id

    def conclude(self, job_id: int) -> None:
        """If nothing of a job is left to run, restore the cluster, and only then report a success."""
        job = ImportJob.objects.get(pk=job_id)
        if job.state == JobState.RUNNING and not job.has_open_steps() and job.is_readable():
            self._one_at_a_time(job, self._succeed)
        elif not job.is_active:
            self.tidier.after_stop(job)

    def _can_read(self, job: ImportJob) -> bool:
        """A worker with the wrong secret key leaves a job to the others. With none, a new job fails."""
        try:
            job.document()
        except SettingsError as error:
            if not job.started_at and not roster.heard_within(LEASE).exclude(name=self.name).exists():
                setbacks.fail(job, error)
            elif job.pk not in self._unreadable:
                self._unreadable.add(job.pk)
                lifecycle.record(job.pk, "warning", f"The worker {self.name} cannot run this job. {error}")
            return False
        return True

    def _one_at_a_time(self, job: ImportJob, action: Callable[[ImportJob], None]) -> None:
        """Starting and ending a job take a while, and further calls may come meanwhile."""
        if self._turns.setdefault(job.pk, job) is job:
            try:
                action(job)
            finally:
                del self._turns[job.pk]

    def _start(self, job: ImportJob) -> None:
        try:
            starting.start(self, job)
        except db.Error:
            raise
        except Exception as error:
            with open_ledger(job.pk, self.call) as ledger:
                if ledger.state == JobState.QUEUED and ledger.revision == job.revision:
                    setbacks.fail(job, error)
                    ImportJob.objects.filter(pk=job.pk).update(tidy_at=timezone.now())
            job.refresh_from_db()

    def _succeed(self, job: ImportJob) -> None:
        self.import_mode.release(job)
        self.tidier.leave_target(job)
        self.tidier.remove_scratch(job)
        with open_ledger(job.pk, self.call) as ledger:
            if ledger.revision == job.revision:
                lifecycle.succeed(job.pk)

    def _run_steps(self, job: ImportJob) -> None:
        with open_ledger(job.pk, self.call) as ledger:
            ledger.answer_call()
            lease = self._claim(job, ledger, give_way=False)
        turn_ends_s = time.monotonic() + TURN_S
        while lease:
            attempt = Attempt(self, job, lease)
            record_outcome = self._run(attempt, lease)
            give_way = False
            if time.monotonic() > turn_ends_s:
                give_way, turn_ends_s = self._others_wait(job), time.monotonic() + TURN_S
            with open_ledger(job.pk, self.call) as ledger:
                is_done = record_outcome(ledger)
                lease = self._claim(job, ledger, give_way=give_way)
            for path in attempt.discarded if is_done else ():
                remove_scratch_path_soon(path)

    def _claim(self, job: ImportJob, ledger: Ledger, *, give_way: bool) -> Lease | None:
        if self._is_stopping:
            return None
        may_claim = not give_way and ledger.revision == job.revision
        lease = ledger.claim(self.name, self.disk) if may_claim else None
        if lease or not may_claim:  # Whatever else is ready belongs to another disk, whose workers find it.
            ledger.call_for_help()
        return lease

    def _others_wait(self, job: ImportJob) -> bool:
        if self.command_key:  # A command runs one job at a time.
            return False
        others = ImportJob.objects.filter(state__in=ACTIVE, queued_calls__gt=0, command_key="")
        return others.exclude(pk=job.pk).exists()

    def _run(self, attempt: Attempt, lease: Lease) -> Callable[[Ledger], bool | None]:
        """Run a step. What comes back records its outcome, and says whether the step is done."""
        self._attempts.add(attempt)
        attempt.must_stop = self._is_stopping
        try:
            step = self.core.step_kind(lease.kind).model_validate_json(lease.arguments)
            logger.debug("step start", extra=fields(job=attempt.job.pk, step=step.identity))
            attempt.check()
            result = run_step(step, attempt, self.crew.runner_for(attempt.job))
            text = result.model_dump_json()
            return partial(_finish, attempt, lease, result, text, step.following(result))
        except Interrupted:
            pass
        except db.Error:
            raise  # Our own database is in trouble, not the job. The lease will run out.
        except NotYet:
            return lambda ledger: self._setbacks.defer(lease, ledger)
        except Exception as error:
            self._setbacks.meet(attempt, lease, error)
        finally:
            self._attempts.discard(attempt)
        return lambda ledger: ledger.hand_back(lease)


def _finish(
    attempt: Attempt, lease: Lease, result: Record, text: str, following: Sequence[AnyStep], ledger: Ledger
) -> bool:
    if following and ledger.renew(lease):
        ledger.add(following, by=lease)
    if lease.is_plan and ledger.renew(lease):
        starting.adopt_plan(attempt, lease, ledger)
        attempt.job.refresh_from_db(fields=["revision", "source_bytes"])
        ledger.revision = attempt.job.revision
    if is_done := ledger.finish(lease, text):
        for table, receipt in attempt.receipts.items():
            ledger.settle(table, receipt)
        disks.pin(attempt, lease.scope.table_index, result)
    return is_done

"""The background threads of a process that runs steps: the heartbeat, the timer and the housekeeper."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from django import db
from django.db.models import Q
from django.utils import timezone

from importer.errors import ImporterError
from importer.steps.step import Interrupted
from lightning_web.jobs.models import Checkpoint, ImportJob, JobState, StepState
from lightning_web.jobs.models.job import ACTIVE, FINAL
from lightning_web.jobs.reports import throughput
from lightning_web.jobs.scheduler import cleanup, locks, recovery, roster
from lightning_web.jobs.scheduler.ledger import Call, open_ledger
from lightning_web.jobs.scheduler.worker import Worker

HEARTBEAT_S = 0.5
TICK_S = 1.0
SWEEP_S = 60
RATE_MEMORY_S = 20
# A call counts as lost once it has gone unanswered this long. A busy worker may simply not have come to it.
CALL_LOST_IF_IDLE = timedelta(seconds=1)
CALL_LOST_IF_BUSY = timedelta(seconds=15)

logger = logging.getLogger(__name__)


class Timer:
    """The heartbeat has a thread to itself, so that a slow cluster cannot cost a lease."""

    def __init__(self, worker: Worker, look_at: Call | None = None) -> None:
        """`look_at` sets an idle thread of this very process to a job, with no broker between."""
        self._worker = worker
        self._look_at = look_at
        self._started_at = timezone.now()
        self._swept_at_s = -math.inf
        self._stopped = threading.Event()
        self._threads = {
            name: threading.Thread(target=self._repeat, args=(duty, period_s), name=name, daemon=True)
            for name, duty, period_s in (
                ("heartbeat", self.beat, HEARTBEAT_S),
                ("timer", self.tick, TICK_S),
                ("housekeeper", self.keep_house, TICK_S),
            )
        }

    def start(self) -> None:
        for thread in self._threads.values():
            thread.start()

    def stop(self, *, patience_s: float) -> None:
        """The housekeeper is not waited for, as it may be busy with some other job's unreachable target."""
        self._stopped.set()
        for name in "heartbeat", "timer":
            self._threads[name].join(patience_s)

    def beat(self) -> None:
        worker = self._worker
        worker.beat()
        if not worker.command_key:
            roster.report(worker.name, worker.disk, worker.threads, worker.busy_threads)

    def tick(self) -> None:
        """Every duty is safe to repeat, and to run in several processes at once."""
        worker = self._worker
        if not worker.command_key:
            recovery.requeue_expired(worker.call)
        leased = set(Checkpoint.objects.filter(lease_ends_at__isnull=False).values_list("job_id", flat=True))
        for job in ImportJob.objects.filter(Q(state__in=ACTIVE) | Q(pk__in=leased)):
            if job.command_key == worker.command_key:
                self._tend(job)
            elif job.command_key:
                recovery.pause_if_abandoned(job)

    def keep_house(self) -> None:
        self._worker.crew.retire()
        is_on = Q(import_mode=ImportJob.ImportMode.ON)
        untidy = is_on | Q(state__in=FINAL, has_scratch=True) | Q(tidy_at__lte=timezone.now())
        for job_id in ImportJob.objects.filter(untidy).exclude(state__in=ACTIVE).values_list("pk", flat=True):
            self._worker.conclude(job_id)
        if time.monotonic() > self._swept_at_s + SWEEP_S:
            self._swept_at_s = time.monotonic()
            cleanup.retire_old_jobs()
            cleanup.remove_stray_scratch()

    def _tend(self, job: ImportJob) -> None:
        worker = self._worker
        self._look_for_work(job)
        self._replace_lost_calls(job)
        if job.state == JobState.RUNNING and job.is_readable():
            _sample_rate(job)
            throughput.record(job)
            if job.locked_databases is not None:
                with suppress(Interrupted, ImporterError):  # The steps find out for themselves.
                    worker.locks.require(job, within_s=locks.RENEW_AFTER_S)
            if worker.disk and timezone.now() - self._started_at > recovery.DISK_LOST_AFTER:
                recovery.leave_lost_disks(job, worker.call)
            worker.conclude(job.pk)
            worker.import_mode.renew(job)

    def _look_for_work(self, job: ImportJob) -> None:
        """A call may go to a worker with the wrong disk, and while the broker is down none arrives."""
        if self._look_at and job.is_active and (idle := self._worker.idle_threads):
            ready = job.checkpoints.filter(state=StepState.READY, disk__in=["", self._worker.disk])
            for _ in range(1 if job.state == JobState.QUEUED else ready[:idle].count()):
                self._look_at(job.pk)

    def _replace_lost_calls(self, job: ImportJob) -> None:
        silence = timezone.now() - job.called_at
        if self._worker.idle_threads:
            is_lost = silence > CALL_LOST_IF_IDLE
        else:
            is_lost = silence > CALL_LOST_IF_BUSY and not job.has_running_steps()
        if is_lost:
            with open_ledger(job.pk, self._worker.call) as ledger:
                ledger.forget_calls()
                ledger.call_for_help()

    def _repeat(self, duty: Callable[[], None], period_s: float) -> None:
        while True:
            try:
                duty()
            except Exception:
                logger.exception("a background duty failed and will be tried again")
                db.connection.close()
            if self._stopped.wait(period_s):
                db.connection.close()
                return


def _sample_rate(job: ImportJob) -> None:
    now = timezone.now()
    interval_s = (now - job.sampled_at).total_seconds()
    if interval_s < TICK_S / 2:
        return
    rate = max(0, job.done_bytes - job.sampled_bytes) / interval_s
    # The plain mean at first, and later one that forgets.
    history_s = min(RATE_MEMORY_S, job.sampled_bytes / job.rate_bytes_per_s) if job.rate_bytes_per_s else 0
    weight = interval_s / (interval_s + history_s)
    ImportJob.objects.filter(pk=job.pk, state=JobState.RUNNING, sampled_at=job.sampled_at).update(
        rate_bytes_per_s=weight * rate + (1 - weight) * job.rate_bytes_per_s,
        sampled_bytes=job.done_bytes,
        sampled_at=now,
    )

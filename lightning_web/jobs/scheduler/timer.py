"""The two background threads of a process that runs steps: the heartbeat, and the timer."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta

from django import db
from django.db.models import Q
from django.utils import timezone

from lightning_web.jobs.models import Checkpoint, ImportJob, JobState, StepState
from lightning_web.jobs.models.job import ACTIVE, FINAL
from lightning_web.jobs.scheduler import cleanup, recovery
from lightning_web.jobs.scheduler.ledger import open_ledger
from lightning_web.jobs.scheduler.worker import Worker

HEARTBEAT_S = 0.5
TICK_S = 1.0
RATE_MEMORY_S = 20
# A call counts as lost once it has gone unanswered this long. A busy worker may simply not have come to it.
CALL_LOST_IF_IDLE = timedelta(seconds=1)
CALL_LOST_IF_BUSY = timedelta(seconds=15)

logger = logging.getLogger(__name__)


class Timer:
    """The heartbeat has a thread to itself, so that a slow cluster cannot cost a lease."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._stopped = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(duty, period_s), name=name, daemon=True)
            for name, duty, period_s in (
                ("heartbeat", worker.beat, HEARTBEAT_S),
                ("timer", self.tick, TICK_S),
            )
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self, *, patience_s: float) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(patience_s)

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
        untidy = Q(import_mode=ImportJob.ImportMode.ON) | Q(state__in=FINAL, has_scratch=True)
        for job in ImportJob.objects.filter(untidy).exclude(state__in=ACTIVE):
            cleanup.after_stop(job, worker.core, worker.import_mode)

    def _tend(self, job: ImportJob) -> None:
        self._replace_lost_calls(job)
        if job.state == JobState.RUNNING:
            _sample_rate(job)
            self._worker.conclude(job.pk)
            self._worker.import_mode.renew(job)

    def _replace_lost_calls(self, job: ImportJob) -> None:
        silence = timezone.now() - job.called_at
        if self._worker.has_idle_threads:
            is_lost = silence > CALL_LOST_IF_IDLE
        else:
            is_lost = (
                silence > CALL_LOST_IF_BUSY and not job.checkpoints.filter(state=StepState.RUNNING).exists()
            )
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
                return db.connection.close()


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

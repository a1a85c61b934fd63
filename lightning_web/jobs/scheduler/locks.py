"""Keeps a running job's tables locked on the target. No step of a table runs unless this vouches for it."""

import math
import threading
import time

from django.utils import timezone

from importer.steps.step import Interrupted
from importer.target.locks import TableLockedError, unlocked_warning
from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.core import Core
from lightning_web.jobs.scheduler.ledger import LEASE

DURATION_S = math.ceil(1.5 * LEASE.total_seconds())
RENEW_AFTER_S = DURATION_S / 6
DOUBT_AFTER_S = DURATION_S * 2 / 3


class _Hold:
    def __init__(self, revision: int) -> None:
        self.revision = revision
        self.confirmed_at_s = -math.inf
        self.turn = threading.Lock()


class Locks:
    """Shared by the threads of one process."""

    def __init__(self, core: Core, holder: str) -> None:
        self._core = core
        self._holder = holder
        self._holds: dict[int, _Hold] = {}

    def require(self, job: ImportJob, *, within_s: float = DOUBT_AFTER_S) -> None:
        """Raises Interrupted if the locks are not the job's. It then queues again, to look at its tables."""
        hold = self._holds.get(job.pk)
        if hold is None or hold.revision != job.revision:
            hold = self._holds[job.pk] = _Hold(job.revision)
        if job.check_only or time.monotonic() - hold.confirmed_at_s < within_s:
            return
        with hold.turn:
            if (asked_at_s := time.monotonic()) - hold.confirmed_at_s < within_s:
                return
            row = ImportJob.objects.filter(pk=job.pk, state=JobState.RUNNING, revision=job.revision)
            if (
                not (found := list(row.values_list("locked_databases", flat=True)))
                or not job.has_open_steps()
            ):
                raise Interrupted
            if not (self.take(job) if found[0] is None else self._renew(job, found[0])):
                lifecycle.requeue(job.pk, job.revision)
                raise Interrupted
            hold.confirmed_at_s = asked_at_s

    def take(self, job: ImportJob) -> bool:
        """False if the job has to wait, in which case it says for what."""
        row = ImportJob.objects.filter(pk=job.pk, key=job.key)
        names = [table.target for table in job.tables.all()]
        if job.check_only or not names:
            return True
        try:
            holder = storable(f"job {job.pk} on {self._holder}")
            databases = self._core.take_locks(job.settings, job.key, DURATION_S, names, holder)
        except TableLockedError as error:
            if row.exclude(waiting_for=(waiting_for := storable(error.headline))).update(
                waiting_for=waiting_for
            ):
                lifecycle.record(job.pk, "info", f"Waiting for {waiting_for}")
            return False
        if not row.update(locked_databases=databases, waiting_for="", tidy_at=timezone.now()):
            self._core.release_locks(job.settings, job.key, databases)  # It has just begun afresh elsewhere.
            return False
        if job.state == JobState.RUNNING and (warning := unlocked_warning(names, databases)):
            lifecycle.record(job.pk, "warning", warning)
        return True

    def release(self, job: ImportJob) -> None:
        self._holds.pop(job.pk, None)
        if not job.check_only and (databases := job.databases()):
            self._core.release_locks(job.settings, job.key, databases)

    def _renew(self, job: ImportJob, databases: list[str]) -> bool:
        return self._core.renew_locks(job.settings, job.key, DURATION_S, databases)

"""Keeps a cluster in import mode for as long as a running job holds it, and no longer.

A job's record says ON before the cluster is switched, and stops saying so only after it is switched back.
"""

import logging
import threading
import time
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from importer.errors import ImporterError
from lightning_web.jobs.failure import Failure
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.core import Core
from lightning_web.logs import fields

Mode = ImportJob.ImportMode
RETRY_S = 15
# TiKV returns to normal mode by itself after ten minutes without a renewal.
EXPIRES_AFTER = timedelta(minutes=15)

logger = logging.getLogger(__name__)


class ImportMode:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._retry_at_s: dict[tuple[int, bool], float] = {}
        self._releasing = threading.Lock()

    def renew(self, job: ImportJob) -> None:
        """Renew a running job's hold if that is due, or take it up again after a pause."""
        if (
            job.state != JobState.RUNNING
            or not job.cluster_id
            or not self._is_due(job)
            or not job.has_open_steps()
        ):
            return
        row = ImportJob.objects.filter(pk=job.pk)
        row.update(import_mode=Mode.ON)
        if self._switch(job, importing=True):
            # ON once more: if the job ended meanwhile, this switch has to be undone as well.
            row.update(import_mode=Mode.ON, import_mode_set_at=timezone.now())

    def release(self, job: ImportJob) -> None:
        if not job.cluster_id:
            return
        with self._releasing:
            if self._is_last_holder(job) and (self._switch(job, importing=False) or self._has_expired(job)):
                cluster = ImportJob.objects.filter(cluster_id=job.cluster_id)
                cluster.filter(pk=job.pk).update(import_mode=Mode.OFF)
                cluster.filter(import_mode=Mode.SHARED).update(import_mode=Mode.OFF)
                # A job that took hold while we were switching must switch again.
                cluster.filter(import_mode=Mode.ON, state=JobState.RUNNING).update(import_mode_set_at=None)

    @transaction.atomic
    def _is_last_holder(self, job: ImportJob) -> bool:
        """If another running job holds the cluster, the duty to end the mode passes to it."""
        holders = ImportJob.objects.select_for_update().filter(import_mode=Mode.ON, cluster_id=job.cluster_id)
        states = dict(holders.values_list("pk", "state"))
        if states.pop(job.pk, None) is None:
            return False
        if JobState.RUNNING in states.values():
            ImportJob.objects.filter(pk=job.pk).update(import_mode=Mode.SHARED)
            return False
        return True

    def _switch(self, job: ImportJob, *, importing: bool) -> bool:
        key = job.pk, importing
        if time.monotonic() < self._retry_at_s.get(key, 0):
            return False
        try:
            self._core.set_import_mode(job.settings, importing)
        except Exception as error:
            if not isinstance(error, ImporterError):
                logger.exception("internal error", extra=fields(job=job.pk))
            if key not in self._retry_at_s:
                verb = "renewed" if importing else "ended, and lapses by itself within ten minutes"
                cause = Failure.from_error(error).headline
                lifecycle.record(job.pk, "warning", f"TiKV's import mode could not be {verb}. {cause}")
            self._retry_at_s[key] = time.monotonic() + RETRY_S
            return False
        self._retry_at_s.pop(key, None)
        if not importing:
            lifecycle.record(job.pk, "info", "TiKV is back in normal mode.")
        return True

    def _is_due(self, job: ImportJob) -> bool:
        if job.import_mode != Mode.ON or job.import_mode_set_at is None:
            return job.settings.cron.switch_mode > 0
        return 0 < job.settings.cron.switch_mode <= (timezone.now() - job.import_mode_set_at).total_seconds()

    def _has_expired(self, job: ImportJob) -> bool:
        return timezone.now() - (job.import_mode_set_at or job.heartbeat_at or job.created_at) > EXPIRES_AFTER

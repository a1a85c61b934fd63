"""Every change of a job's state. Each is one conditional UPDATE, so two at once cannot both win.

queued -> running -> succeeded, or succeeded with rejects
running -> queued, to have its tables inspected again
queued, running -> paused, failed -> queued again
anything unfinished -> cancelled
"""

import logging
from collections.abc import Iterable
from dataclasses import asdict

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from importer.config import Settings
from importer.errors import VerificationError
from lightning_web.jobs.failure import Failure, storable
from lightning_web.jobs.models import Event, ImportJob, JobState, TableImport
from lightning_web.jobs.models.job import ACTIVE, RESUMABLE
from lightning_web.jobs.reports import webhooks
from lightning_web.logs import fields

logger = logging.getLogger(__name__)


def record(job_id: int, level: str, message: str) -> None:
    """Add a line to the job's report and to the log."""
    Event.objects.create(job_id=job_id, level=level, message=storable(message))
    logger.log(logging.getLevelNamesMapping()[level.upper()], message, extra=fields(job=job_id), stacklevel=2)


@transaction.atomic
def create(job: ImportJob, settings: Settings, stated: Settings | None = None) -> ImportJob:
    """`stated` is the user's own part of the settings, if a connection and a storage gave the rest."""
    job.freeze(settings)
    job.queued_calls = 1  # Whoever queues a job also calls a worker to it.
    job.save()
    for remark in (stated or settings).remarks():
        record(job.pk, "warning", remark)
    return job


def pause(job_id: int, reason: str) -> bool:
    return _move(job_id, ACTIVE, JobState.PAUSED, "info", reason)


def resume(job_id: int, reason: str) -> bool:
    fresh = {"error": None, "finished_at": None, "queued_calls": 1, "called_at": timezone.now()}
    return _move(job_id, RESUMABLE, JobState.QUEUED, "info", reason, **fresh)


def requeue(job_id: int, revision: int) -> None:
    running = ImportJob.objects.filter(pk=job_id, state=JobState.RUNNING, revision=revision)
    running.update(state=JobState.QUEUED, rate_bytes_per_s=0, queued_calls=0)


def cancel(job_id: int, reason: str) -> bool:
    return _move(
        job_id, ACTIVE + RESUMABLE, JobState.CANCELLED, "info", reason, error=None, tidy_at=timezone.now()
    )


def fail(job_id: int, failure: Failure) -> bool:
    """Only the first failure counts: later ones are mostly its echoes."""
    return _move(job_id, ACTIVE, JobState.FAILED, "error", str(failure), error=asdict(failure))


def succeed(job_id: int) -> bool:
    """End a job whose steps are all done. Its totals are now those of the receipts."""
    tables = TableImport.objects.filter(job_id=job_id)
    if unsettled := tables.filter(settled_at=None).first():
        error = VerificationError("Every step has ended, but the table was not verified.", at=unsettled.name)
        return fail(job_id, Failure.from_error(error))
    names = ("rows_read", "rows_imported", "rows_rejected", "rows_lost", "done_bytes")
    totals = tables.aggregate(**{name: Sum(name, default=0) for name in names})
    state = JobState.SUCCEEDED_WITH_REJECTS if totals["rows_rejected"] else JobState.SUCCEEDED
    return _move(job_id, [JobState.RUNNING], state, "info", "The job has succeeded.", **totals)


@transaction.atomic
def _move(
    job_id: int, origins: Iterable[JobState], state: JobState, level: str, message: str, **changes: object
) -> bool:
    changes = {
        "state": state,
        "finished_at": timezone.now(),
        "rate_bytes_per_s": 0,
        "waiting_for": "",
        **changes,
    }
    moved = bool(ImportJob.objects.filter(pk=job_id, state__in=origins).update(**changes))
    if moved:
        record(job_id, level, message)
        webhooks.announce(job_id)
    return moved

"""Submitting a job; and for scripts, submitting it only once and waiting for its end."""

import hashlib
import threading
import time
from collections.abc import Callable

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from importer.config import build_settings
from importer.errors import SettingsError
from lightning_web.jobs.documents import overlay
from lightning_web.jobs.errors import BusyError, NotAllowedError, StateError
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.models.job import ACTIVE
from lightning_web.jobs.permissions import access, audit, roles
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.tasks import call_worker_on_commit
from lightning_web.jobs.services.drafts import Draft

MAX_ACTIVE_JOBS = 500  # Of one user.
MAX_WAIT_S = 60
MAX_WAITERS = 16  # In one process: half of the web server's threads.
POLLS_S = 0.02, 0.5  # The first pause, and the longest.

_waiters = threading.BoundedSemaphore(MAX_WAITERS)


def submit_draft(user: User, draft: Draft, *, check_only: bool = False) -> ImportJob:
    """Queue a job. With `check_only` it reads and checks everything, and writes nothing."""
    draft = draft.completed()
    roles.require(user, Role.OPERATOR)
    if draft.connection is None:
        raise SettingsError("The job has no target.", at="connection", fix="Choose a connection.")
    frozen = draft.resolve(user)
    if ImportJob.objects.filter(created_by=user, state__in=ACTIVE).count() >= MAX_ACTIVE_JOBS:
        raise BusyError(f"You have {MAX_ACTIVE_JOBS} jobs queued or running.", fix="Wait for some to end.")
    if check_only:
        frozen = build_settings(overlay(frozen.document(), {"lightning": {"check-only": True}}))
    job = ImportJob(name=draft.name, created_by=user, connection=draft.connection, webhook=draft.webhook)
    job.storage, job.upload, job.path = draft.storage, draft.upload, draft.path
    with transaction.atomic():
        lifecycle.create(job, frozen, draft.stated())
        audit.record(user, "submit", job, f"to {draft.connection}")
        call_worker_on_commit(job.pk)
    return job


def submit_once(
    user: User, key: str, request: str, submit: Callable[[], ImportJob]
) -> tuple[ImportJob, bool]:
    """The job that the user made with this key, and whether it is new. The key lasts as long as the job."""
    marks = {"idempotency_key": _digest(f"{user.pk} {key}"), "request_digest": _digest(request)}
    earlier = ImportJob.objects.filter(idempotency_key=marks["idempotency_key"])
    if not earlier.exists():
        try:
            with transaction.atomic():
                job = submit()
                ImportJob.objects.filter(pk=job.pk).update(**marks)
            return job, True
        except IntegrityError:
            if not earlier.exists():
                raise
    job = earlier.get()
    if not access.jobs_for(user).filter(pk=job.pk).exists():
        raise NotAllowedError("The Idempotency-Key made a job that is no longer granted to you.")
    if job.request_digest != marks["request_digest"]:
        raise StateError(f"The Idempotency-Key made job {job.pk} from another request.", fix="Use a new key.")
    return job, False


def wait_for_end(job: ImportJob, patience_s: float) -> None:
    """Returns early, with the job still active, if too many are waiting."""
    if not job.is_active or patience_s <= 0 or not _waiters.acquire(blocking=False):
        return
    try:
        deadline_s, pause_s = time.monotonic() + min(patience_s, MAX_WAIT_S), POLLS_S[0]
        active = ImportJob.objects.filter(pk=job.pk, state__in=ACTIVE)
        while active.exists() and (left_s := deadline_s - time.monotonic()) > 0:
            time.sleep(min(pause_s, left_s))
            pause_s = min(pause_s * 1.1, POLLS_S[1])
    finally:
        _waiters.release()
    job.refresh_from_db()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

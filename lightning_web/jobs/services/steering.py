"""Changing the course of a job: pausing, resuming and cancelling it, its limits, and emptying its tables."""

import time

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from importer.config import build_settings
from importer.phrases import counted
from lightning_web.jobs.documents import Document, nest, overlay
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ImportJob, TableImport
from lightning_web.jobs.models.job import ACTIVE, FINAL
from lightning_web.jobs.permissions import audit, roles
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.scheduler import lifecycle, predecessors, presence, recovery
from lightning_web.jobs.scheduler.starting import recount
from lightning_web.jobs.scheduler.tasks import call_worker_on_commit

STOP_PATIENCE_S = 10
POLL_S = 0.05


def authorize(job: ImportJob, by: User, action: str, detail: str = "") -> None:
    """Check that a user may act on a job, and audit it. Call it in the action's own transaction."""
    roles.require(by, Role.OPERATOR)
    audit.record(by, action, job, detail)


@transaction.atomic
def pause_job(job: ImportJob, *, by: User) -> ImportJob:
    authorize(job, by, "pause")
    return _reloaded(job, "paused", lifecycle.pause(job.pk, f"Paused by {by}."))


@transaction.atomic
def cancel_job(job: ImportJob, *, by: User) -> ImportJob:
    """End a job for good. Rows that it has imported stay."""
    authorize(job, by, "cancel")
    return _reloaded(job, "cancelled", lifecycle.cancel(job.pk, f"Cancelled by {by}."))


@transaction.atomic
def resume_job(job: ImportJob, *, by: User) -> ImportJob:
    """Go on with a paused or failed job, with the credentials that its connection has now."""
    authorize(job, by, "resume")
    if job.command_key:
        raise StateError(
            "This job belongs to lightning-import.", fix="Run the same command again to resume it."
        )
    _reloaded(job, "resumed", lifecycle.resume(job.pk, f"Resumed by {by}."))
    job.refreeze(build_settings(current_settings(job)))
    call_worker_on_commit(job.pk)
    return job


def current_settings(job: ImportJob) -> Document:
    """The job's settings, with its connection's present credentials if that still has the same address."""
    document = job.document()
    if not job.connection or job.connection.address != job.target:
        return document
    document["tidb"].pop("password", None)
    return overlay(document, job.connection.document())


@transaction.atomic
def change_limits(
    job: ImportJob,
    *,
    by: User,
    store_write_bwlimit: int | str | None = None,
    region_concurrency: int | None = None,
    threshold: int | str | None = None,
    max_error: int | None = None,
) -> ImportJob:
    """Running steps follow within a second or two. None leaves a limit as it is."""
    roles.require(by, Role.OPERATOR)
    stated = {
        "tikv-importer.store-write-bwlimit": store_write_bwlimit,
        "lightning.region-concurrency": region_concurrency,
        "conflict.threshold": threshold,
        "lightning.max-error": max_error,
    }
    now = ImportJob.objects.select_for_update().get(pk=job.pk)
    if now.state in FINAL:
        raise StateError("The job has ended, so its limits cannot be changed.")
    if changes := {key: value for key, value in stated.items() if value is not None}:
        now.refreeze(build_settings(overlay(now.document(), nest(changes))))
        now.settings_revision += 1
        now.save(update_fields=["settings_revision"])
        detail = ", ".join(f"{key} = {value}" for key, value in changes.items())
        audit.record(by, "change limits", job, detail)
        lifecycle.record(job.pk, "info", f"{by} has set {detail}.")
    job.refresh_from_db()
    job.settings = now.settings
    return job


def redo_table(job: ImportJob, table: TableImport, *, by: User | None) -> ImportJob:
    """Empty a table and import it again, from its files as they are now. Other tables keep their progress.

    A command's job goes on when that command is run again. `by` is None for a command.
    """
    job.refresh_from_db()
    _require_may_empty(job, table, by)
    if job.state in FINAL:
        raise StateError("The job has ended, so none of its tables can be redone.", fix="Start a new import.")
    was_active = not job.command_key and lifecycle.pause(job.pk, f"Paused to redo {table.name}.")
    try:
        empty_table(job, table, by=by)
    except BaseException:
        if was_active:
            _resume(job, "Resumed, as the table was not emptied.")
        raise
    if not job.command_key:
        _resume(job, f"Resumed to redo {table.name}.")
    job.refresh_from_db()
    return job


def empty_table(job: ImportJob, table: TableImport, *, by: User | None) -> ImportJob:
    """Remove all rows of a table that had none before the job. It is refused if the table had some."""
    from importer.steps.emptying import empty_table as truncate  # Loads the database client.

    _require_may_empty(job, table, by)
    _await_standstill(job)
    if plan := table.finished_plan():
        assert plan.finished_at
        if later := predecessors.verified_since(job, table.target, plan.finished_at):
            problem = f"Job {later[0].job_id} has imported into it since, so it is not emptied."
            raise StateError(problem, at=table.name, fix="Cancel this job, or run TRUNCATE TABLE yourself.")
        rows = truncate(job.settings, plan.result, f"job {job.pk}, which is emptying it", job.key)
        message = f"{by or 'A command'} has emptied {table.name}, removing {counted(rows, 'row')}."
    else:
        message = f"{table.name}, which the job had not written to, was left as it is."
    with transaction.atomic():
        blank = dict.fromkeys(("done_bytes", "rows_read", "rows_imported", "rows_rejected", "rows_lost"), 0)
        row = job.tables.filter(pk=table.pk)
        row.update(restart=TableImport.Restart.AFRESH, has_begun_ingest=False, settled_at=None, **blank)
        recount(job)
        # A worker that is just now starting the job has inspected the table as it was.
        ImportJob.objects.filter(pk=job.pk).update(revision=F("revision") + 1, tidy_at=timezone.now())
        ImportJob.objects.filter(pk=job.pk, state__in=ACTIVE).update(state="queued")
        audit.record(by, "empty table", job, message)
        lifecycle.record(job.pk, "info", message)
    job.refresh_from_db()
    return job


def _reloaded(job: ImportJob, participle: str, moved: bool) -> ImportJob:
    job.refresh_from_db()
    if not moved:
        raise StateError(f"The job cannot be {participle}: its state is '{job.get_state_display().lower()}'.")
    return job


def _require_may_empty(job: ImportJob, table: TableImport, by: User | None) -> None:
    roles.require(by, Role.OPERATOR)
    if table.job_id != job.pk or job.check_only or job.has_succeeded:
        raise StateError("Only a table of an import that has not succeeded can be emptied.", at=table.name)


def _await_standstill(job: ImportJob) -> None:
    job.refresh_from_db()
    if job.command_key and presence.lock_file(job.command_key).exists():
        recovery.pause_if_abandoned(job)
    deadline_s = time.monotonic() + STOP_PATIENCE_S
    while True:
        job.refresh_from_db()
        if job.is_active:
            raise StateError("The job is running.", fix="Pause it, or stop its command.")
        if not job.has_running_steps():
            return
        if time.monotonic() > deadline_s:
            raise StateError(
                "Some of the job's steps have not stopped yet.", fix="Try again in half a minute."
            )
        time.sleep(POLL_S)


def _resume(job: ImportJob, reason: str) -> None:
    if lifecycle.resume(job.pk, reason):
        call_worker_on_commit(job.pk)

"""What people can do. The pages and the API call these and hold no rules of their own.

A refusal is an `ImporterError`, or a `ValidationError` where it belongs to one field of a form.
`access` says who sees what, and `timeline` how each table stands.
"""

from dataclasses import replace
from functools import partial

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from importer.config import build_settings
from importer.errors import SettingsError
from lightning_web.jobs import access, audit, lifecycle, roles, schedules, trust
from lightning_web.jobs.documents import Document, overlay
from lightning_web.jobs.drafts import Draft, fill_parameters, read_settings
from lightning_web.jobs.errors import BusyError, StateError
from lightning_web.jobs.models import Connection, ImportConfig, ImportJob, Storage, Upload, Webhook
from lightning_web.jobs.models.job import ACTIVE
from lightning_web.jobs.roles import Role
from lightning_web.jobs.steering import change_limits as change_limits
from lightning_web.jobs.steering import empty_table as empty_table
from lightning_web.jobs.steering import redo_table as redo_table
from lightning_web.jobs.tasks import call_worker

MAX_ACTIVE_JOBS = 500  # Of one user.
# The fields that decide who receives a connection's password, and how well it is protected on the way.
_DESTINATION = ("host", "port", "tls", "ca_path")


def submit_job(
    user: User,
    *,
    connection: Connection | None = None,
    storage: Storage | None = None,
    upload: Upload | None = None,
    path: str = "",
    settings: Document | str = "",
    config: ImportConfig | None = None,
    name: str = "",
) -> ImportJob:
    """`submit_draft`, for the usual fields of a draft."""
    draft = Draft(
        connection=connection, storage=storage, upload=upload, path=path, settings=settings, config=config
    )
    return submit_draft(user, replace(draft, name=name))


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
        _call_worker_on_commit(job)
    return job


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
    job.freeze(build_settings(current_settings(job)))
    job.save(update_fields=["encrypted_settings", "masked_settings"])
    _call_worker_on_commit(job)
    return job


def current_settings(job: ImportJob) -> Document:
    """The job's settings, with its connection's present credentials if that still has the same address."""
    document = job.document()
    if not job.connection or job.connection.address != job.target:
        return document
    document["tidb"].pop("password", None)
    return overlay(document, job.connection.document())


def save_connection(connection: Connection, *, password: str | None, by: User | None = None) -> Connection:
    """Save a new or edited connection. A password of None keeps the stored one."""
    roles.require(by, Role.ADMINISTRATOR)
    apply_password(connection, password)
    audit.save(by, connection)
    return connection


def apply_password(connection: Connection, password: str | None) -> None:
    """Ready an edited connection for saving or testing. The stored password goes to no new destination."""
    stored = Connection.objects.filter(pk=connection.pk).first()
    if password is not None:
        connection.set_password(password)
    elif (
        stored
        and stored.has_password
        and any(getattr(stored, f) != getattr(connection, f) for f in _DESTINATION)
    ):
        raise ValidationError({"password": "Enter the password again to change the host, the port or TLS."})


def check_connection(connection: Connection) -> str:
    """The server's version. Raises TargetError if it cannot be reached."""
    from importer.steps.duties import test_connection  # Loads the database and cluster clients.

    return test_connection(build_settings(connection.document()))


def save_storage(storage: Storage, *, uri: str | None, by: User | None = None) -> Storage:
    """Save a new or edited storage. A URI of None keeps the stored one."""
    roles.require(by, Role.ADMINISTRATOR)
    if uri is not None or storage.pk is None:
        storage.set_uri(uri or "")
    audit.save(by, storage)
    return storage


def save_config(user: User, config: ImportConfig, *, settings: Document | str | None) -> ImportConfig:
    """Save a new or edited config. Settings of None keep the stored ones."""
    roles.require(user, Role.OPERATOR)
    if settings is not None:
        config.settings, stated_path = read_settings(settings)
        config.path = config.path or stated_path
    if config.pk is None:
        config.owner = user
    access.check_grants(user, config.connection, config.storage, config.webhook)
    stated = build_settings(config.settings)
    trust.check_settings(stated)
    config.settings = stated.document(masked=True)
    if ImportConfig.objects.filter(owner=config.owner, name=config.name).exclude(pk=config.pk).exists():
        raise ValidationError({"name": "A config with this name exists already."})
    config.next_run_at = schedules.next_run(config.schedule)
    if config.schedule:
        fill_parameters(config.path, config.parameters)  # Nobody will be there to give the missing ones.
    audit.save(user, config)
    return config


@transaction.atomic
def delete(subject: Connection | Storage | Webhook | ImportConfig, *, by: User | None) -> None:
    is_own = isinstance(subject, ImportConfig) and subject.owner == by
    roles.require(by, Role.OPERATOR if is_own else Role.ADMINISTRATOR)
    audit.record(by, "delete", subject)
    subject.delete()


def _reloaded(job: ImportJob, participle: str, moved: bool) -> ImportJob:
    job.refresh_from_db()
    if not moved:
        raise StateError(f"The job cannot be {participle}: its state is '{job.get_state_display().lower()}'.")
    return job


def _call_worker_on_commit(job: ImportJob) -> None:
    transaction.on_commit(partial(call_worker, job.pk))

"""What people can do. The pages and the API call these and hold no rules of their own.

A refusal is an `ImporterError`, or a `ValidationError` where it belongs to one field of a form.
`access` says who sees what, and `timeline` how each table stands.
"""

from functools import partial

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from importer.config import build_settings, parse_toml
from importer.errors import SettingsError
from lightning_web.jobs import access, lifecycle, trust
from lightning_web.jobs.documents import Document, overlay
from lightning_web.jobs.errors import NotAllowedError, StateError
from lightning_web.jobs.models import Connection, ImportConfig, ImportJob, Storage
from lightning_web.jobs.tasks import call_worker

# The fields that decide who receives a connection's password, and how well it is protected on the way.
_DESTINATION = ("host", "port", "tls", "ca_path")


def submit_job(
    user: User,
    *,
    connection: Connection | None = None,
    storage: Storage | None = None,
    path: str = "",
    settings: Document | str = "",
    config: ImportConfig | None = None,
    name: str = "",
) -> ImportJob:
    """Queue a job. `settings` is a document or TOML text; the other arguments override those of `config`."""
    document, stated_path = _read_settings(settings)
    path = path or stated_path
    if config:
        connection, storage, path = (
            connection or config.connection,
            storage or config.storage,
            path or config.path,
        )
        document, name = overlay(config.settings, document), name or config.name
    if connection is None:
        raise SettingsError("The job has no target.", at="connection", fix="Choose a connection.")
    _check_grants(user, connection, storage)
    stated = build_settings(document)
    trust.check_settings(stated)
    source = _locate(user, storage, path, stated.mydumper.schema_source_dir)
    frozen = build_settings(overlay(stated.document(), connection.document() | {"mydumper": source}))
    job = ImportJob(name=name, created_by=user, connection=connection, storage=storage, path=path)
    lifecycle.create(job, frozen)
    _call_worker_on_commit(job)
    return job


def pause_job(job: ImportJob, *, by: User) -> ImportJob:
    return _reloaded(job, "paused", lifecycle.pause(job.pk, f"Paused by {by}."))


def cancel_job(job: ImportJob, *, by: User) -> ImportJob:
    """End a job for good. Rows that it has imported stay."""
    return _reloaded(job, "cancelled", lifecycle.cancel(job.pk, f"Cancelled by {by}."))


@transaction.atomic
def resume_job(job: ImportJob, *, by: User) -> ImportJob:
    """Go on with a paused or failed job, with the credentials that its connection has now."""
    if job.command_key:
        raise StateError(
            "This job belongs to lightning-import.", fix="Run the same command again to resume it."
        )
    _reloaded(job, "resumed", lifecycle.resume(job.pk, f"Resumed by {by}."))
    if job.connection and job.connection.address == job.target:
        document = job.document()
        document["tidb"].pop("password", None)
        job.freeze(build_settings(overlay(document, job.connection.document())))
        job.save(update_fields=["encrypted_settings", "masked_settings"])
    _call_worker_on_commit(job)
    return job


def save_connection(connection: Connection, *, password: str | None) -> Connection:
    """Save a new or edited connection. A password of None keeps the stored one."""
    apply_password(connection, password)
    connection.save()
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


def save_storage(storage: Storage, *, uri: str | None) -> Storage:
    """Save a new or edited storage. A URI of None keeps the stored one."""
    if uri is not None or storage.pk is None:
        storage.set_uri(uri or "")
    storage.save()
    return storage


def save_config(user: User, config: ImportConfig, *, settings: Document | str | None) -> ImportConfig:
    """Save a new or edited config. Settings of None keep the stored ones."""
    if settings is not None:
        config.settings, stated_path = _read_settings(settings)
        config.path = config.path or stated_path
    if config.pk is None:
        config.owner = user
    _check_grants(user, config.connection, config.storage)
    stated = build_settings(config.settings)
    trust.check_settings(stated)
    config.settings = stated.document(masked=True)
    if ImportConfig.objects.filter(owner=config.owner, name=config.name).exclude(pk=config.pk).exists():
        raise ValidationError({"name": "A config with this name exists already."})
    config.save()
    return config


def _read_settings(settings: Document | str) -> tuple[Document, str]:
    """Split off `data-source-dir`, which stands for the path and is checked as one."""
    document = parse_toml(settings) if isinstance(settings, str) else dict(settings)
    section = document.get("mydumper")
    if not isinstance(section, dict):
        return document, ""
    document["mydumper"] = section = dict(section)
    return document, str(section.pop("data-source-dir", ""))


def _check_grants(user: User, connection: Connection | None, storage: Storage | None) -> None:
    for chosen, granted in (connection, access.connections_for(user)), (storage, access.storages_for(user)):
        if chosen and not granted.filter(pk=chosen.pk).exists():
            raise NotAllowedError(f"{chosen} was not granted to you.", fix="Ask an administrator.")


def _locate(user: User, storage: Storage | None, path: str, schema_path: str) -> Document:
    if storage:
        return trust.source_in_storage(storage.uri, path, schema_path)
    if not user.is_staff:
        raise NotAllowedError("Only an administrator may read the server's folders.", fix="Choose a storage.")
    return trust.source_on_server(path, schema_path)


def _reloaded(job: ImportJob, participle: str, moved: bool) -> ImportJob:
    job.refresh_from_db()
    if not moved:
        raise StateError(f"The job cannot be {participle}: its state is '{job.get_state_display().lower()}'.")
    return job


def _call_worker_on_commit(job: ImportJob) -> None:
    transaction.on_commit(partial(call_worker, job.pk))

"""What jobs are made from: connections, storages, webhooks and saved configs."""

import base64
import secrets
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from importer.config import build_settings
from lightning_web.jobs.documents import Document
from lightning_web.jobs.encryption import encrypt
from lightning_web.jobs.models import Connection, ImportConfig, Storage, Webhook
from lightning_web.jobs.permissions import access, audit, roles, trust
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.reports.webhooks import SECRET_PREFIX
from lightning_web.jobs.services import schedules
from lightning_web.jobs.services.drafts import fill_parameters, read_settings

# The fields that decide who receives a connection's password, and how well it is protected on the way.
_DESTINATION = ("host", "port", "tls", "ca_path")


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
    from importer.preview.target import server_version  # Loads the database client.

    return server_version(build_settings(connection.document()))


def save_storage(storage: Storage, *, uri: str | None, by: User | None = None) -> Storage:
    """Save a new or edited storage. A URI of None keeps the stored one."""
    roles.require(by, Role.ADMINISTRATOR)
    if uri is not None or storage.pk is None:
        storage.set_uri(uri or "")
    audit.save(by, storage)
    return storage


def save_webhook(webhook: Webhook, *, url: str | None, by: User | None) -> str | None:
    """A URL of None keeps the stored one. A new URL gets a new secret, which is returned only here."""
    roles.require(by, Role.ADMINISTRATOR)
    secret = None
    if url is not None or webhook.pk is None:
        secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        webhook.location = _webhook_location(url or "")
        webhook.encrypted_url, webhook.encrypted_secret = encrypt(url or ""), encrypt(secret)
    audit.save(by, webhook)
    return secret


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


def _webhook_location(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    except ValueError:
        pass
    raise ValidationError({"url": "Give a URL that starts with https:// or http://."})

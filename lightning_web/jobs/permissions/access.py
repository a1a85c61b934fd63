"""Who sees what. Staff are the administrators and see everything; others see what was granted to them."""

from django.contrib.auth.models import User
from django.db.models import Case, Q, QuerySet, When

from lightning_web.jobs.errors import NotAllowedError
from lightning_web.jobs.models import (
    AuditEntry,
    Connection,
    ImportConfig,
    ImportJob,
    Storage,
    Token,
    Upload,
    Webhook,
)


def connections_for(user: User) -> QuerySet[Connection]:
    return Connection.objects.all() if user.is_staff else Connection.objects.filter(users=user)


def storages_for(user: User) -> QuerySet[Storage]:
    return Storage.objects.all() if user.is_staff else Storage.objects.filter(users=user)


def webhooks_for(user: User) -> QuerySet[Webhook]:
    return Webhook.objects.all() if user.is_staff else Webhook.objects.filter(users=user)


def uploads_for(user: User) -> QuerySet[Upload]:
    uploads = Upload.objects.filter(removed_at=None).select_related("owner")
    return uploads if user.is_staff else uploads.filter(owner=user)


def configs_for(user: User) -> QuerySet[ImportConfig]:
    """Names are unique only for one owner, so the user's own come first and none can be shadowed."""
    configs = ImportConfig.objects.select_related("connection", "storage", "webhook", "owner")
    if not user.is_staff:
        return configs.filter(owner=user)
    return configs.order_by(Case(When(owner=user, then=0), default=1), "name", "id")


def tokens_for(user: User) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user")
    return tokens if user.is_staff else tokens.filter(user=user)


def audit_for(user: User) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.all() if user.is_staff else AuditEntry.objects.none()


def jobs_for(user: User) -> QuerySet[ImportJob]:
    """A job's report quotes its source, so seeing one takes its connection, and its storage if it has one."""
    jobs = ImportJob.objects.select_related("connection", "storage", "created_by")
    if user.is_staff:
        return jobs
    has_source = Q(storage__in=storages_for(user)) | Q(upload__isnull=False)
    return jobs.filter(has_source, connection__users=user)


def check_grants(user: User, *chosen: Connection | Storage | Upload | Webhook | None) -> None:
    granted = connections_for(user), storages_for(user), uploads_for(user), webhooks_for(user)
    by_model = {rows.model: rows for rows in granted}
    for subject in filter(None, chosen):
        if not by_model[type(subject)].filter(pk=subject.pk).exists():
            raise NotAllowedError(f"{subject} was not granted to you.", fix="Ask an administrator.")

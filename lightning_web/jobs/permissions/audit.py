"""The audit trail. Callers pass names and counts, and never a secret or a row's values."""

from django.contrib.auth.models import User
from django.db.models import Model

from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import AuditEntry

MAX_NAME_CHARS = 200


def record(by: User | None, action: str, subject: Model, detail: str = "") -> None:
    AuditEntry.objects.create(
        actor=by.username if by else "",
        action=action,
        object_kind=type(subject).__name__.lower().removeprefix("import"),
        object_id=subject.pk,
        object_name=storable(str(subject))[:MAX_NAME_CHARS],
        detail=storable(detail),
    )


def save(by: User | None, subject: Model) -> None:
    """Save an object, and record the names of the fields that have changed."""
    stored = type(subject)._default_manager.filter(pk=subject.pk).values().first()
    subject.save()
    if stored is None:
        record(by, "create", subject)
    elif changed := [name for name, value in stored.items() if value != getattr(subject, name)]:
        names = (name.removeprefix("encrypted_").removesuffix("_id") for name in changed)
        record(by, "change", subject, ", ".join(names))

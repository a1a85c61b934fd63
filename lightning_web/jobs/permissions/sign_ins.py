"""Audits signing in, and slows down guessing. The failures in the audit trail are the counters."""

from datetime import timedelta

from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import User
from django.utils import timezone
from django.utils.crypto import salted_hmac

from lightning_web.jobs.models import AuditEntry
from lightning_web.jobs.permissions import audit

WINDOW = timedelta(minutes=15)
MAX_FAILURES = 5  # For one name from one address.
MAX_FAILURES_IN_ALL = 50  # For one name from anywhere, and for one address with any names.

_FAILED = "fail to sign in"


def is_locked_out(username: str, address: str) -> bool:
    failures = AuditEntry.objects.filter(action=_FAILED, created_at__gt=timezone.now() - WINDOW)
    by_name, by_address = failures.filter(object_name=_label(username)), failures.filter(detail=address)
    if (by_name & by_address).count() >= MAX_FAILURES:
        return True
    return max(by_name.count(), by_address.count()) >= MAX_FAILURES_IN_ALL


def note_failure(username: str, address: str) -> None:
    AuditEntry.objects.create(
        action=_FAILED, object_kind="user", object_name=_label(username), detail=address
    )


def note_success(user: User, address: str) -> None:
    audit.record(user, "sign in", user, address)


def _label(typed: str) -> str:
    """A name that is nobody's may be a password in the wrong field, so only a hash of it is kept."""
    name = UsernameField(max_length=150).to_python(typed) or ""
    if name.isprintable() and (user := User.objects.filter(username=name).first()):
        return user.username
    return f"unknown {salted_hmac('sign-in', name.encode(errors='replace')).hexdigest()[:12]}"

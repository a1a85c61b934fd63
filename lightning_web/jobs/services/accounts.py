"""Users, their grants and their tokens."""

from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth import password_validation
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from lightning_web.jobs.errors import NotAllowedError
from lightning_web.jobs.models import Connection, Storage, Token, Webhook
from lightning_web.jobs.permissions import audit, roles
from lightning_web.jobs.permissions.roles import Role

TOKEN_DAYS = 90
MAX_TOKEN_DAYS = 3650

Grantable = Connection | Storage | Webhook


@transaction.atomic
def save_user(
    user: User,
    *,
    by: User | None,
    role: str | None = None,
    password: str | None = None,
    connections: Iterable[Connection] | None = None,
    storages: Iterable[Storage] | None = None,
    webhooks: Iterable[Webhook] | None = None,
) -> User:
    """Save a new or edited user. Whatever is None stays as it is; a new user is then a viewer."""
    roles.require(by, Role.ADMINISTRATOR)
    if user == by and (role not in (None, Role.ADMINISTRATOR) or not user.is_active):
        raise NotAllowedError("You cannot take away your own rights.", fix="Ask another administrator.")
    old_role = roles.role_of(user) if user.pk else None
    if password:
        _set_password(user, password)
    elif not old_role:
        user.set_unusable_password()
    audit.save(by, user)
    if (new_role := Role(role or old_role or Role.VIEWER)) != old_role:
        roles.assign(user, new_role)
        audit.record(by, "set role", user, new_role)
    for held, wanted in (user.connections, connections), (user.storages, storages), (user.webhooks, webhooks):
        if wanted is not None:
            before: set[Grantable] = set(held.all())
            after: set[Grantable] = set(wanted)
            for subject in before ^ after:
                _set_grant(subject, user, by, is_granted=subject in after)
    return user


@transaction.atomic
def set_grants(subject: Grantable, users: Iterable[User], *, by: User | None) -> None:
    """Let exactly these users, besides the administrators, use a connection, a storage or a webhook."""
    roles.require(by, Role.ADMINISTRATOR)
    wanted = set(users)
    for user in wanted ^ set(subject.users.all()):
        _set_grant(subject, user, by, is_granted=user in wanted)


@transaction.atomic
def issue_token(
    user: User, *, by: User | None, name: str = "", scope: str = Token.Scope.FULL, days: int = TOKEN_DAYS
) -> tuple[Token, str]:
    """A token and its secret, which cannot be shown again."""
    if user != by:
        roles.require(by, Role.ADMINISTRATOR)
    if not 1 <= days <= MAX_TOKEN_DAYS:
        raise ValidationError({"days": f"A token lasts from 1 to {MAX_TOKEN_DAYS:,} days."})
    secret = Token.issue(user, name=name, scope=scope, expires_at=timezone.now() + timedelta(days=days))
    if (token := Token.find(secret)) is None:
        raise NotAllowedError(f"{user} cannot sign in, and so gets no token.")
    audit.record(by, "create", token, f"for {user}, scope {scope}, {days} days")
    return token, secret


@transaction.atomic
def revoke_token(token: Token, *, by: User | None) -> None:
    if token.user != by:
        roles.require(by, Role.ADMINISTRATOR)
    audit.record(by, "delete", token, f"of {token.user}")
    token.delete()


def _set_password(user: User, password: str) -> None:
    try:
        password_validation.validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"password": error.messages}) from None
    user.set_password(password)


def _set_grant(subject: Grantable, user: User, by: User | None, *, is_granted: bool) -> None:
    (subject.users.add if is_granted else subject.users.remove)(user)
    audit.record(by, "grant" if is_granted else "revoke", subject, user.username)

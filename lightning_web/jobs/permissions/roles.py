"""What a user may do. `access` says to which objects."""

from django.contrib.auth.models import Group, User
from django.db import models

from lightning_web.jobs.errors import NotAllowedError

VIEWERS = "viewers"  # The group that marks them. Administrators are Django's staff.


class Role(models.TextChoices):
    """In rising order."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMINISTRATOR = "administrator"


def role_of(user: User) -> Role:
    """Takes one query, unless the user's groups were prefetched."""
    if user.is_staff:
        return Role.ADMINISTRATOR
    return Role.VIEWER if any(group.name == VIEWERS for group in user.groups.all()) else Role.OPERATOR


def has_role(user: User, least: Role) -> bool:
    return least == Role.VIEWER or Role.values.index(role_of(user)) >= Role.values.index(least)


def require(user: User | None, least: Role) -> None:
    """None stands for a command on the server, which may do anything."""
    if user is not None and not has_role(user, least):
        raise NotAllowedError(f"This takes the role of an {least}.", fix="Ask an administrator.")


def assign(user: User, role: Role) -> None:
    user.is_staff = user.is_superuser = role == Role.ADMINISTRATOR
    user.save()
    user.groups.set([Group.objects.get_or_create(name=VIEWERS)[0]] if role == Role.VIEWER else [])

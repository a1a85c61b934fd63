from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from lightning_web.jobs.models import Token


class Command(BaseCommand):
    help = "Print a new API token for a user. It is shown only this once."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--revoke-others", action="store_true", help="end the user's earlier tokens")

    def handle(self, *, user: str, revoke_others: bool, **_: Any) -> None:
        owner = User.objects.filter(username=user, is_active=True).first()
        if owner is None:
            raise CommandError(f"There is no user {user!r}. Create one with `lightning-web createsuperuser`.")
        if revoke_others:
            owner.tokens.all().delete()
        self.stdout.write(Token.issue(owner))

from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from lightning_web.jobs.models import Token
from lightning_web.jobs.services import accounts


class Command(BaseCommand):
    help = "Print a new API token for a user. It is shown only this once."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--scope", choices=Token.Scope.values, default=Token.Scope.FULL)
        parser.add_argument("--days", type=int, default=accounts.TOKEN_DAYS, help="default: %(default)s")
        parser.add_argument("--revoke-others", action="store_true", help="end the user's earlier tokens")

    def handle(self, *, user: str, scope: str, days: int, revoke_others: bool, **_: Any) -> None:
        owner = User.objects.filter(username=user, is_active=True).first()
        if owner is None:
            raise CommandError(f"There is no user {user!r}. Create one with `lightning-web createsuperuser`.")
        try:
            token, secret = accounts.issue_token(owner, by=None, scope=scope, days=days)
        except ValidationError as error:
            raise CommandError(error.messages[0]) from None
        for other in owner.tokens.exclude(pk=token.pk) if revoke_others else ():
            accounts.revoke_token(other, by=None)
        self.stdout.write(secret)

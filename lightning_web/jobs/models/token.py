import hashlib
import secrets
from datetime import datetime

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class Token(models.Model):
    """A key to the API. Only its hash is kept; being random and long, it needs no slow hash."""

    class Scope(models.TextChoices):
        READ = "read", "Read only"
        IMPORT = "import", "Read and run imports"
        FULL = "full", "All that its user may do"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    scope = models.CharField(max_length=8, choices=Scope, default=Scope.FULL)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name or f"Token {self.pk}"

    @classmethod
    def issue(
        cls, user: User, *, name: str = "", scope: str = Scope.FULL, expires_at: datetime | None = None
    ) -> str:
        secret = f"lw_{secrets.token_urlsafe(32)}"
        cls.objects.create(user=user, digest=_digest(secret), name=name, scope=scope, expires_at=expires_at)
        return secret

    @classmethod
    def find(cls, secret: str) -> "Token | None":
        """Only a token that is valid now."""
        token = Token.objects.select_related("user").filter(digest=_digest(secret)).first()
        return token if token and token.user.is_active and not token.has_expired else None

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()

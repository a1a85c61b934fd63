import os
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from importer.errors import ImporterError
from lightning_web.home import have_key_alone, new_secret_key, write_secret_keys
from lightning_web.jobs.encryption import reencrypt_all
from lightning_web.jobs.models import AuditEntry, ImportJob, JobState
from lightning_web.jobs.scheduler import roster
from lightning_web.jobs.scheduler.ledger import LEASE


class Command(BaseCommand):
    help = "Encrypt every stored secret under a new key. Stop the server and the workers first."
    requires_system_checks: list[str] = []

    def handle(self, **_: Any) -> None:
        live_jobs = ImportJob.objects.filter(state=JobState.RUNNING, heartbeat_at__gt=timezone.now() - LEASE)
        if roster.heard_within(LEASE).exists() or live_jobs.exists():
            raise CommandError(
                "A worker or an import is running, and would go on with the old key. Stop it first. "
                f"One that was killed counts for {LEASE.total_seconds():g} s more."
            )
        if not have_key_alone(settings.HOME):
            raise CommandError(
                f"Another process uses {settings.HOME}, and would go on with the old key. Stop it first."
            )
        key = os.environ.get("LIGHTNING_WEB_SECRET_KEY")
        if is_in_file := not key:
            # Both stay in the file until the database has committed, so a crash in between loses nothing.
            key = new_secret_key()
            write_secret_keys(
                settings.HOME, [key, *map(str, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS])]
            )
        assert key
        try:
            count = reencrypt_all(key)
        except ImporterError as error:
            raise CommandError(f"{error} Name the old key in LIGHTNING_WEB_OLD_SECRET_KEYS.") from None
        if is_in_file:
            write_secret_keys(settings.HOME, [key])
        AuditEntry.objects.create(action="rotate", object_kind="key")
        self.stdout.write(f"Stored secrets that are now under the new key: {count:,}.")

from typing import Any

from django.core.management.base import BaseCommand

from lightning_web.jobs.services.backups import hold_restored


class Command(BaseCommand):
    help = "After restoring the database from a dump: pause its jobs, and skip the runs that have come due."
    requires_system_checks: list[str] = []

    def handle(self, **_: Any) -> None:
        jobs, runs = hold_restored()
        self.stdout.write(f"Jobs paused: {jobs:,}. Scheduled runs skipped: {runs:,}.")

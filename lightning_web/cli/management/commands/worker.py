from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from lightning_web.jobs.chores import start_chores
from lightning_web.jobs.scheduler.worker import default_thread_count
from lightning_web.jobs.tasks import run_worker


class Command(BaseCommand):
    help = "Run the steps of jobs, and the timer."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--threads", type=int, default=default_thread_count(), help="steps to run at once"
        )

    def handle(self, *, threads: int, **_: Any) -> None:
        if threads < 1:
            raise CommandError("--threads must be at least 1.")
        start_chores()
        if code := run_worker(threads):
            raise CommandError("The worker has failed.", returncode=code)

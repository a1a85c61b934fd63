import logging
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from importer.steps.events import listening
from lightning_web.jobs.scheduler.core import load_core
from lightning_web.jobs.scheduler.tasks import run_worker
from lightning_web.jobs.scheduler.worker import default_thread_count
from lightning_web.jobs.services.chores import start_chores

logger = logging.getLogger(__name__)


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
        core = load_core(logger.warning)
        from lightning_web.compat.narration import WorkerNarrator  # It imports kernels, now compiled.

        with listening(WorkerNarrator()):
            if code := run_worker(core, threads):
                raise CommandError("The worker has failed.", returncode=code)

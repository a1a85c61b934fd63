from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from lightning_web.jobs.services.backups import write_backup


class Command(BaseCommand):
    help = "Copy the SQLite database and the secret key into a new folder. The server may be running."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *, folder: Path, **_: Any) -> None:
        if not write_backup(folder):
            self.stdout.write("The secret key is not in it. Keep LIGHTNING_WEB_SECRET_KEY too.")
        self.stdout.write(f"To restore it, use a copy of {folder} as LIGHTNING_WEB_HOME.")

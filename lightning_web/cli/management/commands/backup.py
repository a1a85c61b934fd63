import shutil
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import connection


class Command(BaseCommand):
    help = "Copy the SQLite database and the secret key into a new folder. The server may be running."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *, folder: Path, **_: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("This copies only SQLite. Use pg_dump or mysqldump, and keep the secret key.")
        try:
            folder.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise CommandError(f"Cannot create {folder}: {error.strerror}.") from None
        with connection.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(folder / "lightning-web.sqlite3")])
        if (key := settings.HOME / "secret-key").exists():
            shutil.copy(key, folder)
        self.stdout.write(f"To restore it, use a copy of {folder} as LIGHTNING_WEB_HOME.")

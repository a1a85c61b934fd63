"""Copying the records, and making a copy safe to run: the targets have moved on since it was taken."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from importer.errors import SettingsError, UnsupportedError
from lightning_web.jobs.database import BACKUP_MARK, is_backup
from lightning_web.jobs.models import ImportConfig, ImportJob
from lightning_web.jobs.models.job import ACTIVE, RESUMABLE
from lightning_web.jobs.scheduler import lifecycle, recovery
from lightning_web.jobs.services import schedules


def write_backup(folder: Path) -> bool:
    """Returns whether the secret key is in it."""
    if connection.vendor != "sqlite":
        fix = "Use pg_dump or mysqldump, and keep the secret key."
        raise UnsupportedError("This copies only SQLite.", fix=fix)
    if not connection.introspection.table_names():
        fix = "Run this with the service's own user and LIGHTNING_WEB_HOME."
        raise SettingsError("There are no records to copy.", at=str(settings.HOME), fix=fix)
    try:
        folder.mkdir(mode=0o700, parents=True)
    except OSError as error:
        raise SettingsError(f"The folder cannot be made: {error.strerror}.", at=str(folder)) from None
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(draft := folder / "unfinished")])
    with closing(sqlite3.connect(draft)) as copy:
        copy.execute(f"PRAGMA {BACKUP_MARK} = 1")
    draft.rename(folder / "lightning-web.sqlite3")
    key_file = settings.HOME / "secret-key"
    if has_key := key_file.exists() and settings.SECRET_KEY in key_file.read_text().split():
        shutil.copy(key_file, folder)
    return has_key


@transaction.atomic
def hold_if_backup() -> None:
    if is_backup():
        hold_restored()
        with connection.cursor() as cursor:
            cursor.execute(f"PRAGMA {BACKUP_MARK} = 0")


@transaction.atomic
def hold_restored() -> tuple[int, int]:
    """Keep what may have run since from running again. Returns the jobs paused and the runs skipped."""
    jobs = list(ImportJob.objects.filter(state__in=ACTIVE))
    for job in jobs:
        recovery.take_back(job, "Paused, as the records were restored.")
    warning = "This job comes from a backup, and may have run since. Look at its tables before resuming it."
    for job in ImportJob.objects.filter(state__in=RESUMABLE):
        lifecycle.record(job.pk, "warning", warning)
    due = list(ImportConfig.objects.filter(next_run_at__lte=timezone.now()))
    for config in due:
        ImportConfig.objects.filter(pk=config.pk).update(
            next_run_at=schedules.next_run(config.schedule),
            last_refusal="The records come from a backup, and this run may have been made since.",
        )
    return len(jobs), len(due)

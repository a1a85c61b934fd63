"""What is left to do when a job has stopped, or has grown old."""

import logging
import time
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from importer.errors import ImporterError
from importer.scratch import await_removals, remove_scratch_path
from importer.steps.step import Phase
from lightning_web.jobs.models import ImportJob, JobState, TableImport, Worker
from lightning_web.jobs.models.job import ACTIVE, FINAL, RESUMABLE
from lightning_web.jobs.scheduler import lifecycle, starting
from lightning_web.jobs.scheduler.core import Core
from lightning_web.jobs.scheduler.import_mode import ImportMode
from lightning_web.jobs.scheduler.locks import Locks
from lightning_web.logs import fields

RETRY_AFTER = timedelta(minutes=1)
GIVE_UP_AFTER = timedelta(days=1)
KEEP_DEAD_WORKERS = timedelta(days=1)
MAX_JOBS_PER_SWEEP = 20

logger = logging.getLogger(__name__)


class Tidier:
    def __init__(self, core: Core, import_mode: ImportMode, locks: Locks) -> None:
        self._core = core
        self._import_mode = import_mode
        self._locks = locks

    def after_stop(self, job: ImportJob) -> None:
        """This waits for the last running step, which might yet switch modes or write a file."""
        if job.has_running_steps():
            return
        if not job.is_readable() and _is_worth_trying(job):
            return  # A worker with the right secret key may come.
        self._import_mode.release(job)
        await_removals()  # A command is about to exit.
        if job.state in FINAL:
            self.remove_scratch(job)
        if job.tidy_at and job.tidy_at <= timezone.now():
            self.leave_target(job)

    def leave_target(self, job: ImportJob) -> None:
        """If the target cannot be reached, the timer tries again. Locks and holds lapse anyway."""
        again = None
        try:
            if job.state == JobState.CANCELLED:
                self._note_rows_left(job)
                self._drop_markers(job)
            self._release_holds(job)
            self._locks.release(job)
        except ImporterError as error:
            logger.warning("the target could not be tidied: %s", error.headline, extra=fields(job=job.pk))
            again = timezone.now() + RETRY_AFTER if _is_worth_trying(job) else None
        unchanged = ImportJob.objects.filter(pk=job.pk, tidy_at=job.tidy_at)
        unchanged.update(tidy_at=again, locked_databases=None)

    def forget_run(self, job: ImportJob) -> None:
        """Remove all that bears the job's key, as it is about to get another."""
        self._drop_markers(job)
        self._release_holds(job)
        self._locks.release(job)
        self.remove_scratch(job)

    def remove_scratch(self, job: ImportJob) -> None:
        if job.has_scratch:
            await_removals()
            with suppress(ImporterError):  # Without its settings there is no telling where the folder is.
                remove_scratch_path(self._core.scratch(job.settings, job.key))
            ImportJob.objects.filter(pk=job.pk).update(has_scratch=False)

    def _note_rows_left(self, job: ImportJob) -> None:
        """Once its markers are gone, only these counts keep another job from doubling its rows."""
        if not job.check_only and (databases := job.databases()):
            unsettled = job.tables.filter(settled_at=None, restart__in=("", TableImport.Restart.REPEAT))
            for position, rows in self._core.rows_marked(job.settings, job.key, databases).items():
                unsettled.filter(position=position).update(rows_imported=rows)
            starting.recount(job)

    def _drop_markers(self, job: ImportJob) -> None:
        if not job.check_only and (databases := job.databases()):
            for remark in self._core.drop_markers(job.settings, job.key, databases):
                lifecycle.record(job.pk, "warning", remark)

    def _release_holds(self, job: ImportJob) -> None:
        """A job that succeeds has released them itself."""
        holding = job.checkpoints.filter(phase__in=[Phase.LOAD, Phase.SPLIT, Phase.INGEST])
        if job.has_open_steps() and holding.filter(started_at__isnull=False).exists():
            self._core.release_holds(job.settings, job.key)


def _is_worth_trying(job: ImportJob) -> bool:
    return not job.finished_at or timezone.now() - job.finished_at < GIVE_UP_AFTER


def retire_old_jobs() -> None:
    """A stopped job is cancelled. An ended job's record goes, unless it warns of an unusable table."""
    Worker.objects.filter(heartbeat_at__lt=timezone.now() - KEEP_DEAD_WORKERS).delete()
    if not settings.KEEP_DAYS:
        return
    old = ImportJob.objects.filter(finished_at__lt=timezone.now() - timedelta(days=settings.KEEP_DAYS))
    for job in old.filter(state__in=RESUMABLE)[:MAX_JOBS_PER_SWEEP]:
        lifecycle.cancel(job.pk, f"Cancelled, as nobody has resumed it for {settings.KEEP_DAYS:g} days.")
    unusable = TableImport.objects.filter(has_begun_ingest=True, settled_at=None).values("job")
    tidy = old.filter(state__in=FINAL, tidy_at=None, has_scratch=False).exclude(pk__in=unusable)
    for job in tidy[:MAX_JOBS_PER_SWEEP]:
        job.delete()


def remove_stray_scratch() -> None:
    """Each host removes its own share of a job's files. A folder that no job owns goes once it is old."""
    for folder in settings.SCRATCH.glob("job-*"):
        state = ImportJob.objects.filter(key=folder.name.removeprefix("job-")).values_list("state").first()
        with suppress(FileNotFoundError):
            age = timedelta(seconds=time.time() - folder.stat().st_mtime)
            is_old = settings.KEEP_DAYS and age > timedelta(days=settings.KEEP_DAYS)
            if state[0] not in ACTIVE + RESUMABLE if state else is_old:
                remove_scratch_path(folder)

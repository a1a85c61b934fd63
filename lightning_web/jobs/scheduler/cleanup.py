"""What is left to do when a job has stopped, or a process has died."""

import shutil
from contextlib import suppress
from pathlib import Path

from importer.errors import ImporterError
from lightning_web.jobs.models import ImportJob, StepState
from lightning_web.jobs.models.job import FINAL
from lightning_web.jobs.scheduler.core import Core
from lightning_web.jobs.scheduler.import_mode import ImportMode


def after_stop(job: ImportJob, core: Core, import_mode: ImportMode) -> None:
    """This waits for the last running step, which might yet switch modes or write a file."""
    if job.checkpoints.filter(state=StepState.RUNNING).exists():
        return
    import_mode.release(job)
    if job.state in FINAL:
        remove_scratch(job, core)


def remove_scratch(job: ImportJob, core: Core) -> None:
    if job.has_scratch:
        with suppress(ImporterError):  # Without its settings there is no telling where the folder is.
            remove(core.scratch(job.settings, job.key))
        ImportJob.objects.filter(pk=job.pk).update(has_scratch=False)


def remove(path: Path) -> None:
    """A leftover scratch file only takes space, so it is no reason to fail a job."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()

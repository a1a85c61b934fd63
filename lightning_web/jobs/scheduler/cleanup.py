"""What is left to do when a job has stopped, or a process has died."""

from contextlib import suppress

from importer.errors import ImporterError
from importer.scratch import remove_scratch_path
from importer.steps.step import Phase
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


def release_holds(job: ImportJob, core: Core) -> None:
    """A job that succeeds has released them itself. Those of a killed process lapse."""
    steps = job.checkpoints
    has_begun = steps.filter(phase__in=[Phase.LOAD, Phase.SPLIT, Phase.INGEST], started_at__isnull=False)
    if job.has_open_steps() and has_begun.exists() and not steps.filter(state=StepState.RUNNING).exists():
        with suppress(ImporterError):
            core.release_holds(job.settings, job.key)


def remove_scratch(job: ImportJob, core: Core) -> None:
    if job.has_scratch:
        with suppress(ImporterError):  # Without its settings there is no telling where the folder is.
            remove_scratch_path(core.scratch(job.settings, job.key))
        ImportJob.objects.filter(pk=job.pk).update(has_scratch=False)

"""`checkpoint.keep-after-success = "origin"`: an import that has succeeded bars its own repetition.

Lightning reports a second success, whatever has changed since. That would not be true, so this is a refusal.
"""

from django.db.models import QuerySet

from importer.config import Settings
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.models.job import SUCCESSFUL
from lightning_web.jobs.scheduler.foreground import command_key

_RELEASED = "released"  # Not empty, as the job is still a command's.


def refuse_repetition(settings: Settings) -> None:
    is_asked_for = settings.checkpoint.enable and settings.checkpoint.keep_after_success == "origin"
    if is_asked_for and (job := _kept_jobs(settings).first()):
        raise StateError(
            f'Job {job.pk} has imported this source already, and keep-after-success is "origin".',
            fix="To import it again, run lightning-import-ctl -checkpoint-remove=all with these flags.",
        )


def release(settings: Settings) -> bool:
    """Whether there was such a bar to lift."""
    return bool(_kept_jobs(settings).update(command_key=_RELEASED))


def _kept_jobs(settings: Settings) -> QuerySet[ImportJob]:
    jobs = ImportJob.objects.filter(command_key=command_key(settings), state__in=SUCCESSFUL, check_only=False)
    return jobs.filter(**{"masked_settings__checkpoint__keep-after-success": "origin"})

"""What the service does by itself, beside its jobs. Each chore is safe to run in several workers at once."""

import logging
import threading
import time
from collections.abc import Callable

from django import db
from django.db import transaction
from django.utils import timezone

from importer.errors import ImporterError
from lightning_web.jobs.errors import NotAllowedError, StateError
from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import ImportConfig
from lightning_web.jobs.reports import webhooks
from lightning_web.jobs.services import schedules, submissions, uploads
from lightning_web.jobs.services.drafts import Draft

logger = logging.getLogger(__name__)


def start_chores() -> None:
    """Each has a thread, so that a slow webhook cannot delay a schedule."""
    for chore, period_s in (webhooks.send_due, 1), (run_due_configs, 5), (uploads.remove_expired, 600):
        threading.Thread(target=_repeat, args=(chore, period_s), name=chore.__name__, daemon=True).start()


def run_due_configs() -> None:
    """Runs that were missed while no worker was up become one."""
    for config in ImportConfig.objects.filter(next_run_at__lte=timezone.now()):
        this = ImportConfig.objects.filter(pk=config.pk)
        with transaction.atomic():
            if this.filter(next_run_at=config.next_run_at).update(
                next_run_at=schedules.next_run(config.schedule)
            ):
                try:
                    _require_runnable(config)
                    this.update(
                        last_job=submissions.submit_draft(config.owner, Draft(config=config)), last_refusal=""
                    )
                except ImporterError as error:
                    this.update(last_refusal=storable(str(error)))
                    webhooks.announce_refusal(config)
                    logger.warning("the scheduled config %s made no job: %s", config.pk, error)


def _require_runnable(config: ImportConfig) -> None:
    if not config.owner.is_active:
        raise NotAllowedError("Its owner can no longer sign in.")
    if config.last_job and config.last_job.is_active:
        raise StateError(f"Job {config.last_job.pk}, of the run before, had not ended.")


def _repeat(chore: Callable[[], None], period_s: float) -> None:
    while True:
        time.sleep(period_s)
        try:
            chore()
        except Exception:
            logger.exception("a chore failed and will be tried again")
            db.connection.close()

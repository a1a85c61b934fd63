"""The part of `lightning-import` that needs Django to be set up."""

import gc
import logging
import signal
import time
from types import FrameType

from django import db
from django.conf import settings as django_settings

from importer.config import Settings
from importer.errors import ImporterError
from lightning_web.cli.display import Reporter, show_receipts
from lightning_web.cli.log_file import open_log
from lightning_web.cli.terminal import complain, say, warn
from lightning_web.jobs.foreground import Foreground
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.scheduler.core import load_core
from lightning_web.jobs.timeline import table_statuses
from lightning_web.logs import fields

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

logger = logging.getLogger(__name__)


def run_job(settings: Settings) -> int:
    """Returns the exit code."""
    if log_file := open_log(settings, django_settings.HOME):
        say(f"The log is written to {log_file}")
    foreground = Foreground(settings, load_core(say))
    gc.freeze()
    gc.enable()
    began_s = time.monotonic()
    logger.info("the whole procedure start")
    with foreground.open_job() as job:
        received = _interrupt_on_signals(foreground)
        reporter = Reporter(job)
        try:
            with reporter.watching() as watch:
                foreground.run(job, watch)
        except db.Error as error:
            fix = "Check the space in LIGHTNING_WEB_HOME, then run the same command again to resume."
            raise ImporterError(f"The job's progress cannot be recorded: {error}.", fix=fix) from None
    took = fields(takeTime=f"{time.monotonic() - began_s:.3f}s")
    logger.info("the whole procedure %s", "completed" if job.has_succeeded else "failed", extra=took)
    reporter.show_events(job)
    show_receipts(job)
    if job.has_succeeded:
        say(job.summary)
        return 0
    _explain(job)
    return 128 + received[0] if received and job.state == JobState.PAUSED else 1


def _interrupt_on_signals(foreground: Foreground) -> list[int]:
    received = []

    def handle(number: int, _: FrameType | None) -> None:
        received.append(number)
        foreground.interrupt()

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
            signal.signal(number, handle)
    return received


def _explain(job: ImportJob) -> None:
    if job.failure:
        complain(str(job.failure))
    elif job.state == JobState.PAUSED:
        complain(f"{job.summary} Run the same command again to resume.")
    else:
        complain(job.summary)
    for status in table_statuses(job, job.tables.filter(settled_at=None)):
        if status.is_half_ingested:
            warn(f"{status.table.name} is half ingested. Do not use it until the import has finished.")

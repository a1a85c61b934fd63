"""Celery's part: a message only says "look at job 17", and the database says what there is to do."""

import gc
import logging
import warnings

from celery import signals
from celery.exceptions import SecurityWarning
from kombu.exceptions import KombuError

from lightning_web.celery import app
from lightning_web.jobs.scheduler.core import load_core
from lightning_web.jobs.scheduler.timer import Timer
from lightning_web.jobs.scheduler.worker import Worker
from lightning_web.logs import fields

TASK = "work_on_job"
STOP_PATIENCE_S = 5

logger = logging.getLogger(__name__)


def call_worker(job_id: int) -> None:
    try:
        app.send_task(TASK, [job_id], retry=False, ignore_result=True)
    except (KombuError, OSError):
        logger.warning("the broker is unreachable; the timer will call again", extra=fields(job=job_id))


def run_worker(threads: int) -> int:
    """Be a Celery worker until a signal says to stop. Returns the exit code."""
    worker = Worker(load_core(logger.warning), call_worker, threads=threads)

    @app.task(name=TASK, shared=False)
    def work_on_job(job_id: int) -> None:
        worker.work_on(job_id)

    signals.worker_shutting_down.connect(lambda **_: worker.stop(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Having a receiver keeps Django's set-up.
    warnings.simplefilter("ignore", SecurityWarning)  # As root, it advises an option that we do not have.
    gc.freeze()  # What is imported stays, so the collector need not walk it again and again.
    timer = Timer(worker)
    timer.start()
    logger.info("worker started", extra=fields(worker=worker.name, threads=threads))
    process = app.Worker(
        concurrency=threads,
        hostname=worker.name,
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    process.start()
    timer.stop(patience_s=STOP_PATIENCE_S)
    return process.exitcode or 0

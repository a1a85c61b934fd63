"""Celery's part: a message only says "look at job 17", and the database says what there is to do."""

import gc
import logging
import math
import threading
import time
import warnings
from functools import partial

from celery import signals
from celery.exceptions import SecurityWarning
from django import db
from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from kombu.exceptions import KombuError

from importer.steps.catalog import warm_up
from lightning_web.celery import app
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.models.job import ACTIVE
from lightning_web.jobs.scheduler import lifecycle, roster
from lightning_web.jobs.scheduler.core import Core
from lightning_web.jobs.scheduler.disks import disk_id
from lightning_web.jobs.scheduler.ledger import LEASE
from lightning_web.jobs.scheduler.timer import Timer
from lightning_web.jobs.scheduler.worker import Worker
from lightning_web.logs import fields

TASK = "work_on_job"
STOP_PATIENCE_S = 5
POLL_S = 0.05

logger = logging.getLogger(__name__)


def call_worker(job_id: int) -> None:
    try:
        app.send_task(TASK, [job_id], retry=False, ignore_result=True)
    except (KombuError, OSError):
        logger.warning("the broker is unreachable; the timer will call again", extra=fields(job=job_id))


def call_worker_on_commit(job_id: int) -> None:
    transaction.on_commit(partial(call_worker, job_id))


def run_worker(core: Core, threads: int) -> int:
    """Be a Celery worker until a signal says to stop. Returns the exit code."""
    worker = Worker(core, call_worker, threads=threads, disk=disk_id())
    warm_up()

    @app.task(name=TASK, shared=False)
    def work_on_job(job_id: int) -> None:
        worker.work_on(job_id)

    signals.worker_shutting_down.connect(lambda **_: worker.stop(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Having a receiver keeps Django's set-up.
    warnings.simplefilter("ignore", SecurityWarning)  # As root, it advises an option that we do not have.
    gc.freeze()  # What is imported stays, so the collector need not walk it again and again.
    connection_created.connect(_limit_idle_transactions)
    timer = Timer(worker, partial(_look_at, worker))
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
    _retire(worker, timer)
    return process.exitcode or 0


def _look_at(worker: Worker, job_id: int) -> None:
    def look() -> None:
        try:
            worker.work_on(job_id)
        except db.Error:
            logger.exception("the application's database failed; the timer will look again")
        finally:
            db.connection.close()

    threading.Thread(target=look, daemon=True).start()


def _limit_idle_transactions(connection: BaseDatabaseWrapper, **_: object) -> None:
    """A worker that stalls within a transaction would hold its job's lock until it woke."""
    limit_s = math.ceil(LEASE.total_seconds())
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"SET idle_in_transaction_session_timeout = '{limit_s}s'")
        elif getattr(connection, "mysql_is_mariadb", False):
            cursor.execute(f"SET idle_transaction_timeout = {limit_s}")


def _retire(worker: Worker, timer: Timer) -> None:
    """The last worker to stop leaves the targets as it found them. Its jobs go on when one starts."""
    worker.stop()
    deadline_s = time.monotonic() + STOP_PATIENCE_S
    while worker.busy_threads and time.monotonic() < deadline_s:
        time.sleep(POLL_S)
    timer.stop(patience_s=STOP_PATIENCE_S)
    roster.remove(worker.name)
    if not roster.heard_within(LEASE).exists():
        for job in filter(ImportJob.is_readable, ImportJob.objects.filter(state__in=ACTIVE, command_key="")):
            lifecycle.requeue(job.pk, job.revision)
            worker.import_mode.release(job)
            worker.tidier.leave_target(job)

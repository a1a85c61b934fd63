"""Celery's part: a message only says "look at job 17", and the database says what there is to do."""

import logging

from kombu.exceptions import KombuError

from lightning_web.celery import app
from lightning_web.logs import fields

logger = logging.getLogger(__name__)


def call_worker(job_id: int) -> None:
    try:
        app.send_task("work_on_job", [job_id], retry=False)
    except (KombuError, OSError):
        logger.warning("the broker is unreachable; the timer will call again", extra=fields(job=job_id))

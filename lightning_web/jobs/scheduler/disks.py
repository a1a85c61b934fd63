"""Workers that share a scratch folder find the same id in it. A table with files there stays with them."""

import uuid
from contextlib import suppress

from django.conf import settings

from importer.record import Record
from lightning_web.jobs.scheduler.attempt import Attempt

_ID_FOLDER = "disk-id"


def disk_id() -> str:
    """The name of the one file in a folder. Of several first workers, only one can rename its draft there."""
    folder = settings.SCRATCH / _ID_FOLDER
    if not folder.exists():
        draft = folder.with_suffix(f".{(name := uuid.uuid4().hex)}")
        draft.mkdir(parents=True)
        (draft / name).touch()
        with suppress(OSError):
            draft.rename(folder)
    return str(min(folder.iterdir()).name)


def pin(attempt: Attempt, position: int, result: Record) -> None:
    """If the result is a table's plan, and the table will need scratch, bind its steps to one disk."""
    job, worker = attempt.job, attempt.worker
    if worker.disk and (need := worker.core.scratch_need(job.settings, result)):
        table = job.tables.filter(position=position)
        if need != "unlikely" or table.filter(repeats__gt=0).exists():
            disk = job.plan_disk if need == "plan" else worker.disk
            table.update(disk=disk)
            job.checkpoints.filter(table_index=position).update(disk=disk)

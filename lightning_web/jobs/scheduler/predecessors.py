"""What the records say about the rows that other jobs have left in a table."""

import json
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from importer.steps.step import UnfinishedJob
from importer.target.findings import UNFINISHED_ROWS
from importer.target.table import TableName
from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import ImportJob, JobState, TableImport
from lightning_web.jobs.models.job import ACTIVE, SUCCESSFUL

_HAS_WRITTEN = Q(rows_imported__gt=0) | Q(has_begun_ingest=True)


class _Write(NamedTuple):
    """One job's import into the table."""

    began_at: datetime
    job: ImportJob
    server_id: int
    had_rows: bool
    is_verified: bool


def unfinished_job(job: ImportJob, name: TableName, server_id: int) -> UnfinishedJob | None:
    # Another id means that the table has been truncated or made anew since.
    writes = [write for write in _writes(job, name) if write.server_id == server_id]
    for write in writes:
        if not _has_finished(write.job) and not any(_waives(other, write.job) for other in writes):
            label = f"job {write.job.pk} ({write.job.state})"
            return UnfinishedJob(
                write.job.key, label, write.is_verified, write.job.state == JobState.CANCELLED
            )
        if not write.had_rows:
            break  # So no row of an earlier job is left.
    return None


def verified_since(job: ImportJob, name: TableName, moment: datetime) -> list[TableImport]:
    """Other jobs' imports into the table."""
    return _other_imports(job, name, _HAS_WRITTEN, Q(settled_at__gt=moment))


def is_being_imported(job: ImportJob, name: TableName) -> bool:
    """By another job."""
    return bool(_other_imports(job, name, Q(job__state__in=ACTIVE, settled_at=None)))


def _other_imports(job: ImportJob, name: TableName, *conditions: Q) -> list[TableImport]:
    stored = TableName(*map(storable, name))
    imports = TableImport.objects.filter(job__target=job.target, job__check_only=False).exclude(job=job)
    alike = imports.filter(*conditions, database=stored.database, table=stored.table).select_related("job")
    return [table for table in alike if table.target == stored]  # To MySQL, café and cafe are one name.


def _writes(job: ImportJob, name: TableName) -> list[_Write]:
    """The latest first. A job that starts again keeps its number, so numbers do not give that order."""
    if not _other_imports(job, name, _HAS_WRITTEN, ~Q(job__state__in=SUCCESSFUL)):
        return []  # The usual case, in which no plan need be read.
    writes = []
    for table in _other_imports(job, name, _HAS_WRITTEN):
        if step := table.finished_plan():
            plan, is_verified = json.loads(step.result), table.settled_at is not None
            assert step.finished_at
            writes.append(
                _Write(step.finished_at, table.job, plan["server_id"], plan["had_rows"], is_verified)
            )
    return sorted(writes, key=lambda write: write.began_at, reverse=True)


def _has_finished(job: ImportJob) -> bool:
    """A job releases its locks before it reports its success."""
    return job.has_succeeded or (job.state == JobState.RUNNING and not job.has_open_steps())


def _waives(later: _Write, job: ImportJob) -> bool:
    """Whoever cancels a job and then imports past the check has accepted its rows for good."""
    return (
        job.state == JobState.CANCELLED
        and _has_finished(later.job)
        and job.finished_at is not None
        and later.began_at > job.finished_at
        and UNFINISHED_ROWS in later.job.masked_settings.get("lightning", {}).get("skip-checks", ())
    )

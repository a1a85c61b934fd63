"""What a job's receipt says beyond the job's own row."""

import json
from typing import NamedTuple

from django.db.models import Count, Q, Sum

from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.models.work import WHOLE

MAX_POSITIONS = 20
_BINLOG = "The dump was taken at binlog position "


class SourceFile(NamedTuple):
    path: str
    size: int | None  # None for a schema file.
    version: str  # What the storage reported, or the hash of a schema file's text.


def source_files(job: ImportJob) -> list[SourceFile]:
    """The files as they were when the job last planned."""
    plans = job.checkpoints.filter(result_kind="JobPlan", table_index=WHOLE, state="done").order_by("-id")
    plan = plans.values_list("result", flat=True).first()
    files = []
    for path, fingerprint in sorted(json.loads(plan)["files"].items()) if plan else []:
        size, is_data, version = fingerprint.partition(" ")
        files.append(SourceFile(path, int(size), version) if is_data else SourceFile(path, None, fingerprint))
    return files


def binlog_positions(job: ImportJob) -> dict[str, str]:
    """By the file that states each."""
    messages = job.events.filter(message__contains=f": {_BINLOG}").values_list("message", flat=True)
    parts = (message.partition(f": {_BINLOG}") for message in messages[:MAX_POSITIONS])
    return {file: position.removesuffix(".") for file, _, position in parts}


def table_totals(job: ImportJob) -> dict[str, int]:
    """Its conflicts, and how many tables have adjusted values or are half ingested."""
    return job.tables.aggregate(
        conflicts=Sum("conflicts", default=0),
        adjusted=Count("pk", filter=~Q(adjustments=[])),
        unusable=Count("pk", filter=Q(has_begun_ingest=True, settled_at=None)),
    )

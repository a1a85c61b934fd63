"""What the records say about the rows that other jobs have left in a table."""

import json

from django.db.models import Q

from importer.steps.step import UnfinishedJob
from importer.target.table import TableName
from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import ImportJob, TableImport


def unfinished_job(job: ImportJob, name: TableName, server_id: int) -> UnfinishedJob | None:
    imports = TableImport.objects.filter(job__target=job.target, job__check_only=False).exclude(job=job)
    of_table = imports.filter(database=storable(name.database), table=storable(name.table))
    latest = of_table.filter(Q(rows_imported__gt=0) | Q(has_begun_ingest=True)).order_by("job_id").last()
    if latest is None or latest.job.has_succeeded:
        return None
    plans = latest.job.checkpoints.filter(table_index=latest.position, result_kind="TablePlan", state="done")
    if any(json.loads(plan)["server_id"] != server_id for plan in plans.values_list("result", flat=True)):
        return None  # It has been truncated or made anew since.
    return UnfinishedJob(latest.job.key, f"job {latest.job_id} ({latest.job.state})")

"""Times the pages over 10,000 jobs, one of which has 5,000 tables and a million conflicts.

python -m benchmarks.pages
"""

import json
import os
import statistics
import sys
import tempfile
import time
from datetime import timedelta

JOBS, TABLES, CONFLICTS, REJECTS, EVENTS = 10_000, 5_000, 1_000_000, 10_000, 50_000
LIMIT_MS = 200
REPEATS = 7
PAGES = (
    *("/", "/?page=200", "/?q=nothing", "/?state=failed", "/audit/", "/audit/?q=nothing", "/workers/"),
    *("/jobs/1/", "/jobs/1/?tables=100&log=1000", "/jobs/1/?table=t4999&text=nothing", "/jobs/1/files/"),
    *("/jobs/1/conflicts/", "/jobs/1/conflicts/?page=40000", "/jobs/1/conflicts/?table=shop.t9"),
    *("/jobs/1/conflicts/?key=999999", "/jobs/1/conflicts/?file=nothing", "/jobs/1/conflicts/?index=nothing"),
    *("/jobs/1/conflicts/?state=reviewed", "/jobs/1/conflicts/999999/", "/jobs/1/rejects/"),
    *("/jobs/1/conflicts/?file=shop.lost.csv", "/lightning-conflicts/"),
)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="pages-") as home:
        os.environ.pop("LIGHTNING_WEB_DATABASE_URL", None)
        os.environ.update(LIGHTNING_WEB_HOME=home, DJANGO_SETTINGS_MODULE="lightning_web.settings")
        from lightning_web.cli.startup import set_up_django

        set_up_django()
        fill()
        slow = [page for page in PAGES if not _is_quick(page)]
    sys.exit(f"Over {LIMIT_MS} ms: {', '.join(slow)}" if slow else 0)


def fill(*, conflicts: int = CONFLICTS) -> None:
    from django.db import transaction
    from django.utils import timezone

    from lightning_web.jobs.models import AuditEntry, Event, ImportJob

    now = timezone.now()
    usual = {"state": "succeeded", "mode": "logical", "source": "/exports/shop", "target": "tidb:4000"}
    usual |= {"started_at": now - timedelta(hours=1), "finished_at": now, "table_count": TABLES}
    with transaction.atomic():
        jobs = ImportJob.objects.bulk_create(ImportJob(name=f"Night {n}", **usual) for n in range(JOBS))
        AuditEntry.objects.bulk_create(AuditEntry(action="submit", object_name=job.name) for job in jobs)
        Event.objects.bulk_create(
            Event(job=jobs[0], level="info", message=f"Line {n}.") for n in range(EVENTS)
        )
        jobs[0].rows_rejected, jobs[0].rows_lost = REJECTS, conflicts
        jobs[0].encrypted_settings = _settings()
        jobs[0].save()
        _add_tables(jobs[0].pk, conflicts)
        _add_losses(conflicts)


def _settings() -> str:
    from lightning_web.jobs.encryption import encrypt

    return encrypt("{}")


def _add_tables(job_id: int, conflicts: int) -> None:
    from django.utils import timezone

    from importer.steps.step import Phase
    from lightning_web.jobs.models import Checkpoint, TableImport

    now = timezone.now()
    usual = {
        "job_id": job_id,
        "database": "shop",
        "source_bytes": 2**30,
        "settled_at": now,
        "mode": "logical",
    }
    TableImport.objects.bulk_create(TableImport(position=n, table=f"t{n}", **usual) for n in range(TABLES))
    TableImport.objects.filter(position__lt=10).update(conflicts=conflicts // 10)
    TableImport.objects.filter(position=0).update(rows_rejected=REJECTS)
    steps = [
        Checkpoint(
            identity_hash=f"{n} {phase}",
            phase=phase,
            table_index=n,
            started_at=now - timedelta(minutes=55 - 13 * turn),
            finished_at=now - timedelta(minutes=43 - 13 * turn),
        )
        for n in range(TABLES)
        for turn, phase in enumerate((Phase.SCAN, Phase.LOAD, Phase.VERIFY, Phase.ANALYZE))
    ]
    files = {f"shop.t{n // 4}.{n % 4}.csv": f"{2**28} 1" for n in range(4 * TABLES)}
    steps.append(Checkpoint(phase=Phase.PLAN, result_kind="JobPlan", result=json.dumps({"files": files})))
    for step in steps:
        step.job_id, step.state = job_id, "done"
    Checkpoint.objects.bulk_create(steps)


def _add_losses(conflicts: int) -> None:
    from django.db import connection

    from lightning_web.jobs.models import ConflictRecord, RejectedRow
    from lightning_web.jobs.models.losses import file_hash

    RejectedRow.objects.bulk_create(
        RejectedRow(table_id=1, number=n, file="a.csv", line=n, reason="Bad.", format="csv", text=b"1,x\n")
        for n in range(REJECTS)
    )
    row = "json_object('id', '' || n, 'customer', 'Customer ' || n, 'total', '{}')"
    columns = {
        "table_id": f"1 + n * 10 / {conflicts}",
        "number": "n",
        "index_name": "'PRIMARY'",
        "reviewed": "0",
    }
    columns["key"] = "json_object('id', '' || n)"
    for side, total in ("kept", "9.50"), ("lost", "7.00"):
        columns |= {f"{side}_file": f"'shop.{side}.csv'", f"{side}_line": "n", f"{side}_time_zone": "''"}
        columns[f"{side}_file_hash"] = str(file_hash(f"shop.{side}.csv"))
        columns[f"{side}_values"] = row.format(total)
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n < {conflicts - 1}) "
            f"INSERT INTO {ConflictRecord._meta.db_table} ({', '.join(columns)}) "
            f"SELECT {', '.join(columns.values())} FROM c"
        )


def _is_quick(page: str) -> bool:
    """Judged by processor time, which other work on the machine does not lengthen."""
    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.get_or_create(username="admin", is_staff=True)[0])
    with CaptureQueriesContext(connection) as queries:
        assert client.get(page).status_code == 200, page
    query_count, clock_ms, processor_ms = len(queries), [], []
    for _ in range(REPEATS):
        began_s, used_s = time.perf_counter(), time.process_time()
        client.get(page)
        clock_ms.append(1000 * (time.perf_counter() - began_s))
        processor_ms.append(1000 * (time.process_time() - used_s))
    clock, processor = statistics.median(clock_ms), statistics.median(processor_ms)
    print(f"{page:44} {query_count:3} queries {clock:6.0f} ms, {processor:4.0f} ms of processor", flush=True)
    return processor < LIMIT_MS


if __name__ == "__main__":
    main()

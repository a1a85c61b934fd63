import html
import re
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from importer.steps.step import Phase
from lightning_web.jobs.models import Checkpoint, ConflictRecord, ImportJob, RejectedRow, TableImport
from lightning_web.jobs.models.losses import file_hash

TARGET_PASSWORD = "s3cret-of-the-target"
HTMX = {"HX-Request": "true"}


def signed_in(user):
    client = Client()
    client.force_login(user)
    client.user = user
    return client


def text_of(response):
    """What a reader sees, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def errors_of(response):
    """Each field's error, as it is shown beside the field."""
    found = re.findall(r'<p class="error" id="id_(\w+)_error">(.*?)</p>', response.text, re.DOTALL)
    return {name: html.unescape(re.sub(r"<[^>]*>", "", message)) for name, message in found}


def fields_of(response):
    """What a browser would send of New import, untouched."""
    form = response.context["form"]
    return {field.name: field.value() for field in form if field.value()}


def update(job, **changes):
    ImportJob.objects.filter(pk=job.pk).update(**changes)
    job.refresh_from_db()


def add_tables(job, count, phase=Phase.LOAD, **attributes):
    """Tables with one step each, which began 5 s ago. It took 3 s if the table is settled."""
    first, began = job.tables.count(), timezone.now() - timedelta(seconds=5)
    ended = attributes.get("settled_at") and began + timedelta(seconds=3)
    positions = range(first, first + count)
    attributes = {"database": "shop", "source_bytes": 1000} | attributes
    TableImport.objects.bulk_create(
        TableImport(job=job, position=n, table=f"t{n}", **attributes) for n in positions
    )
    Checkpoint.objects.bulk_create(
        Checkpoint(job=job, identity_hash=n, phase=phase, table_index=n, started_at=began, finished_at=ended)
        for n in positions
    )
    update(job, table_count=first + count)


def add_losses(job, count, text="x"):
    """A settled table with as many conflicts as rejected rows."""
    add_tables(job, 1, settled_at=timezone.now(), conflicts=count, rows_rejected=count)
    table = job.tables.last()
    sides = {"kept_file": f"{text}.2.csv", "kept_line": 7, "lost_file": f"{text}.1.csv", "lost_line": 3}
    sides |= {f"{side}_hash": file_hash(sides[side]) for side in ("kept_file", "lost_file")}
    ConflictRecord.objects.bulk_create(
        ConflictRecord(
            table=table,
            number=n,
            index_name="PRIMARY",
            key={"id": f"{text}{n}"},
            kept_values={"id": str(n), "note": text},
            lost_values={"id": str(n), "note": None},
            **sides,
        )
        for n in range(count)
    )
    reject = {"file": f"{text}.csv", "reason": f"{text} is bad.", "format": "csv", "heading": b"id,note\n"}
    RejectedRow.objects.bulk_create(
        RejectedRow(table=table, number=n, line=n + 2, text=f"{n},{text}\n".encode(), **reject)
        for n in range(count)
    )
    update(job, rows_rejected=job.rows_rejected + count, rows_lost=job.rows_lost + count)
    return table

"""Stores a job's conflicts and bad rows, and gives the bad rows back as files."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from django.db import connection, models
from django.db.models import F, Min, QuerySet, Sum
from django.db.models.constants import OnConflict
from pydantic_core import to_json

from importer.config import build_settings
from importer.config.source import UNCONVERTED_CHARSETS
from importer.conflicts.records import Conflict, Reject, RowImage
from lightning_web.jobs.documents import nest, overlay
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import ConflictRecord, ImportJob, RejectedRow, TableImport
from lightning_web.jobs.models.job import RESUMABLE
from lightning_web.jobs.models.losses import file_hash

ROWS_PER_READ = 500

_file = lru_cache(256)(storable)


def count_conflicts(table: TableImport, count: int) -> int:
    TableImport.objects.filter(pk=table.pk).update(conflicts=count)
    return _total(table, "conflicts")


def store_conflicts(table: TableImport, conflicts: Sequence[Conflict]) -> None:
    names = "index_name key lost_file lost_file_hash lost_line lost_values lost_time_zone"
    names += " kept_file kept_file_hash kept_line kept_values kept_time_zone reviewed"
    rows = [
        (each.number, each.index_name, _json(each.key), *_side(each.lost), *_side(each.kept), False)
        for each in conflicts
    ]
    _insert_new(ConflictRecord, table, names, rows)


def store_rejects(table: TableImport, rejects: Sequence[Reject]) -> int:
    """Returns how many the job has now. The caller holds the job's lock."""
    rows = [
        (origin, _file(at.file), at.line, at.column or "", _json(value), storable(reason), *text)
        for origin, at, value, reason, _, text in rejects
    ]
    added = _insert_new(RejectedRow, table, "file line column value reason format heading text", rows)
    unsettled = TableImport.objects.filter(pk=table.pk, settled_at=None)
    unsettled.update(rows_rejected=F("rows_rejected") + added)
    total = _total(table, "rows_rejected")
    ImportJob.objects.filter(pk=table.job_id).update(rows_rejected=total)
    return total


def raise_limits(job: ImportJob, *, threshold: int | str | None = None, max_error: int | None = None) -> None:
    """Give a stopped job another conflict.threshold or max-error, to be resumed with."""
    if job.state not in RESUMABLE:
        raise StateError("Only a paused or failed job can be given other limits.")
    limits = {"conflict.threshold": threshold, "lightning.max-error": max_error}
    stated = nest({key: value for key, value in limits.items() if value is not None})
    job.freeze(build_settings(overlay(job.document(), stated)))
    job.save(update_fields=["encrypted_settings", "masked_settings"])


@dataclass(frozen=True)
class RejectFile:
    """Bad rows under a name that routes them to their table, to be imported with the job's own settings."""

    name: str
    heading: bytes
    rows: QuerySet[RejectedRow]

    def content(self) -> Iterator[bytes]:
        yield self.heading
        yield from map(bytes, self.rows.values_list("text", flat=True).iterator(ROWS_PER_READ))


def reject_files(table: TableImport) -> list[RejectFile]:
    """One file, or one for each format and header where the table's sources differ in those."""
    rows, files = table.rejected_rows.all(), []
    # The rows were decoded as they were read, and the mark outranks the character set that the job states.
    is_decoded = table.job.settings.mydumper.data_character_set not in UNCONVERTED_CHARSETS
    mark = codecs.BOM_UTF8 if is_decoded else b""
    stem = ".".join(quote(name, safe="").replace(".", "%2E") for name in (table.database, table.table))
    for number, kind in enumerate(
        rows.values("format", "heading").annotate(first=Min("number")).order_by("first")
    ):
        suffix, heading = kind["format"], bytes(kind["heading"])
        alike = rows.filter(format=suffix, heading=heading)
        files.append(RejectFile(f"{stem}.{number:03}.{suffix}", mark + heading, alike))
    return files


def _side(row: RowImage) -> tuple[str, int, int | None, str, str]:
    file, line = (_file(row.at.file), row.at.line) if row.at else ("", None)
    return file, file_hash(file), line, _json(row.values), row.time_zone


def _json(value: object) -> str:
    return to_json(value).decode()


def _total(table: TableImport, field: str) -> int:
    return int(TableImport.objects.filter(job_id=table.job_id).aggregate(total=Sum(field))["total"])


def _insert_new(
    model: type[models.Model],
    table: TableImport,
    names: str,
    rows: Sequence[tuple[int | str | bytes | None, ...]],
) -> int:
    """Rows that start with their number. Returns how many were new. The ORM would take five times as long."""
    ops, columns = connection.ops, ["table_id", "number", *names.split()]
    head = f"{ops.insert_statement(on_conflict=OnConflict.IGNORE)} {model._meta.db_table}"
    head += f" ({', '.join(map(ops.quote_name, columns))}) VALUES ({', '.join(['%s'] * len(columns))})"
    tail = ops.on_conflict_suffix_sql([], OnConflict.IGNORE, [], [])
    with connection.cursor() as cursor:
        cursor.executemany(f"{head} {tail}", [(table.pk, *row) for row in rows])
        return int(cursor.rowcount)

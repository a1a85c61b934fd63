"""Stores a job's conflicts and bad rows."""

from collections.abc import Sequence
from functools import lru_cache

from django.db import connection, models
from django.db.models import F, Sum
from django.db.models.constants import OnConflict

from importer.conflicts.losses import Conflict, Reject, Values
from importer.errors import Place
from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import ConflictRecord, ImportJob, RejectedRow, TableImport
from lightning_web.jobs.models.losses import file_hash, json_text
from lightning_web.jobs.scheduler import sql


def count_conflicts(table: TableImport, count: int) -> int:
    TableImport.objects.filter(pk=table.pk).update(conflicts=count)
    return _total(table, "conflicts")


def store_conflicts(table: TableImport, conflicts: Sequence[Conflict]) -> None:
    names = "index_name key lost_file lost_file_hash lost_line lost_values lost_time_zone"
    names += " kept_file kept_file_hash kept_line kept_values kept_time_zone"
    rows = [
        (number, index_name, json_text(key), *_side(*lost), *_side(*kept))
        for number, index_name, key, lost, kept in conflicts
    ]
    _insert_new(ConflictRecord, table, names, rows)


def store_rejects(table: TableImport, rejects: Sequence[Reject]) -> int:
    """Returns how many the job has now. The caller holds the job's lock."""
    rows = [
        (
            origin,
            _file_and_hash(at.file)[0],
            at.line,
            at.column or "",
            json_text(value),
            storable(reason),
            *text,
        )
        for origin, at, value, reason, _, text in rejects
    ]
    added = _insert_new(RejectedRow, table, "file line column value reason format heading text", rows)
    unsettled = TableImport.objects.filter(pk=table.pk, settled_at=None)
    unsettled.update(rows_rejected=F("rows_rejected") + added)
    total = _total(table, "rows_rejected")
    ImportJob.objects.filter(pk=table.job_id).update(rows_rejected=total)
    return total


def _side(at: Place | None, values: Values, time_zone: str) -> tuple[str, int, int | None, str, str]:
    file, digest = _file_and_hash(at.file if at else "")
    return file, digest, at.line if at else None, json_text(values), time_zone


@lru_cache(256)
def _file_and_hash(path: str) -> tuple[str, int]:
    file = storable(path)
    return file, file_hash(file)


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
    head += f" ({', '.join(map(ops.quote_name, columns))})"
    tail = ops.on_conflict_suffix_sql([], OnConflict.IGNORE, [], [])
    return sql.insert(head, [(table.pk, *row) for row in rows], tail)

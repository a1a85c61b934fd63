"""Reviewing conflicts: a job's own, and those that Lightning has recorded on a target."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from importer.config import build_settings
from importer.conflicts.lightning_records import DEFAULT_SCHEMA, RecordPage, read_records
from importer.conflicts.reversal import Side, swap_rows
from importer.target.session import connect
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ConflictRecord, Connection, ImportJob, TableImport
from lightning_web.jobs.models.losses import file_hash, json_text
from lightning_web.jobs.permissions import access, roles
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.reports import exports
from lightning_web.jobs.scheduler import predecessors
from lightning_web.jobs.services import steering

FEW_CONFLICTS = 2000


@dataclass(frozen=True)
class ConflictFilter:
    """An empty field lets every conflict through."""

    table: str = ""  # As database.table.
    index: str = ""
    file: str = ""  # Of either row.
    key: str = ""  # A part of the key's values.
    reviewed: bool | None = None
    ids: list[int] | None = None


def tables_named(job: ImportJob, name: str = "") -> QuerySet[TableImport]:
    """A job's tables, or the one called database.table, where either part may hold dots."""
    if not name:
        return job.tables.all()
    # Compared here, as to MySQL café and cafe are one name.
    names = job.tables.values_list("pk", "database", "table")
    return job.tables.filter(pk__in=[pk for pk, *parts in names if ".".join(parts) == name])


def find_conflicts(job: ImportJob, wanted: ConflictFilter | None = None) -> QuerySet[ConflictRecord]:
    wanted = wanted or ConflictFilter()
    rows = ConflictRecord.objects.filter(table__in=tables_named(job, wanted.table))
    if wanted.file:
        rows = _from_file(rows, wanted.file)
    if wanted.index:
        rows = rows.filter(index_name=wanted.index)
    if wanted.key:
        as_stored = json_text(wanted.key)[1:-1]
        rows = rows.alias(key_text=Cast("key", TextField())).filter(key_text__contains=as_stored)
    if wanted.reviewed is not None:
        rows = rows.filter(reviewed__in=[wanted.reviewed])  # A bare `WHERE reviewed` would use no index.
    if wanted.ids is not None:
        rows = rows.filter(pk__in=wanted.ids)
    return rows.prefetch_related("table")


def _from_file(rows: QuerySet[ConflictRecord], file: str) -> QuerySet[ConflictRecord]:
    """A file with few conflicts is found by index. With many, reading in order soon fills a page."""
    ids: set[int] = set()
    for side in "lost_file_hash", "kept_file_hash":
        ids.update(
            rows.filter(**{side: file_hash(file)}).order_by().values_list("pk", flat=True)[:FEW_CONFLICTS]
        )
    if len(ids) < FEW_CONFLICTS:
        rows = ConflictRecord.objects.filter(pk__in=ids)
    return rows.filter(Q(lost_file=file) | Q(kept_file=file))


def differing_columns(conflict: ConflictRecord) -> list[str]:
    kept, lost = conflict.kept_values, conflict.lost_values
    return [name for name in kept | lost if kept.get(name, ...) != lost.get(name, ...)]


@transaction.atomic
def mark_conflicts(job: ImportJob, wanted: ConflictFilter, *, by: User, reviewed: bool = True) -> int:
    count = find_conflicts(job, wanted).update(reviewed=reviewed)
    steering.authorize(job, by, "review" if reviewed else "unreview", f"conflicts: {count:,}")
    return count


def export_conflicts(conflicts: QuerySet[ConflictRecord]) -> Iterator[bytes]:
    fields = (
        "index_name key kept_file kept_line kept_values lost_file lost_line lost_values reviewed is_reversed"
    )
    return exports.as_csv(conflicts, fields.split())


def keep_other_row(conflict: ConflictRecord, *, by: User) -> ConflictRecord:
    """Put the lost row in the kept row's place. Asked again, it puts the kept row back."""
    roles.require(by, Role.OPERATOR)
    table, job = conflict.table, conflict.table.job
    subject = f"conflict {conflict.pk} in {table.name}"
    settings = build_settings(steering.current_settings(job))
    _require_at_rest(table)
    # Audited before the write, which happens in another database and may be the last that we do.
    steering.authorize(job, by, "try other row", subject)
    kept = Side(conflict.kept_values, conflict.kept_time_zone, not conflict.kept_file)
    lost = Side(conflict.lost_values, conflict.lost_time_zone, not conflict.lost_file)
    held, wanted = (lost, kept) if conflict.is_reversed else (kept, lost)
    with connect(settings) as session:
        swap_rows(session, table.target, held, wanted)
    with transaction.atomic():
        conflict.is_reversed, conflict.reviewed = not conflict.is_reversed, True
        conflict.save(update_fields=["is_reversed", "reviewed"])
        steering.authorize(job, by, "keep other row", subject)
    return conflict


def lightning_conflicts(
    user: User, connection: Connection, *, schema: str = "", source: str = "", table: str = "", page: int = 1
) -> RecordPage:
    """A page of one of Lightning's tables of conflicts, or of the first that the target has."""
    access.check_grants(user, connection)
    with connect(build_settings(connection.document())) as session:
        return read_records(session, schema or DEFAULT_SCHEMA, source, table, page)


def require_imported(table: TableImport) -> None:
    """The table is finished, and its target can still be reached."""
    job = table.job
    if job.check_only or not table.settled_at:
        raise StateError("The job has not imported this table.", at=table.name)
    if not job.connection or job.connection.address != job.target:
        raise StateError("No connection leads to the job's target any more.")


def _require_at_rest(table: TableImport) -> None:
    require_imported(table)
    if predecessors.is_being_imported(table.job, table.target):
        raise StateError("Another job is importing into the table.", at=table.name, fix="Wait for its end.")

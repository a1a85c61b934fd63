"""Rejected rows: finding them, and importing them again once they are repaired."""

from collections.abc import Iterator, Mapping

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet

from importer.errors import SettingsError, UnsupportedError
from importer.sources.columns import column_rule
from lightning_web.jobs.documents import Document, overlay
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ImportJob, JobState, RejectedRow, TableImport, Upload
from lightning_web.jobs.permissions import roles
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.reports import exports
from lightning_web.jobs.services import steering, submissions, uploads
from lightning_web.jobs.services.drafts import Draft
from lightning_web.jobs.services.reviews import require_imported, tables_named

# The rejects for which `is_waiting` holds.
WAITING = Q(reimport=None) | Q(reimport__state=JobState.CANCELLED)

# What says how rows are read and written. The rest of a job's settings said where they were to be found.
_KEPT = {
    "mydumper": ("csv", "columns", "ignore-columns", "data-character-set", "case-sensitive"),
    "tidb": ("sql-mode", "session-vars"),
    "conflict": ("strategy", "threshold"),
}


def find_rejects(job: ImportJob, table: str = "") -> QuerySet[RejectedRow]:
    return RejectedRow.objects.filter(table__in=tables_named(job, table)).prefetch_related("table")


def export_rejects(rejects: QuerySet[RejectedRow]) -> Iterator[bytes]:
    """The reasons, to read. `exports.reject_files` has the rows, to repair."""
    return exports.as_csv(rejects, ["file", "line", "column", "value", "reason"])


def source_text(reject: RejectedRow) -> str:
    """The row as its file has it, without the line's end. A repair is this text, corrected."""
    return bytes(reject.text).removesuffix(_line_end(reject)).decode(errors="replace")


def is_waiting(reject: RejectedRow) -> bool:
    """No job has taken it, or only one that was cancelled."""
    return reject.reimport is None or reject.reimport.state == JobState.CANCELLED


def reimport_rejects(
    table: TableImport, *, by: User, repairs: Mapping[int, str] | None = None, upload: Upload | None = None
) -> ImportJob:
    """Queue a job for the rows in `repairs`, by id; or for repaired files; or for all rows as they are.

    A row is imported again only once. If it is still bad, it becomes a reject of the new job.
    """
    roles.require(by, Role.OPERATOR)
    _require_repairable(table)
    waiting = table.rejected_rows.filter(WAITING)
    chosen = waiting.filter(pk__in=list(repairs)) if repairs else waiting
    if repairs and upload:
        raise SettingsError("Send either repaired rows or an upload of repaired files.")
    count = chosen.count()
    taken = StateError(
        "These are not the table's rejects, or have been imported again already.", at=table.name
    )
    if not count or (repairs and count != len(repairs)):
        raise taken
    draft = Draft(
        connection=table.job.connection,
        upload=upload or _write_files(table, chosen, repairs or {}, by),
        settings=_settings(table, count),
        name=f"Rejects of {table.name}"[:200],
    )
    with transaction.atomic():
        job = submissions.submit_draft(by, draft)
        if chosen.update(reimport=job) != count:
            raise taken
        steering.authorize(table.job, by, "reimport", f"rows of {table.name}: {count:,}, by job {job.pk}")
    return job


def _require_repairable(table: TableImport) -> None:
    require_imported(table)
    job = table.job
    extracts = any(
        key.startswith("extract-") for route in job.masked_settings.get("routes", ()) for key in route
    )
    if extracts or table.rejected_rows.filter(file__regex="=.*/").exists():
        raise UnsupportedError(
            "These rows took values from their files' names or folders, which a new file would lack.",
            fix="Download them, and import them with constants in [[mydumper.columns]].",
        )


def _settings(table: TableImport, rows: int) -> Document:
    stated = table.job.masked_settings
    kept = {
        name: {key: value for key, value in stated.get(name, {}).items() if key in keys}
        for name, keys in _KEPT.items()
    }
    name = table.target
    if rules := kept["mydumper"].get("columns"):
        source = table.job.settings.mydumper
        own = column_rule(source, name)
        kept["mydumper"]["columns"] = [
            rule for rule, each in zip(rules, source.columns, strict=True) if each is own
        ]
    return overlay(kept, {"mydumper": {"target-table": name.sql}, "lightning": {"max-error": rows}})


def _write_files(
    table: TableImport, chosen: QuerySet[RejectedRow], repairs: Mapping[int, str], by: User
) -> Upload:
    upload = uploads.create_upload(by)

    def content(file: exports.RejectFile) -> Iterator[bytes]:
        yield file.heading
        for row in (file.rows & chosen).iterator(exports.ROWS_PER_READ):
            if row.pk in repairs:
                yield repairs[row.pk].rstrip("\r\n").encode(errors="replace") + _line_end(row)
            else:
                yield bytes(row.text)

    for number, file in enumerate(exports.reject_files(table)):
        if (file.rows & chosen).exists():
            name = f"rejects-{number:03}.{file.name.rpartition('.')[2]}"
            uploads.store_file(upload, name, sum(map(len, content(file))), content(file), by=by)
    return upload


def _line_end(reject: RejectedRow) -> bytes:
    stated = reject.table.job.masked_settings.get("mydumper", {}).get("csv", {}).get("terminator", "")
    text = bytes(reject.text)
    return next((end for end in (stated.encode(), b"\r\n", b"\r") if end and text.endswith(end)), b"\n")

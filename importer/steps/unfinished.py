"""Keeps a job from loading once more the rows that another, unfinished job has left in a table.

Either of two things shows such rows: the runner's own records, which outlast a cancelled job, or markers on
the target, which outlast a lost state folder.
"""

from importer.errors import TargetError
from importer.logical.markers import find_markers
from importer.steps.step import Context, UnfinishedJob
from importer.target.contents import server_id
from importer.target.findings import UNFINISHED_ROWS
from importer.target.locks import TableLocks
from importer.target.session import Session, connect
from importer.target.table import Table, TableName


def find_unfinished(context: Context, session: Session, name: TableName) -> UnfinishedJob | None:
    """For a table that holds rows."""
    if UNFINISHED_ROWS in context.settings.lightning.skip_checks:
        return None
    table_id = server_id(session, name)
    if recorded := context.unfinished_job(name, table_id):
        return recorded
    for markers in find_markers(session, [name.database], but=context.job_key):
        if markers.has_left_rows(session, name, table_id):
            return UnfinishedJob(markers.job_key, f"whose markers are in {markers.table}")
    return None


def find_stopped(context: Context, session: Session, name: TableName) -> UnfinishedJob | None:
    """For a job without the table's lock. One that holds its own locks may yet finish."""
    if not (job := find_unfinished(context, session, name)):
        return None
    with connect(context.settings) as own:  # The clock of `session` may stand at the job's start.
        if TableLocks(own, job.key).is_held(name.database):
            return None
    return find_unfinished(context, session, name)  # It may have let go of them because it has just finished.


def may_settle_by_keys(context: Context, table: Table) -> bool:
    """Then a row that has its key meets its earlier copy as a conflict."""
    return context.settings.conflict.is_resolved and bool(table.unique_keys)


def would_double(name: TableName, job: UnfinishedJob, reason: str = "") -> TargetError:
    if job.has_verified_table:
        problem = f"It was imported in full and verified by {job.label}. The same files would double it."
        way_on = "leave this table out with mydumper.filter"
    else:
        problem = f"It holds rows of an unfinished import, {job.label}, and this one could load them again."
        way_on = "empty the table with TRUNCATE TABLE"
    fix = (
        f'{way_on}. If every row has a unique key, conflict.strategy = "replace" is safe too. '
        f"If these are other rows, add {UNFINISHED_ROWS!r} to lightning.skip-checks."
    )
    if job.is_cancelled:
        fix = fix[0].upper() + fix[1:]
    else:
        fix = (
            f"Resume that import, or {fix} To need that only once, first cancel that import "
            "(lightning-import-ctl -checkpoint-remove all), or drop its marker table if its record is lost."
        )
    return TargetError(f"{problem} {reason}".strip(), at=str(name), fix=fix)

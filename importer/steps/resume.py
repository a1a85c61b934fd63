"""Whether an unfinished job can go on: its files and its tables must be the ones that it began with."""

from collections.abc import Iterable
from contextlib import suppress

from importer.errors import SourceError, TargetError
from importer.logical.markers import Markers
from importer.sources.plan import plan_sources
from importer.steps.inventory import fingerprint_files
from importer.steps.records import JobPlan, TablePlan
from importer.steps.step import Context, NotYet
from importer.target.contents import has_rows, server_id
from importer.target.describe import show_create
from importer.target.session import Session, connect

MAX_NAMES_SHOWN = 5


def can_resume(context: Context) -> bool:
    """False if nothing of the job is left on the target, so that it can start afresh instead."""
    try:
        [job] = context.results(JobPlan)
    except NotYet:
        return False
    plans = {}
    for table in range(len(job.tables)):
        with suppress(NotYet):
            plans[table] = context.results(TablePlan, table)[0]
    files = fingerprint_files(plan_sources(context.settings))
    changed = sorted(path for path in files | job.files if files.get(path) != job.files.get(path))
    with connect(context.settings) as session:
        tables = [_Inspection(session, context.job_key, table, plan) for table, plan in plans.items()]
        replaced = [str(table.name) for table in tables if table.is_replaced]
        written = [str(table.name) for table in tables if table.holds_our_rows]
        if not written:
            # With nothing to lose on the target, only hours of encoding are worth keeping.
            is_worth_it = any(plan.mode == "physical" for plan in plans.values()) and not (
                changed or replaced
            )
            if not is_worth_it:
                drop_markers(session, context.job_key, plans.values())
            return is_worth_it
    fix = f"To start afresh, empty or drop {_some(written)} and run the import again."
    if changed:
        problem = f"Part of this import is on the target, but the source has changed since: {_some(changed)}."
        raise SourceError(problem, fix=fix)
    if replaced:
        problem = f"Part of this import is on the target, but it no longer has the rows of {_some(replaced)}."
        raise TargetError(problem, fix=fix)
    return True


def drop_markers(session: Session, job_key: str, plans: Iterable[TablePlan]) -> list[str]:
    """Returns remarks on what could not be dropped."""
    databases = {plan.marker_database for plan in plans} - {""}
    return [remark for database in databases for remark in Markers(job_key, database).drop(session)]


class _Inspection:
    def __init__(self, session: Session, job_key: str, table: int, plan: TablePlan) -> None:
        self.name = name = plan.table.name
        is_same = show_create(session, name) is not None and server_id(session, name) == plan.server_id
        is_filled = is_same and has_rows(session, name)
        loaded = (
            _rows_loaded(session, Markers(job_key, plan.marker_database), table)
            if plan.marker_database
            else 0
        )
        self.is_replaced = not is_same or (loaded != 0 and not is_filled)
        self.holds_our_rows = is_filled and (plan.mode == "physical" or loaded != 0)


def _rows_loaded(session: Session, markers: Markers, table: int) -> int | None:
    """None if the markers are gone."""
    return markers.rows_loaded(session, table) if show_create(session, markers.table) else None


def _some(names: list[str]) -> str:
    more = len(names) - MAX_NAMES_SHOWN
    return ", ".join(names[:MAX_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)

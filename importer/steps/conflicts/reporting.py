"""The job's limits on conflicts and bad rows, and the two places where they are recorded."""

from collections.abc import Callable, Sequence

from importer.config import Settings
from importer.conflicts.keys import key_columns
from importer.conflicts.losses import Conflict, Reject, RowImage
from importer.conflicts.task_info import TaskInfo
from importer.errors import DuplicateKeyError, ImporterError
from importer.steps.results import TablePlan
from importer.steps.step import Context
from importer.steps.table_work import TableWork
from importer.target.retry import is_transient
from importer.target.session import SqlError, connect
from importer.target.table import Table, UniqueKey

MAX_RECORDED_IN_FULL = 1_000_000  # Under a greater threshold, each table records only its first few.
FEW_RECORDED = 10_000
MAX_PENDING_REJECTS = 2000
MAX_PENDING_BYTES = 8 * 2**20


def most_recorded(settings: Settings) -> int:
    limit = settings.conflict.limit
    return limit if limit <= MAX_RECORDED_IN_FULL else FEW_RECORDED


def count_conflicts(work: TableWork, count: int, example: Callable[[], ImporterError]) -> None:
    """State the table's number of conflicts so far, and stop if the job now has too many."""
    total, limit = work.context.count_conflicts(work.number, count), work.context.settings.conflict.limit
    if total > limit:
        error = example()
        raise DuplicateKeyError(
            f"{error.problem} The job has found {total:,} conflicts, and conflict.threshold is {limit:,}.",
            at=error.at,
            fix="If they are expected, raise conflict.threshold or set it to 'unlimited', and resume.",
        )


class ConflictKey:
    """A key that two rows share. None if the server has named one that we do not know."""

    def __init__(self, table: Table, key: UniqueKey | None) -> None:
        self._name = key.name if key else ""
        self._columns = [table.columns[at].name for at in key_columns(key)] if key else []

    def describe(self, number: int, lost: RowImage, kept: RowImage) -> Conflict:
        values = lost.values or kept.values
        key = {name: values[name] for name in self._columns if name in values}
        return Conflict(number, self._name, key, lost, kept)


def record_conflicts(work: TableWork, conflicts: Sequence[Conflict]) -> None:
    work.context.record_conflicts(work.number, conflicts)
    on_target(work.context, work.plan, lambda tables: tables.write_conflicts(conflicts))


def on_target(context: Context, plan: TablePlan, action: Callable[[TaskInfo], object]) -> bool:
    """Use Lightning's tables, if the job may. False if it may not."""
    database = context.settings.lightning.task_info_schema_name
    if not (database and plan.records_on_target):
        return False
    with connect(context.settings) as session:
        try:
            action(TaskInfo(session, context.job_key, context.task_id, plan.table.name))
        except SqlError as error:
            if is_transient(error):
                raise
            what = f"Conflicts and bad rows of {plan.table.name} are recorded with the job only"
            context.log("warning", f"{what}, not in {database}: {error.problem}")
            return False
    return True


class Rejects:
    """One step's bad rows, handed on in portions and counted against the job's one budget."""

    def __init__(self, work: TableWork) -> None:
        self._work, self._budget = work, work.context.settings.lightning.max_error
        self._pending: list[Reject] = []
        self._pending_bytes = 0

    def add(self, reject: Reject, error: ImporterError) -> None:
        self._pending.append(reject)
        self._pending_bytes += len(reject.text.row)
        self._last_error = error
        is_full = len(self._pending) > min(self._budget, MAX_PENDING_REJECTS)
        if is_full or self._pending_bytes > MAX_PENDING_BYTES:
            self.flush()

    def flush(self) -> None:
        work, rejects = self._work, self._pending
        if not rejects:
            return
        self._pending, self._pending_bytes = [], 0
        total = work.context.record_rejects(work.number, rejects)
        on_target(work.context, work.plan, lambda tables: tables.write_rejects(rejects))
        if total > self._budget:
            error = self._last_error
            error.problem += f" The job has found {total:,} bad rows, and max-error allows {self._budget:,}."
            error.fix = f"{error.fix} To go on without them, raise lightning.max-error and resume.".lstrip()
            raise error

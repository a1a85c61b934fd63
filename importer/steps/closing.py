"""What ends a table's import in every mode."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from importer.config.types import Level
from importer.errors import ImporterError, TargetError, VerificationError
from importer.record import Record
from importer.steps.next_id import find_next_id
from importer.steps.results import ChunkDone
from importer.steps.step import Context, Phase, Receipt, TableStep
from importer.steps.table_work import TableWork
from importer.values.adjustments import merge_adjustments

START_AGAIN = (
    "Empty the table with TRUNCATE TABLE, keep other writers and DDL away from it, and import again."
)


def replaced_error(work: TableWork) -> VerificationError:
    problem = "The table was dropped, truncated or altered during the import."
    return VerificationError(problem, at=str(work.plan.table.name), fix=START_AGAIN)


def account_for(work: TableWork, chunks: Sequence[ChunkDone], rows_imported: int) -> Receipt:
    """The receipt, if every row that the scans found is imported, rejected or lost to a conflict."""
    name, rows_read = work.plan.table.name, work.rows_scanned
    rejected, lost = sum(chunk.rejected for chunk in chunks), sum(chunk.lost for chunk in chunks)
    if not rows_read == sum(chunk.rows for chunk in chunks) == rows_imported + rejected + lost:
        others = f", {rejected:,} rejected and {lost:,} lost to conflicts" if rejected or lost else ""
        raise VerificationError(
            f"The files hold {rows_read:,} rows, but {rows_imported:,} were imported{others}.",
            at=str(name),
            fix="Empty the table and import it again.",
        )
    if left_out := dict.fromkeys(column for chunk in chunks for column in chunk.left_out):
        work.context.log(
            "warning", f"{name}: The source lacks {', '.join(left_out)}, so the default is used."
        )
    adjustments = merge_adjustments(each for chunk in chunks for each in chunk.adjustments)
    return Receipt(
        mode=work.plan.mode,
        rows_read=rows_read,
        rows_imported=rows_imported,
        rows_rejected=rejected,
        rows_lost=lost,
        adjustments=adjustments,
    )


def run_at_level(context: Context, level: Level, action: Callable[[], None]) -> bool:
    """Whether the action ran and succeeded. Under `optional`, a failure is only reported."""
    if level == "off":
        return False
    try:
        action()
    except ImporterError as error:
        if level == "required":
            raise
        context.log("warning", str(error))
        return False
    return True


class AnalyzeTable(TableStep[Record]):
    """Also hands in the table's receipt, as nothing follows it."""

    phase: ClassVar[Phase] = Phase.ANALYZE

    def run(self, context: Context) -> Record:
        work = TableWork(context, self.table)
        [receipt] = context.results(Receipt, self.table)
        if receipt.rows_imported:
            run_at_level(context, context.settings.post_restore.analyze, lambda: _analyze(work))
        context.settle(
            self.table, receipt.model_copy(update={"next_id": find_next_id(work, receipt.next_id)})
        )
        context.discard(work.folder)
        return Record()


def _analyze(work: TableWork) -> None:
    name = work.plan.table.name
    try:
        with work.borrow() as session:
            replies = work.query_table(session, f"ANALYZE TABLE {name.sql}")
        # MySQL and MariaDB report a failure as a row.
        problem = next((text for *_, kind, text in replies if kind.lower() == "error"), None)
    except TargetError as error:
        problem = error.problem
    if problem:
        fix = "Run ANALYZE TABLE yourself, or set post-restore.analyze = 'off'."
        raise TargetError(f"Its statistics could not be gathered: {problem}", at=str(name), fix=fix)

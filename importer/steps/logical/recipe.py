"""The steps of a table in logical mode."""

from itertools import chain
from typing import Any, ClassVar

from importer.formats.batch import Chunk
from importer.logical.loader import load_chunk
from importer.logical.markers import Markers
from importer.steps.closing import AnalyzeTable, account_for
from importer.steps.records import ChunkDone, TablePlan
from importer.steps.step import Context, Phase, Progress, Receipt, Step, TableStep
from importer.steps.table_work import TableWork
from importer.steps.typed_rows import ChunkStep, TypedRows
from importer.values.adjustments import Adjustment, merge_adjustments


def chunk_step(table: int, engine: int, part: int, chunk: Chunk) -> Step[Any]:
    return LoadChunk(table=table, part=part, chunk=chunk)


def closing_steps(plan: TablePlan, table: int) -> list[Step[Any]]:
    return [VerifyRows(table=table), AnalyzeTable(table=table)]


class LoadChunk(ChunkStep[ChunkDone]):
    phase: ClassVar[Phase] = Phase.LOAD
    result_type = ChunkDone

    def run(self, context: Context) -> ChunkDone:
        work = TableWork(context, self.table)
        typed = TypedRows(work, work.plan.table, stored_forms=False)
        batches = typed.read(self)
        first = next(batches)  # A chunk has one time zone and one SQL mode, which its session must have too.
        batch, warnings = first.batch, list[Adjustment]()

        def on_commit(rows: int) -> None:
            done_bytes = self.chunk.source_bytes * rows // self.chunk.rows
            context.report(
                Progress(done_bytes=done_bytes, rows_read=max(rows, typed.count), rows_imported=rows)
            )

        def on_warning(warning: Adjustment) -> None:
            warnings[:] = merge_adjustments([*warnings, warning])

        markers = Markers(context.job_key, work.plan.marker_database)
        load_chunk(
            lambda: work.connect(batch),
            markers,
            self.table,
            self.label,
            chain([first], batches),
            on_commit,
            context.check,
            on_warning,
        )
        done = typed.outcome()
        return done.model_copy(update={"adjustments": (*done.adjustments, *warnings)})


class VerifyRows(TableStep[Receipt]):
    """Compares the rows that the scans found with those that the markers vouch for."""

    phase: ClassVar[Phase] = Phase.VERIFY
    result_type = Receipt

    def run(self, context: Context) -> Receipt:
        work, loaded = TableWork(context, self.table), 0
        if work.plan.parts:
            with work.connect() as session:
                loaded = Markers(context.job_key, work.plan.marker_database).rows_loaded(session, self.table)
        return account_for(work, context.results(ChunkDone, self.table), loaded)

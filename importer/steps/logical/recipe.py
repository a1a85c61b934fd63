"""The steps of a table in logical mode."""

from typing import Any, ClassVar

from importer.formats.batch import Chunk
from importer.logical.markers import Markers
from importer.steps.closing import AnalyzeTable, account_for, replaced_error
from importer.steps.logical.loading import ChunkLoad, final_progress
from importer.steps.next_id import drop_cached_ids
from importer.steps.results import ChunkDone, TablePlan
from importer.steps.step import Context, Phase, Receipt, Step, TableStep
from importer.steps.table_work import TableWork
from importer.steps.typed_rows import ChunkStep
from importer.target.contents import has_rows, server_id


def chunk_step(table: int, engine: int, part: int, chunk: Chunk) -> Step[Any]:
    return LoadChunk(table=table, part=part, chunk=chunk)


def closing_steps(plan: TablePlan, table: int) -> list[Step[Any]]:
    return [VerifyRows(table=table), AnalyzeTable(table=table)]


def chunks_done(context: Context, table: int) -> list[ChunkDone]:
    return context.results(ChunkDone, table)


class LoadChunk(ChunkStep[ChunkDone]):
    phase: ClassVar[Phase] = Phase.LOAD
    result_type = ChunkDone

    done: ChunkDone | None = None  # If its scan has loaded it.

    def run(self, context: Context) -> ChunkDone:
        if self.done:
            context.report(final_progress(self.chunk, self.done))
            return self.done
        return ChunkLoad(TableWork(context, self.table), self).run()


class VerifyRows(TableStep[Receipt]):
    """Compares the rows that the scans found with those that the markers vouch for."""

    phase: ClassVar[Phase] = Phase.VERIFY
    result_type = Receipt

    def run(self, context: Context) -> Receipt:
        work, loaded = TableWork(context, self.table), 0
        chunks, name = context.results(ChunkDone, self.table), work.plan.table.name
        if work.plan.parts:
            with work.borrow() as session:
                loaded = Markers(context.job_key, work.plan.marker_database).rows_loaded(session, self.table)
                # The markers lie in another table, and would outlast a TRUNCATE of this one.
                if server_id(session, name) != work.plan.server_id or (
                    loaded and not has_rows(session, name)
                ):
                    raise replaced_error(work)
                drop_cached_ids(work, session, max((chunk.greatest_id for chunk in chunks), default=0))
        return account_for(work, chunks, loaded)

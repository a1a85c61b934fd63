"""The steps of a table in a check. Sifting has read and validated every row by the time that these run."""

from typing import Any, ClassVar

from importer.formats.batch import Chunk
from importer.record import Record
from importer.steps.closing import account_for
from importer.steps.conflicts.losers import find_losers
from importer.steps.conflicts.results import Settled, Sifted
from importer.steps.results import ChunkDone, TablePlan
from importer.steps.step import Context, Phase, Step, TableStep
from importer.steps.table_work import TableWork
from importer.steps.typed_rows import ChunkStep, TypedRows


def chunk_step(table: int, engine: int, part: int, chunk: Chunk) -> Step[Any]:
    return NoteConflicts(table=table, part=part, chunk=chunk)


def closing_steps(plan: TablePlan, table: int) -> list[Step[Any]]:
    return [FinishCheck(table=table)]


def chunks_done(context: Context, table: int) -> list[ChunkDone]:
    return context.results(ChunkDone, table)


class NoteConflicts(ChunkStep[ChunkDone]):
    """Reads a chunk again only if it has rows for the record of a conflict."""

    phase: ClassVar[Phase] = Phase.SCAN
    result_type = ChunkDone

    @property
    def rank(self) -> int:
        return super().rank + 99

    def run(self, context: Context) -> ChunkDone:
        work = TableWork(context, self.table)
        typed, losers = TypedRows(work, work.plan.table, stored_forms=False), find_losers(work)
        if losers and losers.wants_any(self.origins):
            for _ in typed.read(self):
                context.check()
        return typed.outcome()


class FinishCheck(TableStep[Record]):
    """Its receipt says what an import would do."""

    phase: ClassVar[Phase] = Phase.ANALYZE

    def run(self, context: Context) -> Record:
        work = TableWork(context, self.table)
        chunks = [chunk.done for chunk in context.results(Sifted, self.table)]
        for settled in context.results(Settled, self.table):
            if outcome := settled.outcome:
                chunks.append(ChunkDone(lost=outcome.verdicts.file.rows - outcome.displaced))
        if not self.table:
            context.log(
                "info", "A check does not try CHECK constraints, expressions, partitions or triggers."
            )
        fit = sum(chunk.rows - chunk.rejected - chunk.lost for chunk in chunks)
        context.settle(self.table, account_for(work, chunks, fit))
        context.discard(work.folder)
        return Record()

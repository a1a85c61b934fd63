"""The steps of a table in physical mode."""

from typing import Any

from importer.formats.batch import Chunk
from importer.steps.closing import AnalyzeTable
from importer.steps.physical.definition import RestoreDefinition
from importer.steps.physical.encode import EncodeChunk
from importer.steps.physical.engine import PlanEngine, ingest_rank
from importer.steps.physical.pacing import engine_steps
from importer.steps.physical.prepare import EnterImportMode
from importer.steps.physical.results import Encoded
from importer.steps.physical.verify import RebaseIds, VerifyPairs
from importer.steps.results import ChunkDone, TablePlan
from importer.steps.step import Context, Step

__all__ = ["EnterImportMode", "RestoreDefinition", "chunk_step", "chunks_done", "closing_steps"]


def chunk_step(table: int, engine: int, part: int, chunk: Chunk) -> Step[Any]:
    return EncodeChunk(table=table, engine=engine, part=part, chunk=chunk)


def chunks_done(context: Context, table: int) -> list[ChunkDone]:
    return [chunk.done for chunk in context.results(Encoded, table)]


def last_upload_rank(plan: TablePlan) -> int:
    assert plan.physical
    return ingest_rank(is_late=plan.physical.data_engines > 1)


def closing_steps(plan: TablePlan, table: int) -> list[Step[Any]]:
    assert plan.physical
    closing: list[Step[Any]] = [RebaseIds(table=table), VerifyPairs(table=table), AnalyzeTable(table=table)]
    if plan.is_small:
        return [
            PlanEngine(table=table, engine=0, content="records", is_late=False, with_entries=True),
            *closing,
        ]
    are_several = plan.physical.data_engines > 1
    return [
        *engine_steps(plan, table, 0),
        *([PlanEngine(table=table, content="ledger", is_late=True)] if are_several else []),
        PlanEngine(table=table, content="entries", is_late=are_several),
        *closing,
    ]

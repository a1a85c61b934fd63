"""The steps of a table in physical mode."""

from typing import Any

from importer.formats.batch import Chunk
from importer.steps.closing import AnalyzeTable
from importer.steps.physical.encode import EncodeChunk
from importer.steps.physical.engine import PlanEngine
from importer.steps.physical.prepare import EnterImportMode
from importer.steps.physical.verify import RebaseIds, VerifyPairs
from importer.steps.records import TablePlan
from importer.steps.step import Step

__all__ = ["EnterImportMode", "chunk_step", "closing_steps"]


def chunk_step(table: int, engine: int, part: int, chunk: Chunk) -> Step[Any]:
    return EncodeChunk(table=table, engine=engine, part=part, chunk=chunk)


def closing_steps(plan: TablePlan, table: int) -> list[Step[Any]]:
    assert plan.physical
    data_engines = range(len(plan.physical.commit_ts) - 1)
    are_several = len(data_engines) > 1
    return [
        *(
            PlanEngine(table=table, engine=engine, content="records", is_late=False)
            for engine in data_engines
        ),
        *([PlanEngine(table=table, content="ledger", is_late=True)] if are_several else []),
        PlanEngine(table=table, content="entries", is_late=are_several),
        RebaseIds(table=table),
        VerifyPairs(table=table),
        AnalyzeTable(table=table),
    ]

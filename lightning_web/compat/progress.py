"""A job's progress in the shapes of Lightning's /progress replies and of its checkpoints."""

import json
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from importer.steps.step import Phase
from lightning_web.compat.tally import CHUNK_PHASES, TableTally, Tally
from lightning_web.jobs.documents import Document
from lightning_web.jobs.models import Checkpoint, ImportJob, StepState

NOT_BEGUN, RUNNING, ENDED = range(3)


class Status(IntEnum):
    """Lightning's numbers for how far a table or an engine has come."""

    PENDING = 30
    IMPORTED = 120
    FINISHED = 210


class Standing(NamedTuple):
    """How the current or the last task stands. One that has ended without an error has succeeded."""

    job: ImportJob | None = None
    state: int = NOT_BEGUN
    error: str = ""


class ChunkPlace(NamedTuple):
    """The names are those of the columns of Lightning's chunks.csv."""

    engine_id: int
    path: str
    file_size: int
    offset: int
    pos: int
    end_offset: int
    prev_rowid_max: int
    rowid_max: int


def task_progress(standing: Standing) -> Document:
    error = {"m": standing.error} if standing.error else {}
    tables = {}
    for each in Tally(standing.job).tables if standing.job else ():
        is_cut_short = standing.state == ENDED and each.has_begun and not each.is_done
        state = ENDED if each.is_done or is_cut_short else RUNNING if each.has_begun else NOT_BEGUN
        sizes = {"w": int(each.source_bytes_through(Phase.ENCODE)), "z": each.table.source_bytes}
        tables[each.name] = sizes | {"s": state} | (error if is_cut_short else {})
    return {"t": tables or None, "s": standing.state, **error}


def table_progress(job: ImportJob, name: str) -> Document | None:
    table = next((table for table in Tally(job).tables if table.name == name), None)
    if table is None:
        return None
    engines: dict[int, Document] = {
        number: {"Status": status, "Chunks": []} for number, status in engine_statuses(table).items()
    }
    for chunk in chunk_places(table):
        engines[chunk.engine_id]["Chunks"].append(_describe(chunk))
    checksum = {"checksum": int(table.table.checksum)} if table.table.checksum.isdigit() else {}
    return {"Status": table_status(table), "Engines": engines, "Checksum": checksum}


def table_status(table: TableTally) -> Status:
    return Status.FINISHED if table.is_done else Status.PENDING


def engine_statuses(table: TableTally) -> dict[int, Status]:
    return {number: Status.IMPORTED if done else Status.PENDING for number, done in table.engines.items()}


def chunk_places(table: TableTally) -> Iterator[ChunkPlace]:
    """A small table is one step, and so lists no chunks."""
    steps = Checkpoint.objects.filter(
        job_id=table.table.job_id, table_index=table.table.position, phase__in=CHUNK_PHASES
    )
    first_engine = min(table.engines)
    for engine, state, arguments in steps.order_by("id").values_list("engine_index", "state", "arguments"):
        if chunk := json.loads(arguments).get("chunk"):
            start, end, file = chunk["start"], chunk["end"], chunk["file"]
            position = end if state == StepState.DONE else start
            rows = chunk["first_row"], chunk["first_row"] + chunk["rows"]
            engine = engine if engine in table.engines else first_engine
            yield ChunkPlace(engine, file["path"], file["size"], start, position, end, *rows)


def _describe(chunk: ChunkPlace) -> Document:
    return {
        "Key": {"Path": chunk.path, "Offset": chunk.offset},
        "FileMeta": {"Path": chunk.path, "FileSize": chunk.file_size},
        "Chunk": {
            "Offset": chunk.pos,
            "EndOffset": chunk.end_offset,
            "PrevRowIDMax": chunk.prev_rowid_max,
            "RowIDMax": chunk.rowid_max,
        },
    }

"""Keeps a scan that unpacks a file into scratch from running far ahead of the loading.

It never waits, as no other thread may be free. When it is too far ahead, it loads the chunk itself.
"""

from pathlib import Path
from typing import cast

from importer.formats.batch import Chunk
from importer.logical.markers import ChunkMarkers, Markers
from importer.scratch import remove_scratch_path
from importer.steps.logical.recipe import LoadChunk
from importer.steps.step import Context, NotYet, Progress
from importer.steps.table_work import TableWork

MAX_WAITING_CHUNKS = 32


class Backlog:
    """Of one scan."""

    def __init__(self, work: TableWork) -> None:
        self._work = work
        self._markers = Markers(work.context.job_key, work.plan.marker_database)
        self._waiting: list[LoadChunk] = []
        self._needs_whole_scan = False

    def add(self, part: int, chunk: Chunk) -> None:
        context, step = self._work.context, LoadChunk(table=self._work.number, part=part, chunk=chunk)
        if chunk.piece and not self._needs_whole_scan and self._must_load_here(step):
            try:
                done = step.run(cast("Context", _Unreported(context)))
            except NotYet:  # Rows that lack their ids are numbered once all the table's rows are counted.
                self._needs_whole_scan = True
            else:
                remove_scratch_path(Path(chunk.piece))
                context.add(step.model_copy(update={"done": done}))
                return
        self._waiting.append(step)
        context.add(step)

    def _must_load_here(self, step: LoadChunk) -> bool:
        if len(self._waiting) >= MAX_WAITING_CHUNKS:
            self._waiting = [each for each in self._waiting if not self._has_begun(each)]
        # One that has begun is from before a restart. Its step has another piece, and would leave this one.
        return len(self._waiting) >= MAX_WAITING_CHUNKS or self._has_begun(step)

    def _has_begun(self, step: LoadChunk) -> bool:
        with self._work.borrow() as session:
            return bool(ChunkMarkers(self._markers, step.table, step.label).rows_loaded(session))


class _Unreported:
    """The scan's context, less the progress, which the chunk's own step reports."""

    def __init__(self, scan: Context) -> None:
        self._scan = scan

    def __getattr__(self, name: str) -> object:
        return getattr(self._scan, name)

    def report(self, progress: Progress) -> None:
        self._scan.check()

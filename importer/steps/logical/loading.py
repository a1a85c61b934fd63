"""One chunk's way to the server, and what becomes of the rows that it refuses."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from importer.errors import ImporterError
from importer.formats.batch import Chunk
from importer.logical.diagnosis import DuplicateRowError, Refusal
from importer.logical.loader import load_chunk
from importer.logical.markers import ChunkMarkers, Markers
from importer.logical.pace import Pace
from importer.steps.results import ChunkDone
from importer.steps.step import Progress
from importer.steps.table_work import TableWork
from importer.steps.typed_rows import ChunkStep, TypedRows
from importer.target.session import Session
from importer.values.adjustments import Adjustment, merge_adjustments
from importer.values.rows import Rows

TINY_FILES_TRANSACTION_BYTES = 2**19


@lru_cache(64)
def _pace_of(job_key: str) -> Pace:
    return Pace()


def final_progress(chunk: Chunk, done: ChunkDone) -> Progress:
    imported = done.rows - done.rejected - done.lost
    return Progress(done_bytes=chunk.total_bytes, rows_read=done.rows, rows_imported=imported)


class ChunkLoad:
    def __init__(self, work: TableWork, step: ChunkStep[ChunkDone]) -> None:
        self._work, self._step = work, step
        self._typed = TypedRows(work, work.plan.table, stored_forms=False)
        self._markers = Markers(work.context.job_key, work.plan.marker_database)
        self._refused = ChunkMarkers(self._markers, work.number, f"{step.label} refused")
        self._warnings: tuple[Adjustment, ...] = ()
        settings = work.context.settings
        self._replaces = work.plan.had_rows and settings.conflict.strategy == "replace"
        self._is_refereed = bool(settings.lightning.max_error)

    def run(self) -> ChunkDone:
        work, batches = self._work, self._batches()
        if first := next(batches, None):
            # A chunk has one time zone and one SQL mode, which its session must have too.
            batch = first.batch
            try:
                load_chunk(
                    lambda: work.borrow(batch),
                    self._markers,
                    work.number,
                    self._step.label,
                    chain([first], batches),
                    self._on_commit,
                    work.context.check,
                    self._on_warning,
                    replaces=self._replaces,
                    referee=self._referee if self._is_refereed else None,
                    least_bytes=TINY_FILES_TRANSACTION_BYTES if self._step.chunk.followers else 0,
                    pace=_pace_of(work.context.job_key),
                )
            except DuplicateRowError as error:
                raise self._trace(error) or error from None
        done, refused = self._typed.outcome(), 0
        if self._is_refereed:
            with work.borrow() as session:
                refused = -self._refused.rows_loaded(session)
        adjustments = *done.adjustments, *self._warnings
        done = done.model_copy(update={"adjustments": adjustments, "rejected": done.rejected + refused})
        work.context.report(final_progress(self._step.chunk, done))
        return done

    def _batches(self) -> Iterator[Rows]:
        batches, turn = self._typed.read(self._step), self._work.tiny_turn(self._step.chunk.member_bytes)
        while True:
            with turn:
                rows = next(batches, None)
            if not rows:
                return
            yield rows

    def _referee(self, session: Session, first_row: int, refusals: Iterator[Refusal]) -> None:
        refused = 0
        for refusal in refusals:
            if isinstance(refusal.error, DuplicateRowError):
                raise refusal.error
            self._typed.reject(refusal.row, refusal.error)
            refused += 1
        self._typed.record_rejects()
        self._refused.mark(session, first_row, -refused)

    def _trace(self, error: DuplicateRowError) -> ImporterError | None:
        from importer.steps.duplicates import trace_duplicate

        return trace_duplicate(self._work, error.key, error.origin) if error.key else None

    def _on_commit(self, rows: int) -> None:
        done_bytes, read = self._step.chunk.bytes_of(rows), max(rows, self._typed.count)
        self._work.context.report(Progress(done_bytes=done_bytes, rows_read=read, rows_imported=rows))

    def _on_warning(self, warning: Adjustment) -> None:
        self._warnings = merge_adjustments([*self._warnings, warning])

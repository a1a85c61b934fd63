"""Conflicts that only the server can find. The chunks go one after another, and it refuses each duplicate.

The server does not say which row it holds, so that side of the conflict's record stays empty.
"""

from collections.abc import Iterator
from typing import ClassVar

from importer.conflicts.losses import Conflict, RowImage
from importer.conflicts.sightings import printable_values, read_cells
from importer.logical.diagnosis import DuplicateRowError, Refusal
from importer.logical.markers import ChunkMarkers
from importer.steps.conflicts.reporting import (
    ConflictKey,
    count_conflicts,
    most_recorded,
    record_conflicts,
)
from importer.steps.conflicts.results import Sifted
from importer.steps.logical.loading import ChunkLoad
from importer.steps.results import ChunkDone
from importer.steps.step import Context, Phase
from importer.steps.table_work import TableWork
from importer.steps.typed_rows import ChunkStep
from importer.target.session import Session


class LoadInOrder(ChunkStep[ChunkDone]):
    phase: ClassVar[Phase] = Phase.LOAD
    result_type = ChunkDone

    position: int
    conflicts_before: int

    def run(self, context: Context) -> ChunkDone:
        work = TableWork(context, self.table)
        load = _OrderedLoad(work, self)
        done = load.run()
        with work.borrow() as session:
            conflicts = load.conflicts(session)
        context.add(*load_in_order(context, self.table, self.position + 1, self.conflicts_before + conflicts))
        return done.model_copy(update={"lost": conflicts * load.loses_source_rows})


def load_in_order(context: Context, table: int, position: int, conflicts_before: int) -> list[LoadInOrder]:
    """The step for the table's chunk at a position, if it has so many."""
    chunks = sorted(context.results(Sifted, table), key=lambda chunk: chunk.first_origin)
    return [
        LoadInOrder(
            table=table,
            part=each.part,
            chunk=each.chunk,
            position=position,
            conflicts_before=conflicts_before,
        )
        for each in chunks[position : position + 1]
    ]


class _OrderedLoad(ChunkLoad):
    def __init__(self, work: TableWork, step: LoadInOrder) -> None:
        super().__init__(work, step)
        # Where a replaced row may have been the table's own, it is not taken off the rows imported.
        self.loses_source_rows = not self._replaces
        self._lost = ChunkMarkers(self._markers, work.number, f"{step.label} lost")
        self._given_back = ChunkMarkers(self._markers, work.number, f"{step.label} given back")
        self._replaces, self._is_refereed = False, True
        self._conflicts_before = step.conflicts_before

    def conflicts(self, session: Session) -> int:
        return -self._lost.rows_loaded(session)

    def _referee(self, session: Session, first_row: int, refusals: Iterator[Refusal]) -> None:
        work, settings = self._work, self._work.context.settings
        before = self._conflicts_before + self.conflicts(session)
        duplicates: list[DuplicateRowError] = []
        records: list[Conflict] = []

        def bad_rows() -> Iterator[Refusal]:
            for refusal in refusals:
                if not isinstance(error := refusal.error, DuplicateRowError):
                    yield refusal
                    continue
                losers = 1
                if settings.conflict.strategy == "replace":
                    # It counts the row stored and each row deleted, except that an equal row counts once.
                    losers = max(1, session.execute(b"REPLACE" + refusal.sql.removeprefix(b"INSERT")) - 1)
                if before + len(duplicates) < most_recorded(settings):
                    records.append(self._describe(refusal.row, error))
                duplicates.extend([error] * losers)

        super()._referee(session, first_row, bad_rows())
        if duplicates:
            count_conflicts(work, before + len(duplicates), lambda: duplicates[-1])
            record_conflicts(work, records)
            self._lost.mark(session, first_row, -len(duplicates))
            if not self.loses_source_rows:
                self._given_back.mark(session, first_row, len(duplicates))

    def _describe(self, row: int, error: DuplicateRowError) -> Conflict:
        table, rows = self._work.plan.table, self._typed.rows
        ours = RowImage(rows.batch.place(row), printable_values(table, [read_cells(rows, row)])[0])
        replaces = self._work.context.settings.conflict.strategy == "replace"
        lost, kept = (RowImage(None, {}), ours) if replaces else (ours, RowImage(None, {}))
        return ConflictKey(table, error.key).describe(error.origin, lost, kept)

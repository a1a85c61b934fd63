"""Puts the two rows of each conflict together, from what the chunks noted in passing."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import ClassVar

import numpy as np

from importer.conflicts.losses import Conflict, RowImage
from importer.conflicts.sightings import Cells, Sighted, Sightings, printable_values
from importer.errors import Place
from importer.kernels.jit import WordGrid, Words
from importer.record import Record
from importer.steps.conflicts.reporting import ConflictKey, record_conflicts
from importer.steps.conflicts.results import Settled, Sifted
from importer.steps.modes import recipe_for
from importer.steps.results import TablePlan
from importer.steps.step import Context, Phase, TableStep
from importer.steps.table_work import ROW_BITS, TableWork

# What is in memory at once.
PORTION_RECORDS = 4000
PORTION_BYTES = 8 * 2**20  # Of one side's rows.

_Found = Iterator[tuple[list[int], Sighted]]  # Origins and their rows, a file at a time.


class RecordConflicts(TableStep[Record]):
    """One for the table: it is nearly all Python, so several would only wait for one another."""

    phase: ClassVar[Phase] = Phase.VERIFY

    upload_rank: int | None  # In physical mode, every chunk is read before the last upload begins.

    @property
    def rank(self) -> int:
        return self.upload_rank or super().rank

    def run(self, context: Context) -> Record:
        work = TableWork(context, self.table)
        [settled] = context.results(Settled, self.table)
        assert settled.outcome
        verdicts = settled.outcome.verdicts.open()[: settled.outcome.recorded]
        chunks = recipe_for(work.plan.mode).chunks_done(context, self.table)
        noted = [chunk.sightings for chunk in chunks if chunk.sightings]
        fetched = [chunk.existing for chunk in context.results(Sifted, self.table) if chunk.existing]
        largest_bytes = max(file.largest_bytes for file in noted + fetched)
        portion = min(PORTION_RECORDS, max(1, PORTION_BYTES // largest_bytes))
        for first in range(0, len(verdicts), portion):
            record_conflicts(work, _describe(work, verdicts[first : first + portion], noted))
            context.check()
        return Record()


def recording_step(plan: TablePlan, table: int) -> RecordConflicts:
    rank = None
    if plan.physical:
        from importer.steps.physical.recipe import last_upload_rank

        rank = last_upload_rank(plan)
    return RecordConflicts(table=table, upload_rank=rank)


def existing_cells(work: TableWork, verdicts: WordGrid) -> dict[int, Cells]:
    found = _find_existing(work, verdicts)
    return {
        origin: cells for origins, rows in found for origin, cells in zip(origins, rows.cells, strict=True)
    }


def _describe(work: TableWork, verdicts: WordGrid, noted: Sequence[Sightings]) -> list[Conflict]:
    table, origins = work.plan.table, verdicts[:, :2][verdicts[:, :2] >= 0]
    in_source = _find([(file.least, file) for file in noted], origins, origins)
    images = _images(work.plan, chain(_find_existing(work, verdicts), in_source))
    keys = [ConflictKey(table, key) for key in table.unique_keys]
    return [
        keys[key].describe(loser, images[loser], images[winner]) for loser, winner, key in verdicts.tolist()
    ]


def _find_existing(work: TableWork, verdicts: WordGrid) -> _Found:
    """The table's own rows among these. Each was fetched by the chunk that holds the other row."""
    sides = np.sort(verdicts[:, :2], axis=1)
    existing, others = sides[sides[:, 0] < 0].T
    chunks = work.context.results(Sifted, work.number)
    return _find([(each.first_origin, each.existing) for each in chunks if each.existing], existing, others)


def _find(files: Sequence[tuple[int, Sightings]], origins: Words, near: Words) -> _Found:
    """Each origin is looked for in the last file that starts at or before its number in `near`."""
    files = sorted(files, key=lambda file: file[0])
    homes = np.searchsorted([start for start, _ in files], near, side="right") - 1
    for home in np.flatnonzero(np.bincount(homes)).tolist():
        own = origins[homes == home]
        yield own.tolist(), files[home][1].find(own)


def _images(plan: TablePlan, found: _Found) -> dict[int, RowImage]:
    images = {}
    for origins, (lines, backdrops, cells) in found:
        rows = zip(origins, lines, backdrops, printable_values(plan.table, cells), strict=True)
        for origin, line, (unit, time_zone), values in rows:
            path = plan.parts[origin >> ROW_BITS].file.path if origin >= 0 else None
            images[origin] = RowImage(
                Place(path, line, None, None, unit) if path else None, values, time_zone
            )
    return images

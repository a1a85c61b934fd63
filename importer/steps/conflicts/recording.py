"""Puts the two rows of each conflict together, from what the chunks noted in passing."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from importer.conflicts.existing import TIME_ZONE
from importer.conflicts.losses import Conflict, RowImage
from importer.conflicts.sightings import Cells, Sighting, Sightings, printable_values
from importer.errors import Place
from importer.kernels.jit import WordGrid, Words
from importer.record import Record
from importer.steps.conflicts.reporting import describe_conflict, record_conflicts
from importer.steps.conflicts.results import Settled, Sifted
from importer.steps.modes import recipe_for
from importer.steps.results import TablePlan
from importer.steps.step import Context, Phase, TableStep
from importer.steps.table_work import ROW_BITS, TableWork

RECORDS_PER_STEP = 10_000
PORTION_BYTES = 8 * 2**20  # Of one side's rows, in memory at once.


class RecordConflicts(TableStep[Record]):
    phase: ClassVar[Phase] = Phase.VERIFY

    first: int
    upload_rank: int | None  # In physical mode, every chunk is read before the last upload begins.

    @property
    def rank(self) -> int:
        return self.upload_rank or super().rank

    @property
    def label(self) -> str:
        return str(self.first)

    def run(self, context: Context) -> Record:
        work, [settled] = TableWork(context, self.table), context.results(Settled, self.table)
        assert settled.outcome
        stop = min(self.first + RECORDS_PER_STEP, settled.outcome.recorded)
        verdicts = settled.outcome.verdicts.open()[self.first : stop]
        chunks = recipe_for(work.plan.mode).chunks_done(context, self.table)
        noted = [chunk.sightings for chunk in chunks if chunk.sightings]
        fetched = [chunk.existing for chunk in context.results(Sifted, self.table) if chunk.existing]
        portion = max(1, PORTION_BYTES // max(file.largest_bytes for file in noted + fetched))
        for first in range(0, len(verdicts), portion):
            record_conflicts(work, _describe(work, verdicts[first : first + portion], noted))
            context.check()
        return Record()


def recording_steps(plan: TablePlan, table: int, recorded: int) -> Iterator[RecordConflicts]:
    rank = None
    if plan.physical:
        from importer.steps.physical.recipe import last_upload_rank

        rank = last_upload_rank(plan)
    for first in range(0, recorded, RECORDS_PER_STEP):
        yield RecordConflicts(table=table, first=first, upload_rank=rank)


def _describe(work: TableWork, verdicts: WordGrid, noted: Sequence[Sightings]) -> list[Conflict]:
    table, origins = work.plan.table, verdicts[:, :2][verdicts[:, :2] >= 0]
    sightings = _find_existing(work, verdicts) | _find(
        [(file.least, file) for file in noted], origins, origins
    )
    images = _images(work.plan, sightings)
    return [
        describe_conflict(table, table.unique_keys[key], loser, images[loser], images[winner])
        for loser, winner, key in verdicts.tolist()
    ]


def existing_cells(work: TableWork, verdicts: WordGrid) -> dict[int, Cells]:
    return {origin: cells for origin, (_, _, cells, _) in _find_existing(work, verdicts).items()}


def _find_existing(work: TableWork, verdicts: WordGrid) -> dict[int, Sighting]:
    """The table's own rows among these. Each was fetched by the chunk that holds the other row."""
    sides = np.sort(verdicts[:, :2], axis=1)
    existing, others = sides[sides[:, 0] < 0].T
    chunks = work.context.results(Sifted, work.number)
    return _find([(each.first_origin, each.existing) for each in chunks if each.existing], existing, others)


def _find(files: Sequence[tuple[int, Sightings]], origins: Words, near: Words) -> dict[int, Sighting]:
    """Each origin is looked for in the last file that starts at or before its number in `near`."""
    files = sorted(files, key=lambda file: file[0])
    homes = np.searchsorted([start for start, _ in files], near, side="right") - 1
    found: dict[int, Sighting] = {}
    for home in np.unique(homes).tolist():
        found |= files[home][1].find(np.unique(origins[homes == home]).tolist())
    return found


def _images(plan: TablePlan, sightings: dict[int, Sighting]) -> dict[int, RowImage]:
    table, images = plan.table, {}
    for origin, (line, unit, cells, time_zone) in sightings.items():
        at = Place(plan.parts[origin >> ROW_BITS].file.path, line, None, None, unit) if origin >= 0 else None
        images[origin] = RowImage(at, printable_values(table, cells), time_zone if at else TIME_ZONE)
    return images

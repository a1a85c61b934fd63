"""Puts the two rows of each conflict together, from what the chunks noted in passing."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from importer.conflicts.existing import TIME_ZONE
from importer.conflicts.losses import Conflict, RowImage
from importer.conflicts.sightings import Sighting, Sightings, printable_values
from importer.errors import Place
from importer.kernels.jit import WordGrid, Words
from importer.record import Record
from importer.steps.conflicts.reporting import describe_conflict, record_conflicts
from importer.steps.conflicts.results import Settled, Sifted
from importer.steps.modes import recipe_for
from importer.steps.step import Context, Phase, TableStep
from importer.steps.table_work import ROW_BITS, TableWork

RECORDS_PER_STEP = 2500
PORTION_BYTES = 8 * 2**20  # Of one side's rows, in memory at once.


class RecordConflicts(TableStep[Record]):
    phase: ClassVar[Phase] = Phase.VERIFY

    first: int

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
        return Record()


def _describe(work: TableWork, verdicts: WordGrid, noted: Sequence[Sightings]) -> list[Conflict]:
    table, origins = work.plan.table, verdicts[:, :2][verdicts[:, :2] >= 0]
    sightings = find_existing(work, verdicts) | _find(
        [(file.least, file) for file in noted], origins, origins
    )
    images = {origin: _image(work, origin, sighting) for origin, sighting in sightings.items()}
    return [
        describe_conflict(table, table.unique_keys[key], loser, images[loser], images[winner])
        for loser, winner, key in verdicts.tolist()
    ]


def find_existing(work: TableWork, verdicts: WordGrid) -> dict[int, Sighting]:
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


def _image(work: TableWork, origin: int, sighting: Sighting) -> RowImage:
    values = printable_values(work.plan.table, sighting.cells)
    if origin < 0:
        return RowImage(None, values, TIME_ZONE)
    path = work.plan.parts[origin >> ROW_BITS].file.path
    return RowImage(Place(path, sighting.line, unit=sighting.unit), values, sighting.time_zone)

"""Puts the two rows of each conflict together, from what the chunks noted in passing."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from importer.conflicts.records import RowImage
from importer.conflicts.sightings import Sighting, Sightings, printable_values
from importer.errors import Place
from importer.kernels.jit import WordGrid, Words
from importer.record import Record
from importer.steps.conflicts.records import Settled, Sifted
from importer.steps.conflicts.reporting import describe_conflict, record_conflicts
from importer.steps.modes import recipe_for
from importer.steps.step import Context, Phase, TableStep
from importer.steps.table_work import ROW_BITS, TableWork

RECORDS_PER_STEP = 2500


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
        verdicts, table = settled.outcome.verdicts.open()[self.first : stop], work.plan.table
        sightings = find_existing(work, verdicts) | _find_source_rows(work, verdicts)
        images = {origin: _image(work, origin, sighting) for origin, sighting in sightings.items()}
        conflicts = [
            describe_conflict(table, table.unique_keys[key], loser, images[loser], images[winner])
            for loser, winner, key in verdicts.tolist()
        ]
        record_conflicts(work, conflicts)
        return Record()


def find_existing(work: TableWork, verdicts: WordGrid) -> dict[int, Sighting]:
    """The table's own rows among these. Each was fetched by the chunk that holds the other row."""
    sides = np.sort(verdicts[:, :2], axis=1)
    existing, others = sides[sides[:, 0] < 0].T
    chunks = work.context.results(Sifted, work.number)
    return _find([(each.first_origin, each.existing) for each in chunks if each.existing], existing, others)


def _find_source_rows(work: TableWork, verdicts: WordGrid) -> dict[int, Sighting]:
    origins = verdicts[:, :2][verdicts[:, :2] >= 0]
    chunks = recipe_for(work.plan.mode).chunks_done(work.context, work.number)
    return _find(
        [(each.sightings.least, each.sightings) for each in chunks if each.sightings], origins, origins
    )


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
        return RowImage(None, values)
    path = work.plan.parts[origin >> ROW_BITS].file.path
    return RowImage(Place(path, sighting.line, unit=sighting.unit), values)

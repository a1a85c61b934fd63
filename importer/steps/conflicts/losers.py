"""The verdicts as one chunk sees them."""

import numpy as np

from importer.conflicts.grids import rows_between
from importer.conflicts.sightings import SightingWriter
from importer.kernels.jit import WordGrid, Words
from importer.steps.conflicts.results import Outcome, Settled
from importer.steps.table_work import TableWork
from importer.values.rows import Rows


class Losers:
    def __init__(self, work: TableWork, outcome: Outcome) -> None:
        self._verdicts, self._wanted = outcome.verdicts.open(), outcome.wanted.open()
        self.sightings = SightingWriter(work.folder / "rows" / work.context.token)

    def among(self, rows: Rows) -> Words:
        """Those of a whole batch. Rows that a conflict's record will show are noted on the way."""
        first_origin = rows.batch.origin
        if len(wanted := _within(self._wanted, first_origin, rows.count)):
            self.sightings.add_rows(rows, wanted)
        return _within(self._verdicts, first_origin, rows.count)

    def wants_any(self, origins: range) -> bool:
        return bool(len(rows_between(self._wanted, origins.start, origins.stop)))

    def has_beaten_another(self, origin: int) -> bool:
        return bool(np.any(self._verdicts[:, 1] == origin))


def find_losers(work: TableWork) -> Losers | None:
    [settled] = work.context.results(Settled, work.number)
    return Losers(work, settled.outcome) if settled.outcome else None


def _within(grid: WordGrid, first_origin: int, count: int) -> Words:
    return rows_between(grid, first_origin, first_origin + count)[:, 0] - first_origin

"""Turns the errors of a chunk's rows into rejects."""

from collections.abc import Mapping

from importer.conflicts.losses import Reject
from importer.conflicts.sightings import printable_values, source_cells
from importer.conflicts.source_text import source_text
from importer.errors import ImporterError, Place
from importer.formats.batch import Batch, Chunk
from importer.steps.conflicts.reporting import Rejects


class BadRows(Rejects):
    def reject(self, chunk: Chunk, batch: Batch, errors: Mapping[int, ImporterError]) -> None:
        """`batch` is as it was read, and `errors` are by its rows."""
        table, settings = self._work.plan.table, self._work.context.settings
        shown = printable_values(table, source_cells(batch, list(errors)))
        for (row, error), own in zip(errors.items(), shown, strict=True):
            at = error.at if isinstance(error.at, Place) else batch.place(row)
            values = {} if row in batch.misfits else own
            text = source_text(settings, table, chunk, batch, row)
            reject = Reject(batch.origin + row, at, values.get(at.column or ""), error.problem, values, text)
            self.add(reject, error)

"""Turns the errors of a chunk's rows into rejects."""

from importer.conflicts.losses import Reject
from importer.conflicts.sightings import Cells, as_cell, printable_values
from importer.conflicts.source_text import source_text
from importer.errors import ImporterError, Place
from importer.formats.batch import Batch, Chunk
from importer.kernels.spans import DEFAULT, NULL
from importer.steps.conflicts.reporting import Rejects


class BadRows(Rejects):
    def reject(self, chunk: Chunk, batch: Batch, row: int, error: ImporterError) -> None:
        """`batch` is as it was read."""
        table, settings = self._work.plan.table, self._work.context.settings
        at = error.at if isinstance(error.at, Place) else batch.place(row)
        values = {} if row in batch.misfits else printable_values(table, [_source_cells(batch, row)])[0]
        reject = Reject(
            origin=batch.origin + row,
            at=at,
            value=values.get(at.column or ""),
            reason=error.problem,
            values=values,
            text=source_text(settings, table, chunk, batch, row),
        )
        self.add(reject, error)


def _source_cells(batch: Batch, row: int) -> Cells:
    kinds, spans = batch.kinds[:, row].tolist(), batch.spans[:, row].tolist()

    def cell(field: int | None) -> str | bool | None:
        if field is None or kinds[field] == DEFAULT:
            return False
        return None if kinds[field] == NULL else as_cell(batch.arena.read(spans[field]))

    return [cell(field) for field in batch.columns.fields]

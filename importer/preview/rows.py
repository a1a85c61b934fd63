"""The first rows of a file, read and cast as an import would."""

from collections.abc import Iterator
from dataclasses import replace

from importer.formats.batch import Batch, Reading
from importer.formats.readers import open_reader
from importer.kernels.spans import DEFAULT, NULL, TEXT
from importer.preview.records import Cell, PreviewColumn, Row
from importer.sources.columns import ColumnMap
from importer.sources.files import DataFile
from importer.target.table import Table
from importer.values.caster import BadCell, Caster
from importer.values.ids import id_column
from importer.values.rows import Rows
from importer.values.rules import CastRules

SAMPLE_BYTES = 2**17
SAMPLE_ROWS = 2000
ROWS_SHOWN = 20  # Of the first rows, and again of the bad ones.
MAX_CELL_CHARACTERS = 200


def sample_batches(reading: Reading, file: DataFile) -> Iterator[Batch]:
    # A scan raises a fault before the chunk that leads up to it, unless that chunk is already full.
    chunk_bytes = 1 if file.format == "csv" else SAMPLE_BYTES
    reader = open_reader(replace(reading, chunk_bytes=chunk_bytes, batch_bytes=SAMPLE_BYTES), file)
    rows = size = 0
    for chunk in reader.scan(file):
        for batch in reader.read(chunk):
            rows += batch.count
            yield batch
            if rows >= SAMPLE_ROWS:
                return
        if (size := size + chunk.source_bytes) >= 2 * SAMPLE_BYTES:
            return


def field_values(batch: Batch) -> Iterator[tuple[int, set[str]]]:
    """The distinct texts of each field that feeds a column, by the column's position."""
    for position, field in enumerate(batch.columns.fields):
        if field is not None:
            spans = batch.spans[field, : batch.count][batch.kinds[field, : batch.count] == TEXT]
            yield position, {_shown(batch.arena.read(span)) for span in spans.tolist()}


def describe_columns(table: Table, columns: ColumnMap) -> list[PreviewColumn]:
    described = []
    for position, column in enumerate(table.columns):
        is_required = not (column.nullable or column.has_default or column.auto_increment or column.generated)
        plain = PreviewColumn(column.name, str(column.type), is_required, "default")
        if column.generated:
            plain = replace(plain, fed_by="generated")
        elif position in columns.constants:
            plain = replace(plain, fed_by="constant")
        elif columns.fields[position] is not None:
            plain = replace(plain, fed_by="field")
        described.append(plain)
    return described


class RowSampler:
    def __init__(self, table: Table, caster: Caster) -> None:
        self.shown: list[Row] = []
        self.count = self.bad_count = 0
        self._rows, self._caster = Rows(table), caster

    def add(self, batch: Batch, rules: CastRules) -> None:
        rows, table = self._rows, self._rows.table
        rows.arrange(batch)
        if ids := id_column(table):
            ids.forget_nulls(rows)
        spans, kinds = rows.spans.copy(), rows.kinds.copy()  # Casting respells them.
        given = table.given_positions
        bad = {(cell.row, cell.column): cell for cell in self._caster.cast_what_fits(rows, rules, given)}
        bad_rows = sorted({row for row, _ in bad} | batch.misfits.keys())
        first = range(min(batch.count, ROWS_SHOWN - self.count))
        for row in sorted({*first, *bad_rows[: max(0, ROWS_SHOWN - self.bad_count)]}):
            cells = [
                self._cell(row, column, int(spans[column, row]), kinds[column, row], bad.get((row, column)))
                for column in range(len(table.columns))
            ]
            self.shown.append(Row(int(batch.lines[row]), cells))
        self.count += batch.count
        self.bad_count += len(bad_rows)

    def _cell(self, row: int, column: int, span: int, kind: int, bad: BadCell | None) -> Cell:
        if misfit := self._rows.batch.misfits.get(row):
            return Cell("bad", problem=misfit.problem, fix=misfit.fix)
        if kind == DEFAULT:
            return Cell("default")
        text = "" if kind == NULL else _shown(self._rows.batch.arena.read(span))
        if bad:
            error = self._caster.explain(self._rows, bad)
            return Cell("bad", text, problem=error.problem, fix=error.fix)
        if kind == NULL:
            return Cell("null")
        value = _shown(self._rows.text(column, row) or b"")
        return Cell("value", text, "" if value == text else value)


def _shown(data: bytes) -> str:
    text = data[: 4 * MAX_CELL_CHARACTERS + 1].decode(errors="backslashreplace")
    return text if len(text) <= MAX_CELL_CHARACTERS else f"{text[:MAX_CELL_CHARACTERS]}…"

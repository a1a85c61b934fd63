"""A workbook's sheet as chunks and batches.

A sheet cannot be sought, so the scan parses it once into pieces, with a line of JSON for each row. Only at
its end is it known which columns are empty, so the chunks all come then.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from importer.errors import BadValueError
from importer.formats.batch import MAX_FIELDS, Batch, Chunk, Reading, batch_rows
from importer.formats.jsonl.lines import whole_lines
from importer.formats.pieces import PieceWriter
from importer.formats.text import open_chunk
from importer.formats.xlsx.cells import ERROR, UNSAVED, Cell
from importer.formats.xlsx.layout import (
    Layout,
    cell_name,
    check_unread_header,
    choose_layout,
    place,
    split_header,
)
from importer.formats.xlsx.workbook import MAX_UNPACKED_BYTES, SheetRow, open_sheet, too_large
from importer.kernels.buffers import Arena
from importer.kernels.spans import NULL, NUMBER, TEXT
from importer.sources.columns import ColumnMap, names_row_id
from importer.sources.files import DataFile
from importer.target.table import ColumnType, Family

MAX_SERIAL_DIGITS = 7  # 2958465 is the last day of 9999, and 20240131 is a date as it stands.

_ROWS = msgspec.json.Decoder(SheetRow)


@dataclass
class _Piece:
    path: Path
    first_line: int
    size: int = 0
    rows: int = 0


class SheetReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        csv = reading.settings.mydumper.csv
        self._nulls = frozenset(() if csv.not_null else csv.null)

    def scan(self, file: DataFile) -> Iterator[Chunk]:
        reading, settings = self._reading, self._reading.settings
        with open_sheet(reading.storage, file, settings.mydumper.sheet, reading.check) as all_rows:
            header, rows = split_header(settings, reading.table, file.path, all_rows)
            if header and header.number > 1:
                reading.remark(
                    f"{file.path}: The header is on row {header.number}; what is above is skipped."
                )
            pieces, first_rows = self._unpack(file, rows)
        is_header_unread = header and not settings.mydumper.csv.header_schema_match
        if not pieces and not is_header_unread:
            return
        layout = choose_layout(settings, reading.table, file, header, first_rows)
        if header and is_header_unread:
            check_unread_header(settings, reading.table, file, header, layout)
        state = layout.model_dump_json()
        first_row, total_rows = 0, sum(piece.rows for piece in pieces)
        for piece in pieces:
            before, through = (file.size * row // total_rows for row in (first_row, first_row + piece.rows))
            yield Chunk(
                file=file,
                start=0,
                end=piece.size,
                piece=str(piece.path),
                first_row=first_row,
                first_line=piece.first_line,
                rows=piece.rows,
                source_bytes=through - before,
                state=state,
                has_row_ids=names_row_id(layout.names),
            )
            first_row += piece.rows

    def _unpack(self, file: DataFile, rows: Iterator[SheetRow]) -> tuple[list[_Piece], dict[int, int]]:
        """The pieces, and the number of the first row with a value in each column."""
        pieces: list[_Piece] = []
        first_rows: dict[int, int] = {}
        room_bytes = MAX_UNPACKED_BYTES  # Many cells may share one long string.
        for first in rows:
            pieces.append(piece := _Piece(self._reading.piece_path(file, len(pieces)), first.number))
            with closing(PieceWriter(piece.path)) as out:
                for row in chain([first], rows):
                    out.write(msgspec.json.encode(row) + b"\n")
                    piece.size = out.size
                    piece.rows += 1
                    if not row.cells.keys() <= first_rows.keys():
                        first_rows |= dict.fromkeys(row.cells.keys() - first_rows.keys(), row.number)
                    if piece.size >= self._reading.chunk_bytes:
                        break
            room_bytes -= piece.size
            if room_bytes < 0:
                raise too_large(file.path, f"unpacks to more than {MAX_UNPACKED_BYTES >> 20:,} MiB")
            if len(first_rows) > MAX_FIELDS:
                raise too_large(file.path, f"uses more than {MAX_FIELDS:,} columns of one sheet")
        return pieces, first_rows

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        reading, first_row = self._reading, chunk.first_row
        layout = Layout.model_validate_json(chunk.state)
        columns = layout.map(reading.settings, reading.table, chunk.file, place(chunk.file.path, 1))
        most_rows = batch_rows(len(layout.columns))
        with open_chunk(reading, chunk) as window:
            for stretch in whole_lines(window):
                rows = _ROWS.decode_lines(window.head(stretch.size))
                for start in range(0, len(rows), most_rows):
                    batch = self._batch(
                        rows[start : start + most_rows], first_row, layout, columns, chunk.file.path
                    )
                    first_row += batch.count
                    yield batch

    def _batch(
        self, rows: list[SheetRow], first_row: int, layout: Layout, columns: ColumnMap, path: str
    ) -> Batch:
        arena, count, empty = Arena(), len(rows), Cell(NULL, "")
        spans = np.zeros((len(layout.columns), count), np.int64)
        kinds = np.full(spans.shape, NULL, np.uint8)
        targets = dict(
            zip(columns.fields, (column.type for column in self._reading.table.columns), strict=True)
        )
        targets[columns.row_id_field] = ColumnType(Family.INTEGER, 8)
        for index, column in enumerate(layout.columns):
            if index not in targets:
                continue
            cells = [row.cells.get(column, empty) for row in rows]
            cells = [
                empty if cell.text in self._nulls and cell.kind in (TEXT, ERROR) else cell for cell in cells
            ]
            spans[index] = arena.append_all([cell.text.encode() for cell in cells])
            kinds[index] = [cell.kind for cell in cells]
            doubtful = kinds[index] >= ERROR
            if targets[index].family in (Family.DATE, Family.DATETIME, Family.TIMESTAMP, Family.TIME):
                doubtful |= kinds[index] == NUMBER
            for row in np.flatnonzero(doubtful).tolist():
                _check_cell(cells[row], path, column, rows[row].number)
        lines = np.array([row.number for row in rows], np.int64)
        return Batch(arena, spans, kinds, lines, count, first_row, columns, path, "row", localized=True)


def _check_cell(cell: Cell, path: str, column: int, row: int) -> None:
    """Refuse a cell with no value, or a count of days that a date or time column would read as digits."""
    if cell.kind == UNSAVED:
        problem = "has a formula with no saved value"
        fix = "Open the workbook in a spreadsheet program, recalculate it and save it."
    elif cell.kind == ERROR:
        problem = f"holds the error {cell.text[:40]!r}"
        fix = "Correct it. If it stands for a missing value, add it to mydumper.csv.null."
    elif len(cell.text.partition(".")[0]) <= MAX_SERIAL_DIGITS:
        problem = f"holds the plain number {cell.text}, but its column takes a date or a time"
        fix = "Format the cell as a date or a time."
    else:
        return
    raise BadValueError(f"Cell {cell_name(column, row)} {problem}.", at=place(path, row), fix=fix)

"""Where a sheet's table lies: its header, below any titles, and the columns that it uses."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from openpyxl.utils import get_column_letter

from importer.config import Settings
from importer.errors import Place, SourceError
from importer.formats.header import MAX_TITLE_LINES, refuse_row_as_header, refuse_rows_above
from importer.formats.xlsx.workbook import SheetRow
from importer.kernels.spans import TEXT
from importer.record import Record
from importer.sources.columns import ColumnMap, count_column_names, map_columns
from importer.sources.files import DataFile
from importer.target.table import Table


class Layout(Record):
    columns: tuple[int, ...]  # The sheet's column for each field.
    names: tuple[str, ...] = ()  # Empty if fields go by position.

    def map(self, settings: Settings, table: Table, file: DataFile, at: Place) -> ColumnMap:
        return map_columns(settings, table, file, self.names or len(self.columns), at)


def split_header(
    settings: Settings, table: Table | None, path: str, rows: Iterator[SheetRow]
) -> tuple[SheetRow | None, Iterator[SheetRow]]:
    """The header and the rows below it. With no table, the header is the widest of the first rows."""
    csv = settings.mydumper.csv
    if not csv.header:
        return None, rows
    if not csv.header_schema_match:
        return next(rows, None), rows
    if not (head := list(islice(rows, MAX_TITLE_LINES + 1))):
        return None, rows
    texts = [[cell.text for cell in row.cells.values()] for row in head]
    scores = [count_column_names(settings, table, row) for row in texts] if table else _widths(head)
    found = scores.index(max(scores))
    if not scores[found]:
        shown = ", ".join(repr(name)[:40] for name in texts[0][:5])
        raise SourceError(
            f"The first row should be a header, but names no column of the table: {shown}.",
            at=place(path, head[0].number),
            fix="If the sheet has no header, set mydumper.csv.header = false. To skip a header and match "
            "columns by position, set mydumper.csv.header-schema-match = false.",
        )
    for title, fields in zip(head[:found], texts, strict=False):
        refuse_rows_above(texts[found], fields, place(path, title.number))
    return head[found], chain(head[found + 1 :], rows)


def _widths(rows: list[SheetRow]) -> list[int]:
    """A row of text gets the benefit of one cell, since pandas leaves its index column unnamed."""
    return [
        len(row.cells) + (len(row.cells) > 1 and all(cell.kind == TEXT for cell in row.cells.values()))
        for row in rows
    ]


def choose_layout(
    settings: Settings, table: Table, file: DataFile, header: SheetRow | None, first_rows: dict[int, int]
) -> Layout:
    """`first_rows` has the number of the first row with a value in each column."""
    used = sorted({*first_rows, *(header.cells if header else ())})
    at = place(file.path, header.number if header else min(first_rows.values()))
    if header and settings.mydumper.csv.header_schema_match:
        names = tuple(header.cells[column].text if column in header.cells else "" for column in used)
        layouts = [Layout(columns=tuple(used), names=names)]
    else:
        # An empty column is a field of NULLs if the table needs one there, and otherwise a margin.
        choices: list[Sequence[int]] = [range(1, used[-1] + 1), range(used[0], used[-1] + 1), used]
        layouts = [Layout(columns=tuple(columns)) for columns in choices]
    for layout in layouts[:-1]:
        with suppress(SourceError):
            layout.map(settings, table, file, at)
            return layout
    try:
        layouts[-1].map(settings, table, file, at)
    except SourceError as error:
        field = error.at.field if isinstance(error.at, Place) else None
        if header and field and (column := used[field - 1]) not in header.cells:
            raise SourceError(
                f"Cell {cell_name(column, first_rows[column])} has a value, but its column has no name.",
                at=place(file.path, first_rows[column]),
                fix="Clear it, name the column, or discard it with skip = [''] in [[mydumper.columns]].",
            ) from error
        raise
    return layouts[-1]


def check_unread_header(
    settings: Settings, table: Table, file: DataFile, header: SheetRow, layout: Layout
) -> None:
    fields = [cell.text if (cell := header.cells.get(column)) else "" for column in layout.columns]
    if not count_column_names(settings, table, fields):
        at = place(file.path, header.number)
        refuse_row_as_header(settings, table, layout.map(settings, table, file, at), fields, at)


def place(path: str, row: int) -> Place:
    return Place(path, row, unit="row")


def cell_name(column: int, row: int) -> str:
    return f"{get_column_letter(column)}{row}"

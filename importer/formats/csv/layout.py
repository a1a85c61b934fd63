"""Finds out from a file's first bytes what its settings leave open: line ends, separator and header."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from importer.config import Settings
from importer.errors import ImporterError, Place, SourceError
from importer.formats.csv.tokenizer import EmptyRows, Layout, first_row, holds_a_row
from importer.formats.header import (
    MAX_TITLE_LINES,
    Fields,
    count_filled,
    header_names,
    refuse_row_as_header,
    refuse_rows_above,
)
from importer.formats.text import UTF8_MARK, Window
from importer.sources.columns import ColumnMap, count_column_names, map_columns
from importer.sources.files import DataFile
from importer.target.table import Table

USUAL_SEPARATORS = (",", ";", "\t", "|")
HEAD_BYTES = 2**16


@dataclass
class Beginning:
    layout: Layout
    offset: int  # Of the first row of data.
    line: int
    remarks: list[str] = field(default_factory=list)
    header: bytes = b""  # Its line, where columns are matched by name.


class _Row(NamedTuple):
    """One way to read one of the first lines."""

    layout: Layout
    fields: Fields
    start: int
    end: int


def read_head(settings: Settings, window: Window) -> bytes:
    """A file's first bytes, with at least its first row whole."""
    wanted = HEAD_BYTES
    while True:
        while window.size < wanted and not window.at_end:
            window.advance(0, window.line)
        head = window.head(wanted)
        layout = Layout(separator=settings.mydumper.csv.separator, terminator=_terminator(settings, head))
        if len(head) < wanted or holds_a_row(settings, layout, head):
            return head
        wanted *= 2


def sniff_layout(settings: Settings, head: bytes, file: DataFile, table: Table | None) -> Beginning:
    """`head` holds the first row whole. With no table, the widest of the first lines is the header."""
    return _Sniffer(settings, head, file, table).sniff()


def _terminator(settings: Settings, head: bytes) -> str:
    if settings.mydumper.csv.terminator or b"\r" not in head:
        return settings.mydumper.csv.terminator
    unquoted = re.sub(rb'"[^"]*("|$)', b"", head)
    return "\r" if b"\r" in unquoted and b"\n" not in unquoted else ""


class _Sniffer:
    def __init__(self, settings: Settings, head: bytes, file: DataFile, table: Table | None) -> None:
        self.settings, self.head, self.file, self.table = settings, head, file, table
        self.csv = settings.mydumper.csv
        is_tsv = ".tsv" in file.path.lower() and "separator" not in self.csv.model_fields_set
        self.separator = "\t" if is_tsv else self.csv.separator
        self.start = len(UTF8_MARK) if head.startswith(UTF8_MARK) else 0
        self.terminator = _terminator(settings, head)
        self.line_end = self.terminator.encode() or b"\n"
        self.remarks: list[str] = []
        self.header = b""

    def sniff(self) -> Beginning:
        if not self.csv.header:
            layout, offset = self._by_position(self.start), self.start
        elif not self.csv.header_schema_match:
            layout, offset = self._under_unread_header()
        else:
            layout, offset = self._by_name()
        if layout.separator != self.separator:
            self.remarks.append(f"Its fields are separated by {layout.separator!r}.")
        if self.terminator == "\n" and self.head.partition(b"\n")[0].endswith(b"\r"):
            self.remarks.append("Its lines end in CR LF, and the stated terminator leaves the CR in the row.")
        if layout.skips_space:
            self.remarks.append("A space after a separator is taken as part of it.")
        if self.table and layout.fields:
            columns = self._map(self.table, layout.names or layout.fields, self.start)
            layout = layout._replace(empty_rows=self._empty_rows(self.table, columns))
        heading = self.head[self.start : offset].decode(errors="replace")
        layout = layout._replace(heading=heading)
        return Beginning(layout, offset, self._line(offset), self.remarks, self.header)

    def _empty_rows(self, table: Table, columns: ColumnMap) -> EmptyRows:
        """What a row of bare separators means. Spreadsheets leave them where cells were cleared."""
        if self.csv.empty_rows:
            return self.csv.empty_rows
        fed = [
            column for column, field in zip(table.columns, columns.fields, strict=True) if field is not None
        ]
        if "" in self.csv.null and not self.csv.not_null:
            return "keep" if all(column.nullable for column in fed) else "skip"
        if not all(column.type.is_string for column in fed):
            return "skip"
        return "refuse" if self.csv.delimiter and len(fed) > 1 else "keep"

    def _by_name(self) -> tuple[Layout, int]:
        header = self._find_header()
        if not header.fields:
            return header.layout, header.end
        if self.terminator == "\n" and self.head[: header.end].endswith(b"\r\n"):
            raise SourceError(
                "The header ends in CR LF, but mydumper.csv.terminator is LF alone.",
                at=self._place(header.start),
                fix="Leave the terminator unset, which reads both.",
            )
        titles = [start for start in self._line_starts() if start < header.start]
        for start in titles:
            if title := self._read(header.layout, start, header.start):
                refuse_rows_above(header.fields, title.fields, self._place(start))
        if titles:
            self.remarks.append(
                f"The header is on line {self._line(header.start)}; what is above is skipped."
            )
        names, self.header = header_names(header.fields), self.head[header.start : header.end]
        trims = self.csv.trim_last_separator or len(names) < len(header.fields)
        layout = header.layout._replace(fields=len(names), names=names, trims=trims)
        return layout, header.end

    def _find_header(self) -> _Row:
        best, best_score = None, 0
        for start in self._line_starts():
            for row in self._readings(start):
                score = self._score(row.fields) if self.table else self._width(row)
                if score > best_score:
                    best, best_score = row, score
                if self.table and score == len(self.table.columns):
                    return self._without_spaces(row)
        if best:
            return self._without_spaces(best)
        first = self._first_row(self.start)
        if first.fields:
            shown = ", ".join(repr(name)[:40] for name in first.fields[:5])
            raise SourceError(
                f"The first line should be a header, but names no column of the table: {shown}.",
                at=self._place(self.start),
                fix="If the file has no header, set mydumper.csv.header = false. To skip a header and match "
                "columns by position, set mydumper.csv.header-schema-match = false.",
            )
        return first

    def _score(self, fields: Fields) -> int:
        return count_column_names(self.settings, self.table, fields) if self.table else count_filled(fields)

    def _width(self, row: _Row) -> int:
        """Up to its last value, if the next row is as long. A title is narrower, even if padded."""
        following = self._read(row.layout, row.end)
        is_typical = row.start == self.start or (following and len(following.fields) == len(row.fields))
        return len(header_names(row.fields)) if is_typical else 0

    def _without_spaces(self, row: _Row) -> _Row:
        """In a file typed as `id, name`, the space belongs to the separator."""
        if len(row.fields) > 1 and all((name or "").startswith(" ") for name in row.fields[1:]):
            return self._read(row.layout._replace(skips_space=True), row.start) or row
        return row

    def _under_unread_header(self) -> tuple[Layout, int]:
        layout = self._by_position(self.start, is_header=True)
        header = self._read(layout, self.start) or self._first_row(self.start)
        if header.fields and not self._score(header.fields):
            if self.table:
                columns = self._map(self.table, layout.fields, header.start)
                at = self._place(header.start)
                refuse_row_as_header(self.settings, self.table, columns, header.fields, at)
            self.remarks.append("Its first line names no column, but is skipped, as header = true says.")
        return layout, header.end

    def _by_position(self, start: int, *, is_header: bool = False) -> Layout:
        readings = self._readings(start)
        rows: Iterable[_Row] = chain([next(readings, None) or self._first_row(start)], readings)
        if not self.table:
            rows = sorted(rows, key=lambda row: -len(row.fields))
        refusal = None
        for row in rows:
            try:
                count = self._fitting_count(row)
            except ImporterError as error:
                refusal = refusal or error
                continue
            may_be_names = self.table and not is_header and self._score(row.fields[:1])
            if may_be_names and count == self._score(row.fields):
                self.remarks.append(
                    "Its first line looks like a header, but is read as a row: header = false."
                )
            return row.layout._replace(fields=count, trims=self.csv.trim_last_separator)
        self._first_row(start)  # A fault in the stated dialect says more than a count in another.
        assert refusal
        raise refusal

    def _fitting_count(self, row: _Row) -> int:
        count = len(row.fields)
        if not self.table:
            return len(header_names(row.fields)) if self.csv.trim_last_separator else count
        if not count:
            # Only a table of one column can have rows in a file of blank lines.
            return int(len(self.table.columns) == 1)
        least = max(1, len(header_names([f if f is not None else "NULL" for f in row.fields])))
        for shorter in range(count, least, -1) if self.csv.trim_last_separator else ():
            with suppress(ImporterError):
                self._map(self.table, shorter, row.start)
                return shorter
        count = least if self.csv.trim_last_separator else count
        self._map(self.table, count, row.start)
        return count

    def _readings(self, start: int) -> Iterator[_Row]:
        others = () if "separator" in self.csv.model_fields_set else USUAL_SEPARATORS
        for separator in dict.fromkeys((self.separator, *others)):
            layout = Layout(separator=separator, terminator=self.terminator)
            row = self._read(layout, start) or self._read(layout._replace(skips_space=True), start)
            # Under a separator that it lacks, any line is one field.
            if row and (len(row.fields) > 1 or separator == self.separator):
                yield row

    def _read(self, layout: Layout, start: int, end: int | None = None) -> _Row | None:
        with suppress(SourceError):
            return self._first_row(start, layout, end)
        return None

    def _first_row(self, start: int, layout: Layout | None = None, end: int | None = None) -> _Row:
        layout = layout or Layout(separator=self.separator, terminator=self.terminator)
        fields, size = first_row(self.settings, layout, self.head[start:end], self._place(start))
        text = self.head[start : start + size]
        blank_lines = len(text) - len(text.lstrip(b"\r\n"))
        return _Row(layout, fields, start + blank_lines, start + size)

    def _line_starts(self) -> Iterator[int]:
        yield self.start
        for match in islice(re.finditer(re.escape(self.line_end), self.head), MAX_TITLE_LINES):
            yield match.end()

    def _map(self, table: Table, fields: tuple[str, ...] | int, offset: int) -> ColumnMap:
        return map_columns(self.settings, table, self.file, fields, self._place(offset))

    def _line(self, offset: int) -> int:
        return 1 + self.head.count(b"\r" if self.terminator == "\r" else b"\n", 0, offset)

    def _place(self, offset: int) -> Place:
        return Place(self.file.path, self._line(offset))

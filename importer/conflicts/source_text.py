"""A row in its source's format, so that it can be repaired and imported again."""

import json

from importer.config import Settings
from importer.conflicts.losses import SourceText
from importer.conflicts.sightings import as_bytes, as_cell
from importer.formats.batch import Batch, Chunk
from importer.formats.csv.tokenizer import layout_of
from importer.kernels.spans import BYTES, DEFAULT, NULL, NUMBER
from importer.target.table import Family, Table, quote_name

_Cell = tuple[int, bytes]  # A kind, and the text.


def source_text(settings: Settings, table: Table, chunk: Chunk, batch: Batch, row: int) -> SourceText:
    """A CSV row is copied. Others are written anew from their values, under the columns' names."""
    if batch.extents is not None:
        heading, line_end = _csv_frame(chunk.state)
        text = batch.arena.read(int(batch.extents[row]))
        return SourceText("csv", heading, text if text.endswith(line_end) else text + line_end)
    cells = {
        column.name: _cell(batch, field, row)
        for column, field in zip(table.columns, batch.columns.fields, strict=False)
        if field is not None and batch.kinds[field, row] != DEFAULT
    }
    if chunk.file.format == "sql":
        return _as_sql(table, batch, cells)
    if chunk.file.format == "jsonl":
        return _as_json(table, cells)
    heading = _csv_line(settings, [(0, name.encode()) for name in cells])
    return SourceText("csv", heading, _csv_line(settings, list(cells.values())))


def _csv_frame(state: str) -> tuple[bytes, bytes]:
    layout = layout_of(state)
    return layout.heading.encode(), layout.terminator.encode() or b"\n"


def _cell(batch: Batch, field: int, row: int) -> _Cell:
    kind = int(batch.kinds[field, row])
    return kind, b"" if kind == NULL else batch.arena.read(int(batch.spans[field, row]))


def _as_json(table: Table, cells: dict[str, _Cell]) -> SourceText:
    documents = {column.name for column in table.columns if column.type.family == Family.JSON}

    def string(text: str) -> bytes:
        return as_bytes(json.dumps(text, ensure_ascii=False))

    def value(name: str, kind: int, text: bytes) -> bytes:
        if kind == NULL:
            return b"null"
        return text if kind == NUMBER or name in documents else string(as_cell(text))

    members = (b"%b:%b" % (string(name), value(name, *cell)) for name, cell in cells.items())
    return SourceText("jsonl", b"", b"{%b}\n" % b",".join(members))


def _as_sql(table: Table, batch: Batch, cells: dict[str, _Cell]) -> SourceText:
    stated = {"TIME_ZONE": batch.time_zone, "SQL_MODE": batch.sql_mode}
    heading = "".join(f"SET {name}='{value}';\n" for name, value in stated.items() if value is not None)
    escapes = "NO_BACKSLASH_ESCAPES" not in (batch.sql_mode or "")
    head = f"INSERT INTO {quote_name(table.name.table)} ({','.join(map(quote_name, cells))}) VALUES ("
    values = b",".join(_sql_literal(*cell, escapes) for cell in cells.values())
    return SourceText("sql", heading.encode(), head.encode() + values + b");\n")


def _sql_literal(kind: int, text: bytes, escapes: bool) -> bytes:
    if kind == NULL:
        return b"NULL"
    if kind == BYTES:
        return b"x'%b'" % text.hex().encode()
    if kind == NUMBER:
        return text
    return b"'%b'" % (text.replace(b"\\", b"\\\\") if escapes else text).replace(b"'", b"''")


def _csv_line(settings: Settings, cells: list[_Cell]) -> bytes:
    csv = settings.mydumper.csv
    quote, escape = csv.delimiter.encode(), csv.escape.encode()

    def field(kind: int, text: bytes) -> bytes:
        if kind == NULL:
            return next(iter(csv.null), "").encode()
        if escape and escape != quote:
            text = text.replace(escape, 2 * escape)
        return quote + text.replace(quote, 2 * quote) + quote

    return csv.separator.encode().join(field(*cell) for cell in cells) + (csv.terminator.encode() or b"\n")

"""Rows noted in passing, so that a conflict's record can show them without the source being read again."""

import marshal
import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from importer.conflicts.grids import GridFile, append_to, write_grid
from importer.conflicts.losses import Values
from importer.errors import ScratchError
from importer.kernels.buffers import span_lengths, span_starts
from importer.kernels.jit import Words
from importer.kernels.spans import DEFAULT, NULL
from importer.record import Record
from importer.target.table import Column, Table
from importer.values.rows import Rows

# A row's cells by column: bytes as text in which stray ones survive, None for NULL, or False for DEFAULT.
Cells = list[str | bool | None]
# Its line, the word for a line in its file, its cells and their time zone. Marshal takes only plain tuples.
Sighting = tuple[int, str, Cells, str]

READ_BYTES = 2**15
WRITE_BYTES = 2**20

_STRAY_BYTES = "surrogateescape"
_UNSTORABLE = re.compile("[\0\udc80-\udcff]")


class Sightings(Record):
    path: str  # Each row, marshalled.
    index: GridFile  # Origin, offset and size, sorted by origin.
    least: int  # Of the origins.
    largest_bytes: int

    def find(self, origins: Sequence[int]) -> dict[int, Sighting]:
        index = self.index.open()
        found = index[np.searchsorted(index[:, 0], origins)].tolist()
        assert [origin for origin, *_ in found] == list(origins)
        try:
            with Path(self.path).open("rb", READ_BYTES) as file:  # Its buffer serves many neighbours.
                stored = [_read_at(file, offset, size) for _, offset, size in found]
        except OSError as error:
            raise ScratchError.from_os_error(error, Path(self.path)) from error
        return dict(zip(origins, map(marshal.loads, stored), strict=True))


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


class SightingWriter:
    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0
        self._index: list[Words] = []
        self._pending = bytearray()

    def add(self, origins: Sequence[int] | Words, sightings: Sequence[Sighting]) -> None:
        stored = list(map(marshal.dumps, sightings))
        sizes = np.array(list(map(len, stored)), np.int64)
        self._index.append(np.column_stack([origins, self._size + sizes.cumsum() - sizes, sizes]))
        self._pending += b"".join(stored)
        self._size += int(sizes.sum())
        if len(self._pending) >= WRITE_BYTES:
            self._write(syncs=False)

    def finish(self) -> Sightings | None:
        if not self._size:
            return None
        self._write(syncs=True)
        index = np.concatenate(self._index)
        file = write_grid(self._path.with_suffix(".index"), 3, [index[np.argsort(index[:, 0])]])
        return Sightings(
            path=str(self._path),
            index=file,
            least=int(index[:, 0].min()),
            largest_bytes=int(index[:, 2].max()),
        )

    def _write(self, *, syncs: bool) -> None:
        append_to(self._path, [bytes(self._pending)], syncs=syncs)
        self._pending.clear()


def as_cell(text: bytes | memoryview) -> str:
    return str(text, "utf-8", _STRAY_BYTES)


def as_bytes(cell: str) -> bytes:
    return cell.encode(errors=_STRAY_BYTES)


def read_cells(rows: Rows, chosen: Sequence[int] | Words) -> list[Cells]:
    at, data = (slice(len(rows.table.columns)), chosen), rows.batch.arena.data.data
    kinds, spans = rows.kinds[at].T, rows.spans[at].T
    generated = [position for position, column in enumerate(rows.table.columns) if column.generated]
    kinds[:, generated] = DEFAULT
    starts, width = span_starts(spans.ravel()), kinds.shape[1]
    ends = starts + span_lengths(spans.ravel())
    cells = [
        str(data[start:end], "utf-8", _STRAY_BYTES) if kind < NULL else None if kind == NULL else False
        for kind, start, end in zip(kinds.ravel().tolist(), starts.tolist(), ends.tolist(), strict=True)
    ]
    return [cells[first : first + width] for first in range(0, len(cells), width)]


def printable_values(table: Table, cells: Cells) -> Values:
    """Cells as text that any database can hold. Bytes that are no such text are shown in hex."""
    text = " ".join(filter(None, cast("list[str]", cells)))  # Only a string can be true.
    if text.isascii() and "\0" not in text and "0x" not in text and False not in cells:
        return cast("Values", dict(zip(table.column_names, cells, strict=False)))
    return {
        column.name: cell and _printable(column, cell)
        for column, cell in zip(table.columns, cells, strict=False)
        if not isinstance(cell, bool)
    }


def _printable(column: Column, cell: str) -> str:
    looks_like_hex = cell.startswith("0x") and column.type.is_string and not column.type.is_text
    return "0x" + as_bytes(cell).hex() if looks_like_hex or _UNSTORABLE.search(cell) else cell

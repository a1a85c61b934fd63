"""Rows noted in passing, so that a conflict's record can show them without the source being read again."""

import json
import mmap
import re
from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from importer.conflicts import sighting_kernels as kernels
from importer.conflicts.grids import GridFile, append_to, write_grid
from importer.conflicts.losses import Values
from importer.errors import ScratchError
from importer.formats.batch import Batch
from importer.kernels.jit import Bytes, WordGrid, Words
from importer.kernels.spans import PADDING
from importer.record import Record
from importer.target.table import Column, Table
from importer.values.rows import Rows

# A row's cells by column: bytes as text in which stray ones survive, None for NULL, or False for DEFAULT.
Cells = list[str | bool | None]

WRITE_BYTES = 2**20

_STRAY_BYTES = "surrogateescape"
_UNSTORABLE = re.compile("[\0\udc80-\udcff]")
_INDEX_WORDS = 5


class Backdrop(NamedTuple):
    """What all rows of a batch share."""

    unit: str  # The word for a line in their file.
    time_zone: str


class Sighted(NamedTuple):
    lines: list[int]
    backdrops: list[Backdrop]
    cells: list[Cells]


class Sightings(Record):
    path: str  # Each row, as a JSON array.
    index: GridFile  # Origin, start, end, line and the number of a backdrop, sorted by origin.
    backdrops: tuple[Backdrop, ...]
    least: int  # Of the origins.
    largest_bytes: int

    def find(self, origins: Words) -> Sighted:
        index = self.index.open()
        found = index[np.searchsorted(index[:, 0], origins)]
        assert np.array_equal(found[:, 0], origins)
        starts, ends, lines, backdrops = found[:, 1:].T.tolist()
        try:
            with Path(self.path).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
                cells = _parse(text, starts, ends)
        except OSError as error:
            raise ScratchError.from_os_error(error, Path(self.path)) from error
        return Sighted(lines, [self.backdrops[number] for number in backdrops], cells)


class SightingWriter:
    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0
        self._index: list[WordGrid] = []
        self._backdrops: dict[Backdrop, int] = {}
        self._pending = bytearray()

    def add_rows(self, rows: Rows, chosen: Words) -> None:
        batch = rows.batch
        backdrop = Backdrop(batch.unit, batch.time_zone or "")
        self._add(chosen + batch.origin, batch.lines[chosen], backdrop, *_spell_rows(rows, chosen))

    def add_cells(self, origins: Words, found: Sequence[Cells], time_zone: str) -> None:
        # One call for all. No string holds a bare line break or NUL, so those can mark where rows meet.
        whole = as_bytes(json.dumps(found, ensure_ascii=False, separators=(",\n", ":")))
        texts = whole[1:-1].replace(b"],\n[", b"]\0[").split(b"\0")
        ends = np.cumsum([0, *map(len, texts)])
        self._add(origins, 0, Backdrop("", time_zone), b"".join(texts), ends)

    def finish(self) -> Sightings | None:
        if not self._size:
            return None
        self._write(syncs=True)
        index = np.concatenate(self._index, axis=1).T
        by_origin = index[np.argsort(index[:, 0])]
        return Sightings(
            path=str(self._path),
            index=write_grid(self._path.with_suffix(".index"), _INDEX_WORDS, [by_origin]),
            backdrops=tuple(self._backdrops),
            least=int(by_origin[0, 0]),
            largest_bytes=int((index[:, 2] - index[:, 1]).max()),
        )

    def _add(self, origins: Words, lines: Words | int, backdrop: Backdrop, text: bytes, cuts: Words) -> None:
        index = np.empty((_INDEX_WORDS, len(origins)), np.int64)
        index[0] = origins
        index[1] = self._size + cuts[:-1]
        index[2] = self._size + cuts[1:]
        index[3] = lines
        index[4] = self._backdrops.setdefault(backdrop, len(self._backdrops))
        self._index.append(index)
        self._pending += text
        self._size += len(text)
        if len(self._pending) >= WRITE_BYTES:
            self._write(syncs=False)

    def _write(self, *, syncs: bool) -> None:
        append_to(self._path, [bytes(self._pending)], syncs=syncs)
        self._pending.clear()


def as_cell(text: bytes | memoryview) -> str:
    return str(text, "utf-8", _STRAY_BYTES)


def as_bytes(cell: str) -> bytes:
    return cell.encode(errors=_STRAY_BYTES)


def read_cells(rows: Rows, row: int) -> Cells:
    return _parse_all(*_spell_rows(rows, np.array([row])))[0]


def source_cells(batch: Batch, rows: Sequence[int]) -> list[Cells]:
    """By the table's columns, as they were read."""
    fields = [-1 if field is None else field for field in batch.columns.fields]
    return _parse_all(*_spell(batch.arena.data, batch, fields, np.array(rows, np.int64)))


def _spell_rows(rows: Rows, chosen: Words) -> tuple[bytes, Words]:
    columns = [-1 if column.generated else at for at, column in enumerate(rows.table.columns)]
    return _spell(rows.batch.arena.data, rows, columns, chosen)


def _spell(data: Bytes, grids: Rows | Batch, columns: list[int], chosen: Words) -> tuple[bytes, Words]:
    """The rows as JSON, and the positions between them."""
    cells = grids.spans, grids.kinds, np.array(columns, np.int64), chosen
    out = np.empty(kernels.room_for_rows(*cells) + PADDING, np.uint8)
    cuts = np.zeros(len(chosen) + 1, np.int64)
    kernels.write_rows(data, *cells, out, cuts[1:])
    return out[: cuts[-1]].tobytes(), cuts


def _parse_all(text: bytes, cuts: Words) -> list[Cells]:
    return _parse(text, cuts[:-1].tolist(), cuts[1:].tolist())


def _parse(text: bytes | mmap.mmap, starts: list[int], ends: list[int]) -> list[Cells]:
    arrays = b",".join([text[start:end] for start, end in zip(starts, ends, strict=True)])
    return cast("list[Cells]", json.loads(f"[{as_cell(arrays)}]"))


def printable_values(table: Table, rows: Sequence[Cells]) -> list[Values]:
    """Cells as text that any database can hold. Bytes that are no such text are shown in hex."""
    cells = list(chain.from_iterable(rows))
    text = " ".join(filter(None, cast("list[str]", cells)))  # Only a string can be true.
    if "0x" in text or "\0" in text or (not text.isascii() and _UNSTORABLE.search(text)):
        rows = [list(map(_printable, table.columns, row)) for row in rows]
    named = list(map(dict, map(zip, repeat(table.column_names), rows)))
    if False in cells:
        named = [{name: cell for name, cell in row.items() if cell is not False} for row in named]
    return cast("list[Values]", named)


def _printable(column: Column, cell: str | bool | None) -> str | bool | None:
    if not isinstance(cell, str):
        return cell
    looks_like_hex = cell.startswith("0x") and column.type.is_string and not column.type.is_text
    return "0x" + as_bytes(cell).hex() if looks_like_hex or _UNSTORABLE.search(cell) else cell

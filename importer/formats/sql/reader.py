"""A table's SQL data file as chunks and batches."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from importer.errors import Place, SourceError
from importer.formats.batch import Batch, Chunk, Reading
from importer.formats.sql.audit import Audit
from importer.formats.sql.charsets import UTF8, decode_batch
from importer.formats.sql.scan import ChunkState, open_scan
from importer.formats.sql.script import Event, Rows, Script
from importer.formats.sql.statements import Insert
from importer.formats.sql.tuple_kernels import Grids
from importer.formats.text import open_chunk
from importer.kernels.buffers import with_room
from importer.sources.columns import ColumnMap, map_columns
from importer.sources.files import DataFile
from importer.target.table import TableName

MAX_COLUMN_LISTS_KEPT = 64
SHORT_VALUE_BYTES = 4  # The grids have room for a window of values this short.


class SqlReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def scan(self, file: DataFile) -> Iterator[Chunk]:
        columns, named = _Columns(self._reading, file), _OneTable(file.path)
        with open_scan(self._reading, file) as scan:
            audit = Audit(scan.script)

            def see(event: Event) -> None:
                audit.see(event)
                if isinstance(event, Insert):
                    named.check(event)
                    columns.of(event)

            for _, chunk in scan.chunks(see):
                yield chunk
            audit.finish()
        if scan.script.insert is None:
            audit.remarks.append("It holds no rows.")
        if audit.not_run:
            audit.remarks.append(f"Not run: {'; '.join(map(str, audit.not_run.values()))}.")
        for remark in audit.remarks:
            self._reading.remark(f"{file.path}: {remark}")

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        state = ChunkState.model_validate_json(chunk.state)
        with open_chunk(self._reading, chunk) as window:
            script = Script(window, state.session, state.insert, state.phase)
            yield from _Batches(self._reading, chunk, state, script).read()


class _OneTable:
    """The INSERTs must agree with each other. The file's name is no guide: it may be routed or renamed."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._first: Insert | None = None

    def check(self, insert: Insert) -> None:
        first = self._first or insert
        pairs = zip(first.table, insert.table, strict=True)
        if any(one and other and one.lower() != other.lower() for one, other in pairs):
            raise SourceError(
                f"This INSERT is into {_shown(insert.table)}, but the one on line {first.line} is into "
                f"{_shown(first.table)}, and the file is taken as the data of one table.",
                at=Place(self._path, insert.line),
                fix="Split the file by table, or name it dump.sql to have it read as a whole dump.",
            )
        self._first = first if first.table.database or not insert.table.database else insert


def _shown(name: TableName) -> str:
    return repr(str(name).lstrip("."))


class _Columns:
    def __init__(self, reading: Reading, file: DataFile) -> None:
        self._reading, self._file = reading, file
        self._line = 0
        self._map = lru_cache(MAX_COLUMN_LISTS_KEPT)(self._map_anew)

    def of(self, insert: Insert) -> ColumnMap:
        self._line = insert.line
        return self._map(insert.columns or insert.width)

    def _map_anew(self, fields: tuple[str, ...] | int) -> ColumnMap:
        at = Place(self._file.path, self._line)
        return map_columns(self._reading.settings, self._reading.table, self._file, fields, at)


class _Layout(NamedTuple):
    """What all rows of a batch have in common."""

    columns: ColumnMap
    width: int
    charset: str


class _Batches:
    def __init__(self, reading: Reading, chunk: Chunk, state: ChunkState, script: Script) -> None:
        self._reading, self._chunk, self._state, self._script = reading, chunk, state, script
        self._columns = _Columns(reading, chunk.file)
        self._rows_read = 0
        self._discarding = script.grids
        self._layout = self._layout_of(state.insert)
        self._grids = script.grids = self._grids_for(self._layout.width, script.grids)

    def read(self) -> Iterator[Batch]:
        script, goes_on = self._script, True
        while goes_on:
            for event in script.walk():
                if isinstance(event, Insert):
                    yield from self._begin(event)
                elif isinstance(event, Rows) and script.count == len(self._grids.lines):
                    yield from self._flush()
            yield from self._flush()
            goes_on = script.slide()
        if self._rows_read != self._chunk.rows:
            raise self._changed()

    def _begin(self, insert: Insert) -> Iterator[Batch]:
        if self._state.is_shared and insert.table != self._state.insert.table:
            self._script.grids = self._discarding
            return
        if (layout := self._layout_of(insert)) != self._layout:
            yield from self._flush()
            self._layout, self._grids = layout, self._grids_for(layout.width, self._grids)
        self._script.grids = self._grids

    def _layout_of(self, insert: Insert) -> _Layout:
        return _Layout(self._columns.of(insert), insert.width, self._script.session.charset)

    def _grids_for(self, width: int, old: Grids) -> Grids:
        size = min(self._reading.batch_bytes, self._chunk.end - self._chunk.start)
        rows = size // (SHORT_VALUE_BYTES * max(width, 1)) + 1
        lines = np.empty(rows, np.int64)
        return Grids(with_room(old.spans, width, rows), with_room(old.kinds, width, rows), lines, True)

    def _flush(self) -> Iterator[Batch]:
        script, session, (columns, _, charset) = self._script, self._state.session, self._layout
        if not script.count:
            return
        first_row = self._chunk.first_row + self._rows_read
        self._rows_read += script.count
        if self._rows_read > self._chunk.rows:
            raise self._changed()
        spans, kinds, lines, _ = self._grids
        batch = Batch(
            *(script.window.arena, spans, kinds, lines, script.count, first_row, columns, script.window.file),
            time_zone=session.time_zone,
            sql_mode=session.sql_mode,
        )
        if charset != UTF8:
            decode_batch(batch, self._reading.table, charset, script.window.size)
        yield batch
        script.clear()

    def _changed(self) -> SourceError:
        return SourceError(
            f"The scan found {self._chunk.rows:,} rows from here on, and they are no longer the same.",
            at=Place(self._chunk.file.path, self._chunk.first_line),
            fix="The file changed during the import. Empty the table and import it again.",
        )

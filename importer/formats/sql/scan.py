"""One pass over a SQL file that cuts it into chunks, at the boundaries of rows.

The text is cut into segments of about the chunk size, whatever they hold. A segment gives one chunk to each
table with rows in it, and another wherever the time zone or the SQL mode changes. Such chunks link to the
segment's piece, and overlap if the tables take turns; a reader passes over the rows of other tables.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from importer.errors import ScratchError
from importer.formats.batch import Chunk, Reading
from importer.formats.sql.script import Event, Rows, Script
from importer.formats.sql.session import DumpState
from importer.formats.sql.statements import Insert
from importer.formats.text import UTF8_MARK, Stretch, Window, cut_chunks
from importer.record import Record
from importer.sources.columns import names_row_id
from importer.sources.files import DataFile
from importer.sources.streams import TextStream, open_text
from importer.target.table import TableName


class ChunkState(Record):
    session: DumpState
    insert: Insert
    phase: int
    is_shared: bool  # Rows that name another table than `insert` does are not this chunk's.


@dataclass
class _Extent:
    """A table's rows in the current segment. Positions are in the whole text."""

    table: TableName
    state: ChunkState
    first_row: int
    line: int
    start: int
    end: int = 0
    rows: int = 0
    has_row_ids: bool = False


class Scan:
    def __init__(self, reading: Reading, file: DataFile, stream: TextStream, is_decoded: bool) -> None:
        window = Window(stream, file.path, max(reading.batch_bytes, len(UTF8_MARK)))
        is_unicode = is_decoded or window.head(len(UTF8_MARK)) == UTF8_MARK
        self.script = Script(window, DumpState.begin(reading.settings, is_unicode))
        self._reading, self._file, self._stream = reading, file, stream
        self._extents: list[_Extent] = []
        self._latest: dict[TableName, _Extent] = {}
        self._segment_start = 0
        self._rows_found: Counter[TableName] = Counter()

    def chunks(
        self, see: Callable[[Event], None], wanted: Callable[[TableName], bool] | None = None
    ) -> Iterator[tuple[TableName, Chunk]]:
        """`see` gets every event. Without `wanted`, all rows count as those of the reading's table."""
        stretches = self._stretches(see, wanted)
        for segment in cut_chunks(self._reading, self._file, self._stream, self.script.window, stretches):
            extents, self._extents, self._latest = self._extents, [], {}
            chunks = _divide(segment, extents, segment.start - self._segment_start)
            yield from zip((extent.table for extent in extents), chunks, strict=True)

    def _stretches(
        self, see: Callable[[Event], None], wanted: Callable[[TableName], bool] | None
    ) -> Iterator[Stretch]:
        script, goes_on = self.script, True
        while goes_on:
            self._reading.check()
            if not self._extents:
                self._segment_start = script.window.offset
            rows = 0
            for event in script.walk():
                see(event)
                if isinstance(event, Rows) and (wanted is None or wanted(event.insert.table)):
                    self._extend(event, is_shared=wanted is not None)
                    rows += event.rows
            if self._extents:  # A segment begins only with wanted rows, so other tables cost no scratch.
                yield Stretch(script.cursor.at, rows, "")
            goes_on = script.slide()

    def _extend(self, rows: Rows, is_shared: bool) -> None:
        session, offset = self.script.session, self.script.window.offset
        table = rows.insert.table if is_shared else self._reading.table.name
        extent = self._latest.get(table)
        if not extent or not _give_same_values(extent.state.session, session):
            state = ChunkState(
                session=session, insert=rows.insert, phase=rows.start.phase, is_shared=is_shared
            )
            extent = _Extent(table, state, self._rows_found[table], rows.start.line, offset + rows.start.at)
            self._latest[table] = extent
            self._extents.append(extent)
        extent.end = offset + rows.end
        extent.rows += rows.rows
        extent.has_row_ids |= names_row_id(rows.insert.columns)
        self._rows_found[table] += rows.rows


def _divide(segment: Chunk, extents: list[_Extent], shift: int) -> list[Chunk]:
    chunks = []
    bytes_left, size_left = segment.source_bytes, sum(extent.end - extent.start for extent in extents)
    for number, extent in enumerate(extents):
        size = extent.end - extent.start
        share = bytes_left * size // size_left
        bytes_left, size_left = bytes_left - share, size_left - size
        chunk = Chunk(
            file=segment.file,
            start=extent.start + shift,
            end=extent.end + shift,
            piece=_link(Path(segment.piece), number) if segment.piece and number else segment.piece,
            first_row=extent.first_row,
            first_line=extent.line,
            rows=extent.rows,
            source_bytes=share,
            state=extent.state.model_dump_json(),
            has_row_ids=extent.has_row_ids,
        )
        chunks.append(chunk)
    return chunks


def _link(piece: Path, number: int) -> str:
    """Another name for a piece, so that each chunk's can be removed as soon as that chunk is done."""
    link = piece.with_stem(f"{piece.stem}-{number}")
    try:
        link.unlink(missing_ok=True)
        link.hardlink_to(piece)
    except OSError as error:
        raise ScratchError.from_os_error(error, link) from error
    return str(link)


def _give_same_values(one: DumpState, other: DumpState) -> bool:
    return one is other or (one.time_zone, one.sql_mode) == (other.time_zone, other.sql_mode)


@contextmanager
def open_scan(reading: Reading, file: DataFile) -> Iterator[Scan]:
    # Only UTF-16 is decoded as a stream: it cannot hold raw bytes, and the others can.
    source = reading.settings.mydumper
    is_decoded = source.data_character_set.startswith("utf-16")
    charset = source.data_character_set if is_decoded else "binary"
    with open_text(reading.storage, file, charset, source.data_invalid_char_replace) as stream:
        yield Scan(reading, file, stream, is_decoded)

"""Reading text formats: a window that slides over the bytes, and the scan that cuts them into chunks."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Protocol

from importer.errors import Place, SourceError
from importer.formats.batch import MAX_ROW_BYTES, Chunk, Reading
from importer.formats.pieces import PieceReader, PieceWriter
from importer.kernels.buffers import Arena
from importer.sources.files import DataFile
from importer.sources.streams import TextStream

UTF8_MARK = b"\xef\xbb\xbf"
FIRST_READ_BYTES = 2**18  # A file that is shorter needs no large buffer.


class ByteSource(Protocol):
    def readinto(self, buffer: memoryview, /) -> int: ...


class Window:
    """The unread bytes are arena.data[:size]. A tokenizer takes whole rows, and the rest slides down."""

    def __init__(self, source: ByteSource, file: str, step_bytes: int, limit: int = 2**63) -> None:
        self.file = file
        self.arena = Arena(3 * min(step_bytes, FIRST_READ_BYTES))
        self.size = 0
        self.at_end = False  # Nothing follows the bytes in the window.
        self.offset = 0  # Of the window's first byte, from where reading began.
        self.line = 1  # Of that byte.
        self._source = source
        self._step_bytes = step_bytes
        self._limit = limit
        self._fill(min(step_bytes, FIRST_READ_BYTES))
        if not self.at_end:
            self.arena.reserve(3 * step_bytes)
            self._fill(step_bytes)

    def head(self, size: int) -> bytes:
        return self.arena.data[: min(size, self.size)].tobytes()

    def advance(self, size: int, line: int) -> None:
        """Drop `size` bytes, which end on `line`, and read on. Dropping none widens the window instead."""
        if size == 0 and self.size > MAX_ROW_BYTES:
            raise SourceError(
                f"The row that starts here is longer than the limit of {MAX_ROW_BYTES >> 20} MiB.",
                at=Place(self.file, self.line),
                fix="Look for a quote that is never closed, or for a wrong row terminator.",
            )
        data = self.arena.data.data
        data[: self.size - size] = data[size : self.size]
        self.size -= size
        self.offset += size
        self.line = line
        self._fill(self._step_bytes if size else min(2 * self.size, MAX_ROW_BYTES + 1))

    def _fill(self, wanted: int) -> None:
        self.arena.used = self.size
        wanted = min(wanted, self._limit - self.offset)
        data = self.arena.reserve(max(0, wanted - self.size)).data
        while self.size < wanted and not self.at_end:
            received = self._source.readinto(data[self.size : wanted])
            self.size += received
            self.at_end = received == 0
        self.at_end |= self.offset + self.size == self._limit
        self.arena.used = self.size


@dataclass(frozen=True)
class Stretch:
    """The whole rows that a tokenizer found at the start of the window, before the window advances."""

    size: int
    rows: int
    state: str  # The format's state at the stretch's start.
    has_row_ids: bool = False


def cut_chunks(
    reading: Reading, file: DataFile, stream: TextStream, window: Window, stretches: Iterator[Stretch]
) -> Iterator[Chunk]:
    """Gather stretches into chunks. Bytes that cannot be sought again go to a piece as they pass."""
    first_row = source_position = 0
    for first in stretches:
        start, line, size, rows = window.offset, window.line, 0, 0
        piece = None if stream.is_verbatim else reading.piece_path(file, start)
        with ExitStack() as stack:
            out = stack.enter_context(closing(PieceWriter(piece))) if piece else None
            stretch: Stretch | None = first
            while stretch:
                reading.check()
                if out:
                    out.write(window.arena.data.data[: stretch.size])
                size, rows = size + stretch.size, rows + stretch.rows
                stretch = next(stretches, None) if size < reading.chunk_bytes else None
        position = stream.source_position if piece else start + size
        if rows:
            start = 0 if piece else start
            yield Chunk(
                file=file,
                start=start,
                end=start + size,
                piece=str(piece) if piece else None,
                first_row=first_row,
                first_line=line,
                rows=rows,
                source_bytes=position - source_position,
                state=first.state,
                has_row_ids=first.has_row_ids,
            )
            first_row, source_position = first_row + rows, position


@contextmanager
def open_chunk(reading: Reading, chunk: Chunk) -> Iterator[Window]:
    source: ByteSource
    with ExitStack() as stack:
        if chunk.piece:
            source = PieceReader(chunk.piece, chunk.start)
        else:
            source = stack.enter_context(
                closing(reading.storage.open(chunk.file.path, chunk.start, version=chunk.file.version))
            )
        window = Window(source, chunk.file.path, reading.batch_bytes, chunk.end - chunk.start)
        window.line = chunk.first_line
        yield window

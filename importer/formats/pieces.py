"""Pieces: scratch files with the unpacked text of a source that cannot be sought.

A piece is a series of blocks, each followed by its XXH3 hash, so that no damaged byte is ever read as a row.
Offsets count the text alone.
"""

from pathlib import Path

import numpy as np
from xxhash import xxh3_64, xxh3_64_digest

from importer.errors import ScratchLostError
from importer.scratch.direct import ScratchReader, ScratchWriter

_BLOCK_BYTES = 2**20
_HASH_BYTES = 8
_TEXT_BYTES = _BLOCK_BYTES - _HASH_BYTES  # Of a block.


class PieceWriter:
    def __init__(self, path: Path) -> None:
        self.size = 0
        self._out, self._hash = ScratchWriter(path), xxh3_64()

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            room = _TEXT_BYTES - self.size % _TEXT_BYTES
            part, rest = rest[:room], rest[room:]
            self._out.write(part)
            self._hash.update(part)
            self.size += len(part)
            if len(part) == room:
                self._end_block()

    def close(self) -> None:
        try:
            if self.size % _TEXT_BYTES:
                self._end_block()
        finally:
            self._out.close()

    def _end_block(self) -> None:
        self._out.write(self._hash.digest())
        self._hash.reset()


class PieceReader:
    """Reads onwards from an offset. Asking for more than the piece holds means that it was cut short."""

    def __init__(self, path: str, offset: int) -> None:
        self._path, self._offset = path, offset
        self._reader, self._unread = ScratchReader(), memoryview(b"")

    def readinto(self, buffer: memoryview, /) -> int:
        unread = self._unread or self._read_block()
        part, self._unread = unread[: len(buffer)], unread[len(buffer) :]
        np.frombuffer(buffer, np.uint8, len(part))[:] = part  # Without the GIL.
        self._offset += len(part)
        return len(part)

    def _read_block(self) -> memoryview:
        block, skipped = divmod(self._offset, _TEXT_BYTES)
        stored = self._reader.read(self._path, block * _BLOCK_BYTES, _BLOCK_BYTES)
        text = stored[:-_HASH_BYTES]
        if len(text) <= skipped or xxh3_64_digest(text) != stored[-_HASH_BYTES:]:
            raise ScratchLostError("The scratch file no longer holds what was written to it.", at=self._path)
        return text[skipped:]

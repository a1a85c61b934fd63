"""Scratch files, which are written once from start to end and read about once.

They bypass the page cache where the system allows it. Filling the cache costs more CPU than encoding the
rows does, and would only push the source out of it. Direct transfers must be aligned in the file and in
memory, so they pass through buffers of our own.
"""

import fcntl
import io
import os
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np

from importer.errors import ScratchError
from importer.kernels.jit import Bytes
from importer.kernels.memory import unfilled
from importer.scratch import create_scratch_file

ALIGNMENT = 4096
TRANSFER_BYTES = 2**21  # A file that is shorter stays in the cache.
USUAL_WRITE_BYTES = 2**20
MAX_OPEN_FILES = 400  # For one reader.

_NO_BUFFER: Bytes = np.empty(0, np.uint8)


class ScratchWriter:
    """The file is made by the first write, and complete once it is closed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._file: io.FileIO | None = None
        self._is_direct = False
        self._pending, self._filled = _NO_BUFFER, 0

    def write(self, data: bytes | memoryview) -> None:
        source = np.frombuffer(data, np.uint8)
        for start in range(0, len(source), USUAL_WRITE_BYTES):
            part = source[start : start + USUAL_WRITE_BYTES]
            out, at = self.reserve(len(part))
            out[at : at + len(part)] = part
            self.advance(len(part))

    def reserve(self, size: int) -> tuple[Bytes, int]:
        """An array and a position in it, from which the caller may write so much. `advance` must follow."""
        if self._filled + size > len(self._pending):
            grown = aligned_buffer(TRANSFER_BYTES + max(size, USUAL_WRITE_BYTES))
            grown[: self._filled] = self._pending[: self._filled]
            self._pending = grown
        return self._pending, self._filled

    def advance(self, size: int) -> None:
        self.size, self._filled = self.size + size, self._filled + size
        if self._filled >= TRANSFER_BYTES:
            pending, tail = self._pending.data[: self._filled], self._filled % ALIGNMENT
            self._transfer(pending[: self._filled - tail], is_direct=True)
            pending[:tail], self._filled = pending[self._filled - tail :], tail

    def close(self) -> None:
        try:
            if self._filled:
                self._transfer(self._pending.data[: self._filled], is_direct=False)
        finally:
            if self._file:
                self._file.close()

    def _transfer(self, data: memoryview, *, is_direct: bool) -> None:
        try:
            self._file = self._file or create_scratch_file(self.path)
            if is_direct != self._is_direct:
                _set_direct(self._file, is_direct)
                self._is_direct = is_direct
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise ScratchError.from_os_error(error, self.path) from error


class ScratchReader:
    def __init__(self) -> None:
        self._buffer = _NO_BUFFER
        self._files: dict[Path | str, io.FileIO] = {}
        weakref.finalize(self, _close_all, self._files)

    def read(self, path: Path | str, offset: int, size: int) -> memoryview:
        """Valid until the next read. It is short if the file is."""
        if aligned_room(size) > len(self._buffer):
            self._buffer = aligned_buffer(2 * size)
        start, end = self.read_into(path, offset, size, self._buffer)
        return self._buffer.data[start:end]

    def read_into(self, path: Path | str, offset: int, size: int, out: Bytes) -> tuple[int, int]:
        """`out` is aligned, and has `aligned_room`. Returns where in it the bytes start and end."""
        skipped = offset % ALIGNMENT
        aligned_size = -(-(skipped + size) // ALIGNMENT) * ALIGNMENT
        try:
            received = os.preadv(self._open(path).fileno(), [out.data[:aligned_size]], offset - skipped)
        except OSError as error:
            raise ScratchError.from_os_error(error, Path(path)) from error
        return skipped, min(received, skipped + size)

    def _open(self, path: Path | str) -> io.FileIO:
        if path not in self._files:
            if len(self._files) >= MAX_OPEN_FILES:
                _close_all(self._files)
            file = self._files[path] = io.FileIO(path)
            if os.fstat(file.fileno()).st_size >= TRANSFER_BYTES:
                _set_direct(file, True)
        return self._files[path]


def _close_all(files: dict[Path | str, io.FileIO]) -> None:
    while files:
        files.popitem()[1].close()


def aligned_room(size: int) -> int:
    """What a read of so many bytes may fill, wherever in the file they lie."""
    return (size // ALIGNMENT + 2) * ALIGNMENT


def aligned_buffer(size: int) -> Bytes:
    """One with `aligned_room`."""
    memory = unfilled(np.uint8, aligned_room(size) + ALIGNMENT)
    return memory[-memory.ctypes.data % ALIGNMENT :][: aligned_room(size)]


def _set_direct(file: io.FileIO, is_direct: bool) -> None:
    with suppress(OSError):  # Some file systems have no direct transfers.
        fcntl.fcntl(file, fcntl.F_SETFL, getattr(os, "O_DIRECT", 0) * is_direct)

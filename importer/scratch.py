"""Scratch files, which are written once from start to end and read about once.

They bypass the page cache where the system allows it. Filling the cache costs more CPU than encoding the
rows does, and would only push the source out of it. Direct transfers must be aligned in the file and in
memory, so they pass through buffers of our own. Only the worker's account may read the files.
"""

import fcntl
import io
import mmap
import os
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from importer.errors import ScratchError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

ALIGNMENT = 4096
TRANSFER_BYTES = 2**20  # A file that is shorter stays in the cache.
MAX_OPEN_FILES = 400  # For one reader.


def create_scratch_file(path: Path) -> io.FileIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return io.FileIO(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600))


class ScratchWriter:
    """The file is made by the first write, and complete once it is closed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._file: io.FileIO | None = None
        self._pending = _aligned_buffer(TRANSFER_BYTES)

    def write(self, data: "ReadableBuffer") -> None:
        rest = memoryview(data).cast("B")
        while rest:
            filled = self.size % TRANSFER_BYTES
            part, rest = rest[: TRANSFER_BYTES - filled], rest[TRANSFER_BYTES - filled :]
            self._pending[filled : filled + len(part)] = part
            self.size += len(part)
            if self.size % TRANSFER_BYTES == 0:
                self._transfer(self._pending, is_direct=True)

    def close(self) -> None:
        try:
            if tail := self.size % TRANSFER_BYTES:
                self._transfer(self._pending[:tail], is_direct=False)
        finally:
            if self._file:
                self._file.close()

    def _transfer(self, data: memoryview, *, is_direct: bool) -> None:
        with _explained(self.path):
            self._file = self._file or create_scratch_file(self.path)
            _set_direct(self._file, is_direct)
            while data:
                data = data[self._file.write(data) :]


class ScratchReader:
    def __init__(self) -> None:
        self._buffer = _aligned_buffer(ALIGNMENT)
        self._files: dict[Path | str, io.FileIO] = {}
        weakref.finalize(self, _close_all, self._files)

    def read(self, path: Path | str, offset: int, size: int) -> memoryview:
        """Valid until the next read. It is short if the file is."""
        skipped = offset % ALIGNMENT
        aligned_size = -(-(skipped + size) // ALIGNMENT) * ALIGNMENT
        if aligned_size > len(self._buffer):
            self._buffer = _aligned_buffer(2 * aligned_size)
        with _explained(path):
            received = os.preadv(self._open(path).fileno(), [self._buffer[:aligned_size]], offset - skipped)
        return self._buffer[skipped : min(received, skipped + size)]

    def _open(self, path: Path | str) -> io.FileIO:
        if path not in self._files:
            if len(self._files) >= MAX_OPEN_FILES:
                _close_all(self._files)
            file = self._files[path] = io.FileIO(path)
            _set_direct(file, os.fstat(file.fileno()).st_size >= TRANSFER_BYTES)
        return self._files[path]


def _close_all(files: dict[Path | str, io.FileIO]) -> None:
    while files:
        files.popitem()[1].close()


def _aligned_buffer(size: int) -> memoryview:
    return memoryview(mmap.mmap(-1, size, mmap.MAP_PRIVATE))


def _set_direct(file: io.FileIO, is_direct: bool) -> None:
    with suppress(OSError):  # Some file systems have no direct transfers.
        fcntl.fcntl(file, fcntl.F_SETFL, getattr(os, "O_DIRECT", 0) * is_direct)


@contextmanager
def _explained(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScratchError.from_os_error(error, Path(path)) from error


def remove_scratch_path(path: Path) -> None:
    """A leftover file or folder only takes space, so it is no reason to fail a job."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()

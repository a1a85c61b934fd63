"""What every kind of storage offers."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from importer.errors import SourceError


class Entry(NamedTuple):
    path: str  # Below the storage's root, with forward slashes.
    size: int
    version: str  # Changes when the file does.


class Child(NamedTuple):
    name: str
    size: int | None  # None for a folder.


class StoredFile(io.RawIOBase):
    """An open file. No read returns bytes from another version than the one that was opened."""

    def __init__(self, path: str, size: int, start: int) -> None:
        self.path = path
        self.size = size
        self._position = start

    @abstractmethod
    def _read_at(self, position: int, buffer: memoryview) -> int:
        """Fill the start of `buffer`, which is not empty and ends within the file."""

    def readinto(self, buffer: bytearray | memoryview, /) -> int:  # type: ignore[override]
        view = memoryview(buffer).cast("B")[: max(0, self.size - self._position)]
        received = self._read_at(self._position, view) if view else 0
        if view and not received:
            raise changed_error(self.path)
        self._position += received
        return received

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}[whence]
        if origin + offset < 0:
            raise OSError("The position is before the start of the file")
        self._position = origin + offset
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class Storage(ABC):
    """A folder or a single file. Threads may share it. Its failures are `SourceError`s.

    Given the `version` that the listing showed, opening fails if the file has changed since.
    """

    is_local = False
    is_confined = False  # Its files may come from someone who is not trusted with this machine's disk.

    @abstractmethod
    def list(self) -> Iterator[Entry]:
        """Every file at any depth, in no set order."""

    @abstractmethod
    def children(self) -> Iterator[Child]:
        """The files and folders at the top, in no set order."""

    @abstractmethod
    def open(self, path: str, start: int = 0, *, version: str = "") -> StoredFile:
        """For reading onwards from `start`. A read may return fewer bytes than were asked for."""

    def open_seekable(self, path: str, *, version: str = "") -> io.BufferedReader:
        """For reading here and there. A read is short only at the end of the file."""
        return io.BufferedReader(self.open(path, version=version))

    def fetch(self, entry: Entry) -> bytes:
        """The whole of a small file, as it was listed."""
        with self.open_seekable(entry.path, version=entry.version) as stored:
            return stored.read(entry.size)

    def local_path(self, path: str) -> Path | None:
        """Where the file is on this machine, if it is."""
        return None

    def path_of(self, local_path: str) -> str | None:
        """The reverse of `local_path`."""
        return None


def changed_error(path: str) -> SourceError:
    return SourceError(
        "The file changed during the import.",
        at=path,
        fix="Wait until it is completely written, empty the table, and start a new job.",
    )

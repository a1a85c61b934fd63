"""A folder or a file on this machine."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from importer.errors import SourceError
from importer.sources.base import Child, Entry, Storage, StoredFile, changed_error


def resolve_within(path: Path, confine_to: str, *, at: str) -> Path:
    """Follow links, and refuse a result outside `confine_to` if that is set."""
    real = Path(os.path.realpath(path))
    if confine_to and not real.is_relative_to(os.path.realpath(confine_to)):
        raise SourceError(
            "The path leads out of the permitted folder.", at=at, fix="Copy the file into that folder."
        )
    return real


class LocalStorage(Storage):
    is_local = True

    def __init__(self, location: Path, confine_to: str = "") -> None:
        self._location = location
        self._confine_to = confine_to
        self.is_confined = bool(confine_to)
        self._root = (
            resolve_within(location, confine_to, at=str(location)) if confine_to else location.absolute()
        )
        self._is_file = os.path.isfile(self._root)  # noqa: PTH113 (pathlib raises without permission)

    def list(self) -> Iterator[Entry]:
        with _Naming(str(self._location)):
            status = self._root.stat()
        if not stat.S_ISDIR(status.st_mode):
            yield _entry(self._location.name, status)
            return
        seen = {(status.st_dev, status.st_ino): "the source itself"}
        folders = [""]
        while folders:
            for path, status in self._children(folders.pop()):
                if not stat.S_ISDIR(status.st_mode):
                    yield _entry(path, status)
                elif (first := seen.setdefault((status.st_dev, status.st_ino), path)) == path:
                    folders.append(path + "/")
                else:
                    raise SourceError(
                        f"This is the same folder as {first}, so its files would be loaded twice.",
                        at=path,
                        fix="Remove the link.",
                    )

    def children(self) -> Iterator[Child]:
        with _Naming(self._location.name), os.scandir(self._root) as entries:
            for child in entries:
                with suppress(OSError, SourceError):  # A link that is broken, or that leads out.
                    status = (self.local_path(child.name) if child.is_symlink() else child).stat()
                    yield Child(child.name, None if stat.S_ISDIR(status.st_mode) else status.st_size)

    def _children(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        with _Naming(folder or str(self._location)), os.scandir(self._root / folder) as entries:
            children = [child for child in entries if child.name != "lost+found"]
        for child in children:
            path = folder + child.name
            if child.is_symlink():
                if "/." in f"/{path}":
                    continue  # Editors' locks and mounted volumes' inner links, which repeat other files.
                self._place_of(path)
            with _Naming(path):
                status = child.stat()
            yield path, status

    def open(self, path: str, start: int = 0, *, version: str = "") -> StoredFile:
        # Without O_NONBLOCK, opening a pipe would wait for a writer.
        with _Naming(path):
            flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW * self.is_confined
            descriptor = os.open(self._place_of(path), flags)
        try:
            entry = _entry(path, os.fstat(descriptor))
            if version and version != entry.version:
                raise changed_error(path)
        except SourceError:
            os.close(descriptor)
            raise
        return _LocalFile(descriptor, entry, start)

    def local_path(self, path: str) -> Path:
        return Path(self._place_of(path))

    def path_of(self, local_path: str) -> str | None:
        folder = os.path.realpath(self._location.parent if self._is_file else self._root)
        file = Path(local_path)
        # Links may lead to the source. Those inside it are listed under their own names.
        source = next((parent for parent in file.parents if os.path.realpath(parent) == folder), None)
        return file.relative_to(source).as_posix() if source else None

    def _place_of(self, path: str) -> Path | str:
        named = self._root if self._is_file else f"{self._root}/{path}"
        return resolve_within(Path(named), self._confine_to, at=path) if self.is_confined else named


class _LocalFile(StoredFile):
    def __init__(self, descriptor: int, entry: Entry, start: int) -> None:
        super().__init__(entry.path, entry.size, start)
        self._descriptor = descriptor
        self._version = entry.version

    def _read_at(self, position: int, buffer: memoryview) -> int:
        if self.closed:
            raise ValueError("The file is closed")  # Its descriptor may be another file's by now.
        with _Naming(self.path):
            received = os.preadv(self._descriptor, [buffer], position)
            if _version(os.fstat(self._descriptor)) != self._version:
                raise changed_error(self.path)
        return received

    def close(self) -> None:
        if not self.closed:
            os.close(self._descriptor)
        super().close()


def _version(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


def _entry(path: str, status: os.stat_result) -> Entry:
    if (printable := path.encode(errors="replace").decode()) != path:
        raise SourceError("The file's name is not UTF-8.", at=printable, fix="Rename it.")
    if not stat.S_ISREG(status.st_mode):
        raise SourceError(
            "This is not a regular file, and a source must be readable more than once.",
            at=path,
            fix="Save its data to a file, or move it out of the source.",
        )
    return Entry(path, status.st_size, _version(status))


class _Naming:
    """Turns the system's errors into ours. A generator would cost as much as the call that it guards."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise SourceError(
                f"It cannot be read: {error.strerror}.",
                at=self._path,
                fix="Check the path, and that the user who runs the import may read it.",
            ) from error

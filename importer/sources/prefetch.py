"""Small files in a bucket, fetched many at a time, as each is mostly a wait."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from importer.sources.base import Child, Entry, Storage, StoredFile
from importer.sources.files import DataFile

FETCHES_AT_ONCE = 32


@contextmanager
def prefetching(storage: Storage, files: Sequence[DataFile]) -> Iterator[Storage]:
    """The same storage, with these files in memory. A failure to fetch one shows when it is opened."""
    pool = ThreadPoolExecutor(FETCHES_AT_ONCE, thread_name_prefix="prefetch")
    try:
        entries = (Entry(file.path, file.size, file.version) for file in files)
        yield _Prefetched(storage, {entry.path: pool.submit(storage.fetch, entry) for entry in entries})
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Prefetched(Storage):
    def __init__(self, storage: Storage, contents: dict[str, Future[bytes]]) -> None:
        self._storage, self._contents = storage, contents
        self.is_confined = storage.is_confined

    def list(self) -> Iterator[Entry]:
        return self._storage.list()

    def children(self) -> Iterator[Child]:
        return self._storage.children()

    def open(self, path: str, start: int = 0, *, version: str = "") -> StoredFile:
        return _FileInMemory(path, self._contents[path].result(), start)


class _FileInMemory(StoredFile):
    def __init__(self, path: str, content: bytes, start: int) -> None:
        super().__init__(path, len(content), start)
        self._content = memoryview(content)

    def _read_at(self, position: int, buffer: memoryview) -> int:
        buffer[:] = self._content[position : position + len(buffer)]
        return len(buffer)

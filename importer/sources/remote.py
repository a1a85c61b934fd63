"""A prefix or an object in a bucket, read through Arrow's file systems."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from io import BufferedReader
from typing import NamedTuple, TypeVar

import pyarrow as pa
from pyarrow import fs
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from importer.errors import SourceError
from importer.sources.base import Child, Entry, Storage, StoredFile, changed_error
from importer.sources.clouds import Bucket

RANGE_BYTES = 8 * 2**20
RANGES_AHEAD = 2
SEEKING_BUFFER_BYTES = 2**16
MAX_ATTEMPTS = 5
FIRST_RETRY_S = 0.25

_PERMANENT = (
    *("ACCESS_DENIED", "SIGNATURE_DOES_NOT_MATCH", "INVALID_ACCESS_KEY_ID", "NO_SUCH_BUCKET"),  # S3
    *("PERMISSION_DENIED", "UNAUTHENTICATED", "NOT_FOUND"),  # GCS
    *("AuthenticationFailed", "Authorization"),  # Azure
)

T = TypeVar("T")


class RemoteStorage(Storage):
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def list(self) -> Iterator[Entry]:
        root = self._bucket.root
        if single := self._single_object:
            yield _entry(single.base_name, single)
            return
        selector = fs.FileSelector(root, recursive=True)  # Arrow follows the listing's pages.
        for info in self.ask(self._bucket.uri, lambda files: files.get_file_info(selector)):
            if info.is_file:
                yield _entry(info.path.removeprefix(f"{root}/"), info)

    def children(self) -> Iterator[Child]:
        selector = fs.FileSelector(self._bucket.root)
        for info in self.ask(self._bucket.uri, lambda files: files.get_file_info(selector)):
            yield Child(info.base_name, info.size if info.is_file else None)

    def open(self, path: str, start: int = 0, *, version: str = "") -> StoredFile:
        return _ReadAheadFile(self._open(path, version), start)

    def open_seekable(self, path: str, *, version: str = "") -> BufferedReader:
        return BufferedReader(_RemoteFile(self._open(path, version), 0), SEEKING_BUFFER_BYTES)

    def fetch(self, entry: Entry) -> bytes:
        """One read cannot mix two versions, so one look afterwards tells whether it got the listed one."""
        key = self._key_of(entry.path)

        def request(files: fs.FileSystem) -> bytes:
            data = files.open_input_file(key).read_at(entry.size, 0)
            if _entry(entry.path, files.get_file_info(key)) != entry:
                raise changed_error(entry.path)
            return _complete(data, entry.size)

        return self.ask(entry.path, request)

    def ask(self, at: str, request: Callable[[fs.FileSystem], T]) -> T:
        """Repeat a request while that may help."""
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(MAX_ATTEMPTS),
            wait=wait_exponential(multiplier=FIRST_RETRY_S),
            reraise=True,
        )
        try:
            return retrying(lambda: request(self._bucket.connect()))
        except FileNotFoundError:
            raise SourceError("It does not exist.", at=at, fix="Check the bucket and the path.") from None
        except (OSError, pa.ArrowException) as error:
            # The cause is dropped: its text may hold a signed URL.
            problem = f"It cannot be read: {self._bucket.redact(str(error)).rstrip('. ')}."
            raise SourceError(problem, at=at, fix=self._bucket.advice) from None

    @cached_property
    def _single_object(self) -> fs.FileInfo | None:
        if "/" not in self._bucket.root:
            return None
        info = self.ask(self._bucket.uri, lambda files: files.get_file_info(self._bucket.root))
        return info if info.is_file else None

    def _key_of(self, path: str) -> str:
        root = self._bucket.root
        return root if root.endswith(f"/{path}") and self._single_object else f"{root}/{path}"

    def _open(self, path: str, version: str) -> "_Object":
        key = self._key_of(path)
        opened = _Object(self, path, key)
        if (
            version
            and version != _entry(path, self.ask(path, lambda files: files.get_file_info(key))).version
        ):
            raise changed_error(path)
        return opened


class _Opened(NamedTuple):
    files: fs.FileSystem
    file: pa.NativeFile
    size: int
    tag: bytes | None


class _Object:
    """One version of an object. Arrow holds a GCS file to its generation; other reads are checked after."""

    def __init__(self, storage: RemoteStorage, path: str, key: str) -> None:
        self.path = path
        self._storage = storage
        self._key = key
        self._opened = storage.ask(path, self._look)
        self.size = self._opened.size

    def read(self, position: int, size: int) -> memoryview:
        return self._storage.ask(self.path, lambda files: self._read_range(files, position, size))

    def _look(self, files: fs.FileSystem) -> _Opened:
        file = files.open_input_file(self._key)
        metadata = file.metadata()
        return _Opened(files, file, file.size(), metadata.get("ETag") or metadata.get("generation"))

    def _look_again(self, files: fs.FileSystem) -> _Opened:
        now = self._look(files)
        if (now.size, now.tag) != (self.size, self._opened.tag):
            raise changed_error(self.path)
        return now

    def _read_range(self, files: fs.FileSystem, position: int, size: int) -> memoryview:
        if files is not self._opened.files:  # The older client's token will expire.
            self._opened = self._look_again(files)
        data = self._opened.file.read_at(size, position)
        if not isinstance(files, fs.GcsFileSystem):
            self._look_again(files)
        return memoryview(_complete(data, size))


class _RemoteFile(StoredFile):
    """Fetches just what is asked for."""

    def __init__(self, source: _Object, start: int) -> None:
        super().__init__(source.path, source.size, start)
        self._source = source

    def _read_at(self, position: int, buffer: memoryview) -> int:
        size = min(len(buffer), 4 * RANGE_BYTES)
        buffer[:size] = self._source.read(position, size)
        return size


class _ReadAheadFile(_RemoteFile):
    """Fetches large ranges, and the next ones while the reader works."""

    def __init__(self, source: _Object, start: int) -> None:
        super().__init__(source, start)
        self._pool = ThreadPoolExecutor(RANGES_AHEAD, thread_name_prefix="read-ahead")
        self._ahead: deque[Future[memoryview]] = deque()
        self._block = memoryview(b"")
        self._block_start = self._requested_end = start
        self._has_read = False

    def _read_at(self, position: int, buffer: memoryview) -> int:
        if position != self._block_start:  # The reader has sought.
            self._ahead.clear()
            self._block, self._block_start, self._requested_end = memoryview(b""), position, position
        if not self._block:
            # The first range comes alone, as many readers want only a sample.
            self._request(1 + RANGES_AHEAD if self._has_read else 1)
            self._block, self._has_read = self._ahead[0].result(), True
            self._ahead.popleft()
        size = min(len(buffer), len(self._block))
        buffer[:size], self._block = self._block[:size], self._block[size:]
        self._block_start += size
        return size

    def _request(self, ranges: int) -> None:
        while len(self._ahead) < ranges and self._requested_end < self.size:
            size = min(RANGE_BYTES, self.size - self._requested_end)
            self._ahead.append(self._pool.submit(self._source.read, self._requested_end, size))
            self._requested_end += size

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._ahead.clear()
        super().close()


def _entry(path: str, info: fs.FileInfo) -> Entry:
    # Whole seconds, because a listing may give finer times than a request for one object does.
    return Entry(path, info.size, f"{info.size}-{(info.mtime_ns or 0) // 10**9}")


def _complete(data: bytes, size: int) -> bytes:
    if len(data) != size:
        raise OSError(f"The connection ended after {len(data)} of {size} bytes")
    return data


def _may_pass(error: BaseException) -> bool:
    is_transient = isinstance(error, OSError) and not isinstance(error, FileNotFoundError | PermissionError)
    return is_transient and not any(word in str(error) for word in _PERMANENT)

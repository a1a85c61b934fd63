"""A text file as a stream of UTF-8: decompressed, then decoded."""

import io
import re
from typing import Self

from importer.config.source import UNCONVERTED_CHARSETS
from importer.errors import SourceError
from importer.sources.charsets import Transcoded, marked_charset
from importer.sources.compression import SNAPPY_MAGIC, ByteSource, Decompressed
from importer.sources.files import PARQUET_MAGIC, DataFile
from importer.sources.storage import Storage, StoredFile

HEAD_BYTES = 16
FIRST_READ_BYTES = 2**15  # A file that is shorter needs no second.
COMPRESSED_READ_BYTES = 2**18
MAX_EXPANSION = 250  # Of a confined file, beyond its first FREE_UNPACKED_BYTES. Real data stays under 50.
FREE_UNPACKED_BYTES = 2**30

_NOT_TEXT = {
    b"\x1f\x8b\x08": ("gzip data", "End its name with .gz, and compress it only once."),
    b"\x28\xb5\x2f\xfd": ("zstd data", "End its name with .zst, and compress it only once."),
    SNAPPY_MAGIC: ("Snappy data", "End its name with .snappy, and compress it only once."),
    b"PK\x03\x04": ("a ZIP archive or a workbook", "Unpack it, or end a workbook's name with .xlsx."),
    PARQUET_MAGIC: ("Parquet data", "End its name with .parquet."),
    b"\xd0\xcf\x11\xe0\xa1\xb1": ("an .xls workbook", "Save it as .xlsx or CSV."),
}
_UNMARKED_UTF16 = re.compile(rb"(?P<le>(?:[\t-~]\0){4,})|(?P<be>(?:\0[\t-~]){4,})")


class _Peeked:
    """A source whose first bytes have been looked at."""

    def __init__(self, source: ByteSource) -> None:
        self._source = source
        first, size = memoryview(bytearray(FIRST_READ_BYTES)), 0
        while size < HEAD_BYTES and (received := source.readinto(first[size:])):
            size += received
        self._unread = first[:size]
        self.head = self._unread[:HEAD_BYTES].tobytes()

    def readinto(self, buffer: memoryview, /) -> int:
        if not self._unread:
            return self._source.readinto(buffer)
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size


class _Bounded:
    def __init__(self, source: ByteSource, stored: StoredFile) -> None:
        self._source, self._path = source, stored.path
        self._bytes_left = FREE_UNPACKED_BYTES + MAX_EXPANSION * stored.size

    def readinto(self, buffer: memoryview, /) -> int:
        received = self._source.readinto(buffer)
        self._bytes_left -= received
        if self._bytes_left < 0:
            problem = f"The file unpacks to more than the limit of {MAX_EXPANSION} times its size."
            raise SourceError(problem, at=self._path, fix="Decompress it first, or use lightning-import.")
        return received


class TextStream:
    def __init__(self, stored: StoredFile, source: ByteSource, *, is_verbatim: bool) -> None:
        self._stored = stored
        self._source = source
        self.is_verbatim = is_verbatim  # These are a local file's own bytes, so offsets can be sought.

    @property
    def source_position(self) -> int:
        """Bytes of the stored file that have been consumed."""
        return self._stored.tell()

    def readinto(self, buffer: bytearray | memoryview, /) -> int:
        """Fill `buffer`, short only at the end of the text."""
        view, size = memoryview(buffer).cast("B"), 0
        while size < len(view) and (received := self._source.readinto(view[size:])):
            size += received
        return size

    def close(self) -> None:
        self._stored.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_text(
    storage: Storage, file: DataFile, charset: str = "binary", replacement: str | None = None
) -> TextStream:
    """A byte order mark overrules `charset`, and comes out as UTF-8's, for the format to skip.

    Bytes that cannot be decoded become `replacement`; without one they are an error.
    """
    stored = storage.open(file.path, version=file.version)
    try:
        source: ByteSource = stored
        if file.compression:
            source = Decompressed(
                io.BufferedReader(stored, COMPRESSED_READ_BYTES), file.compression, file.path
            )
            if storage.is_confined:
                source = _Bounded(source, stored)
        source = _Peeked(source)
        charset = _choose_charset(source.head, charset, file.path)
        if charset not in UNCONVERTED_CHARSETS:
            return TextStream(stored, Transcoded(source, charset, replacement, file.path), is_verbatim=False)
        is_verbatim = not file.compression and storage.is_local
        return TextStream(stored, source, is_verbatim=is_verbatim)
    except BaseException:
        stored.close()
        raise


def _choose_charset(head: bytes, stated: str, path: str) -> str:
    for magic, (content, fix) in _NOT_TEXT.items():
        if head.startswith(magic):
            raise SourceError(f"The file holds {content} where text was expected.", at=path, fix=fix)
    charset = marked_charset(head) or stated
    if charset == "binary" and (match := _UNMARKED_UTF16.fullmatch(head)):
        raise SourceError(
            "The file looks like UTF-16 with no byte order mark.",
            at=path,
            fix=f'Set mydumper.data-character-set to "utf-16{match.lastgroup}", '
            'or to "utf8mb4" if its NUL bytes are data.',
        )
    if charset == "utf-16" and head:
        raise SourceError(
            "The file has no byte order mark, which UTF-16 needs.",
            at=path,
            fix='Set mydumper.data-character-set to "utf-16le" or "utf-16be".',
        )
    return charset

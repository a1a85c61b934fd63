"""Decompression as a stream, in bounded memory, by libraries that release the GIL."""

import io
import sys
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol, cast

from importer.errors import SourceError
from importer.sources.files import Compression

SNAPPY_MAGIC = b"\xff\x06\x00\x00sNaPpY"
SNAPPY_FRAME_BYTES = 65536  # The most that one frame holds.


class ByteSource(Protocol):
    def readinto(self, buffer: memoryview, /) -> int: ...


class BlockSource:
    """Serves reads of any size from the blocks that a subclass makes."""

    _block = memoryview(b"")

    @abstractmethod
    def _next_block(self) -> bytes:
        """Empty only at the end."""

    def readinto(self, buffer: memoryview, /) -> int:
        if not self._block:
            self._block = memoryview(self._next_block())
        size = min(len(buffer), len(self._block))
        buffer[:size], self._block = self._block[:size], self._block[size:]
        return size


class _SnappyFrames(BlockSource):
    """A frame is a type byte, a 3-byte length and a body with its own CRC. Nothing marks the last one."""

    def __init__(self, stored: io.BufferedReader, decompress: Callable[[bytes], bytes]) -> None:
        self._stored = stored
        self._decompress = decompress
        self._may_end = False

    def _next_block(self) -> bytes:
        while header := self._stored.read(4):
            length = int.from_bytes(header[1:], "little")
            body = self._stored.read(length)
            if len(header) < 4 or len(body) < length:
                raise EOFError
            if block := self._decompress(SNAPPY_MAGIC + header + body):
                # A full frame that stops inside a line is the only trace of a cut between frames.
                self._may_end = len(block) < SNAPPY_FRAME_BYTES or block.endswith(b"\n")
                return block
        if not self._may_end:
            raise EOFError
        return b""


class _Decoder(NamedTuple):
    source: ByteSource
    damage: tuple[type[Exception], ...]


def _open_gzip(stored: io.BufferedReader) -> _Decoder:
    from isal import igzip, isal_zlib

    damage = cast(type[Exception], isal_zlib.error)  # Its stub calls it an instance.
    return _Decoder(igzip.IGzipFile(fileobj=stored, mode="rb"), (OSError, damage))


def _open_zstd(stored: io.BufferedReader) -> _Decoder:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return _Decoder(zstd.ZstdFile(stored), (zstd.ZstdError,))


def _open_snappy(stored: io.BufferedReader) -> _Decoder:
    import cramjam

    frames = _SnappyFrames(stored, lambda frame: bytes(cramjam.snappy.decompress(frame)))
    return _Decoder(frames, (cramjam.DecompressionError,))


_OPENERS = {"gzip": _open_gzip, "zstd": _open_zstd, "snappy": _open_snappy}


class Decompressed:
    def __init__(self, stored: io.BufferedReader, compression: Compression, path: str) -> None:
        self._path = path
        self._compression = compression
        head = stored.peek(len(SNAPPY_MAGIC))
        if not head:
            raise self._error("is cut off: it is empty")
        if compression == "snappy" and not SNAPPY_MAGIC.startswith(head[: len(SNAPPY_MAGIC)]):
            raise self._error("is damaged, or is raw or Hadoop Snappy; only the framed format is read")
        self._decoder = _OPENERS[compression](stored)

    def readinto(self, buffer: memoryview, /) -> int:
        try:
            return self._decoder.source.readinto(buffer)
        except EOFError as error:
            raise self._error("is cut off before its end") from error
        except self._decoder.damage as error:
            raise self._error(f"is damaged ({error})") from error

    def _error(self, problem: str) -> SourceError:
        return SourceError(
            f"The {self._compression} file {problem}.", at=self._path, fix="Copy or export it again."
        )

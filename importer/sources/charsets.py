"""Turns text in other encodings into UTF-8, before anything splits it."""

import codecs
from functools import cache

from importer.errors import Place, SourceError
from importer.sources.compression import BlockSource, ByteSource

BLOCK_BYTES = 2**18

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf8mb4",
    codecs.BOM_UTF32_LE: "utf-32le",
    codecs.BOM_UTF32_BE: "utf-32be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_CODECS = {"latin1": "cp1252", "utf8mb4": "utf-8"}  # MySQL's latin1 is Windows-1252.
# Bytes that MySQL or Windows gives a meaning and Python's codec does not.
_EXTRA_BYTES = {"latin1": {byte: chr(byte) for byte in b"\x81\x8d\x8f\x90\x9d"}, "gbk": {0x80: "€"}}


def marked_charset(head: bytes) -> str | None:
    return next((charset for mark, charset in _MARKS.items() if head.startswith(mark)), None)


def make_decoder(charset: str, replacement: str | None = None) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(_CODECS.get(charset, charset))(_error_handler(charset, replacement))


@cache
def _error_handler(charset: str, replacement: str | None) -> str:
    def handle(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeDecodeError)
        if character := _EXTRA_BYTES.get(charset, {}).get(error.object[error.start]):
            return character, error.start + 1
        if replacement is None:
            raise error
        return replacement, error.end

    name = f"importer:{charset}:{replacement!a}"
    codecs.register_error(name, handle)
    return name


class Transcoded(BlockSource):
    def __init__(self, source: ByteSource, charset: str, replacement: str | None, path: str) -> None:
        self._source = source
        self._charset = charset
        self._decoder = make_decoder(charset, replacement)
        self._path = path
        self._input = memoryview(bytearray(BLOCK_BYTES))
        self._line = 1

    def _next_block(self) -> bytes:
        while True:
            size = self._source.readinto(self._input)
            try:
                block = self._decoder.decode(self._input[:size].tobytes(), final=not size).encode()
            except UnicodeDecodeError as error:
                raise self._explain(error) from error
            self._line += block.count(b"\n")
            if block or not size:
                return block

    def _explain(self, error: UnicodeDecodeError) -> SourceError:
        before = make_decoder(self._charset, "").decode(error.object[: error.start])
        culprit = error.object[error.start : error.end]
        return SourceError(
            f"The bytes 0x{culprit.hex().upper()} are not {self._charset} text.",
            at=Place(self._path, self._line + before.count("\n")),
            fix="Check mydumper.data-character-set, or set a stand-in: mydumper.data-invalid-char-replace.",
        )

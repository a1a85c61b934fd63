"""The pages of one flat column in one row group, unpacked. Anything unusual or damaged is left to Arrow.

Each follows a header in Thrift's compact form. There a field starts with a byte that holds the step from
the last field's id and its own type, numbers are zigzag varints, and 00 ends a struct:

    | 15 00   | 15 1c   | 15 20   | 2c               | 15 04     | ... 00 | 00 |
      1: data   2: size   3: stored 5: a struct, with  1: 2 values
"""

import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import cramjam
import numpy as np

from importer.kernels.jit import Bytes
from importer.kernels.spans import PADDING

MAX_PAGE_BYTES = 2**26
MAX_STATISTIC_BYTES = 64
MAX_HEADER_DEPTH = 3

PLAIN, INDEXED, DICTIONARY = range(3)

_ENCODINGS = {0: PLAIN, 2: INDEXED, 8: INDEXED}
_RUNS = 3  # The encoding of levels.
_DATA, _DICTIONARY, _DATA_V2 = 0, 2, 3
# The ids of a header's fields.
_KIND, _SIZE, _STORED_SIZE, _CRC = (1,), (2,), (3,), (4,)
_COUNT, _ENCODING, _LEVEL_ENCODING = (5, 1), (5, 2), (5, 3)
_DICTIONARY_COUNT, _DICTIONARY_ENCODING = (7, 1), (7, 2)
_V2_COUNT, _V2_ENCODING, _V2_LEVEL_BYTES, _V2_REPEAT_BYTES, _V2_IS_PACKED = ((8, n) for n in (1, 4, 5, 6, 7))
_TRUE, _FALSE, _INT32, _INT64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12

_UNPACKERS = {
    "SNAPPY": cramjam.snappy.decompress_raw_into,
    "GZIP": cramjam.gzip.decompress_into,
    "ZSTD": cramjam.zstd.decompress_into,
}


class UnusualPageError(Exception):
    """Never shown: Arrow then reads the column, or says what is wrong with it."""


class Page(NamedTuple):
    """Its arrays end in PADDING spare bytes."""

    form: int
    cells: int  # NULLs included.
    levels: Bytes  # Runs of one bit for each cell, which is 0 for NULL.
    values: Bytes


def require(condition: object) -> None:
    if not condition:
        raise UnusualPageError


def read_pages(stream: BinaryIO, codec: str, *, has_levels: bool) -> Iterator[Page]:
    """It has no end, so asking for too many pages is unusual."""
    while True:
        try:
            yield _read_page(stream, codec, has_levels)
        except (LookupError, cramjam.DecompressionError) as error:
            raise UnusualPageError from error


def _read_page(stream: BinaryIO, codec: str, has_levels: bool) -> Page:
    header = dict(_read_numbers(stream, ()))
    size, stored_size = header[_SIZE], header[_STORED_SIZE]
    require(0 <= size <= MAX_PAGE_BYTES and 0 <= stored_size <= MAX_PAGE_BYTES)
    stored = stream.read(stored_size)
    require(len(stored) == stored_size)
    require(_CRC not in header or header[_CRC] % 2**32 == zlib.crc32(stored))
    if header[_KIND] == _DATA_V2:
        split = header[_V2_LEVEL_BYTES]
        require(0 <= split <= size and not header[_V2_REPEAT_BYTES])
        values = _unpack(stored[split:], size - split, codec if header.get(_V2_IS_PACKED, 1) else None)
        levels = _unpack(stored[:split], split, None)
        return Page(_ENCODINGS[header[_V2_ENCODING]], header[_V2_COUNT], levels, values)
    data = _unpack(stored, size, codec)
    if header[_KIND] == _DICTIONARY:
        require(header[_DICTIONARY_ENCODING] in (0, 2))
        return Page(DICTIONARY, header[_DICTIONARY_COUNT], data[size:], data)
    split = 4 + int.from_bytes(data[:4].tobytes(), "little") if has_levels else 0
    require(header[_KIND] == _DATA and split <= size and (header[_LEVEL_ENCODING] == _RUNS or not has_levels))
    return Page(_ENCODINGS[header[_ENCODING]], header[_COUNT], data[4 : split + PADDING], data[split:])


def _unpack(stored: bytes, size: int, codec: str | None) -> Bytes:
    if codec in (None, "UNCOMPRESSED"):
        require(len(stored) == size)
        return np.frombuffer(stored + bytes(PADDING), np.uint8)
    data = np.empty(size + PADDING, np.uint8)
    require(_UNPACKERS[codec](stored, data.data[:size]) == size)
    return data


def _read_numbers(stream: BinaryIO, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], int]]:
    """A struct's numbers and flags at any depth, each after the ids that lead to it."""
    require(len(path) < MAX_HEADER_DEPTH)
    field = 0
    while first := stream.read(1)[0]:
        step, kind = divmod(first, 16)
        require(step and kind in (_TRUE, _FALSE, _INT32, _INT64, _BINARY, _STRUCT))
        field += step
        if kind == _STRUCT:
            yield from _read_numbers(stream, (*path, field))
        elif kind == _BINARY:
            require((length := _read_varint(stream)) <= MAX_STATISTIC_BYTES)
            stream.read(length)
        elif kind in (_TRUE, _FALSE):
            yield (*path, field), kind == _TRUE
        else:
            zigzag = _read_varint(stream)
            yield (*path, field), zigzag >> 1 ^ -(zigzag & 1)


def _read_varint(stream: BinaryIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        byte = stream.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise UnusualPageError

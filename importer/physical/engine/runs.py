"""Sorted runs in scratch files, which are written once and never changed.

A file holds any number of runs. A run is a series of blocks in key order, and a list of them:

    block   pairs in wire form, and for a unique key each pair's origin (8 bytes, little-endian) elsewhere
    list    for each block the six numbers of Block and two key lengths; then all first and last keys

Each part has an XXH3 hash, kept in whatever points to it, and checked whenever it is read. Files are not
synced: they outlive any process, and the hashes catch what a power cut does to them.
"""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from importer.errors import ScratchError
from importer.physical.engine.buffer import PairBuffer
from importer.record import Record
from importer.scratch import create_scratch_file

_NUMBERS = 8  # For each block in a list.


class Run(Record):
    path: str
    first: bytes
    last: bytes
    size: int
    count: int
    unique: bool  # Its pairs enforce a unique key, and have origins.
    blocks: int
    list_offset: int
    list_size: int
    list_hash: int


class Block(NamedTuple):
    first: bytes
    last: bytes
    path: str
    offset: int
    size: int
    pairs: int
    hash: int
    origins_offset: int  # -1 if it has none.
    origins_hash: int


class RunFile:
    """Appends blocks and lists to a new file."""

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._out: FileIO | None = None  # Made on the first write.
        self._size = 0

    def close(self) -> None:
        if self._out:
            self._out.close()

    def write_blocks(
        self, pairs: PairBuffer, low: int, high: int, block_bytes: int, unique: bool
    ) -> list[Block]:
        starts, origins = pairs.starts, pairs.origins
        base = self._append(pairs.wire(low, high)) - int(starts[low])
        origins_base = self._append(origins[low:high].data) - 8 * low if unique else 0
        blocks = []
        for first, end in pairs.cut(low, high, block_bytes):
            wire = pairs.wire(first, end)
            keys = pairs.key(first), pairs.key(end - 1)
            place = base + int(starts[first]), len(wire), end - first, _hash(wire)
            origins_place = (origins_base + 8 * first, _hash(origins[first:end].data)) if unique else (-1, 0)
            blocks.append(Block(*keys, self._path, *place, *origins_place))
        return blocks

    def write_list(self, blocks: Sequence[Block]) -> Run:
        numbers = np.array([(*block[3:], len(block.first), len(block.last)) for block in blocks], np.int64)
        listing = numbers.tobytes() + b"".join(block.first + block.last for block in blocks)
        return Run(
            path=self._path,
            first=blocks[0].first,
            last=blocks[-1].last,
            size=sum(block.size for block in blocks),
            count=sum(block.pairs for block in blocks),
            unique=blocks[0].origins_offset >= 0,
            blocks=len(blocks),
            list_offset=self._append(listing),
            list_size=len(listing),
            list_hash=_hash(listing),
        )

    def _append(self, data: bytes | memoryview) -> int:
        offset, rest = self._size, memoryview(data).cast("B")
        self._size += len(rest)
        try:
            self._out = self._out or create_scratch_file(Path(self._path))
            while rest:
                rest = rest[self._out.write(rest) :]
        except OSError as error:
            raise ScratchError.from_os_error(error, Path(self._path)) from error
        return offset


def find_blocks(run: Run, start: bytes, end: bytes) -> Iterator[Block]:
    """The blocks of a run that may hold keys from `start` up to `end`."""
    listing = memoryview(bytearray(run.list_size))
    with _opened(run.path) as descriptor:
        _read(run.path, descriptor, run.list_offset, listing, run.list_hash)
    numbers = np.frombuffer(listing, np.int64, run.blocks * _NUMBERS).reshape(-1, _NUMBERS)
    cuts = np.cumsum([numbers.nbytes, *numbers[:, -2:].ravel().tolist()]).tolist()

    def key(position: int) -> bytes:
        return bytes(listing[cuts[position] : cuts[position + 1]])

    for block in range(bisect_left(range(run.blocks), start, key=lambda b: key(2 * b + 1)), run.blocks):
        if (first := key(2 * block)) >= end:
            break
        yield Block(first, key(2 * block + 1), run.path, *numbers[block, :-2].tolist())


def load_block(block: Block, into: PairBuffer, *, with_origins: bool) -> None:
    room, origins = into.extend(block.size, block.pairs)
    with _opened(block.path) as descriptor:
        _read(block.path, descriptor, block.offset, room, block.hash)
        if with_origins and block.origins_offset >= 0:
            _read(block.path, descriptor, block.origins_offset, origins.data, block.origins_hash)


@contextmanager
def _opened(path: str) -> Iterator[int]:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
    except OSError as error:
        raise ScratchError.from_os_error(error, Path(path)) from error


def _read(path: str, descriptor: int, offset: int, into: memoryview, expected_hash: int) -> None:
    if os.preadv(descriptor, [into], offset) != into.nbytes or _hash(into) != expected_hash:
        raise ScratchError(
            "The scratch file no longer holds what was written to it.",
            at=path,
            fix="Check the disk, then empty the table and start the import afresh.",
        )


def _hash(data: bytes | memoryview) -> int:
    return xxh3_64_intdigest(data) >> 1  # To fit a signed word.

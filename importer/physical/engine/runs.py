"""Sorted runs in scratch files, which are written once and never changed.

A file holds any number of runs. A run is a series of blocks in key order, and a list of them:

    block   pairs in wire form, then for a unique key each pair's origin (8 bytes, little-endian)
    list    for each block the five numbers of Block and two key lengths; then all first and last keys

Each part has an XXH3 hash, kept in whatever points to it, and checked whenever it is read. Files are not
synced: they outlive any process, and the hashes catch what a power cut does to them.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from importer.errors import ScratchLostError
from importer.physical.engine.buffer import PairBuffer
from importer.record import Record
from importer.scratch import ScratchReader, ScratchWriter

_NUMBERS = 7  # For each block in a list.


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
    size: int  # Of its pairs.
    pairs: int
    origins_size: int
    hash: int

    @property
    def end(self) -> int:
        return self.offset + self.size + self.origins_size


Extent = list[Block]  # Neighbours in a run and in its file, which one read fetches.


class RunFile:
    """Appends blocks and lists to a new file."""

    def __init__(self, path: Path) -> None:
        self._path, self._out = str(path), ScratchWriter(path)

    def close(self) -> None:
        self._out.close()

    def write_blocks(self, pairs: PairBuffer, block_bytes: int, unique: bool) -> list[Block]:
        blocks = []
        for first, end in pairs.cut(block_bytes):
            wire, origins = pairs.wire(first, end), pairs.origins[first : end if unique else first].data
            keys, offset = (pairs.key(first), pairs.key(end - 1)), self._out.size
            self._out.write(wire)
            if unique:
                self._out.write(origins)
            blocks.append(
                Block(*keys, self._path, offset, len(wire), end - first, origins.nbytes, _hash(wire, origins))
            )
        return blocks

    def write_list(self, blocks: Sequence[Block]) -> Run:
        numbers = np.array([(*block[3:], len(block.first), len(block.last)) for block in blocks], np.int64)
        listing = numbers.tobytes() + b"".join(block.first + block.last for block in blocks)
        offset = self._out.size
        self._out.write(listing)
        return Run(
            path=self._path,
            first=blocks[0].first,
            last=blocks[-1].last,
            size=sum(block.size for block in blocks),
            count=sum(block.pairs for block in blocks),
            unique=blocks[0].origins_size > 0,
            blocks=len(blocks),
            list_offset=offset,
            list_size=len(listing),
            list_hash=_hash(listing),
        )


class RunReader:
    def __init__(self) -> None:
        self._scratch = ScratchReader()

    def find_blocks(self, run: Run, start: bytes, end: bytes) -> Iterator[Block]:
        """The blocks of a run that may hold keys from `start` up to `end`."""
        listing = bytes(self._scratch.read(run.path, run.list_offset, run.list_size))
        _require(_hash(listing) == run.list_hash, run.path)
        numbers = np.frombuffer(listing, np.int64, run.blocks * _NUMBERS).reshape(-1, _NUMBERS)
        cuts = np.cumsum([numbers.nbytes, *numbers[:, -2:].ravel().tolist()]).tolist()

        def key(position: int) -> bytes:
            return listing[cuts[position] : cuts[position + 1]]

        for block in range(bisect_left(range(run.blocks), start, key=lambda b: key(2 * b + 1)), run.blocks):
            if (first := key(2 * block)) >= end:
                break
            yield Block(first, key(2 * block + 1), run.path, *numbers[block, :-2].tolist())

    def find_extents(self, run: Run, start: bytes, end: bytes, extent_bytes: int) -> Iterator[Extent]:
        extent: Extent = []
        for block in self.find_blocks(run, start, end):
            if extent and (block.offset != extent[-1].end or block.end - extent[0].offset > extent_bytes):
                yield extent
                extent = []
            extent.append(block)
        if extent:
            yield extent

    def read(self, extent: Extent) -> Iterator[tuple[memoryview, memoryview]]:
        """Each block's pairs and origins, valid until the next read."""
        base = extent[0].offset
        stored = self._scratch.read(extent[0].path, base, extent[-1].end - base)
        for block in extent:
            middle = block.offset - base + block.size
            wire, origins = stored[block.offset - base : middle], stored[middle : block.end - base]
            _require(_hash(wire, origins) == block.hash, block.path)
            yield wire, origins

    def load(self, extent: Extent, into: PairBuffer) -> None:
        for block, (wire, origins) in zip(extent, self.read(extent), strict=True):
            into.add_framed(wire, block.pairs, origins)


def _require(is_intact: bool, path: str) -> None:
    if not is_intact:
        raise ScratchLostError(
            "The scratch file no longer holds what was written to it.",
            at=path,
            fix="Check the disk, then resume the job.",
        )


def _hash(data: bytes | memoryview, more: bytes | memoryview = b"") -> int:
    return xxh3_64_intdigest(data, xxh3_64_intdigest(more)) >> 1  # To fit a signed word.

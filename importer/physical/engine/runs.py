"""Sorted runs in scratch files, which are written once and never changed.

A file holds any number of runs. A run is a series of blocks in key order, and a list of them:

    block   pairs in the form that `pair_kernels` describes
    list    for each block the four numbers of Block and two key lengths; then all first and last keys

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
from importer.kernels.jit import Bytes, Words
from importer.kernels.spans import PADDING
from importer.physical.engine.buffer import PairBuffer
from importer.physical.engine.pair_kernels import gather_pairs
from importer.record import Record
from importer.scratch.direct import ScratchReader, ScratchWriter, aligned_buffer

_NUMBERS = 6  # For each block in a list.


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
    unique: bool
    offset: int
    size: int
    pairs: int
    hash: int


Extent = list[Block]  # Neighbours in a layer and in their file, which one read fetches.


def extent_size(extent: Extent) -> int:
    return extent[-1].offset + extent[-1].size - extent[0].offset


class RunFile:
    """Appends blocks and lists to a new file."""

    def __init__(self, path: Path) -> None:
        self._path, self._out = str(path), ScratchWriter(path)

    def close(self) -> None:
        self._out.close()

    def write_blocks(self, pairs: PairBuffer, order: Words, block_bytes: int) -> Iterator[Block]:
        """They are of about equal size, which is near that given unless one pair is larger."""
        data, starts, first = pairs.arena.data, pairs.starts, 0
        even_bytes = pairs.size // -(-pairs.size // block_bytes)
        while first < len(order):
            head = int(order[first])
            room = even_bytes + even_bytes // 16 + int(starts[head + 1] - starts[head])
            out, at = self._out.reserve(room + PADDING)
            end, to = gather_pairs(data, starts, order, first, out, at, room)
            keys = pairs.key(head), pairs.key(int(order[end - 1]))
            numbers = self._out.size, to - at, end - first, _hash(out.data[at:to])
            yield Block(*keys, self._path, pairs.unique, *numbers)
            self._out.advance(to - at)
            first = end

    def write_list(self, blocks: Sequence[Block]) -> Run:
        numbers = np.array([(*block[4:], len(block.first), len(block.last)) for block in blocks], np.int64)
        listing = numbers.tobytes() + b"".join(block.first + block.last for block in blocks)
        offset = self._out.size
        self._out.write(listing)
        return Run(
            path=self._path,
            first=blocks[0].first,
            last=blocks[-1].last,
            size=sum(block.size for block in blocks),
            count=sum(block.pairs for block in blocks),
            unique=blocks[0].unique,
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
        cuts = numbers[:, -2:].cumsum() + numbers.nbytes

        def key(position: int) -> bytes:
            return listing[cuts[position - 1] if position else numbers.nbytes : cuts[position]]

        for block in range(bisect_left(range(run.blocks), start, key=lambda b: key(2 * b + 1)), run.blocks):
            if (first := key(2 * block)) >= end:
                break
            yield Block(first, key(2 * block + 1), run.path, run.unique, *numbers[block, :-2].tolist())

    def read(self, extent: Extent, into: Bytes) -> int:
        """`into` is aligned, with room for the extent. Returns where in it that starts."""
        path, base = extent[0].path, extent[0].offset
        at, end = self._scratch.read_into(path, base, extent_size(extent), into)
        stored = into.data[at:end]
        for *_, offset, size, _, expected in extent:
            _require(_hash(stored[offset - base : offset - base + size]) == expected, path)
        return at

    def load(self, block: Block) -> PairBuffer:
        data = aligned_buffer(block.size + PADDING)
        return PairBuffer.over(data, self.read([block], data), block.pairs, unique=block.unique)


def _require(is_intact: bool, path: str) -> None:
    if not is_intact:
        raise ScratchLostError(
            "The scratch file no longer holds what was written to it.",
            at=path,
            fix="Check the disk, then resume the job.",
        )


def _hash(data: bytes | memoryview) -> int:
    return xxh3_64_intdigest(data) >> 1  # To fit a signed word.

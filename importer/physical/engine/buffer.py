"""Pairs in memory, in wire form, each with the origin of its row."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from importer.kernels.buffers import Arena, with_room
from importer.kernels.jit import WordGrid, Words
from importer.physical.codec.pairs import Pairs
from importer.physical.engine import pair_kernels, sort_kernels


class KeyClash(Exception):  # noqa: N818
    """Two pairs have one key. The steps turn this into an error that shows both rows."""

    def __init__(self, key: bytes, *origins: int) -> None:
        super().__init__(key.hex())
        self.key, self.origins = key, sorted(origins)


class PairBuffer:
    def __init__(self) -> None:
        self.arena = Arena()
        self.count = 0
        self.grid: WordGrid = np.zeros((3, 1), np.int64)  # Starts, keys and origins.

    @property
    def size(self) -> int:
        return self.arena.used

    @property
    def starts(self) -> Words:
        return self.grid[0, : self.count + 1]

    @property
    def keys(self) -> Words:
        return self.grid[1, : self.count]

    @property
    def origins(self) -> Words:
        return self.grid[2, : self.count]

    def clear(self) -> None:
        self.arena.used = self.count = 0

    def extend(self, size: int, count: int) -> None:
        """Add room for the caller to fill."""
        self.arena.reserve(size)
        if self.count + count >= self.grid.shape[1]:
            grown = np.empty((3, (self.count + count) * 3 // 2 + 1), np.int64)
            grown[:, : self.count + 1] = self.grid[:, : self.count + 1]
            self.grid = grown
        self.arena.used += size
        self.count += count

    def add_framed(self, wire: memoryview, count: int, origins: memoryview) -> None:
        """`locate` must follow."""
        first = self.count
        self.arena.append(wire)
        self.extend(0, count)
        if origins.nbytes:
            self.origins[first:].data.cast("B")[:] = origins.cast("B")

    def locate(self) -> None:
        pair_kernels.find_pairs(self.arena.data, self.starts, self.keys)

    def add(self, pairs: Pairs, first_origin: int) -> None:
        first, count = self.count, len(pairs.keys)
        self.extend(pairs.size + count * pair_kernels.MAX_FRAME_BYTES, count)
        np.add(pairs.rows, first_origin, out=self.origins[first:])
        outputs = self.arena.data, self.starts[first:], self.keys[first:]
        pair_kernels.frame_pairs(pairs.data, pairs.keys, pairs.values, *outputs)
        self.arena.used = int(self.starts[-1])

    def key(self, pair: int) -> bytes:
        return self.arena.read(int(self.keys[pair]))

    def wire(self, low: int, high: int) -> memoryview:
        starts = self.starts
        return self.arena.data.data[starts[low] : starts[high]]

    def ascends(self, first: int = 0) -> bool:
        return pair_kernels.find_disorder(self.arena.data, self.keys[max(first - 1, 0) :]) < 0

    def search(self, key: bytes) -> int:
        """In a sorted buffer, the number of keys below `key`."""
        return bisect_left(range(self.count), key, key=self.key)

    def cut(self, piece_bytes: int) -> Iterator[tuple[int, int]]:
        """Divide the pairs into pieces of about equal size, at most about that given."""
        pieces = -(-self.size // piece_bytes)
        cuts = np.searchsorted(self.starts, [self.size * piece // pieces for piece in range(1, pieces)])
        return pairwise(sorted({0, *cuts.tolist(), self.count}))


class Sorter:
    """Finds the order of one buffer at a time, and copies pairs out in that order while they are needed."""

    def __init__(self) -> None:
        self._pairs, self._piece = PairBuffer(), PairBuffer()
        self._work: WordGrid = np.empty((0, 0), np.int64)
        self._counts: Words = np.empty(2**sort_kernels.RADIX_BITS, np.int64)

    def sort(self, pairs: PairBuffer, *, repeats: bool) -> None:
        """Equal keys keep their order, if they are allowed."""
        self._pairs = pairs
        self._work = with_room(self._work, sort_kernels.WORK_ROWS, pairs.count + 3)
        one, other = sort_kernels.sort_keys(pairs.arena.data, pairs.keys, self._work, self._counts)
        if one != other and not repeats:
            raise KeyClash(pairs.key(one), *pairs.origins[[one, other]].tolist())

    def search(self, key: bytes) -> int:
        """The number of keys below `key`."""
        return bisect_left(self._work[0, : self._pairs.count], key, key=self._pairs.key)

    def gather(self, low: int, high: int, out: PairBuffer) -> PairBuffer:
        pairs, order = self._pairs, self._work[0, low:high]
        out.clear()
        out.extend(pair_kernels.measure_framed(pairs.starts, order), len(order))
        pair_kernels.gather_pairs(pairs.arena.data, pairs.grid, order, out.arena.data, out.grid)
        return out

    def pieces(self, low: int, high: int, piece_bytes: int) -> Iterator[PairBuffer]:
        """Each stays in the processor's cache, and is valid until the next."""
        count = max(1, piece_bytes * self._pairs.count // max(1, self._pairs.size))
        for first in range(low, high, count):
            yield self.gather(first, min(first + count, high), self._piece)

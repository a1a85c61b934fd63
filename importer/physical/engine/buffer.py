"""Pairs in memory, in the form that `pair_kernels` describes."""

from bisect import bisect_left
from collections import Counter
from typing import Self

import numpy as np

from importer.kernels.buffers import Arena, with_room
from importer.kernels.jit import Bytes, WordGrid, Words
from importer.kernels.memory import unfilled
from importer.physical.codec.pairs import Pairs
from importer.physical.engine import pair_kernels, sort_kernels
from importer.physical.engine.pair_kernels import MAX_FRAME_BYTES, ORIGIN_BYTES

SORT_BUDGET_BYTES = 32 * 2**20
SORT_BYTES_PER_PAIR = 32  # Beyond its own.


class KeyClash(Exception):  # noqa: N818
    """Two pairs have one key. The steps turn this into an error that shows both rows."""

    def __init__(self, key: bytes, *origins: int) -> None:
        super().__init__(key.hex())
        self.key, self.origins = key, sorted(origins)


def origin_bytes(unique: bool) -> int:
    return ORIGIN_BYTES if unique else 0


class PairBuffer:
    def __init__(self, *, unique: bool) -> None:
        self.unique = unique  # Its pairs enforce a unique key, and have origins.
        self.arena = Arena()
        self.count = 0
        self._grid: WordGrid = np.zeros((2, 1), np.int64)  # Starts and keys.

    @classmethod
    def over(cls, data: Bytes, at: int, count: int, *, unique: bool) -> Self:
        """Pairs that lie in other memory, from data[at] on."""
        pairs = cls(unique=unique)
        pairs.arena.data, pairs.count = data, count
        pairs._grid = np.empty((2, count + 1), np.int64)
        pairs.starts[0] = at
        pair_kernels.find_pairs(data, origin_bytes(unique), pairs.starts, pairs.keys)
        pairs.arena.used = int(pairs.starts[-1])
        return pairs

    @property
    def size(self) -> int:
        return self.arena.used

    @property
    def starts(self) -> Words:
        return self._grid[0, : self.count + 1]

    @property
    def keys(self) -> Words:
        return self._grid[1, : self.count]

    def clear(self) -> None:
        self.arena.used = self.count = 0

    def reserve(self, size: int, count: int) -> None:
        self.arena.reserve(size)
        if self.count + count >= self._grid.shape[1]:
            grown = unfilled(np.int64, 2, max(self.count + count, self._grid.shape[1] * 3 // 2) + 1)
            grown[:, : self.count + 1] = self._grid[:, : self.count + 1]
            self._grid = grown

    def add(self, pairs: Pairs, first_origin: int) -> None:
        count = len(pairs.keys)
        self.reserve(pairs.size + count * MAX_FRAME_BYTES, count)
        pair_kernels.frame_pairs(
            *(pairs.data, pairs.keys, pairs.values, pairs.rows, first_origin, origin_bytes(self.unique)),
            *(self.arena.data, self._grid[0], self._grid[1], self.count),
        )
        self.count += count
        self.arena.used = int(self._grid[0, self.count])

    def key(self, pair: int) -> bytes:
        return self.arena.read(int(self._grid[1, pair]))

    def origin(self, pair: int) -> int:
        at = self._grid[0, pair]
        return int.from_bytes(self.arena.data[at : at + origin_bytes(self.unique)], "little", signed=True)

    def search(self, key: bytes) -> int:
        """In a sorted buffer, the number of keys below `key`."""
        return bisect_left(range(self.count), key, key=self.key)


class Sorter:
    """Shares out one step's memory among its buffers, and finds the order of one at a time."""

    def __init__(self, budget_bytes: int = SORT_BUDGET_BYTES) -> None:
        self.budget_bytes = budget_bytes
        self._demands: Counter[PairBuffer] = Counter()
        self._work: WordGrid = np.empty((0, 0), np.int64)
        self._counts: Words = np.empty(2**sort_kernels.RADIX_BITS, np.int64)

    def room_in(self, buffer: PairBuffer, added: Pairs) -> int:
        """How many more pairs it may take. Shares follow demand, so all streams make equally few runs."""
        self._demands[buffer] += added.size + SORT_BYTES_PER_PAIR * len(added.keys)
        share_bytes = self.budget_bytes * self._demands[buffer] // self._demands.total()
        return share_bytes // (buffer.size // buffer.count + SORT_BYTES_PER_PAIR) - buffer.count

    def sort(self, pairs: PairBuffer, *, repeats: bool) -> Words:
        """Valid until the next. Equal keys keep their order, if they are allowed."""
        self._work = with_room(self._work, sort_kernels.WORK_ROWS, pairs.count + 3)
        one, other = sort_kernels.sort_keys(pairs.arena.data, pairs.keys, self._work, self._counts)
        if one != other and not repeats:
            raise KeyClash(pairs.key(one), pairs.origin(one), pairs.origin(other))
        return self._work[0, : pairs.count]

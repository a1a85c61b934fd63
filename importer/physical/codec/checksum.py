"""What ADMIN CHECKSUM TABLE must answer: the XOR of the pairs' CRC-64s, their number and their bytes."""

from functools import cache, reduce
from typing import Self

import numpy as np

from importer.kernels.jit import Bytes, Words
from importer.kernels.spans import PADDING
from importer.physical.codec.checksum_kernels import fold_pairs, plain_crc
from importer.physical.codec.pairs import Pairs
from importer.record import Record

_POLYNOMIAL = 0xC96C5795D7870F42
_ALL_ONES = 2**64 - 1


class Checksum(Record):
    crc: int = 0
    pairs: int = 0
    size: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(
            crc=self.crc ^ other.crc, pairs=self.pairs + other.pairs, size=self.size + other.size
        )

    def __str__(self) -> str:
        return f"{self.crc} over {self.pairs:,} pairs of {self.size:,} bytes"


class ChecksumTaker:
    def __init__(self) -> None:
        self._folded: Bytes = np.zeros((2, PADDING), np.uint8)
        self._pairs = self._size = 0

    def add(self, pairs: Pairs) -> None:
        if (lacking := pairs.longest + PADDING - self._folded.shape[1]) > 0:
            self._folded = np.concatenate((np.zeros((2, lacking), np.uint8), self._folded), axis=1)
        fold_pairs(pairs.data, pairs.keys, pairs.values, *self._folded)
        self._pairs += len(pairs.keys)
        self._size += pairs.size

    def result(self) -> Checksum:
        crc = plain_crc((self._folded[0] ^ self._folded[1])[:-PADDING], crc_table(_POLYNOMIAL)) & _ALL_ONES
        return Checksum(crc=crc ^ (_ALL_ONES if self._pairs % 2 else 0), pairs=self._pairs, size=self._size)


@cache
def crc_table(polynomial: int) -> Words:
    def shift(crc: int, _: int) -> int:
        return crc >> 1 ^ (polynomial if crc & 1 else 0)

    return np.array([reduce(shift, range(8), byte) for byte in range(256)], np.uint64).view(np.int64)

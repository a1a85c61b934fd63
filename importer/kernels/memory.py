"""Large arrays pass their memory from one step to the next, as Linux must clear every page that it gives out.

The C library does that for small ones only.
"""

import math
import weakref
from threading import Lock
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from importer.kernels.jit import Bytes
from importer.kernels.process import LARGE_BYTES

MAX_SPARE_BYTES = 128 * 2**20
MAX_OVERSIZE = 2.5  # Of a block, against the array that it serves.

Scalar = TypeVar("Scalar", bound=np.generic)


class SpareBlocks:
    def __init__(self) -> None:
        self._blocks: list[Bytes] = []  # The oldest first.
        self._taking = Lock()

    @property
    def size(self) -> int:
        return sum(map(len, self._blocks))

    def lend(self, size: int) -> Bytes:
        """Its block comes back when the last view of the array is gone."""
        block = self._take(size)
        # Through a memoryview, as NumPy would otherwise tie later views to the block itself.
        lent = np.frombuffer(block.data, np.uint8, size)
        weakref.finalize(lent, self._keep, block).atexit = False  # A daemon thread may still be using it.
        return lent

    def _take(self, size: int) -> Bytes:
        with self._taking:
            sizes = ((len(block), at) for at, block in enumerate(self._blocks))
            if best := min((each for each in sizes if size <= each[0] <= size * MAX_OVERSIZE), default=None):
                return self._blocks.pop(best[1])
            freed = 0
            while self._blocks and freed < size:  # So that the spares do not add to the peak.
                freed += len(self._blocks.pop(0))
        return np.empty(size + size // 16, np.uint8)  # The next step will ask for about as much.

    def _keep(self, block: Bytes) -> None:
        """It takes no lock, as the garbage collector may call it from within `_take`."""
        if self.size + len(block) <= MAX_SPARE_BYTES:
            self._blocks.append(block)


_spares = SpareBlocks()


def unfilled(kind: type[Scalar], *shape: int) -> NDArray[Scalar]:
    size = math.prod(shape) * np.dtype(kind).itemsize
    return np.empty(shape, kind) if size < LARGE_BYTES else _spares.lend(size).view(kind).reshape(shape)

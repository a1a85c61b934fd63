"""The codec's output."""

import numpy as np
from numpy.typing import NDArray

from importer.kernels.buffers import read_span
from importer.kernels.jit import Bytes, Words
from importer.physical.codec.checksum_kernels import measure_pairs


class Pairs:
    """One batch's pairs of one stream, as spans of `data`. The next batch overwrites them."""

    def __init__(self, data: Bytes, keys: Words, values: Words, rows: Words) -> None:
        self.data, self.keys, self.values = data, keys, values
        self.rows = rows  # The row of the batch that each came from.
        self.size, self.longest = measure_pairs(keys, values)

    def key(self, pair: int) -> bytes:
        return read_span(self.data, int(self.keys[pair]))

    def only(self, kept: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.data, self.keys[kept], self.values[kept], self.rows[kept])

    def without_values(self) -> "Pairs":
        return Pairs(self.data, self.keys, np.zeros_like(self.values), self.rows)

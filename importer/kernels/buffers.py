"""Memory that is reused from batch to batch, since fresh pages cost more than the work done in them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from importer.kernels.jit import Bytes, Words
from importer.kernels.memory import Scalar, unfilled
from importer.kernels.spans import PADDING, make_span, span_start

LONG_COPY_BYTES = 2**17  # Worth giving up the GIL for, as NumPy does.
SPARSE_BYTES = 2**10  # Of an arena for each span that is read.


class Arena:
    """Bytes that spans point into. It only grows at its end, so spans stay valid when `data` is replaced."""

    def __init__(self, capacity: int = 0) -> None:
        self.data: Bytes = unfilled(np.uint8, capacity + PADDING)
        self.used = 0

    def reserve(self, size: int) -> Bytes:
        """Make room for `size` more bytes, and padding. Returns `data`, which may be a new array."""
        needed = self.used + size + PADDING
        if needed > len(self.data):
            grown = unfilled(np.uint8, max(needed, len(self.data) * 3 // 2))
            grown[: self.used] = self.data[: self.used]
            self.data = grown
        return self.data

    def append(self, value: bytes | memoryview) -> int:
        start, size = self.used, len(value)
        if size < LONG_COPY_BYTES:
            self.reserve(size).data[start : start + size] = value
        else:
            self.reserve(size)[start : start + size] = np.frombuffer(value, np.uint8)
        self.used += size
        return make_span(start, size)

    def append_all(self, values: Sequence[bytes]) -> Words:
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        starts = span_start(self.append(b"".join(values))) + lengths.cumsum() - lengths
        return np.asarray(starts << 32 | lengths)

    def read(self, span: int) -> bytes:
        return read_span(self.data, span)

    def read_all(self, spans: Words) -> list[bytes]:
        if len(spans) * SPARSE_BYTES < self.used:  # Too few to be worth a copy of the arena.
            return list(map(self.read, spans.tolist()))
        data, starts = self.data[: self.used].tobytes(), span_starts(spans)
        ends = starts + span_lengths(spans)
        return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def read_span(data: Bytes, span: int) -> bytes:
    start = span >> 32
    return data[start : start + (span & 0xFFFFFFFF)].tobytes()


def span_starts(spans: Words) -> Words:
    return spans >> 32


def span_lengths(spans: Words) -> Words:
    return spans & 0xFFFFFFFF


def find_equal(data: Bytes, spans: Words, value: bytes) -> Words:
    """The indexes of the spans that hold `value`."""
    alike = np.flatnonzero(span_lengths(spans) == len(value))
    for offset in reversed(range(len(value))):  # Keys share their beginnings.
        if not len(alike):
            break
        alike = alike[data[span_starts(spans[alike]) + offset] == value[offset]]
    return alike


def with_room(array: NDArray[Scalar], *shape: int) -> NDArray[Scalar]:
    """`array` if it has the other dimensions and is long enough in its last; else a new, unfilled one."""
    if array.shape[:-1] == shape[:-1] and array.shape[-1] >= shape[-1]:
        return array
    return unfilled(array.dtype.type, *shape[:-1], staggered(shape[-1] + shape[-1] // 8))


def staggered(length: int) -> int:
    """A slightly greater length for a grid's columns, which spreads them over the sets of the cache."""
    return length + (72 - length) % 128

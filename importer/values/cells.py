"""One column of a batch as the casting kernels see it, and the pieces that they all use.

Every such kernel takes `(cells, to, ...)`, where `to` is the arena's first free byte. It fills in the word of
each cell in an ordinary spelling, respells the cell at `to` if a server might read it otherwise, and marks
every cell. It returns all the marks ORed together, and the new `to`.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from importer.kernels.buffers import span_lengths
from importer.kernels.jit import Bytes, Words, inline
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_above,
    bytes_below,
    load8,
    load64,
    shift_right,
    store8,
    trailing_zeros,
    wrapping_multiply,
)
from importer.kernels.spans import NULL

# A plain cell has the mark 0.
RARE = 1  # Left to the exact reading in Python, as every bad value is.
MISSING = 2  # Only among a kernel's marks together: some cell is NULL or DEFAULT.
ROUNDED = 4
TIME_DROPPED = 8
READ_AS_BYTES = 16

SPACE, PLUS, COMMA, MINUS, POINT, SLASH, ZERO, COLON = b" +,-./0:"
LOWER_CASE = 0x20  # The bit that makes a letter so.
POWERS_OF_TEN = np.array([10**power for power in range(19)])

# Unsigned, so that Numba does not test each for being negative.
RowNumbers = Annotated[NDArray[np.uint32], types.Array(types.uint32, 1, "C")]


class Cells(NamedTuple):
    data: Bytes
    spans: Words
    kinds: Bytes
    words: Words
    marks: Bytes
    given: RowNumbers  # Room for a kernel to list the rows that it reads.


def total_bytes(cells: Cells) -> int:
    return int(np.sum(span_lengths(cells.spans), where=cells.kinds < NULL))


@inline
def begin_cast(cells: Cells) -> tuple[Bytes, RowNumbers, int]:
    """Returns the arena's bytes, the rows that are neither NULL nor DEFAULT, and the marks so far."""
    kinds, given, count = cells.kinds, cells.given, 0
    whole, is_full = len(kinds) - len(kinds) % VECTOR_BYTES, True
    for row in range(len(kinds)):  # This runs on vectors.
        given[row], is_full = row, is_full & (load8(kinds, row) < NULL)
    if is_full:
        return cells.data, given[: len(kinds)], 0
    for first in range(0, whole, VECTOR_BYTES):
        rows = bytes_below(kinds, first, NULL)
        while rows:
            given[count], count, rows = first + trailing_zeros(rows), count + 1, rows & rows - 1
    for row in range(whole, len(kinds)):
        given[count], count = row, count + (kinds[row] < NULL)
    for row in range(len(kinds)):
        store8(cells.marks, row, 0)
    return cells.data, given[:count], MISSING


@inline
def trim_spaces(data: Bytes, at: int, end: int) -> tuple[int, int]:
    while at < end and load8(data, at) == SPACE:
        at += 1
    while at < end and load8(data, end - 1) == SPACE:
        end -= 1
    return at, end


@inline
def skip_digits(data: Bytes, at: int, end: int) -> int:
    while True:
        others = bytes_below(data, at, ZERO) | bytes_above(data, at, ZERO + 9)
        if others or at + VECTOR_BYTES >= end:
            return min(at + trailing_zeros(others), end)
        at += VECTOR_BYTES


@inline
def read_eight(data: Bytes, at: int, count: int) -> int:
    """The number that 0 to 8 digits spell. Neighbours are joined in pairs, then in fours, then in eights."""
    unused_bits = 4 * (8 - count)  # Twice, because a shift by all 64 bits is undefined.
    word = (load64(data, at) & 0x0F0F0F0F0F0F0F0F) << unused_bits << unused_bits
    word = shift_right(wrapping_multiply(word, 10 << 8 | 1), 8) & 0x00FF00FF00FF00FF
    word = shift_right(wrapping_multiply(word, 100 << 16 | 1), 16) & 0x0000FFFF0000FFFF
    return shift_right(wrapping_multiply(word, 10_000 << 32 | 1), 32)


@inline
def read_nine(data: Bytes, at: int, count: int) -> int:
    if count <= 8:
        return read_eight(data, at, count)
    return (load8(data, at) - ZERO) * 100_000_000 + read_eight(data, at + 1, 8)

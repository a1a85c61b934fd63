"""The XOR of many CRC-64/XZ values, for the price of one.

A CRC is linear: without its initial and final inversions, crc(a) ^ crc(b) = crc(a ^ b), and leading zeros
change nothing. So the pairs are XORed into one buffer with their ends aligned, and only that is summed. The
initial inversion equals inverting each message's first eight bytes; the final one cancels in twos.
"""

from importer.kernels.jit import Bytes, ConstWords, Words, inline, kernel
from importer.kernels.raw import VECTOR_BYTES, load8, load64, shift_right, store64, xor_vector
from importer.kernels.spans import PADDING, span_length, span_start


@kernel
def measure_pairs(keys: Words, values: Words) -> tuple[int, int]:
    """The bytes of all pairs, and those of the longest."""
    total = longest = 0
    for pair in range(len(keys)):
        size = span_length(keys[pair]) + span_length(values[pair])
        total, longest = total + size, max(longest, size)
    return total, longest


@kernel
def fold_pairs(data: Bytes, keys: Words, values: Words, heads: Bytes, tails: Bytes) -> None:
    """XOR keys into `heads` and values into `tails`. Kept apart, their stores do not stall each other."""
    end = len(tails) - PADDING
    for pair in range(len(keys)):
        key, value = keys[pair], values[pair]
        middle = end - span_length(value)
        _fold(tails, middle, data, span_start(value), span_length(value), 0)
        _fold(heads, middle - span_length(key), data, span_start(key), span_length(key), -1)


@inline
def _fold(out: Bytes, to: int, data: Bytes, at: int, size: int, inversion: int) -> None:
    if inversion:
        store64(out, to, load64(out, to) ^ load64(data, at) ^ inversion)
        to, at, size = to + 8, at + 8, size - 8
    while size >= VECTOR_BYTES:
        xor_vector(out, to, data, at)
        to, at, size = to + VECTOR_BYTES, at + VECTOR_BYTES, size - VECTOR_BYTES
    while size >= 8:
        store64(out, to, load64(out, to) ^ load64(data, at))
        to, at, size = to + 8, at + 8, size - 8
    store64(out, to, load64(out, to) ^ load64(data, at) & ((1 << 8 * size) - 1))


@kernel
def plain_crc(data: Bytes, table: ConstWords) -> int:
    crc = 0
    for at in range(len(data)):
        crc = table[(crc ^ load8(data, at)) & 0xFF] ^ shift_right(crc, 8)
    return crc


@kernel
def extend_crcs(data: Bytes, spans: Words, table: Words, crcs: Words) -> None:
    """Feed each span to its row's CRC-32."""
    for row in range(len(crcs)):
        crc, start = crcs[row], span_start(spans[row])
        for at in range(start, start + span_length(spans[row])):
            crc = table[(crc ^ data[at]) & 0xFF] ^ crc >> 8
        crcs[row] = crc

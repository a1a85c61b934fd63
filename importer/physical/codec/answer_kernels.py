"""The rows of a result in MySQL's text protocol.

| 06 00 00 | 05 | 01 "7" | 02 "ab" | fb |      a packet's length and number; then 7, "ab" and NULL

A value's length is one byte below fb, or 2, 3 or 8 bytes after fc, fd or fe.
"""

from importer.kernels.jit import Bytes, ConstBytes, WordGrid, kernel
from importer.kernels.raw import load8, load32, load64, move_bytes
from importer.kernels.spans import make_span

NO_VALUE = -1  # In place of a span.

_HEADER_BYTES = 4
_NULL, _TWO_BYTES, _THREE_BYTES, _EIGHT_BYTES = range(0xFB, 0xFF)


@kernel
def take_packets(packets: ConstBytes, out: Bytes, to: int) -> tuple[int, int, int]:
    """Append whole rows, up to a packet that may be something else. Returns their bytes, number and end."""
    at = count = 0
    while at + _HEADER_BYTES < len(packets):
        start, size = at + _HEADER_BYTES, load32(packets, at) & 0xFFFFFF
        if not 0 < size < min(0xFFFFFF, len(packets) - start + 1) or load8(packets, start) >= _EIGHT_BYTES:
            break
        move_bytes(out, to, packets, start, size)
        at, count, to = start + size, count + 1, to + size
    return at, count, to


@kernel
def place_values(data: Bytes, at: int, size: int, spans: WordGrid) -> int:
    """Each row starts with its number, which says where its values go. Returns the rows, or -1 if garbled."""
    count = 0
    while at < size:
        row = 0
        for field in range(1 + len(spans)):
            length, start = load8(data, at), at + 1
            if length > _NULL:
                width = 2 if length == _TWO_BYTES else 3 if length == _THREE_BYTES else 8
                length, start = load64(data, start) & (1 << 8 * min(width, 7)) - 1, start + width
            elif length == _NULL:
                length = NO_VALUE
            at = start + max(length, 0)
            if at > size:
                return -1
            if field:
                spans[field - 1, row] = NO_VALUE if length == NO_VALUE else make_span(start, length)
                continue
            for digit in range(start, min(at, start + 18)):
                row = 10 * row + (load8(data, digit) & 0xF)
            if row >= spans.shape[1]:
                return -1
        count += 1
    return count

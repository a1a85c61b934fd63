"""Reading JSON's strings, for the kernels."""

from importer.kernels.jit import Bytes, inline, subroutine
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_above,
    bytes_below,
    bytes_equal,
    load8,
    move_bytes,
    trailing_zeros,
)
from importer.kernels.spans import make_span, peek
from importer.kernels.utf8 import read_character, write_character

REFUSED = -1  # In place of a position.

QUOTE, BACKSLASH = b'"\\'
_SPACE, _SLASH, _ZERO = b" /0"
_LOWER_CASE = 0x20
_LETTER_A, _LETTER_U = b"au"
_ESCAPES = (
    (QUOTE, QUOTE),
    (BACKSLASH, BACKSLASH),
    (_SLASH, _SLASH),
    *zip(b"bfnrt", b"\b\f\n\r\t", strict=True),
)


@subroutine
def read_json_string(data: Bytes, at: int, end: int, to: int) -> tuple[int, int, int]:
    """Read from after the opening quote. Returns its end, its span and `to`, where any escapes are undone."""
    start, copied, out = at, at, to
    while True:
        at = _skip_plain(data, at, end)
        byte = peek(data, at, end)
        if byte < _SPACE:
            return REFUSED, 0, to
        if byte >= 0x80:
            size, _ = read_character(data, at, end)
            if size == 0:
                return REFUSED, 0, to
            at += size
            continue
        if byte == QUOTE and copied == start:
            return at + 1, make_span(start, at - start), to
        move_bytes(data, out, data, copied, at - copied)
        out += at - copied
        if byte == QUOTE:
            return at + 1, make_span(to, out - to), out
        at, code = _read_escape(data, at, end)
        if code < 0:
            return REFUSED, 0, to
        copied, out = at, write_character(data, out, code)


@inline
def _skip_plain(data: Bytes, at: int, end: int) -> int:
    while at < end:
        found = bytes_equal(data, at, QUOTE) | bytes_equal(data, at, BACKSLASH)
        found |= bytes_below(data, at, _SPACE) | bytes_above(data, at, 0x7F)
        if found:
            return at + trailing_zeros(found)
        at += VECTOR_BYTES
    return end


@inline
def _read_escape(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Its end and code point, which is negative if it has none."""
    for letter, code in _ESCAPES:
        if peek(data, at + 1, end) == letter:
            return at + 2, code
    first = _read_code_unit(data, at, end)
    if not 0xD800 <= first <= 0xDFFF:
        return at + 6, first
    second = _read_code_unit(data, at + 6, end)
    if first >= 0xDC00 or not 0xDC00 <= second <= 0xDFFF:
        return at, -1
    return at + 12, 0x10000 + ((first & 0x3FF) << 10 | second & 0x3FF)


@subroutine
def _read_code_unit(data: Bytes, at: int, end: int) -> int:
    if at + 6 > end or load8(data, at) != BACKSLASH or load8(data, at + 1) != _LETTER_U:
        return -1
    unit = 0
    for place in range(at + 2, at + 6):
        digit, letter = load8(data, place) - _ZERO, (load8(data, place) | _LOWER_CASE) - _LETTER_A
        if not (0 <= digit <= 9 or 0 <= letter < 6):
            return -1
        unit = unit << 4 | (digit if digit <= 9 else letter + 10)
    return unit

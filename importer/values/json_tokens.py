"""Reading JSON's scalars, for the kernels. A position of REFUSED leaves the value to Python."""

from importer.kernels.jit import Bytes, inline, subroutine
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_above,
    bytes_below,
    bytes_equal,
    is_below,
    load8,
    move_bytes,
    trailing_zeros,
    wrapping_multiply,
)
from importer.kernels.spans import make_span
from importer.values.cells import LOWER_CASE, MINUS, PLUS, SLASH, SPACE, ZERO, peek, skip_digits
from importer.values.doubles import INFINITY, SIGN_BIT, UNDECIDED, read_double
from importer.values.numerals import LETTER_E, NO_EXPONENT, read_exponent, read_unsigned, split_number
from importer.values.utf8 import read_character, write_character

REFUSED = -1
# TiDB's type codes.
OBJECT, ARRAY, LITERAL, INTEGER, UNSIGNED, DOUBLE, STRING = 0x01, 0x03, 0x04, 0x09, 0x0A, 0x0B, 0x0C

QUOTE, BACKSLASH = b'"\\'
_TAB, _LINE_FEED, _RETURN = b"\t\n\r"
_LETTER_A, _LETTER_U = b"au"
_ESCAPES = (
    (QUOTE, QUOTE),
    (BACKSLASH, BACKSLASH),
    (SLASH, SLASH),
    *zip(b"bfnrt", b"\b\f\n\r\t", strict=True),
)


@inline
def skip_white_space(data: Bytes, at: int, end: int) -> int:
    while at < end:
        byte = load8(data, at)
        if byte > SPACE or not (byte == SPACE) | (byte == _LINE_FEED) | (byte == _RETURN) | (byte == _TAB):
            break
        at += 1
    return at


@subroutine
def read_json_number(data: Bytes, at: int, end: int, as_double: bool) -> tuple[int, int, int]:
    """Its end, type and bits."""
    whole, whole_end, decimals, decimals_end = split_number(data, at, end)
    if whole == whole_end or load8(data, at) == PLUS or whole_end < decimals == decimals_end:
        return REFUSED, 0, 0
    if load8(data, whole) == ZERO and whole_end - whole > 1:
        return REFUSED, 0, 0
    stop, negative = decimals_end, whole > at
    if peek(data, stop, end) | LOWER_CASE == LETTER_E:
        sign = peek(data, stop + 1, end)
        stop = skip_digits(data, stop + 1 + ((sign == MINUS) | (sign == PLUS)), end)
    if stop == whole_end and not as_double:
        fits, size = read_unsigned(data, whole, whole_end)
        if fits and not negative:
            return stop, UNSIGNED if size < 0 else INTEGER, size
        if fits and not is_below(SIGN_BIT, size):
            return stop, INTEGER, wrapping_multiply(size, -1)
    exponent = read_exponent(data, decimals_end, stop)
    bits = read_double(data, whole, whole_end, decimals, decimals_end, exponent)
    if (exponent == NO_EXPONENT) | (bits == UNDECIDED) | (bits == INFINITY):
        return REFUSED, 0, 0
    return stop, DOUBLE, bits | SIGN_BIT if negative else bits


@subroutine
def read_json_string(data: Bytes, at: int, end: int, to: int) -> tuple[int, int, int]:
    """Read from after the opening quote. Returns its end, its span and `to`, where any escapes are undone."""
    start, copied, out = at, at, to
    while True:
        at = _skip_plain(data, at, end)
        byte = peek(data, at, end)
        if byte < SPACE:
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
        found |= bytes_below(data, at, SPACE) | bytes_above(data, at, 0x7F)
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
        digit, letter = load8(data, place) - ZERO, (load8(data, place) | LOWER_CASE) - _LETTER_A
        if not (0 <= digit <= 9 or 0 <= letter < 6):
            return -1
        unit = unit << 4 | (digit if digit <= 9 else letter + 10)
    return unit

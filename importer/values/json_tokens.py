"""JSON's numbers and white space, for the kernels. A position of REFUSED leaves the value to Python."""

from importer.kernels.jit import Bytes, inline, subroutine
from importer.kernels.json_strings import REFUSED
from importer.kernels.raw import (
    is_below,
    load8,
    wrapping_multiply,
)
from importer.kernels.spans import peek
from importer.values.cells import LOWER_CASE, MINUS, PLUS, SPACE, ZERO, skip_digits
from importer.values.doubles import INFINITY, SIGN_BIT, UNDECIDED, read_double
from importer.values.numerals import LETTER_E, NO_EXPONENT, read_exponent, read_unsigned, split_number

# TiDB's type codes.
OBJECT, ARRAY, LITERAL, INTEGER, UNSIGNED, DOUBLE, STRING = 0x01, 0x03, 0x04, 0x09, 0x0A, 0x0B, 0x0C

_TAB, _LINE_FEED, _RETURN = b"\t\n\r"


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

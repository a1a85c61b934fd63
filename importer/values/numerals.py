"""Reading and respelling numbers, for the kernels."""

from importer.kernels.jit import Bytes, inline, subroutine
from importer.kernels.raw import is_below, load8, load32, store8, wrapping_add, wrapping_multiply
from importer.kernels.spans import peek
from importer.values.cells import (
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    RARE,
    ROUNDED,
    ZERO,
    read_eight,
    skip_digits,
    trim_spaces,
)

MAX_RESPELT_DIGITS = 63  # TiDB reads so many whatever the place of the point.
MAX_RESPELT_BYTES = 100  # Those, a sign, a carry, a point and 30 decimals.
NO_EXPONENT = -(2**32)

LETTER_E = ord("e")
_TRUE, _FALS = (int.from_bytes(word, "little") for word in (b"true", b"fals"))
_MAX_UNSIGNED_TENTH = (2**64 - 1) // 10


@inline
def split_number(data: Bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Where the whole digits start and end, and the decimals. The point is the only thing between them."""
    sign = load8(data, at)
    whole = min(at + ((sign == MINUS) | (sign == PLUS)), end)
    whole_end = skip_digits(data, whole, end)
    if peek(data, whole_end, end) != POINT:
        return whole, whole_end, whole_end, whole_end
    return whole, whole_end, whole_end + 1, skip_digits(data, whole_end + 1, end)


@inline
def read_exponent(data: Bytes, at: int, end: int) -> int:
    """The exponent that fills data[at:end], which is 0 if that is empty; or NO_EXPONENT."""
    if at == end:
        return 0
    sign = peek(data, at + 1, end)
    digits = at + 1 + ((sign == MINUS) | (sign == PLUS))
    if load8(data, at) | LOWER_CASE != LETTER_E or not 0 < end - digits <= 4:
        return NO_EXPONENT
    if skip_digits(data, digits, end) != end:
        return NO_EXPONENT
    exponent = read_eight(data, digits, end - digits)
    return -exponent if sign == MINUS else exponent


@inline
def read_unsigned(data: Bytes, at: int, end: int) -> tuple[bool, int]:
    """Whether data[at:end] is all digits and fits 64 bits, and its value."""
    count = end - at
    if not 0 < count <= 20 or skip_digits(data, at, end) != end:
        return False, 0
    if count <= 8:
        return True, read_eight(data, at, count)
    if count <= 16:
        return True, read_eight(data, at, count - 8) * 100_000_000 + read_eight(data, end - 8, 8)
    tens = wrapping_multiply(read_eight(data, at, count - 16), 1_000_000_000_000_000)
    tens = wrapping_add(tens, read_eight(data, end - 16, 8) * 10_000_000 + read_eight(data, end - 8, 7))
    units = load8(data, end - 1) - ZERO
    return is_below(tens, _MAX_UNSIGNED_TENTH + (units <= 5)), wrapping_add(
        wrapping_multiply(tens, 10), units
    )


@inline
def read_truth(data: Bytes, at: int, end: int) -> int:
    """1 for TRUE and 0 for FALSE, in any case; else -1."""
    head = load32(data, at) | 0x20202020
    if end - at == 4 and head == _TRUE:
        return 1
    return 0 if end - at == 5 and head == _FALS and load8(data, at + 4) | LOWER_CASE == LETTER_E else -1


@subroutine
def respell_number(data: Bytes, at: int, end: int, scale: int, to: int) -> tuple[int, int, int]:
    """Write a number at `to`, plainly and rounded half away from zero. Returns its mark, start and end."""
    at, end = trim_spaces(data, at, end)
    whole, whole_end, decimals, decimals_end = split_number(data, at, end)
    whole_count = whole_end - whole
    count = whole_count + decimals_end - decimals
    exponent = read_exponent(data, decimals_end, end)
    point = whole_count + exponent  # The digits before it.
    if count == 0 or count + abs(exponent) > MAX_RESPELT_DIGITS or (decimals_end < end and point > 20):
        return RARE, to, to

    # From the right, so that the carry comes along. Places outside 0..count hold zeros.
    first, kept = min(point, 0) - 1, point + scale
    stop = out = to + 2 + kept - first
    carry = dropped = stored = 0
    for place in range(max(count, kept) - 1, first - 1, -1):
        digit = load8(data, whole + place + (place >= whole_count)) - ZERO if 0 <= place < count else 0
        if place >= kept:
            carry, dropped = int(digit >= 5), dropped | digit
            continue
        if place == point - 1 and scale:
            out -= 1
            store8(data, out, POINT)
        digit += carry
        carry = int(digit == 10)
        stored |= digit - 10 * carry
        out -= 1
        store8(data, out, ZERO + digit - 10 * carry)
    while out + 1 < stop and load8(data, out) == ZERO and load8(data, out + 1) != POINT:
        out += 1
    if load8(data, at) == MINUS:
        if dropped and not stored:  # Whether an unsigned column takes it depends on the type.
            return RARE, to, to
        if stored:
            out -= 1
            store8(data, out, MINUS)
    return ROUNDED if dropped else 0, out, stop

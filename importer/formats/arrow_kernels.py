"""Spelling Arrow's fixed-width values as text, several times faster than Arrow's own casts do.

Each kernel writes one value for each of `spans`, from out[to] on, and returns the end. The slot of a null
holds anything at all, so every bit pattern must fit the room that the caller makes.
"""

from importer.kernels.calendar import from_days
from importer.kernels.jit import Bytes, ConstBytes, ConstWords, Words, inline, kernel, subroutine
from importer.kernels.raw import (
    divide,
    is_below,
    load8,
    load32,
    load64,
    move_bytes,
    store8,
    store32,
    store64,
    trailing_zeros,
)
from importer.kernels.spans import make_span, write_digits

MAX_INTEGER_BYTES = 20
MAX_TEMPORAL_BYTES = 48
DAY_S = 86_400

_PLUS, _MINUS, _POINT, _COLON, _SPACE, _ZERO = b"+-.: 0"
_ZEROS = 0x3030303030303030
_EIGHT_DIGITS = 10**8
_UTC_OFFSET = int.from_bytes(b"+00:00", "little")


@kernel
def spell_integers(values: ConstWords, signed: bool, out: Bytes, to: int, spans: Words) -> int:
    for row in range(len(spans)):
        number, start = values[row], to
        if signed and number < 0:
            store8(out, to, _MINUS)
            number, to = -number, to + 1
        to = _write_unsigned(out, to, number)
        spans[row] = make_span(start, to - start)
    return to


@kernel
def spell_decimals(values: ConstWords, words: int, scale: int, out: Bytes, to: int, spans: Words) -> int:
    """A value is `words` words of two's complement, least first. It needs 32 * words + scale + 8 bytes."""
    for row in range(len(spans)):
        first, start = row * words, to
        sign = values[first + words - 1] >> 63
        excess = values[first] >> 63 ^ sign
        for word in range(1, words):
            excess |= values[first + word] ^ sign
        store8(out, to, _MINUS)
        to -= sign
        size = (values[first] ^ sign) - sign
        if not excess and is_below(size, _EIGHT_DIGITS) and 0 < scale < 8:
            digits = _eight_digits(size)
            zeros = min(trailing_zeros(digits) >> 3, 7 - scale)
            store64(out, to, (digits | _ZEROS) >> 8 * zeros)
            to += 8 - zeros - scale
            store64(out, to, (digits | _ZEROS) >> 8 * (8 - scale) << 8 | _POINT)
            to += 1 + scale
        elif not excess:
            to = _place_point(out, to, _write_unsigned(out, to, size), scale)
        else:
            to = _place_point(out, to, _write_wide(out, to, values, first, words), scale)
        spans[row] = make_span(start, to - start)
    return to


@kernel
def spell_dates(days: ConstWords, out: Bytes, to: int, spans: Words) -> int:
    for row in range(len(spans)):
        start, to = to, _write_date(out, to, days[row])
        spans[row] = make_span(start, to - start)
    return to


@kernel
def spell_timestamps(
    seconds: ConstWords, nanoseconds: ConstWords, with_offset: bool, out: Bytes, to: int, spans: Words
) -> int:
    for row in range(len(spans)):
        start, to = to, _write_date(out, to, seconds[row] // DAY_S)
        store8(out, to, _SPACE)
        to = _write_clock(out, to + 1, seconds[row] % DAY_S, nanoseconds[row])
        if with_offset:
            store64(out, to, _UTC_OFFSET)
            to += 6
        spans[row] = make_span(start, to - start)
    return to


@kernel
def spell_durations(ticks: ConstWords, per_second: int, out: Bytes, to: int, spans: Words) -> int:
    for row in range(len(spans)):
        size, start = ticks[row], to
        if size < 0:
            store8(out, to, _MINUS)
            size, to = -size, to + 1
        seconds = divide(size, per_second)
        to = _write_clock(out, to, seconds, (size - seconds * per_second) * (10**9 // per_second))
        spans[row] = make_span(start, to - start)
    return to


@kernel
def offsets_to_spans(offsets: ConstBytes, wide: bool, shift: int, spans: Words) -> None:
    """Span strings that were copied as they lay, `shift` bytes further on. Offsets have 4 bytes, or 8."""
    start = load64(offsets, 0) if wide else load32(offsets, 0)
    for row in range(len(spans)):
        end = load64(offsets, 8 * row + 8) if wide else load32(offsets, 4 * row + 4)
        spans[row] = make_span(start + shift, end - start)
        start = end


@kernel
def look_up_cells(
    indices: ConstWords, spans: Words, kinds: Bytes, out_spans: Words, out_kinds: Bytes
) -> bool:
    """False if an index is out of range."""
    for row, index in enumerate(indices):
        if not 0 <= index < len(spans):
            return False
        out_spans[row], out_kinds[row] = spans[index], kinds[index]
    return True


@kernel
def mark_absent(validity: ConstBytes, first_bit: int, kind: int, kinds: Bytes, spans: Words) -> None:
    for row in range(len(kinds)):
        bit = first_bit + row
        if not load8(validity, bit >> 3) >> (bit & 7) & 1:
            kinds[row], spans[row] = kind, 0


@inline
def _eight_digits(number: int) -> int:
    """The digits of a number below 10**8, a byte each, the first lowest: 1234 is 00 00 00 00 01 02 03 04."""
    high = divide(number, 10_000)
    fours = high | (number - high * 10_000) << 32
    high = fours * 10_486 >> 20 & 0x7F_0000_007F  # Both halves divided by 100.
    twos = high | (fours - high * 100) << 16
    high = twos * 103 >> 10 & 0x000F_000F_000F_000F  # All four quarters divided by 10.
    return high | (twos - high * 10) << 8


@inline
def _write_short(out: Bytes, to: int, number: int) -> int:
    digits = _eight_digits(number)
    zeros = trailing_zeros(digits | 1 << 56) >> 3
    store64(out, to, (digits | _ZEROS) >> 8 * zeros)
    return to + 8 - zeros


@inline
def _write_unsigned(out: Bytes, to: int, number: int) -> int:
    if is_below(number, _EIGHT_DIGITS):
        return _write_short(out, to, number)
    high = divide(number, _EIGHT_DIGITS)
    to = _write_short(out, to, high) if high < _EIGHT_DIGITS else write_digits(out, to, high, 1)
    store64(out, to, _eight_digits(number - high * _EIGHT_DIGITS) | _ZEROS)
    return to + 8


@subroutine
def _write_wide(out: Bytes, to: int, values: ConstWords, first: int, words: int) -> int:
    """Spell the size of a number of several words, by long division in the room that follows its digits."""
    end = limbs = to + 24 * words
    sign = values[first + words - 1] >> 63
    carry = -sign
    for limb in range(2 * words):
        carry += (values[first + (limb >> 1)] ^ sign) >> 32 * (limb & 1) & 0xFFFF_FFFF
        store32(out, limbs + 4 * limb, carry)
        carry >>= 32
    at, left = end, 1
    while left:
        rest = left = 0
        for limb in range(2 * words - 1, -1, -1):
            rest = rest << 32 | load32(out, limbs + 4 * limb)
            quotient = divide(rest, _EIGHT_DIGITS)
            store32(out, limbs + 4 * limb, quotient)
            rest, left = rest - quotient * _EIGHT_DIGITS, left | quotient
        at -= 8
        store64(out, at, _eight_digits(rest) | _ZEROS)
    while load8(out, at) == _ZERO:
        at += 1
    move_bytes(out, to, out, at, end - at)
    return to + end - at


@subroutine
def _place_point(out: Bytes, start: int, end: int, scale: int) -> int:
    """Put a point before the last `scale` of the digits in out[start:end], with zeros if they are too few."""
    if scale == 0:
        return end
    point = max(end - scale, start + 1)
    moved = min(scale, end - start)
    move_bytes(out, point + 1 + scale - moved, out, end - moved, moved)
    if end - start <= scale:
        for at in range(start, point + 1 + scale - moved):
            store8(out, at, _ZERO)
    store8(out, point, _POINT)
    return point + 1 + scale


@inline
def _write_date(out: Bytes, to: int, days: int) -> int:
    year, month, day = from_days(days)
    if not is_below(year, 10_000):  # ISO 8601's signed form, which no date column takes.
        store8(out, to, _MINUS if year < 0 else _PLUS)
        to = write_digits(out, to + 1, divide(abs(year), 10_000), 1)
        year = abs(year) % 10_000
    digits = _eight_digits(year * 10_000 + month * 100 + day) | _ZEROS
    store32(out, to, digits)
    store64(out, to + 4, _MINUS | (digits >> 32 & 0xFFFF) << 8 | _MINUS << 24 | digits >> 48 << 32)
    return to + 10


@subroutine
def _write_clock(out: Bytes, to: int, seconds: int, nanoseconds: int) -> int:
    """hh:mm:ss, and three, six or nine digits of a second if it has a fraction."""
    hours = divide(seconds, 3600)
    minutes = divide(seconds - hours * 3600, 60)
    to = write_digits(out, to, hours, 2)
    digits = _eight_digits(minutes * 100 + seconds - hours * 3600 - minutes * 60) | _ZEROS
    store64(out, to, _COLON | (digits >> 32 & 0xFFFF) << 8 | _COLON << 24 | digits >> 48 << 32)
    if nanoseconds == 0:
        return to + 6
    tenths = divide(nanoseconds, _EIGHT_DIGITS)
    store32(out, to + 6, _POINT | (_ZERO + tenths) << 8)
    store64(out, to + 8, _eight_digits(nanoseconds - tenths * _EIGHT_DIGITS) | _ZEROS)
    return to + (16 if nanoseconds % 1000 else 13 if nanoseconds % 10**6 else 10)

"""Reading and writing the parts of dates and times, for the kernels."""

from importer.kernels.jit import Bytes, inline, subroutine
from importer.kernels.raw import load8, load16, load32, store8, store16
from importer.kernels.spans import peek, write_digits
from importer.values.cells import (
    COLON,
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    POWERS_OF_TEN,
    RARE,
    ROUNDED,
    SPACE,
    ZERO,
    read_eight,
    skip_digits,
)

NO_OFFSET = 2**20

_LETTER_Z = ord("Z")
_AM, _PM, _UTC = (int.from_bytes(text, "little") for text in (b"am", b"pm", b" UTC"))


@inline
def read_pair(digits: int) -> int:
    return (digits & 0xF) * 10 + (digits >> 8 & 0xF)


@inline
def read_part(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where a run of up to 8 digits ends, and its value; which is -1 if there is none."""
    stop = skip_digits(data, at, end) if at < end else at
    return stop, read_eight(data, at, stop - at) if 0 < stop - at <= 8 else -1


@subroutine
def read_time(data: Bytes, at: int, end: int, scale: int, guarded: bool) -> tuple[int, int, int, int, bool]:
    """Read `H:M[:S[.F]][ PM]`: its mark, its end, the seconds, the microseconds, and whether it has S.

    Rounding up may leave a whole second in the microseconds.
    """
    at, hour = read_part(data, at, end)
    has_minutes = peek(data, at, end) == COLON
    at, minute = read_part(data, at + 1, end)
    mark = second = microsecond = 0
    has_seconds = peek(data, at, end) == COLON
    if has_seconds:
        at, second = read_part(data, at + 1, end)
    if has_seconds and peek(data, at, end) == POINT:
        decimals, at = at + 1, skip_digits(data, at + 1, end)
        count = min(at - decimals, scale)
        rounds_up = peek(data, decimals + count, at) >= ZERO + 5
        microsecond = (read_eight(data, decimals, count) + rounds_up) * int(POWERS_OF_TEN[6 - count])
        for place in range(decimals + count, at):
            mark = mark if load8(data, place) == ZERO else ROUNDED
        mark = RARE if at == decimals else mark
    word = at + (peek(data, at, end) == SPACE)
    letters = load16(data, word) | LOWER_CASE << 8 | LOWER_CASE if guarded and word + 2 <= end else 0
    if (letters == _AM) | (letters == _PM):
        mark = mark if 0 < hour <= 12 else RARE
        at, hour = word + 2, hour % 12 + (12 if letters == _PM else 0)
    if not (has_minutes and hour >= 0 and 0 <= minute < 60 and 0 <= second < 60):
        mark = RARE
    return mark, at, hour * 3600 + minute * 60 + second, microsecond, has_seconds


@inline
def read_offset(data: Bytes, at: int, end: int, guarded: bool) -> int:
    """The seconds that `Z`, `+01`, `+0100` or `+01:00` stand for, if one fills data[at:end]."""
    if guarded and end - at == 4 and load32(data, at) == _UTC:
        return 0
    at += peek(data, at, end) == SPACE
    sign, size = peek(data, at, end), end - at
    if sign == _LETTER_Z and size == 1:
        return 0
    if (sign != PLUS and sign != MINUS) or size < 3 or skip_digits(data, at + 1, at + 3) != at + 3:
        return NO_OFFSET
    minutes = 0
    if size > 3:
        if size != 5 + (load8(data, at + 3) == COLON) or skip_digits(data, end - 2, end) != end:
            return NO_OFFSET
        minutes = read_pair(load16(data, end - 2))
    offset_s = read_pair(load16(data, at + 1)) * 3600 + minutes * 60
    if minutes > 59 or offset_s > 14 * 3600 or (sign == MINUS and offset_s == 0):
        return NO_OFFSET
    return -offset_s if sign == MINUS else offset_s


@inline
def _write_pair(data: Bytes, to: int, before: int, number: int) -> int:
    store8(data, to, before)
    store16(data, to + 1, 0x3030 | number % 10 << 8 | number // 10)
    return to + 3


@subroutine
def write_date(data: Bytes, to: int, year: int, month: int, day: int) -> int:
    to = write_digits(data, to, year % 10_000, 4)
    return _write_pair(data, _write_pair(data, to, MINUS, month), MINUS, day)


@subroutine
def write_time(data: Bytes, to: int, time_s: int, microsecond: int, scale: int) -> int:
    to = write_digits(data, to, time_s // 3600, 2)
    to = _write_pair(data, _write_pair(data, to, COLON, time_s // 60 % 60), COLON, time_s % 60)
    if not microsecond:
        return to
    store8(data, to, POINT)
    return write_digits(data, to + 1, microsecond, 6) - 6 + scale

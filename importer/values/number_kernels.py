"""Text to integers and DECIMAL."""

import numpy as np

from importer.kernels.jit import Bytes, ConstWords, inline, kernel, subroutine
from importer.kernels.raw import (
    byte_swap,
    bytes_above,
    bytes_below,
    divide,
    is_below,
    load8,
    store8,
    store16,
    store32,
    store64,
    trailing_zeros,
    wrapping_add,
    wrapping_multiply,
)
from importer.kernels.spans import BYTES, NULL, TEXT, bounds, make_span, peek
from importer.values.cells import (
    COMMA,
    MINUS,
    PLUS,
    POINT,
    POWERS_OF_TEN,
    RARE,
    SPACE,
    ZERO,
    Cells,
    begin_cast,
    read_eight,
    read_nine,
    skip_digits,
    trim_spaces,
)
from importer.values.numerals import read_truth, read_unsigned, respell_number, split_number

GROUP_DIGITS = 9
SHORT_PLACES = 27
MAX_DECIMAL_BYTES = 32
MAX_PLAIN_BYTES = 67  # The widest DECIMAL, with a sign and a point.

_DIGIT_BYTES = np.array(
    [digits // GROUP_DIGITS * 4 + (digits % GROUP_DIGITS + 1) // 2 for digits in range(66)]
)
_APOSTROPHE = ord("'")


@kernel
def cast_integers(cells: Cells, to: int, low: int, high: int, takes_truth: bool) -> tuple[int, int]:
    """`high` is read as unsigned."""
    data, given, marks = begin_cast(cells)
    for row in given:
        if cells.kinds[row] == BYTES:
            mark = RARE
        else:
            at, end = bounds(cells.spans[row])
            mark, cells.words[row] = _read_integer(data, at, end, low, high)
            if mark:
                truth = read_truth(data, at, end) if takes_truth else -1
                if truth >= 0:
                    store8(data, to, ZERO + truth)
                    mark, at, to = 0, to, to + 1
                else:
                    mark, at, to = respell_number(data, at, end, 0, to)
                refused, cells.words[row] = _read_integer(data, at, to, low, high)
                mark = refused or mark
                cells.spans[row] = make_span(at, to - at)
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@kernel
def take_integers(values: ConstWords, cells: Cells, low: int, high: int) -> bool:
    fit = True
    for row in range(len(values)):
        cells.words[row] = values[row]
        fit &= (cells.kinds[row] == NULL) | (low <= values[row]) & (values[row] <= high)
    return fit


@inline
def _read_integer(data: Bytes, at: int, end: int, low: int, high: int) -> tuple[int, int]:
    if load8(data, at) == MINUS:
        is_number, size = read_unsigned(data, at + 1, end)
        fits = low < 0 and not is_below(wrapping_multiply(low, -1), size)
        return 0 if is_number and fits else RARE, wrapping_multiply(size, -1)
    is_number, size = read_unsigned(data, at, end)
    fits = not is_below(high, size) and not is_below(size, max(low, 0))
    return 0 if is_number and fits else RARE, size


@kernel
def cast_decimals(cells: Cells, to: int, precision: int, scale: int, unsigned: bool) -> tuple[int, int]:
    data, given, marks = begin_cast(cells)
    for row in given:
        if cells.kinds[row] == BYTES:
            mark = RARE
        else:
            at, end = bounds(cells.spans[row])
            mark, to = 0, to + 1  # A spare byte, which a short group may spill into.
            stop = _write_short_decimal(data, at, end - at, precision, scale, to)
            if stop == to:
                stop = _write_decimal(data, at, end, precision, scale, unsigned, to)
            if stop == to:
                mark, at, end = respell_number(data, at, end, scale, to)
                cells.spans[row], to = make_span(at, end - at), end + 1
                stop = _write_decimal(data, at, end, precision, scale, unsigned, to)
                mark = RARE if stop == to else mark
            cells.words[row] = make_span(to, stop - to)
            to = stop
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@kernel
def take_decimals(
    values: ConstWords, given_scale: int, cells: Cells, to: int, precision: int, scale: int, unsigned: bool
) -> int:
    """For given_scale <= scale <= GROUP_DIGITS. Returns the new `to`, or -1 if a value does not fit."""
    data, places, unit = cells.data, precision - scale, int(POWERS_OF_TEN[given_scale])
    limit, filler = int(POWERS_OF_TEN[min(places, 18)]), int(POWERS_OF_TEN[scale - given_scale])
    for row in range(len(values)):
        if cells.kinds[row] == NULL:
            continue
        inverted = values[row] >> 63
        size = wrapping_add(values[row] ^ inverted, -inverted)
        whole = divide(size, unit)
        if not is_below(whole, limit) or (inverted and unsigned):
            return -1
        to += 1  # A spare byte, as in `cast_decimals`.
        decimals = (size - whole * unit) * filler
        if not inverted and whole < 10**GROUP_DIGITS and 0 < places <= SHORT_PLACES:
            end = _store_short_decimal(data, to, whole, decimals, precision, scale)
        else:
            out = point = _begin_decimal(data, to, places, inverted)
            _store_decimals(data, point, decimals, scale, inverted)
            while whole:
                rest = divide(whole, 10**GROUP_DIGITS)
                out = _store_group(data, out, whole - rest * 10**GROUP_DIGITS, inverted)
                whole = rest
            end = _end_decimal(data, to, point, precision, scale)
        cells.words[row], to = make_span(to, end - to), end
    return to


@inline
def _write_short_decimal(data: Bytes, at: int, size: int, precision: int, scale: int, to: int) -> int:
    """`_write_decimal` for a price or the like: no sign, and at most eight digits on either side."""
    places = precision - scale
    if not (0 < size <= 17 and scale <= 8 and places <= SHORT_PLACES):
        return to
    others = (bytes_below(data, at, ZERO) | bytes_above(data, at, ZERO + 9)) & (1 << size) - 1
    whole = trailing_zeros(others | 1 << size)
    count = max(size - whole - 1, 0)
    if others & others - 1 or not 0 < whole <= min(places, 8) or count > scale:
        return to
    if others and (count == 0 or load8(data, at + whole) != POINT):
        return to
    decimals = read_eight(data, at + whole + 1, count) * int(POWERS_OF_TEN[scale - count])
    return _store_short_decimal(data, to, read_eight(data, at, whole), decimals, precision, scale)


@inline
def _store_short_decimal(data: Bytes, to: int, whole: int, decimals: int, precision: int, scale: int) -> int:
    """One group on either side, in a type of at most SHORT_PLACES before the point."""
    point, width = to + 2 + int(_DIGIT_BYTES[precision - scale]), int(_DIGIT_BYTES[scale])
    store64(data, to + 2, 0)
    store64(data, point - 4, byte_swap(whole << 32 | decimals << 32 - 8 * width))
    return _end_decimal(data, to, point, precision, scale)


@inline
def _write_decimal(
    data: Bytes, at: int, end: int, precision: int, scale: int, unsigned: bool, to: int
) -> int:
    """Write the binary form of a plain number that fits as it is. Returns its end, or `to` for other text."""
    #  | precision | scale | short group, groups of 9 digits | groups of 9, short group |
    #  | 05        | 02    | 800c                            | 32                       |  12.5 in (5,2)
    # Groups are big-endian. A negative number has them all inverted; then the very first bit is flipped.
    whole, whole_end, decimals, decimals_end = split_number(data, at, end)
    places, negative = precision - scale, load8(data, at) == MINUS
    while whole_end - whole > places and load8(data, whole) == ZERO:
        whole += 1
    if decimals_end != end or not 0 < end - at <= MAX_PLAIN_BYTES or load8(data, end - 1) < ZERO:
        return to
    if whole_end - whole > places or end - decimals > scale or (negative and unsigned):
        return to

    inverted, nonzero = -int(negative), 0
    out = point = _begin_decimal(data, to, places, inverted)
    while whole < whole_end:
        count = min(whole_end - whole, GROUP_DIGITS)
        group = read_nine(data, whole_end - count, count)
        whole_end, out, nonzero = whole_end - count, _store_group(data, out, group, inverted), nonzero | group
    out, left = point, scale
    while decimals < end:
        width = min(left, GROUP_DIGITS)
        count = min(end - decimals, width)
        group = read_nine(data, decimals, count) * int(POWERS_OF_TEN[width - count])
        _store_decimals(data, out, group, width, inverted)
        decimals, out, left, nonzero = decimals + count, out + 4, left - width, nonzero | group
    return to if negative and not nonzero else _end_decimal(data, to, point, precision, scale)


@inline
def _begin_decimal(data: Bytes, to: int, places: int, inverted: int) -> int:
    """Make all its groups zero. Returns where those after the point begin."""
    for offset in (0, 8, 16, 24):
        store64(data, to + offset, inverted)
    return to + 2 + int(_DIGIT_BYTES[places])


@inline
def _store_group(data: Bytes, end: int, group: int, inverted: int) -> int:
    """One before the point. A short group is written as a full one, over bytes that hold nothing yet."""
    store32(data, end - 4, byte_swap(group ^ inverted) >> 32)
    return end - 4


@inline
def _store_decimals(data: Bytes, at: int, group: int, digits: int, inverted: int) -> None:
    if digits:
        store32(data, at, byte_swap((group ^ inverted) << 64 - 8 * int(_DIGIT_BYTES[digits])))


@inline
def _end_decimal(data: Bytes, to: int, point: int, precision: int, scale: int) -> int:
    store16(data, to, scale << 8 | precision)
    store8(data, to + 2, load8(data, to + 2) ^ 0x80)
    return point + int(_DIGIT_BYTES[scale])


@kernel
def remove_locale(cells: Cells, to: int, decimal_mark: int) -> int:
    """Respell `1.234,5` as `1234.5`. Text with a mark out of place becomes empty, which no kernel takes."""
    for row in range(len(cells.spans)):
        if cells.kinds[row] == TEXT:
            at, end = bounds(cells.spans[row])
            stop = _copy_without_locale(cells.data, at, end, decimal_mark, to)
            cells.spans[row] = make_span(to, stop - to)
            to = stop
    return to


@subroutine
def _copy_without_locale(data: Bytes, at: int, end: int, decimal_mark: int, to: int) -> int:
    at, end = trim_spaces(data, at, end)
    other_mark = POINT + COMMA - decimal_mark
    sign = peek(data, at, end)
    whole = at + ((sign == MINUS) | (sign == PLUS))
    whole_end = skip_digits(data, whole, end)
    separator = peek(data, whole_end, end)
    is_separator = (separator == other_mark) | (separator == SPACE) | (separator == _APOSTROPHE)
    if is_separator and 0 < whole_end - whole <= 3 and load8(data, whole) != ZERO:
        while (
            peek(data, whole_end, end) == separator and skip_digits(data, whole_end + 1, end) == whole_end + 4
        ):
            whole_end += 4
    out = to
    for place in range(at, end):
        byte = load8(data, place)
        if whole <= place < whole_end and byte == separator:
            continue
        if byte == other_mark:
            return to
        store8(data, out, POINT if byte == decimal_mark else byte)
        out += 1
    return out

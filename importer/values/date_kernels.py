"""Text to dates and times."""

from typing import NamedTuple

from importer.kernels.calendar import DAYS_TO_1970, from_days_since_year_0
from importer.kernels.jit import Bytes, ConstWords, Words, inline, kernel, subroutine
from importer.kernels.raw import load8, load16, load64, store8, wrapping_add
from importer.kernels.spans import NULL, TEXT, bounds, copy_padded, make_span, peek
from importer.values.cells import (
    MINUS,
    POINT,
    POWERS_OF_TEN,
    RARE,
    SLASH,
    SPACE,
    TIME_DROPPED,
    Cells,
    begin_cast,
    read_eight,
    skip_digits,
    trim_spaces,
)
from importer.values.clocks import (
    MAX_TIME_S,
    MAX_TIMESTAMP_S,
    MICROSECONDS,
    days_in_month,
    from_clock,
    full_year,
    pack,
    to_clock,
)
from importer.values.date_tokens import (
    NO_OFFSET,
    read_offset,
    read_pair,
    read_part,
    read_time,
    write_date,
    write_time,
)
from importer.values.zones import DAY_S, UNSURE

MAX_SPELT_BYTES = len("2024-12-31 23:59:59.999999")
UNSTATED, YMD, DMY, MDY = range(4)

_FIRST_DAY, _LAST_DAY = to_clock(1000, 1, 1, 0) // DAY_S, to_clock(9999, 12, 31, 0) // DAY_S
_LETTER_T, _LETTER_Z = b"TZ"
_DATE_SHAPE, _TIME_SHAPE = (int.from_bytes(text, "little") for text in (b"0000-00-", b"00:00:00"))


class DateRules(NamedTuple):
    has_time: bool
    is_timestamp: bool
    scale: int
    order: int
    takes_zero: bool
    guarded: bool  # Takes AM, PM, UTC and outer spaces.
    is_utc: bool  # The import's zone is, so a Z changes nothing.


@kernel
def take_days(days: ConstWords, cells: Cells) -> bool:
    """Whether all lie in years of four digits."""
    fit, kinds, words = True, cells.kinds, cells.words
    for row in range(len(days)):  # With no branch and in 32 bits, so that it runs on vectors.
        fit &= (kinds[row] == NULL) | (days[row] >= _FIRST_DAY) & (days[row] <= _LAST_DAY)
        year, month, day = from_days_since_year_0(wrapping_add(days[row], DAYS_TO_1970) & 2**22 - 1)
        words[row] = pack(year, month, day, 0, 0)
    return fit


@kernel
def cast_dates(cells: Cells, to: int, rules: DateRules, starts: Words, offsets: Words) -> tuple[int, int]:
    """`starts` and `offsets` are the zone's table."""
    data, given, marks = begin_cast(cells)
    for row in given:
        if cells.kinds[row] != TEXT:
            mark = RARE
        else:
            at, end = bounds(cells.spans[row])
            stop = end - (rules.is_utc and end - at > 19 and load8(data, end - 1) == _LETTER_Z)
            mark, year, month, day, time_s, microsecond = _read_standard(data, at, stop, rules)
            if not mark and stop - at > 10 and (stop < end or load8(data, at + 10) == _LETTER_T):
                mark = 0 if year else RARE
                if year:
                    copy_padded(data, to, data, at, stop - at)
                    store8(data, to + 10, SPACE)
                    cells.spans[row], to = make_span(to, stop - at), to + stop - at
            elif mark:
                mark, year, month, day, time_s, microsecond = _read_other(
                    data, at, end, rules, starts, offsets
                )
                if mark != RARE:
                    stop = write_date(data, to, year, month, day)
                    if rules.has_time:
                        store8(data, stop, SPACE)
                        stop = write_time(data, stop + 1, time_s, microsecond, rules.scale)
                    cells.spans[row], to = make_span(to, stop - to), stop
            if not _is_date(year, month, day):
                mark = mark if rules.takes_zero and not year | month | day | time_s | microsecond else RARE
            elif rules.is_timestamp:
                clock = to_clock(year, month, day, time_s)
                instant = _to_instant(clock, starts, offsets)
                mark = mark if 0 < instant <= MAX_TIMESTAMP_S else RARE
                time_s += instant - clock
                if not 0 <= time_s < DAY_S:
                    year, month, day, time_s = from_clock(instant)
            cells.words[row] = pack(year, month, day, time_s, microsecond)
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@kernel
def cast_times(cells: Cells, to: int, scale: int, guarded: bool) -> tuple[int, int]:
    data, given, marks = begin_cast(cells)
    for row in given:
        if cells.kinds[row] != TEXT:
            mark = RARE
        else:
            at, end = bounds(cells.spans[row])
            at, end = trim_spaces(data, at, end)
            negative = peek(data, at, end) == MINUS
            mark, at, time_s, microsecond, _ = read_time(
                data, at + negative, end, scale, guarded and not negative
            )
            total = time_s * MICROSECONDS + microsecond
            if mark == RARE or at != end or total > MAX_TIME_S * MICROSECONDS:
                mark = RARE
            else:
                store8(data, to, MINUS)
                stop = write_time(
                    data, to + (negative and total > 0), total // MICROSECONDS, total % MICROSECONDS, scale
                )
                cells.spans[row], to = make_span(to, stop - to), stop
                cells.words[row] = -1000 * total if negative else 1000 * total
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@inline
def _is_date(year: int, month: int, day: int) -> bool:
    return (
        0 < year <= 9999 and 0 < month <= 12 and day > 0 and (day <= 28 or day <= days_in_month(year, month))
    )


@inline
def _read_standard(data: Bytes, at: int, end: int, rules: DateRules) -> tuple[int, int, int, int, int, int]:
    """Read `2024-12-31[ 23:59:59[.999]]`, with a space or a T. Anything else is marked."""
    if end - at != 10 and (end - at < 19 or not rules.has_time):
        return RARE, 0, 0, 0, 0, 0
    # After the XOR, a digit is its value and a separator is 0. Adding 0x76 leaves only 0..9 below 0x80.
    date, days = load64(data, at) ^ _DATE_SHAPE, load16(data, at + 8) ^ 0x3030
    wrong = (date | wrapping_add(date, 0x7F76767F76767676) | days | days + 0x7676) & ~0x7F7F7F7F7F7F7F7F
    year, month, day = read_pair(date) * 100 + read_pair(date >> 16), read_pair(date >> 40), read_pair(days)
    time_s = microsecond = 0
    if end - at > 10:
        time = load64(data, at + 11) ^ _TIME_SHAPE
        wrong |= (time | wrapping_add(time, 0x767A7F767A7F7676)) & ~0x7F7F7F7F7F7F7F7F
        time_s = read_pair(time) * 3600 + read_pair(time >> 24) * 60 + read_pair(time >> 48)
        wrong |= (load8(data, at + 10) not in (SPACE, _LETTER_T)) | (time_s >= DAY_S)
        if end - at > 19:
            count = end - at - 20
            if (
                load8(data, at + 19) != POINT
                or not 0 < count <= rules.scale
                or skip_digits(data, at + 20, end) != end
            ):
                return RARE, 0, 0, 0, 0, 0
            microsecond = read_eight(data, at + 20, count) * int(POWERS_OF_TEN[6 - count])
    return RARE if wrong else 0, year, month, day, time_s, microsecond


@subroutine
def _read_other(
    data: Bytes, at: int, end: int, rules: DateRules, starts: Words, offsets: Words
) -> tuple[int, int, int, int, int, int]:
    if rules.guarded:
        at, end = trim_spaces(data, at, end)
    at, year, month, day = _read_date(data, at, end, rules.order)
    if not _is_date(year, month, day):
        return RARE, 0, 0, 0, 0, 0
    if at == end:
        return 0, year, month, day, 0, 0
    if load8(data, at) != SPACE and load8(data, at) != _LETTER_T:
        return RARE, 0, 0, 0, 0, 0
    mark, at, time_s, microsecond, has_seconds = read_time(data, at + 1, end, rules.scale, rules.guarded)
    offset_s = read_offset(data, at, end, rules.guarded) if has_seconds else NO_OFFSET
    if mark == RARE or time_s >= DAY_S or (at != end and offset_s == NO_OFFSET):
        return RARE, 0, 0, 0, 0, 0
    if microsecond == MICROSECONDS or at != end:
        clock = to_clock(year, month, day, time_s)
        if microsecond == MICROSECONDS:
            if _to_instant(clock, starts, offsets) < -UNSURE // 2:
                return RARE, 0, 0, 0, 0, 0
            clock, microsecond = clock + 1, 0
        if at != end:  # An UNSURE offset gives a year past 9999.
            clock += _offset_at(clock - offset_s, starts, offsets) - offset_s
        year, month, day, time_s = from_clock(clock)
    if not rules.has_time and (time_s or mark):
        mark, time_s = TIME_DROPPED, 0
    return mark, year, month, day, time_s, microsecond


@inline
def _read_date(data: Bytes, at: int, end: int, order: int) -> tuple[int, int, int, int]:
    """The date's end, year, month and day. A year of 0 stands for text that is left to Python."""
    first_end, first = read_part(data, at, end)
    if first_end - at == 8 and first_end == end:
        return end, first // 10_000, first // 100 % 100, first % 100
    separator = peek(data, first_end, end)
    second_end, second = read_part(data, first_end + 1, end)
    stop, third = read_part(data, second_end + 1, end)
    if not MINUS <= separator <= SLASH or peek(data, second_end, end) != separator or min(first, third) < 0:
        return end, 0, 0, 0
    if second_end - first_end > 3:
        return end, 0, 0, 0
    first_digits, third_digits = first_end - at, stop - second_end - 1
    if third_digits <= 2 and (first_digits == 4 or (first_digits == 2 and order == YMD)):
        return stop, first if first_digits == 4 else full_year(first), second, third
    if first_digits > 2 or order < DMY or (third_digits != 2 and third_digits != 4):
        return end, 0, 0, 0
    year = third if third_digits == 4 else full_year(third)
    return (stop, year, second, first) if order == DMY else (stop, year, first, second)


@inline
def _offset_at(instant: int, starts: Words, offsets: Words) -> int:
    first, count = 0, len(starts)
    while count > 1:
        half = count >> 1
        first += half if starts[first + half] <= instant else 0
        count -= half
    return int(offsets[first])


@subroutine
def _to_instant(clock: int, starts: Words, offsets: Words) -> int:
    """Near -UNSURE if the table cannot tell."""
    guess = _offset_at(clock, starts, offsets)
    offset_s = _offset_at(clock - guess, starts, offsets)
    if offset_s != guess and _offset_at(clock - offset_s, starts, offsets) != offset_s:
        return -UNSURE
    return clock - offset_s

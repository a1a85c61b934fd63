"""The calendar and the clock, for kernels and Python alike. A clock reading is in seconds from 1970."""

from importer.kernels.calendar import DAYS_TO_1970, from_days
from importer.kernels.jit import inline
from importer.values.zones import DAY_S

MICROSECONDS = 1_000_000
MAX_TIMESTAMP_S = 2**31 - 1
MAX_TIME_S = 838 * 3600 + 59 * 60 + 59


@inline
def full_year(year: int) -> int:
    return year if year > 99 else year + (2000 if year < 70 else 1900)


@inline
def days_in_month(year: int, month: int) -> int:
    if month == 2:
        return 29 if year % 4 == 0 and (year % 100 != 0 or year % 400 == 0) else 28
    return 30 + ((month + (month >> 3)) & 1)


@inline
def to_clock(year: int, month: int, day: int, time_s: int) -> int:
    year -= month <= 2
    day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return (year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - DAYS_TO_1970) * DAY_S + time_s


@inline
def from_clock(clock: int) -> tuple[int, int, int, int]:
    """The year, the month, the day and the seconds since midnight."""
    year, month, day = from_days(clock // DAY_S)
    return year, month, day, clock % DAY_S


@inline
def pack(year: int, month: int, day: int, time_s: int, microsecond: int) -> int:
    """TiDB's stored form: | year * 13 + month | day: 5 bits | hour: 5 | minute: 6 | second: 6 | 24 bits |"""
    time = time_s // 3600 << 12 | time_s // 60 % 60 << 6 | time_s % 60
    return (year * 13 + month) << 46 | day << 41 | time << 24 | microsecond

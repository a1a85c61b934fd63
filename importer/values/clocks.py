"""The calendar and the clock, for kernels and Python alike. A clock reading is in seconds from 1970."""

from importer.kernels.jit import inline
from importer.values.zones import DAY_S

MICROSECONDS = 1_000_000
MAX_TIMESTAMP_S = 2**31 - 1
MAX_TIME_S = 838 * 3600 + 59 * 60 + 59

# Counting years from March puts the leap day last, and the calendar repeats every era of 400 years.
_ERA_DAYS = 146_097
_DAYS_TO_1970 = 719_468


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
    return (year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - _DAYS_TO_1970) * DAY_S + time_s


@inline
def from_clock(clock: int) -> tuple[int, int, int, int]:
    """The year, the month, the day and the seconds since midnight."""
    days = clock // DAY_S + _DAYS_TO_1970
    day_of_era = days % _ERA_DAYS
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // (_ERA_DAYS - 1)) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    months_from_march = (5 * day_of_year + 2) // 153
    month, day = (months_from_march + 2) % 12 + 1, day_of_year - (153 * months_from_march + 2) // 5 + 1
    return days // _ERA_DAYS * 400 + year + (month <= 2), month, day, clock % DAY_S


@inline
def pack(year: int, month: int, day: int, time_s: int, microsecond: int) -> int:
    """TiDB's stored form: | year * 13 + month | day: 5 bits | hour: 5 | minute: 6 | second: 6 | 24 bits |"""
    time = time_s // 3600 << 12 | time_s // 60 % 60 << 6 | time_s % 60
    return (year * 13 + month) << 46 | day << 41 | time << 24 | microsecond

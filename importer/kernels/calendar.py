"""From a count of days to a date, for kernels and Python alike."""

from importer.kernels.jit import inline

# Counting years from March puts the leap day last, and the calendar repeats every era of 400 years.
DAYS_TO_1970 = 719_468  # Since 0000-03-01.
_ERA_DAYS = 146_097
_ERAS_BEFORE_YEAR_0 = 2**30  # Enough to make the day of any 64-bit count of seconds positive.
_POSITIVE = 2**62 - 1  # A mask that tells the compiler so, which makes its divisions cheap.


@inline
def from_days(days: int) -> tuple[int, int, int]:
    """The year, the month and the day. Day 0 is 1970-01-01."""
    year, month, day = from_days_since_year_0(days + DAYS_TO_1970 + _ERAS_BEFORE_YEAR_0 * _ERA_DAYS)
    return year - 400 * _ERAS_BEFORE_YEAR_0, month, day


@inline
def from_days_since_year_0(days: int) -> tuple[int, int, int]:
    """By Neri and Schneider's method."""
    quarters = (4 * days + 3) & _POSITIVE
    century, quarters = quarters // _ERA_DAYS, quarters % _ERA_DAYS | 3
    month_and_day = 2141 * (quarters % 1461 >> 2) + 197_913
    year = quarters // 1461 + 100 * century
    month, day = month_and_day >> 16, (month_and_day & 0xFFFF) // 2141 + 1
    return year + (month > 12), month - 12 * (month > 12), day

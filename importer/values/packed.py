"""Reads the words in which TiDB stores dates and times. `clocks.pack` has the layout."""

from typing import TypeVar

from importer.kernels.jit import Words
from importer.values.clocks import MICROSECONDS
from importer.values.dates import spell_time

Packed = TypeVar("Packed", int, Words)


def unpack_date(word: Packed) -> tuple[Packed, Packed, Packed, Packed]:
    """The year, the month, the day and the seconds since midnight."""
    months = word >> 46
    time_s = (word >> 36 & 31) * 3600 + (word >> 30 & 63) * 60 + (word >> 24 & 63)
    return months // 13, months % 13, word >> 41 & 31, time_s


def unpack_microsecond(word: int) -> int:
    return word & 0xFFFFFF


def spell_clock(time_s: int, microsecond: int, scale: int) -> str:
    """With exactly `scale` decimals."""
    return spell_time(time_s, 0) + (f".{microsecond:06}"[: scale + 1] if scale else "")


def spell_duration(nanoseconds: int, scale: int) -> str:
    sign = "-" if nanoseconds < 0 else ""
    return sign + spell_clock(*divmod(abs(nanoseconds) // 1000, MICROSECONDS), scale)

"""What decides how text becomes a value, besides the column's type."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from importer.target.sql_mode import is_strict, modes_in


@dataclass(frozen=True)
class CastRules:
    time_zone: str  # "+05:30" or an IANA name.
    strict: bool
    no_zero_date: bool
    no_zero_in_date: bool
    allow_invalid_dates: bool
    localized: bool  # A person's locale may have spelt the numbers and dates.
    date_order: str | None  # YMD, DMY or MDY
    decimal_mark: str | None
    # Our own rules against silent misreadings. Without them the cast is exactly TiDB's.
    guarded: bool = True

    @classmethod
    @lru_cache(64)  # Every batch asks.
    def of(
        cls,
        sql_mode: str,
        time_zone: str,
        date_order: str | None = None,
        decimal_mark: str | None = None,
        localized: bool = False,
        *,
        guarded: bool = True,
    ) -> Self:
        """Dumps and typed files spell values in one way, so the locale's settings do not apply to them."""
        modes = modes_in(sql_mode)
        localized = localized and guarded
        return cls(
            time_zone=time_zone,
            strict=is_strict(sql_mode),
            no_zero_date="NO_ZERO_DATE" in modes,
            no_zero_in_date="NO_ZERO_IN_DATE" in modes,
            allow_invalid_dates="ALLOW_INVALID_DATES" in modes,
            localized=localized,
            date_order=date_order.upper() if localized and date_order else None,
            decimal_mark=decimal_mark if localized else None,
            guarded=guarded,
        )

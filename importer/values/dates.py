"""DATE, DATETIME and TIMESTAMP."""

from functools import cached_property
from typing import NamedTuple

from importer.formats.batch import Numbers
from importer.kernels.jit import Words
from importer.kernels.spans import TEXT
from importer.target.table import Family
from importer.values.cast import INVALID, OUT_OF_RANGE, Cast, Fault, Value, bare_integer, trimmed
from importer.values.cells import ROUNDED, TIME_DROPPED, Cells
from importer.values.clocks import MAX_TIMESTAMP_S, MICROSECONDS, days_in_month, from_clock, pack, to_clock
from importer.values.date_kernels import (
    DMY,
    MAX_SPELT_BYTES,
    MDY,
    UNSTATED,
    YMD,
    DateRules,
    cast_dates,
    take_days,
)
from importer.values.moments import Moment, read_moment, round_fraction, spell_number
from importer.values.spellings import SUFFIX, is_read_in_full, respell_date
from importer.values.zones import DAY_S, find_zone

_ORDERS = {None: UNSTATED, "YMD": YMD, "DMY": DMY, "MDY": MDY}

_ZEROED = "replaced by the zero date"
_ZERO_DATE = Fault(
    "is the zero date, which the SQL mode refuses", _ZEROED, "Remove NO_ZERO_DATE from tidb.sql-mode."
)
_ZERO_PART = Fault(
    "has a zero month or day, which the SQL mode refuses",
    _ZEROED,
    "Remove NO_ZERO_IN_DATE from tidb.sql-mode.",
)
_OUTSIDE_TIMESTAMP = OUT_OF_RANGE._replace(
    fix="TIMESTAMP holds 1970 to January 2038. DATETIME holds any year."
)
_SKIPPED = Fault(
    "is a time that the import's time zone skips for daylight saving",
    "moved to the end of a skipped hour",
    "Set tidb.session-vars.time_zone to the zone that the data was written in.",
)
# A server reads a TIMESTAMP by the clock of the import's zone, and then picks one of the two instants.
_REPEATED = Fault(
    "falls in an hour that the import's time zone repeats, so it could be stored as the other occurrence",
    "in an hour that the time zone repeats, and may be stored as its other occurrence",
    "Set tidb.session-vars.time_zone = '+00:00'. Times without an offset are then read as UTC, so give "
    "one to any that are local.",
)


class LocalTime(NamedTuple):
    """A reading of the calendar and the clock in the import's zone."""

    year: int
    month: int
    day: int
    time_s: int
    microsecond: int = 0

    @property
    def clock(self) -> int:
        return to_clock(self.year, self.month, self.day, self.time_s)

    @property
    def exists(self) -> bool:
        return 0 < self.month <= 12 and 0 < self.day <= days_in_month(self.year, self.month)


_ZERO = LocalTime(0, 0, 0, 0)


def spell_time(time_s: int, microsecond: int) -> str:
    fraction = f".{microsecond:06}".rstrip("0") if microsecond else ""
    return f"{time_s // 3600:02}:{time_s // 60 % 60:02}:{time_s % 60:02}{fraction}"


class DateCast(Cast):
    @cached_property
    def _kernel_arguments(self) -> tuple[DateRules, Words, Words]:
        rules = DateRules(
            has_time=self.type.family != Family.DATE,
            is_timestamp=self.type.family == Family.TIMESTAMP,
            scale=self.type.scale,
            order=_ORDERS[self.rules.date_order],
            takes_zero=not self.rules.no_zero_date,
            guarded=self.rules.guarded,
            is_utc=self.rules.time_zone in ("+00:00", "UTC", "Etc/UTC"),
        )
        return rules, *find_zone(self.rules.time_zone).table

    def room_bytes(self, cells: Cells) -> int:
        return len(cells.spans) * MAX_SPELT_BYTES

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_dates(cells, to, *self._kernel_arguments)

    def take(self, numbers: Numbers, cells: Cells, to: int) -> int | None:
        has_no_zone = self.type.family != Family.TIMESTAMP
        return to if numbers.scale is None and has_no_zone and take_days(numbers.values, cells) else None

    def zero(self) -> Value:
        return self._value(_ZERO, _ZERO)

    def read(self, text: bytes, kind: int) -> Value:
        spelling: str | Fault = text.decode(errors="replace")
        if (number := bare_integer(text, kind)) is not None:
            spelling = spell_number(number)
        elif self.rules.guarded:
            spelling = respell_date(trimmed(text), self.rules)
        if isinstance(spelling, Fault):
            return self._refused(spelling)
        if not (moment := read_moment(spelling)) or not (local := self.localize(moment)):
            return self._refused(INVALID)
        value = self._fit_timestamp(local) if self.type.family == Family.TIMESTAMP else self._fit(local)
        if self.rules.guarded and not value.fault and not is_read_in_full(spelling):
            return value._replace(fault=SUFFIX)
        if self.rules.guarded and not value.fault and self._may_change_instant(moment, local):
            return value._replace(fault=_REPEATED)
        return value._replace(adjusted=self._adjustment(moment, local))

    def localize(self, moment: Moment) -> LocalTime | None:
        """Round the fraction, and move from the stated offset to the import's zone."""
        if moment.hour > 23 or moment.minute > 59 or moment.second > 59:
            return None
        zone, offset_s = find_zone(self.rules.time_zone), moment.offset_s
        microsecond, _ = round_fraction(moment.fraction, self.type.scale)
        time_s = moment.hour * 3600 + moment.minute * 60 + moment.second
        local = LocalTime(moment.year, moment.month, moment.day, time_s, microsecond)
        if microsecond < MICROSECONDS and offset_s is None:
            return local
        if not local.exists:
            return None
        clock = local.clock
        if microsecond == MICROSECONDS and offset_s is not None and self.rules.guarded:
            clock += 1
        elif microsecond == MICROSECONDS:  # TiDB adds the carry in the import's zone, whatever the type.
            if (instant := zone.instant(clock)) is None:
                return None
            clock = instant + 1 + zone.offset_s(instant + 1)
        if offset_s is not None:
            clock += zone.offset_s(clock - offset_s) - offset_s
        return LocalTime(*from_clock(clock), microsecond % MICROSECONDS)

    def _fit(self, local: LocalTime) -> Value:
        if self.type.family == Family.DATE:
            local = local._replace(time_s=0)
        is_lenient = self.rules.allow_invalid_dates or not local.month
        last_day = 31 if is_lenient else days_in_month(local.year, local.month)
        if not 0 <= local.year <= 9999 or local.month > 12 or local.day > last_day:
            return self._refused(INVALID)
        if local == _ZERO:
            return self._refused(_ZERO_DATE) if self.rules.no_zero_date and self.rules.strict else self.zero()
        if self.rules.no_zero_in_date and not (local.month and local.day):
            return self._refused(_ZERO_PART)
        return self._value(local, local)

    def _fit_timestamp(self, local: LocalTime) -> Value:
        if not local.exists:
            return self._fit(local) if local == _ZERO else self._refused(INVALID)
        zone, fault = find_zone(self.rules.time_zone), None
        if (instant := zone.instant(local.clock)) is None:
            instant, fault = zone.next_change(local.clock - DAY_S, 2 * DAY_S), _SKIPPED
            local = LocalTime(*from_clock(instant + zone.offset_s(instant)))
        if not 0 < instant <= MAX_TIMESTAMP_S:
            return self._refused(_OUTSIDE_TIMESTAMP)
        return self._value(local, LocalTime(*from_clock(instant), local.microsecond))._replace(fault=fault)

    def _adjustment(self, moment: Moment, local: LocalTime) -> str:
        _, is_rounded = round_fraction(moment.fraction, self.type.scale)
        if self.type.family == Family.DATE:
            return self.reason(TIME_DROPPED) if local.time_s or is_rounded else ""
        return self.reason(ROUNDED) if is_rounded else ""

    def _may_change_instant(self, moment: Moment, local: LocalTime) -> bool:
        is_instant = self.type.family == Family.TIMESTAMP and moment.offset_s is not None
        return is_instant and find_zone(self.rules.time_zone).is_repeated(local.clock)

    def _value(self, local: LocalTime, stored: LocalTime) -> Value:
        text = f"{local.year:04}-{local.month:02}-{local.day:02}"
        if self.type.family != Family.DATE:
            text += " " + spell_time(local.time_s, local.microsecond)
        return Value(text.encode(), TEXT, pack(*stored))

    def _refused(self, fault: Fault) -> Value:
        if fault == INVALID and self.rules.date_order:
            fault = fault._replace(fix="Correct the value, or check mydumper.csv.date-order.")
        return self.zero()._replace(fault=fault)

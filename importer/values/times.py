"""TIME."""

import re
from dataclasses import replace
from functools import cached_property

from importer.kernels.spans import TEXT
from importer.target.table import ColumnType, Family
from importer.values.cast import INVALID, OUT_OF_RANGE, Cast, Value, bare_integer, trimmed
from importer.values.cells import ROUNDED, Cells
from importer.values.clocks import MAX_TIME_S, MICROSECONDS
from importer.values.date_kernels import MAX_SPELT_BYTES, cast_times
from importer.values.dates import DateCast, spell_time
from importer.values.moments import PUNCTUATION, round_fraction
from importer.values.spellings import MAX_DATE_CHARACTERS, to_24_hours

_TIME = re.compile(
    r"(?P<sign>-?)\s*+(?P<body>"
    r"(?:(?:(?P<day>\d{1,18}+)\s++|(?=\d++\s*+:))(?P<hour>\d{1,18}+)"
    r"(?:\s*+:\s*+(?P<minute>\d{1,18}+)(?:\s*+:\s*+(?P<second>\d{1,18}+)|(?!\s*:))|(?!\s*:))"
    r"|(?P<digits>\d{1,18}+))(?!\d)\s*+(?:\.(?P<fraction>\d*+))?(?P<junk>.*))",
    re.ASCII | re.DOTALL,
)
_DATE_AND_TIME = re.compile(
    rf"(?:\d{{12}}|\d{{14}})(?!\d)|\d+[{PUNCTUATION}]\d+[{PUNCTUATION}]\d+[ T]", re.ASCII
)
_TIME_AND_MORE = re.compile(r"\d\d?:")
_MAX_LENGTH_WITH_JUNK = 11
# Zero, as no readable time is spelt once it is cast. TiDB's KEY partitioning tells the two apart.
UNREADABLE_TIME = b"0 00:00:00"


class TimeCast(Cast):
    def room_bytes(self, cells: Cells) -> int:
        return len(cells.spans) * MAX_SPELT_BYTES

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_times(cells, to, self.type.scale, self.rules.guarded)

    def zero(self) -> Value:
        return _value(0)

    def read(self, text: bytes, kind: int) -> Value:
        number = bare_integer(text, kind)
        spelling = trimmed(text) if number is None else str(number)
        if self.rules.guarded and len(spelling) <= MAX_DATE_CHARACTERS:
            spelling = to_24_hours(spelling)
        value = self._read_time(spelling)
        if value.fault and _DATE_AND_TIME.match(spelling):
            if self.rules.guarded and _TIME_AND_MORE.match(spelling):  # TiDB would take 10:11:12 for a date.
                return value
            return self._read_date_and_time(text)
        return value

    def _read_time(self, spelling: str) -> Value:
        match = _TIME.fullmatch(spelling)
        if not match or (match["junk"] and len(match["body"].encode()) > _MAX_LENGTH_WITH_JUNK):
            return Value(UNREADABLE_TIME, TEXT, 0, fault=INVALID)
        day, hour, minute, second = (
            int(part or 0) for part in match.group("day", "hour", "minute", "second")
        )
        if digits := int(match["digits"] or 0):
            hour, minute, second = digits // 10_000, digits // 100 % 100, digits % 100
        if minute > 59 or second > 59:
            return Value(UNREADABLE_TIME, TEXT, 0, fault=INVALID)
        microsecond, is_rounded = round_fraction(match["fraction"] or "", self.type.scale)
        total = ((day * 24 + hour) * 3600 + minute * 60 + second) * MICROSECONDS + microsecond
        held = min(total, MAX_TIME_S * MICROSECONDS)
        return _value(-held if match["sign"] else held)._replace(
            adjusted=self.reason(ROUNDED) if is_rounded else "",
            fault=OUT_OF_RANGE if held < total else INVALID if match["junk"] else None,
        )

    @cached_property
    def _as_datetime(self) -> DateCast:
        rules = replace(self.rules, no_zero_date=False)
        return DateCast(ColumnType(Family.DATETIME, scale=6), rules, self.sort_key, self.stored_forms)

    def _read_date_and_time(self, text: bytes) -> Value:
        whole = self._as_datetime.read(text, TEXT)
        value = self._read_time(whole.text.decode().partition(" ")[2])
        return value._replace(adjusted="stored without their date", fault=whole.fault)


def _value(microseconds: int) -> Value:
    sign = "-" if microseconds < 0 else ""
    text = sign + spell_time(*divmod(abs(microseconds), MICROSECONDS))
    return Value(text.encode(), TEXT, 1000 * microseconds)

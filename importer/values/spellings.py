"""Dates and times as people write them, respelt so that TiDB's reading of them is the right one."""

import re

from importer.values.cast import Fault
from importer.values.clocks import full_year
from importer.values.moments import OFFSET, PUNCTUATION
from importer.values.rules import CastRules

MAX_DATE_CHARACTERS = 256

ORDER_UNSTATED = Fault(
    "does not show which part is the day, the month and the year",
    fix="Set mydumper.csv.date-order to 'dmy', 'mdy' or 'ymd'.",
)
_MAYBE_A_COUNT = Fault(
    "may be a count of days or seconds, which would be misread as a date",
    fix="Export it as 2024-12-31. If it starts with YYMMDD, set mydumper.csv.date-order to 'ymd'.",
)
SUFFIX = Fault(
    "ends in text that the server would ignore",
    "stored without the text at their end",
    "Remove that text, or state the zone as an offset such as +01:00.",
)

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS, 1) for size in (3, 4, None)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +)?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_YEAR, _GAP, _DATE_END = r"(?P<year>\d{4}|\d\d)", r"[-/., ]+", r"(?=\Z|[ T,])"
_SPELT_DATES = tuple(
    re.compile(_WEEKDAY + _GAP.join(parts) + _DATE_END, re.ASCII | re.IGNORECASE)
    for parts in ((_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR), (_YEAR, _MONTH, _DAY))
)
_SHORT_FIRST_PART = re.compile(rf"(\d\d?)[{PUNCTUATION} ]+(\d\d?)[{PUNCTUATION} ]+(\d+)", re.ASCII)
_BARE_DIGITS = re.compile(r"(\d\d)(\d\d)(\d\d|(?:1[3-9]|[2-9]\d)\d\d)(?![\d.])", re.ASCII)
_SHORT_DIGITS = re.compile(r"(?:\d{5,7}|\d{9,12})(?!\d)", re.ASCII)

_HALF_DAY = re.compile(
    r"(?<![^ T])(\d+)((?::\d+){0,2}(?:\.\d+)?)[ \xa0\u202f]?([ap])\.?m(?![a-y])\.?", re.ASCII | re.IGNORECASE
)
_REPAIRS = tuple(
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (r"^(\d{8})[T ](\d{6})", r"\1\2"),
        (r"^(\d{4})(\d\d)(\d\d)[T ](?=\d\d?:)", r"\1-\2-\3 "),
        (r"(:\d\d:\d\d),(?=\d)", r"\1."),
        (r"(?<=\d)(?: ?\+00:?00)? ?(?i:UTC|GMT|Z)\Z", "Z"),
        (rf"([ T]\d+:\d+)(?= ?(?:{OFFSET})\Z)", r"\1:00"),
    )
)
_MARK = rf"(?:(?!\+)[{PUNCTUATION}])"
_AFTER_SECONDS = rf"(?:\.\d*)?(?: ?(?:{OFFSET}))?"
_READ_IN_FULL = re.compile(
    rf"\d+{_MARK}+\d+{_MARK}+\d+(?:(?:{_MARK}|[T\s])+\d+(?:{_MARK}+\d+(?:{_MARK}+\d+{_AFTER_SECONDS})?)?)?"
    rf"|\d{{11,14}}{_AFTER_SECONDS}|\d+|(?:\d{{5,6}}|\d{{8}})\.\d{{1,6}}|\d{{9,10}}\.\d\d?",
    re.ASCII,
)


def respell_date(text: str, rules: CastRules) -> str | Fault:
    """Empty for text that is no date."""
    if len(text) > MAX_DATE_CHARACTERS:
        return ""
    respelt = _with_month_number(text, rules.date_order)
    if respelt is None:
        respelt = _in_standard_order(text, rules.date_order) if rules.localized else text
    if isinstance(respelt, Fault):
        return respelt
    respelt = to_24_hours(respelt)
    for pattern, replacement in _REPAIRS:
        respelt = pattern.sub(replacement, respelt)
    return respelt


def is_read_in_full(text: str) -> bool:
    return bool(_READ_IN_FULL.fullmatch(text))


def to_24_hours(text: str) -> str:
    if not (match := _HALF_DAY.search(text)) or not 0 < int(match[1]) <= 12:
        return text
    hour = int(match[1]) % 12 + (12 if match[3] in "pP" else 0)
    return f"{text[: match.start()]}{hour:02}{match[2] or ':00'}{text[match.end() :]}"


def _with_month_number(text: str, order: str | None) -> str | Fault | None:
    readings = [
        match
        for pattern in _SPELT_DATES
        if (match := pattern.match(text)) and match["month"].lower() in _MONTH_NUMBERS
    ]
    if not readings:
        return None
    if len(readings) > 1 and not order:  # 05-Jan-24
        return ORDER_UNSTATED
    match = readings[-1 if order == "YMD" else 0]
    month = _MONTH_NUMBERS[match["month"].lower()]
    return _joined(match["year"], month, match["day"], text[match.end() :])


def _in_standard_order(text: str, order: str | None) -> str | Fault:
    match = _SHORT_FIRST_PART.match(text) or _BARE_DIGITS.match(text)
    if not match:
        return _MAYBE_A_COUNT if order != "YMD" and _SHORT_DIGITS.match(text) else text
    if not any(map(int, match.groups())):
        return "0000-00-00" + text[match.end() :]
    if not order:
        return ORDER_UNSTATED
    year, month, day = (match[order.index(letter) + 1] for letter in "YMD")
    return _joined(year, int(month), day, text[match.end() :]) if len(year) in (2, 4) else ""


def _joined(year: str, month: int, day: str, rest: str) -> str:
    return f"{full_year(int(year)) if len(year) == 2 else year}-{month}-{day}{rest.removeprefix(',')}"

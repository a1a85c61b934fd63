"""How TiDB takes the text of a date and time apart. Its quirks are kept, since they decide what is stored."""

import re
from string import punctuation
from typing import NamedTuple

from importer.values.clocks import full_year

OFFSET = r"Z|([+-])([0-9]{2})(?:(:?)([0-9]{2}))?"
PUNCTUATION = re.escape(punctuation)
MAX_OFFSET_S = 14 * 3600
MAX_PART_DIGITS = 18

_FINAL_OFFSET = re.compile(rf"(?<=.)(?:{OFFSET})\Z", re.DOTALL)
_DIGITS = re.compile("[0-9]*")
# What may follow each of the parts: the year, the month, the day and so on.
_MARKS = re.compile(f"[{PUNCTUATION}]+")
_SEPARATORS = (
    _MARKS,
    _MARKS,
    re.compile(rf"[{PUNCTUATION}T\s]+", re.ASCII),
    _MARKS,
    _MARKS,
    re.compile("[^0-9]+"),
)
_BEFORE_FRACTION = "".join(set(punctuation) - set("+-"))
# A bare integer in one of these ranges, plus the century, times the factor, is YYYYMMDDhhmmss.
_NUMBER_SHAPES = (
    (range(1), 0, 1),
    (range(101, 69_1231 + 1), 2000_0000, 10**6),
    (range(70_0101, 99_1231 + 1), 1900_0000, 10**6),
    (range(99_1232, 9999_1231 + 1), 0, 10**6),
    (range(101_000000, 69_1231_235959 + 1), 2000_0000_000000, 1),
    (range(70_0101_000000, 99_1231_235959 + 1), 1900_0000_000000, 1),
    (range(99_1231_235960, 10**14), 0, 1),
)


class Moment(NamedTuple):
    """The parts as they were written, which may name no real day."""

    year: int
    month: int
    day: int
    hour: int = 0
    minute: int = 0
    second: int = 0
    fraction: str = ""
    offset_s: int | None = None


def spell_number(number: int) -> str:
    """The text that means what a bare integer does; empty if it means nothing."""
    shapes = (
        f"{(number + century) * factor:014}" for fit, century, factor in _NUMBER_SHAPES if number in fit
    )
    return next(shapes, "")


def read_moment(text: str) -> Moment | None:
    if offset := _FINAL_OFFSET.search(text):
        text = text[: offset.start()].rstrip(punctuation)
    text, fraction = _split_fraction(text)
    parts = _split_parts(text.strip())
    # What looks like a fraction or an offset is only another part until the seconds have been seen.
    if fraction and not _is_complete(parts):
        parts, fraction = [*parts, fraction], ""
    if offset and offset[1] and offset[3] != "" and not _is_complete(parts):
        parts, offset = [*parts, *filter(None, offset.group(2, 4))], None
    if not parts or not all(map(_is_number, parts[:6])):
        return None
    has_seconds = len(parts[0]) > 10 if len(parts) == 1 else len(parts) >= 6
    numbers = _split_digits(parts[0], fraction) if len(parts) == 1 else [int(part) for part in parts[:6]]
    if len(numbers) < 3 or (offset and not has_seconds):
        return None
    if len(parts[0]) <= 2 and (any(numbers) or fraction):
        numbers[0] = full_year(numbers[0])
    year, month, day, hour, minute, second = [*numbers, 0, 0, 0][:6]
    moment = Moment(year, month, day, hour, minute, second, fraction if has_seconds else "")
    return _with_offset(moment, offset) if offset else moment


def _is_number(part: str) -> bool:
    return part.isascii() and part.isdigit() and len(part) <= MAX_PART_DIGITS


def _is_complete(parts: list[str]) -> bool:
    return len(parts) > 5 or (len(parts) == 1 and len(parts[0]) > 4)


def _split_fraction(text: str) -> tuple[str, str]:
    offset = _FINAL_OFFSET.search(text)
    point = max(text.rfind(mark, 0, offset.start() if offset else None) for mark in _BEFORE_FRACTION)
    if point <= 0 or text[point] != ".":
        return text, ""
    return text[:point].rstrip(punctuation), text[point + 1 : _digits_end(text, point + 1)]


def _digits_end(text: str, at: int) -> int:
    return match.end() if (match := _DIGITS.match(text, at)) else at


def _split_parts(text: str) -> list[str]:
    """The last character always belongs to the last part, whatever it is."""
    parts: list[str] = []
    at = 0
    for separator in _SEPARATORS:
        end = _digits_end(text, at)
        if end >= len(text) - 1:
            break
        if end == 0 or not (match := separator.match(text, end)):
            return []
        parts.append(text[at:end])
        at = match.end()
    return [*parts, text[at:]]


def _split_digits(digits: str, fraction: str) -> list[int]:
    if len(digits) not in (*range(5, 13), 14):
        return []
    year_digits = 4 if len(digits) in (8, 14) else 2
    year = int(digits[:4]) if year_digits == 4 else full_year(int(digits[:2]))
    after_point = {5: fraction[:6], 6: fraction[:6], 8: fraction[:6], 9: fraction[:2], 10: fraction[:2]}
    pairs = re.findall("..?", digits[year_digits:]) + re.findall("..?", after_point.get(len(digits), ""))
    return [year, *map(int, pairs)]


def _with_offset(moment: Moment, offset: re.Match[str]) -> Moment | None:
    minutes = int(offset[4] or 0)
    size_s = int(offset[2] or 0) * 3600 + minutes * 60
    if minutes > 59 or size_s > MAX_OFFSET_S or (offset[1] == "-" and size_s == 0):
        return None
    return moment._replace(offset_s=-size_s if offset[1] == "-" else size_s)


def round_fraction(fraction: str, scale: int) -> tuple[int, bool]:
    """The microseconds, which may be a whole second, and whether digits were lost."""
    kept = (int(fraction[: scale + 1].ljust(scale + 1, "0")) + 5) // 10
    return kept * int(10 ** (6 - scale)), bool(fraction[scale:].strip("0"))

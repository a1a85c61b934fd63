"""The type that nearly all of a column's values have. When in doubt it is text, which loses nothing."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

import msgspec

from importer.config.source import Csv

MAX_TEXT_DIGITS = 15  # A longer run of digits in a text file is a card or an account, not a quantity.
MAX_DOUBLE_DIGITS = 15
MAX_DOUBLE_EXPONENT = 300
MAX_BIGINT_DIGITS = 18
MAX_DECIMAL_DIGITS, MAX_DECIMAL_SCALE = 65, 30
SPARE_DIGITS = 4
# From 64 characters on, InnoDB may store a value outside its row, so that wide tables fit.
VARCHAR_SIZES = (64, 255, 1024)
MAX_TEXT_BYTES = 2**16 - 1
VALUES_PER_STRAY = 100  # With more strays than one in so many, they are no slips, and the column is text.
MAX_DISTINCT_STRAYS = 100
MAX_STRAY_BYTES = 100

_Test = Callable[[Sequence[bytes]], bool]  # Whether all of these values have a type.

_NINES = bytes.maketrans(b"012345678", b"999999999")
_LEADING_ZERO = re.compile(rb"\n-?0[0-9]")
_CLOCK = rb"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
_TIMES = re.compile(rb"(?>(?:\n%b)*)" % _CLOCK)
_ISO_SHAPE = re.compile(rb"9999-99-99(?:[ T]99:99(?::99(?:\.9{1,6})?)?)?")
_LOCAL_DATE = re.compile(
    rb"([0-9]{1,4})([-./])([0-9]{1,2})\2([0-9]{1,4})(?: %b| (?:[01]?[0-9]|2[0-3]):[0-5][0-9])?" % _CLOCK
)
_FRACTION = re.compile(rb":99\.(9+)")
_TOO_PRECISE_FOR_JSON = re.compile(rb"[\[:,] *-?(?:[0-9]{19}|(?=[0-9]*\.)[0-9.]{17})")
_NESTED = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw])


def _number_shape(point: bytes, thousands: bytes) -> re.Pattern[bytes]:
    groups = rb"|9{1,3}(?:\%b999)+" % thousands if thousands else b""
    return re.compile(rb"-?(9+%b)(?:\%b(9+))?([eE][-+]?9{1,3})?" % (groups, point))


_NUMBER_SHAPES = {
    None: _number_shape(b".", b""),
    ".": _number_shape(b".", b","),
    ",": _number_shape(b",", b"."),
}


class Stray(NamedTuple):
    """A value that lacks the type of the others, as a typo does."""

    text: bytes
    localized: bool


class Candidate(NamedTuple):
    sql_type: str
    strays: Counter[Stray]


@dataclass
class _Digits:
    whole: int = 1
    scale: int = 0
    written: int = 0  # The most in one number, before any exponent.
    has_exponent: bool = False

    def sql_type(self) -> str | None:
        fits_double = self.written <= MAX_DOUBLE_DIGITS and max(self.whole, self.scale) < MAX_DOUBLE_EXPONENT
        if self.has_exponent and fits_double:
            return "DOUBLE"
        if not self.scale and self.whole <= MAX_BIGINT_DIGITS:
            return "BIGINT"
        scale = max(self.scale, 2) if self.scale else 0
        if scale > MAX_DECIMAL_SCALE or self.whole + scale > MAX_DECIMAL_DIGITS:
            return None
        return f"DECIMAL({min(max(self.whole + SPARE_DIGITS, 10) + scale, MAX_DECIMAL_DIGITS)},{scale})"


class Profile:
    """What a column's values have in common. Most tests look at their shapes: 12.50 has the shape 99.99."""

    def __init__(self, csv: Csv) -> None:
        self._csv = csv
        self._possible = {"number", "boolean", "date", "time", "json"}
        self._strays: dict[str, Counter[Stray]] = {name: Counter() for name in self._possible}
        self._digits = _Digits()
        self._has_time = False
        self._second_digits = 0
        self.count = 0  # Of the values that are neither NULL nor empty.
        self.longest_bytes = 0
        self.has_empty = False

    def add_numbers(self, values: Counter[bytes]) -> None:
        """Cells that the file marks as numbers."""
        if values:
            self.count += values.total()
            self.longest_bytes = max(self.longest_bytes, *map(len, values))
            self._possible &= {"number"}
            if self._possible and not self._are_numbers(values, None, is_text=False):
                self._possible.clear()

    def add_texts(self, counts: Counter[bytes], *, localized: bool) -> None:
        """A format that is not `localized` has types of its own, so its strings of digits are text."""
        self.has_empty |= b"" in counts
        if not (values := list(filter(None, counts))):
            return
        self.count += counts.total() - counts[b""]
        self.longest_bytes = max(self.longest_bytes, *map(len, values))
        self._possible -= {"json"} if localized else {"number", "boolean"}
        tests: dict[str, _Test] = {
            "number": lambda some: self._are_numbers(some, self._csv.decimal_mark, is_text=True),
            "boolean": lambda some: all(value.lower() in (b"true", b"false") for value in some),
            "date": lambda some: self._are_dates(some, self._csv.date_order if localized else None),
            "time": self._are_times,
            "json": lambda some: all(map(_is_exact_json, some)),
        }
        for name in sorted(self._possible):
            strays = self._strays[name]
            for value in islice(_failing(tests[name], values), MAX_DISTINCT_STRAYS + 1):
                strays[Stray(value, localized)] += counts[value]
            if len(strays) > MAX_DISTINCT_STRAYS or any(len(each.text) > MAX_STRAY_BYTES for each in strays):
                self._possible.remove(name)
                strays.clear()

    def candidate(self) -> Candidate | None:
        """The type that holds every value but the empty string and a few strays, unless that is text."""
        fraction = f"({self._second_digits})" if self._second_digits else ""
        types = {
            "number": self._digits.sql_type(),
            "boolean": "BOOLEAN",
            "date": f"DATETIME{fraction}" if self._has_time else "DATE",
            "time": f"TIME{fraction}",
            "json": "JSON",
        }
        likely = [
            name for name in self._possible if self._strays[name].total() * VALUES_PER_STRAY <= self.count
        ]
        if len(likely) == 1 and (sql_type := types[likely[0]]):
            return Candidate(sql_type, self._strays[likely[0]])
        return None

    def varchar_size(self) -> int | None:
        """Twice the longest value or more."""
        return next((size for size in VARCHAR_SIZES if 2 * self.longest_bytes <= size), None)

    def text_type(self) -> str:
        return "TEXT" if 2 * self.longest_bytes <= MAX_TEXT_BYTES else "LONGTEXT"

    def _are_numbers(self, values: Collection[bytes], decimal_mark: str | None, *, is_text: bool) -> bool:
        digits, lines = self._digits, _as_lines(values)
        if (
            lines is None
            or _LEADING_ZERO.search(lines)
            or (decimal_mark and _has_zero_group(lines, decimal_mark))
        ):
            return False
        has_exponent = False
        for shape in _shapes(lines):
            if not (match := _NUMBER_SHAPES[decimal_mark].fullmatch(shape)):
                return False
            whole, scale, exponent = match[1].count(b"9"), len(match[2] or b""), match[3]
            # 12E3 is more often a code than a number.
            if is_text and not scale and (whole > MAX_TEXT_DIGITS or (exponent and exponent[1:].isdigit())):
                return False
            digits.whole, digits.scale = max(digits.whole, whole), max(digits.scale, scale)
            digits.written = max(digits.written, whole + scale)
            has_exponent |= bool(exponent)
        if has_exponent:
            self._widen_for_exponents(values, decimal_mark)
        return True

    def _widen_for_exponents(self, values: Collection[bytes], decimal_mark: str | None) -> None:
        digits = self._digits
        digits.has_exponent = True
        for value in values:
            plain = (
                value.replace(b".", b"").replace(b",", b".")
                if decimal_mark == ","
                else value.replace(b",", b"")
            )
            number = Decimal(plain.decode())
            digits.whole = max(digits.whole, number.adjusted() + 1)
            digits.scale = max(digits.scale, -int(number.as_tuple().exponent))

    def _are_dates(self, values: Collection[bytes], order: str | None) -> bool:
        if (lines := _as_lines(values)) is None:
            return False
        shapes = _shapes(lines)
        iso_shapes = set(filter(_ISO_SHAPE.fullmatch, shapes))
        try:
            for value in values:
                if shapes == iso_shapes or value.translate(_NINES) in iso_shapes:
                    datetime.fromisoformat(value.decode())
                else:
                    _parse_local_date(value, order)
        except ValueError:
            return False
        self._note_clocks(shapes)
        return True

    def _are_times(self, values: Collection[bytes]) -> bool:
        if (lines := _as_lines(values)) is None or not _TIMES.fullmatch(lines):
            return False
        self._note_clocks(_shapes(lines))
        return True

    def _note_clocks(self, shapes: set[bytes]) -> None:
        self._has_time |= any(b":" in shape for shape in shapes)
        self._second_digits = max([self._second_digits, *map(len, _FRACTION.findall(b" ".join(shapes)))])


def looks_like_a_value(name: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9][-0-9.,/: T]*", name.strip()))


def _failing(test: _Test, values: Sequence[bytes]) -> Iterator[bytes]:
    """Found by halving, since a test is quick only on many values at once."""
    if test(values):
        return
    if half := len(values) // 2:
        yield from _failing(test, values[:half])
        yield from _failing(test, values[half:])
    else:
        yield values[0]


def _as_lines(values: Collection[bytes]) -> bytes | None:
    """Each value after a line break, unless one has its own."""
    lines = b"\n" + b"\n".join(values)
    return lines if lines.count(b"\n") == len(values) else None


def _shapes(lines: bytes) -> set[bytes]:
    return set(lines[1:].translate(_NINES).split(b"\n"))


def _has_zero_group(lines: bytes, decimal_mark: str) -> bool:
    """0.125 cannot be a hundred and twenty-five."""
    return bool(re.search(rb"\n-?0\." if decimal_mark == "," else rb"\n-?0,", lines))


def _parse_local_date(value: bytes, order: str | None) -> date:
    if not order or not (match := _LOCAL_DATE.fullmatch(value)):
        raise ValueError(value)
    parts = dict(zip(order, (match[1], match[3], match[4]), strict=True))
    if len(parts["y"]) != 4 or len(parts["d"]) > 2 or len(parts["m"]) > 2:
        raise ValueError(value)  # The century of 03/04/05 would be a guess.
    return date(int(parts["y"]), int(parts["m"]), int(parts["d"]))


def _is_exact_json(value: bytes) -> bool:
    """An array or an object, whose numbers a JSON column's integers and doubles can hold."""
    try:
        _NESTED.decode(value)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return not _TOO_PRECISE_FOR_JSON.search(value)

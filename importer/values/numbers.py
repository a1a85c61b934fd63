"""Integers, YEAR and DECIMAL."""

import decimal
import re
from abc import abstractmethod
from decimal import Decimal
from functools import cached_property

from importer.formats.batch import Numbers
from importer.kernels.spans import BYTES, NUMBER, TEXT
from importer.values.cast import INVALID, OUT_OF_RANGE, Cast, Fault, Value, signed_word, trimmed
from importer.values.cells import ROUNDED, Cells, total_bytes
from importer.values.clocks import full_year
from importer.values.number_kernels import (
    GROUP_DIGITS,
    MAX_DECIMAL_BYTES,
    cast_decimals,
    cast_integers,
    remove_locale,
    take_decimals,
    take_integers,
)
from importer.values.numerals import MAX_RESPELT_BYTES

MAX_DECIMAL_GROUPS = 9
MIN_YEAR, MAX_YEAR = 1901, 2155

_NUMBER = re.compile(r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))(?:[eE]([+-]?[0-9]+))?")
_SEPARATORS = " '’\xa0\u202f"  # Of thousands, besides the point or the comma.
_MARKED_NUMBER = re.compile(rf"[+-]?[.,]?[0-9][0-9.,{_SEPARATORS}]*(?:[eE][+-]?[0-9]+)?")
_HUGE_EXPONENT = 10**9  # No text has enough digits to make up for it.
_EXACT = decimal.Context(200, decimal.ROUND_HALF_UP, decimal.MIN_EMIN, decimal.MAX_EMAX)

_MARK_UNSTATED = Fault(
    "has marks that mean different things in different countries",
    fix="Set mydumper.csv.decimal-mark to ',' for 1.234,50 or to '.' for 1,234.50.",
)
_MARK_MISPLACED = Fault(
    "does not agree with the stated decimal mark",
    fix="Check mydumper.csv.decimal-mark. Thousands can be marked only in groups of three digits.",
)
_TOO_MANY_DIGITS = Fault("has more digits than TiDB reads", "rounded to fit {type}", "Round the value.")


class NumberCast(Cast):
    """What all numeric types share: the syntax, and the locale's marks."""

    def room_bytes(self, cells: Cells) -> int:
        room = len(cells.spans) * (MAX_RESPELT_BYTES + MAX_DECIMAL_BYTES)
        return room + total_bytes(cells) if self.rules.decimal_mark else room

    def run_on_source(self, cells: Cells, to: int) -> tuple[int, int]:
        if self.rules.decimal_mark:
            to = remove_locale(cells, to, ord(self.rules.decimal_mark))
        return self.run(cells, to)

    def read(self, text: bytes, kind: int) -> Value:
        if kind == BYTES:
            digits = text.lstrip(b"\0")
            if len(digits) > 8:
                return self.fit(Decimal(2**64 - 1))._replace(fault=OUT_OF_RANGE)
            return self.fit(Decimal(int.from_bytes(digits)))
        spelling = self.trim(text)
        if kind == TEXT and self.rules.localized and _MARKED_NUMBER.fullmatch(spelling):
            spelling = _without_locale(spelling, self.rules.decimal_mark)
            if not _NUMBER.fullmatch(spelling):
                return Value(b"", fault=_MARK_MISPLACED if self.rules.decimal_mark else _MARK_UNSTATED)
        return self.read_plain(spelling)

    def trim(self, text: bytes) -> str:
        # TiDB ends a number at a NUL byte, and says nothing of the rest.
        return trimmed(text) if self.rules.guarded else trimmed(text).partition("\0")[0]

    def read_plain(self, spelling: str) -> Value:
        number, is_all = leading_number(spelling)
        value = self.fit(number)
        return value if is_all else value._replace(fault=INVALID)

    @abstractmethod
    def fit(self, number: Decimal) -> Value:
        """Round a number, and hold it to the type's range."""

    def zero(self) -> Value:
        return self.fit(Decimal(0))


def leading_number(spelling: str) -> tuple[Decimal, bool]:
    """The number that text starts with, or 0, and whether that is all of the text."""
    if not (match := _NUMBER.match(spelling)):
        return Decimal(0), False
    exponent = max(-_HUGE_EXPONENT, min(Decimal(match[2] or 0), _HUGE_EXPONENT))
    return Decimal(f"{match[1]}e{exponent}"), match.end() == len(spelling)


def _without_locale(spelling: str, decimal_mark: str | None) -> str:
    """Empty if a mark is out of place."""
    if not decimal_mark:
        return spelling
    other_mark = "," if decimal_mark == "." else "."
    groups = rf"[+-]?[1-9][0-9]{{0,2}}([{other_mark}{_SEPARATORS}])[0-9]{{3}}(?:\1[0-9]{{3}})*(?![0-9])"
    if match := re.match(groups, spelling):
        spelling = match[0].replace(match[1], "") + spelling[match.end() :]
    return "" if other_mark in spelling else spelling.replace(decimal_mark, ".")


def _rounded(number: Decimal, scale: int) -> Decimal:
    if number and number.adjusted() > 100:  # Out of every range as it is.
        return number
    return number.quantize(Decimal(f"1e-{scale}"), context=_EXACT)


class IntegerCast(NumberCast):
    @cached_property
    def limits(self) -> tuple[int, int]:
        values = 2 ** (8 * self.type.size)
        return (0, values - 1) if self.type.unsigned else (-values // 2, values // 2 - 1)

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        low, high = self.limits
        return cast_integers(cells, to, low, signed_word(high), self.rules.localized)

    def take(self, numbers: Numbers, cells: Cells, to: int) -> int | None:
        low, high = self.limits
        fit = numbers.scale == 0 and take_integers(numbers.values, cells, low, min(high, 2**63 - 1))
        return to if fit else None

    def read_plain(self, spelling: str) -> Value:
        if self.rules.localized and spelling.lower() in ("true", "false"):
            return self.fit(Decimal(spelling.lower() == "true"))
        return super().read_plain(spelling)

    def fit(self, number: Decimal) -> Value:
        low, high = self.limits
        whole = _rounded(number, 0)
        held = int(max(Decimal(low), min(whole, Decimal(high))))
        adjusted = self.reason(ROUNDED) if whole != number else ""
        return Value(
            b"%d" % held, NUMBER, signed_word(held), adjusted, OUT_OF_RANGE if held != whole else None
        )


class YearCast(NumberCast):
    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_integers(cells, to, MIN_YEAR, MAX_YEAR, False)

    def read(self, text: bytes, kind: int) -> Value:
        value = super().read(text, kind)
        # The number 0 and the text '0000' are the zero year, but '0' and '00' are 2000.
        is_text = kind == TEXT or (kind == NUMBER and not text.lstrip(b"+-").isdigit())
        is_zero = value.word == 0 and value.fault != OUT_OF_RANGE
        if is_zero and is_text and len(text) != 4 and trimmed(text).startswith("0"):
            return value._replace(text=b"2000", word=2000)
        return value

    def fit(self, number: Decimal) -> Value:
        whole = _rounded(number, 0)
        if not 0 <= whole < 2**63:
            return Value(b"0000", TEXT, 0, fault=OUT_OF_RANGE)
        year = full_year(int(whole)) if whole else 0
        held = year and max(MIN_YEAR, min(year, MAX_YEAR))
        adjusted = self.reason(ROUNDED) if whole != number else ""
        return Value(b"%04d" % held, TEXT, held, adjusted, OUT_OF_RANGE if held != year else None)


class DecimalCast(NumberCast):
    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_decimals(cells, to, self.type.size, self.type.scale, self.type.unsigned)

    def take(self, numbers: Numbers, cells: Cells, to: int) -> int | None:
        kind, given_scale = self.type, numbers.scale
        if given_scale is None or not 0 <= given_scale <= kind.scale <= GROUP_DIGITS:
            return None
        end = take_decimals(numbers.values, given_scale, cells, to, kind.size, kind.scale, kind.unsigned)
        return end if end >= 0 else None

    def trim(self, text: bytes) -> str:
        if self.rules.guarded:
            return trimmed(text)
        return trimmed(b"|" + text.lstrip(b" \t"))[1:]  # TiDB trims less on the left.

    def read_plain(self, spelling: str) -> Value:
        value = super().read_plain(spelling)
        if value.fault:
            return value
        whole, _, decimals = spelling.lstrip("+-").lower().partition("e")[0].partition(".")
        number = leading_number(spelling)[0].normalize(_EXACT)
        as_written, as_shifted = (
            (len(whole), len(decimals)),
            (number.adjusted() + 1, -int(number.as_tuple().exponent)),
        )
        if max(_count_groups(*as_written), _count_groups(*as_shifted)) > MAX_DECIMAL_GROUPS:
            return value._replace(fault=_TOO_MANY_DIGITS)
        return value

    def fit(self, number: Decimal) -> Value:
        size, scale = self.type.size, self.type.scale
        high = Decimal(f"{'9' * size}e-{scale}")
        rounded = _rounded(number, scale)
        held = max(Decimal(0) if self.type.unsigned else high.copy_negate(), min(rounded, high))
        fault = OUT_OF_RANGE if held != rounded else None
        text = f"{held if held else Decimal(0):.{scale}f}".encode()
        return Value(text, NUMBER, None, self.reason(ROUNDED) if rounded != number else "", fault)


def _count_groups(*digit_counts: int) -> int:
    return sum(-(-count // GROUP_DIGITS) for count in digit_counts if count > 0)

"""A sheet's cell as text: what it holds, spelt so that no locale matters."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from enum import Enum, auto
from typing import Self
from xml.etree.ElementTree import Element

from msgspec import Struct
from openpyxl.styles.numbers import STRIP_RE, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHEET_MAIN_NS

from importer.kernels.spans import DEFAULT, NUMBER, TEXT

# Two more kinds of cell, which never reach a batch.
ERROR = DEFAULT + 1
UNSAVED = DEFAULT + 2  # A formula that was never calculated.

MAX_TIME_DAYS = 35  # A TIME column holds just under this.
MAX_PLAIN_EXPONENT = 30

_VALUE, _FORMULA, _INLINE, _TEXT, _RUN = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("v", "f", "is", "t", "r"))


class Cell(Struct, array_like=True, frozen=True, gc=False):
    kind: int
    text: str


class Shows(Enum):
    NUMBER = auto()
    DATE = auto()
    DATETIME = auto()
    TIME = auto()
    DURATION = auto()


@dataclass(frozen=True)
class Format:
    """A cell stores only a number. Its format says whether that is a date, or a code such as 00501."""

    shows: Shows = Shows.NUMBER
    least_digits: int = 0

    @classmethod
    def parse(cls, code: str) -> Self:
        if is_timedelta_format(code):
            return cls(Shows.DURATION)
        if not is_date_format(code):
            return cls(least_digits=len(code) if re.fullmatch("0{2,40}", code) else 0)
        letters = set(re.sub(r"[\\_].", "", STRIP_RE.sub("", code.split(";")[0])).lower())
        if not letters & set("hs"):
            return cls(Shows.DATE)
        return cls(Shows.DATETIME if letters & set("dy") else Shows.TIME)


@dataclass(frozen=True)
class CellReader:
    strings: list[str]
    formats: dict[str, Format]  # By style, for those that are not plain numbers.
    epoch: datetime
    uncalculated: bool  # Some libraries save 0 for every formula, and ask for a calculation on opening.

    def read(self, element: Element) -> Cell | None:
        """None for an empty cell."""
        stored, value = element.get("t", "n"), element.findtext(_VALUE)
        is_unsaved = value is None or (not value and stored != "str") or (value == "0" and self.uncalculated)
        if stored == "inlineStr" and (inline := element.find(_INLINE)) is not None:
            text = rich_text(inline)
        elif is_unsaved and element.find(_FORMULA) is not None:
            return Cell(UNSAVED, "")
        elif not value:
            return None
        elif stored == "n":
            return self._number(value, self.formats.get(element.get("s", "0")))
        elif stored == "s":
            text = self.strings[int(value)]
        elif stored == "b":
            return Cell(NUMBER, "1" if value in ("1", "true") else "0")
        elif stored == "e":
            return Cell(ERROR, value)
        else:
            text = _spell_moment(from_ISO8601(value)) if stored == "d" else _unescape(value)
        return Cell(TEXT, text) if text else None

    def _number(self, value: str, style: Format | None) -> Cell:
        if style is None:
            return Cell(NUMBER, _spell_number(value))
        if style.shows is Shows.NUMBER:
            text = _spell_number(value)
            return Cell(TEXT, text.zfill(style.least_digits)) if text.isdigit() else Cell(NUMBER, text)
        try:
            return Cell(TEXT, self._moment(float(value), style.shows))
        except (OverflowError, ValueError):
            return Cell(ERROR, f"{_spell_number(value)} as a date")

    def _moment(self, days: float, shows: Shows) -> str:
        if shows is Shows.DURATION or (shows is Shows.TIME and abs(days) < MAX_TIME_DAYS):
            return _spell_moment(timedelta(milliseconds=round(days * 86_400_000)))
        if self.epoch == WINDOWS_EPOCH and days // 1 in (0, 60):
            raise ValueError("Excel shows these as 0 January and 29 February 1900")
        moment = from_excel(days, self.epoch)
        if isinstance(moment, time):
            moment = datetime.combine(self.epoch, moment)
        text = _spell_moment(moment)
        return text.removesuffix(" 00:00:00") if shows is Shows.DATE else text


def rich_text(element: Element) -> str:
    """A string's runs, without the phonetic guides that Japanese text has beside them."""
    runs = [element, *element.findall(_RUN)]
    return _unescape("".join([run.findtext(_TEXT, "") for run in runs]))


def _unescape(text: str) -> str:
    # Escapes stand for UTF-16 units, so an emoji takes two.
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16") if "_x" in text else text


def _spell_number(value: str) -> str:
    """An integer as it is saved, and any other number to the 15 digits that Excel shows."""
    if value.removeprefix("-").isdigit():
        return value
    text = f"{float(value) + 0.0:.15g}"
    if "n" in text:
        raise ValueError(f"a number cell holds {text}")
    if "e" in text and abs((number := Decimal(text)).adjusted()) <= MAX_PLAIN_EXPONENT:
        return f"{number:f}"
    return text


def _spell_moment(moment: object) -> str:
    if isinstance(moment, timedelta):
        hours, rest = divmod(abs(moment), timedelta(hours=1))
        sign = "-" if moment < timedelta() else ""
        text = f"{sign}{hours:02}{str(rest)[1:]}"
    else:
        text = str(moment)
    return text.removesuffix("000") if "." in text else text

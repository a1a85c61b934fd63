"""What the casts of all types have in common: a kernel for ordinary spellings, and an exact reading."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from importer.formats.batch import Numbers
from importer.kernels.spans import NUMBER, TEXT
from importer.phrases import counted
from importer.target.table import ColumnType, Family
from importer.values.cells import READ_AS_BYTES, TIME_DROPPED, Cells
from importer.values.rules import CastRules

SortKey = Callable[[str, bytes], bytes]

# What TiDB trims from numbers and times.
_WHITE_SPACE = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


class Fault(NamedTuple):
    """Why a value does not fit. `{type}` in its texts stands for the column's."""

    problem: str  # Completes "'abc' ...".
    bent: str = ""  # What a lax mode does, as an adjustment's reason. Empty: an error in every mode.
    fix: str = "Correct the value, or change the column's type."


INVALID = Fault("is not a valid {type}", "replaced, as they are not a valid {type}")
OUT_OF_RANGE = Fault(
    "is out of range for {type}",
    "replaced, as they are out of range",
    "Correct the value, or widen the column.",
)
TOO_LONG = Fault("is too long for {type}", "cut to fit {type}", "Shorten the value, or widen the column.")


class Value(NamedTuple):
    """The exact reading of a cell. With a fault, it is what a lax mode stores."""

    text: bytes
    kind: int = TEXT
    word: int | None = None  # None: the text is now in an ordinary spelling, and the kernel makes the word.
    adjusted: str = ""
    fault: Fault | None = None
    is_stored_form: bool = False  # The word is the text's own span.


@dataclass
class Cast(ABC):
    """The cast of one column under one set of rules."""

    type: ColumnType
    rules: CastRules
    sort_key: SortKey
    stored_forms: bool

    def room_bytes(self, cells: Cells) -> int:
        """The most that `run` appends to the arena."""
        return 0

    def run_on_source(self, cells: Cells, to: int) -> tuple[int, int]:
        """Like `run`, for cells as the source's locale spelt them."""
        return self.run(cells, to)

    def take(self, numbers: Numbers, cells: Cells, to: int) -> int | None:
        """A short cut past spelling and reading, if all fit as they are. Returns the new `to`, or None."""
        return None

    def refuses(self, fault: Fault) -> bool:
        return self.rules.strict or not fault.bent

    def reason(self, mark: int) -> str:
        """What happened to the values that have a mark."""
        if mark == TIME_DROPPED:
            return "stored without their time of day"
        if mark == READ_AS_BYTES:
            return "digits, and read as bytes like all text ('5' is 53)"
        if scale := self.type.scale:
            return f"rounded to {counted(scale, 'decimal')}"
        is_time = self.type.family in (Family.DATE, Family.DATETIME, Family.TIMESTAMP, Family.TIME)
        return "rounded to whole seconds" if is_time else "rounded to whole numbers"

    @abstractmethod
    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        """Call the kernel."""

    @abstractmethod
    def read(self, text: bytes, kind: int) -> Value:
        """Read any spelling at all. The result depends on the arguments alone."""

    @abstractmethod
    def zero(self) -> Value | None:
        """What a lax mode stores for NULL in a NOT NULL column, if the type has such a value."""


def trimmed(text: bytes) -> str:
    return text.decode(errors="replace").strip(_WHITE_SPACE)


def signed_word(number: int) -> int:
    return number - 2**64 if number >= 2**63 else number


def bare_integer(text: bytes, kind: int) -> int | None:
    """Of all bare numbers, only the integers that fit 64 bits are read otherwise than as text."""
    if kind != NUMBER or not (match := re.fullmatch(rb"([+-]?)0*([0-9]{1,20})", text)):
        return None
    number = int(match[1] + match[2])
    return number if -(2**63) <= number < 2**64 else None

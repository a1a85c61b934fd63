"""ENUM, SET and BIT: the types to which a quoted value and a bare one mean different things."""

import re
from functools import cached_property

import numpy as np

from importer.kernels.buffers import Arena
from importer.kernels.spans import NUMBER, TEXT, bounds
from importer.kernels.utf8 import is_utf8
from importer.phrases import first_few
from importer.target.table import Family
from importer.values.cast import Cast, Fault, Value, bare_integer, signed_word, trimmed
from importer.values.cells import READ_AS_BYTES, Cells
from importer.values.complaints import NOT_UTF8, show
from importer.values.member_kernels import MAX_BIT_DIGITS, Members, cast_bits, cast_members, hash_name
from importer.values.numbers import leading_number

MAX_LISTED_MEMBERS = 8

_GO_INTEGER = re.compile(
    rb"0x(?:_?[0-9a-f]){1,64}|0b(?:_?[01]){1,64}|0o?(?:_?[0-7]){1,64}|0|[1-9](?:_?\d){,20}", re.IGNORECASE
)
_TOO_WIDE = Fault(
    "does not fit {type}",
    "too wide for {type}, and replaced by all ones",
    "Text goes into a BIT column as its bytes, so '5' is 53. For numbers, use an integer column.",
)


class MemberCast(Cast):
    @cached_property
    def _members(self) -> Members:
        arena = Arena()
        spans = [arena.append(member.encode()) for member in self.type.members]
        slots = np.zeros(4 << len(spans).bit_length(), np.int64)
        for position, span in enumerate(spans, 1):
            slot = hash_name(arena.data, *bounds(span))
            while slots[slot % len(slots)]:
                slot += 1
            slots[slot % len(slots)] = position
        return Members(arena.data, np.array(spans, np.int64), slots)

    @cached_property
    def _positions(self) -> dict[bytes, int]:
        """By sort key. Of members that the collation cannot tell apart, the first counts."""
        numbered = reversed(list(enumerate(self.type.members, 1)))
        return {
            self.sort_key(self.type.collation, member.encode()): position for position, member in numbered
        }

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_members(cells, to, self._members, self.type.family == Family.SET)

    def zero(self) -> Value:
        return Value(b"0", NUMBER, 0)

    def read(self, text: bytes, kind: int) -> Value:
        if (number := bare_integer(text, kind)) is not None:
            return self._by_number(number)
        if not is_utf8(text):
            return self.zero()._replace(
                fault=NOT_UTF8._replace(bent="") if self.rules.localized else self._fault
            )
        if (word := self._by_name(text)) is not None:
            return self._by_number(word)
        if not _GO_INTEGER.fullmatch(text):
            return self.zero()._replace(fault=self._fault)
        is_octal = text.startswith(b"0") and text.replace(b"_", b"").isdigit()
        value = self._by_number(int(text, 8 if is_octal else 0))
        return value._replace(adjusted="numbers that name no member, and read as positions")

    def _by_name(self, text: bytes) -> int | None:
        if self.type.family == Family.ENUM:
            return self._positions.get(self.sort_key(self.type.collation, text))
        mask = 0
        for name in set(text.split(b",")) if text else ():
            if (position := self._positions.get(self.sort_key(self.type.collation, name))) is None:
                return None
            mask |= 1 << position - 1
        return mask

    def _by_number(self, number: int) -> Value:
        members = self.type.members
        if self.type.family == Family.ENUM and 0 < number <= len(members):
            return Value(members[number - 1].encode(), TEXT, number)
        if self.type.family == Family.SET and 0 <= number < 1 << len(members):
            chosen = [member for bit, member in enumerate(members) if number >> bit & 1]
            if "" in chosen:  # Servers differ on how that member is spelt in a list.
                return Value(b"%d" % number, NUMBER, signed_word(number))
            return Value(",".join(chosen).encode(), TEXT, signed_word(number))
        return self.zero()._replace(fault=self._fault)

    @cached_property
    def _fault(self) -> Fault:
        listed = first_few([show(member.encode()) for member in self.type.members], MAX_LISTED_MEMBERS)
        fix = f"Correct the value, or add it to the members: {listed}."
        return Fault("is not a member of the {type}", "not members of the {type}, and stored empty", fix)


class BitCast(Cast):
    def room_bytes(self, cells: Cells) -> int:
        return len(cells.spans) * MAX_BIT_DIGITS

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        high = signed_word((1 << self.type.size) - 1)
        return cast_bits(cells, to, high, self.rules.guarded, self.rules.localized)

    def zero(self) -> Value:
        return Value(b"0", NUMBER, 0)

    def read(self, text: bytes, kind: int) -> Value:
        high = (1 << self.type.size) - 1
        number, adjusted = bare_integer(text, kind), ""
        if number is None:
            number = int.from_bytes(text)
            # In a wider column, '7' would be its byte and '77' a number.
            if self.rules.guarded and (kind == NUMBER or (kind == TEXT and high < min(number, ord("0")))):
                number = self._spelt_number(trimmed(text), high)
            elif self.rules.guarded and kind == TEXT and text.isdigit():
                adjusted = self.reason(READ_AS_BYTES)
        number += 2**64 if number < 0 else 0
        held = min(number, high)
        return Value(b"%d" % held, NUMBER, signed_word(held), adjusted, _TOO_WIDE if held < number else None)

    def _spelt_number(self, spelling: str, high: int) -> int:
        """Text as a number, where its bytes cannot be meant. More than `high` if it is no such number."""
        if self.rules.localized and high == 1 and spelling.lower() in ("true", "false"):
            return spelling.lower() == "true"
        number, is_all = leading_number(spelling)
        return int(number) if is_all and 0 <= number <= high and number == int(number) else high + 1

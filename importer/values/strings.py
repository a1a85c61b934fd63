"""CHAR, VARCHAR, TEXT and their binary twins."""

import re
import sys
from functools import cache, cached_property

import numpy as np

from importer.kernels.jit import Bytes
from importer.kernels.spans import BYTES, NULL, NUMBER, TEXT
from importer.kernels.utf8 import is_utf8
from importer.target.table import Family
from importer.values.cast import TOO_LONG, Cast, Fault, Value, bare_integer
from importer.values.cells import MISSING, Cells
from importer.values.complaints import NOT_UTF8
from importer.values.string_kernels import TextRules, cast_bytes, cast_text

ANY_UTF8 = TextRules(2**32, True, False, False, sys.maxunicode, np.empty(0, np.uint8))

_MAX_CODES = {"ascii": 0x7F, "utf8": 0xFFFF, "utf8mb3": 0xFFFF, "gbk": 0xFFFF}
# How TiDB steps through text for ascii and gbk: by the first byte alone.
_BY_LEAD_BYTE = re.compile(rb"[\x80-\xdf].?|[\xe0-\xef].{0,2}|[\xf0-\xff].{0,3}", re.DOTALL)
_STRAY_BYTES = "".join(map(chr, range(0xDC80, 0xDD00)))  # As `surrogateescape` decodes them.


@cache
def _lacked_by_gbk() -> Bytes:
    """TiDB's GBK is the one- and two-byte part of GB 18030, without private use and the euro sign."""
    lacked = np.array([len(chr(code).encode("gb18030", "replace")) > 2 for code in range(0x10000)], np.uint8)
    lacked[0xE000:0xF900] = lacked[ord("€")] = 1
    return lacked


class StringCast(Cast):
    @cached_property
    def _kernel_rules(self) -> TextRules:
        family, charset = self.type.family, self.type.charset
        return TextRules(
            size=self.type.size,
            counts_bytes=family == Family.TEXT,
            trims=family == Family.CHAR,
            takes_any_bytes=charset == "latin1" and not self.rules.localized,
            max_code=_MAX_CODES.get(charset, ANY_UTF8.max_code),
            lacked=_lacked_by_gbk() if charset == "gbk" else ANY_UTF8.lacked,
        )

    def room_bytes(self, cells: Cells) -> int:
        return (
            len(cells.spans) * self.type.size
            if self.type.family == Family.CHAR and not self.type.is_text
            else 0
        )

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        if self.type.charset == "binary":
            return cast_bytes(cells, to, self.type.size, self.type.family == Family.CHAR)
        return cast_text(cells, to, self._kernel_rules)

    def zero(self) -> Value:
        return Value(b"")

    def read(self, text: bytes, kind: int) -> Value:
        if kind == NUMBER:
            number = bare_integer(text, kind)
            text, kind = text if number is None else b"%d" % number, TEXT
        if self.type.charset == "binary":
            return Value(
                text[: self.type.size], BYTES, fault=TOO_LONG if len(text) > self.type.size else None
            )
        value = self._decode(text) if kind == BYTES else self._check_characters(text)
        if not value.fault:
            value = self._cut(value)
        elif self.rules.guarded:
            # TiDB skips the length check here, and can store more than the column holds.
            value = value._replace(text=self._cut(value).text)
        text = value.text.rstrip(b" ") if self.type.family == Family.CHAR else value.text
        return value._replace(text=text, is_stored_form=True)

    def _decode(self, data: bytes) -> Value:
        """A hex literal is in the column's charset, and ends at the first bad byte."""
        if self.type.charset == "latin1":
            return Value(data, BYTES)
        text = data.decode("gb18030" if self.type.charset == "gbk" else "utf-8", "surrogateescape")
        length = next((at for at, character in enumerate(text) if not self._has(character)), len(text))
        fault = Fault(f"is not {self.type.charset} text", "cut at their first stray byte")
        return Value(text[:length].encode(), fault=fault if length < len(text) else None)

    def _check_characters(self, data: bytes) -> Value:
        charset, text = self.type.charset, data.decode(errors="surrogateescape")
        has_stray_bytes = not is_utf8(data)
        if has_stray_bytes and self.rules.localized:
            return Value(b"", fault=NOT_UTF8._replace(bent=""))
        if charset == "latin1":  # TiDB keeps any bytes there.
            return Value(data, BYTES if has_stray_bytes else TEXT)
        lacking = {ord(character): "?" for character in set(text) if not self._has(character)}
        if not lacking:
            return Value(data)
        if charset in ("ascii", "gbk"):
            kept = _BY_LEAD_BYTE.sub(lambda match: self._keep_or_replace(match[0]), data)
        else:
            kept = text.translate(lacking).encode()
        fault = Fault(
            f"has a character that {charset} lacks",
            f"stored with '?' for characters that {charset} lacks",
            "Change the column's character set to utf8mb4.",
        )
        return Value(kept, fault=NOT_UTF8 if has_stray_bytes else fault)

    def _keep_or_replace(self, character: bytes) -> bytes:
        return character if all(map(self._has, character.decode(errors="surrogateescape"))) else b"?"

    def _has(self, character: str) -> bool:
        *_, max_code, lacked = self._kernel_rules
        code = ord(character)
        return code <= max_code and not 0xD800 <= code <= 0xDFFF and not (len(lacked) and lacked[code])

    def _cut(self, value: Value) -> Value:
        size, text = self.type.size, value.text
        if self.type.family == Family.TEXT:
            if len(text) <= size:
                return value
            whole = text[:size].decode(errors="surrogateescape").rstrip(_STRAY_BYTES)
            return value._replace(text=whole.encode(errors="surrogateescape"), fault=TOO_LONG)
        kept = text.decode(errors="surrogateescape")[:size].encode(errors="surrogateescape")
        surplus = text[len(kept) :]
        if surplus.strip(b" \t\r\n"):
            return value._replace(text=kept, fault=TOO_LONG)
        is_changed = surplus.strip(b" ") if self.type.family == Family.CHAR else surplus
        return value._replace(text=kept, adjusted="cut by their trailing white space" if is_changed else "")


class UncheckedCast(Cast):
    """For values that are left to the server."""

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        cells.marks[:] = 0
        return MISSING if cells.kinds.max(initial=0) >= NULL else 0, to

    def read(self, text: bytes, kind: int) -> Value:
        return Value(text, kind)

    def zero(self) -> Value | None:
        return None

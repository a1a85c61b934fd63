"""JSON and VECTOR. A mode that needs no stored forms checks only that they are UTF-8."""

import json
import math
import re
from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from importer.kernels.buffers import span_lengths, with_room
from importer.kernels.jit import Words
from importer.kernels.spans import BYTES, NULL, TEXT
from importer.kernels.utf8 import is_utf8
from importer.values.cast import Cast, Fault, Value
from importer.values.cells import ROUNDED, Cells, total_bytes
from importer.values.complaints import NOT_UTF8
from importer.values.document_kernels import (
    MAX_DEPTH,
    MAX_DIMENSIONS,
    MAX_GROWTH,
    MAX_KEY_BYTES,
    NODE_FIELDS,
    cast_json,
    cast_vectors,
)
from importer.values.spellings import SUFFIX
from importer.values.string_kernels import cast_text
from importer.values.strings import ANY_UTF8

_SURROGATE = re.compile("[\ud800-\udfff]")  # Also what `surrogateescape` makes of a stray byte.
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


class _Reader:
    """Reads JSON as TiDB does, and notes what that changes. Raises ValueError."""

    def __init__(self) -> None:
        self.adjusted = ""

    def read(self, text: bytes) -> object:
        source = self._mend(text.decode(errors="surrogateescape"))
        try:
            # Objects stay tuples of pairs for now, since mending can make two keys equal.
            tree = json.loads(
                source,
                object_pairs_hook=tuple,
                parse_int=_integer,
                parse_float=_double,
                parse_constant=_double,
            )
        except RecursionError:
            raise ValueError(_TOO_DEEP) from None
        except json.JSONDecodeError as error:
            raise ValueError(
                f"{error.msg.removesuffix(' at').lower()} at character {error.pos + 1}"
            ) from None
        return self._settle(tree, 0)

    def _mend(self, text: str) -> str:
        text, count = _SURROGATE.subn("\ufffd", text)
        if count:
            self.adjusted = "stored with U+FFFD for ill-formed characters"
        return text

    def _settle(self, tree: object, depth: int) -> object:
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if isinstance(tree, list):
            return [self._settle(child, depth + 1) for child in tree]
        if isinstance(tree, tuple):
            members = {self._mend(key): child for key, child in tree}
            if len(members) < len(tree):
                self.adjusted = "stored with only the last of their repeated keys"
            if any(len(key.encode()) > MAX_KEY_BYTES for key in members):
                raise ValueError(f"a key is longer than {MAX_KEY_BYTES:,} bytes")
            return {key: self._settle(child, depth + 1) for key, child in members.items()}
        return self._mend(tree) if isinstance(tree, str) else tree


def _integer(text: str) -> int | float:
    return int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**64 else _double(text)


def _double(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is out of range")
    return number


class DocumentCast(Cast):
    def room_bytes(self, cells: Cells) -> int:
        return MAX_GROWTH * (total_bytes(cells) + len(cells.spans)) if self.stored_forms else 0

    def run(self, cells: Cells, to: int) -> tuple[int, int]:
        if self.stored_forms:
            return self.store(cells, to)
        cells.kinds[cells.kinds == BYTES] = TEXT  # Servers refuse a hex literal here.
        return cast_text(cells, to, ANY_UTF8)

    def read(self, text: bytes, kind: int) -> Value:
        if self.rules.localized and not is_utf8(text):
            return Value(b"", fault=NOT_UTF8._replace(bent=""))
        reader = _Reader()
        try:
            document = reader.read(text)
            self.check(document)
        except ValueError as error:
            return Value(b"", fault=Fault(f"is not a valid {{type}} value: {error}"))
        return Value(json.dumps(document, ensure_ascii=False).encode(), adjusted=reader.adjusted)

    @abstractmethod
    def store(self, cells: Cells, to: int) -> tuple[int, int]:
        """Call the kernel that makes the stored forms."""

    def check(self, document: object) -> None:
        """Raise ValueError for valid JSON that the type does not take."""


@dataclass
class JsonCast(DocumentCast):
    _scratch: Words = field(default_factory=lambda: np.empty(0, np.int64))

    def store(self, cells: Cells, to: int) -> tuple[int, int]:
        longest = int(np.max(span_lengths(cells.spans), where=cells.kinds < NULL, initial=0))
        count = longest // 2 + MAX_DEPTH + 2  # Only a container that is still open takes less than two bytes.
        self._scratch = with_room(self._scratch, count * (NODE_FIELDS + 1))
        order, nodes = self._scratch[:count], self._scratch[count : count * (NODE_FIELDS + 1)]
        return cast_json(cells, to, nodes.reshape(count, NODE_FIELDS), order)

    def zero(self) -> Value:
        return Value(b"null")


class VectorCast(DocumentCast):
    def store(self, cells: Cells, to: int) -> tuple[int, int]:
        return cast_vectors(cells, to, self.type.size)

    def read(self, text: bytes, kind: int) -> Value:
        if text.strip() == b"null" and not self.type.size:
            return Value(b"[]", adjusted="the text 'null', and stored as an empty vector")
        array, bracket, rest = text.partition(b"]")
        value = super().read(array + bracket, kind)
        if value.fault:
            return value
        if rest.strip(b" \t\r\n") and self.rules.guarded:
            return value._replace(fault=SUFFIX._replace(fix="Remove the text after the closing bracket."))
        with np.errstate(over="ignore"):
            overflows = np.isinf(np.array(json.loads(value.text), float).astype(np.float32)).any()
        return value._replace(adjusted=self.reason(ROUNDED) if overflows else "")

    def reason(self, mark: int) -> str:
        return "stored with infinity for numbers too large for 32 bits"

    def check(self, document: object) -> None:
        if not isinstance(document, list) or any(type(number) not in (int, float) for number in document):
            raise ValueError("it is not an array of numbers")
        if len(document) > MAX_DIMENSIONS or self.type.size not in (0, len(document)):
            raise ValueError(f"it has {len(document):,} dimensions")

    def zero(self) -> None:
        return None

"""Parsing lines as objects whose values stay as they were written, so that no number becomes a float."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress
from typing import cast

import msgspec
import numpy as np

from importer.errors import Place, SourceError
from importer.kernels.jit import Words

MAX_SHOWN_BYTES = 40

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ONE_PER_LINE = "Each line must be one whole JSON object."
_CONVERT_ARRAY = "Convert it to one object on each line, for instance with jq -c '.[]'."


@dataclass(frozen=True)
class Objects:
    """The members of some objects, all in a row: those of the first line, then those of the second."""

    file: str
    lines: Words  # Of each object.
    rows: Words  # The object of each member.
    keys: list[str]
    values: list[bytes]  # As JSON.

    def place(self, member: int) -> Place:
        return Place(self.file, int(self.lines[self.rows[member]]))

    def strings(self, members: Words) -> list[bytes]:
        """Some values that are strings, without their quotes and escapes."""
        written = [self.values[member] for member in members.tolist()]
        try:
            return list(map(str.encode, msgspec.json.decode(b"[%b]" % b",".join(written), type=list[str])))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise SourceError(
                "A string here is not UTF-8.",
                at=self.place(next(m for m in members.tolist() if not _is_utf8(self.values[m]))),
                fix="Set mydumper.data-character-set to the file's encoding.",
            ) from error


def count_rows(text: bytes) -> int:
    return sum(map(bool, map(bytes.strip, text.split(b"\n"))))


def parse_objects(text: bytes, file: str, first_line: int) -> Objects:
    """`text` holds whole lines. Blank ones are skipped."""
    lines = list(map(bytes.strip, text.split(b"\n")))
    numbers = np.fromiter(compress(range(first_line, first_line + len(lines)), lines), np.int64)
    lines = list(filter(None, lines))
    objects: list[dict[str, msgspec.Raw]] = []
    try:
        objects.extend(map(_OBJECT.decode, lines))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        # The list keeps what was parsed before the failure.
        raise _explain(lines[len(objects)], error, Place(file, int(numbers[len(objects)]))) from error
    keys = list(chain.from_iterable(objects))
    values = cast("list[bytes]", list(chain.from_iterable(map(dict.values, objects))))
    # A repeated key would hide a value. Unless one did, every quote belongs to a key or a value that we hold.
    if text.count(b'"') != 2 * len(keys) + b"".join(values).count(b'"'):
        for number, line in zip(numbers.tolist(), lines, strict=True):
            _refuse_repeated_keys(line, Place(file, number))
    sizes = np.fromiter(map(len, objects), np.int64, len(objects))
    return Objects(file, numbers, np.repeat(np.arange(len(objects)), sizes), keys, values)


def refuse_array(head: bytes, file: str) -> None:
    """Told from the first bytes, since such a file may be one huge line."""
    if head.lstrip().startswith(b"["):
        raise SourceError("The file is a JSON array, not JSON Lines.", at=Place(file), fix=_CONVERT_ARRAY)


def _explain(line: bytes, error: Exception, at: Place) -> SourceError:
    shown = line[:MAX_SHOWN_BYTES].decode(errors="replace")
    if isinstance(error, RecursionError):
        return SourceError("A value is nested too deeply.", at=at, fix="TiDB allows 100 levels.")
    if not line.startswith(b"{"):
        fix = _CONVERT_ARRAY if line.startswith(b"[") else _ONE_PER_LINE
        return SourceError(f"The line is not a JSON object: {shown!r}.", at=at, fix=fix)
    if not _is_utf8(line):
        fix = "Set mydumper.data-character-set to the file's encoding."
        return SourceError("The line is not UTF-8.", at=at, fix=fix)
    if b"}\r{" in line:
        return SourceError("The lines end in CR alone.", at=at, fix="Save the file with LF or CR LF.")
    reason = str(error).removeprefix("JSON is malformed: ")
    fix = f"{_ONE_PER_LINE} NaN is not JSON, and jq -c . joins objects that span several lines."
    return SourceError(f"The line is not valid JSON: {reason[:1].lower()}{reason[1:]}.", at=at, fix=fix)


def _refuse_repeated_keys(line: bytes, at: Place) -> None:
    for key, count in Counter(_keys_as_written(line)).items():
        if count > 1:
            problem = f"The key {key[:MAX_SHOWN_BYTES]!r} appears twice."
            raise SourceError(problem, at=at, fix="Remove one of its values.")


def _keys_as_written(line: bytes) -> Iterator[str]:
    pairs = json.loads(line.decode(errors="replace"), object_pairs_hook=list, parse_int=str)
    return (key for key, _ in pairs)


def _is_utf8(text: bytes) -> bool:
    try:
        str(text, "utf-8")
    except UnicodeDecodeError:
        return False
    return True

"""Saying what is wrong with a line, once something is."""

import json
from collections import Counter

import msgspec

from importer.errors import Place, SourceError
from importer.formats.text import Window
from importer.kernels.utf8 import is_utf8

MAX_SHOWN_BYTES = 40
PARSER_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ONE_PER_LINE = "Each line must be one whole JSON object."
_CONVERT_ARRAY = "Convert it to one object on each line, for instance with jq -c '.[]'."


def first_fault(window: Window, size: int) -> SourceError:
    for number, written in enumerate(window.head(size).split(b"\n"), window.line):
        if not (line := written.strip(b" \t\r")):
            continue
        at = Place(window.file, number)
        try:
            _OBJECT.decode(line)
            pairs = json.loads(line.decode(errors="replace"), object_pairs_hook=list, parse_int=str)
        except PARSER_ERRORS as error:
            return _explain(line, error, at)
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                problem = f"The key {key[:MAX_SHOWN_BYTES]!r} appears twice."
                return SourceError(problem, at=at, fix="Remove one of its values.")
    raise AssertionError("Lines that were refused together are each accepted.")


def not_utf8(subject: str, at: Place) -> SourceError:
    fix = "Set mydumper.data-character-set to the file's encoding."
    return SourceError(f"{subject} is not UTF-8.", at=at, fix=fix)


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
    if not is_utf8(line):
        return not_utf8("The line", at)
    if b"}\r{" in line:
        return SourceError("The lines end in CR alone.", at=at, fix="Save the file with LF or CR LF.")
    reason = str(error).removeprefix("JSON is malformed: ")
    fix = f"{_ONE_PER_LINE} NaN is not JSON, and jq -c . joins objects that span several lines."
    return SourceError(f"The line is not valid JSON: {reason[:1].lower()}{reason[1:]}.", at=at, fix=fix)

"""Proposes settings from a sample. Where the sample allows two readings, the proposal is a question."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence

from importer.config import Settings
from importer.formats.csv.layout import sniff_layout
from importer.formats.proposal_types import looks_like_a_value
from importer.preview.records import Proposal
from importer.sources.columns import count_column_names
from importer.sources.files import DataFile
from importer.target.table import Table

CHARSET = "mydumper.data-character-set"
NULL_WORDS = ("", "NULL", "null", "N/A", "n/a", "#N/A", "NA", "NaN", "None", "-")
MAX_GUESSED_BYTES = 2**16

_GUESSED_CHARSETS = {"cp1252": "windows-1252", "gb18030": "gb18030"}
_ESCAPE = re.compile(rb"\\(.)", re.DOTALL)
_MYSQL_ESCAPES = frozenset(b"0btnrZN\\'\",;|\t\r\n")
_EITHER = True, ["true", "false"]  # A question, and its choices.
_DATE = re.compile(r"(\d{1,2})([-./])(\d{1,2})\2(\d{4}|\d{2})(?:[ T].*)?")
_NUMBERS = {
    ".": re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?"),
    ",": re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?"),
}

Values = Collection[str]  # The distinct values of one field.


def propose_charset(head: bytes) -> Iterator[Proposal]:
    if head.count(0) > len(head) // 4:
        name = "utf-16le" if head[1::2].count(0) > head[::2].count(0) else "utf-16be"
        yield Proposal(CHARSET, name, "Many of its bytes are zero.", True, ["utf-16le", "utf-16be", "binary"])
        return
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        telling = b"\n".join(line for line in head.splitlines() if not line.isascii())
        guess = from_bytes(telling[:MAX_GUESSED_BYTES], cp_isolation=list(_GUESSED_CHARSETS)).best()
        name = _GUESSED_CHARSETS.get(guess.encoding if guess else "", "windows-1252")
        reason = "The file is not UTF-8. See that its letters look right."
        yield Proposal(CHARSET, name, reason, True, ["windows-1252", "latin1", "gb18030", "gbk", "binary"])


def propose_escapes(head: bytes) -> Iterator[Proposal]:
    key, escaped = "mydumper.csv.backslash-escape", frozenset(b"".join(_ESCAPE.findall(head)))
    if escaped - _MYSQL_ESCAPES:
        yield Proposal(key, False, "It has backslashes that are no MySQL escapes, as in C:\\Users.")
    elif ord("N") in escaped:
        yield Proposal(key, True, "It writes NULL as \\N, as MySQL does.")
    elif escaped:
        reason = "Its backslashes may be escapes, such as \\n for a line break, or ordinary text."
        yield Proposal(key, True, reason, *_EITHER)


def propose_layout(
    settings: Settings, head: bytes, file: DataFile, table: Table | None
) -> Iterator[Proposal]:
    layout = sniff_layout(settings, head, file, None).layout
    yield Proposal("mydumper.csv.separator", layout.separator, f"It gives {layout.fields:,} fields.")
    key, names = "mydumper.csv.header", layout.names or ()
    if table and count_column_names(settings, table, names):
        yield Proposal(key, True, "The first row names columns of the table.")
    elif value := next(filter(looks_like_a_value, names), None):
        yield Proposal(key, False, f"The first row holds {value[:40]!r}, which looks like data.", *_EITHER)
    elif re.search(rb"(?m)(?:^|[,;|\t] ?)\"?-?\d[-\d.,/: ]*\"?\r?(?:$|[,;|\t])", head):
        yield Proposal(key, True, "The first row has only words, and later rows have numbers.")
    else:
        yield Proposal(key, True, "All rows are text, so the first may be a header or data.", *_EITHER)


def propose_spellings(fields: Sequence[Values]) -> Iterator[Proposal]:
    """How NULL, dates and numbers are written, judged by the fields that mostly hold numbers or dates."""
    typed = [values for values in fields if _is_mostly_typed(values)]
    if words := [word for word in NULL_WORDS if any(word in values for values in typed)]:
        shown = ", ".join(repr(word) if word else "an empty field" for word in words)
        reason = f"Fields of numbers or dates also hold {shown}."
        is_text_too = any(word in values for word in words for values in fields if values not in typed)
        if is_text_too:
            reason += " That becomes NULL in the text fields too."
        yield Proposal("mydumper.csv.null", ["\\N", *words], reason, is_text_too)
    values = [value.strip() for values in typed for value in values]
    yield from _propose_date_order(values)
    yield from _propose_decimal_mark(values)


def _is_mostly_typed(values: Values) -> bool:
    others = [value for value in values if value not in NULL_WORDS]
    return 2 * sum(map(looks_like_a_value, others)) > len(others)


def _propose_date_order(values: list[str]) -> Iterator[Proposal]:
    dates = [match for match in map(_DATE.fullmatch, values) if match]
    if not dates:
        return
    misfits = {order: sum(not _fits(date, order) for date in dates) for order in ("dmy", "mdy", "ymd")}
    best, *equals = (order for order, count in misfits.items() if count == min(misfits.values()))
    if equals or misfits[best]:
        reason = f"The sample leaves open how to read dates such as {dates[0][0]}."
        yield Proposal("mydumper.csv.date-order", best, reason, True, list(misfits))
    else:
        yield Proposal("mydumper.csv.date-order", best, "Every date in the sample fits only this order.")


def _fits(date: re.Match[str], order: str) -> bool:
    parts = dict(zip(order, (int(date[1]), int(date[3]), int(date[4])), strict=True))
    return 1 <= parts["d"] <= 31 and 1 <= parts["m"] <= 12


def _propose_decimal_mark(values: list[str]) -> Iterator[Proposal]:
    key = "mydumper.csv.decimal-mark"
    point, comma = ({value for value in values if shape.fullmatch(value)} for shape in _NUMBERS.values())
    if not any("," in value or value.count(".") > 1 for value in point | comma):
        return
    only_point, only_comma = point - comma, comma - point
    mark, telling = (",", only_comma) if len(only_comma) > len(only_point) else (".", only_point)
    if bool(only_point) != bool(only_comma):
        yield Proposal(key, mark, f"It has numbers such as {min(telling)}.")
    else:
        example = min(value for value in point | comma if not value.lstrip("+-").isdigit())
        yield Proposal(key, mark, f"The sample leaves open how to read {example}.", True, list(_NUMBERS))

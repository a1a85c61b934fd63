"""Proposes settings from a sample. Where the sample allows two readings, the proposal is a question."""

import codecs
import re
from collections.abc import Collection, Iterator, Mapping

from importer.config import Settings
from importer.formats.csv.layout import sniff_layout
from importer.preview.records import Proposal
from importer.proposal.profile import looks_like_a_value
from importer.sources.columns import count_column_names
from importer.sources.files import DataFile
from importer.target.table import Table
from importer.values.complaints import guess_charset

CHARSET = "mydumper.data-character-set"
NULL = "mydumper.csv.null"
NULL_WORDS = ("", "NULL", "null", "N/A", "n/a", "#N/A", "NA", "NaN", "None", "-")

_FITS_AS_IT_IS = "The rows fit their table as they are."
RAW_BYTES = Proposal(CHARSET, "binary", _FITS_AS_IT_IS)

_ESCAPE = re.compile(rb"\\(.)", re.DOTALL)
_MYSQL_ESCAPES = frozenset(b"0btnrZN\\'\",;|\t\r\n")
_NUMERIC_FIELD = re.compile(rb"(?m)(?:^|[,;|\t] ?)\"?-?\d[-\d.,/: ]*\"?\r?(?:$|[,;|\t])")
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
        telling = b"\n".join(line for line in head.splitlines() if not line.isascii())
        name = guess_charset(telling) or "windows-1252"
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
        yield _yes_or_no(key, True, reason)


def propose_layout(
    settings: Settings, head: bytes, file: DataFile, table: Table | None
) -> Iterator[Proposal]:
    layout = sniff_layout(settings, head, file, None).layout
    yield Proposal("mydumper.csv.separator", layout.separator, f"It gives {layout.fields:,} fields.")
    key, names = "mydumper.csv.header", layout.names or ()
    if table and count_column_names(settings, table, names):
        yield Proposal(key, True, "The first row names columns of the table.")
    elif value := next(filter(looks_like_a_value, names), None):
        yield _yes_or_no(key, False, f"The first row holds {value[:40]!r}, which looks like data.")
    elif _NUMERIC_FIELD.search(head):
        yield Proposal(key, True, "The first row has only words, and later rows have numbers.")
    else:
        yield _yes_or_no(key, True, "All rows are text, so the first may be a header or data.")


def _yes_or_no(key: str, value: bool, reason: str) -> Proposal:
    return Proposal(key, value, reason, is_question=True, choices=["true", "false"])


def propose_spellings(fields: Mapping[int, Values], text_columns: Collection[int]) -> Iterator[Proposal]:
    """How NULL, dates and numbers are written, judged by the fields that mostly hold numbers or dates.

    Fields are given by their column's position. What goes into a text column is text, however it looks.
    """
    looks_typed = {position for position, values in fields.items() if _is_mostly_typed(values)}
    typed = looks_typed.difference(text_columns)

    def null_words_in(positions: Collection[int]) -> list[str]:
        return [word for word in NULL_WORDS if any(word in fields[position] for position in positions)]

    if words := null_words_in(typed):
        shown = ", ".join(repr(word) if word else "an empty field" for word in words)
        reason = f"Fields of numbers or dates also hold {shown}."
        is_text_too = not set(words).isdisjoint(null_words_in(fields.keys() - typed))
        if is_text_too:
            reason += " That becomes NULL in the text fields too."
        yield Proposal(NULL, ["\\N", *words], reason, is_text_too)
    elif null_words_in(looks_typed):
        yield Proposal(NULL, ["\\N"], _FITS_AS_IT_IS)
    values = [value.strip() for position in sorted(typed) for value in fields[position]]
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

"""What CSV files and sheets share: finding the header among the first rows."""

import re
from collections.abc import Sequence

from importer.errors import Place, SourceError
from importer.sources.columns import ColumnMap
from importer.target.table import Family, Table

MAX_TITLE_LINES = 30

_FIGURE = re.compile(r"[-+]?[.,]?[0-9][-+0-9.,:/ TZeE]*")  # A number, a date or a time.
_NO_WORD = re.compile(r"[-+.,]*[0-9].*|true|false|null|", re.IGNORECASE)
_TAKES_WORDS = (Family.ENUM, Family.SET, Family.JSON, Family.VECTOR, Family.OTHER)

Fields = Sequence[str | None]


def count_filled(fields: Fields) -> int:
    return sum(field is None or bool(field.strip()) for field in fields)


def header_names(fields: Fields) -> tuple[str, ...]:
    """The names, less the empty ones that spreadsheets leave after the last column."""
    names = [field or "" for field in fields]
    while names and not names[-1].strip():
        names.pop()
    return tuple(names)


def refuse_rows_above(header: Fields, title: Fields, at: Place) -> None:
    """A line above the header is skipped only if it is too short to be a row."""
    if count_filled(title) >= count_filled(header):
        raise SourceError(
            "This line stands above the header, but has enough fields to be a row.",
            at=at,
            fix="Remove it if it is a title, or move the header to the top.",
        )


def refuse_row_as_header(table: Table, columns: ColumnMap, fields: Fields, at: Place) -> None:
    """For a header that is to be skipped and names no column. A word above numbers shows it to be one."""
    texts = [(field or "").strip() for field in fields]
    above_figures = (
        texts[field]
        for column, field in zip(table.columns, columns.fields, strict=True)
        if field is not None and not column.type.is_string and column.type.family not in _TAKES_WORDS
    )
    if any(map(_FIGURE.fullmatch, texts)) and all(map(_NO_WORD.fullmatch, above_figures)):
        raise SourceError(
            "This would be skipped as the header, but it looks like a row.",
            at=at,
            fix="If the file has no header, set mydumper.csv.header = false. If this is its header, leave "
            "header-schema-match on, and map the names with rename in [[mydumper.columns]].",
        )

"""What CSV files and sheets share: finding the header among the first rows."""

import re
from collections.abc import Sequence
from itertools import pairwise

from importer.config import Settings
from importer.errors import Place, SourceError
from importer.sources.columns import ColumnMap, column_rule
from importer.target.table import Family, Table

MAX_TITLE_LINES = 30

_FIGURE = re.compile(r"[-+]?[.,]?[0-9][-+0-9.,:/ TZeE]*")  # A number, a date or a time.
_NUMBER = re.compile(r"[-+]?[.,]?[0-9][0-9., ]*(e[-+]?[0-9]+)?|true|false|null|", re.IGNORECASE)
_MOMENT = re.compile(r"-?[0-9]+[-/.:][0-9].*|[0-9]{6,}|null|", re.IGNORECASE)
_YEAR = re.compile("(19|20)[0-9]{2}")
_SPELLINGS = {
    **dict.fromkeys((Family.INTEGER, Family.FLOAT, Family.DOUBLE, Family.DECIMAL, Family.YEAR), _NUMBER),
    **dict.fromkeys((Family.DATE, Family.DATETIME, Family.TIMESTAMP, Family.TIME), _MOMENT),
}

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


def refuse_row_as_header(
    settings: Settings, table: Table, columns: ColumnMap, fields: Fields, at: Place
) -> None:
    """For a header that is to be skipped and names no column. Only what is plainly a row is refused."""
    texts = [(field or "").strip() for field in fields]
    figures = [text for text in texts if _FIGURE.fullmatch(text)]
    if column_rule(settings.mydumper, table.name).by_position or not figures:
        return
    if _would_fit(table, columns, texts) and not (_are_positions(texts) or _are_years_in_turn(figures)):
        raise SourceError(
            "This would be skipped as the header, but it looks like a row.",
            at=at,
            fix="If the file has no header, set mydumper.csv.header = false. If this is its header, list "
            "the column of each field with by-position in [[mydumper.columns]].",
        )


def _would_fit(table: Table, columns: ColumnMap, texts: list[str]) -> bool:
    return all(
        spelling.fullmatch(texts[field])
        for column, field in zip(table.columns, columns.fields, strict=True)
        if field is not None and (spelling := _SPELLINGS.get(column.type.family))
    )


def _are_positions(texts: list[str]) -> bool:
    """As pandas names its columns: `0,1,2`, or `,0,1` with an index."""
    names = texts if texts[0] else texts[1:]
    return names == [str(position) for position in range(len(names))]


def _are_years_in_turn(figures: list[str]) -> bool:
    """As in `Country,2023,2024` or `Country,2000,2010,2020`. Any two years might be a row's."""
    if not all(map(_YEAR.fullmatch, figures)):
        return False
    gaps = [abs(int(after) - int(before)) for before, after in pairwise(figures)]
    return gaps == [1] or (len(gaps) > 1 and 0 < min(gaps) == max(gaps))

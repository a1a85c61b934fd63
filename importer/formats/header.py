"""What CSV files and sheets share: finding the header among the first rows, and telling empty rows."""

from collections.abc import Sequence

from importer.config import Settings
from importer.errors import Place, SourceError
from importer.sources.columns import ColumnMap, names_a_column
from importer.target.table import Table

MAX_TITLE_LINES = 30

Fields = Sequence[str | None]


def count_column_names(settings: Settings, table: Table, fields: Fields) -> int:
    return sum(bool(name) and names_a_column(settings, table, name or "") for name in fields)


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


def can_be_empty(table: Table, columns: ColumnMap, empty_is_null: bool) -> bool:
    """Whether a row with nothing in it can be a row of the table, rather than a spreadsheet's leftover."""
    fed = {position for position, field in enumerate(columns.fields) if field is not None}
    if empty_is_null:
        return all(table.columns[position].nullable for position in fed)
    keyed = {part.column for key in table.unique_keys for part in key.parts}
    all_strings = all(table.columns[position].type.is_string for position in fed)
    return all_strings and (len(fed) == 1 or not fed & keyed)

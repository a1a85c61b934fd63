"""What CSV files and sheets share: finding the header among the first rows."""

from collections.abc import Sequence

from importer.errors import Place, SourceError

MAX_TITLE_LINES = 30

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

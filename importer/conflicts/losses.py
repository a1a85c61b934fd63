"""What is kept about a conflict and about a bad row."""

from typing import NamedTuple

from importer.errors import Place

# A row's values by column. None is NULL, and a column that took its default is absent.
Values = dict[str, str | None]


class RowImage(NamedTuple):
    at: Place | None  # None for a row that the table held.
    values: Values
    time_zone: str = ""  # Of its TIMESTAMP values, if that is not the job's own.


class Conflict(NamedTuple):
    number: int  # Tells it from the table's other conflicts, in every run of a step.
    index_name: str
    key: Values
    lost: RowImage
    kept: RowImage  # The row that it lost to, which under `replace` may lose to a later one in turn.


class SourceText(NamedTuple):
    """A row as a file holds it. The heading, then any number of such rows, make a file again."""

    format: str
    heading: bytes
    row: bytes


class Reject(NamedTuple):
    origin: int
    at: Place
    value: str | None  # None if it is NULL, or if no one value is to blame.
    reason: str
    values: Values
    text: SourceText

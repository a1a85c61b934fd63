"""The two rows of a conflict, column by column."""

from dataclasses import dataclass
from typing import NamedTuple

from lightning_web.jobs.models import ConflictRecord
from lightning_web.jobs.services import reviews

MAX_LISTED_COLUMNS = 8
MAX_LISTED_CHARS = 200


class Value(NamedTuple):
    text: str
    stands_for: str = ""  # NULL or DEFAULT, where there is no text.


class Line(NamedTuple):
    column: str
    values: tuple[Value, Value]  # The kept row's, then the dropped row's.
    differs: bool


@dataclass(frozen=True)
class Comparison:
    conflict: ConflictRecord
    key: str
    places: tuple[tuple[str, int | None], ...]  # The file and line of the kept row, then of the dropped one.
    lines: list[Line]
    omitted_columns: int
    is_identical: bool


def compare(conflict: ConflictRecord, *, is_brief: bool) -> Comparison:
    """The kept row is the one that the table holds now. A brief one prefers the columns that differ."""
    order = -1 if conflict.is_reversed else 1
    kept, dropped = (conflict.kept_values, conflict.lost_values)[::order]
    places = ((conflict.kept_file, conflict.kept_line), (conflict.lost_file, conflict.lost_line))[::order]
    columns, differing = list(kept | dropped), set(reviews.differing_columns(conflict))
    shown = set(
        sorted(columns, key=lambda name: name not in differing)[: MAX_LISTED_COLUMNS if is_brief else None]
    )
    lines = [
        Line(name, (_value(kept, name, is_brief), _value(dropped, name, is_brief)), name in differing)
        for name in columns
        if name in shown
    ]
    key = ", ".join(f"{name} = {value}" for name, value in conflict.key.items())
    return Comparison(conflict, key, places, lines, len(columns) - len(lines), not differing)


def _value(row: dict[str, str | None], column: str, is_brief: bool) -> Value:
    if (text := row.get(column)) is None:
        return Value("", "NULL" if column in row else "DEFAULT")
    return Value(f"{text[:MAX_LISTED_CHARS]}…" if is_brief and len(text) > MAX_LISTED_CHARS else text)

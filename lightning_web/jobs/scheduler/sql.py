"""Plain SQL for the statements that every step runs: the ORM takes ten times longer to build one."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.utils import CursorWrapper

Value = int | str | bool | datetime | None

MAX_PARAMETERS = 999  # Of one statement, in older SQLite.


def rows(statement: str, *values: Value) -> list[tuple[Any, ...]]:
    with _execute(statement, values) as cursor:
        return list(cursor.fetchall())


def change(statement: str, *values: Value) -> bool:
    """Whether the statement matched a row."""
    with _execute(statement, values) as cursor:
        return bool(cursor.rowcount)


def insert(head: str, rows: Sequence[Sequence[int | str | bytes | None]], tail: str = "") -> int:
    """Several rows to a statement, as `executemany` sends each alone. Returns how many were inserted."""
    inserted = 0
    if rows:
        marks, count = f"({', '.join(['%s'] * len(rows[0]))})", MAX_PARAMETERS // len(rows[0])
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            for part in (rows[first : first + count] for first in range(0, len(rows), count)):
                cursor.execute(f"{head} VALUES {', '.join([marks] * len(part))} {tail}", [*chain(*part)])
                inserted += cursor.rowcount
    return inserted


def _execute(statement: str, values: Sequence[Value]) -> CursorWrapper:
    connection = connections[DEFAULT_DB_ALIAS]
    adapt, cursor = connection.ops.adapt_datetimefield_value, connection.cursor()
    cursor.execute(statement, [adapt(value) if isinstance(value, datetime) else value for value in values])
    return cursor

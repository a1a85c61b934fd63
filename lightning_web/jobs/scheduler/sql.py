"""Plain SQL for the statements that every step runs: the ORM takes ten times longer to build one."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain, groupby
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
    """Several rows to a statement, as most drivers send each alone. Returns how many were inserted."""
    if not rows:
        return 0
    connection, width, inserted = connections[DEFAULT_DB_ALIAS], len(rows[0]), 0
    marks, count = f"({', '.join(['%s'] * width)})", MAX_PARAMETERS // width
    if connection.vendor == "mysql":  # Its driver joins rows by itself, and minds the size of a packet.
        count = 1
    parts = (list(chain.from_iterable(rows[first : first + count])) for first in range(0, len(rows), count))
    with connection.cursor() as cursor:
        for size, alike in groupby(parts, len):
            cursor.executemany(f"{head} VALUES {', '.join([marks] * (size // width))} {tail}", list(alike))
            inserted += cursor.rowcount
    return inserted


def _execute(statement: str, values: Sequence[Value]) -> CursorWrapper:
    connection = connections[DEFAULT_DB_ALIAS]
    adapt, cursor = connection.ops.adapt_datetimefield_value, connection.cursor()
    cursor.execute(statement, [adapt(value) if isinstance(value, datetime) else value for value in values])
    return cursor

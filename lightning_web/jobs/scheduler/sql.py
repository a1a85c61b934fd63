"""Plain SQL for the statements that every step runs: the ORM takes ten times longer to build one."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.utils import CursorWrapper

Value = int | str | bool | datetime | None


def rows(statement: str, *values: Value) -> list[tuple[Any, ...]]:
    with _execute(statement, values) as cursor:
        return list(cursor.fetchall())


def change(statement: str, *values: Value) -> bool:
    """Whether the statement matched a row."""
    with _execute(statement, values) as cursor:
        return bool(cursor.rowcount)


def change_many(statement: str, rows: Sequence[Sequence[Value | bytes]]) -> int:
    """Returns the number of rows changed."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.executemany(statement, rows)
        return int(cursor.rowcount)


def _execute(statement: str, values: Sequence[Value]) -> CursorWrapper:
    connection = connections[DEFAULT_DB_ALIAS]
    adapt, cursor = connection.ops.adapt_datetimefield_value, connection.cursor()
    cursor.execute(statement, [adapt(value) if isinstance(value, datetime) else value for value in values])
    return cursor

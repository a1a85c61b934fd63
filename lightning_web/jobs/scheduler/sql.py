"""Plain SQL for the statements that every step runs: the ORM takes ten times longer to build one."""

from datetime import datetime
from typing import Any

from django.db import connection

Value = int | str | bool | datetime | None


def rows(statement: str, *values: Value) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, _adapted(values))
        return list(cursor.fetchall())


def change(statement: str, *values: Value) -> bool:
    """Whether the statement matched a row."""
    with connection.cursor() as cursor:
        cursor.execute(statement, _adapted(values))
        return bool(cursor.rowcount)


def _adapted(values: tuple[Value, ...]) -> list[Value]:
    return [connection.ops.adapt_datetimefield_value(v) if isinstance(v, datetime) else v for v in values]

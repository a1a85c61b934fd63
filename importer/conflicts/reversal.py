"""Puts the row that lost a conflict in the place of the row that won, if that is still as it was imported.

Recorded values are text from before the server rounded or padded it, so they cannot be compared directly.
The winner's values are therefore written over the row once more, in a transaction. If that changes the row,
someone else had changed it, and everything is rolled back.
"""

import re
from typing import NamedTuple

from importer.conflicts.losses import Values
from importer.errors import TargetError, UnsupportedError
from importer.target.describe import describe_table
from importer.target.session import Session
from importer.target.table import Column, Family, Table, TableName, quote_name

_HEX = re.compile(r"0x((?:[0-9a-f]{2})+)")
_BY_HAND = "Change the row by hand; the conflict shows both."


class TargetChangedError(TargetError):
    """The table no longer holds the row as it was imported."""


class Side(NamedTuple):
    values: Values
    time_zone: str  # Of its TIMESTAMP values. Empty for the job's own.
    is_from_table: bool


def swap_rows(session: Session, name: TableName, held: Side, wanted: Side) -> None:
    table = describe_table(session, name)
    names = held.values.keys() | wanted.values.keys()
    if not (held.values and wanted.values):
        raise UnsupportedError("Only one row of this conflict was recorded.", fix=_BY_HAND)
    if table is None or not names - {"_tidb_rowid"} <= set(table.column_names):
        raise TargetChangedError("The table has been dropped or altered.", at=str(name), fix=_BY_HAND)
    given = [column for column in table.columns if column.name in names and not column.generated]
    differing = [column for column in given if _differs(column, held, wanted)]
    for column in differing:
        _require_exact(column, wanted)
    job_zone = session.time_zone
    session.execute("SET foreign_key_checks = 1, time_zone = %s", held.time_zone or job_zone)
    where, key = _locate(table, held.values)
    session.execute("BEGIN")
    try:
        _require_unchanged(
            session, table, [c for c in given if c.type.family != Family.BIT], held, where, key
        )
        # The key may be a TIMESTAMP, so the session keeps its zone and the new values are converted.
        zones = wanted.time_zone or job_zone, held.time_zone or job_zone
        _update(session, table, differing, wanted.values, where, key, zones)
        session.execute("COMMIT")
    finally:
        session.execute("ROLLBACK")


def _differs(column: Column, held: Side, wanted: Side) -> bool:
    is_zoned = column.type.family == Family.TIMESTAMP and held.time_zone != wanted.time_zone
    return is_zoned or held.values.get(column.name, ...) != wanted.values.get(column.name, ...)


def _require_exact(column: Column, side: Side) -> None:
    """A record has no room for whether a value was text or a number, which matters to a few types."""
    text, family = side.values.get(column.name), column.type.family
    if text is None:
        return
    as_bytes = bytes.fromhex(match[1]) if (match := _HEX.fullmatch(text)) else b""
    may_be_hex = (
        column.type.is_text and b"\0" in as_bytes and as_bytes.decode(errors="ignore").encode() == as_bytes
    )
    may_be_position = text.isdigit() and any(member.isdigit() for member in column.type.members)
    is_rounded = family == Family.FLOAT and side.is_from_table
    if family in (Family.BIT, Family.OTHER) or may_be_hex or may_be_position or is_rounded:
        problem = (
            f"The recorded value of {column.name} ({column.type}) cannot be written back with certainty."
        )
        raise UnsupportedError(problem, fix=_BY_HAND)


def _locate(table: Table, values: Values) -> tuple[str, list[object]]:
    for key in table.unique_keys:
        columns = [table.columns[part.column] for part in key.parts if part.column is not None]
        if len(columns) == len(key.parts) and all(values.get(column.name) is not None for column in columns):
            where = " AND ".join(f"{quote_name(column.name)} = %s" for column in columns)
            return where, [_argument(column, values) for column in columns]
    raise UnsupportedError("The row has no recorded key to find it by.", at=str(table.name), fix=_BY_HAND)


def _require_unchanged(
    session: Session, table: Table, columns: list[Column], held: Side, where: str, key: list[object]
) -> None:
    select = f"SELECT * FROM {table.name.sql} WHERE {where} LIMIT 2 FOR UPDATE"
    if len(before := session.query(select, *key)) == 1:
        _update(session, table, columns, held.values, where, key)
        if session.query(select, *key) == before:
            return
    raise TargetChangedError(
        "The row that was kept has since been changed, deleted or replaced by a later row.",
        at=str(table.name),
        fix=_BY_HAND,
    )


def _update(
    session: Session,
    table: Table,
    columns: list[Column],
    values: Values,
    where: str,
    key: list[object],
    zones: tuple[str, str] = ("", ""),
) -> None:
    assignments: list[str] = []
    arguments: list[object] = []
    for column in columns:
        if column.name not in values:
            expression = quote_name(column.name) if column.auto_increment else "DEFAULT"
        elif column.type.family == Family.TIMESTAMP and len(set(zones)) > 1 and values[column.name]:
            expression = "%s"
            arguments.append(_converted(session, values[column.name], zones))
        else:
            expression = "%s"
            arguments.append(_argument(column, values))
        assignments.append(f"{quote_name(column.name)} = {expression}")
    if assignments:
        session.execute(
            f"UPDATE {table.name.sql} SET {', '.join(assignments)} WHERE {where}", *arguments, *key
        )


def _converted(session: Session, moment: str | None, zones: tuple[str, str]) -> object:
    [(converted,)] = session.query("SELECT CONVERT_TZ(%s, %s, %s)", moment, *zones)
    if converted is None:
        raise UnsupportedError(f"The server cannot convert {moment} from {zones[0]}.", fix=_BY_HAND)
    return converted


def _argument(column: Column, values: Values) -> str | bytes | None:
    text = values[column.name]
    if text is None or not column.type.is_string or column.type.is_text:
        return text
    return bytes.fromhex(match[1]) if (match := _HEX.fullmatch(text)) else text.encode()

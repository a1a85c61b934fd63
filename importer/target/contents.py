"""Questions about what a table on the target holds."""

import math

from importer.target.session import Session
from importer.target.table import Table, TableName, quote_name


def has_rows(session: Session, name: TableName) -> bool:
    return bool(session.query(f"SELECT 1 FROM {_records(session, name)} LIMIT 1"))


def count_rows(session: Session, name: TableName) -> int:
    return int(session.query(f"SELECT COUNT(*) FROM {_records(session, name)}")[0][0])


def _records(session: Session, name: TableName) -> str:
    """The hint keeps TiDB off the indexes, which an interrupted physical import leaves empty."""
    return f"{name.sql} USE INDEX()" if session.server.is_tidb else name.sql


def server_id(session: Session, name: TableName) -> int:
    """TiDB's id for a table, which TRUNCATE changes too. 0 on other servers, or if it is gone."""
    if not session.server.is_tidb:
        return 0
    select = "SELECT TIDB_TABLE_ID FROM information_schema.TABLES WHERE"
    exactly = f"{select} TABLE_SCHEMA = %s AND TABLE_NAME = %s"
    # Older releases heed case here, though nowhere else. This form reads every table, so it comes second.
    in_any_case = f"{select} LOWER(TABLE_SCHEMA) = LOWER(%s) AND LOWER(TABLE_NAME) = LOWER(%s)"
    found = session.query(exactly, *name) or session.query(in_any_case, *name)
    return int(found[0][0]) if found else 0


def greatest_id(session: Session, table: Table, position: int, counter_bits: int) -> int:
    if not has_rows(session, table.name):
        return 0
    column = quote_name(table.columns[position].name)
    counter = column if counter_bits == 64 else f"{column} & {2**counter_bits - 1}"
    [(greatest,)] = session.query(f"SELECT MAX({counter}) FROM {table.name.sql} WHERE {column} > 0")
    return math.ceil(greatest or 0)

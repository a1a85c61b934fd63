"""Asking the target what a table looks like."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from importer.errors import TargetError, UnsupportedError
from importer.target.connection import ABSENT
from importer.target.create_table import read_create_table, read_engine
from importer.target.session import Session, SqlError
from importer.target.table import Table, TableName

# They change where a literal ends, or what SHOW CREATE TABLE leaves out.
_SYNTAX_MODES = {
    *("NO_BACKSLASH_ESCAPES", "ANSI_QUOTES", "NO_FIELD_OPTIONS", "NO_KEY_OPTIONS", "NO_TABLE_OPTIONS"),
    *("ANSI", "DB2", "MAXDB", "MSSQL", "MYSQL323", "MYSQL40", "ORACLE", "POSTGRESQL"),
}
_MEMBERS = re.compile(r"(?m)^(  `(?:[^`]|``)*` (?:enum|set)\()((?:'(?>(?:[^']|'')*)',?)+)")


def describe_table(session: Session, name: TableName) -> Table | None:
    """None if there is no such table."""
    sql = show_table(session, name)
    return read_create_table(sql, name, is_tidb=session.server.is_tidb) if sql else None


def show_table(session: Session, name: TableName) -> str | None:
    """Like `show_create`, but refuses what cannot be imported into."""
    if (sql := show_create(session, name)) is None:
        return None
    if is_view(sql):
        fix = "Route its data to a table, or leave it out with mydumper.filter."
        raise TargetError(
            "This is a view, and rows can only be imported into a table.", at=str(name), fix=fix
        )
    if not session.server.is_tidb:
        _require_transactions(session, name, read_engine(sql, name))
    return sql


def show_create(session: Session, name: TableName) -> str | None:
    """The definition of a table or a view, or None if there is neither."""
    try:
        with plain_syntax(session):
            sql = session.query(f"SHOW CREATE TABLE {name.sql}")[0][1]
    except SqlError as error:
        if error.code in ABSENT:
            return None
        error.at = error.at or str(name)
        raise
    return escape_members(sql) if session.server.is_tidb else str(sql)


def escape_members(shown: str) -> str:
    """In ENUM and SET members TiDB escapes NUL and line breaks, but not the backslash itself."""
    return _MEMBERS.sub(lambda match: match[1] + re.sub(r"\\(?![0nr])", r"\\\\", match[2]), shown)


def is_view(shown: str) -> bool:
    return shown.startswith("CREATE ALGORITHM")


@contextmanager
def plain_syntax(session: Session) -> Iterator[None]:
    """Have the server read and print DDL by the same rules as our tokenizer."""
    modes = session.sql_mode.split(",")
    if _SYNTAX_MODES.isdisjoint(modes):
        yield
        return
    session.execute("SET sql_mode = %s", ",".join(mode for mode in modes if mode not in _SYNTAX_MODES))
    try:
        yield
    finally:
        session.execute("SET sql_mode = %s", session.sql_mode)


def _require_transactions(session: Session, name: TableName, engine: str) -> None:
    if engine == "InnoDB":
        return
    answer = session.query("SELECT TRANSACTIONS FROM information_schema.ENGINES WHERE ENGINE = %s", engine)
    if answer != [("YES",)]:
        raise UnsupportedError(
            f"The table's engine, {engine}, has no transactions, so an interrupted import could double rows.",
            at=str(name),
            fix=f"Run ALTER TABLE {name.sql} ENGINE=InnoDB.",
        )

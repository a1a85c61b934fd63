"""Checking foreign keys after the load, during which they are off because tables come in any order."""

from collections.abc import Callable

from importer.target.connection import ABSENT
from importer.target.create_table import ForeignKey, read_foreign_keys
from importer.target.describe import show_create
from importer.target.retry import is_transient
from importer.target.session import Session, SqlError
from importer.target.table import TableName, quote_name
from importer.values.complaints import show


def find_orphans(session: Session, name: TableName, check: Callable[[], None]) -> list[str]:
    """A sentence for each foreign key of the table that some rows break, or that cannot be checked."""
    sql = show_create(session, name)
    findings = (
        _check_key(session, name, key, check) for key in (read_foreign_keys(sql, name) if sql else ())
    )
    return [finding for finding in findings if finding]


def _check_key(session: Session, child: TableName, key: ForeignKey, check: Callable[[], None]) -> str:
    columns = [f"child.{quote_name(column)}" for column in key.columns]
    referring = f"FROM {child.sql} AS child WHERE " + " AND ".join(f"{c} IS NOT NULL" for c in columns)
    pairs = zip(key.parent_columns, columns, strict=True)
    matching = " AND ".join(f"parent.{quote_name(theirs)} = {ours}" for theirs, ours in pairs)
    orphans = f"{referring} AND NOT EXISTS (SELECT 1 FROM {key.parent.sql} AS parent WHERE {matching})"
    parent = str(key.parent)
    try:
        [(count,)] = session.query_while(check, f"SELECT COUNT(*) {orphans}")
    except SqlError as error:
        if is_transient(error):
            raise
        if error.code not in ABSENT:
            return f"Foreign key {key.name} of {child} cannot be checked: {error.problem}"
        orphans, parent = referring, f"{parent}, which does not exist"
        [(count,)] = session.query_while(check, f"SELECT COUNT(*) {orphans}")
    as_bytes = ", ".join(f"CAST({column} AS BINARY)" for column in columns)
    examples = session.query_while(check, f"SELECT {as_bytes} {orphans} LIMIT 1") if count else []
    if not examples:
        return ""
    values = ", ".join(map(show, examples[0]))
    rows = "1 row has" if count == 1 else f"{count:,} rows have"
    example = f"({', '.join(key.columns)}) = ({values})"
    return f"Foreign key {key.name} of {child}: {rows} no parent in {parent}, such as {example}."

"""What the server's refusals and warnings say about our rows."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pymysql.constants import ER

from importer.errors import BadValueError, DuplicateKeyError, ImporterError, Place
from importer.logical.inserts import Inserts, Statement
from importer.target.session import Session, SqlError
from importer.target.table import Table, UniqueKey
from importer.values.adjustments import MAX_EXAMPLES, Adjustment
from importer.values.complaints import show

DUPLICATE_FIX = "Remove one of the rows, or set conflict.strategy to 'replace' or 'ignore'."

_ENTRY_TOO_LARGE = 8025
# Errors that one row can cause. Any other is the server's or the account's, and no row is blamed for it.
_ROW_ERRORS = {
    *(ER.DUP_ENTRY, 1586),
    *(1048, 1263, 1364),  # NULL, or no default.
    *(167, 1264, 1265, 1292, 1300, 1365, 1366, 1367, 1406, 1411, 1416, 1441, 1467, 1690, 3854, 8033, 8179),
    *(1452, 1526, 1591, 1644, 3819, 4025),  # A foreign key, a partition, a trigger or a check.
    *(3140, 3141, 3143, 3144, 3146, 3157, 3752, 3903, 3904, 3907, 8129),  # JSON, and indexes over it.
    *(1118, _ENTRY_TOO_LARGE, 8178, 8216),  # Sizes, and AUTO_RANDOM.
    # The complaints of a function in a generated column, a default or a check; then MariaDB's JSON ones.
    *(1139, 1210, 1256, 1259, 1301, 1525, 1919, 1958, 1977, 3145, 3149, 3153, 3154, 3158, 3165, 3853),
    *range(4035, 4045),
}
# TiDB has no code of its own for a bad vector, or for an object under a multi-valued index.
_GENERAL_ERRORS = (ER.UNKNOWN_ERROR, ER.NOT_SUPPORTED_YET)
_ROW_COMPLAINT = re.compile(r"\bvector\b|out of range for float32|CAST-ing JSON", re.IGNORECASE)
_NAMED_COLUMN = re.compile(r"(?:[Cc]olumn|Field) (?:'([^']+)'|`.*`\.`(.+)` at row)")


class DuplicateRowError(DuplicateKeyError):
    """`values` holds our row's text for each part of `key`, or None where the server computes that part."""

    def __init__(
        self, words: str, at: Place, origin: int, key: UniqueKey | None, values: tuple[bytes | None, ...]
    ) -> None:
        problem = f"Another row has the same unique key: {words}"
        if key and None not in values:  # The server's own words cut the values short, and run them together.
            problem = f"Another row has ({', '.join(map(show, values))}) in key {key.name}. {words}"
        super().__init__(problem, at=at, fix=DUPLICATE_FIX)
        self.origin = origin  # Of our row.
        self.key = key
        self.values = values


class Refusal(NamedTuple):
    row: int
    error: ImporterError
    sql: bytes  # The statement for that row alone.


def may_be_a_rows_fault(error: SqlError) -> bool:
    if error.code in _GENERAL_ERRORS:
        return bool(_ROW_COMPLAINT.search(error.message))
    return error.code in _ROW_ERRORS


def insert_by_halves(
    session: Session, inserts: Inserts, statement: Statement, warnings: list[Adjustment]
) -> Iterator[Refusal]:
    """Insert every row that the server takes, in order, in an open transaction that checks keys at once.

    A refused statement leaves nothing behind, and accepted halves stay, so that a row meets those before it.
    An error that has ended the transaction is raised, or what follows would be committed with no marker.
    """
    pending = [statement.rows]
    while pending:
        rows = pending.pop()
        try:
            session.execute(sql := inserts.sql(statement, rows))
        except SqlError as error:
            if not (may_be_a_rows_fault(error) and session.is_still_in_transaction()):
                raise
            if len(rows) == 1:
                yield Refusal(rows[0], _blame(error, inserts, statement, rows[0]), sql)
            else:
                pending += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
        else:
            warnings += read_warnings(session, inserts.table) if session.warning_count else ()


def read_warnings(session: Session, table: Table) -> Iterator[Adjustment]:
    """Those of the last statement. A server counts more than it lists."""
    total = session.warning_count
    counts: Counter[tuple[str, int]] = Counter()
    examples: dict[tuple[str, int], dict[str, None]] = {}
    for code, message in session.warnings():
        position = _named_column(message, table)
        key = "" if position is None else table.columns[position].name, code
        counts[key] += 1
        examples.setdefault(key, {})[_without_row(message)] = None
    for (column, code), count in counts.items():
        shown = tuple(examples[column, code])[:MAX_EXAMPLES]
        yield Adjustment(
            column=column, reason=f"stored with the server's warning {code}", count=count, examples=shown
        )
    if (unlisted := total - counts.total()) > 0:
        reason = "stored with further warnings, which the server does not list"
        yield Adjustment(column="", reason=reason, count=unlisted, examples=())


def _blame(error: SqlError, inserts: Inserts, statement: Statement, row: int) -> ImporterError:
    words = f"The server says: {_without_row(error.problem)}"
    if error.code in (ER.DUP_ENTRY, 1586):
        key, values = _named_key(error.message, inserts.table), inserts.values(statement, row)
        parts = (
            tuple(None if part.column is None else values.get(part.column) for part in key.parts)
            if key
            else ()
        )
        return DuplicateRowError(words, inserts.place(row), inserts.origin(row), key, parts)
    if error.code == _ENTRY_TOO_LARGE:
        return BadValueError(
            f"The row is larger than TiDB allows, which is 6 MiB by default. {words}",
            at=inserts.place(row),
            fix="Raise tidb.session-vars.tidb_txn_entry_size_limit, and TiKV's raft-entry-max-size to match.",
        )
    at = inserts.place(row, _named_column(error.message, inserts.table))
    return BadValueError(f"The row is refused. {words}", at=at, fix="Correct the row, or change the table.")


def _named_key(message: str, table: Table) -> UniqueKey | None:
    """TiDB ends with `for key 'table.key'`, and MariaDB with `for key 'key'`."""
    named = message.rpartition(" for key '")[2].removesuffix("'").lower()
    prefix = f"{table.name.table.lower()}."
    return next(
        (key for key in table.unique_keys if named in (key.name.lower(), prefix + key.name.lower())), None
    )


def _named_column(message: str, table: Table) -> int | None:
    names = ["".join(groups).lower() for groups in _NAMED_COLUMN.findall(message)]
    return next((at for at, column in enumerate(table.columns) if [column.name.lower()] == names[-1:]), None)


def _without_row(message: str) -> str:
    """The server counts rows within a statement, which would mislead."""
    return re.sub(r" at row \d+", "", message)

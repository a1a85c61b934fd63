"""Conflicts and bad rows on the target, in the tables where Lightning's users look for them.

A record's id follows from its job, table and row, so that writing it twice leaves one. It is negative, so
that Lightning's own counter goes on undisturbed. `offset` holds the line.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b

from pymysql.constants import ER

from importer.conflicts.losses import Conflict, Reject, Values
from importer.errors import Place
from importer.target.connection import DENIED
from importer.target.session import Session, SqlError
from importer.target.table import TableName, quote_name

MAX_TEXT_CHARACTERS = 16_000  # What a TEXT column is sure to hold.
MAX_PATH_CHARACTERS = 2048
STATEMENT_BYTES = 2**19

REJECTS, CONFLICTS = "type_error_v2", "conflict_records_v2"

_COLUMNS = "task_id, table_name, path, `offset`, error, row_data"
_COMMON = """id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, task_id BIGINT NOT NULL,
    create_time DATETIME(6) NOT NULL DEFAULT NOW(6), table_name VARCHAR(261) NOT NULL,
    path VARCHAR(2048) NOT NULL, `offset` BIGINT NOT NULL, error TEXT NOT NULL"""
_TABLES = {
    REJECTS: f"{_COMMON}, row_data TEXT NOT NULL",
    CONFLICTS: f"{_COMMON}, row_id BIGINT NOT NULL, row_data TEXT NOT NULL, KEY (task_id, table_name)",
}
# Each side's columns of conflict_view.
_OURS = """SELECT 1 AS is_precheck_conflict, task_id, create_time, table_name, NULL AS index_name,
    NULL AS key_data, row_data, NULL AS raw_key, NULL AS raw_value, NULL AS raw_handle, NULL AS raw_row,
    NULL AS kv_type, path, `offset`, error, row_id FROM {}.conflict_records_v2"""
_LIGHTNINGS = """SELECT 0, task_id, create_time, table_name, index_name, key_data, row_data, raw_key,
    raw_value, raw_handle, raw_row, kv_type, NULL, NULL, NULL, NULL FROM {}.conflict_error_v4"""


class TaskInfo:
    def __init__(self, session: Session, job_key: str, task_id: int, table: TableName) -> None:
        self._session, self._table = session, table
        self._database = quote_name(session.settings.lightning.task_info_schema_name)
        self._first_id = int.from_bytes(blake2b(f"{job_key} {table.sql}".encode(), digest_size=8).digest())
        self._owner = f"{task_id},{_text(table.sql)}"

    def write_rejects(self, rejects: Sequence[Reject]) -> None:
        records = [self._record(each.origin, each.at, _reason(each), _row_data(each), "") for each in rejects]
        self.prepare(REJECTS)
        self._insert(REJECTS, _COLUMNS, records)

    def write_conflicts(self, conflicts: Sequence[Conflict]) -> None:
        records = [
            self._record(each.number, each.lost.at, _describe(each), _tuple(each.lost.values), ",0")
            for each in conflicts
        ]
        has_older_table = self.prepare(CONFLICTS)
        self._insert(CONFLICTS, f"{_COLUMNS}, row_id", records)
        if has_older_table:
            self._copy_to_older_table([self._id(each.number) for each in conflicts])

    def _id(self, number: int) -> int:
        return (self._first_id + number) % 2**63 - 2**63

    def _record(self, number: int, at: Place | None, error: str, row_data: str, rest: str) -> str:
        place = f"{_path(at.file)},{at.line or 0}" if at else "'',0"
        return f"({self._id(number)},{self._owner},{place},{_text(error)},{_text(row_data)}{rest})"

    def prepare(self, table: str) -> bool:
        """Create what is missing. True if an older Lightning has left a table in place of our view."""
        session, database = self._session, self._database
        query = "SELECT TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s"
        found = session.query(query, session.settings.lightning.task_info_schema_name)
        present = {str(name): str(kind) for name, kind in found}
        if table not in present:
            if not present:
                session.execute(f"CREATE DATABASE IF NOT EXISTS {database}")
            session.execute(
                f"CREATE TABLE IF NOT EXISTS {database}.{table} ({_TABLES[table]}) CHARSET utf8mb4"
            )
        if table != CONFLICTS:
            return False
        if "conflict_records" not in present:
            self._create_view("conflict_records", f"SELECT * FROM {database}.{table}")
        if "conflict_view" not in present or not self._view_shows(table):
            sides = [_OURS, _LIGHTNINGS] if "conflict_error_v4" in present else [_OURS]
            self._create_view("conflict_view", " UNION ALL ".join(side.format(database) for side in sides))
        return present.get("conflict_records") == "BASE TABLE"

    def _view_shows(self, table: str) -> bool:
        with suppress(SqlError):
            return table in self._session.query(f"SHOW CREATE VIEW {self._database}.conflict_view")[0][1]
        return True

    def _create_view(self, name: str, select: str) -> None:
        try:
            self._session.execute(f"CREATE OR REPLACE VIEW {self._database}.{name} AS {select}")
        except SqlError as error:
            if error.code not in (ER.TABLE_EXISTS_ERROR, *DENIED):
                raise

    def _insert(self, table: str, columns: str, records: list[str]) -> None:
        head, first, size = f"INSERT IGNORE INTO {self._database}.{table} (id, {columns}) VALUES ", 0, 0
        for end, record in enumerate(records, 1):
            size += len(record)
            if size > STATEMENT_BYTES or end == len(records):
                self._session.execute(head + ",".join(records[first:end]))
                first, size = end, 0

    def _copy_to_older_table(self, ids: list[int]) -> None:
        """It has no ids, so a record is known by what it says."""
        older, columns = f"{self._database}.conflict_records", f"{_COLUMNS}, row_id"
        same = " AND ".join(f"old.{name} = BINARY ours.{name}" for name in ("path", "error", "row_data"))
        self._session.execute(
            f"INSERT INTO {older} ({columns}) SELECT {columns} FROM {self._database}.{CONFLICTS} AS ours "
            f"WHERE id IN %s AND NOT EXISTS (SELECT 1 FROM {older} AS old WHERE old.task_id = ours.task_id "
            f"AND old.table_name = %s AND old.`offset` = ours.`offset` AND {same})",
            ids,
            self._table.sql,
        )


def _reason(reject: Reject) -> str:
    return f"{reject.at}: {reject.reason}"


def _row_data(reject: Reject) -> str:
    return _tuple(reject.values) if reject.values else reject.text.row.decode(errors="replace")


def _describe(conflict: Conflict) -> str:
    winner = conflict.kept.at or "a row of the table"
    entry = f"Duplicate entry {_tuple(conflict.key)} for key '{conflict.index_name}'"
    return f"{entry}: lost to {winner}: {_tuple(conflict.kept.values)}"


def _tuple(values: Values) -> str:
    literals = [
        "NULL" if value is None else "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
        for value in values.values()
    ]
    return f"({','.join(literals)})"


@lru_cache(256)
def _path(path: str) -> str:
    return _text(path[-MAX_PATH_CHARACTERS:])


def _text(text: str) -> str:
    """A literal that means the same in every SQL mode."""
    text = text[:MAX_TEXT_CHARACTERS]
    if text.isascii() and "\\" not in text:
        return "'" + text.replace("'", "''") + "'"
    return f"x'{text.encode(errors='replace').hex()}'"

"""Conflicts and bad rows on the target, in the tables where Lightning's users look for them.

A record's id is a negative hash of what it is about, so that writing it twice leaves one, and Lightning's own
counter goes on undisturbed. `offset` holds the line.
"""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b

from pymysql.constants import ER

from importer.conflicts.records import Conflict, Reject, RowImage, Values
from importer.target.session import Session, SqlError
from importer.target.table import TableName, quote_name

MAX_TEXT_CHARACTERS = 16_000  # What a TEXT column is sure to hold.
MAX_PATH_CHARACTERS = 2048
STATEMENT_BYTES = 2**19

REJECTS, CONFLICTS = "type_error_v2", "conflict_records_v2"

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
        self._session, self._job_key, self._task_id, self._table = session, job_key, task_id, table
        self._database = quote_name(session.settings.lightning.task_info_schema_name)

    def write_rejects(self, rejects: Sequence[Reject]) -> None:
        records = [
            (*self._head(each.origin, RowImage(each.at, {})), _cut(_reason(each)), _row_data(each))
            for each in rejects
        ]
        self.prepare(REJECTS)
        self._insert(REJECTS, "row_data", records)

    def write_conflicts(self, conflicts: Sequence[Conflict]) -> None:
        records = [
            (*self._head(each.number, each.lost), _cut(_describe(each)), 0, _tuple(each.lost.values))
            for each in conflicts
        ]
        for name in self.prepare(CONFLICTS):
            self._insert(name, "row_id, row_data", records)

    def _head(self, number: int, row: RowImage) -> tuple[object, ...]:
        digest = blake2b(f"{self._job_key} {self._table.sql} {number}".encode(), digest_size=8).digest()
        path, line = (row.at.file[-MAX_PATH_CHARACTERS:], row.at.line or 0) if row.at else ("", 0)
        return -1 - (int.from_bytes(digest) >> 1), self._task_id, self._table.sql, path, line

    def prepare(self, table: str) -> list[str]:
        """Create what is missing. Returns the tables to write to."""
        session, database = self._session, self._database
        query = "SELECT TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s"
        present = dict(session.query(query, session.settings.lightning.task_info_schema_name))
        if table not in present:
            if not present:
                session.execute(f"CREATE DATABASE IF NOT EXISTS {database}")
            session.execute(
                f"CREATE TABLE IF NOT EXISTS {database}.{table} ({_TABLES[table]}) CHARSET utf8mb4"
            )
        if table != CONFLICTS:
            return [table]
        if "conflict_records" not in present:
            self._create_view("conflict_records", f"SELECT * FROM {database}.{table}")
        if "conflict_view" not in present or not self._view_shows(table):
            sides = [_OURS, _LIGHTNINGS] if "conflict_error_v4" in present else [_OURS]
            self._create_view("conflict_view", " UNION ALL ".join(side.format(database) for side in sides))
        # An older Lightning leaves a table under the name that is otherwise a view.
        return [table, "conflict_records"] if present.get("conflict_records") == "BASE TABLE" else [table]

    def _view_shows(self, table: str) -> bool:
        with suppress(SqlError):
            return table in self._session.query(f"SHOW CREATE VIEW {self._database}.conflict_view")[0][1]
        return True

    def _create_view(self, name: str, select: str) -> None:
        try:
            self._session.execute(f"CREATE OR REPLACE VIEW {self._database}.{name} AS {select}")
        except SqlError as error:
            if error.code not in (ER.TABLE_EXISTS_ERROR, ER.TABLEACCESS_DENIED_ERROR):
                raise

    def _insert(self, table: str, last_columns: str, records: list[tuple[object, ...]]) -> None:
        columns = f"task_id, table_name, path, `offset`, error, {last_columns}"
        if table == "conflict_records":
            self._insert_without_ids(table, columns, records)
            return
        head, portion, size = f"INSERT IGNORE INTO {self._database}.{table} (id, {columns}) VALUES ", [], 0
        for number, record in enumerate(records, 1):
            portion.append(record)
            size += sum(4 * len(value) for value in record if isinstance(value, str))
            if size > STATEMENT_BYTES or number == len(records):
                self._session.execute(head + ",".join(["%s"] * len(portion)), *portion)
                portion, size = [], 0

    def _insert_without_ids(self, table: str, columns: str, records: list[tuple[object, ...]]) -> None:
        """Copies the records that the older table lacks."""
        same = " AND ".join(f"old.{name} = BINARY new.{name}" for name in ("path", "error", "row_data"))
        self._session.execute(
            f"INSERT INTO {self._database}.{table} ({columns}) SELECT {columns} "
            f"FROM {self._database}.{table}_v2 AS new WHERE id IN %s AND NOT EXISTS (SELECT 1 FROM "
            f"{self._database}.{table} AS old WHERE old.task_id = new.task_id AND "
            f"old.table_name = %s AND old.`offset` = new.`offset` AND {same})",
            [record[0] for record in records],
            self._table.sql,
        )


def _reason(reject: Reject) -> str:
    return f"{reject.at}: {reject.reason}"


def _row_data(reject: Reject) -> str:
    return _tuple(reject.values) if reject.values else _cut(reject.text.row.decode(errors="replace"))


def _describe(conflict: Conflict) -> str:
    winner = conflict.kept.at or "a row of the table"
    entry = f"Duplicate entry {_tuple(conflict.key)} for key '{conflict.index}'"
    return f"{entry}: lost to {winner}: {_tuple(conflict.kept.values)}"


def _tuple(values: Values) -> str:
    literals = (
        "NULL" if value is None else "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
        for value in values.values()
    )
    return _cut(f"({','.join(literals)})")


def _cut(text: str) -> str:
    return text[:MAX_TEXT_CHARACTERS]

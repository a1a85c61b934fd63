"""Progress kept on the target, in the same transactions as the rows themselves.

Each transaction inserts one marker: (table, chunk, first row) -> row count. A chunk's markers form a chain
from row 0, and the primary key lets each link be made once, which is a compare-and-set that needs only the
INSERT right. Each job has a marker table of its own.

Markers with a negative table number are notes for other jobs: which table each number stands for, and that
the job has ended although its marker table could not be dropped. The one note that another job may add
says that a table has been emptied since. It has that table's number, and so goes when the table starts again.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from hashlib import blake2b

from pymysql.constants import ER

from importer.target.connection import ABSENT, DENIED, ignoring
from importer.target.session import Session, SqlError
from importer.target.table import TableName, quote_name

LOCK_TIMEOUT_S = 60
OWN_DATABASE = "lightning_metadata"  # One of any other name may be somebody's, however empty.

_NAMING, _ENDED = -1, -2
_NO_CHUNK = bytes(16)
_TABLE_NAME = re.compile("_lightning_web_([0-9a-f]{32})")

_COLUMNS = """(
    table_number INT NOT NULL,
    chunk BINARY(16) NOT NULL,
    first_row BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    PRIMARY KEY (table_number, chunk, first_row) /*T![clustered_index] CLUSTERED */
) ENGINE=InnoDB COMMENT='The progress of an unfinished Lightning Web import'"""


@dataclass(frozen=True)
class Markers:
    job_key: str
    database: str

    @property
    def table(self) -> TableName:
        return TableName(self.database, f"_lightning_web_{self.job_key}")

    def rows_loaded(self, session: Session, table_number: int) -> int:
        return _sum_rows(session, self, "table_number = %s", table_number)

    def rows_by_table(self, session: Session) -> dict[int, int]:
        """Nothing if another process has just dropped the markers."""
        sums = f"SELECT table_number, SUM(row_count) FROM {self.table.sql} WHERE table_number >= 0"
        with ignoring(*ABSENT, *DENIED):
            return {int(number): int(rows) for number, rows in session.query(f"{sums} GROUP BY table_number")}
        return {}

    def name_table(self, session: Session, table_number: int, name: TableName, server_id: int) -> None:
        self._note(session, _NAMING, _identify(name, server_id), table_number)

    def has_left_rows(self, session: Session, name: TableName, server_id: int) -> bool:
        with ignoring(*ABSENT, *DENIED):
            numbers = self._numbers(session, {name: server_id})
            if any(self.rows_loaded(session, n) > 0 and not self.is_superseded(session, n) for n in numbers):
                return not session.query(f"SELECT 1 FROM {self.table.sql} WHERE table_number = %s", _ENDED)
        return False

    def supersede(self, session: Session, server_ids: Mapping[TableName, int]) -> None:
        """Another job has found these tables empty, so the rows that these markers vouch for are gone."""
        with ignoring(*ABSENT, *DENIED):
            for number in self._numbers(session, server_ids):
                if self.rows_loaded(session, number) > 0:
                    self._note(session, number, _NO_CHUNK, 0)

    def is_superseded(self, session: Session, table_number: int) -> bool:
        note = f"SELECT 1 FROM {self.table.sql} WHERE table_number = %s AND chunk = %s"
        return bool(session.query(note, table_number, _NO_CHUNK))

    def drop(self, session: Session) -> list[str]:
        """Drop the marker table, and the bookkeeping database if nothing else is in it. Returns remarks."""
        try:
            session.execute(f"DROP TABLE IF EXISTS {self.table.sql}")
        except SqlError as error:
            if error.code not in DENIED:
                raise
            with ignoring(*ABSENT, *DENIED):
                self._note(session, _ENDED, _NO_CHUNK, 0)
            return [f"{self.table} is no longer needed, but this user may not drop it."]
        if self.database == session.settings.lightning.meta_schema_name == OWN_DATABASE:
            with _bookkeeping_lock(session), ignoring(ER.BAD_DB_ERROR, *DENIED):
                if not session.query(f"SHOW TABLES FROM {quote_name(self.database)}"):
                    session.execute(f"DROP DATABASE {quote_name(self.database)}")
        return []

    def _note(self, session: Session, kind: int, subject: bytes, number: int) -> None:
        with ignoring(ER.DUP_ENTRY):
            session.execute(f"INSERT INTO {self.table.sql} VALUES (%s, %s, %s, 0)", kind, subject, number)

    def _numbers(self, session: Session, server_ids: Mapping[TableName, int]) -> list[int]:
        wanted = {_identify(name, server_id) for name, server_id in server_ids.items()}
        notes = session.query(
            f"SELECT chunk, first_row FROM {self.table.sql} WHERE table_number = %s", _NAMING
        )
        return [int(number) for subject, number in notes if subject in wanted]


class ChunkMarkers:
    """The chain of one chunk."""

    _CONDITION = "table_number = %s AND chunk = %s"

    def __init__(self, markers: Markers, table_number: int, chunk_key: str) -> None:
        self._markers = markers
        self._key = table_number, _digest(chunk_key)

    def rows_loaded(self, session: Session) -> int:
        """It may miss a commit in flight, so it can show that rows are loaded, never that they are not."""
        return _sum_rows(session, self._markers, self._CONDITION, *self._key)

    def begin(self, session: Session, first_row: int, row_count: int) -> None:
        """Open a transaction that claims these rows. TiDB reports a lost claim only at COMMIT."""
        session.execute("BEGIN OPTIMISTIC" if session.server.is_tidb else "BEGIN")
        self.mark(session, first_row, row_count)

    def mark(self, session: Session, first_row: int, row_count: int) -> None:
        """In an open transaction. A negative count, in a chain of its own, takes back claimed rows."""
        sql = f"INSERT INTO {self._markers.table.sql} VALUES (%s, %s, %s, %s)"
        session.execute(sql, *self._key, first_row, row_count)

    def rows_claimed_from(self, session: Session, first_row: int) -> int:
        return _sum_rows(
            session, self._markers, f"{self._CONDITION} AND first_row = %s", *self._key, first_row
        )


def create_markers(session: Session, job_key: str, fallback_database: str) -> str:
    """Create the job's marker table unless it exists, and return the database that holds it."""
    if database := session.settings.lightning.meta_schema_name:
        with ignoring(*ABSENT, *DENIED):
            # Every table of the job comes here, and TiDB's named locks are slow to pass on.
            session.query(f"SELECT 1 FROM {Markers(job_key, database).table.sql} LIMIT 0")
            return database
        with _bookkeeping_lock(session), ignoring(*DENIED):
            session.execute(f"CREATE DATABASE IF NOT EXISTS {quote_name(database)}")
            _create_table(session, Markers(job_key, database))
            return database
    try:
        _create_table(session, Markers(job_key, fallback_database))
    except SqlError as error:
        if error.code in DENIED:
            error.fix = (
                "Logical mode keeps its progress in a table on the target. Grant CREATE, DROP, INSERT and "
                f"SELECT on {fallback_database}, or on the database that lightning.meta-schema-name names."
            )
        raise
    return fallback_database


def find_markers(session: Session, databases: Iterable[str], *, but: str = "") -> list[Markers]:
    """Those of the jobs that import into these databases, as far as this user sees them."""
    found = []
    for database in sorted({session.settings.lightning.meta_schema_name, OWN_DATABASE, *databases} - {""}):
        with ignoring(*ABSENT, *DENIED):
            names = session.query(f"SHOW TABLES FROM {quote_name(database)} LIKE '_lightning_web_%'")
            matches = (_TABLE_NAME.fullmatch(name) for (name,) in names)
            found += [Markers(match[1], database) for match in matches if match and match[1] != but]
    return found


def _identify(name: TableName, server_id: int) -> bytes:
    """TiDB's id follows a table through RENAME, and not through TRUNCATE."""
    return _digest(str(server_id or name.sql.lower()))


def _digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogateescape"), digest_size=16).digest()


def _create_table(session: Session, markers: Markers) -> None:
    session.execute(f"CREATE TABLE IF NOT EXISTS {markers.table.sql} {_COLUMNS}")


def _bookkeeping_lock(session: Session) -> AbstractContextManager[None]:
    """Keeps one job from dropping the shared database just as another puts its table there."""
    return session.named_lock("markers", LOCK_TIMEOUT_S)


def _sum_rows(session: Session, markers: Markers, condition: str, *args: object) -> int:
    [(rows,)] = session.query(f"SELECT SUM(row_count) FROM {markers.table.sql} WHERE {condition}", *args)
    return int(rows or 0)

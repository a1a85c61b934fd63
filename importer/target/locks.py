"""Which job may write to a table, kept on the target so that every installation sees it.

Each database that is being imported into has a table of leases, with a row for each job: the tables that it
holds, and until when. That database is the one place which all of its writers can reach. A lease outlives a
connection, a worker and a restart of the server, and any of a job's workers can renew it.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from hashlib import blake2b

from importer.errors import TargetError
from importer.target.connection import ABSENT, DENIED, ignoring
from importer.target.session import Session
from importer.target.table import TableName

LEASES = "_lightning_web_locks"
TURN_TIMEOUT_S = 60
SILENCE_S = 20  # After which the server hangs up on a process that has stalled during its turn.

_COLUMNS = """(
    job CHAR(32) NOT NULL PRIMARY KEY,
    holder VARBINARY(1200) NOT NULL,
    table_hashes LONGBLOB NOT NULL,
    expires_at DATETIME(6) NOT NULL
) ENGINE=InnoDB COMMENT='The tables that Lightning Web is importing into right now'"""
_EXPIRY = "UTC_TIMESTAMP(6) + INTERVAL %s SECOND"


class TableLockedError(TargetError):
    """Another job holds a table."""


def unlocked_warning(names: Iterable[TableName], locked_databases: Iterable[str]) -> str:
    """Empty if all are locked."""
    unlocked = ", ".join(sorted({name.database for name in names} - {*locked_databases}))
    needs = "locks need CREATE, DROP, SELECT, INSERT, UPDATE and DELETE there"
    return unlocked and f"Nothing keeps other imports out of {unlocked}: {needs}."


@dataclass(frozen=True)
class TableLocks:
    """One job's locks. The session must be theirs alone."""

    session: Session
    job_key: str

    def take(self, tables: Iterable[TableName], holder: str, duration_s: int) -> list[str]:
        """Take all of them or none, so that two jobs cannot wait for each other.

        Returns the databases that now hold a lease. One that is absent, or where this user may not keep
        a table, is left out.
        """
        by_database: dict[str, dict[str, TableName]] = defaultdict(dict)
        for name in tables:
            by_database[name.database][blake2b(name.table.lower().encode(), digest_size=8).hexdigest()] = name
        taken = []
        with self._turn():
            for database, wanted in by_database.items():
                with ignoring(*ABSENT, *DENIED):
                    self._require_free(database, wanted)
            for database, wanted in by_database.items():
                with ignoring(*ABSENT, *DENIED):
                    self.session.execute(f"CREATE TABLE IF NOT EXISTS {_leases(database)} {_COLUMNS}")
                    row = self.job_key, holder.encode(), " ".join(wanted), duration_s
                    self.session.execute(
                        f"REPLACE INTO {_leases(database)} VALUES (%s, %s, %s, {_EXPIRY})", *row
                    )
                    self.session.execute(f"UPDATE {_leases(database)} SET job = job WHERE 0")  # May we renew?
                    taken.append(database)
        return taken

    def renew(self, databases: Iterable[str], duration_s: int) -> bool:
        """False if another job may have written meanwhile: whoever takes a lock deletes the expired ones."""
        with ignoring(*ABSENT):
            update = f"SET expires_at = {_EXPIRY} WHERE job = %s"
            return all(
                self.session.execute(f"UPDATE {_leases(database)} {update}", duration_s, self.job_key)
                for database in databases
            )
        return False

    def is_held(self, database: str) -> bool:
        with ignoring(*ABSENT, *DENIED):
            live = "job = %s AND expires_at >= UTC_TIMESTAMP(6)"
            return bool(self.session.query(f"SELECT 1 FROM {_leases(database)} WHERE {live}", self.job_key))
        return False

    def release(self, databases: Iterable[str]) -> None:
        """The last job to leave a database takes the table of leases with it."""
        with self._turn():
            for table in map(_leases, databases):
                with ignoring(*ABSENT, *DENIED):
                    gone = "job = %s OR expires_at < UTC_TIMESTAMP(6)"
                    self.session.execute(f"DELETE FROM {table} WHERE {gone}", self.job_key)
                with ignoring(*ABSENT, *DENIED):
                    if not self.session.query(f"SELECT 1 FROM {table} LIMIT 1"):
                        self.session.execute(f"DROP TABLE {table}")

    def _require_free(self, database: str, wanted: dict[str, TableName]) -> None:
        table = _leases(database)
        self.session.execute(f"DELETE FROM {table} WHERE expires_at < UTC_TIMESTAMP(6)")
        others = self.session.query(f"SELECT holder, table_hashes FROM {table} WHERE job <> %s", self.job_key)
        for holder, hashes in others:
            if shared := sorted(wanted[held] for held in hashes.decode().split() if held in wanted):
                problem = f"It is being written by {holder.decode(errors='replace')}."
                raise TableLockedError(problem, at=str(shared[0]), fix="Wait for that job, or pause it.")

    def _turn(self) -> AbstractContextManager[None]:
        self.session.execute("SET wait_timeout = %s", SILENCE_S)
        return self.session.named_lock("locks", TURN_TIMEOUT_S)


def _leases(database: str) -> str:
    return TableName(database, LEASES).sql

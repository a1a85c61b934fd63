"""Sessions that outlive a step for a moment, as a job of many small steps would spend its time logging in."""

import sys
import threading
import time
from collections.abc import Hashable
from datetime import datetime

from pymysql.constants import SERVER_STATUS

from importer.config import Settings
from importer.target.session import Session, SqlError
from importer.target.variables import required_variables

MAX_IDLE_SESSIONS = 32
MAX_IDLE_S = 1.0
TRUSTED_S = 0.05  # A session that has been idle for longer is tested before it is lent.

_idle: list["_Borrowed"] = []
_lock = threading.Lock()
_is_sweep_due = threading.Event()


class _Borrowed(Session):
    key: Hashable = None
    returned_at_s = 0.0

    def close(self) -> None:
        """After a failure there is no telling what state the session is in, so it is closed for good."""
        in_transaction = self._connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS
        if sys.exception() or in_transaction or not self._connection.open or not _keep(self):
            super().close()


def borrow(
    settings: Settings,
    job_key: str,
    now: datetime | None,
    time_zone: str | None = None,
    sql_mode: str | None = None,
) -> Session:
    """Like `connect`, for a user that leaves the session's variables as they are and closes it once."""
    key = job_key, now, time_zone, sql_mode
    while session := _take(key):
        try:
            if time.monotonic() > session.returned_at_s + TRUSTED_S:
                session.execute("DO 0")
        except SqlError:
            Session.close(session)
        else:
            return session
    session = _Borrowed.configured(settings, required_variables(settings, time_zone, sql_mode, now))
    session.key = key
    return session


def close_idle_sessions() -> None:
    with _lock:
        sessions, _idle[:] = list(_idle), []
        _is_sweep_due.clear()
    for session in sessions:
        Session.close(session)


def _take(key: Hashable) -> _Borrowed | None:
    with _lock:
        at = next((at for at in reversed(range(len(_idle))) if _idle[at].key == key), None)
        return None if at is None else _idle.pop(at)


def _keep(session: _Borrowed) -> bool:
    with _lock:
        if len(_idle) >= MAX_IDLE_SESSIONS:
            return False
        session.returned_at_s = time.monotonic()
        _idle.append(session)
        if not _is_sweep_due.is_set():
            _is_sweep_due.set()
            sweeper = threading.Timer(MAX_IDLE_S, close_idle_sessions)
            sweeper.daemon = True
            sweeper.start()
        return True

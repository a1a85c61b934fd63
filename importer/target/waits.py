"""Waits that end once their step must stop: a pause, or a statement held up behind a row lock."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from importer.target.connection import Connection

CHECK_INTERVAL_S = 0.1

_by_thread: dict[int, Connection] = {}


def sleep(duration_s: float, check: Callable[[], None]) -> None:
    until = time.monotonic() + duration_s
    check()
    while (left_s := until - time.monotonic()) > 0:
        time.sleep(min(left_s, CHECK_INTERVAL_S))
        check()


@contextmanager
def waiting_for(connection: Connection) -> Iterator[None]:
    thread = threading.get_ident()
    _by_thread[thread] = connection
    try:
        yield
    finally:
        _by_thread.pop(thread, None)


def hang_up(thread: int) -> None:
    """The thread sees a lost connection, and the server rolls its transaction back."""
    if connection := _by_thread.get(thread):
        connection.hang_up()

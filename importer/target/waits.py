"""Frees a thread that waits for the server, such as behind a row lock, once its step must stop."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from importer.target.connection import Connection

_by_thread: dict[int, Connection] = {}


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

"""Whether a command's process is alive: it holds a file lock, which the kernel drops at its death."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

RETRY_S = 0.02


def lock_file(command_key: str) -> Path:
    home: Path = settings.HOME
    return home / "commands" / command_key


@contextmanager
def try_lock(command_key: str, *, patience_s: float = 0) -> Iterator[bool]:
    """Yields whether the lock was free. If so, it is ours until the block ends."""
    path = lock_file(command_key)
    path.parent.mkdir(exist_ok=True)
    deadline_s = time.monotonic() + patience_s
    with path.open("a") as file:
        while not (is_ours := _take(file.fileno())) and time.monotonic() < deadline_s:
            time.sleep(RETRY_S)
        yield is_ours


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

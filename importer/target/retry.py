"""Which of the server's refusals pass by themselves, and how long we wait for that."""

import random
from collections.abc import Callable, Iterator

from importer.target.connection import SqlError
from importer.target.waits import sleep

MAX_ATTEMPTS = 10  # About a minute in all, which outlasts a server's restart or a change of leader.
FIRST_PAUSE_S = 0.2
MAX_PAUSE_S = 15.0

# Too many connections, shutdown, lock wait, deadlock, connection killed; then TiDB's: write conflict,
# schema out of date or changed, and PD, TiKV or a region unavailable.
_TRANSIENT = {1040, 1053, 1205, 1213, 1927, 8005, 8022, 8027, 8028, 9001, 9002, 9003, 9004, 9005, 9007, 9010}


def is_transient(error: SqlError) -> bool:
    return error.connection_lost or error.code in _TRANSIENT


def attempts(check: Callable[[], None]) -> Iterator[bool]:
    """Yields whether this attempt is the last, after a growing pause for all but the first."""
    for attempt in range(MAX_ATTEMPTS):
        if attempt == 0:
            check()
        else:
            pause_s = min(FIRST_PAUSE_S * 2 ** (attempt - 1), MAX_PAUSE_S)
            sleep(pause_s * random.uniform(0.75, 1.25), check)
        yield attempt == MAX_ATTEMPTS - 1

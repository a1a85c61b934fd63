"""Which of the server's refusals pass by themselves, and how long we wait for that."""

import logging
import random
from collections.abc import Callable
from typing import TypeVar

from importer.target.connection import SqlError
from importer.target.waits import sleep

MAX_ATTEMPTS = 10  # About a minute in all, which outlasts a server's restart or a change of leader.
FIRST_PAUSE_S = 0.2
MAX_PAUSE_S = 15.0

# Too many connections, shutdown, lock wait, deadlock, connection killed; then TiDB's: write conflict,
# schema out of date or changed, and PD, TiKV or a region unavailable.
_TRANSIENT = {1040, 1053, 1205, 1213, 1927, 8005, 8022, 8027, 8028, 9001, 9002, 9003, 9004, 9005, 9007, 9010}

T = TypeVar("T")

logger = logging.getLogger(__name__)


def is_transient(error: SqlError) -> bool:
    return error.connection_lost or error.code in _TRANSIENT


def retry(
    attempt: Callable[[], T],
    check: Callable[[], None] = lambda: None,
    *,
    may_pass: Callable[[SqlError], bool] = is_transient,
    most: int = MAX_ATTEMPTS,
) -> T:
    """Repeat an attempt after growing pauses. The last one's error is raised as it is."""
    check()
    for failures in range(most - 1):
        try:
            return attempt()
        except SqlError as error:
            if not may_pass(error):
                raise
            logger.info("Trying again after error %d.", error.code)
        sleep(min(FIRST_PAUSE_S * 2**failures, MAX_PAUSE_S) * random.uniform(0.75, 1.25), check)
    return attempt()

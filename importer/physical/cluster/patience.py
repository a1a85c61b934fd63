"""Retries, bounded by time without progress."""

import time
from collections.abc import Callable
from typing import TypeVar

from importer.errors import TargetError
from importer.physical.cluster.source import Check, never_stop
from importer.target.waits import sleep

FIRST_CONTACT_S = 3.0  # An address that has never answered is more likely wrong than restarting.
FIRST_WAIT_S = 0.002
LONGEST_WAIT_S = 2.0
LONGEST_UNREACHED_WAIT_S = 0.25

T = TypeVar("T")


class TransientError(TargetError):
    """A failure that waiting may cure."""


class NeverReachedError(TransientError):
    """A server has not answered this process even once."""


class Patience:
    """Waits twice as long after each failure, and gives up `limit_s` after the first of a series."""

    def __init__(self, limit_s: float, check: Check = never_stop) -> None:
        self._limit_s = limit_s
        self._check = check
        self.note_progress()

    def note_progress(self) -> None:
        self._failing_since: float | None = None
        self._unreached_since: float | None = None
        self._wait_s = FIRST_WAIT_S

    def wait(self, error: TransientError) -> None:
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        failing_s, unreached_s, wait_s = now - self._failing_since, 0.0, self._wait_s
        if isinstance(error, NeverReachedError):
            self._unreached_since = self._unreached_since or now
            unreached_s, wait_s = now - self._unreached_since, min(wait_s, LONGEST_UNREACHED_WAIT_S)
        else:
            self._unreached_since = None
        if failing_s >= self._limit_s or unreached_s >= FIRST_CONTACT_S:
            problem = f"{error.problem} Retrying for {failing_s:.0f} s did not help."
            raise TargetError(problem, at=error.at, fix=error.fix) from error
        sleep(wait_s, self._check)
        self._wait_s = min(2 * self._wait_s, LONGEST_WAIT_S)

    def retry(self, attempt: Callable[[], T]) -> T:
        while True:
            try:
                result = attempt()
            except TransientError as error:
                self.wait(error)
            else:
                self.note_progress()
                return result

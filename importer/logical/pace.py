"""How many transactions a server is sent at once, and how large they are, judged by how it copes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

from importer.target.connection import SqlError
from importer.target.retry import is_transient
from importer.target.waits import CHECK_INTERVAL_S

FIRST_LIMIT = 4
QUEUEING = 2  # A transaction that takes this many times the best per byte has waited for others.
SLOW_S = 5.0  # For a transaction of up to 1 MiB, and for each MiB of a larger one.


class Pace:
    """A transaction admits one more than ran with it; one fewer if it queued; half if slow or failed."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.limit = FIRST_LIMIT
        self._running = 0
        self._best_s_per_byte = inf
        self._clock = clock
        self._changed = threading.Condition()

    @property
    def is_struggling(self) -> bool:
        """Even one at a time was too much, so transactions must be smaller."""
        return not self.limit

    @contextmanager
    def turn(self, size_bytes: int, check: Callable[[], None]) -> Iterator[None]:
        while not (crowd := self._enter()):
            check()
        started_s, limit = self._clock(), None
        try:
            yield
            limit = self._judge(crowd, self._clock() - started_s, size_bytes)
        except SqlError as error:
            limit = crowd // 2 if is_transient(error) else None
            raise
        finally:
            with self._changed:
                if limit is not None:
                    self.limit = max(self.limit, limit) if limit > crowd else min(self.limit, limit)
                self._running -= 1
                self._changed.notify(2)

    def _judge(self, crowd: int, taken_s: float, size_bytes: int) -> int:
        if taken_s > SLOW_S * max(1, size_bytes / 2**20):
            return crowd // 2
        self._best_s_per_byte = best = min(self._best_s_per_byte, taken_s / size_bytes)
        has_queued = taken_s / size_bytes > QUEUEING * best
        return max(crowd - 1, FIRST_LIMIT) if has_queued else crowd + 1

    def _enter(self) -> int:
        """The number now running, or 0 if there was no room for a while."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._running < max(1, self.limit), CHECK_INTERVAL_S):
                return 0
            self._running += 1
            return self._running

"""The limit on the bytes written to each store per second."""

import threading
import time
from collections.abc import Iterable

BURST_S = 0.2  # An idle store saves up this much of its rate.


class Throttle:
    """Shared by the threads of one process."""

    def __init__(self) -> None:
        self._paid_until: dict[int, float] = {}
        self._bytes_per_s = 0
        self._lock = threading.Lock()

    def reserve(self, store_ids: Iterable[int], size_bytes: int, bytes_per_s: int) -> float:
        """Book a message to each store, and return the seconds to wait before sending it."""
        now = time.monotonic()
        wait_s = 0.0
        with self._lock:
            if bytes_per_s != self._bytes_per_s:  # The bytes that are owed are paid at the new rate.
                ratio, self._bytes_per_s = self._bytes_per_s / bytes_per_s, bytes_per_s
                owed = self._paid_until.items()
                self._paid_until = {store: now + (at - now) * ratio for store, at in owed if at > now}
            for store_id in store_ids:
                start = max(self._paid_until.get(store_id, 0.0), now - BURST_S)
                self._paid_until[store_id] = start + size_bytes / bytes_per_s
                wait_s = max(wait_s, self._paid_until[store_id] - now)
        return wait_s

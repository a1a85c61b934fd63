"""What other threads and signals want of the running import."""

import queue
import signal
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
# Python runs a signal's handler only when the main thread wakes, and another thread may have caught it.
NAP_S = 0.25


class Controls:
    """The main thread obeys them. It takes no lock, as a signal handler may run between any two lines."""

    def __init__(self) -> None:
        self.signals: list[int] = []
        self.is_paused = False
        self.is_deleted = False  # The current task, over HTTP.
        self.interrupt: Callable[[], None] = lambda: None
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()

    @property
    def must_stop(self) -> bool:
        return bool(self.signals) or self.is_deleted

    def catch_signals(self) -> None:
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
                signal.signal(number, self._on_signal)

    def wake(self) -> None:
        self._wakeups.put(None)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Or until the import must stop."""
        while not self.must_stop and not condition():
            with suppress(queue.Empty):
                self._wakeups.get(timeout=NAP_S)

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        self.signals.append(number)
        self.interrupt()
        self.wake()

"""A process that `processes` starts. It runs the steps that it is sent, and ends when its worker does."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, cast

from importer.config import Settings
from importer.kernels.process import import_numba_alone, tune_process
from importer.record import Record
from importer.steps.step import Context, Interrupted, NotYet, Progress, Result, Step

TOUCH_S = 0.1  # How old a step's settings, its leave to go on and its reported progress may be.


class Assignment(NamedTuple):
    step: Step[Any]
    job_key: str
    task_id: int
    created_at: datetime
    token: str
    scratch: Path


class Call(NamedTuple):
    """Of a method of the context. The reply is whether it returned, and what."""

    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class Ending(NamedTuple):
    outcome: Record | NotYet | str  # The result, or words for a failure.


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to all, and the worker hands steps back.
    tune_process()
    import_numba_alone()
    line = _Line(Connection(int(sys.argv[1])))
    logging.basicConfig(handlers=[QueueHandler(cast("Any", line))], format="%(message)s", level=logging.INFO)
    while True:
        line.put_nowait(Ending(_RelayedContext(line, line.receive()).run()))


class _Line:
    """The pipe to the worker, for all threads."""

    def __init__(self, pipe: Connection) -> None:
        self.turn = threading.RLock()
        self.known: dict[type, list[Any]] = {}  # The last of each kind, which the worker does not repeat.
        self._pipe = pipe

    def put_nowait(self, message: object) -> None:
        with self.turn, suppress(OSError):
            self._pipe.send(message)

    def receive(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            os._exit(0)


class _RelayedContext:
    def __init__(self, line: _Line, assignment: Assignment) -> None:
        self._step, self.job_key, self.task_id, self.created_at, self.token, self.scratch = assignment
        self._line = line
        self._unreported: Progress | None = None
        self._touched_at_s = 0.0
        self._has_ended = False

    def run(self) -> Record | NotYet | str:
        try:
            self._keep_in_touch()
            result: Record = self._step.run(cast("Context", self))
            if self._unreported:
                self._keep_in_touch()
        except NotYet as waiting:
            return waiting
        except Exception as error:
            return f"raised {type(error).__name__}"
        finally:
            with self._line.turn:
                self._has_ended = True
        return result

    @property
    def settings(self) -> Settings:
        settings: Settings = self._line.known[Settings][0]
        return settings

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        return self._fetch(kind, "results", kind, table, engine)

    def report(self, progress: Progress) -> None:
        self._unreported = progress
        self.check()

    def check(self, *, fresh: bool = False) -> None:
        if fresh or time.monotonic() > self._touched_at_s + TOUCH_S:
            self._keep_in_touch(fresh=fresh)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def _keep_in_touch(self, *, fresh: bool = False) -> None:
        progress, self._unreported = self._unreported, None
        self._fetch(Settings, "keep_in_touch", progress, fresh)
        self._touched_at_s = time.monotonic()

    def _fetch(self, kind: type, method: str, *arguments: object) -> list[Any]:
        with self._line.turn:
            if (values := self._call(method, *arguments)) is not None:
                self._line.known[kind] = values
            return list(self._line.known[kind])

    def _call(self, method: str, *arguments: object, **keywords: object) -> Any:
        """The worker keeps what a call has raised, and raises it once the step has unwound."""
        with self._line.turn:
            if not self._has_ended:
                self._line.put_nowait(Call(method, arguments, keywords))
                has_returned, answer = self._line.receive()
                if has_returned:
                    return answer
        raise Interrupted

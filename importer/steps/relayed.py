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
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from importer.config import Settings
from importer.errors import ImporterError
from importer.kernels.process import import_numba_alone, tune_process
from importer.physical.cluster.patience import NeverReachedError
from importer.record import Record
from importer.steps.step import Context, Interrupted, NotYet, Progress, Result, Step

TOUCH_S = 0.1  # How old a step's settings, its leave to go on and its reported progress may be.


class UnsettledError(Exception):
    """A step has no outcome that counts. It reads as what its process did."""


class Assignment(NamedTuple):
    step: Step[Any]
    token: str
    job_key: str
    task_id: int
    revision: int
    created_at: datetime
    scratch: Path


class Call(NamedTuple):
    """Of a method of the context."""

    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class Reply(NamedTuple):
    answer: Any
    must_unwind: bool  # The method has raised. The worker raises that again once the step has ended.


class Ending(NamedTuple):
    outcome: Record | Exception


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to all, and the worker hands steps back.
    tune_process()
    import_numba_alone()
    worker = _Worker(Connection(int(sys.argv[1])))
    handler = QueueHandler(SimpleNamespace(put_nowait=worker.send))
    logging.basicConfig(handlers=[handler], format="%(message)s", level=logging.INFO)
    while True:
        worker.send(Ending(_RelayedContext(worker, worker.receive()).run()))


class _Worker:
    """The far end of the pipe, and the last of what it has sent and will not repeat."""

    def __init__(self, pipe: Connection) -> None:
        self.turn = threading.RLock()
        self.settings = Settings()
        self.results: dict[type[Record], list[Any]] = {}
        self._pipe = pipe

    def send(self, message: Call | Ending | logging.LogRecord) -> None:
        with self.turn, suppress(OSError):
            self._pipe.send(message)

    def receive(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            os._exit(0)


class _RelayedContext:
    def __init__(self, worker: _Worker, assignment: Assignment) -> None:
        self._step, self.token, *job = assignment
        self.job_key, self.task_id, self.revision, self.created_at, self.scratch = job
        self._worker = worker
        self._unreported: Progress | None = None
        self._touched_at_s = 0.0
        self._has_ended = False

    def run(self) -> Record | Exception:
        try:
            self._keep_in_touch()
            result: Record = self._step.run(cast("Context", self))
            if self._unreported:
                self._keep_in_touch()
        except (ImporterError, NotYet) as error:
            # The worker has met the cluster's servers before, so it waits for one that is restarting.
            is_stranger = isinstance(error.__cause__, NeverReachedError)
            return UnsettledError("could not reach a server") if is_stranger else error
        except Exception as error:
            return UnsettledError(f"raised {type(error).__name__}")
        finally:
            with self._worker.turn:
                self._has_ended = True
        return result

    @property
    def settings(self) -> Settings:
        return self._worker.settings

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        with self._worker.turn:
            if (texts := self._call("results", kind, table, engine)) is not None:
                self._worker.results.pop(kind, None)  # If these cannot be parsed, no older ones may serve.
                self._worker.results[kind] = list(map(kind.model_validate_json, texts))
            return list(self._worker.results[kind])

    def report(self, progress: Progress) -> None:
        self._unreported = progress
        self.check()

    def check(self, *, fresh: bool = False) -> None:
        if fresh or time.monotonic() > self._touched_at_s + TOUCH_S:
            self._keep_in_touch(fresh=fresh)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def _keep_in_touch(self, *, fresh: bool = False) -> None:
        with self._worker.turn:
            progress, self._unreported = self._unreported, None
            self._worker.settings = self._call("keep_in_touch", progress, fresh) or self._worker.settings
            self._touched_at_s = time.monotonic()

    def _call(self, method: str, *arguments: object, **keywords: object) -> Any:
        with self._worker.turn:
            if not self._has_ended:
                self._worker.send(Call(method, arguments, keywords))
                if not (reply := self._worker.receive()).must_unwind:
                    return reply.answer
        raise Interrupted

"""Runs heavy steps in other processes, as the threads of one fill only about five cores.

Only `Step.run` moves. The lease, the records and the log stay with the worker, whose thread answers for the
step's context. A step that gets no process, loses it or meets the unforeseen there runs in that thread.
"""

import logging
import operator
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from typing import Any

from importer.config import Settings
from importer.record import Record
from importer.steps.relayed import Assignment, Call, Ending, Reply, UnsettledError
from importer.steps.step import Context, Interrupted, Progress, Step

SILENCE_S = 1  # After so long without a word from its process, a step that must stop is killed.
SEAT_PATIENCE_S = 10  # Another job's steps may hold every process while their cluster stalls.

_SCRIPT = "from importer.steps.relayed import main; main()"

logger = logging.getLogger(__name__)


class StepProcesses:
    """Shared by the threads of a worker. Each process runs one step at a time, and starts when needed."""

    def __init__(self, count: int) -> None:
        self._seats = threading.Semaphore(count)
        self._idle: list[_Process] = []
        self._lock = threading.Lock()

    def run(self, step: Step[Any], context: Context) -> Record:
        if step.is_heavy(context.settings) and self._take_seat(context):
            try:
                with self._lent_process() as process:
                    return process.run(step, context)
            except UnsettledError as reason:
                words = "%s of job %s runs in the worker, as its process %s"
                logger.warning(words, type(step).__name__, context.task_id, reason)
            finally:
                self._seats.release()
        result: Record = step.run(context)
        return result

    def retire(self, *, idle_s: float) -> None:
        with self._lock:
            spent = [process for process in self._idle if time.monotonic() - process.idle_since_s >= idle_s]
            self._idle = [process for process in self._idle if process not in spent]
        for process in spent:
            process.kill()

    def _take_seat(self, context: Context) -> bool:
        for _ in range(SEAT_PATIENCE_S // SILENCE_S):
            if self._seats.acquire(timeout=SILENCE_S):
                return True
            context.check()
        return False

    @contextmanager
    def _lent_process(self) -> Iterator["_Process"]:
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        process = idle or _Process()
        try:
            yield process
        finally:
            if process.is_idle:
                with self._lock:
                    self._idle.append(process)
            else:
                process.kill()


class _Process:
    def __init__(self) -> None:
        self.is_idle, self.idle_since_s = True, 0.0
        # It keeps the last that it was sent. Most steps need the same, and a plan may be large.
        self._sent_settings: Settings | None = None
        self._sent_results: dict[type[Record], list[Record]] = {}
        try:
            self._pipe, far_end = Pipe()
            with far_end:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _SCRIPT, str(far_end.fileno())],
                    stdin=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    pass_fds=[far_end.fileno()],
                    process_group=0,  # Ctrl-C is for the worker to handle.
                )
        except OSError as error:
            raise UnsettledError(f"could not start: {error.strerror}") from None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()

    def run(self, step: Step[Any], context: Context) -> Record:
        self.is_idle = False
        token = uuid.uuid4().hex  # Keeps its files apart from those of a second try.
        job = context.job_key, context.task_id, context.revision, context.created_at, context.scratch
        self._send(Assignment(step, token, *job))
        refusal: Exception | None = None
        while not isinstance(message := self._receive(context), Ending):
            if isinstance(message, logging.LogRecord):
                if (its_logger := logging.getLogger(message.name)).isEnabledFor(message.levelno):
                    its_logger.handle(message)
                continue
            try:
                answer = None if refusal else self._answer(step, context, message)
            except Exception as error:
                answer, refusal = None, error
            self._send(Reply(answer, must_unwind=refusal is not None))
        self.is_idle, self.idle_since_s = True, time.monotonic()
        if isinstance(outcome := refusal or message.outcome, Exception):
            raise outcome
        return outcome

    def _answer(self, step: Step[Any], context: Context, call: Call) -> object:
        if call.method == "keep_in_touch":
            return self._keep_in_touch(step, context, *call.arguments)
        answer = getattr(context, call.method)(*call.arguments, **call.keywords)
        return self._new_results(call.arguments[0], answer) if call.method == "results" else answer

    def _keep_in_touch(
        self, step: Step[Any], context: Context, progress: Progress | None, fresh: bool
    ) -> Settings | None:
        """Returns the settings, unless the process has them."""
        if progress:
            context.report(progress)
        context.check(fresh=fresh)
        if not step.is_heavy(settings := context.settings):
            raise Interrupted  # It is claimed again, and then stays with the worker.
        sent, self._sent_settings = self._sent_settings, settings
        return None if settings is sent else settings

    def _new_results(self, kind: type[Record], results: list[Record]) -> list[str] | None:
        """As JSON, since pickling would trip over another thread that fills a cached property."""
        sent = self._sent_results.get(kind)
        if sent is not None and len(sent) == len(results) and all(map(operator.is_, sent, results)):
            return None
        texts = [result.model_dump_json() for result in results]
        self._sent_results[kind] = results
        return texts

    def _send(self, message: Assignment | Reply) -> None:
        try:
            self._pipe.send(message)
        except OSError:
            raise self._death() from None

    def _receive(self, context: Context) -> Call | Ending | logging.LogRecord:
        while not self._pipe.poll(SILENCE_S):
            context.check()
        try:
            message: Call | Ending | logging.LogRecord = self._pipe.recv()
        except (EOFError, OSError):
            raise self._death() from None
        return message

    def _death(self) -> UnsettledError:
        return UnsettledError(f"has died with the code {self._process.wait()}")

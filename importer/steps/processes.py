"""Runs heavy steps in other processes, as the threads of one fill only about five cores.

Only `Step.run` moves. The lease, the records and the log stay with the worker, whose thread answers for the
step's context. Failures do not travel: the step runs again in that thread, and fails there as it would have.
"""

import logging
import operator
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from importer.record import Record
from importer.steps.relayed import Assignment, Call, Ending
from importer.steps.step import Context, Interrupted, NotYet, Progress, Step

SILENCE_S = 1.0  # After so long without a word from its process, a step that must stop is killed.

_SCRIPT = "from importer.steps.relayed import main; main()"

logger = logging.getLogger(__name__)


class StepProcesses:
    """Shared by the threads of a worker. Each process runs one step at a time, and starts when needed."""

    def __init__(self, count: int) -> None:
        self._seats = threading.Semaphore(count)
        self._idle: list[_Process] = []
        self._lock = threading.Lock()

    def run(self, step: Step[Any], context: Context) -> Record:
        outcome = self._try(step, context) if step.is_heavy(context.settings) else None
        if isinstance(outcome, str):
            logger.warning("%s runs again in the worker, as its process %s", type(step).__name__, outcome)
        return outcome if isinstance(outcome, Record) else step.run(context)

    def retire(self, *, idle_s: float) -> None:
        with self._lock:
            spent = [process for process in self._idle if time.monotonic() - process.idle_since_s >= idle_s]
            self._idle = [process for process in self._idle if process not in spent]
        for process in spent:
            process.kill()

    def _try(self, step: Step[Any], context: Context) -> Record | str:
        while not self._seats.acquire(timeout=SILENCE_S):
            context.check()
        process = None
        try:
            with self._lock:
                process = self._idle.pop() if self._idle else None
            process = process or _Process()
            return process.run(step, context)
        except _LostError as error:
            return str(error)
        finally:
            if process and process.is_idle:
                with self._lock:
                    self._idle.append(process)
            elif process:
                process.kill()
            self._seats.release()


class _LostError(Exception):
    """Reads as what became of the process."""


class _Process:
    def __init__(self) -> None:
        self.is_idle, self.idle_since_s = True, 0.0
        self._known: dict[type, Sequence[object]] = {}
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
            raise _LostError(f"could not start: {error.strerror}") from None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()

    def run(self, step: Step[Any], context: Context) -> Record | str:
        """The step's result, or what its process raised."""
        self.is_idle = False
        # A token of its own keeps its files apart from those of a second try.
        facts = context.job_key, context.task_id, context.created_at, uuid.uuid4().hex, context.scratch
        self._send(Assignment(step, *facts))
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
            self._send((refusal is None, answer))
        self.is_idle, self.idle_since_s = True, time.monotonic()
        if refusal:
            raise refusal
        if isinstance(message.outcome, NotYet):
            raise message.outcome
        return message.outcome

    def _answer(self, step: Step[Any], context: Context, call: Call) -> object:
        if call.method == "keep_in_touch":
            return self._keep_in_touch(step, context, *call.arguments)
        answer = getattr(context, call.method)(*call.arguments, **call.keywords)
        return self._unless_known(call.arguments[0], answer) if call.method == "results" else answer

    def _keep_in_touch(
        self, step: Step[Any], context: Context, progress: Progress | None, fresh: bool
    ) -> object:
        if progress:
            context.report(progress)
        context.check(fresh=fresh)
        if not step.is_heavy(settings := context.settings):
            raise Interrupted  # It is claimed again, and then stays with the worker.
        return self._unless_known(type(settings), [settings])

    def _unless_known(self, kind: type, values: Sequence[object]) -> Sequence[object] | None:
        """The process keeps the last of each kind. Most steps ask for the same plan, which may be large."""
        known, self._known[kind] = self._known.get(kind), values
        is_same = known is not None and len(known) == len(values) and all(map(operator.is_, known, values))
        return None if is_same else values

    def _send(self, message: object) -> None:
        with suppress(OSError):  # The next `_receive` tells.
            self._pipe.send(message)

    def _receive(self, context: Context) -> Call | Ending | logging.LogRecord:
        while not self._pipe.poll(SILENCE_S):
            context.check()
        try:
            message: Call | Ending | logging.LogRecord = self._pipe.recv()
        except (EOFError, OSError):
            raise _LostError(f"has died with the code {self._process.wait()}") from None
        return message

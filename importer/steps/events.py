"""Lets a process listen to the steps that it runs, the inner steps of a small table included."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from importer.record import Record
from importer.steps.step import Context, Step

Runner = Callable[[Step[Any], Context], Record]


class Listener(Protocol):
    """Called on the step's own thread."""

    def step_started(self, step: Step[Any], context: Context) -> None: ...

    def step_ended(self, step: Step[Any], context: Context, outcome: Record | Exception) -> None: ...


_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def run_step(step: Step[Any], context: Context, run: Runner | None = None) -> Record:
    listeners = tuple(_listeners)
    for listener in listeners:
        listener.step_started(step, context)
    try:
        result: Record = run(step, context) if run else step.run(context)
    except Exception as error:
        for listener in listeners:
            listener.step_ended(step, context, error)
        raise
    for listener in listeners:
        listener.step_ended(step, context, result)
    return result

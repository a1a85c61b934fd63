"""Steps that run one after another, with their results in memory.

The order is one that the scheduler could choose: a table is finished before the next, and so is an engine.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable
from math import inf
from typing import Any, cast

from importer.record import Record
from importer.steps.step import NotYet, Result, Step

_Question = tuple[type[Record], int | None, int | None]


class _Scope:
    """The unfinished steps of the job, a table or an engine, and the scopes within it."""

    def __init__(self) -> None:
        self.own: list[tuple[int, int, Step[Any]]] = []  # A heap by rank, then by age.
        self.inner: dict[int, _Scope] = defaultdict(_Scope)

    def take(self, up_to_rank: float = inf) -> tuple[int, Step[Any]] | None:
        lowest = self.own[0][0] if self.own else inf
        for number, scope in self.inner.items():
            if found := scope.take(min(up_to_rank, lowest)):
                if not scope.own and not scope.inner:
                    del self.inner[number]
                return found
        return heapq.heappop(self.own)[1:] if self.own and lowest <= up_to_rank else None


class StepSequence:
    def __init__(self) -> None:
        self._job = _Scope()
        self._identities: set[str] = set()
        self._unfinished: dict[_Question, int] = defaultdict(int)
        self._results: dict[_Question, list[tuple[int, Record]]] = defaultdict(list)

    def add(self, *steps: Step[Any]) -> None:
        for step in steps:
            if (identity := step.identity) not in self._identities:
                self._identities.add(identity)
                self._queue(len(self._identities), step)
                for question in _answered_by(step):
                    self._unfinished[question] += 1

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        if self._unfinished[kind, table, engine]:
            raise NotYet
        return [cast("Result", result) for _, result in sorted(self._results[kind, table, engine])]

    def run(self, run_step: Callable[[Step[Any]], Record]) -> None:
        while found := self._job.take():
            age, step = found
            known = len(self._identities)
            try:
                result = run_step(step)
            except NotYet:
                if len(self._identities) == known:
                    raise RuntimeError(f"{step.identity} waits for results that no step will give.") from None
                self._queue(age, step)
                continue
            self.add(*step.following(result))
            for question in _answered_by(step):
                self._unfinished[question] -= 1
                self._results[question].append((age, result))

    def _queue(self, age: int, step: Step[Any]) -> None:
        scope = self._job
        for number in (step.table, step.engine):
            scope = scope if number is None else scope.inner[number]
        heapq.heappush(scope.own, (step.rank, age, step))


def _answered_by(step: Step[Any]) -> set[_Question]:
    kind = step.result_type
    return {(kind, None, None), (kind, step.table, None), (kind, step.table, step.engine)}

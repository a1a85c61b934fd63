"""The results of finished steps, parsed once per process."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from importer.record import Record
from importer.steps.step import NotYet
from lightning_web.jobs.scheduler import sql

MAX_CACHED_ANSWERS = 256
MAX_CACHED_CHARS = 16 * 2**20


class Question(NamedTuple):
    job_id: int
    revision: int  # A job that starts again, or is planned again, may have dropped some steps.
    kind: type[Record]
    table: int | None
    engine: int | None


class _Answer(NamedTuple):
    last_step_id: int = 0
    results: tuple[Record, ...] = ()
    chars: int = 0


class ResultCache:
    def __init__(self) -> None:
        self._answers: OrderedDict[Question, _Answer] = OrderedDict()
        self._chars = 0
        self._lock = threading.Lock()

    def read(self, question: Question) -> list[Record]:
        """A finished step never changes, but more like it may be added, so this asks for newer ones."""
        answer = self._answers.get(question, _Answer())
        if newer := _read_after(question, answer.last_step_id):
            parsed = tuple(map(question.kind.model_validate_json, newer.values()))
            answer = _Answer(
                max(newer), answer.results + parsed, answer.chars + sum(map(len, newer.values()))
            )
        with self._lock:
            self._chars += answer.chars - self._answers.pop(question, _Answer()).chars
            self._answers[question] = answer
            self._evict()
        return list(answer.results)

    def _evict(self) -> None:
        answers = self._answers
        while len(answers) > MAX_CACHED_ANSWERS or (self._chars > MAX_CACHED_CHARS and len(answers) > 1):
            self._chars -= answers.popitem(last=False)[1].chars


def _read_after(question: Question, step_id: int) -> dict[int, str]:
    steps = "FROM jobs_checkpoint WHERE job_id = %s AND result_kind = %s AND id > %s"
    if question.table is not None:
        steps += f" AND table_index = {question.table:d}"
    if question.engine is not None:
        steps += f" AND engine_index + 0 = {question.engine:d}"  # The sum keeps planners off a worse index.
    values = question.job_id, question.kind.__name__, step_id
    found = sql.rows(f"SELECT id, state, result {steps}", *values)
    if any(state != "done" for _, state, _ in found):
        raise NotYet
    return {found_id: result for found_id, _, result in sorted(found)}

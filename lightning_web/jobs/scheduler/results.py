"""The results of finished steps, parsed once per process."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from importer.record import Record
from importer.steps.step import NotYet
from lightning_web.jobs.scheduler import sql
from lightning_web.jobs.scheduler.core import AnyStep

MAX_CACHED_ANSWERS = 256
MAX_CACHED_CHARS = 16 * 2**20


class _Answer(NamedTuple):
    last_step_id: int = 0
    results: tuple[Record, ...] = ()
    chars: int = 0


class ResultCache:
    def __init__(self) -> None:
        self._answers: OrderedDict[tuple[int, int, str, int | None], _Answer] = OrderedDict()
        self._chars = 0
        self._lock = threading.Lock()

    def read(self, job_id: int, starts: int, kind: type[AnyStep], table: int | None) -> list[Record]:
        """A finished step never changes, but more of its kind may be added, so this asks for newer ones."""
        key = job_id, starts, kind.__name__, table
        answer = self._answers.get(key, _Answer())
        of_table = "" if table is None else f"AND table_index = {table:d}"
        newer = sql.rows(
            "SELECT id, state, result FROM jobs_checkpoint "
            f"WHERE job_id = %s AND kind = %s {of_table} AND id > %s",
            *(job_id, kind.__name__, answer.last_step_id),
        )
        if any(state != "done" for _, state, _ in newer):
            raise NotYet
        if newer:
            newer.sort()
            parsed = tuple(kind.result_type.model_validate_json(text) for _, _, text in newer)
            chars = sum(len(text) for _, _, text in newer)
            answer = _Answer(newer[-1][0], answer.results + parsed, answer.chars + chars)
        with self._lock:
            self._chars += answer.chars - self._answers.pop(key, _Answer()).chars
            self._answers[key] = answer
            self._evict()
        return list(answer.results)

    def _evict(self) -> None:
        answers = self._answers
        while len(answers) > MAX_CACHED_ANSWERS or (self._chars > MAX_CACHED_CHARS and len(answers) > 1):
            self._chars -= answers.popitem(last=False)[1].chars

"""Tells a job's steps to the log under Lightning's names. docs/log-messages.md explains each line."""

import logging
import threading
import time
from functools import lru_cache
from typing import Any, NamedTuple

from importer.record import Record
from importer.steps.results import JobPlan
from importer.steps.step import Context, Interrupted, NotYet, Phase, Receipt, Step
from importer.steps.table_work import MAX_CACHED_JOBS
from importer.steps.typed_rows import ChunkStep
from lightning_web.compat import units
from lightning_web.jobs.failure import Failure
from lightning_web.logs import fields

PROCEDURE = "the whole procedure"
ALL_TABLES = "restore all tables data"
TABLE = "restore table"
_NAMES_BY_KIND = {
    "PlanJob": "load data source",
    "CreateSchema": "restore all schema",
    "IngestRange": "import",
    "VerifyPairs": "remote checksum",
    "AnalyzeTable": "analyze",
    "FinishJob": "clean checkpoints",
}

logger = logging.getLogger(__name__)


class Span(NamedTuple):
    """Something that logs "<name> start", and later "<name> completed" or "<name> failed"."""

    name: str
    details: dict[str, object]
    began_s: float


class StepNarrator:
    """A listener that logs single steps. A span that is cut short stays open until it runs again."""

    def __init__(self) -> None:
        self._open: dict[str, Span] = {}
        self._lock = threading.RLock()

    def step_started(self, step: Step[Any], context: Context) -> None:
        if not (name := _name(step)):
            return
        details = self._details(step, context)
        if self._is_skipped(name, step, context):
            logger.info(f"skip {name.removeprefix('remote ')}", extra=fields(**details))
        else:
            self._begin(_key(step, context), name, **details)

    def step_ended(self, step: Step[Any], context: Context, outcome: Record | Exception) -> None:
        if isinstance(outcome, NotYet | Interrupted):
            return
        error = Failure.from_error(outcome).message if isinstance(outcome, Exception) else ""
        if _name(step):
            self._end(_key(step, context), error)
        if isinstance(outcome, Receipt) and outcome.checksum:
            details = self._details(step, context) | {"local": f"{{cksum={outcome.checksum}}}"}
            logger.info("checksum pass", extra=fields(**details))

    def _details(self, step: Step[Any], context: Context) -> dict[str, object]:
        if step.table is None:
            return {}
        details: dict[str, object] = {"table": _table(step, context)}
        if isinstance(step, ChunkStep):
            path = f"{step.chunk.file.path}:{step.chunk.start}"
            return details | {"engineNumber": step.engine or 0, "fileIndex": step.part, "path": path}
        return details | ({} if step.engine is None else {"engineNumber": step.engine})

    def _is_skipped(self, name: str, step: Step[Any], context: Context) -> bool:
        levels = context.settings.post_restore
        return {"analyze": levels.analyze, "remote checksum": levels.checksum}.get(name) == "off"

    def _begin(self, key: str, name: str, **details: object) -> None:
        with self._lock:
            if key not in self._open:
                self._open[key] = Span(name, details, time.monotonic())
                logger.info(f"{name} start", extra=fields(**details))

    def _end(self, key: str, error: str = "") -> None:
        with self._lock:
            if span := self._open.pop(key, None):
                details = span.details | {"takeTime": units.duration(time.monotonic() - span.began_s)}
                level, verb = (logging.ERROR, "failed") if error else (logging.INFO, "completed")
                logger.log(level, f"{span.name} {verb}", extra=fields(**details, error=error or None))


class WorkerNarrator(StepNarrator):
    """A worker sees some steps of many jobs, and may never see again one that it hands back."""

    def step_ended(self, step: Step[Any], context: Context, outcome: Record | Exception) -> None:
        if isinstance(outcome, Interrupted):
            self._open.pop(_key(step, context), None)
        super().step_ended(step, context, outcome)

    def _details(self, step: Step[Any], context: Context) -> dict[str, object]:
        return {"job": context.task_id} | super()._details(step, context)


class CommandNarrator(StepNarrator):
    """A command sees all of one job, so it can also tell when each table and the whole begin and end."""

    def __init__(self) -> None:
        super().__init__()
        self._empty_tables: set[int | None] = set()
        self._failed_tables: dict[str, tuple[Phase, str]] = {}
        self._begin(PROCEDURE, PROCEDURE)

    def step_started(self, step: Step[Any], context: Context) -> None:
        if step.table is not None:
            self._begin(ALL_TABLES, ALL_TABLES)
            self._begin(f"{TABLE} {step.table}", TABLE, table=_table(step, context))
        elif step.phase == Phase.FINISH:
            self._end(ALL_TABLES)
        super().step_started(step, context)

    def step_ended(self, step: Step[Any], context: Context, outcome: Record | Exception) -> None:
        super().step_ended(step, context, outcome)
        if isinstance(outcome, NotYet | Interrupted) or step.table is None:
            return
        if isinstance(outcome, Exception):
            failure = step.phase, Failure.from_error(outcome).message
            table = _table(step, context)
            with self._lock:
                self._failed_tables.setdefault(table, failure)
        elif isinstance(outcome, Receipt) and not outcome.rows_imported:
            self._empty_tables.add(step.table)
        elif step.phase == Phase.ANALYZE:
            self._end(f"{TABLE} {step.table}")

    def finish(self, error: str) -> None:
        """End what is still open. An empty error means that the job has succeeded."""
        with self._lock:
            for key in reversed(list(self._open)):
                if error or key in (ALL_TABLES, PROCEDURE):
                    self._end(key, error)
            if error and self._failed_tables:
                logger.error("tables failed to be imported", extra=fields(count=len(self._failed_tables)))
                for table, (phase, cause) in self._failed_tables.items():
                    logger.error("-", extra=fields(table=table, status=phase.name.lower(), error=cause))

    def _is_skipped(self, name: str, step: Step[Any], context: Context) -> bool:
        is_empty = name == "analyze" and step.table in self._empty_tables
        return is_empty or super()._is_skipped(name, step, context)


def _name(step: Step[Any]) -> str:
    if isinstance(step, ChunkStep) and step.phase in (Phase.LOAD, Phase.ENCODE):
        return "restore file"
    return _NAMES_BY_KIND.get(type(step).__name__, "")


def _key(step: Step[Any], context: Context) -> str:
    return f"{context.job_key} {step.identity}"


@lru_cache(MAX_CACHED_JOBS)
def _table_names(job_key: str) -> list[str]:
    """A job's tables keep their numbers, though a new plan may add more."""
    return []


def _table(step: Step[Any], context: Context) -> str:
    assert step.table is not None
    if step.table >= len(names := _table_names(context.job_key)):
        names[:] = [name.sql for name in context.results(JobPlan)[0].tables]
    return names[step.table]

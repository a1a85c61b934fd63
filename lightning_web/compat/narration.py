"""Tells a job's steps to the log under Lightning's names. docs/log-messages.md explains each line."""

import logging
import threading
import time
from typing import Any, NamedTuple

from importer.record import Record
from importer.steps.records import JobPlan
from importer.steps.step import Context, Interrupted, NotYet, Phase, Receipt, Step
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


class Narrator:
    """A listener to the steps of one job. A span that is cut short stays open until it runs again."""

    def __init__(self) -> None:
        self._open: dict[str, Span] = {}
        self._receipts: dict[int | None, Receipt] = {}
        self._failed_tables: dict[str, tuple[Phase, str]] = {}
        self._lock = threading.Lock()
        self._begin(PROCEDURE, PROCEDURE)

    def step_started(self, step: Step[Any], context: Context) -> None:
        details = _details(step, context)
        with self._lock:
            if step.table is not None:
                self._begin(ALL_TABLES, ALL_TABLES)
                self._begin(f"{TABLE} {step.table}", TABLE, table=details["table"])
            elif step.phase == Phase.FINISH:
                self._end(ALL_TABLES)
            name = _name(step)
            if name and self._is_skipped(name, step, context):
                logger.info(f"skip {name.removeprefix('remote ')}", extra=fields(**details))
            elif name:
                self._begin(step.identity, name, **details)

    def step_ended(self, step: Step[Any], context: Context, outcome: Record | Exception) -> None:
        if isinstance(outcome, NotYet | Interrupted):
            return
        table = str(_details(step, context).get("table", ""))
        with self._lock:
            if isinstance(outcome, Exception):
                error = Failure.from_error(outcome).message
                self._end(step.identity, error)
                if table:
                    self._failed_tables.setdefault(table, (step.phase, error))
                return
            self._end(step.identity)
            if isinstance(outcome, Receipt):
                self._receipts[step.table] = outcome
                if outcome.checksum:
                    checksum = f"{{cksum={outcome.checksum}}}"
                    logger.info("checksum pass", extra=fields(table=table, local=checksum))
            if step.phase == Phase.ANALYZE:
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
        levels = context.settings.post_restore
        if name == "analyze":
            receipt = self._receipts.get(step.table)
            return levels.analyze == "off" or (receipt is not None and not receipt.rows_imported)
        return name == "remote checksum" and levels.checksum == "off"

    def _begin(self, key: str, name: str, **details: object) -> None:
        if key not in self._open:
            self._open[key] = Span(name, details, time.monotonic())
            logger.info(f"{name} start", extra=fields(**details))

    def _end(self, key: str, error: str = "") -> None:
        if span := self._open.pop(key, None):
            details = span.details | {"takeTime": units.duration(time.monotonic() - span.began_s)}
            level, verb = (logging.ERROR, "failed") if error else (logging.INFO, "completed")
            logger.log(level, f"{span.name} {verb}", extra=fields(**details, error=error or None))


def _name(step: Step[Any]) -> str:
    if isinstance(step, ChunkStep) and step.phase in (Phase.LOAD, Phase.ENCODE):
        return "restore file"
    return _NAMES_BY_KIND.get(type(step).__name__, "")


def _details(step: Step[Any], context: Context) -> dict[str, object]:
    if step.table is None:
        return {}
    details: dict[str, object] = {"table": context.results(JobPlan)[0].tables[step.table].sql}
    if isinstance(step, ChunkStep):
        path = f"{step.chunk.file.path}:{step.chunk.start}"
        return details | {"engineNumber": step.engine or 0, "fileIndex": step.part, "path": path}
    return details | ({} if step.engine is None else {"engineNumber": step.engine})

"""Runs an import in the calling thread, one step after another. It stores no state, so it cannot resume."""

import logging
import shutil
import tempfile
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from importer.config import Settings
from importer.record import Record
from importer.steps.catalog import first_step
from importer.steps.duties import scratch_folder, set_import_mode
from importer.steps.step import NotYet, Progress, Receipt, Result, Step
from importer.target.table import TableName

logger = logging.getLogger(__name__)


@dataclass
class Report:
    receipts: dict[TableName, Receipt] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)


def run_import(settings: Settings) -> Report:
    """Raises an ImporterError if the import fails."""
    job = _Job(settings)
    try:
        job.run()
    finally:
        shutil.rmtree(job.scratch, ignore_errors=True)
        if job.import_mode_set_s is not None:
            set_import_mode(settings, importing=False)
    return job.outcome


class _Job:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.job_key = self.token = uuid.uuid4().hex
        self.created_at = datetime.now(UTC)
        self.scratch = scratch_folder(settings, Path(tempfile.gettempdir()), self.job_key)
        self.outcome = Report()
        self.import_mode_set_s: float | None = None
        self._tables: list[TableName] = []
        self._steps: dict[str, Step[Any]] = {}
        self._results: dict[str, Record] = {}

    def run(self) -> None:
        self.add(first_step())
        while waiting := [step for name, step in self._steps.items() if name not in self._results]:
            step, self.token = min(waiting, key=lambda step: step.rank), uuid.uuid4().hex
            try:
                self._results[step.identity] = step.run(self)
            except NotYet:
                continue

    def add(self, *steps: Step[Any]) -> None:
        for step in steps:
            self._steps.setdefault(step.identity, step)

    def add_tables(self, tables: Sequence[tuple[TableName, int]]) -> None:
        self._tables = [name for name, _ in tables]

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        found = [
            self._results.get(name)
            for name, step in self._steps.items()
            if step.result_type is kind and table in (None, step.table) and engine in (None, step.engine)
        ]
        if any(result is None for result in found):
            raise NotYet
        return [result for result in found if isinstance(result, kind)]

    def report(self, progress: Progress) -> None:
        self.check()

    def check(self, *, fresh: bool = False) -> None:
        if (
            self.import_mode_set_s
            and time.monotonic() > self.import_mode_set_s + self.settings.cron.switch_mode
        ):
            self.import_mode_set_s = time.monotonic()
            set_import_mode(self.settings, importing=True)

    def log(self, level: Literal["info", "warning"], message: str) -> None:
        logger.log(logging.getLevelNamesMapping()[level.upper()], message)
        self.outcome.messages.append(message)

    def settle(self, table: int, receipt: Receipt) -> None:
        self.outcome.receipts[self._tables[table]] = receipt

    def hold_import_mode(self, cluster_id: int) -> None:
        self.import_mode_set_s = time.monotonic()

    def discard(self, path: Path) -> None:
        """Everything goes at the end."""

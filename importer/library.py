"""Runs an import in the calling thread, one step after another. It stores no state, so it cannot resume."""

import logging
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import Any, Literal

from importer.config import Settings
from importer.conflicts.losses import Conflict, Reject
from importer.errors import ImporterError, TargetError
from importer.record import Record
from importer.scratch import remove_scratch_path
from importer.steps.catalog import first_step
from importer.steps.duties import (
    release_holds,
    release_locks,
    renew_locks,
    scratch_folder,
    set_import_mode,
    take_locks,
)
from importer.steps.sequence import StepSequence
from importer.steps.step import Phase, Progress, Receipt, Result, Step, UnfinishedJob
from importer.target.findings import Finding
from importer.target.locks import unlocked_warning
from importer.target.pool import close_idle_sessions
from importer.target.table import TableName

LOCK_S = 60

logger = logging.getLogger(__name__)


@dataclass
class Report:
    receipts: dict[TableName, Receipt] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    conflicts: dict[tuple[TableName, int], Conflict] = field(default_factory=dict)  # By table and number.
    rejects: dict[tuple[TableName, int], Reject] = field(default_factory=dict)  # By table and origin.
    checks: list[Finding] = field(default_factory=list)


def run_import(settings: Settings) -> Report:
    """Raises an ImporterError if the import fails."""
    job = _Job(settings)
    try:
        job.run()
    finally:
        job.clean_up()
    return job.outcome


class _Job:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.job_key = self.token = uuid.uuid4().hex
        self.created_at = datetime.now(UTC)
        self.task_id, self.revision = time.time_ns(), 0
        self.scratch = scratch_folder(settings, Path(tempfile.gettempdir()), self.job_key)
        self.outcome = Report()
        self._tables: list[TableName] = []
        self._steps = StepSequence()
        self._conflicts: dict[int, int] = {}
        self._discarded: list[Path] = []
        self._may_hold_cluster = False
        self._renewer: threading.Thread | None = None
        self._locked: list[str] | None = None  # Databases.
        self._locked_until_s = inf
        self._ended = threading.Event()

    def run(self) -> None:
        self.add(first_step())
        self._steps.run(self._run_step)

    def clean_up(self) -> None:
        self._ended.set()
        close_idle_sessions()
        remove_scratch_path(self.scratch)
        if self._may_hold_cluster:
            release_holds(self.settings, self.job_key)
        if self._renewer:
            self._renewer.join()
            self._tolerate(lambda: set_import_mode(self.settings, importing=False))
        if databases := self._locked:
            self._tolerate(lambda: release_locks(self.settings, self.job_key, databases))

    def add(self, *steps: Step[Any]) -> None:
        self._steps.add(*steps)

    def add_tables(self, tables: Sequence[tuple[TableName, int]]) -> None:
        self._tables = [name for name, _ in tables]

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        return self._steps.results(kind, table, engine)

    def report(self, progress: Progress) -> None:
        """Nobody watches."""

    def check(self, *, fresh: bool = False) -> None:
        if time.monotonic() > self._locked_until_s and not self._renew_locks():
            problem = (
                "The import has lost its locks on the target, so another may have written to its tables."
            )
            raise TargetError(problem, fix="Empty the tables, and import again.")

    def log(self, level: Literal["info", "warning"], message: str) -> None:
        logger.log(logging.getLevelNamesMapping()[level.upper()], message)
        self.outcome.messages.append(message)

    def record_checks(self, findings: Sequence[Finding]) -> None:
        self.outcome.checks = list(findings)

    def unfinished_job(self, name: TableName, server_id: int) -> UnfinishedJob | None:
        """No job is on record."""

    def settle(self, table: int, receipt: Receipt) -> None:
        self.outcome.receipts[self._tables[table]] = receipt

    def count_conflicts(self, table: int, count: int) -> int:
        self._conflicts[table] = count
        return sum(self._conflicts.values())

    def record_conflicts(self, table: int, conflicts: Sequence[Conflict]) -> None:
        self.outcome.conflicts |= {(self._tables[table], each.number): each for each in conflicts}

    def record_rejects(self, table: int, rejects: Sequence[Reject]) -> int:
        self.outcome.rejects |= {(self._tables[table], each.origin): each for each in rejects}
        return len(self.outcome.rejects)

    def begin_ingest(self, table: int) -> None:
        """Nothing outlasts the call, so there is no one to warn."""

    def hold_import_mode(self, cluster_id: int) -> None:
        if not self._renewer:
            self._renewer = threading.Thread(target=self._renew_import_mode, name="import-mode", daemon=True)
            self._renewer.start()

    def discard(self, path: Path) -> None:
        self._discarded.append(path)

    def _run_step(self, step: Step[Any]) -> Record:
        self.token, self._discarded = uuid.uuid4().hex, []
        self._may_hold_cluster = Phase.PLAN < step.phase < Phase.FINISH
        if step.table is not None and self._locked is None and not self.settings.lightning.check_only:
            self._lock_tables()
        self.check()
        result: Record = step.run(self)
        for path in self._discarded:
            remove_scratch_path(path)
        return result

    def _lock_tables(self) -> None:
        asked_at_s, holder = time.monotonic(), f"a program on {socket.gethostname()}"
        self._locked = take_locks(self.settings, self.job_key, LOCK_S, self._tables, holder)
        self._locked_until_s = asked_at_s + LOCK_S
        if warning := unlocked_warning(self._tables, self._locked):
            self.log("warning", warning)
        threading.Thread(target=self._keep_locks, name="locks", daemon=True).start()

    def _keep_locks(self) -> None:
        while not self._ended.wait(LOCK_S / 6):
            with suppress(ImporterError):
                self._renew_locks()

    def _renew_locks(self) -> bool:
        asked_at_s = time.monotonic()
        if are_ours := renew_locks(self.settings, self.job_key, LOCK_S, self._locked or ()):
            self._locked_until_s = asked_at_s + LOCK_S
        return are_ours

    def _renew_import_mode(self) -> None:
        while not self._ended.wait(self.settings.cron.switch_mode):
            self._tolerate(lambda: set_import_mode(self.settings, importing=True))

    def _tolerate(self, duty: Callable[[], None]) -> None:
        """What these duties change lapses by itself, and their failure must not hide the job's own."""
        try:
            duty()
        except ImporterError as error:
            self.log("warning", str(error))

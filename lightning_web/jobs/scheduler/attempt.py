"""The `Context` that the importer's steps are given."""

import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from django.utils import timezone

from importer.config import Settings, build_settings
from importer.conflicts.losses import Conflict, Reject
from importer.steps.step import Interrupted, Phase, Progress, Receipt, Result, UnfinishedJob
from importer.target.findings import Finding
from importer.target.table import TableName
from importer.target.waits import hang_up
from lightning_web.jobs.failure import storable
from lightning_web.jobs.models import ImportJob, JobState, StepState, TableImport
from lightning_web.jobs.models.work import WHOLE
from lightning_web.jobs.scheduler import lifecycle, losses, predecessors, sql
from lightning_web.jobs.scheduler.core import AnyStep
from lightning_web.jobs.scheduler.ledger import LEASE, Lease, Ledger, is_secure, open_ledger
from lightning_web.jobs.scheduler.results import Question

if TYPE_CHECKING:
    from lightning_web.jobs.scheduler.worker import Worker

MAX_DEAF_BEATS = 2


class Attempt:
    """One run of one step. Without a lease it is a view of the job that can read but not write."""

    def __init__(self, worker: "Worker", job: ImportJob, lease: Lease | None) -> None:
        self.worker = worker
        self.job = job
        self.lease = lease
        self.token = lease.token if lease else uuid.uuid4().hex
        self.discarded: list[Path] = []
        self.receipts: dict[int, Receipt] = {}
        self.planned_steps: list[AnyStep] = []  # A plan takes effect only as it is recorded.
        self.planned_tables: list[TableImport] = []
        self.must_stop = False
        self._call = worker.call
        self._thread = threading.get_ident()
        self.renewed_at_s = time.monotonic()
        self._beats_since_stop = 0
        self._is_ingesting = False
        self._rate_sharers = 1

    @property
    def settings(self) -> Settings:
        """Limits may change while the step runs, and the job's workers split its rate limit."""
        settings, section = self.job.settings, self.job.settings.tikv_importer
        if self._rate_sharers == 1:
            return settings
        share = {"store_write_bwlimit": -(-section.store_write_bwlimit // self._rate_sharers)}
        return settings.model_copy(update={"tikv_importer": section.model_copy(update=share)})

    @property
    def job_key(self) -> str:
        return self.job.key

    @property
    def task_id(self) -> int:
        return self.job.task_id

    @property
    def revision(self) -> int:
        return self.job.revision

    @property
    def created_at(self) -> datetime:
        return self.job.started_at or self.job.created_at

    @property
    def scratch(self) -> Path:
        return self.worker.core.scratch(self.settings, self.job_key)

    def add(self, *steps: AnyStep) -> None:
        with self._holding() as ledger:
            if self.lease and self.lease.is_plan:
                self.planned_steps += steps
            else:
                ledger.add(steps, by=self.lease)
                ledger.call_for_help()

    def add_tables(self, tables: Sequence[tuple[TableName, int]]) -> None:
        self.planned_tables = [
            TableImport(
                job=self.job,
                position=position,
                database=storable(name.database),
                table=storable(name.table),
                source_bytes=size,
            )
            for position, (name, size) in enumerate(tables)
        ]

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        question = Question(self.job.pk, self.job.revision, kind, table, engine)
        return cast("list[Result]", self.worker.cache.read(question))

    def report(self, progress: Progress) -> None:
        if self.lease:
            self.lease.progress = progress
        self.check()

    def check(self, *, fresh: bool = False) -> None:
        has_missed_heartbeats = time.monotonic() - self.renewed_at_s > LEASE.total_seconds() / 2
        if self.lease and (has_missed_heartbeats or (fresh and not is_secure(self.lease))):
            with open_ledger(self.job.pk, self._call) as ledger:
                self.renew(ledger)
        if self.must_stop:
            raise Interrupted
        if self.lease and self.lease.scope.table_index != WHOLE:
            self.worker.locks.require(self.job)

    def log(self, level: Literal["info", "warning"], message: str) -> None:
        with open_ledger(self.job.pk, self._call):
            lifecycle.record(self.job.pk, level, message)

    def record_checks(self, findings: Sequence[Finding]) -> None:
        texts = [{"finding": storable(each.finding), "remedy": storable(each.remedy)} for each in findings]
        with self._holding():
            self._update_job(checks=[vars(each) | text for each, text in zip(findings, texts, strict=True)])

    def unfinished_job(self, name: TableName, server_id: int) -> UnfinishedJob | None:
        return predecessors.unfinished_job(self.job, name, server_id)

    def settle(self, table: int, receipt: Receipt) -> None:
        self.receipts[table] = receipt

    def count_conflicts(self, table: int, count: int) -> int:
        with self._holding():
            return losses.count_conflicts(self.job.tables.get(position=table), count)

    def record_conflicts(self, table: int, conflicts: Sequence[Conflict]) -> None:
        with self._holding():
            losses.store_conflicts(self.job.tables.get(position=table), conflicts)

    def record_rejects(self, table: int, rejects: Sequence[Reject]) -> int:
        with self._holding():
            return losses.store_rejects(self.job.tables.get(position=table), rejects)

    def begin_ingest(self, table: int) -> None:
        self._is_ingesting = True
        with self._holding():
            update = "UPDATE jobs_tableimport SET has_begun_ingest = TRUE WHERE job_id = %s AND position = %s"
            sql.change(update, self.job.pk, table)

    def hold_import_mode(self, cluster_id: int) -> None:
        with self._holding() as ledger:
            if ledger.state != JobState.RUNNING:
                raise Interrupted
            on = ImportJob.ImportMode.ON
            self._update_job(cluster_id=str(cluster_id), import_mode=on, import_mode_set_at=timezone.now())

    def discard(self, path: Path) -> None:
        self.discarded.append(path)

    def renew(self, ledger: Ledger) -> bool:
        """Extend the lease, save the progress, and learn whether to stop. False if the step is lost."""
        is_held = self.lease is not None and ledger.renew(self.lease)
        self.renewed_at_s = time.monotonic()
        if not is_held:
            self.must_stop = True
        self.follow(ledger)
        if self._is_ingesting and self.job.settings.tikv_importer.store_write_bwlimit:
            ingesting = self.job.checkpoints.filter(
                state=StepState.RUNNING, phase__in=[Phase.INGEST, Phase.LOAD]
            )
            self._rate_sharers = max(1, ingesting.values("worker").distinct().count())
        return is_held

    def follow(self, ledger: Ledger) -> None:
        """Learn of a pause, or of changed limits."""
        if ledger.state != JobState.RUNNING:
            self.must_stop = True
        if ledger.settings_revision != self.job.settings_revision:
            self.job.refresh_from_db(fields=["encrypted_settings", "settings_revision"])
            self.job.settings = build_settings(self.job.document())

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self.renewed_at_s > LEASE.total_seconds() / 4

    def cut_off_if_deaf(self) -> None:
        """A step that has not heard that it must stop is most likely waiting for the target."""
        self._beats_since_stop += self.must_stop
        if self._beats_since_stop > MAX_DEAF_BEATS:
            hang_up(self._thread)

    @contextmanager
    def _holding(self) -> Iterator[Ledger]:
        with open_ledger(self.job.pk, self._call) as ledger:
            if not self.renew(ledger):
                raise Interrupted
            yield ledger

    def _update_job(self, **changes: object) -> None:
        ImportJob.objects.filter(pk=self.job.pk).update(**changes)

"""The record of a job's steps. Every change happens under the job's lock, and a step's under its token."""

import hashlib
import json
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from importer.steps.step import Phase, Progress, Receipt
from lightning_web.jobs.models import JobState, StepState, TableImport
from lightning_web.jobs.models.work import WHOLE
from lightning_web.jobs.scheduler import readiness, sql
from lightning_web.jobs.scheduler.core import AnyStep
from lightning_web.jobs.scheduler.readiness import Scope

LEASE = timedelta(seconds=settings.LEASE_S)
# Unanswered calls for one job. A thread that answers calls further ones, so this limits no concurrency.
MAX_QUEUED_CALLS = 4
BATCH_ROWS = 500

_INSERT = (
    "INSERT INTO jobs_checkpoint (job_id, identity_hash, kind, result_kind, arguments, phase, open_rank, "
    "is_eager, table_index, engine_index, disk, state, token, worker, result, lost_leases, done_bytes, "
    "rows_read, rows_imported)"
)
_NOT_BEGUN = ("", "", "", 0, 0, 0, 0)  # The last columns of that statement.
_HELD = "WHERE id = %s AND token = %s"
_LET_GO = "token = '', lease_ends_at = NULL"
_ADD_PROGRESS = "done_bytes = done_bytes + %s, rows_read = rows_read + %s, rows_imported = rows_imported + %s"
# SQLite makes a second writer sleep and try again, which takes far longer than waiting here.
_sqlite_turn = threading.Lock()

Call = Callable[[int], None]


@dataclass
class Lease:
    """One worker's claim to one step."""

    step_id: int
    token: str
    kind: str
    arguments: str
    scope: Scope
    rank: int
    is_eager: bool
    disk: str
    saved: Progress  # What the database has.
    progress: Progress  # What the step last reported.

    @property
    def is_plan(self) -> bool:
        return self.rank == Phase.PLAN * 100


@contextmanager
def open_ledger(job_id: int, call: Call) -> Iterator["Ledger"]:
    """A transaction on one job. The calls for help that it decides on go out once it has committed."""
    with _sqlite_turn if connection.vendor == "sqlite" else nullcontext(), transaction.atomic():
        ledger = Ledger(job_id)
        yield ledger
    for _ in range(ledger.calls_to_send):
        call(job_id)


def is_secure(lease: Lease) -> bool:
    """Whether its job runs, and the step is ours for a good while yet. It takes no lock."""
    select = (
        "SELECT 1 FROM jobs_checkpoint step JOIN jobs_importjob job ON job.id = step.job_id "
        "WHERE step.id = %s AND step.token = %s AND step.lease_ends_at > %s AND job.state = 'running'"
    )
    return bool(sql.rows(select, lease.step_id, lease.token, timezone.now() + LEASE * 3 / 4))


class Ledger:
    def __init__(self, job_id: int) -> None:
        lock = " FOR UPDATE" if connection.features.has_select_for_update else ""
        names = "state, queued_calls, max_running_steps, revision, settings_revision"
        [row] = sql.rows(f"SELECT {names} FROM jobs_importjob WHERE id = %s{lock}", job_id)
        self.state, self._queued_calls, self._max_running, self.revision, self.settings_revision = row
        self.job_id = job_id
        self.calls_to_send = 0
        self._now = timezone.now()

    def add(self, steps: Sequence[AnyStep], *, by: Lease | None = None) -> None:
        """Add the steps that the job lacks."""
        new = self._unknown(steps)
        scopes = [_scope(step) for step in new.values()]
        among_new = readiness.barriers_among(zip(scopes, (step.rank for step in new.values()), strict=True))
        disks = {by.scope.table_index: by.disk} if by and by.scope != Scope() else self._disks()

        def is_ready(step: AnyStep, scope: Scope) -> bool:
            if step.rank > among_new[scope] or (by and step.rank > by.rank and by.scope.overlaps(scope)):
                return False
            return step.rank <= readiness.barrier(self.job_id, scope)

        rows = [
            (
                *(self.job_id, identity_hash, type(step).__name__, step.result_type.__name__),
                *(step.model_dump_json(), int(step.phase), step.rank, step.eager, *scope),
                disks.get(scope.table_index, ""),
                "ready" if step.eager or is_ready(step, scope) else "waiting",
                *_NOT_BEGUN,
            )
            for (identity_hash, step), scope in zip(new.items(), scopes, strict=True)
        ]
        sql.insert(_INSERT, rows)

    def claim(self, worker: str, disk: str) -> Lease | None:
        """Take the ready step of the highest rank, which finishes tables before it begins new ones."""
        select = (
            "SELECT open_rank, id, kind, arguments, table_index, engine_index, is_eager, disk, "
            "done_bytes, rows_read, rows_imported FROM jobs_checkpoint "
            "WHERE job_id = %s AND state = 'ready' AND disk = %s ORDER BY open_rank DESC, id LIMIT 1"
        )
        if not self._room() or not (
            found := [row for d in {"", disk} for row in sql.rows(select, self.job_id, d)]
        ):
            return None
        rank, step_id, kind, arguments, table, engine, is_eager, disk, *counts = max(found)
        token = uuid.uuid4().hex
        claimed = sql.change(
            "UPDATE jobs_checkpoint SET state = 'running', token = %s, worker = %s, lease_ends_at = %s, "
            "started_at = COALESCE(started_at, %s) WHERE id = %s AND state = 'ready'",
            *(token, worker, self._now + LEASE, self._now, step_id),
        )
        saved = Progress(done_bytes=counts[0], rows_read=counts[1], rows_imported=counts[2])
        scope = Scope(table, engine)
        lease = Lease(step_id, token, kind, arguments, scope, rank, bool(is_eager), disk, saved, saved)
        return lease if claimed else None

    def renew(self, lease: Lease) -> bool:
        """Whether the step is still ours."""
        return self._write(lease, "lease_ends_at = %s", self._now + LEASE)

    def finish(self, lease: Lease, result: str) -> bool:
        done = f"state = 'done', open_rank = NULL, {_LET_GO}, finished_at = %s, result = %s"
        if held := self._write(lease, done, self._now, result):
            readiness.release_after(self.job_id, lease.scope, lease.rank)
        return held

    def settle(self, table: int, receipt: Receipt) -> None:
        values = receipt.model_dump(mode="json")
        values |= {
            name: json.dumps(values[name]) for name in ("next_id", "adjustments") if values[name] is not None
        }
        update = f"UPDATE jobs_tableimport SET {', '.join(f'{name} = %s' for name in values)}"
        row = "WHERE job_id = %s AND position = %s"
        sql.change(f"{update}, done_bytes = source_bytes {row}", *values.values(), self.job_id, table)
        first_time = f"UPDATE jobs_tableimport SET settled_at = %s {row} AND settled_at IS NULL"
        if sql.change(first_time, self._now, self.job_id, table):
            sql.change("UPDATE jobs_importjob SET tables_done = tables_done + 1 WHERE id = %s", self.job_id)

    def hand_back(self, lease: Lease) -> None:
        self._write(lease, f"state = 'ready', {_LET_GO}")

    def defer(self, lease: Lease) -> bool:
        """Make a step wait for its rank, eager or not. False if there is nothing for it to wait for."""
        waits = lease.rank > readiness.barrier(self.job_id, lease.scope)
        state = StepState.WAITING if waits else StepState.READY
        return not self._write(lease, f"state = %s, is_eager = %s, {_LET_GO}", state.value, False) or waits

    def answer_call(self) -> None:
        self._set_queued_calls(max(0, self._queued_calls - 1))

    def forget_calls(self) -> None:
        self._set_queued_calls(0)

    def call_for_help(self) -> None:
        """Call a thread for each step that could run now and that no call is on its way for."""
        if self._queued_calls >= MAX_QUEUED_CALLS:
            return
        wanted = 1 if self.state == JobState.QUEUED else self._count("ready", self._room())
        if wanted > self._queued_calls:
            self.calls_to_send += wanted - self._queued_calls
            self._set_queued_calls(wanted)

    def _set_queued_calls(self, count: int) -> None:
        self._queued_calls = count
        update = "UPDATE jobs_importjob SET queued_calls = %s, called_at = %s WHERE id = %s"
        sql.change(update, count, self._now, self.job_id)

    def _room(self) -> int:
        """How many more steps may run, as far as calls need to know."""
        if self.state != JobState.RUNNING:
            return 0
        if self._max_running is None:
            return MAX_QUEUED_CALLS
        return min(MAX_QUEUED_CALLS, int(self._max_running) - self._count("running", self._max_running))

    def _count(self, state: str, up_to: int) -> int:
        select = "SELECT 1 FROM jobs_checkpoint WHERE job_id = %s AND state = %s LIMIT %s"
        return len(sql.rows(select, self.job_id, state, up_to))

    def _write(self, lease: Lease, assignments: str, *values: sql.Value) -> bool:
        """Change a step if the lease is still good, and carry its progress into the totals."""
        now, before = lease.progress, lease.saved
        gain = (
            now.done_bytes - before.done_bytes,
            now.rows_read - before.rows_read,
            now.rows_imported - before.rows_imported,
        )
        update = f"UPDATE jobs_checkpoint SET {assignments}, {_ADD_PROGRESS} {_HELD}"
        held = sql.change(update, *values, *gain, lease.step_id, lease.token)
        if held and any(gain):
            sql.change(f"UPDATE jobs_importjob SET {_ADD_PROGRESS} WHERE id = %s", *gain, self.job_id)
            sql.change(
                f"UPDATE jobs_tableimport SET {_ADD_PROGRESS} "
                "WHERE job_id = %s AND position = %s AND settled_at IS NULL",
                *(*gain, self.job_id, lease.scope.table_index),
            )
            lease.saved = now
        return held

    def _disks(self) -> dict[int, str]:
        return dict(
            TableImport.objects.filter(job_id=self.job_id).exclude(disk="").values_list("position", "disk")
        )

    def _unknown(self, steps: Sequence[AnyStep]) -> dict[str, AnyStep]:
        new: dict[str, AnyStep] = {}
        for step in steps:
            identity = step.identity.encode(errors="surrogatepass")
            new.setdefault(hashlib.blake2b(identity, digest_size=16).hexdigest(), step)
        hashes = list(new)
        for start in range(0, len(hashes), BATCH_ROWS):
            batch = hashes[start : start + BATCH_ROWS]
            marks = ", ".join(["%s"] * len(batch))
            select = (
                f"SELECT identity_hash FROM jobs_checkpoint WHERE job_id = %s AND identity_hash IN ({marks})"
            )
            for (known,) in sql.rows(select, self.job_id, *batch):
                del new[known]
        return new


def _scope(step: AnyStep) -> Scope:
    if step.table is None:
        return Scope()
    return Scope(step.table, WHOLE if step.engine is None else step.engine)

"""A job that runs in the process of `lightning-import`: finding it again, and running it on threads."""

import hashlib
import json
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django import db

from importer.config import Settings, build_settings
from importer.config.effects import NO_EFFECT
from lightning_web.jobs.documents import Document, flatten, is_under, nest
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.models.job import FINAL
from lightning_web.jobs.models.registry import public_location
from lightning_web.jobs.scheduler import lifecycle, presence, recovery, starting
from lightning_web.jobs.scheduler.core import Core
from lightning_web.jobs.scheduler.timer import Timer
from lightning_web.jobs.scheduler.worker import Worker, default_thread_count

LOCK_PATIENCE_S = 0.5  # A timer that is looking for dead commands holds the lock for a moment.
STOP_PATIENCE_S = 5
WATCH_S = 0.25
MAX_THREADS = 256

# Two runs with the same target, source and these settings mean the same tables.
_SELECTING = frozenset({"lightning.check-only", "routes", "mydumper.filter", "mydumper.target-table"})
# These do not shape what is stored, so a job may resume with other values.
_ADJUSTABLE = frozenset(
    {"lightning.max-error", "lightning.status-addr", "lightning.server-mode"}
    | {"lightning.max-size", "lightning.max-days", "lightning.max-backups"}
    | {"cron", "checkpoint", "post-restore", "security", "conflict.threshold", "mydumper.data-source-dir"}
    | {
        f"lightning.{key}"
        for key in ("file", "level", "region-concurrency", "check-requirements", "skip-checks")
    }
    | {
        f"tidb.{key}"
        for key in ("host", "port", "user", "password", "tls", "security", "pd-addr", "status-port")
    }
    | {f"tikv-importer.{key}" for key in ("store-write-bwlimit", "disk-quota", "compress-kv-pairs")}
)


class Foreground:
    def __init__(self, settings: Settings, core: Core) -> None:
        self._settings = settings
        self._key = command_key(settings)
        self._calls: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._wakeups: queue.SimpleQueue[None] = (
            queue.SimpleQueue()
        )  # Unlike an Event, safe in a signal handler.
        self._interrupts = 0
        self._fault: Exception | None = None
        self._thread_count = min(MAX_THREADS, settings.lightning.region_concurrency or default_thread_count())
        self._worker = Worker(core, self._calls.put, threads=self._thread_count, command_key=self._key)

    def interrupt(self) -> None:
        """Pause the job. A second interrupt ends the wait for its running steps."""
        self._interrupts += 1
        self._wakeups.put(None)

    @contextmanager
    def open_job(self, task_id: int | None = None) -> Iterator[ImportJob]:
        """The unfinished job with this target, source and settings, or else a new one."""
        with presence.try_lock(self._key, patience_s=LOCK_PATIENCE_S) as is_ours:
            if not is_ours:
                problem = "Another lightning-import is importing this source into this target right now."
                raise StateError(problem, fix="Wait for it, or stop it and run this command again.")
            new = ImportJob(command_key=self._key, command_task_id=task_id)
            yield self._resume() or lifecycle.create(new, self._settings)

    def run(self, job: ImportJob, watch: Callable[[ImportJob], None]) -> None:
        """Run the job until it stops, showing it to `watch` a few times a second."""
        timer = Timer(self._worker)
        timer.start()
        for _ in range(self._thread_count):
            threading.Thread(target=self._answer_calls, daemon=True).start()
        self._calls.put(job.pk)
        try:
            while job.is_active and not self._interrupts and not self._fault:
                watch(job)
                self._sleep(WATCH_S)
                job.refresh_from_db()
        finally:
            self._wind_down(job, timer)
        if self._fault:
            raise self._fault

    def _resume(self) -> ImportJob | None:
        job = ImportJob.objects.filter(command_key=self._key).exclude(state__in=FINAL).first()
        if job is None:
            return None
        recovery.take_back(job, "The command's process has died.")
        changed = _changed_keys(job.document(), self._settings.document())
        goes_on = self._settings.checkpoint.enable and not job.check_only
        if changed or not goes_on:
            self._replace(job, changed if goes_on else [])
            return None
        job.refreeze(self._settings)
        lifecycle.resume(job.pk, f"Resuming the unfinished job {job.pk}.")
        return ImportJob.objects.get(pk=job.pk)

    def _replace(self, job: ImportJob, changed: list[str]) -> None:
        """Starting over with other settings must not load the same rows a second time."""
        stated = flatten(self._settings.document())
        kept = {
            key: value for key, value in flatten(job.document()).items() if not is_under(key, _ADJUSTABLE)
        }
        adjusted = {key: value for key, value in stated.items() if is_under(key, _ADJUSTABLE)}
        job.freeze(build_settings(nest(kept | adjusted)))
        if changed:
            starting.inspect(self._worker, job, changed)
        job.refreeze(job.settings)
        lifecycle.cancel(job.pk, "A new run has taken its place.")
        self._worker.conclude(job.pk)

    def _answer_calls(self) -> None:
        try:
            while (job_id := self._calls.get()) is not None:
                self._worker.work_on(job_id)
                if not self._worker.busy_threads:
                    self._wakeups.put(None)
        except Exception as error:
            self._fault = error
            self._wakeups.put(None)
        finally:
            db.connection.close()

    def _wind_down(self, job: ImportJob, timer: Timer) -> None:
        reason = "Paused by an interrupt." if self._interrupts else "Paused as the command ended."
        lifecycle.pause(job.pk, reason)
        self._worker.stop()
        deadline_s = time.monotonic() + STOP_PATIENCE_S
        while self._worker.busy_threads and self._interrupts < 2 and time.monotonic() < deadline_s:
            self._sleep(WATCH_S)
        for _ in range(self._thread_count):
            self._calls.put(None)
        timer.stop(patience_s=STOP_PATIENCE_S)
        self._worker.crew.retire(idle_s=0)
        recovery.take_back(job, reason)
        self._worker.conclude(job.pk)
        job.refresh_from_db()

    def _sleep(self, timeout_s: float) -> None:
        with suppress(queue.Empty):
            self._wakeups.get(timeout=timeout_s)


def command_key(settings: Settings) -> str:
    selecting = {
        key: value
        for key, value in flatten(settings.document()).items()
        if value and is_under(key, _SELECTING)
    }
    source = public_location(settings.mydumper.data_source_dir)
    identity = [settings.tidb.host, settings.tidb.port, source, selecting]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _changed_keys(before: Document, after: Document) -> list[str]:
    old, new = flatten(before), flatten(after)
    ignored = _ADJUSTABLE | frozenset(NO_EFFECT)
    return sorted(key for key in old | new if old.get(key) != new.get(key) and not is_under(key, ignored))

"""The tasks of one `lightning-import`: its only one, or in server mode a queue, kept in memory."""

import logging
import threading
from collections import OrderedDict

from importer.config import Settings, build_settings
from lightning_web.cli.controls import Controls
from lightning_web.cli.flags import complete
from lightning_web.cli.running import Run
from lightning_web.compat.progress import ENDED, RUNNING, Standing
from lightning_web.compat.routes import NoSuchTaskError, NotOfferedError
from lightning_web.jobs.documents import Document, overlay
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ImportJob
from lightning_web.logs import current_level, fields, set_level

MAX_QUEUED_TASKS = 1000

logger = logging.getLogger(__name__)


class TaskQueue:
    """The desk behind the command's listener. The main thread takes tasks from it."""

    def __init__(self, start_up: Settings, controls: Controls) -> None:
        self._start_up = start_up
        self._controls = controls
        self._waiting: OrderedDict[int, Run] = OrderedDict()
        self._latest: Run | None = None
        self._lock = threading.Lock()

    def add(self, run: Run) -> int:
        with self._lock:
            if len(self._waiting) >= MAX_QUEUED_TASKS:
                raise StateError(f"{MAX_QUEUED_TASKS:,} tasks are waiting.", fix="Post this one later.")
            while run.task_id in self._waiting:
                run.task_id += 1
            self._waiting[run.task_id] = run
        self._controls.wake()
        return run.task_id

    def take(self) -> Run | None:
        """Wait for a task. None if a signal comes first."""
        controls = self._controls
        while not controls.signals:
            with self._lock:
                controls.is_deleted = False
                if self._waiting and not controls.is_paused:
                    self._latest = self._waiting.popitem(last=False)[1]
                    logger.info("task started", extra=fields(taskID=self._latest.task_id))
                    return self._latest
            controls.wait_until(lambda: bool(self._waiting) and not controls.is_paused)
        return None

    def tasks(self) -> tuple[int | None, list[int]]:
        with self._lock:
            return self._current_id(), list(self._waiting)

    def submit(self, document: Document) -> int:
        self._require_server_mode()
        return self.add(Run(lay_over(self._start_up, document), self._controls))

    def settings_of(self, task_id: int) -> Settings:
        with self._lock:
            run = self._latest if self._latest and self._latest.task_id == task_id else self._find(task_id)
        return run.settings

    def delete(self, task_id: int) -> None:
        with self._lock:
            if task_id == self._current_id():
                self._controls.is_deleted = True
            else:
                del self._waiting[self._find(task_id).task_id]
        self._controls.wake()

    def move(self, task_id: int, *, to_front: bool) -> None:
        self._require_server_mode()
        with self._lock:
            self._waiting.move_to_end(self._find(task_id).task_id, last=not to_front)

    def standing(self) -> Standing:
        if (run := self._latest) is None:
            return Standing()
        state = ENDED if run.has_ended else RUNNING  # Before the job, which may end meanwhile.
        return Standing(ImportJob.objects.filter(pk=run.job_id).first(), state, run.error)

    def measured_jobs(self) -> tuple[list[ImportJob], bool]:
        job = self.standing().job
        return [job] if job else [], False

    def is_paused(self) -> bool:
        return self._controls.is_paused

    def set_paused(self, paused: bool) -> None:
        self._controls.is_paused = paused
        logger.info("progress paused" if paused else "progress resumed")
        self._controls.wake()

    def log_level(self) -> str:
        return current_level()

    def set_log_level(self, level: str) -> None:
        logger.info("changed log level", extra=fields(old=current_level(), new=level))
        set_level(level)

    def _current_id(self) -> int | None:
        return self._latest.task_id if self._latest and not self._latest.has_ended else None

    def _find(self, task_id: int) -> Run:
        if task_id not in self._waiting:
            raise NoSuchTaskError
        return self._waiting[task_id]

    def _require_server_mode(self) -> None:
        if not self._start_up.lightning.server_mode:
            raise NotOfferedError("server-mode not enabled")


def lay_over(start_up: Settings, posted: Document) -> Settings:
    """A posted task's settings. The start-up password goes only where the command itself would send it."""
    base = start_up.document()
    own = build_settings(posted).document()  # With older keys under their new names, which then win.
    if _destination(build_settings(overlay(base, own))) != _destination(start_up):
        base.get("tidb", {}).pop("password", None)
    return complete(build_settings(overlay(base, own)))


def _destination(settings: Settings) -> tuple[object, ...]:
    tidb = settings.tidb
    return tidb.host, tidb.port, tidb.tls, (tidb.security or settings.security).ca_path

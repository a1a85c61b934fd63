"""One import by the command, from its settings to its last line of output."""

import gc
import time
from functools import cache

from django import db

from importer.config import Settings
from importer.errors import ImporterError
from importer.steps.events import listening
from lightning_web.cli.controls import Controls
from lightning_web.cli.display import Reporter, show_receipts
from lightning_web.cli.kept import refuse_repetition
from lightning_web.cli.terminal import explain, say, warn
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.scheduler.core import Core, load_core
from lightning_web.jobs.scheduler.foreground import Foreground


@cache
def command_core() -> Core:
    core = load_core(say)
    gc.freeze()
    gc.enable()
    return core


class Run:
    def __init__(self, settings: Settings, controls: Controls) -> None:
        self.settings = settings
        self.task_id = time.time_ns()
        self.job_id = 0
        self.has_ended = False
        self.error = ""  # Why it did not succeed.
        self.was_stopped = False  # By a signal or over HTTP.
        self._controls = controls

    def execute(self) -> None:
        core = command_core()
        from lightning_web.compat.narration import CommandNarrator  # It imports kernels, now compiled.

        narrator = CommandNarrator()
        try:
            with listening(narrator):
                self.error = self._import(core)
        except Exception as error:
            self.error = explain(error)
        narrator.finish(self.error)
        if self.error and not self.was_stopped:
            self._controls.is_paused = True  # The next task may build on this one, and would hide its error.
        self.has_ended = True

    def _import(self, core: Core) -> str:
        refuse_repetition(self.settings)
        foreground = Foreground(self.settings, core)
        with foreground.open_job(self.task_id) as job:
            self.job_id = job.pk
            reporter = Reporter(job)
            try:
                while self._run_until_paused(foreground, job, reporter):
                    lifecycle.resume(job.pk, "Resumed over HTTP.")
                    job.refresh_from_db()
                    foreground = Foreground(self.settings, core)
            except db.Error as error:
                fix = "Check the space in LIGHTNING_WEB_HOME, then run the same command again to resume."
                raise ImporterError(f"The job's progress cannot be recorded: {error}.", fix=fix) from None
        reporter.show_events(job)
        show_receipts(job)
        if job.has_succeeded:
            say(job.summary)
            return ""
        warn_of_half_ingested(job)
        if job.state != JobState.PAUSED:
            return str(job.failure or job.summary)
        self.was_stopped = self._controls.must_stop
        return f"{job.summary} Run the same import again to resume."

    def _run_until_paused(self, foreground: Foreground, job: ImportJob, reporter: Reporter) -> bool:
        """True if PUT /pause stopped the job and PUT /resume has come since."""
        controls, was_paused = self._controls, False
        controls.interrupt = foreground.interrupt
        controls.catch_signals()

        def watch(job: ImportJob) -> None:
            nonlocal was_paused
            show(job)
            was_paused = controls.is_paused
            if was_paused or controls.must_stop:
                foreground.interrupt()

        with reporter.watching() as show:
            foreground.run(job, watch)
        if not was_paused or job.state != JobState.PAUSED:
            return False
        reporter.show_events(job)
        controls.wait_until(lambda: not controls.is_paused)
        return not controls.must_stop


def warn_of_half_ingested(job: ImportJob) -> None:
    for table in job.tables.filter(settled_at=None):
        if table.is_half_ingested:
            warn(f"{table.name} is half ingested. Do not use it until the import has finished.")

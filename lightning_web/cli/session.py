"""The part of `lightning-import` that needs Django to be set up: its log, its listener and its tasks."""

import logging
from typing import TYPE_CHECKING

from django.conf import settings as django_settings

from importer.config import Settings
from lightning_web.cli.controls import Controls
from lightning_web.cli.log_file import open_log
from lightning_web.cli.running import Run, command_core
from lightning_web.cli.terminal import EXIT_FAILED, EXIT_SIGNALLED, complain, say, warn
from lightning_web.logs import fields

if TYPE_CHECKING:
    from lightning_web.cli.tasks import TaskQueue

logger = logging.getLogger(__name__)


def run_command(settings: Settings) -> int:
    """Returns the exit code."""
    if log_file := open_log(settings, django_settings.HOME):
        say(f"Verbose debug logs will be written to {log_file}")
        say("")
    controls = Controls()
    if settings.lightning.server_mode:
        return _serve(_listen(settings, controls), controls)
    run = Run(settings, controls)
    if settings.lightning.status_addr:
        _listen(settings, controls, run)
    run.execute()
    if run.error and not run.was_stopped:
        complain(run.error)
        return EXIT_FAILED
    return _leave(controls, run.error)


def _listen(settings: Settings, controls: Controls, only_run: Run | None = None) -> "TaskQueue":
    from lightning_web.cli.listener import start_listener
    from lightning_web.cli.tasks import TaskQueue

    tasks = TaskQueue(settings, controls)
    if only_run:
        tasks.add(only_run)
        tasks.take()
    say(f"Listening at {start_listener(settings, tasks)}")
    return tasks


def _serve(tasks: "TaskQueue", controls: Controls) -> int:
    controls.catch_signals()
    command_core()
    unfinished = ""
    while run := tasks.take():
        run.execute()
        unfinished = run.error if controls.signals else ""
        if run.error and not run.was_stopped:
            complain(run.error)
    if waiting := tasks.tasks()[1]:
        unfinished = f"{unfinished} These tasks never began: {', '.join(map(str, waiting))}.".strip()
    return _leave(controls, unfinished)


def _leave(controls: Controls, unfinished: str) -> int:
    logger.info("tidb lightning exit", extra=fields(finished=not unfinished))
    if not unfinished:
        say("tidb lightning exit successfully")
        return 0
    warn(unfinished)
    say("tidb lightning canceled")
    return EXIT_SIGNALLED + controls.signals[0] if controls.signals else EXIT_FAILED

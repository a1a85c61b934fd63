"""An installation made of real processes, for the soak and the tests: workers, commands and their records.

Each process is forked from one that has loaded the libraries, and then runs the product's own entry point.
"""

import multiprocessing
import os
import pkgutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TypeVar

import environ
import pymysql
import tomlkit
from django.conf import settings
from django.db import connections
from django.db.utils import ConnectionHandler

from importer.kernels.cache import ensure_compiled

T = TypeVar("T")

LEASE_S = 4
PATIENCE_S = 120
_PRELOADED = ["django.db.models", "django.core.management", "celery.apps.worker", "rich.progress"]
_PRELOADED += ["importer.steps.job", "importer.steps.logical.recipe", "importer.steps.physical.recipe"]


class Fleet:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.folder = folder
        self.environment = environment
        self.processes: list[BaseProcess] = []
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(_PRELOADED)

    def start_worker(self, *, threads: int = 2, **environment: str) -> BaseProcess:
        return self._start("lightning_web.cli.manage:main", ["worker", f"--threads={threads}"], environment)

    def start_command(self, document: dict[str, object], **environment: str) -> BaseProcess:
        (config := self.folder / f"command-{len(self.processes)}.toml").write_text(tomlkit.dumps(document))
        return self._start("lightning_web.cli.importing:main", ["-config", str(config)], environment)

    def output_of(self, process: BaseProcess) -> str:
        return (self.folder / f"{process.name}.log").read_text()

    def kill(self, process: BaseProcess) -> None:
        process.kill()
        process.join()

    def _start(self, entry: str, arguments: list[str], environment: dict[str, str]) -> BaseProcess:
        name = f"process-{len(self.processes)}"
        (log := self.folder / f"{name}.log").touch()
        call = entry, arguments, self.environment | environment, log
        self.processes.append(process := self._context.Process(target=_enter, args=call, name=name))
        process.start()
        return process


@contextmanager
def open_fleet(folder: Path, database_url: str = "", broker_url: str = "") -> Iterator[Fleet]:
    """Within the block, this thread's models read and write the fleet's database."""
    from lightning_web.jobs.database import ensure_migrated

    ensure_compiled(print)
    (home := folder / "home").mkdir(parents=True)
    database_url = database_url or f"sqlite:///{home}/lightning-web.sqlite3"
    environment = {
        "LIGHTNING_WEB_HOME": str(home),
        "LIGHTNING_WEB_SECRET_KEY": settings.SECRET_KEY,
        "LIGHTNING_WEB_DATABASE_URL": database_url,
        "LIGHTNING_WEB_LEASE_SECONDS": str(LEASE_S),
    }
    fleet = Fleet(folder, environment | ({"LIGHTNING_WEB_BROKER_URL": broker_url} if broker_url else {}))
    pymysql.install_as_MySQLdb()
    database = environ.Env.db_url_config(database_url)
    if database_url.startswith("sqlite"):
        database["OPTIONS"] = settings.DATABASES["default"]["OPTIONS"]
    own, connections["default"] = connections["default"], ConnectionHandler({"default": database})["default"]
    try:
        ensure_migrated()
        yield fleet
    finally:
        for process in fleet.processes:
            fleet.kill(process)
        connections["default"].close()
        connections["default"] = own


def wait_until(condition: Callable[[], T]) -> T:
    deadline_s = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError("It never happened.")
        time.sleep(0.02)
    return outcome


def _enter(entry: str, arguments: list[str], environment: dict[str, str], log: Path) -> None:
    os.environ.update(environment)
    with log.open("a") as output:
        for stream in 1, 2:
            os.dup2(output.fileno(), stream)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    sys.argv[1:] = arguments
    pkgutil.resolve_name(entry)()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

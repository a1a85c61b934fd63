"""`make demo`: import a sample through the real job system, and serve the pages until interrupted.

TIDB=mysql://user:password@host:port  import there, instead of into a throwaway MariaDB
PORT=8080                             serve there, instead of on 8000 or else any free port
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import pymysql

from dev.mariadb import SqlServer, throwaway_mariadb
from dev.sample import write_sample
from dev.servers import ServerUnavailableError

if TYPE_CHECKING:
    from lightning_web.jobs.models import ImportJob

CHECKOUT = Path(__file__).resolve().parent.parent
HOST = "127.0.0.1"
USUAL_PORT = 8000
USERNAME = "admin"
POLL_S = 0.2
PROGRESS_EVERY_S = 5


class DemoError(Exception):
    """The demo cannot go on."""


def main() -> None:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, _interrupt_once)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as cleanup:
            _run(cleanup)
    except (DemoError, ServerUnavailableError) as error:
        sys.exit(f"Error: {error}")
    _say("\nThe demo has stopped, and its files and its sample database are removed.")


def _run(cleanup: ExitStack) -> None:
    port = _choose_port()
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lightning-web-demo-")))
    target, database = cleanup.enter_context(_target())
    write_sample(folder / "samples", database)
    _set_up_django(folder / "home")
    password = secrets.token_urlsafe(12)
    job, token = _submit_sample(target, folder / "samples", password)
    log = folder / "serve.log"
    server = cleanup.enter_context(_serving(port, log))

    _say(f"Importing a sample shop into the database {database}.")
    _follow(job, server, log)
    _say(f"""
  Open       http://{HOST}:{port}/
  User       {USERNAME}
  Password   {password}
  API token  {token}

Try New import, and choose the folder "reviews".
Press Ctrl-C to stop; that removes the database {database}.""")
    server.wait()
    raise DemoError(f"The server has stopped:\n{log.read_text()}")


def _choose_port() -> int:
    stated = os.environ.get("PORT")
    for port in [stated] if stated else [USUAL_PORT, 0]:
        with suppress(OSError, ValueError, OverflowError), socket.create_server((HOST, int(port))) as probe:
            return int(probe.getsockname()[1])
    raise DemoError(f"Cannot listen on port {stated}. Choose another PORT, or leave it unset.")


@contextmanager
def _target() -> Iterator[tuple[SqlServer, str]]:
    """A server, and a database there that is the demo's own."""
    if not (address := os.environ.get("TIDB")):
        _say("Starting a throwaway MariaDB. To use TiDB instead, set TIDB=mysql://user@host:port.")
        with throwaway_mariadb() as server:
            yield server, "shop"
        return
    server, database = _parse_address(address), f"shop_demo_{secrets.token_hex(4)}"
    _execute(server, f"CREATE DATABASE {database} CHARSET utf8mb4")  # Fails if it is somebody else's.
    try:
        yield server, database
    finally:
        _execute(server, f"DROP DATABASE {database}")


def _parse_address(address: str) -> SqlServer:
    with suppress(ValueError):
        url = urlsplit(address)
        if url.scheme == "mysql" and url.hostname:
            user, password = unquote(url.username or "root"), unquote(url.password or "")
            return SqlServer(url.hostname, url.port or 4000, user, password)
    raise DemoError("Write TIDB as mysql://user:password@host:port.")


def _execute(server: SqlServer, sql: str) -> None:
    try:
        server.query(sql)
    except pymysql.Error as error:
        raise DemoError(f"`{sql}` failed on {server.host}:{server.port}: {error.args[-1]}") from None


def _set_up_django(home: Path) -> None:
    """In a state folder of its own, whatever installation the environment describes."""
    for name in {name for name in os.environ if name.startswith("LIGHTNING_WEB_")} - {"LIGHTNING_WEB_CACHE"}:
        del os.environ[name]
    os.environ.update(LIGHTNING_WEB_HOME=str(home), DJANGO_SETTINGS_MODULE="lightning_web.settings")
    from lightning_web.cli.startup import set_up_django

    set_up_django()


def _submit_sample(target: SqlServer, samples: Path, password: str) -> tuple["ImportJob", str]:
    """Do what a new administrator would. Returns the queued job and an API token."""
    from django.contrib.auth.models import User

    from lightning_web.jobs.models import Connection, Storage, Token
    from lightning_web.jobs.services import registry, submissions
    from lightning_web.jobs.services.drafts import Draft

    user = User.objects.create_superuser(USERNAME, password=password)
    connection = Connection(name="demo", host=target.host, port=target.port, user=target.user)
    registry.save_connection(connection, password=target.password)
    storage = registry.save_storage(Storage(name="samples"), uri=str(samples))
    draft = Draft(connection=connection, storage=storage, path="shop", name="Sample shop")
    return submissions.submit_draft(user, draft), Token.issue(user)


@contextmanager
def _serving(port: int, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, str(CHECKOUT / "manage.py"), "serve", "--bind", f"{HOST}:{port}"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            yield server
        finally:
            server.terminate()


def _follow(job: "ImportJob", server: subprocess.Popen[bytes], log: Path) -> None:
    from lightning_web.cli.display import show_receipts

    said_at_s = time.monotonic()
    while job.is_active:
        if server.poll() is not None or (job.state == "queued" and "has died" in log.read_text()):
            raise DemoError(f"The server did not start:\n{log.read_text()}")
        if time.monotonic() - said_at_s >= PROGRESS_EVERY_S:
            said_at_s = time.monotonic()
            _say(job.summary if job.started_at else "The worker is compiling its kernels. This happens once.")
        time.sleep(POLL_S)
        job.refresh_from_db()
    show_receipts(job)
    _say(f"Failed: {job.failure}" if job.failure else job.summary)


def _interrupt_once(*_: object) -> None:
    """A second signal, such as the one that make passes on, must not cut the clean-up short."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _say(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    main()

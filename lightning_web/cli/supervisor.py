"""`lightning-web serve`: keeps a web server and a worker running, each in a process of its own."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from django import db
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import CommandError

from lightning_web.cli.sockets import listen, url_of
from lightning_web.cli.terminal import say
from lightning_web.jobs.scheduler import recovery
from lightning_web.jobs.scheduler.tasks import call_worker
from lightning_web.jobs.scheduler.worker import worker_name
from lightning_web.logs import fields

POLL_S = 0.2
RESTART_DELAY_S = 1
STOP_PATIENCE_S = 15

logger = logging.getLogger(__name__)


class Child:
    def __init__(self, name: str, arguments: list[str], sockets: tuple[int, ...] = ()) -> None:
        self.name = name
        self._arguments = arguments
        self._sockets = sockets
        self.start()

    def start(self) -> None:
        # Its input is a pipe that only we hold open, so it stops even if we are killed. A group of its own
        # keeps a terminal's Ctrl-C from reaching it twice.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "lightning_web.cli.child", *self._arguments],
            stdin=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # A checkout need not be installed.
            pass_fds=self._sockets,
            process_group=0,
        )

    def ask_to_stop(self) -> None:
        if self.process.stdin:
            self.process.stdin.close()

    def reap(self, patience_s: float) -> None:
        self.ask_to_stop()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience_s)
        self.process.kill()
        self.process.wait()
        with suppress(db.Error):  # The timer will get to its steps, only later.
            recovery.requeue_steps_of(worker_name(self.process.pid), call_worker)
        db.connection.close()


def serve(bind: str) -> None:
    with _listen(bind) as listener:
        _allow_hosts(bind, listener.getsockname()[0])
        stops: list[int] = []
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
                signal.signal(number, lambda received, _: stops.append(received))
        children = [
            Child("web server", ["web", str(listener.fileno())], (listener.fileno(),)),
            Child("worker", ["worker"]),
        ]
        try:
            say(f"Lightning Web is at {url_of(listener)}")
            if not User.objects.exists():
                say("There are no users yet. Create one with `lightning-web createsuperuser`.")
            while not stops:
                _restart_dead(children)
                time.sleep(POLL_S)
        finally:
            for child in children:
                child.ask_to_stop()
            for child in children:
                child.reap(STOP_PATIENCE_S)


def _listen(bind: str) -> socket.socket:
    try:
        return listen(bind, default_host="127.0.0.1")
    except (OSError, ValueError) as error:
        raise CommandError(f"Cannot listen on {bind}: {error}. Choose another address with --bind.") from None


def _allow_hosts(bind: str, address: str) -> None:
    """Unless told otherwise, answer to the name that was bound, and on all interfaces to any name."""
    names = (
        ["*"] if address in ("0.0.0.0", "::") else [*settings.ALLOWED_HOSTS, address, bind.rpartition(":")[0]]
    )
    os.environ.setdefault("LIGHTNING_WEB_ALLOWED_HOSTS", ",".join(names))


def _restart_dead(children: list[Child]) -> None:
    for child in children:
        if (code := child.process.poll()) is not None:
            logger.error("the %s has died and is restarted", child.name, extra=fields(code=code))
            child.reap(0)
            time.sleep(RESTART_DELAY_S)
            child.start()

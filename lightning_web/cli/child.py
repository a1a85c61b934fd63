"""A process that `serve` starts: `web DESCRIPTOR` or `worker`. It stops when its standard input closes."""

import os
import signal
import sys
import threading

WEB_THREADS = 32
WEB_STOP_PATIENCE_S = 2


def main() -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    if sys.argv[1] == "web":
        _run_gunicorn(descriptor=sys.argv[2])
    else:
        from lightning_web.cli import manage

        manage.main()


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _run_gunicorn(descriptor: str) -> None:
    from gunicorn.app.wsgiapp import run

    sys.argv[1:] = [
        f"--bind=fd://{descriptor}",
        f"--threads={WEB_THREADS}",
        f"--graceful-timeout={WEB_STOP_PATIENCE_S}",
        "--config=python:lightning_web.cli",  # An empty module, in place of ./gunicorn.conf.py.
        "--log-level=warning",
        "--no-control-socket",
        "lightning_web.wsgi",
    ]
    run()


if __name__ == "__main__":
    main()

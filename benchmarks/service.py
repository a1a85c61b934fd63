"""`lightning-web serve` with its defaults, SQLite and the folder broker, for the length of a block."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

BIN = Path(sys.executable).parent
START_PATIENCE_S = 300
POLL_S = 0.2


@contextmanager
def serving(home: Path) -> Iterator[tuple[int, httpx.Client]]:
    """The process id of a server whose worker is ready, and a client of its API."""
    environment = os.environ | {"LIGHTNING_WEB_HOME": str(home), "LIGHTNING_WEB_LOG_LEVEL": "warning"}
    program = BIN / "lightning-web"

    def manage(*arguments: str) -> str:
        return subprocess.check_output([program, *arguments], env=environment, text=True).strip()

    manage("createsuperuser", "--noinput", "--username", "bench", "--email", "")
    headers = {"Authorization": f"Bearer {manage('token', 'bench')}"}
    command = [program, "serve", "--bind", "127.0.0.1:0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            with httpx.Client(base_url=f"{url}api/v1/", headers=headers, timeout=120, trust_env=False) as api:
                _wait_until_ready(api, f"{url}health/ready/")
                yield server.pid, api
        finally:
            server.terminate()


def _wait_until_ready(client: httpx.Client, url: str) -> None:
    deadline_s = time.monotonic() + START_PATIENCE_S
    while client.get(url).is_error:
        if time.monotonic() > deadline_s:
            sys.exit("The worker did not start.")
        time.sleep(POLL_S)

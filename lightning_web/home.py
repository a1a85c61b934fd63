"""The state folder: the SQLite file, the secret key, the broker's messages, locks and scratch."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path


def open_home() -> Path:
    home = Path(os.environ.get("LIGHTNING_WEB_HOME") or user_data_path("lightning-web")).absolute()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


@contextmanager
def exclusively(lock_file: Path) -> Iterator[None]:
    """Take turns with the other processes that share this file."""
    with lock_file.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def read_secret_key(home: Path) -> str:
    """The installation's key, made on first use."""
    path = home / "secret-key"
    path.touch(mode=0o600)
    with exclusively(path), path.open("r+") as file:
        if not (key := file.read().strip()):
            key = secrets.token_urlsafe(48)
            file.write(key)
            file.flush()
            os.fsync(file.fileno())
    return key

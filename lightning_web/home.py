"""The state folder: the SQLite file, the secret key, the broker's messages, locks and scratch."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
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


@cache
def use_key(home: Path) -> int:
    """Each process holds this lock from before it reads the key until it ends."""
    lock = os.open(home / "key-in-use.lock", os.O_RDWR | os.O_CREAT, 0o666)
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


def have_key_alone(home: Path) -> bool:
    """Whether no other process uses the key. If so, those that start wait until this one ends."""
    try:
        fcntl.flock(use_key(home), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def new_secret_key() -> str:
    return secrets.token_urlsafe(48)


def read_secret_keys(home: Path) -> list[str]:
    """The installation's key, made on first use. Older ones follow it only while it is being rotated."""
    path = home / "secret-key"
    if not path.exists():
        with exclusively(home / "secret-key.lock"):
            if not path.exists():
                write_secret_keys(home, [new_secret_key()])
    return path.read_text().split()


def write_secret_keys(home: Path, keys: list[str]) -> None:
    draft = home / "secret-key.new"
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        file.write("\n".join(keys))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(home / "secret-key")
    folder = os.open(home, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)

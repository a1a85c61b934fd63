"""Scratch files, which only the worker's account may read."""

import io
import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

_SPENT = ".spent"  # Ends the name of what is being removed.
_sweeper = ThreadPoolExecutor(1, "sweeper")


def create_scratch_file(path: Path) -> io.FileIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return io.FileIO(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600))


def remove_scratch_path(path: Path) -> None:
    """A leftover file or folder only takes space, so it is no reason to fail a job."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def remove_scratch_path_soon(path: Path) -> None:
    """Its name is free at once. Giving its blocks back to an SSD takes about as long as reading them."""
    with suppress(OSError):
        spent = path.rename(path.with_name(uuid.uuid4().hex + _SPENT))
        _sweeper.submit(remove_scratch_path, spent)


def remove_spent(folder: Path) -> None:
    """At once, whichever process was to do it."""
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            if name.endswith(_SPENT):
                remove_scratch_path(Path(parent, name))


def await_removals() -> None:
    _sweeper.submit(lambda: None).result()

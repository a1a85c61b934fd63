"""Scratch files, which only the worker's account may read."""

import io
import os
import shutil
from contextlib import suppress
from pathlib import Path


def create_scratch_file(path: Path) -> io.FileIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return io.FileIO(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600))


def remove_scratch_path(path: Path) -> None:
    """A leftover file or folder only takes space, so it is no reason to fail a job."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()

"""Scratch files hold users' rows, so only the worker's own account may read them."""

import os
from io import FileIO
from pathlib import Path


def create_scratch_file(path: Path) -> FileIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileIO(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600))

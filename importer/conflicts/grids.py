"""Grids of numbers in scratch files, which are mapped and never loaded whole."""

import os
from collections.abc import Iterable
from io import BufferedWriter
from pathlib import Path

import numpy as np

from importer.errors import ScratchError
from importer.kernels.jit import WordGrid
from importer.record import Record
from importer.scratch import create_scratch_file


class GridFile(Record):
    path: str
    rows: int
    width: int

    def open(self, *, writable: bool = False) -> WordGrid:
        if not self.rows:
            return np.empty((0, self.width), np.int64)
        try:
            shape = self.rows, self.width
            return np.asarray(np.memmap(self.path, np.int64, "r+" if writable else "r", shape=shape))
        except OSError as error:
            raise ScratchError.from_os_error(error, Path(self.path)) from error


def write_grid(path: Path, width: int, pieces: Iterable[WordGrid]) -> GridFile:
    size = append_to(path, (piece.tobytes() for piece in pieces), syncs=True)
    return GridFile(path=str(path), rows=size // (8 * width), width=width)


def append_to(path: Path, pieces: Iterable[bytes], *, syncs: bool) -> int:
    """Returns the file's size. These files have no hashes, so the last write must sync them."""
    try:
        with path.open("ab") if path.exists() else BufferedWriter(create_scratch_file(path)) as out:
            out.writelines(pieces)
            out.flush()
            if (size := out.tell()) and syncs:
                os.fsync(out.fileno())
            return size
    except OSError as error:
        raise ScratchError.from_os_error(error, path) from error


def rows_between(grid: WordGrid, low: int, high: int) -> WordGrid:
    """Of a grid that is sorted by its first column. `high` is exclusive."""
    return grid[np.searchsorted(grid[:, 0], low) : np.searchsorted(grid[:, 0], high)]

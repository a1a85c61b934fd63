"""Who loses, as if the rows were loaded one at a time. Memory holds only a window of the claims."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from importer.conflicts.grids import GridFile, rows_between, write_grid
from importer.conflicts.ledger_kernels import NOBODY, find_claims, replay
from importer.kernels.jit import WordGrid
from importer.physical.engine.buffer import PairBuffer
from importer.record import Record

WINDOW_CLAIMS = 2**18
_SAMPLES_PER_WINDOW = 64


class Claims(Record):
    """Those in one range of keys, sorted by origin. Their groups count from 0."""

    file: GridFile
    groups: int


class Verdicts(Record):
    file: GridFile
    is_reversed: bool

    def open(self) -> WordGrid:
        """Sorted by loser."""
        return self.file.open()[:: -1 if self.is_reversed else 1]


def gather_claims(windows: Iterable[PairBuffer], path: Path) -> Claims:
    pieces, groups = [np.empty((0, 3), np.int64)], 0
    last_key, last_origin = b"", NOBODY  # A group may go on in the next window.
    for pairs in windows:
        out, before = np.empty((pairs.count + 1, 3), np.int64), pairs.arena.append(last_key)
        count, groups, last_origin = find_claims(
            pairs.arena.data, pairs.starts, pairs.keys, before, last_origin, groups, out
        )
        pieces.append(out[:count].copy())
        last_key = pairs.key(pairs.count - 1)
    return Claims(file=write_grid(path, 3, [_by_origin(pieces)]), groups=groups)


def settle(
    ranges: Sequence[Claims],
    folder: Path,
    check: Callable[[], None],
    *,
    replaces: bool,
    window_claims: int = WINDOW_CLAIMS,
) -> Verdicts:
    ranges = [claims for claims in ranges if claims.groups]
    vacant = (np.full((claims.groups, 1), NOBODY) for claims in ranges)
    holders = write_grid(folder / "holders", 1, vacant).open(writable=True).ravel()

    def verdicts() -> Iterator[WordGrid]:
        for claims in _windows(ranges, window_claims, -1 if replaces else 1):
            check()
            out = np.empty_like(claims)
            yield out[: replay(claims, holders, replaces, out)]

    return Verdicts(file=write_grid(folder / "verdicts", 3, verdicts()), is_reversed=replaces)


def _windows(ranges: Sequence[Claims], window_claims: int, direction: int) -> Iterator[WordGrid]:
    """All claims by origin, with groups numbered across the ranges. No row is split between windows."""
    spacing = max(1, window_claims // _SAMPLES_PER_WINDOW)
    samples = sorted(origin for claims in ranges for origin in claims.file.open()[::spacing, 0].tolist())
    cuts = sorted({*samples[::_SAMPLES_PER_WINDOW], NOBODY})
    first_groups = list(accumulate((claims.groups for claims in ranges), initial=0))
    for low, high in list(pairwise(cuts))[::direction]:
        pieces = [
            rows_between(claims.file.open(), low, high) + np.array([0, first_group, 0])
            for claims, first_group in zip(ranges, first_groups, strict=False)
        ]
        yield np.ascontiguousarray(_by_origin(pieces)[::direction])


def _by_origin(pieces: list[WordGrid]) -> WordGrid:
    claims = np.concatenate(pieces)
    return claims[np.argsort(claims[:, 0])]

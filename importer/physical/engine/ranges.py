"""Plans over runs, made from their bounds and samples alone: which overlap, and where to cut them."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from importer.physical.engine.runs import Run
from importer.record import Record

SAMPLES_PER_REGION = 64


class RegionSize(Record):
    size: int
    keys: int

    @property
    def sample_bytes(self) -> int:
        return max(1, self.size // SAMPLES_PER_REGION)

    def load(self, size: int, count: int) -> int:
        """The bytes of a region that pairs fill, by their size or by their number."""
        return max(size, count * self.size // self.keys)


class Spill(Record):
    """Runs, and one of their keys for about each `RegionSize.sample_bytes` of load."""

    runs: list[Run]
    samples: list[bytes]


class KeyRange(Record):
    start: bytes
    end: bytes  # Exclusive.
    runs: list[Run]  # Those that reach into it.

    @property
    def files(self) -> set[str]:
        return {run.path for run in self.runs}


def cut_ranges(runs: Sequence[Run], samples: Iterable[bytes]) -> Iterator[KeyRange]:
    """Adjacent ranges of at most about a region each, which cover all the runs."""
    if not runs:
        return
    start, end = min(run.first for run in runs), max(run.last for run in runs) + b"\0"
    inside = sorted(key for key in samples if start <= key < end)
    count = -(-len(inside) // SAMPLES_PER_REGION)
    cuts = {start, end, *(inside[len(inside) * cut // count] for cut in range(1, count))}
    waiting, current = sorted(runs, key=lambda run: run.first, reverse=True), list[Run]()
    for low, high in pairwise(sorted(cuts)):
        current = [run for run in current if run.last >= low]
        while waiting and waiting[-1].first < high:
            current.append(waiting.pop())
        yield KeyRange(start=low, end=high, runs=current)


def stack_layers(runs: Iterable[Run]) -> list[list[Run]]:
    """The fewest groups of runs within which none overlap. A merge holds a block of each at once."""
    layers: list[list[Run]] = []
    ends: list[tuple[bytes, int]] = []
    for run in sorted(runs, key=lambda run: run.first):
        if ends and ends[0][0] < run.first:
            _, layer = heapq.heappop(ends)
        else:
            layer = len(layers)
            layers.append([])
        layers[layer].append(run)
        heapq.heappush(ends, (run.last, layer))
    return layers

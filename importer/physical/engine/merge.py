"""Reads overlapping runs as one sorted stream.

Blocks are loaded in the order of their first keys, a window at a time. Whatever lies below the first key of
the next block is complete, so it is sorted and handed on, and the rest stays for the next window. Blocks that
overlap nothing are handed on as they were read.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from importer.kernels.buffers import Arena
from importer.physical.engine.buffer import PairBuffer, Sorter
from importer.physical.engine.ranges import KeyRange, cut_ranges, stack_layers
from importer.physical.engine.runs import Block, Run, RunReader

MAX_FAN_IN = 320  # Layers of runs in one merge.
MESSAGE_BYTES = 2**20
WINDOW_BYTES = 8 * 2**20  # With what it takes to sort them.
SORT_BYTES_PER_PAIR = 96


def plan_merges(runs: Sequence[Run], samples: Sequence[bytes]) -> list[tuple[int, KeyRange]]:
    """Merges, by group, that bring the number of overlapping runs down. None if one merge can read them."""
    layers = stack_layers(runs)
    groups = -(-len(layers) // MAX_FAN_IN)
    if groups <= 1:
        return []
    return [
        (group, keys)
        for group in range(groups)
        for keys in cut_ranges(list(chain.from_iterable(layers[group::groups])), samples[group::groups])
        if keys.runs
    ]


class MergedRuns:
    """A PairSource. Raises KeyClash where two pairs have one key, unless `repeats` allows that."""

    def __init__(
        self, runs: Sequence[Run], window_bytes: int = WINDOW_BYTES, *, repeats: bool = False
    ) -> None:
        self._runs, self._window_bytes, self._repeats = runs, window_bytes, repeats

    def bounds(self, start: bytes, end: bytes) -> tuple[bytes, bytes] | None:
        keys: list[bytes] = []
        reader = RunReader()
        for run in self._runs:
            blocks = list(reader.find_blocks(run, start, end))
            for block in {*blocks[:1], *blocks[-1:]}:
                keys += _outer_keys(reader, block, start, end)
        return (min(keys), max(keys)) if keys else None

    def read(self, start: bytes, end: bytes) -> Iterator[memoryview]:
        merge = _Merge(self._runs, start, end, self._window_bytes)
        while merge.extents:
            if wire := merge.take_untouched():
                yield wire
            else:
                for piece in merge.sorter.pieces(*merge.sort_window(repeats=False), MESSAGE_BYTES):
                    yield piece.wire(0, piece.count)

    def windows(self, start: bytes, end: bytes) -> Iterator[PairBuffer]:
        """Sorted pairs with their origins. Each buffer is valid until the next."""
        merge, out = _Merge(self._runs, start, end, self._window_bytes), PairBuffer()
        while merge.extents:
            if merge.sorter.gather(*merge.sort_window(repeats=self._repeats), out).count:
                yield out

    def search(self, start: bytes, end: bytes, check: Callable[[], None]) -> None:
        """Only look for a clash."""
        merge = _Merge(self._runs, start, end, self._window_bytes)
        while merge.extents:
            merge.sort_window(repeats=False)
            check()


class _Merge:
    def __init__(self, runs: Sequence[Run], start: bytes, end: bytes, window_bytes: int) -> None:
        self._reader, self.sorter = RunReader(), Sorter()
        size, count = sum(run.size for run in runs), sum(run.count for run in runs)
        window_bytes = max(1, window_bytes * size // (1 + size + SORT_BYTES_PER_PAIR * count))
        extent_bytes = min(MESSAGE_BYTES, window_bytes // max(1, len(stack_layers(runs))))
        extents = (
            extent for run in runs for extent in self._reader.find_extents(run, start, end, extent_bytes)
        )
        self.extents = deque(sorted(extents))
        self._start, self._end, self._window_bytes = start, end, window_bytes
        self._window, self._left_over, self._untouched = PairBuffer(), PairBuffer(), Arena()

    def take_untouched(self) -> memoryview:
        """A message's worth of the next extents, as long as each is all in the range and overlaps nothing."""
        out = self._untouched
        out.used = 0
        while self.extents and out.used < MESSAGE_BYTES // 2 and not self._left_over.count:
            if self.extents[0][0].first < self._start or self.extents[0][-1].last >= self._first_key(1):
                break
            for wire, _ in self._reader.read(self.extents.popleft()):
                out.append(wire)
        return out.data.data[: out.used]

    def sort_window(self, *, repeats: bool) -> tuple[int, int]:
        """Returns the part of the sorter's order that is next in the stream."""
        window, left_over = self._window, self._left_over
        window.clear()
        window.add_framed(left_over.wire(0, left_over.count), left_over.count, left_over.origins.data)
        wanted_bytes = 2 * window.size + self._window_bytes
        while self.extents and window.size < wanted_bytes:
            self._reader.load(self.extents.popleft(), window)
        window.locate()
        self.sorter.sort(window, repeats=repeats)
        low, high, last = map(self.sorter.search, (self._start, self._first_key(0), self._end))
        high = max(low, high)
        self.sorter.gather(high, last, left_over)
        return low, high

    def _first_key(self, extent: int) -> bytes:
        return self.extents[extent][0].first if extent < len(self.extents) else self._end


def _outer_keys(reader: RunReader, block: Block, start: bytes, end: bytes) -> list[bytes]:
    if start <= block.first and block.last < end:
        return [block.first, block.last]
    pairs = PairBuffer()
    reader.load([block], pairs)
    pairs.locate()
    low, high = pairs.search(start), pairs.search(end)
    return [pairs.key(low), pairs.key(high - 1)] if low < high else []

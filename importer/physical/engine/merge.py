"""Reads overlapping runs as one sorted stream.

Blocks are loaded in the order of their first keys, a window at a time. Whatever lies below the first key of
the next block is complete, so it is sorted and handed on, and the rest stays for the next window. Blocks that
overlap nothing are handed on as they were read.
"""

from collections import deque
from collections.abc import Iterator, Sequence

from importer.kernels.buffers import Arena
from importer.physical.engine.buffer import PairBuffer, Sorter
from importer.physical.engine.runs import Block, Run, RunReader

MAX_FAN_IN = 128  # Layers of runs in one merge.
MESSAGE_BYTES = 2**20
WINDOW_BYTES = 4 * 2**20


class MergedRuns:
    """A PairSource. Raises KeyClash where two pairs have one key."""

    def __init__(self, runs: Sequence[Run], window_bytes: int = WINDOW_BYTES) -> None:
        self._runs, self._window_bytes = runs, window_bytes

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
        while merge.blocks:
            if wire := merge.take_untouched():
                yield wire
            else:
                pairs, low, high = merge.take_sorted()
                yield from (pairs.wire(*piece) for piece in pairs.cut(low, high, MESSAGE_BYTES))

    def windows(self, start: bytes, end: bytes) -> Iterator[tuple[PairBuffer, int, int]]:
        """Sorted pairs with their origins, and which of them are next in the stream."""
        merge = _Merge(self._runs, start, end, self._window_bytes)
        while merge.blocks:
            pairs, low, high = merge.take_sorted()
            if low < high:
                yield pairs, low, high


class _Merge:
    def __init__(self, runs: Sequence[Run], start: bytes, end: bytes, window_bytes: int):
        self._reader = RunReader()
        self.blocks = deque(
            sorted(block for run in runs for block in self._reader.find_blocks(run, start, end))
        )
        self._start, self._end = start, end
        self._window_bytes = window_bytes
        self._left_over, self._untouched, self._sorter = PairBuffer(), Arena(), Sorter()

    def take_untouched(self) -> memoryview:
        """A message's worth of the next blocks, as long as each is all in the range and overlaps nothing."""
        out = self._untouched
        out.used = 0
        while self.blocks and out.used < MESSAGE_BYTES * 0.8 and not self._left_over.count:
            block = self.blocks[0]
            following = self.blocks[1].first if len(self.blocks) > 1 else self._end
            if block.first < self._start or block.last >= following:
                break
            out.append(self._reader.read(self.blocks.popleft())[0])
        return out.data.data[: out.used]

    def take_sorted(self) -> tuple[PairBuffer, int, int]:
        window = self._left_over
        wanted_bytes = max(self._window_bytes, 3 * window.size)
        while self.blocks and window.size < wanted_bytes:
            self._reader.load(self.blocks.popleft(), window)
        window.locate()
        pairs = self._sorter.sort(window)
        pairs.refuse_clashes()
        low, last = pairs.search(self._start), pairs.search(self._end)
        high = max(low, pairs.search(self.blocks[0].first)) if self.blocks else last
        window.clear()
        room, origins = window.extend(len(rest := pairs.wire(high, last)), last - high)
        room[:], origins[:] = rest, pairs.origins[high:last]
        return pairs, low, high


def _outer_keys(reader: RunReader, block: Block, start: bytes, end: bytes) -> list[bytes]:
    if start <= block.first and block.last < end:
        return [block.first, block.last]
    pairs = PairBuffer()
    reader.load(block, pairs)
    pairs.locate()
    low, high = pairs.search(start), pairs.search(end)
    return [pairs.key(low), pairs.key(high - 1)] if low < high else []

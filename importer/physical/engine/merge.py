"""Reads overlapping runs as one sorted stream.

Runs that do not overlap make up a layer. Memory holds one extent of each layer, and a kernel merges those.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from operator import attrgetter

import numpy as np

from importer.kernels.buffers import Arena
from importer.kernels.spans import PADDING
from importer.physical.engine import merge_kernels as kernels
from importer.physical.engine.buffer import KeyClash, PairBuffer, origin_bytes
from importer.physical.engine.ranges import KeyRange, cut_ranges, stack_layers
from importer.physical.engine.runs import Block, Extent, Run, RunReader, extent_size
from importer.scratch.direct import aligned_buffer, aligned_room

MAX_FAN_IN = 320  # Layers of runs in one merge.
LEAST_FAN_IN = 16  # However large their blocks are.
MAX_MERGE_BYTES = 48 * 2**20  # For one block of each layer.
USUAL_MERGE_BYTES = 10 * 2**20  # Few layers share this, and so are read in longer extents.
MAX_EXTENT_BYTES = 2**21
MESSAGE_BYTES = 2**20

_FIRST, _LAST = attrgetter("first"), attrgetter("last")


def plan_merges(runs: Sequence[Run], samples: Sequence[bytes]) -> list[tuple[int, KeyRange]]:
    """Merges, by group, that bring the number of overlapping runs down. None if one merge can read them."""
    layers = stack_layers(runs)
    block_bytes = (max(run.size // run.blocks for run in layer) for layer in layers)
    needed_bytes = sum(min(size, MAX_MERGE_BYTES // LEAST_FAN_IN) for size in block_bytes)
    groups = max(-(-len(layers) // MAX_FAN_IN), -(-needed_bytes // MAX_MERGE_BYTES))
    if groups <= 1:
        return []
    return [
        (group, keys)
        for group in range(groups)
        for keys in cut_ranges(list(chain.from_iterable(layers[group::groups])), samples[group::groups])
        if keys.runs
    ]


class MergedRuns:
    """A range as a PairSource. Raises KeyClash where two pairs have one key, unless `repeats` allows that."""

    def __init__(self, keys: KeyRange, piece_bytes: int = MESSAGE_BYTES, *, repeats: bool = False) -> None:
        self._keys, self._piece_bytes, self._repeats = keys, piece_bytes, repeats
        self._reader = RunReader()
        self._layers = [
            [block for run in layer for block in self._reader.find_blocks(run, keys.start, keys.end)]
            for layer in stack_layers(keys.runs)
        ]

    def bounds(self, start: bytes, end: bytes) -> tuple[bytes, bytes] | None:
        outer = [block for layer in self._within(start, end) for block in {*layer[:1], *layer[-1:]}]
        keys = [key for block in outer for key in (block.first, block.last) if start <= key < end]
        first_is_known = start in keys  # Ranges are cut at keys, unless a region has split since.
        for block in outer:
            if block.last >= end or (block.first < start and not first_is_known):
                pairs = self._reader.load(block)
                low, high = pairs.search(start), pairs.search(end)
                keys += [pairs.key(low), pairs.key(high - 1)] if low < high else []
        return (min(keys), max(keys)) if keys else None

    def read(self, start: bytes, end: bytes) -> Iterator[memoryview]:
        out = Arena(self._piece_bytes)
        for _ in self._merge(self._within(start, end), start, end, kernels.WIRE, out):
            yield out.data.data[: out.used]

    def windows(self) -> Iterator[PairBuffer]:
        """Of runs that all have origins, or none. Each buffer is valid until the next."""
        keys, out = self._keys, Arena(self._piece_bytes)
        for count in self._merge(self._layers, keys.start, keys.end, kernels.WHOLE, out):
            yield PairBuffer.over(out.data, 0, count, unique=keys.runs[0].unique)

    def search(self, check: Callable[[], None]) -> None:
        """Only look for a clash. Where the source is nearly in order, few blocks can hold one."""
        keys, shared = self._keys, _overlapping(chain.from_iterable(self._layers))
        layers = [[block for block in layer if block in shared] for layer in self._layers]
        for _ in self._merge(layers, keys.start, keys.end, kernels.NOTHING, Arena()):
            check()

    def _within(self, start: bytes, end: bytes) -> list[list[Block]]:
        return [
            layer[bisect_left(layer, start, key=_LAST) : bisect_left(layer, end, key=_FIRST)]
            for layer in self._layers
        ]

    def _merge(
        self, blocks: list[list[Block]], start: bytes, end: bytes, copies: int, out: Arena
    ) -> Iterator[int]:
        """Fills `out` again and again, and yields the number of pairs in it."""
        if not (blocks := list(filter(None, blocks))):
            return
        layers, count = _Layers(self._reader, blocks, start, end), 0
        tree = np.empty((2 * len(layers.heads), kernels.NODE_WORDS), np.int64)
        reason, stop = kernels.FULL, self._piece_bytes
        while reason != kernels.DONE:
            reason, out.used, taken, layer, other = kernels.merge_layers(
                layers.data, layers.heads, tree, self._repeats, copies, out.data, out.used, stop
            )
            count += taken
            if reason == kernels.CLASH:
                raise layers.clash(layer, other)
            if reason == kernels.DRAINED:
                layers.refill(layer)
            if reason == kernels.FULL and not count:
                out.reserve(stop := layers.head_bytes(layer))
            elif count and (reason != kernels.DRAINED or copies == kernels.NOTHING):
                yield count
                out.used, count, stop = 0, 0, self._piece_bytes


class _Layers:
    """The part of each layer that is in memory, cut to a range of keys."""

    def __init__(self, reader: RunReader, layers: list[list[Block]], start: bytes, end: bytes) -> None:
        self._reader, self._start, self._end = reader, start, end
        extent_bytes = min(MAX_EXTENT_BYTES, USUAL_MERGE_BYTES // len(layers))
        extents = [list(_cut_extents(layer, extent_bytes)) for layer in layers]
        rooms = (aligned_room(max(map(extent_size, own))) for own in extents)
        *self._slots, size = accumulate(rooms, initial=0)
        self._extents = list(map(iter, extents))
        self.data = aligned_buffer(size + PADDING)
        self.heads = np.zeros((len(layers), kernels.LAYER_WORDS), np.int64)
        for layer in range(len(layers)):
            self.refill(layer)

    def refill(self, layer: int) -> None:
        slot = self._slots[layer]
        for extent in self._extents[layer]:
            first, last = extent[0], extent[-1]
            at = slot + self._reader.read(extent, self.data[slot:])
            end = at + extent_size(extent)
            if last.last >= self._end:
                end = self._find(self._end, last, end - last.size)
            if first.first < self._start:
                at = self._find(self._start, first, at)
            if at < end:
                self.heads[layer, : kernels.KEY] = at, end, origin_bytes(first.unique)
                return

    def head_bytes(self, layer: int) -> int:
        return int(self.heads[layer, kernels.NEXT] - self.heads[layer, kernels.AT])

    def clash(self, *layers: int) -> KeyClash:
        one, other = (
            PairBuffer.over(self.data, at, 1, unique=bool(origin))
            for at, origin in self.heads[layers, :][:, [kernels.AT, kernels.ORIGIN]].tolist()
        )
        return KeyClash(one.key(0), one.origin(0), other.origin(0))

    def _find(self, key: bytes, block: Block, at: int) -> int:
        pairs = PairBuffer.over(self.data, at, block.pairs, unique=block.unique)
        return int(pairs.starts[pairs.search(key)])


def _overlapping(blocks: Iterable[Block]) -> set[Block]:
    found: set[Block] = set()
    furthest = None
    for block in sorted(blocks):
        if furthest and block.first <= furthest.last:
            found |= {furthest, block}
        furthest = max(furthest or block, block, key=_LAST)
    return found


def _cut_extents(blocks: list[Block], extent_bytes: int) -> Iterator[Extent]:
    extent = blocks[:1]
    for before, block in pairwise(blocks):
        is_alike = (block.path, block.unique) == (before.path, before.unique)
        follows = is_alike and block.offset == before.offset + before.size
        if not follows or block.offset + block.size - extent[0].offset > extent_bytes:
            yield extent
            extent = []
        extent.append(block)
    yield extent

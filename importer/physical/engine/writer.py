"""Turns one step's pairs into sorted runs. Those that arrive in order are written at once, unsorted."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from threading import BoundedSemaphore

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from importer.kernels.jit import Words
from importer.kernels.process import cpu_count
from importer.physical.codec.pairs import Pairs
from importer.physical.engine.buffer import PairBuffer, Sorter
from importer.physical.engine.pair_kernels import find_stragglers
from importer.physical.engine.ranges import RegionSize, Spill
from importer.physical.engine.runs import Block, RunFile

MAX_RUN_BYTES = 256 * 2**20  # A reader loads a run's whole list of blocks.
# A merge holds a block of each run, so runs that are likely to overlap others have small ones.
SORTED_BLOCK_BYTES = 2**17
ORDERED_BLOCK_BYTES = 2**19
# A few pairs that come late are set aside, so that the others need no sorting.
MAX_LATE_SHARE = 1 / 16
MAX_LATE_AT_START = 8

# A step holds one while it encodes. More such steps than processors would only take more memory.
encoding_turns = BoundedSemaphore(cpu_count() + 1)


@dataclass
class _Stream:
    pending: PairBuffer
    ascends: bool
    greatest: bytes = b""  # Of its keys, if it ascends.
    run: list[Block] = field(default_factory=list)
    run_bytes: int = 0


class RunWriter:
    """Raises KeyClash for a unique key that repeats within a run, unless `repeats` allows that."""

    def __init__(
        self,
        path: Path,
        region: RegionSize,
        sorter: Sorter,
        *,
        repeats: bool = False,
        table_bytes: int = 0,
    ) -> None:
        """The first `table_bytes` of a key name its table or partition."""
        self._repeats, self._table_bytes = repeats, table_bytes
        self._file = RunFile(path)
        self._region, self._sorter = region, sorter
        self._streams: dict[Hashable, _Stream] = {}
        self._spill = Spill(runs=[], samples=[])

    def close(self) -> None:
        self._file.close()

    def add(self, name: Hashable, pairs: Pairs, first_origin: int, *, unique: bool) -> None:
        ordered, unordered = (
            self._stream(name, unique, ascends=True),
            self._stream(name, unique, ascends=False),
        )
        is_late = _find_late(pairs, ordered.greatest)
        if is_late is None:
            self._add_unordered(unordered, pairs, first_origin)
            return
        if is_late.any():
            self._add_unordered(unordered, pairs.only(is_late), first_origin)
            pairs = pairs.only(~is_late)
        ordered.pending.add(pairs, first_origin)
        ordered.greatest = pairs.key(-1)
        if ordered.pending.size >= ORDERED_BLOCK_BYTES:
            self._flush(ordered)

    def add_sorted(self, pairs: PairBuffer) -> None:
        stream = self._stream(None, pairs.unique, ascends=True)
        self._write(stream, pairs, np.arange(pairs.count), SORTED_BLOCK_BYTES)

    def finish(self) -> Spill:
        for stream in self._streams.values():
            self._flush(stream)
            self._close_run(stream)
        return self._spill

    def _stream(self, name: Hashable, unique: bool, *, ascends: bool) -> _Stream:
        if (name, ascends) not in self._streams:
            self._streams[name, ascends] = _Stream(PairBuffer(unique=unique), ascends)
        return self._streams[name, ascends]

    def _add_unordered(self, stream: _Stream, pairs: Pairs, first_origin: int) -> None:
        pending, is_first = stream.pending, not stream.pending.count
        pending.add(pairs, first_origin)
        if (room := self._sorter.room_in(pending, pairs)) <= 0:
            self._flush(stream)
        elif not is_first and pending.size >= ORDERED_BLOCK_BYTES:
            # All at once, as growing would copy it again and again. By now every stream has shown up.
            count = room + len(pairs.keys)
            pending.reserve(count * (pending.size // pending.count + 1), count)

    def _flush(self, stream: _Stream) -> None:
        if not (pending := stream.pending).count:
            return
        if stream.ascends:
            self._write(stream, pending, np.arange(pending.count), ORDERED_BLOCK_BYTES)
        else:
            order = self._sorter.sort(pending, repeats=self._repeats or not pending.unique)
            self._write(stream, pending, order, SORTED_BLOCK_BYTES)
        pending.clear()

    def _write(self, stream: _Stream, pairs: PairBuffer, order: Words, block_bytes: int) -> None:
        if stream.run:
            first, last = pairs.key(int(order[0])), stream.run[-1].last
            if first < last or (first == last and not self._repeats) or stream.run_bytes >= MAX_RUN_BYTES:
                self._close_run(stream)
        for part in self._by_table(pairs, order):
            stream.run += self._file.write_blocks(pairs, part, min(block_bytes, self._region.sample_bytes))
        stream.run_bytes += pairs.size

    def _by_table(self, pairs: PairBuffer, order: Words) -> Iterator[Words]:
        """Each partition has regions of its own, and a block of two would be read for both."""

        def table_of(pair: int) -> bytes:
            return pairs.key(pair)[: self._table_bytes]

        while self._table_bytes and (table := table_of(order[0])) != table_of(order[-1]):
            part, order = np.split(order, [bisect_right(order, table, key=table_of)])
            yield part
        yield order

    def _close_run(self, stream: _Stream) -> None:
        if not stream.run:
            return
        self._spill.runs.append(self._file.write_list(stream.run))
        # Runs of random keys are alike, so each starts sampling elsewhere, or their samples would be too.
        spacing = self._region.sample_bytes
        load = xxh3_64_intdigest(stream.run[0].first) % spacing
        for block in stream.run:
            samples, load = divmod(load + self._region.load(block.size, block.pairs), spacing)
            self._spill.samples.extend([block.first] * samples)
        stream.run, stream.run_bytes = [], 0


def _find_late(pairs: Pairs, greatest: bytes) -> NDArray[np.bool_] | None:
    """Which pairs are not above all before them, and above `greatest`. None if they are more than a few."""
    count = len(pairs.keys)
    first = next((at for at in range(min(count, MAX_LATE_AT_START)) if pairs.key(at) > greatest), None)
    if first is None:
        return None
    late = np.empty(int(count * MAX_LATE_SHARE), np.int64)
    if (found := find_stragglers(pairs.data, pairs.keys[first:], late)) < 0:
        return None
    is_late = np.zeros(count, np.bool_)
    is_late[:first] = is_late[first + late[:found]] = True
    return is_late

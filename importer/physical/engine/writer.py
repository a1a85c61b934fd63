"""Turns one step's pairs into sorted runs. Those that arrive in order are written at once, unsorted."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from threading import BoundedSemaphore

from xxhash import xxh3_64_intdigest

from importer.kernels.process import cpu_count
from importer.physical.codec.pairs import Pairs
from importer.physical.engine.buffer import PairBuffer, Sorter
from importer.physical.engine.ranges import RegionSize, Spill
from importer.physical.engine.runs import Block, RunFile

SORT_BUDGET_BYTES = 16 * 2**20  # For all of a writer's buffers, at 32 bytes a pair beyond its own.
MAX_RUN_BYTES = 256 * 2**20  # A reader loads a run's whole list of blocks.
# A merge holds a block of each run, so runs that are likely to overlap others have small ones.
SORTED_BLOCK_BYTES = 2**16
ORDERED_BLOCK_BYTES = 2**18
PIECE_BYTES = 2**19

# A step holds one while it encodes. More such steps than processors would only take more memory.
encoding_turns = BoundedSemaphore(cpu_count() + 1)


@dataclass
class _Stream:
    unique: bool
    pending: PairBuffer = field(default_factory=PairBuffer)
    ascends: bool = True
    run: list[Block] = field(default_factory=list)
    run_bytes: int = 0

    @property
    def cost(self) -> int:
        return self.pending.size + 32 * self.pending.count


class RunWriter:
    """Raises KeyClash for a unique key that repeats within a run, unless `repeats` allows that."""

    def __init__(
        self,
        path: Path,
        region: RegionSize,
        sorter: Sorter,
        budget_bytes: int = SORT_BUDGET_BYTES,
        *,
        repeats: bool = False,
    ) -> None:
        self._repeats = repeats
        self._file = RunFile(path)
        self._region, self._sorter, self._budget_bytes = region, sorter, budget_bytes
        self._streams: dict[Hashable, _Stream] = {}
        self._spill = Spill(runs=[], samples=[])

    def close(self) -> None:
        self._file.close()

    def add(self, name: Hashable, pairs: Pairs, first_origin: int, *, unique: bool) -> None:
        stream = self._stream(name, unique)
        first = stream.pending.count
        stream.pending.add(pairs, first_origin)
        share_bytes = self._budget_bytes // len(self._streams)
        stream.ascends = stream.ascends and stream.pending.ascends(first)
        if stream.cost >= (min(ORDERED_BLOCK_BYTES, share_bytes) if stream.ascends else share_bytes):
            self._flush(stream)
        elif first and not stream.ascends:
            # All at once, as growing would copy it again and again. By now every stream has shown up.
            stream.pending.arena.reserve(share_bytes - stream.cost + 2 * pairs.size)

    def add_sorted(self, pairs: PairBuffer, *, unique: bool) -> None:
        self._write(self._stream(None, unique), pairs, SORTED_BLOCK_BYTES)

    def finish(self) -> Spill:
        for stream in self._streams.values():
            self._flush(stream)
            self._close_run(stream)
        return self._spill

    def _stream(self, name: Hashable, unique: bool) -> _Stream:
        if name not in self._streams:
            self._streams[name] = _Stream(unique)
        return self._streams[name]

    def _flush(self, stream: _Stream) -> None:
        if not stream.pending.count:
            return
        if stream.ascends:
            self._write(stream, stream.pending, ORDERED_BLOCK_BYTES)
        else:
            self._sorter.sort(stream.pending, repeats=self._repeats or not stream.unique)
            for piece in self._sorter.pieces(0, stream.pending.count, PIECE_BYTES):
                self._write(stream, piece, SORTED_BLOCK_BYTES)
        stream.pending.clear()
        stream.ascends = True

    def _write(self, stream: _Stream, pairs: PairBuffer, block_bytes: int) -> None:
        if stream.run:
            first, last = pairs.key(0), stream.run[-1].last
            if first < last or (first == last and not self._repeats) or stream.run_bytes >= MAX_RUN_BYTES:
                self._close_run(stream)
        block_bytes = min(block_bytes, self._region.sample_bytes)
        blocks = self._file.write_blocks(pairs, block_bytes, stream.unique)
        stream.run += blocks
        stream.run_bytes += sum(block.size for block in blocks)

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

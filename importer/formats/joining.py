"""Short batches of consecutive files as one, since each batch costs the same Python however few its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from importer.errors import Place
from importer.formats.batch import Batch
from importer.kernels.buffers import Arena, span_lengths
from importer.kernels.jit import ByteGrid, WordGrid, Words
from importer.kernels.spans import NULL, make_span, span_start

MAX_MEMBER_BYTES = 2**17
_LINE_BITS = 40


@dataclass
class JoinedBatch(Batch):
    """Each of its `lines` also holds the number of the row's file, above the line's own bits."""

    files: list[str] = field(default_factory=list)
    origins: Words = field(default_factory=lambda: np.empty(0, np.int64))

    def ordinals(self) -> Words:
        return self.origins - self.origin

    def place(self, row: int) -> Place:
        member, line = divmod(int(self.lines[row]), 2**_LINE_BITS)
        return Place(self.files[member], line, unit=self.unit)


def join_short_batches(batches: Iterator[Batch], batch_bytes: int) -> Iterator[Batch]:
    """For readings in which any bad row is an error, as no row's source text is kept."""
    held = _Held()
    for batch in batches:
        size = _size_of(batch)
        is_short = size <= MAX_MEMBER_BYTES
        if held.members and not (is_short and held.takes(batch) and held.size < batch_bytes):
            yield held.join()
        if is_short:
            held.add(batch, size)
        else:
            yield batch
    if held.members:
        yield held.join()


class _Held:
    def __init__(self) -> None:
        self._arena, self.size = Arena(), 0
        self.members: list[tuple[str, int, WordGrid, ByteGrid, Words]] = []

    def takes(self, batch: Batch) -> bool:
        return _rules_of(batch) == _rules_of(self._first)

    def add(self, batch: Batch, size: int) -> None:
        """It copies, as a reader's next batch overwrites this one."""
        if not self.members:
            self._first, self._arena.used, self.size = batch, 0, 0
        shift = make_span(span_start(self._arena.append(batch.arena.data.data[: batch.arena.used])), 0)
        spans, kinds = batch.spans[:, : batch.count] + shift, batch.kinds[:, : batch.count].copy()
        lines = batch.lines[: batch.count] + (len(self.members) << _LINE_BITS)
        self.members.append((batch.file, batch.origin, spans, kinds, lines))
        self.size += size

    def join(self) -> JoinedBatch:
        files, origins, spans, kinds, lines = zip(*self.members, strict=True)
        counts, self.members = np.array(list(map(len, lines))), []
        count = int(counts.sum())
        return replace(
            JoinedBatch(**vars(self._first)),
            arena=self._arena,
            spans=np.hstack(spans),
            kinds=np.hstack(kinds),
            lines=np.concatenate(lines),
            count=count,
            extents=None,
            files=list(files),
            origins=np.repeat(origins - (counts.cumsum() - counts), counts) + np.arange(count),
        )


def _size_of(batch: Batch) -> int:
    """Of its rows once they are encoded. Too great for one that cannot be joined."""
    if batch.numbers or batch.misfits:
        return MAX_MEMBER_BYTES + 1
    spans, size = batch.spans[:, : batch.count], batch.arena.used
    if batch.extents is None and size <= MAX_MEMBER_BYTES:  # Only in CSV can no two cells share their text.
        size = max(size, int(span_lengths(spans).sum(where=batch.kinds[:, : batch.count] < NULL)))
    return size + spans.size


def _rules_of(batch: Batch) -> object:
    return batch.columns, len(batch.spans), batch.unit, batch.localized, batch.time_zone, batch.sql_mode

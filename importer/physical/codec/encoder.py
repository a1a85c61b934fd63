"""A table's typed rows to all of their pairs."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from importer.errors import BadValueError
from importer.kernels.buffers import span_lengths
from importer.kernels.jit import Words
from importer.physical.codec.arrays import spread_array
from importer.physical.codec.computed import Computed, Results
from importer.physical.codec.defaults import Defaults
from importer.physical.codec.layout import Layout, Stream
from importer.physical.codec.pairs import Pairs
from importer.physical.codec.partitions import Partitioner
from importer.physical.codec.program import Program
from importer.physical.codec.surroundings import Reject, Surroundings, refuse
from importer.physical.codec.table_info import TableInfo
from importer.values.adjustments import Adjustment
from importer.values.rows import Rows

MAX_KEY_BYTES = 8 * 2**10 - 1024  # TiKV takes 8 KiB, once it has encoded the key.


class Encoder:
    """For a table that has no obstacle. It may hold a connection, so close it."""

    def __init__(self, database: str, info: TableInfo, job: Surroundings, now: datetime) -> None:
        self._job, self._defaults, self._computed = job, Defaults(info, job, now), Computed(database, info)
        self._partition_slot = len(info.all_columns) + info.has_row_id
        first_free = self._partition_slot + 1
        self._partitioner = Partitioner(info, job, first_free) if info.partitions else None
        self._program = Program(first_free, job.weights)
        layout = Layout(info, self._program, self._partition_slot)
        self.streams = [layout.records()]
        # A multi-valued index has a program of its own, which runs on a row for each element of an array.
        self._arrays: dict[int, tuple[int, Program]] = {}
        for index in info.indexes:
            if arrays := [at for at in map(info.position, index.columns) if info.columns[at].type.is_array]:
                program = Program(first_free, job.weights)
                self._arrays[len(self.streams)] = arrays[0], program
                self.streams.append(Layout(info, program, self._partition_slot).entries(index))
            else:
                self.streams.append(layout.entries(index))

    def close(self) -> None:
        self._computed.close()

    @property
    def slots(self) -> int:
        """What its rows must have."""
        programs = [self._program, *(program for _, program in self._arrays.values())]
        programs += [self._partitioner.program] if self._partitioner else []
        return max(program.slots for program in programs)

    @property
    def text_columns(self) -> set[int]:
        """Those that it needs as text too: for the server to compute with, or to choose a partition."""
        return {*self._computed.inputs, *(self._partitioner.positions if self._partitioner else ())}

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        """What the server has warned of while it computed values."""
        return self._computed.evaluator.adjustments if self._computed.evaluator else ()

    def encode(self, rows: Rows, reject: Reject = refuse) -> Iterator[tuple[Stream, Pairs]]:
        """The records first, then each index's entries. A stream that gets no pairs is left out.

        The rows have been cast and given their ids. `reject` hears of each bad row once, before any pairs.
        """
        if not rows.count:
            return
        bad_rows: set[int] = set()

        def reject_once(row: int, error: BadValueError) -> None:
            if row not in bad_rows:
                bad_rows.add(row)
                reject(row, error)

        all_pairs = self._make_pairs(rows, self._complete(rows, reject_once))
        for pairs in all_pairs:
            _reject_long_keys(rows, pairs, reject_once)
        for stream, pairs in zip(self.streams, all_pairs, strict=True):
            good = pairs.only(~np.isin(pairs.rows, list(bad_rows))) if bad_rows else pairs
            if len(good.keys):
                yield stream, good

    def _complete(self, rows: Rows, reject: Reject) -> Results:
        self._defaults.fill(rows)
        results = self._computed.fill(self._job, rows, reject)
        if self._partitioner:
            ids = self._partitioner.choose(rows, results.partition_values, reject)
            rows.words[self._partition_slot, : rows.count] = ids
        return results

    def _make_pairs(self, rows: Rows, results: Results) -> list[Pairs]:
        self._program.run(rows)
        every_row, all_pairs = np.arange(rows.count), []
        for number, stream in enumerate(self.streams):
            source, origins = rows, every_row
            if number in self._arrays:
                position, program = self._arrays[number]
                source, origins = spread_array(rows, position, results.arrays[position])
                program.run(source)
            all_pairs.append(_take_pairs(source, stream, origins))
        return all_pairs


def _take_pairs(rows: Rows, stream: Stream, origins: Words) -> Pairs:
    keys, values = rows.words[stream.key, : rows.count], rows.words[stream.value, : rows.count]
    return Pairs(rows.batch.arena.data, keys, values, origins)


def _reject_long_keys(rows: Rows, pairs: Pairs, reject: Reject) -> None:
    if pairs.longest <= MAX_KEY_BYTES:
        return
    for row in pairs.rows[span_lengths(pairs.keys) > MAX_KEY_BYTES].tolist():
        problem = f"A key of this row is longer than the {MAX_KEY_BYTES:,} bytes that TiKV can store."
        fix = "Shorten the indexed values, or index only a prefix of them."
        reject(row, BadValueError(problem, at=rows.batch.place(row), fix=fix))

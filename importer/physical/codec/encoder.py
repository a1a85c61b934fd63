"""A table's typed rows to all of their pairs."""

from collections.abc import Callable, Iterator

import numpy as np

from importer.errors import BadValueError
from importer.physical.codec.defaults import is_constant
from importer.physical.codec.layout import Layout, Stream
from importer.physical.codec.pairs import Pairs
from importer.physical.codec.program import Program
from importer.physical.codec.table_info import PUBLIC, TableInfo
from importer.physical.codec.weights import Weights
from importer.target.table import Family
from importer.values.rows import Rows

MAX_KEY_BYTES = 8 * 2**10 - 1024  # TiKV takes 8 KiB, once it has encoded the key.


def find_obstacle(info: TableInfo) -> str | None:
    """Why a table cannot be encoded with certainty, if it cannot."""
    columns, indexes, partition = info.columns, info.all_indexes, info.partition
    reorganizing = partition and (
        partition.ddl_state or partition.adding_definitions or partition.dropping_definitions
    )
    obstacles = {
        "DDL is in progress on it": bool(reorganizing or info.exchange_partition_info)
        or {info.state, *(index.state for index in indexes)} != {PUBLIC}
        or not all(column.is_settled for column in columns),
        "it is a cached or temporary table": bool(info.cache_table_status or info.temp_table_type),
        "it has CHECK constraints, which only the server can test": any(
            check.enforced for check in info.checks
        ),
        "it has a type that is unknown here": any(c.type.describe().family == Family.OTHER for c in columns),
        "it has a kind of index that is unknown here": info.common_handle_version > 1
        or any(
            i.inverted_index or i.full_text_index or i.condition or i.global_index_version for i in indexes
        ),
        "it is partitioned": bool(info.partitions),
        "it has generated columns or expression indexes": any(column.expression for column in columns),
        "it has a default that is an expression": not all(map(is_constant, columns)),
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


class Encoder:
    def __init__(self, info: TableInfo, weights: Callable[[str], Weights]) -> None:
        partition_slot = len(info.all_columns) + info.has_row_id
        self._program = Program(partition_slot + 1, weights)
        layout = Layout(info, self._program, partition_slot)
        self.streams = [layout.records(), *map(layout.entries, info.indexes)]

    @property
    def slots(self) -> int:
        return self._program.slots

    def encode(self, rows: Rows) -> Iterator[tuple[Stream, Pairs]]:
        """The records first, then each index's entries."""
        self._program.run(rows)
        every_row = np.arange(rows.count)
        for stream in self.streams:
            keys, values = rows.words[stream.key, : rows.count], rows.words[stream.value, : rows.count]
            pairs = Pairs(rows.batch.arena.data, keys, values, every_row)
            _refuse_long_keys(rows, pairs)
            yield stream, pairs


def _refuse_long_keys(rows: Rows, pairs: Pairs) -> None:
    if pairs.longest > MAX_KEY_BYTES and (too_long := (pairs.keys & 0xFFFFFFFF) > MAX_KEY_BYTES).any():
        raise BadValueError(
            f"A key of this row is longer than the {MAX_KEY_BYTES:,} bytes that TiKV can store.",
            at=rows.batch.place(int(pairs.rows[too_long.argmax()])),
            fix="Shorten the indexed values, or index only a prefix of them.",
        )

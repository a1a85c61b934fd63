"""Columns whose values a server would allocate.

We assign the missing ones, so that they depend on nothing but the source: the nth row of a table gets the
greatest id that exists or is supplied anywhere, plus n. Where ids have shard bits, that sum is the counter.
"""

import math
from dataclasses import dataclass

import numpy as np

from importer.errors import BadValueError
from importer.kernels.jit import Words
from importer.kernels.spans import DEFAULT, NULL, NUMBER
from importer.target.table import ROW_ID, Family, Table
from importer.values.id_kernels import MAX_DIGITS, find_missing, greatest_counter, spell_ids
from importer.values.rows import Rows

ROWS_PER_SHARD = 2**16  # In a row, so that most pairs still arrive in order.


@dataclass(frozen=True)
class IdColumn:
    position: int
    counter_bits: int = 64
    shard_bits: int = 0  # They stand just above the counter.

    def forget_nulls(self, rows: Rows) -> None:
        """Before the cast, which would refuse them."""
        kinds = rows.kinds[self.position, : rows.count]
        if NULL in kinds.tobytes():  # NumPy would give up the GIL for it.
            kinds[kinds == NULL] = DEFAULT

    def missing(self, rows: Rows, *, keeps_zero: bool) -> Words:
        """After the cast."""
        cells, found = (self.position, slice(rows.count)), np.empty(rows.count, np.int64)
        zero_is_missing = not keeps_zero and rows.table.columns[self.position] != ROW_ID
        return found[: find_missing(rows.words[cells], rows.kinds[cells], zero_is_missing, found)]

    def assign(self, rows: Rows, missing: Words, first_id: int) -> None:
        """`first_id` is for the batch's first row. The column is then to be cast again."""
        if first_id + int(missing[-1]) >= 2**self.counter_bits:
            raise BadValueError(
                "The column has run out of ids.",
                at=rows.place(int(missing[-1]), self.position),
                fix="Supply an id for every row, or give the column a wider range.",
            )
        ids = missing.astype(np.uint64) + np.uint64(first_id)
        if self.shard_bits:
            ids |= (ids // ROWS_PER_SHARD % 2**self.shard_bits) << self.counter_bits
        arena = rows.batch.arena
        data = arena.reserve(len(ids) * MAX_DIGITS)
        arena.used = spell_ids(data, arena.used, ids.view(np.int64), missing, rows.spans[self.position])
        rows.kinds[self.position, missing] = NUMBER

    def greatest(self, rows: Rows) -> int:
        """The greatest counter among the cast ids, or 0."""
        column_type = rows.table.columns[self.position].type
        words, kinds = rows.words[self.position, : rows.count], rows.kinds[self.position, : rows.count]
        if column_type.family != Family.INTEGER:
            return math.ceil(float(words.view(np.float64).max(where=kinds < NULL, initial=0)))
        return greatest_counter(words, kinds, column_type.unsigned, self.counter_bits) % 2**64


def id_column(table: Table) -> IdColumn | None:
    """The AUTO_INCREMENT or AUTO_RANDOM column. A table has one at most."""
    if random := table.auto_random:
        sign_bits = 0 if table.columns[random.column].type.unsigned else 1
        return IdColumn(random.column, random.range_bits - random.shard_bits - sign_bits, random.shard_bits)
    positions = (position for position, column in enumerate(table.columns) if column.auto_increment)
    return next(map(IdColumn, positions), None)

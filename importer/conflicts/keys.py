"""A row's unique keys as bytes that are equal exactly where the server holds the keys to be.

Each is the key's position among the table's, in one byte, and then its values as a TiDB index has them.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np

from importer.kernels.jit import Words
from importer.kernels.spans import DEFAULT, NULL
from importer.physical.codec.pairs import Pairs
from importer.physical.codec.program import Program, literal
from importer.physical.codec.weights import Weights
from importer.target.collation import is_verbatim
from importer.target.table import Family, Table, UniqueKey
from importer.values.rows import Rows

# Collations that weigh each character by itself. Those of single languages take some pairs together.
_BY_CHARACTER = re.compile(
    r"\w+_(general|unicode|unicode_520|0900_ai|uca1400_ai|chinese)(_nopad)?_ci|latin1_swedish_ci|gb\w+_bin"
)


def key_obstacle(table: Table, key: UniqueKey) -> str | None:
    """Why only the server can compute a key, if that is so."""
    for part in key.parts:
        if part.column is None or table.columns[part.column].generated:
            return f"key {key.name} holds a generated or invisible column, or an expression"
        column_type = table.columns[part.column].type
        collation = column_type.collation
        if column_type.family in (Family.OTHER, Family.JSON, Family.VECTOR):
            return f"key {key.name} has a type that only the server can compare"
        if column_type.is_text and not (is_verbatim(collation) or _BY_CHARACTER.fullmatch(collation)):
            return f"key {key.name} has the collation {collation}"
    return None


def key_columns(key: UniqueKey) -> list[int]:
    return [part.column for part in key.parts if part.column is not None]


class LedgerKeys:
    """Computes those keys of a table that have no obstacle."""

    def __init__(self, table: Table, weights: Callable[[str], Weights]) -> None:
        self._table, self._program = table, Program(len(table.columns), weights)
        self._slots: dict[int, int] = {}
        self.obstacles: set[str] = set()  # It grows if rows leave a key to its default.
        for number, key in enumerate(table.unique_keys):
            if obstacle := key_obstacle(table, key):
                self.obstacles.add(obstacle)
            else:
                self._slots[number] = self._plan(number, key)
        self.columns = sorted({at for number in self._slots for at in key_columns(table.unique_keys[number])})

    @property
    def slots(self) -> int:
        return self._program.slots

    def compute(self, rows: Rows) -> Iterator[tuple[int, Pairs]]:
        """Each key's number, and its bytes for the rows that have no NULL in it. `columns` must be cast."""
        for position in self.columns:
            kinds, column = rows.kinds[position, : rows.count], self._table.columns[position]
            if (left_out := kinds == DEFAULT).any():
                if column.has_default or not column.nullable:
                    self.obstacles.add(f"the source leaves the key column {column.name} to its default")
                kinds[left_out] = NULL
        self._program.run(rows)
        for number, slot in self._slots.items():
            kinds = rows.kinds[key_columns(self._table.unique_keys[number]), : rows.count]
            whole: Words = np.flatnonzero(kinds.max(axis=0) < NULL)
            if len(whole):
                no_values = np.zeros(len(whole), np.int64)
                yield number, Pairs(rows.batch.arena.data, rows.words[slot, whole], no_values, whole)

    def _plan(self, number: int, key: UniqueKey) -> int:
        parts = literal(bytes([number]))
        for position, part in zip(key_columns(key), key.parts, strict=True):
            column_type = self._table.columns[position].type
            slot = self._program.prefix(position, column_type, part.prefix)
            parts.append(self._program.key_part(slot, column_type))
        return self._program.join(parts)

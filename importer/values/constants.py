"""Casts values that come from a table's definition, not from a file: defaults and partition bounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from importer.formats.batch import Batch
from importer.kernels.buffers import Arena
from importer.kernels.spans import NULL, TEXT
from importer.sources.columns import ColumnMap
from importer.target.table import Column, Table, TableName
from importer.values.cast import SortKey
from importer.values.caster import Caster
from importer.values.rows import Rows
from importer.values.rules import CastRules

# The server accepted them once, under whatever mode was then in force.
_ANY_DATE = "STRICT_ALL_TABLES,ALLOW_INVALID_DATES"


def cast_constants(
    name: TableName, column: Column, texts: Sequence[bytes | None], time_zone: str, sort_key: SortKey
) -> Rows:
    """A row for each text, in a table of that one column."""
    table, arena = Table(name, (replace(column, nullable=True),)), Arena()
    spans = np.array([[arena.append(text or b"") for text in texts]], np.int64)
    kinds = np.array([[NULL if text is None else TEXT for text in texts]], np.uint8)
    lines = np.ones(len(texts), np.int64)
    rows = Rows(table)
    rows.arrange(
        Batch(arena, spans, kinds, lines, len(texts), 0, ColumnMap((0,), {}), f"The definition of {name}")
    )
    rules = CastRules.of(_ANY_DATE, time_zone, guarded=False)
    Caster(table, sort_key, stored_forms=True).cast(rows, rules, [0])
    return rows

"""Casts values that come from the target, not from a file: defaults, partition bounds and computed values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from importer.formats.batch import Batch
from importer.kernels.buffers import Arena
from importer.kernels.jit import Words
from importer.kernels.spans import NULL, TEXT, make_span, span_start
from importer.sources.columns import ColumnMap
from importer.target.table import Column, Family, Table, TableName
from importer.values.cast import SortKey
from importer.values.caster import Caster
from importer.values.rows import Rows
from importer.values.rules import CastRules

# The server accepted them once, under whatever mode was then in force.
_ANY_DATE = "STRICT_ALL_TABLES,ALLOW_INVALID_DATES"


def cast_constants(
    name: TableName,
    column: Column,
    texts: Sequence[bytes | None],
    time_zone: str,
    sort_key: SortKey,
    kind: int = TEXT,
    slots: int = 0,
) -> Rows:
    """A row for each text, in a table of that one column."""
    table, arena = Table(name, (replace(column, nullable=True),)), Arena()
    spans = arena.append_all([text or b"" for text in texts])[None]
    kinds = np.array([[NULL if text is None else kind for text in texts]], np.uint8)
    lines = np.ones(len(texts), np.int64)
    rows = Rows(table, slots)
    rows.arrange(
        Batch(arena, spans, kinds, lines, len(texts), 0, ColumnMap((0,), {}), f"The definition of {name}")
    )
    rules = CastRules.of(_ANY_DATE, time_zone, guarded=False)
    Caster(table, sort_key, stored_forms=True).cast(rows, rules, [0])
    return rows


def copy_constants(constants: Rows, rows: Rows, column: int, where: slice | Words) -> None:
    """Put them into some rows of a column: one in each, or the only one in all."""
    source, cells, kind = constants.batch.arena, (0, slice(constants.count)), constants.table.columns[0].type
    shift = make_span(span_start(rows.batch.arena.append(source.data[: source.used].data)), 0)
    words_are_spans = kind.is_string or kind.family in (Family.DECIMAL, Family.JSON, Family.VECTOR)
    words = constants.words[cells] + (shift if words_are_spans else 0)
    rows.words[column, where] = np.where(constants.kinds[cells] == NULL, 0, words)
    rows.spans[column, where] = constants.spans[cells] + shift
    rows.kinds[column, where] = constants.kinds[cells]

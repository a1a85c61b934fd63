"""Casting a list of cells as one column."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from importer.formats.batch import Batch
from importer.kernels.buffers import Arena
from importer.kernels.spans import NULL, TEXT
from importer.target.table import Column, Table, TableName
from importer.values.caster import Caster
from importer.values.rows import Rows
from importer.values.rules import CastRules

STRICT, LAX = "STRICT_TRANS_TABLES", ""


def rules(sql_mode=STRICT, time_zone="+00:00", **options):
    return CastRules.of(sql_mode, time_zone, **options)


def fold_case(collation, text):
    return text.rstrip(b" ").lower() if collation.endswith("_ci") else text.rstrip(b" ")


def make_rows(columns, records, localized=False):
    """A cell is text, bytes, None, or a pair of bytes and a kind."""
    arena = Arena()
    spans = np.zeros((len(columns), len(records)), np.int64)
    kinds = np.zeros(spans.shape, np.uint8)
    for row, record in enumerate(records):
        for column, cell in enumerate(record):
            text, kind = cell if isinstance(cell, tuple) else (cell or b"", NULL if cell is None else TEXT)
            spans[column, row] = arena.append(text.encode() if isinstance(text, str) else text)
            kinds[column, row] = kind
    fields = SimpleNamespace(fields=range(len(columns)), constants={})
    lines = np.arange(1, len(records) + 1)
    rows = Rows(Table(TableName("shop", "t"), tuple(columns)))
    rows.arrange(Batch(arena, spans, kinds, lines, len(records), 0, fields, "t.csv", localized=localized))
    return rows


@dataclass(frozen=True)
class Outcome:
    text: bytes | None = None
    kind: int | None = None
    stored: int | bytes | None = None
    error: str | None = None


def cast_cells(column_type, cells, cast_rules=None, *, nullable=True, sort_key=fold_case, stored_forms=True):
    """The outcome of each cell, and the adjustments."""
    cast_rules = cast_rules or rules()
    rows = make_rows([Column("c", column_type, nullable)], [[cell] for cell in cells], cast_rules.localized)
    caster = Caster(rows.table, sort_key, stored_forms=stored_forms)
    bad = {cell.row: cell for cell in caster.cast_what_fits(rows, cast_rules, [0])}
    has_span = column_type.is_string or column_type.family in ("decimal", "json", "vector")
    outcomes = []
    for row in range(len(cells)):
        if row in bad:
            outcomes.append(Outcome(error=str(caster.explain(rows, bad[row]))))
        elif rows.kinds[0, row] >= NULL or not stored_forms:
            outcomes.append(Outcome(rows.text(0, row), int(rows.kinds[0, row])))
        else:
            word = int(rows.words[0, row])
            stored = rows.batch.arena.read(word) if has_span else word
            outcomes.append(Outcome(rows.text(0, row), int(rows.kinds[0, row]), stored))
    return outcomes, caster.adjustments()


def cast_one(column_type, cell, cast_rules=None, **options):
    return cast_cells(column_type, [cell], cast_rules, **options)[0][0]

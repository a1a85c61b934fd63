"""The rows that a table had before the import, fetched by the keys of the source's rows.

Such a row may be fetched many times, so its origin is a negative hash of its keys.
"""

from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal

import numpy as np
from xxhash import xxh3_64_intdigest

from importer.conflicts.keys import LedgerKeys, key_columns
from importer.conflicts.sightings import Cells, as_bytes, as_cell
from importer.formats.batch import Batch
from importer.kernels.buffers import Arena
from importer.kernels.jit import Words
from importer.kernels.spans import NULL, TEXT, make_span, span_length, span_start
from importer.physical.codec.pairs import Pairs
from importer.sources.columns import ColumnMap
from importer.target.session import Session
from importer.target.table import Column, Family, Table, UniqueKey, quote_name
from importer.values.cast import SortKey
from importer.values.caster import Caster
from importer.values.packed import spell_clock, spell_duration, unpack_date, unpack_microsecond
from importer.values.rows import Rows
from importer.values.rules import CastRules

TIME_ZONE = "+00:00"  # Of the sessions used here.
LOOKUP_ROWS = 900  # MariaDB turns a list of 1,000 into a subquery, which it may answer by a scan.

_RULES = CastRules.of("ALLOW_INVALID_DATES", TIME_ZONE, guarded=False)
_DECIMALS = Context(prec=100, rounding=ROUND_HALF_UP)


def lookup_obstacle(table: Table, key: UniqueKey) -> str | None:
    """Why no index can be asked for the rows that have a given value of this key, if that is so."""
    if any(part.prefix for part in key.parts):
        return f"key {key.name} holds only a prefix of a column"
    if any(table.columns[at].type.family in (Family.FLOAT, Family.DOUBLE) for at in key_columns(key)):
        return f"key {key.name} holds a floating-point number"
    return None


class ExistingRows:
    def __init__(self, table: Table, keys: LedgerKeys, sort_key: SortKey) -> None:
        self._table, self._keys = table, keys
        self._rows, self._caster = Rows(table, keys.slots), Caster(table, sort_key, stored_forms=True)

    def fetch(self, session: Session, rows: Rows, key: UniqueKey, chosen: Words) -> Iterator[list[Cells]]:
        """Those that share the key with one of the chosen rows, a portion at a time."""
        select = f"SELECT {', '.join(map(_as_text, self._table.columns))} FROM {self._table.name.sql}"
        for condition, values in _conditions(rows, key, chosen):
            if found := session.query(f"{select} WHERE {condition}", values):
                yield [[None if text is None else as_cell(text) for text in row] for row in found]

    def identify(self, found: Sequence[Cells]) -> tuple[Words, list[tuple[int, Pairs]]]:
        """The origins of fetched rows, and their keys."""
        rows = self._type(found)
        keys, hashes = list(self._keys.compute(rows)), [0] * rows.count
        data = rows.batch.arena.data.data
        for _, pairs in keys:
            for row, span in zip(pairs.rows.tolist(), pairs.keys.tolist(), strict=True):
                start = span_start(span)
                hashes[row] = xxh3_64_intdigest(data[start : start + span_length(span)], hashes[row])
        return np.array([-1 - (each >> 1) for each in hashes], np.int64), keys

    def delete(self, session: Session, found: Sequence[Cells], key: UniqueKey) -> None:
        for condition, values in _conditions(self._type(found), key, np.arange(len(found))):
            session.execute(f"DELETE FROM {self._table.name.sql} WHERE {condition}", values)

    def _type(self, found: Sequence[Cells]) -> Rows:
        columns, arena, count = self._keys.columns, Arena(), len(found)
        cells = [row[column] for column in columns for row in found]
        texts = [as_bytes(cell) if isinstance(cell, str) else b"" for cell in cells]
        arena.append(b"".join(texts))
        sizes = np.array([len(text) for text in texts], np.int64)
        spans = ((sizes.cumsum() - sizes) * make_span(1, 0) + sizes).reshape(-1, count)
        kinds = np.array([NULL if cell is None else TEXT for cell in cells], np.uint8).reshape(-1, count)
        fields = tuple(columns.index(at) if at in columns else None for at in range(len(self._table.columns)))
        lines, name = np.ones(count, np.int64), f"The rows of {self._table.name}"
        self._rows.arrange(Batch(arena, spans, kinds, lines, count, 0, ColumnMap(fields, {}), name))
        self._caster.cast(self._rows, _RULES, columns)
        return self._rows


def _as_text(column: Column) -> str:
    name = quote_name(column.name)
    is_text = column.type.is_text or column.type.family in (Family.ENUM, Family.SET)
    return f"CAST(CONVERT({name} USING utf8mb4) AS BINARY)" if is_text else f"CAST({name} AS BINARY)"


def _conditions(rows: Rows, key: UniqueKey, chosen: Words) -> Iterator[tuple[str, list[object]]]:
    columns = key_columns(key)
    names = ", ".join(quote_name(rows.table.columns[column].name) for column in columns)
    for first in range(0, len(chosen), LOOKUP_ROWS):
        values = [_stored_values(rows, column, chosen[first : first + LOOKUP_ROWS]) for column in columns]
        yield f"({names}) IN %s", list(zip(*values, strict=True)) if len(columns) > 1 else list(values[0])


def _stored_values(rows: Rows, column: int, chosen: Words) -> Sequence[object]:
    """What the column would hold. A comparison, unlike an INSERT, would not round the source's text."""
    column_type, words = rows.table.columns[column].type, rows.words[column, chosen]
    read: Callable[[int], bytes] = rows.batch.arena.read
    match column_type.family:
        case Family.CHAR | Family.VARCHAR | Family.TEXT:
            return [as_cell(read(word)) if column_type.is_text else read(word) for word in words.tolist()]
        case Family.DECIMAL:
            unit, spans = Decimal(1).scaleb(-column_type.scale), rows.spans[column, chosen].tolist()
            return [_DECIMALS.quantize(Decimal(read(span).decode()), unit) for span in spans]
        case Family.DATE | Family.DATETIME | Family.TIMESTAMP:
            return [_spell_moment(word) for word in words.tolist()]
        case Family.TIME:
            return [spell_duration(word, scale=column_type.scale) for word in words.tolist()]
    is_signed = column_type.family == Family.INTEGER and not column_type.unsigned
    numbers: list[int] = (words if is_signed else words.view(np.uint64)).tolist()
    return numbers


def _spell_moment(word: int) -> str:
    year, month, day, time_s = unpack_date(word)
    return f"{year:04}-{month:02}-{day:02} {spell_clock(time_s, unpack_microsecond(word), scale=6)}"

"""PARTITION BY KEY: a CRC-32 over the columns, strings as their sort keys and the rest as their SQL text."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from importer.kernels.jit import Words
from importer.kernels.spans import NULL, span_start
from importer.physical.codec.checksum import crc_table
from importer.physical.codec.checksum_kernels import extend_crcs
from importer.physical.codec.program import Program
from importer.physical.codec.surroundings import Surroundings
from importer.physical.codec.table_info import TableInfo
from importer.target.table import ColumnType, Family
from importer.values.clocks import from_clock, to_clock
from importer.values.packed import spell_clock, spell_duration, unpack_date, unpack_microsecond
from importer.values.rows import Rows
from importer.values.times import UNREADABLE_TIME
from importer.values.zones import find_zone

_POLYNOMIAL = 0xEDB88320
_ALL_ONES = 2**32 - 1
_INTEGER_BYTES = 20


class KeyHash:
    def __init__(
        self, info: TableInfo, positions: Sequence[int], job: Surroundings, program: Program
    ) -> None:
        self._job = job
        self._types = {position: info.columns[position].type.describe() for position in positions}
        self._sort_keys = {
            at: program.sort_key(at, kind) for at, kind in self._types.items() if kind.is_string
        }
        self._members: dict[tuple[int, int], bytes] = {}

    def of(self, rows: Rows) -> Words:
        crcs, arena = np.full(rows.count, _ALL_ONES, np.int64), rows.batch.arena
        for position in self._types:
            given = rows.kinds[position, : rows.count] != NULL
            spans = np.full(rows.count, arena.append(b"\0"), np.int64)
            spans[given] = self._spell(rows, position, np.flatnonzero(given))
            extend_crcs(arena.data, spans, crc_table(_POLYNOMIAL), crcs)
        return crcs ^ _ALL_ONES

    def _spell(self, rows: Rows, position: int, given: Words) -> Words:
        kind, words, arena = self._types[position], rows.words[position, given], rows.batch.arena
        if kind.is_string:
            return np.asarray(rows.words[self._sort_keys[position]].take(given))
        if kind.family in (Family.INTEGER, Family.YEAR):
            digits = (words.view(np.uint64) if kind.unsigned else words).astype(f"S{_INTEGER_BYTES}")
            starts = span_start(arena.append(digits.tobytes())) + _INTEGER_BYTES * np.arange(len(given))
            return np.asarray(starts << 32 | np.char.str_len(digits))
        if kind.family == Family.DECIMAL:
            numbers = (Decimal(arena.read(span).decode()) for span in rows.spans[position, given].tolist())
            return arena.append_all([f"{number or 0:.{kind.scale}f}".encode() for number in numbers])
        different, which = np.unique(words, return_inverse=True)
        zone = self._job.rules(rows.batch).time_zone
        spans = arena.append_all([self._text(position, word, zone) for word in different.tolist()])[which]
        for at in np.flatnonzero(words == 0).tolist() if kind.family == Family.TIME else ():
            if rows.text(position, int(given[at])) == UNREADABLE_TIME:
                spans[at] = arena.append(b"00:00:00")
        return spans

    def _text(self, position: int, word: int, time_zone: str) -> bytes:
        kind = self._types[position]
        if kind.members:
            if (position, word) not in self._members:
                self._members[position, word] = self._job.sort_key(kind.collation, _names(kind, word))
            return self._members[position, word]
        if kind.family == Family.BIT:
            return (word % 2**64).to_bytes((kind.size + 7) // 8).rstrip(b" ")
        if kind.family in (Family.FLOAT, Family.DOUBLE):
            number = np.int64(word).view(np.float64)
            narrowed = np.float32(number) if kind.family == Family.FLOAT else number
            return np.format_float_positional(narrowed, trim="-").encode()
        if kind.family == Family.TIME:
            return spell_duration(word, kind.scale).encode()
        return _date(kind, word, time_zone).encode()


def _names(kind: ColumnType, word: int) -> bytes:
    if kind.family == Family.ENUM:
        return ("", *kind.members)[word].encode()
    return ",".join(member for bit, member in enumerate(kind.members) if word >> bit & 1).encode()


def _date(kind: ColumnType, word: int, time_zone: str) -> str:
    year, month, day, time_s = unpack_date(word)
    if word and kind.family == Family.TIMESTAMP:
        instant = to_clock(year, month, day, time_s)
        year, month, day, time_s = from_clock(instant + find_zone(time_zone).offset_s(instant))
    date = f"{year:04}-{month:02}-{day:02}"
    if kind.family == Family.DATE:
        return date
    return f"{date} {spell_clock(time_s, unpack_microsecond(word), kind.scale if word else 0)}"

"""Casts the columns of a batch: each by its kernel, and then, exactly, whatever the kernel marked as rare."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from importer.errors import BadValueError, UnsupportedError
from importer.formats.arrow_kernels import look_up_cells
from importer.formats.batch import Numbers
from importer.kernels.buffers import Arena, with_room
from importer.kernels.jit import Bytes, Words
from importer.kernels.spans import DEFAULT, NULL
from importer.target.table import ROW_ID, ColumnType, Family, Table
from importer.values.adjustments import MAX_EXAMPLES, Adjustment, merge_adjustments
from importer.values.cast import Cast, Fault, SortKey, Value
from importer.values.cells import MISSING, RARE, READ_AS_BYTES, ROUNDED, TIME_DROPPED, Cells, RowNumbers
from importer.values.complaints import NO_DEFAULT, NULL_REFUSED, complain, show
from importer.values.dates import DateCast
from importer.values.documents import JsonCast, VectorCast
from importer.values.floats import FloatCast
from importer.values.members import BitCast, MemberCast
from importer.values.number_kernels import MAX_DECIMAL_BYTES
from importer.values.numbers import DecimalCast, IntegerCast, YearCast
from importer.values.rows import Rows
from importer.values.rules import CastRules
from importer.values.strings import StringCast, UncheckedCast
from importer.values.times import TimeCast

MAX_REMEMBERED_VALUES = 2**14
MAX_REMEMBERED_BYTES = 128  # Of one value.
MAX_ARENA_BYTES = 2**31 - 1  # What a span can point into.

_CASTS: dict[Family, type[Cast]] = {
    Family.INTEGER: IntegerCast,
    Family.FLOAT: FloatCast,
    Family.DOUBLE: FloatCast,
    Family.DECIMAL: DecimalCast,
    Family.BIT: BitCast,
    Family.YEAR: YearCast,
    Family.TIME: TimeCast,
    Family.DATE: DateCast,
    Family.DATETIME: DateCast,
    Family.TIMESTAMP: DateCast,
    Family.CHAR: StringCast,
    Family.VARCHAR: StringCast,
    Family.TEXT: StringCast,
    Family.ENUM: MemberCast,
    Family.SET: MemberCast,
    Family.JSON: JsonCast,
    Family.VECTOR: VectorCast,
    Family.OTHER: UncheckedCast,
}


def make_cast(column_type: ColumnType, rules: CastRules, sort_key: SortKey, stored_forms: bool) -> Cast:
    return _CASTS[column_type.family](column_type, rules, sort_key, stored_forms)


class BadCell(NamedTuple):
    row: int
    column: int
    text: bytes | None
    fault: Fault


class Caster:
    """One for each step, and not to be shared between threads."""

    def __init__(self, table: Table, sort_key: SortKey, *, stored_forms: bool) -> None:
        self._table = table
        self._sort_key = sort_key
        self._stored_forms = stored_forms
        self._required = {at for at in range(len(table.columns)) if _must_be_given(table, at)}
        self._rules: CastRules | None = None
        self._casts: dict[int, Cast] = {}
        self._remembered = lru_cache(MAX_REMEMBERED_VALUES)(self._read)
        self._adjustments: dict[tuple[int, str], tuple[int, tuple[str, ...]]] = {}
        self._marks: Bytes = np.empty(0, np.uint8)
        self._given: RowNumbers = np.empty(0, np.uint32)
        self._written: Words = np.empty(0, np.int64)  # The spans of the column in hand, before respelling.

    def cast(self, rows: Rows, rules: CastRules, columns: Iterable[int]) -> None:
        """Cast columns in place, or raise for the earliest bad row."""
        if bad_cells := self.cast_what_fits(rows, rules, columns):
            raise self.explain(rows, min(bad_cells))

    def cast_what_fits(self, rows: Rows, rules: CastRules, columns: Iterable[int]) -> list[BadCell]:
        """Cast columns in place, and list the cells that do not fit. Those hold nothing of use afterwards."""
        if rules != self._rules:
            self._rules = rules
            self._casts.clear()
            self._remembered.cache_clear()
        self._marks, self._written = with_room(self._marks, rows.count), with_room(self._written, rows.count)
        self._given = with_room(self._given, rows.count)
        return [cell for column in columns for cell in self._cast_column(rows, rules, column)]

    def explain(self, rows: Rows, cell: BadCell) -> BadValueError:
        at, column = rows.place(cell.row, cell.column), self._table.columns[cell.column]
        return complain(at, column, cell.text, cell.fault, rows.batch.localized)

    def adjustments(self) -> tuple[Adjustment, ...]:
        columns = self._table.columns
        return merge_adjustments(
            Adjustment(
                column=columns[column].name,
                reason=reason.replace("{type}", str(columns[column].type)),
                count=count,
                examples=examples,
            )
            for (column, reason), (count, examples) in sorted(self._adjustments.items())
        )

    def _cast_column(self, rows: Rows, rules: CastRules, column: int) -> list[BadCell]:
        definition, arena, count = self._table.columns[column], rows.batch.arena, rows.count
        if (cast := self._casts.get(column)) is None:
            cast = self._casts[column] = make_cast(definition.type, rules, self._sort_key, self._stored_forms)
        at = column, slice(count)
        cells = Cells(
            arena.data, rows.spans[at], rows.kinds[at], rows.words[at], self._marks[:count], self._given
        )
        if numbers := rows.numbers.get(column):
            has_refused_nulls = numbers.has_nulls and not definition.nullable
            if not has_refused_nulls and _take_numbers(cast, numbers, cells, arena):
                return []
            numbers.spell(cells.spans, cells.kinds)
        self._written.data[:count] = cells.spans.data  # NumPy would give up the GIL for it.
        marks = _run_kernel(cast, cells, arena)
        if marks > RARE | MISSING:
            self._count_marked(column, cells, arena)
        if marks & MISSING and not definition.nullable:
            refused = cells.kinds >= NULL if column in self._required else cells.kinds == NULL
            cells.marks[refused] = RARE
            marks |= RARE if refused.any() else 0
        if not marks & RARE:
            return []
        return self._cast_exactly(column, cells, np.flatnonzero(cells.marks & RARE), arena)

    def _count_marked(self, column: int, cells: Cells, arena: Arena) -> None:
        for mark in (ROUNDED, TIME_DROPPED, READ_AS_BYTES):
            marked = np.flatnonzero(cells.marks & mark)
            if len(marked):
                examples = [arena.read(span) for span in self._written[marked[:MAX_EXAMPLES]].tolist()]
                self._count(column, self._casts[column].reason(mark), len(marked), examples)

    def _count(self, column: int, reason: str, count: int, texts: Iterable[bytes | None]) -> None:
        earlier, examples = self._adjustments.get((column, reason), (0, ()))
        if len(examples) < MAX_EXAMPLES:
            examples = tuple(dict.fromkeys((*examples, *map(show, texts))))[:MAX_EXAMPLES]
        self._adjustments[column, reason] = earlier + count, examples

    def _cast_exactly(self, column: int, cells: Cells, marked: Words, arena: Arena) -> list[BadCell]:
        cast, bad_cells = self._casts[column], []
        accepted: list[tuple[Value, list[int]]] = []
        for (text, kind), alike in self._group_alike(cells, marked, arena).items():
            read = self._remembered if len(text) <= MAX_REMEMBERED_BYTES else self._read
            value = read(column, text, kind)
            written = {NULL: None, DEFAULT: b"DEFAULT"}.get(kind, text)
            if value.fault and cast.refuses(value.fault):
                bad_cells += [BadCell(row, column, written, value.fault) for row in alike]
                continue
            if reason := value.fault.bent if value.fault else value.adjusted:
                self._count(column, reason, len(alike), [written])
            accepted.append((value, alike))
        if accepted:
            _store(cast, cells, accepted, arena)
        return bad_cells

    def _group_alike(self, cells: Cells, marked: Words, arena: Arena) -> dict[tuple[bytes, int], list[int]]:
        groups: dict[tuple[bytes, int], list[int]] = {}
        spans, kinds = self._written[marked].tolist(), cells.kinds[marked].tolist()
        for row, span, kind in zip(marked.tolist(), spans, kinds, strict=True):
            groups.setdefault((b"" if kind >= NULL else arena.read(span), kind), []).append(row)
        return groups

    def _read(self, column: int, text: bytes, kind: int) -> Value:
        cast = self._casts[column]
        if kind < NULL:
            return cast.read(text, kind)
        fault = NULL_REFUSED if kind == NULL else NO_DEFAULT
        if (zero := cast.zero()) is None:
            return Value(b"", fault=fault._replace(bent=""))
        return zero._replace(fault=fault)


def _must_be_given(table: Table, position: int) -> bool:
    """An id is allocated, and an ENUM takes its first member."""
    column, random = table.columns[position], table.auto_random
    is_id = column.auto_increment or column == ROW_ID or bool(random and random.column == position)
    return not (column.nullable or column.has_default or is_id or column.type.family == Family.ENUM)


def _take_numbers(cast: Cast, numbers: Numbers, cells: Cells, arena: Arena) -> bool:
    if numbers.dictionary:  # Its few values are cast, and not the rows.
        spans, kinds = numbers.dictionary
        few = Cells(arena.data, spans, kinds, np.empty_like(spans), np.empty_like(kinds), cells.given)
        is_plain = not _run_kernel(cast, few, arena)
        return is_plain and look_up_cells(numbers.values, few.words, few.kinds, cells.words, cells.kinds)
    data = arena.reserve(len(cells.spans) * (MAX_DECIMAL_BYTES + 1))
    if (end := cast.take(numbers, cells._replace(data=data), arena.used)) is not None:
        arena.used = end
    return end is not None


def _run_kernel(cast: Cast, cells: Cells, arena: Arena) -> int:
    _, spans, kinds, *_ = cells
    may_be_alike = len(spans) > 1 and kinds[0] < NULL and spans[0] == spans[-1]
    if may_be_alike and (spans == spans[0]).all() and (kinds == kinds[0]).all():
        # A constant or a default is cast once, so that a long one is not copied for every row.
        first = Cells(cells.data, spans[:1], kinds[:1], cells.words[:1], cells.marks[:1], cells.given)
        marks = _run_kernel(cast, first, arena)
        for array in (spans, kinds, cells.words, cells.marks):
            array[1:] = array[0]
        return marks
    marks, arena.used = cast.run_on_source(_with_room(cast, cells, arena), arena.used)
    return marks


def _with_room(cast: Cast, cells: Cells, arena: Arena) -> Cells:
    room_bytes = cast.room_bytes(cells)
    if arena.used + room_bytes > MAX_ARENA_BYTES:
        problem = f"The {cast.type} values of one batch of rows may need over 2 GiB once they are cast."
        raise UnsupportedError(problem, fix="Import this table in logical mode.")
    data = arena.reserve(room_bytes)
    return cells if data is cells.data else cells._replace(data=data)


def _store(cast: Cast, cells: Cells, accepted: list[tuple[Value, list[int]]], arena: Arena) -> None:
    """Put exact readings into their rows. The kernel makes the words that they lack."""
    values = [value for value, _ in accepted]
    spans = np.array([arena.append(value.text) for value in values], np.int64)
    kinds = np.array([value.kind for value in values], np.uint8)
    words = np.array(
        [span if value.word is None else value.word for value, span in zip(values, spans, strict=True)]
    )
    lacking = [index for index, value in enumerate(values) if value.word is None and not value.is_stored_form]
    if lacking:
        again = Cells(arena.data, spans[lacking], kinds[lacking], words[lacking], kinds[lacking], cells.given)
        marks, arena.used = cast.run(_with_room(cast, again, arena), arena.used)
        if marks & RARE:
            raise AssertionError(f"The {cast.type} kernel did not take a respelt value.")
        words[lacking] = again.words
    rows = [row for _, alike in accepted for row in alike]
    source = np.repeat(np.arange(len(values)), [len(alike) for _, alike in accepted])
    cells.spans[rows], cells.kinds[rows], cells.words[rows] = spans[source], kinds[source], words[source]

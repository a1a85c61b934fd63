"""A list of kernel calls that derives byte strings from a batch's typed columns.

Every operand is a slot, a row of the batch's grids. The table's columns are the first slots, and each
method here returns the slot of its result. Equal requests share one slot and are computed once.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from importer.kernels.jit import Bytes, Words
from importer.kernels.spans import TEXT
from importer.physical.codec import form_kernels as forms
from importer.physical.codec import row_kernels, text_kernels
from importer.physical.codec.weights import Weights
from importer.target.collation import ignores_trailing_spaces, is_verbatim
from importer.target.table import ColumnType, Family
from importer.values.rows import Rows

_KEY_FORMS = {
    **dict.fromkeys((Family.INTEGER, Family.YEAR), forms.SIGNED),
    **dict.fromkeys((Family.FLOAT, Family.DOUBLE), forms.FLOAT),
    **dict.fromkeys((Family.CHAR, Family.VARCHAR, Family.TEXT, Family.JSON, Family.VECTOR), forms.STRING),
    Family.DECIMAL: forms.DECIMAL,
    Family.TIME: forms.DURATION,
}
_ROW_FORMS = {forms.STRING: forms.SPAN, forms.DECIMAL: forms.SPAN, forms.DURATION: forms.SIGNED}


class Part(NamedTuple):
    form: int
    slot: int
    literal: int = 0
    when: int = forms.ALWAYS


class Field(NamedTuple):
    form: int
    slot: int
    column_id: int
    lists_null: bool = True


def key_form(column_type: ColumnType) -> int:
    form = _KEY_FORMS.get(column_type.family, forms.UNSIGNED)
    return forms.UNSIGNED if form == forms.SIGNED and column_type.unsigned else form


def row_form(column_type: ColumnType) -> int:
    form = key_form(column_type)
    return _ROW_FORMS.get(form, form)


def literal(value: bytes) -> list[Part]:
    pieces = (value[at : at + 8] for at in range(0, len(value), 8))
    return [Part(forms.LITERAL, len(piece), int.from_bytes(piece, "little", signed=True)) for piece in pieces]


# Given the rows, their arena's bytes and its end, it fills `out` and returns the new end, or NO_ROOM.
_Operation = Callable[[Rows, Bytes, int, Words], int]


class Program:
    def __init__(self, first_free_slot: int, weights: Callable[[str], Weights]) -> None:
        self.slots = first_free_slot
        self._weights = weights
        self._known: dict[Hashable, int] = {}
        self._operations: list[tuple[int, int | None, _Operation]] = []

    def run(self, rows: Rows) -> None:
        arena, count = rows.batch.arena, rows.count
        for slot, null_with, operation in self._operations:
            kinds = bytes([TEXT]) * count if null_with is None else rows.kinds[null_with, :count].data
            rows.kinds[slot].data[:count] = kinds  # NumPy would give up the GIL for it.
            out = rows.words[slot, :count]
            while (end := operation(rows, arena.data, arena.used, out)) == forms.NO_ROOM:
                arena.reserve(len(arena.data))
            arena.used = end

    def join(self, parts: Sequence[Part], distinct_by: Sequence[int] = ()) -> int:
        plan, guards = np.array(parts, np.int64), np.array(distinct_by, np.int64)
        return self._add(
            (*parts, *distinct_by),
            lambda rows, data, used, out: forms.join_parts(
                data, used, rows.words, rows.kinds, plan, guards, out
            ),
        )

    def row(self, fields: Iterable[Field]) -> int:
        ordered = sorted(fields, key=lambda field: field.column_id)
        plan = np.array(ordered, np.int64).reshape(-1, len(Field._fields))
        work = np.empty((row_kernels.BLOCK_ROWS, row_kernels.WORK_WORDS), np.int64)
        return self._add(
            ("row", *ordered),
            lambda rows, data, used, out: row_kernels.write_rows(
                data, used, rows.words, rows.kinds, plan, work, out
            ),
        )

    def key_part(self, slot: int, column_type: ColumnType) -> Part:
        return Part(key_form(column_type), self.sort_key(slot, column_type) if column_type.is_text else slot)

    def prefix(self, slot: int, column_type: ColumnType, size: int | None) -> int:
        if size is None:
            return slot
        by_bytes = column_type.charset in ("binary", "ascii")
        return self._derive(slot, text_kernels.cut_prefixes, size, by_bytes)

    def sort_key(self, slot: int, column_type: ColumnType) -> int:
        collation = column_type.collation
        if ignores_trailing_spaces(collation):
            slot = self._derive(slot, text_kernels.trim_spaces, False)
        return slot if is_verbatim(collation) else self._derive(slot, self._weights(collation).weigh)

    def trailing_spaces(self, slot: int) -> int:
        """Their number, which is 0 for NULL."""
        return self._derive(slot, text_kernels.trim_spaces, True, keeps_nulls=False)

    def _derive(
        self, slot: int, function: Callable[..., int], *options: int, keeps_nulls: bool = True
    ) -> int:
        return self._add(
            (function, slot, *options),
            lambda rows, data, used, out: function(
                data, used, rows.words[slot], rows.kinds[slot], *options, out
            ),
            null_with=slot if keeps_nulls else None,
        )

    def _add(self, request: Hashable, operation: _Operation, null_with: int | None = None) -> int:
        if request not in self._known:
            self._known[request] = self.slots
            self._operations.append((self.slots, null_with, operation))
            self.slots += 1
        return self._known[request]

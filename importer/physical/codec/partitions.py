"""Chooses each row's partition."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from importer.errors import BadValueError
from importer.kernels.jit import Words
from importer.kernels.spans import NULL
from importer.physical.codec.partition_columns import ColumnKeys, is_literal
from importer.physical.codec.partition_hash import KeyHash
from importer.physical.codec.program import Program
from importer.physical.codec.surroundings import Reject, Surroundings
from importer.physical.codec.table_info import PartitionInfo, PartitionKind, TableInfo
from importer.target.table import Family
from importer.values.complaints import show
from importer.values.packed import unpack_date
from importer.values.rows import Rows
from importer.values.zones import DAY_S

NOWHERE = -1

_SIMPLE = re.compile(r"(?:(YEAR|MONTH|TO_DAYS|UNIX_TIMESTAMP)\()?`(?:[^`]|``)+`(?(1)\))", re.IGNORECASE)
_WHOLE_SECONDS = re.compile(r"\AFLOOR\((UNIX_TIMESTAMP\(`(?:[^`]|``)+`\))\)\Z", re.IGNORECASE)
_INTEGER_BOUND = re.compile(r"-?[0-9]+|MAXVALUE|NULL|DEFAULT", re.IGNORECASE)
_DAYS_TO_1970 = 719_528  # TO_DAYS('1970-01-01')

Values = NDArray[Any]  # Integers of either sign, or strings of bytes that compare like rows.
Flags = NDArray[np.bool_]


def needs_server(info: TableInfo) -> bool:
    """Whether only the target can work out the table's partition expression."""
    return bool(info.partitions and not info.partitions.columns and _find_function(info) is None)


def is_understood(info: TableInfo) -> bool:
    if not (partitions := info.partitions):
        return True
    bounds = [text for each in partitions.definitions for texts in each.bounds for text in texts]
    if partitions.kind not in set(PartitionKind) - {PartitionKind.NONE} or not partitions.sources:
        return False
    if partitions.columns:
        return all(map(is_literal, bounds))
    # TiDB takes a bare BIT column for a number in one way when it writes, and in another when it reads.
    families = [info.columns[at].type.describe().family for at in info.positions_named(partitions.sources)]
    return Family.BIT not in families and all(map(_INTEGER_BOUND.fullmatch, bounds))


def _find_function(info: TableInfo) -> str | None:
    """What the expression does to its one column: "" for nothing, or None if we cannot do it."""
    assert info.partitions
    if not (match := _SIMPLE.fullmatch(_WHOLE_SECONDS.sub(r"\1", info.partitions.expression))):
        return None
    [position] = info.positions_named(info.partitions.sources)
    function, column_type = (match[1] or "").upper(), info.columns[position].type.describe()
    families = {"": (Family.INTEGER, Family.YEAR), "UNIX_TIMESTAMP": (Family.TIMESTAMP,)}
    return function if column_type.family in families.get(function, (Family.DATE, Family.DATETIME)) else None


class Partitioner:
    def __init__(self, info: TableInfo, job: Surroundings, first_free_slot: int) -> None:
        assert info.partitions
        self._partitions: PartitionInfo = info.partitions
        self._job, self.positions = job, info.positions_named(self._partitions.sources)
        self._ids = np.array([each.id for each in self._partitions.definitions], np.int64)
        self._function = _find_function(info)
        self.program = Program(first_free_slot, job.weights)
        self._hash = self._keys = None
        if self._partitions.kind == PartitionKind.KEY:
            self._hash = KeyHash(info, self.positions, job, self.program)
        elif self._partitions.columns:
            self._keys = ColumnKeys(info, self.positions, job, self.program)

    def choose(self, rows: Rows, computed: Sequence[int | None], reject: Reject) -> Words:
        """The id of each row's partition. `computed` has the expression's values, if the server made them."""
        self.program.run(rows)
        nulls = np.zeros(rows.count, np.bool_)
        if self._hash:
            chosen = self._hash.of(rows) % len(self._ids)
        elif self._keys:
            chosen = self._search(self._keys.of(rows), nulls, self._keys.bounds)
        elif self._function is None:
            values = np.array([value or 0 for value in computed], object)
            chosen = self._by_integer(values, np.array([value is None for value in computed]))
        else:
            chosen = self._by_integer(*self._apply_function(rows, reject))
        for row in np.flatnonzero(chosen == NOWHERE).tolist():
            shown = ", ".join(show(rows.text(position, row)) for position in self.positions)
            problem = f"The table has no partition for {shown}."
            fix = "Correct the value, or add a partition that takes it."
            reject(row, BadValueError(problem, at=rows.place(row, self.positions[0]), fix=fix))
        return self._ids[chosen]

    def _apply_function(self, rows: Rows, reject: Reject) -> tuple[Values, Flags]:
        [position] = self.positions
        words, nulls = rows.words[position, : rows.count], rows.kinds[position, : rows.count] == NULL
        if not self._function:
            return (words.view(np.uint64) if rows.table.columns[position].type.unsigned else words), nulls
        year, month, day, time_s = unpack_date(words)
        if self._function in ("YEAR", "MONTH"):
            return (year if self._function == "YEAR" else month), nulls
        days = day_number(year, month, day)
        if self._function == "UNIX_TIMESTAMP":
            return np.where(words == 0, 0, (days - _DAYS_TO_1970) * DAY_S + time_s), nulls
        dayless = ((month == 0) | (day == 0)) & ~nulls
        refused = np.flatnonzero(dayless).tolist() if self._job.rules(rows.batch).strict else []
        for row in refused:
            problem = f"{show(rows.text(position, row))} has no TO_DAYS, by which the table is partitioned."
            reject(row, BadValueError(problem, at=rows.place(row, position), fix="Give a real date."))
        return days, nulls | dayless

    def _by_integer(self, values: Values, nulls: Flags) -> Words:
        if self._partitions.kind == PartitionKind.HASH:  # It reads even an unsigned value as signed.
            signed = ((values % 2**64).astype(np.uint64) if values.dtype == object else values).view(np.int64)
            return np.where(nulls, 0, np.abs(np.fmod(signed, len(self._ids))))
        bounds = [
            (int(text), number)
            for number, each in enumerate(self._partitions.definitions)
            for (text,) in each.bounds
            if not text.isalpha()
        ]
        return self._search(values, nulls, bounds)

    def _search(self, values: Values, nulls: Flags, bounds: Sequence[tuple[Any, int]]) -> Words:
        """`bounds` pairs each limit of a range, or each listed value, with its partition's number."""
        ordered = sorted(bounds)
        limits = np.array([limit for limit, _ in ordered], values.dtype)
        if self._partitions.kind == PartitionKind.RANGE:
            numbers = np.array([*(number for _, number in ordered), self._listing("MAXVALUE")])
            return np.where(nulls, 0, numbers[np.searchsorted(limits, values, "right")])
        default = self._listing("DEFAULT")
        numbers = np.array([*(number for _, number in ordered), default])
        first = np.searchsorted(limits, values, "left")
        chosen = np.where(first < np.searchsorted(limits, values, "right"), numbers[first], default)
        return np.where(nulls, self._listing("NULL", default), chosen)

    def _listing(self, word: str, otherwise: int = NOWHERE) -> int:
        """The partition whose bounds include that word on its own."""
        for number, each in enumerate(self._partitions.definitions):
            if any(len(texts) == 1 and texts[0].upper() == word for texts in each.bounds):
                return number
        return otherwise


def day_number(year: Words, month: Words, day: Words) -> Words:
    """TO_DAYS, in which the year 0 has no leap day."""
    past_february = month > 2
    leap_years_to = np.where(past_february, year, np.maximum(year - 1, 0))
    days = 365 * year + 31 * (month - 1) + day - past_february * ((month * 4 + 23) // 10)
    return np.asarray(days + leap_years_to // 4 - (leap_years_to // 100 + 1) * 3 // 4)

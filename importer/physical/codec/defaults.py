"""Fills the cells that a source leaves out, as TiDB would."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import numpy as np

from importer.errors import BadValueError
from importer.kernels.spans import DEFAULT, NULL, TEXT
from importer.physical.codec import form_kernels as forms
from importer.physical.codec.program import row_form
from importer.physical.codec.table_info import ColumnInfo, TableInfo
from importer.target.table import Family, TableName
from importer.values.cast import SortKey
from importer.values.constants import cast_constants
from importer.values.rows import Rows
from importer.values.rules import CastRules

_NOW = re.compile(r"(CURRENT_TIMESTAMP|CURRENT_DATE)(\(\d?\))?", re.IGNORECASE)
_DATES = (Family.DATE, Family.DATETIME, Family.TIMESTAMP)


def is_constant(column: ColumnInfo) -> bool:
    """Whether its default needs no SQL to be worked out."""
    return not column.default_is_expr or _is_now(column)


def _is_now(column: ColumnInfo) -> bool:
    return column.type.describe().family in _DATES and bool(_NOW.fullmatch(column.default or ""))


class Defaults:
    def __init__(self, name: TableName, info: TableInfo, now: datetime, sort_key: SortKey) -> None:
        self._name, self._columns, self._now, self._sort_key = name, info.columns, now, sort_key
        self._value = cache(self._cast_default)

    def fill(self, rows: Rows, rules: CastRules) -> None:
        """After the cast, and after ids and expressions have been filled."""
        kinds = rows.kinds[: len(self._columns), : rows.count]
        for position in np.flatnonzero(kinds.max(axis=1) == DEFAULT).tolist():
            column, left_out = rows.table.columns[position], kinds[position] == DEFAULT
            value = self._value(position, rules.time_zone)
            if value.kinds[0, 0] == NULL and not column.nullable:
                at = rows.place(int(left_out.argmax()), position)
                raise BadValueError(
                    "The column is NOT NULL and has no default.", at=at, fix="Give it a value."
                )
            word = int(value.words[0, 0])
            if value.kinds[0, 0] != NULL and row_form(column.type) == forms.SPAN:
                word = rows.batch.arena.append(value.batch.arena.read(word))
            rows.words[position, : rows.count][left_out] = word
            kinds[position][left_out] = NULL if value.kinds[0, 0] == NULL else TEXT

    def _cast_default(self, position: int, time_zone: str) -> Rows:
        info = self._columns[position]
        column, text = info.describe(), info.default_bytes
        if _is_now(info):
            # With an offset, the cast moves it into the zone that the column needs.
            text = self._now.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S+00:00").encode()
        elif text is None and not column.nullable and column.type.family == Family.ENUM:
            text = column.type.members[0].encode()
        if column.type.family == Family.TIMESTAMP and (info.version >= 1 or _is_now(info)):
            time_zone = "+00:00"
        return cast_constants(
            self._name, replace(column, auto_increment=False), [text], time_zone, self._sort_key
        )

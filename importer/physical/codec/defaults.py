"""Fills the cells that a source leaves out, as TiDB would."""

import re
from collections.abc import Container
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from importer.kernels.spans import DEFAULT
from importer.physical.codec.evaluator import Evaluator, Output
from importer.physical.codec.readback import cast_answers, selection
from importer.physical.codec.surroundings import Surroundings, refuse
from importer.physical.codec.table_info import ColumnInfo, TableInfo
from importer.target.table import Family
from importer.values.constants import cast_constants, copy_constants
from importer.values.rows import Rows
from importer.values.rules import CastRules
from importer.values.zones import find_zone

_NOW = re.compile(r"CURRENT_(TIMESTAMP|DATE)(\(\d?\))?", re.IGNORECASE)
_DATES = (Family.DATE, Family.DATETIME, Family.TIMESTAMP)


def default_evaluator(database: str, column: ColumnInfo) -> Evaluator | None:
    """What works out the column's default, if that takes SQL."""
    if not column.default_is_expr or _is_now(column):
        return None
    output = Output(column.describe(), f"DEFAULT ({column.default})", selection(column.type.describe()))
    return Evaluator(database, {}, [output])


def _is_now(column: ColumnInfo) -> bool:
    return column.type.describe().family in _DATES and bool(_NOW.fullmatch(column.default or ""))


class Defaults:
    """Each is worked out once, when first needed. The cast has dealt with columns that must have a value."""

    def __init__(self, info: TableInfo, job: Surroundings, now: datetime) -> None:
        self._columns, self._job, self._now = info.columns, job, now
        self._values: dict[tuple[int, CastRules], Rows] = {}

    def fill(self, rows: Rows, only: Container[int] | None = None) -> None:
        """After the cast, and after ids have been filled."""
        kinds, rules = rows.kinds[: len(self._columns), : rows.count], self._job.rules(rows.batch)
        for position in np.flatnonzero(kinds.max(axis=1) == DEFAULT).tolist():
            if self._columns[position].expression or (only is not None and position not in only):
                continue
            left_out = np.flatnonzero(kinds[position] == DEFAULT)
            if (position, rules) not in self._values:
                self._values[position, rules] = self._work_out(rows, position, int(left_out[0]), rules)
            copy_constants(self._values[position, rules], rows, position, left_out)

    def _work_out(self, rows: Rows, position: int, row: int, rules: CastRules) -> Rows:
        info, name = self._columns[position], rows.table.name
        if evaluator := default_evaluator(name.database, info):
            with closing(evaluator):
                answers = evaluator.evaluate(self._job, rows, np.array([row]), refuse)
            return cast_answers(self._job, rows, position, [answers.texts(0)[row]])
        column = replace(info.describe(), auto_increment=False)
        text = self._spell(info, rules.time_zone)
        return cast_constants(name, column, [text], rules.time_zone, self._job.sort_key)

    def _spell(self, info: ColumnInfo, time_zone: str) -> bytes | None:
        column, text = info.describe(), info.default_bytes
        if text is None:
            takes_first_member = not column.nullable and column.type.family == Family.ENUM
            return column.type.members[0].encode() if takes_first_member else None
        if _is_now(info):
            offset = timedelta(seconds=find_zone(time_zone).offset_s(int(self._now.timestamp())))
            clock = self._now.astimezone(UTC) + offset
            return clock.strftime("%Y-%m-%d" if b"DATE" in text.upper() else "%Y-%m-%d %H:%M:%S").encode()
        is_in_utc = column.type.family == Family.TIMESTAMP and info.version >= 1
        return text + b"+00:00" if is_in_utc and not text.startswith(b"0000") else text

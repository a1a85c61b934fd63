"""Matches a source's fields with a table's columns."""

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

from importer.config import Settings
from importer.config.rules import ColumnRule, IgnoreColumns
from importer.config.source import Mydumper
from importer.errors import Place, SettingsError, SourceError
from importer.phrases import counted, first_few
from importer.sources.files import DataFile
from importer.sources.filters import TableFilter
from importer.target.sql_mode import is_strict
from importer.target.table import Family, Table, TableName

ROW_ID = "_tidb_rowid"
MAX_NAME_SHOWN = 80
MAX_NAMES_SHOWN = 12

_latest = threading.local()


@dataclass(frozen=True)
class ColumnMap:
    fields: tuple[int | None, ...]  # For each of the table's columns, the field that feeds it.
    constants: Mapping[int, str | None]  # A column's position -> its text in every row, or NULL.
    row_id_field: int | None = None
    left_out: tuple[str, ...] = ()  # Columns that take their default, though no rule asks for that.


def map_columns(
    settings: Settings, table: Table, file: DataFile, fields: tuple[str, ...] | int, at: Place
) -> ColumnMap:
    """`fields` holds the source's names for its fields, or only their count."""
    mapper, likeness = _mapper(settings, table), (fields, file.constants, file.column_order)
    if (last := mapper.last) and last[0] == likeness:
        return last[1]
    columns = mapper.map(file, fields, at, strict=is_strict(settings.tidb.sql_mode))
    mapper.last = likeness, columns
    return columns


def count_column_names(settings: Settings, table: Table, names: Sequence[str | None]) -> int:
    """Those that a header could hold: each is a column, or a rule says what to do with it."""
    return sum(map(_mapper(settings, table).knows, filter(None, names)))


@lru_cache(64)
def names_row_id(names: tuple[str, ...] | None) -> bool:
    return ROW_ID in map(_fold, names or ())


def refuse_idle_column_rules(settings: Settings, tables: Sequence[TableName]) -> None:
    """A rule for a misspelt table would leave its columns to their defaults, unseen."""
    source = settings.mydumper
    used = [column_rule(source, name) for name in tables] if source.columns else []
    for number, rule in enumerate(source.columns, 1):
        if rule not in used:
            raise SettingsError(
                f"The rule for {rule.table} applies to none of the job's tables.",
                at=f"mydumper.columns[{number}]",
                fix="Name the target table. Only the first rule that matches a table is used.",
            )


def _mapper(settings: Settings, table: Table) -> "_Mapper":
    """A thread reads one table's files after another, and they are mostly alike."""
    known: _Mapper | None = getattr(_latest, "mapper", None)
    if not (known and known.settings is settings and known.table is table):
        known = _latest.mapper = _Mapper(settings, table)
    return known


def _fold(name: str) -> str:
    return normalize("NFC", name.strip().lower())


class _Mapper:
    def __init__(self, settings: Settings, table: Table) -> None:
        self.settings, self.table, source = settings, table, settings.mydumper
        self.last: tuple[object, ColumnMap] | None = None  # What the latest file was like, and its map.
        self._positions = {_fold(column.name): position for position, column in enumerate(table.columns)}
        self._rule = column_rule(source, table.name)
        self._renamed = {_fold(field): column for field, column in self._rule.rename.items()}
        ignored = next(
            (rule.columns for rule in source.ignore_columns if _covers(rule, source, table.name)), ()
        )
        self._skipped = {_fold(name) for name in (*ignored, *self._rule.skip)}

    def knows(self, name: str) -> bool:
        key = self._key(name)
        return key in self._positions or key in self._renamed or key in self._skipped or key == ROW_ID

    def _key(self, name: str) -> str:
        """`Shipped At` means shipped_at, unless it means something as it is."""
        key = _fold(name)
        joined = re.sub(r"[\s-]+", "_", key)
        is_taken = key in self._positions or key in self._renamed or key in self._skipped
        return joined if joined in self._positions and not is_taken else key

    def map(self, file: DataFile, fields: tuple[str, ...] | int, at: Place, *, strict: bool) -> ColumnMap:
        constants = self._constants(file, () if isinstance(fields, int) else fields)
        if isinstance(fields, int) and fields and not self._rule.by_position:
            self._refuse_rules_by_name(file, at)
        columns = self.table.columns
        fed: dict[int | str, int] = {}
        for field, target in enumerate(self._targets(file, fields, constants, at)):
            if target is None:
                continue
            name = ROW_ID if isinstance(target, str) else columns[target].name
            if target in fed or target in constants:
                other = f"field {fed[target] + 1}" if target in fed else "a constant"
                raise SourceError(
                    f"Column {name} is fed by both {other} and field {field + 1}.",
                    at=at,
                    fix="Remove one, or discard the field with skip or by-position in [[mydumper.columns]].",
                )
            fed[target] = field
        stored = [position for position, column in enumerate(columns) if not column.generated]
        left_out = [position for position in stored if position not in fed and position not in constants]
        if strict:  # A lax mode gives them their zero values, and the cast counts those.
            self._require_defaults(left_out, at)
        names = (columns[position].name for position in left_out)
        return ColumnMap(
            fields=tuple(None if column.generated else fed.get(i) for i, column in enumerate(columns)),
            constants=constants,
            row_id_field=fed.get(ROW_ID),
            left_out=tuple(name for name in names if _fold(name) not in self._skipped),
        )

    def _constants(self, file: DataFile, names: tuple[str, ...]) -> dict[int, str | None]:
        # `skip` means the field of that name if there is one, and otherwise the partition folder.
        unwanted = self._skipped - {_fold(name) for name in names if _fold(name) in self._positions}
        values = {
            self._renamed.get(_fold(name), name): value
            for name, value in file.constants.items()
            if _fold(name) not in unwanted
        }
        constants = {self._stated(name, f"The path or route of {file.path}"): values[name] for name in values}
        stated = self._rule.constant | dict.fromkeys(self._rule.constant_null)
        constants |= {self._stated(name, "A constant"): value for name, value in stated.items()}
        for position in constants:
            if (column := self.table.columns[position]).generated:
                raise SettingsError(f"Column {column.name} is generated, so it cannot take a constant.")
        return constants

    def _refuse_rules_by_name(self, file: DataFile, at: Place) -> None:
        named = (set(map(_fold, self._rule.skip)) - self._positions.keys()) | self._renamed.keys()
        if unknown := named - set(map(_fold, file.constants)):
            raise SourceError(
                f"A rule names the field {min(unknown)!r}, but the fields here have no names.",
                at=at,
                fix="Give the file a header, or use by-position in [[mydumper.columns]].",
            )

    def _targets(
        self, file: DataFile, fields: tuple[str, ...] | int, constants: Mapping[int, object], at: Place
    ) -> list[int | str | None]:
        """For each field: a column's position, ROW_ID, or None to discard it."""
        count = fields if isinstance(fields, int) else len(fields)
        if names := self._rule.by_position:
            if count != len(names):
                raise SourceError(
                    f"The row has {count} fields, but mydumper.columns.by-position lists {len(names)}.",
                    at=at,
                    fix='List every field, with "" for one to discard.',
                )
            return [self._stated(name, "by-position") if name else None for name in names]
        if isinstance(fields, int):
            return self._targets_by_count(file, count, constants, at)
        return [self._target_by_name(file, name, at._replace(field=i + 1)) for i, name in enumerate(fields)]

    def _targets_by_count(
        self, file: DataFile, count: int, constants: Mapping[int, object], at: Place
    ) -> list[int | str | None]:
        columns = self.table.columns
        if count == 0:  # INSERT ... VALUES () takes every default.
            return []
        wanted = [position for position in range(len(columns)) if position not in constants]
        # Columns that the file's own definition names follow its order. The others keep their places.
        named = (self._positions.get(_fold(name), -1) for name in file.column_order)
        own = [position for position in named if position in wanted]
        reordered = dict(zip(sorted(own), own, strict=True))
        wanted = [reordered.get(position, position) for position in wanted]
        stored = [position for position in wanted if not columns[position].generated]
        for positions in (wanted, stored):
            if len(positions) == count:
                return [None if _fold(columns[i].name) in self._skipped else i for i in positions]
        raise SourceError(
            f"The row has {counted(count, 'field')}, but {self.table.name} takes {len(stored)}: "
            f"{self._list(stored)}.",
            at=at,
            fix="Check the separator, add a header, or use by-position in [[mydumper.columns]].",
        )

    def _target_by_name(self, file: DataFile, name: str, at: Place) -> int | str | None:
        key = self._key(name)
        if key in self._skipped:
            return None
        if key in self._renamed:
            return self._stated(self._renamed[key], "rename")
        if key in self._positions:
            return self._positions[key]
        if key == ROW_ID:
            return ROW_ID
        if not key:
            raise SourceError(
                "The field has no name.",
                at=at,
                fix="Name it, discard it with skip = [''] in [[mydumper.columns]], or, if every row ends "
                "with a separator, set mydumper.csv.trim-last-separator.",
            )
        header = " If this row is data, set mydumper.csv.header = false." * (file.format in ("csv", "xlsx"))
        raise SourceError(
            f"{self.table.name} has no column {name[:MAX_NAME_SHOWN]!r}.",
            at=at,
            fix=f"{self._suggest(name)} To map or discard the field, use rename or skip in "
            f"[[mydumper.columns]].{header}",
        )

    def _stated(self, name: str, origin: str) -> int:
        """The position of a column that a rule names."""
        if _fold(name) not in self._positions:
            raise SettingsError(
                f"{origin} names the column {name!r}, which {self.table.name} does not have.",
                fix=f"{self._suggest(name)} Correct it, or use rename or skip in [[mydumper.columns]].",
            )
        return self._positions[_fold(name)]

    def _require_defaults(self, left_out: list[int], at: Place) -> None:
        table = self.table
        random = table.auto_random.column if table.auto_random else None
        optional = [
            column.nullable
            or column.has_default
            or column.auto_increment
            or column.type.family == Family.ENUM
            for column in table.columns
        ]
        if missing := [position for position in left_out if not optional[position] and position != random]:
            raise SourceError(
                f"No field feeds {self._list(missing)}, which {table.name} has as NOT NULL with no default.",
                at=at,
                fix="Add the field or a default, or use rename or constant in [[mydumper.columns]].",
            )

    def _suggest(self, name: str) -> str:
        if close := get_close_matches(_fold(name[:MAX_NAME_SHOWN]), self._positions, n=1):
            return f"Did you mean {self.table.columns[self._positions[close[0]]].name}?"
        return f"Its columns are {self._list(list(self._positions.values()))}."

    def _list(self, positions: list[int]) -> str:
        return first_few([self.table.columns[position].name for position in positions], MAX_NAMES_SHOWN)


def column_rule(source: Mydumper, name: TableName) -> ColumnRule:
    for rule in source.columns:
        if TableFilter([rule.table], source, at="mydumper.columns.table").keeps(name):
            return rule
    return ColumnRule()


def _covers(rule: IgnoreColumns, source: Mydumper, name: TableName) -> bool:
    rules = (
        [*rule.table_filter, TableName(rule.db, rule.table).sql]
        if rule.db and rule.table
        else rule.table_filter
    )
    return TableFilter(rules, source, at="mydumper.ignore-columns.table-filter").keeps(name)

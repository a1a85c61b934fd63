"""The legacy calendar of Spark and Hive, which counts the days before 15 October 1582 as the Julian one does.

Read as Gregorian, such dates would be off by up to ten days. Most footers tell which calendar a file uses.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from importer.config.source import Calendar
from importer.errors import Place, SourceError
from importer.formats.arrow_cells import Spelling
from importer.formats.arrow_kernels import DAY_S
from importer.kernels.jit import Words

_FIRST_GREGORIAN_DAY = -141_427
_JULIAN_DAYS_BEFORE_1970 = 719_470  # Since 0000-03-01.
_EPOCH = datetime(1970, 1, 1)
_YEAR_1_S, _YEAR_1900_S = -62_135_596_800, -2_208_988_800
_RECENT_YEAR = 2020
_FIXED_OFFSET = re.compile(r"(UTC?|GMT)?[+-][\d:]+|Z|UT|EST|MST|HST")  # As Java spells them.
_HIVE_CALENDAR = b"writer.date.proleptic"


class Footer(NamedTuple):
    keys: Mapping[bytes, bytes]
    has_hive_schema: bool  # Hive names its schemas so, and so do some writers that have another calendar.
    path: str


def calendar_spelling(footer: Footer, int96: bool, stated: Calendar | None) -> Spelling:
    """How to spell the dates and instants of a column, which may be stored as INT96."""
    spelling = Spelling()
    if (calendar := _calendar_of_dates(footer) or stated) != "proleptic":
        spelling = replace(
            spelling, rebase_days=_rebase_days if calendar else partial(_refuse_old, footer, 1)
        )
    if (calendar := _calendar_of_instants(footer, int96) or stated) != "proleptic":
        rebase = partial(_rebase_seconds, footer)
        spelling = replace(
            spelling, rebase_seconds=rebase if calendar else partial(_refuse_old, footer, DAY_S)
        )
    return spelling


def _calendar_of_dates(footer: Footer) -> Calendar | None:
    hives = footer.keys.get(_HIVE_CALENDAR)
    if hives == b"false" or _is_legacy_spark(footer.keys, int96=False):
        return "legacy"
    return None if footer.has_hive_schema and not hives else "proleptic"


def _calendar_of_instants(footer: Footer, int96: bool) -> Calendar | None:
    if _is_legacy_spark(footer.keys, int96):
        return "legacy"
    if int96 and footer.has_hive_schema:  # Hive's own are legacy, whatever its dates are.
        return "legacy" if footer.keys.keys() & {_HIVE_CALENDAR, b"writer.time.zone"} else None
    return "proleptic"


def _refuse_old(footer: Footer, per_day: int, moments: Words) -> Words:
    if (moments < _FIRST_GREGORIAN_DAY * per_day).any():
        raise SourceError(
            "It holds a date before 15 October 1582, and does not say in which calendar.",
            at=Place(footer.path),
            fix='Set mydumper.parquet-calendar to "legacy" if Hive 2 or earlier wrote it, or to "proleptic" '
            "if the writer has no Julian dates.",
        )
    return moments


def _is_legacy_spark(keys: Mapping[bytes, bytes], int96: bool) -> bool:
    if version := re.match(rb"(\d{1,4})\.(\d{1,4})", keys.get(b"org.apache.spark.version", b"")):
        mark = b"org.apache.spark.legacyINT96" if int96 else b"org.apache.spark.legacyDateTime"
        return mark in keys or (int(version[1]), int(version[2])) < ((3, 1) if int96 else (3, 0))
    # Early versions give no number. Arrow copies their keys into the files that it rewrites.
    return b"org.apache.spark.sql.parquet.row.metadata" in keys and b"ARROW:schema" not in keys


def _writer_zone(footer: Footer) -> tzinfo:
    name = footer.keys.get(b"org.apache.spark.timeZone", b"UTC").decode()
    if _FIXED_OFFSET.fullmatch(name):
        return UTC  # It has no history to correct for.
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise SourceError(
            f"It holds an instant before 1900 in the legacy calendar and the unknown zone {name[:40]!r}.",
            at=Place(footer.path),
            fix="Write it again in a zone with a full name, such as America/Los_Angeles.",
        ) from error


def _rebase_days(days: Words) -> Words:
    """The Gregorian days that have the same year, month and day as these have in the legacy calendar."""
    year = (4 * (days + _JULIAN_DAYS_BEFORE_1970) + 3) // 1461  # From March, so that a leap day comes last.
    return np.where(days < _FIRST_GREGORIAN_DAY, days - (year // 100 - year // 400 - 2), days)


def _rebase_seconds(footer: Footer, seconds: Words) -> Words:
    """Keep what the writer's clock showed. Before 1900, old Java gave a zone its present standard offset."""
    if not len(old := np.flatnonzero(seconds < _YEAR_1900_S)):
        return seconds
    zone = _writer_zone(footer)
    # The least, since Java calls Ireland's winter time standard, and the zone's own rules call its summer so.
    standard_s = min(_offset_s(zone, datetime(_RECENT_YEAR, month, 1)) for month in range(1, 13))
    days, time_s = np.divmod(seconds[old] + standard_s, DAY_S)
    clocks, positions = np.unique(_rebase_days(days) * DAY_S + time_s, return_inverse=True)
    moments = (_EPOCH + timedelta(seconds=clock) for clock in clocks.clip(_YEAR_1_S, 0).tolist())
    offsets_s = np.array([_offset_s(zone, moment) for moment in moments], np.int64)
    rebased = seconds.copy()
    rebased[old] = (clocks - offsets_s)[positions]
    return rebased


def _offset_s(zone: tzinfo, moment: datetime) -> int:
    return int((zone.utcoffset(moment) or timedelta()).total_seconds())

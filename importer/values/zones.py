"""Time zones, for Python and as a table for the kernels. Times are in seconds from 1970."""

import re
from bisect import bisect_left
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from importer.errors import SettingsError
from importer.kernels.jit import Words

DAY_S = 86_400
UNSURE = 2**40  # In place of an offset: a clock there may skip or repeat, so ask Python.

_TABLE_STEP_S = 3 * DAY_S  # No zone has changed its clocks twice in so short a time.
_TABLE_RANGE = range(-_TABLE_STEP_S, 2**32, _TABLE_STEP_S)
_FIRST_S, _LAST_S = -62_135_000_000, 253_402_000_000  # Just within the years that Python knows.


class Zone:
    def __init__(self, info: tzinfo) -> None:
        self._info = info

    def offset_s(self, instant: int) -> int:
        offset = datetime.fromtimestamp(max(_FIRST_S, min(instant, _LAST_S)), self._info).utcoffset()
        return int((offset or timedelta()).total_seconds())

    def instant(self, clock: int) -> int | None:
        """When clocks here show a reading, or None if they skip it. Of two answers, this is TiDB's."""
        instant = clock - self.offset_s(clock - self.offset_s(clock))
        return instant if instant + self.offset_s(instant) == clock else None

    def is_repeated(self, clock: int) -> bool:
        offsets = {self.offset_s(clock + days * DAY_S) for days in (-1, 1)}
        return sum(self.offset_s(clock - offset) == offset for offset in offsets) > 1

    def next_change(self, instant: int, within_s: int) -> int:
        before = self.offset_s(instant)
        later = range(instant, instant + within_s)
        return instant + bisect_left(later, True, key=lambda then: self.offset_s(then) != before)

    @cached_property
    def table(self) -> tuple[Words, Words]:
        """The instants at which stretches of time start, and the offset in each."""
        if isinstance(self._info, timezone):
            return np.array([-(2**62)]), np.array([self.offset_s(0)])
        offset = self.offset_s(_TABLE_RANGE[0])
        stretches = [(-(2**62), UNSURE), (_TABLE_RANGE[0], offset)]
        for instant in _TABLE_RANGE[1:]:
            if (later := self.offset_s(instant)) != offset:
                change = self.next_change(instant - _TABLE_STEP_S, _TABLE_STEP_S)
                margin_s = abs(later - offset) + 1
                stretches += [(change - margin_s, UNSURE), (change + margin_s, later)]
                offset = later
        starts, offsets = zip(*stretches, (instant + DAY_S, UNSURE), strict=True)
        return np.array(starts), np.array(offsets)


@lru_cache(maxsize=32)
def find_zone(name: str) -> Zone:
    if match := re.fullmatch(r"([+-])(0?[0-9]|1[0-4]):([0-5][0-9])", name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
        return Zone(timezone(-offset if match[1] == "-" else offset))
    if name.upper() == "UTC":
        return find_zone("+00:00")
    try:
        if name != "localtime":  # On some hosts that names the host's own zone.
            return Zone(ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    raise SettingsError(
        f"The time zone {name!r} is unknown.",
        fix="Use an offset such as '+05:30', or a name such as 'Asia/Tokyo'.",
    )

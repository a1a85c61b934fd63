"""Naming the zone of a server that knows it only by an abbreviation, as MariaDB and MySQL do."""

import zoneinfo
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from importer.errors import TargetError

# Every week of the TIMESTAMP range, since zones that agree today differed in the past.
PROBES_S = range(86400, 2**31 - 1, 7 * 86400)


def identify_system_zone(query: Callable[[str], Sequence[Sequence[object]]]) -> str:
    """An offset or an IANA name that agrees with the session's clock at every probe."""
    local_times = ",".join(f"TIMESTAMPDIFF(SECOND,'1970-01-01',FROM_UNIXTIME({at}))" for at in PROBES_S)
    answer = str(query(f"SELECT CONCAT_WS(',',{local_times})")[0][0]).split(",")
    offsets = {at: timedelta(seconds=int(local) - at) for at, local in zip(PROBES_S, answer, strict=True)}
    if len(set(offsets.values())) == 1:
        minutes = offsets[PROBES_S[0]] // timedelta(minutes=1)
        return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    for name in sorted(zoneinfo.available_timezones() - {"localtime"}):
        zone = zoneinfo.ZoneInfo(name)
        if all(datetime.fromtimestamp(at, zone).utcoffset() == offset for at, offset in offsets.items()):
            return name
    raise TargetError(
        "The server's time zone is SYSTEM, and matches no known zone.",
        fix="Set tidb.session-vars.time_zone to the zone in which the source's times are written.",
    )

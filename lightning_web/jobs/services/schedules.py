"""When a saved config runs by itself."""

from datetime import datetime

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils import timezone

CRON_FIELDS = 5


def next_run(schedule: str) -> datetime | None:
    """The next time that a cron expression names, in the server's time zone. None for no schedule."""
    if not schedule:
        return None
    try:
        if len(schedule.split()) == CRON_FIELDS:
            return next(CronSim(schedule, timezone.localtime()))
    except (CronSimError, StopIteration, ValueError):
        pass
    raise ValidationError({"schedule": "Write five cron fields, such as '30 2 * * *' for 02:30 each night."})

"""A job's rate over time, from a bounded number of samples."""

from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from django.utils import timezone

from lightning_web.jobs.models import ImportJob, ProgressSample

MAX_SAMPLES = 240
SHORTEST_STRETCH = timedelta(seconds=0.5)


class Stretch(NamedTuple):
    """The time between two samples, counted from the job's start."""

    from_s: float
    to_s: float
    bytes_per_s: float


def record(job: ImportJob) -> None:
    """The longer a job runs, the further apart its samples lie."""
    now = timezone.now()
    taken = list(job.samples.values_list("pk", "taken_at"))
    if taken and now - taken[-1][1] < (now - taken[0][1]) / MAX_SAMPLES:
        return
    if len(taken) >= MAX_SAMPLES:
        job.samples.filter(pk__in=[pk for pk, _ in taken[1::2]]).delete()
    ProgressSample.objects.create(job=job, taken_at=now, done_bytes=job.done_bytes)


def history(job: ImportJob) -> list[Stretch]:
    if (start := job.started_at) is None:
        return []
    samples = [(start, 0), *job.samples.filter(taken_at__gt=start).values_list("taken_at", "done_bytes")]
    if job.finished_at:
        if len(samples) > 1 and job.finished_at - samples[-1][0] < SHORTEST_STRETCH:
            samples.pop()  # The last bytes would make a sliver of time into a false peak.
        samples.append((job.finished_at, job.done_bytes))
    points = [((moment - start).total_seconds(), done_bytes) for moment, done_bytes in samples]
    return [
        Stretch(from_s, to_s, max(0, after - before) / (to_s - from_s))
        for (from_s, before), (to_s, after) in pairwise(points)
        if to_s > from_s
    ]

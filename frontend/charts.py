"""The geometry of the job page's SVG drawings, in percent of their width and height."""

from collections.abc import Sequence
from typing import NamedTuple

from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.reports.throughput import Stretch
from lightning_web.jobs.reports.timeline import PhaseSpan

MIN_STRETCHES = 3
MIN_BAR_PERCENT = 0.3


class RateChart(NamedTuple):
    points: str  # Of a line that starts and ends on the floor.
    peak_bytes_per_s: float
    mean_bytes_per_s: float
    length_s: float


class Bar(NamedTuple):
    span: PhaseSpan
    left: str
    width: str


def rate_chart(stretches: Sequence[Stretch]) -> RateChart | None:
    """None until there is something worth drawing."""
    if len(stretches) < MIN_STRETCHES or not (peak := max(each.bytes_per_s for each in stretches)):
        return None
    length_s = stretches[-1].to_s
    corners = (
        f"{100 * at_s / length_s:.2f},{100 - 100 * rate / peak:.1f}"
        for from_s, to_s, rate in stretches
        for at_s in (from_s, to_s)
    )
    mean = sum((to_s - from_s) * rate for from_s, to_s, rate in stretches) / length_s
    return RateChart(f"0,100 {' '.join(corners)} 100,100", peak, mean, length_s)


def phase_bars(job: ImportJob, spans: Sequence[PhaseSpan]) -> list[Bar]:
    """All of a job's tables share one axis, from its start to its end or the present."""
    if not job.started_at or not (length_s := job.elapsed_s):
        return []
    bars = []
    for span in spans:
        if span.started_at:
            left = max(0, 100 * (span.started_at - job.started_at).total_seconds() / length_s)
            width = max(MIN_BAR_PERCENT, 100 * (span.duration_s or 0) / length_s)
            bars.append(Bar(span, f"{min(left, 100 - MIN_BAR_PERCENT):.2f}%", f"{width:.2f}%"))
    return bars

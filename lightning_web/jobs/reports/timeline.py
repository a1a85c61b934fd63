"""Where each table stands, and where its time went."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max, Min
from django.utils import timezone

from importer.steps.step import Phase
from lightning_web.jobs.models import ImportJob, JobState, TableImport
from lightning_web.jobs.models.work import WHOLE


@dataclass(frozen=True)
class PhaseSpan:
    name: str  # A lower-case name of importer.steps.step.Phase.
    state: str  # waiting, running, stopped or done.
    steps: int
    steps_done: int
    started_at: datetime | None
    duration_s: float | None


@dataclass(frozen=True)
class TableStatus:
    table: TableImport
    phases: list[PhaseSpan]

    @property
    def state(self) -> str:
        """One of done, waiting and stopped, or the name of the phase that is running."""
        if running := [phase.name for phase in self.phases if phase.state == "running"]:
            return running[-1]
        if self.table.settled_at:
            return "done"
        return "stopped" if any(phase.state == "stopped" for phase in self.phases) else "waiting"


def table_statuses(job: ImportJob, tables: Iterable[TableImport]) -> list[TableStatus]:
    """The phases of a page of tables, in one query."""
    page = list(tables)
    spans = _spans(job, [table.position for table in page])
    return [TableStatus(table, spans[table.position]) for table in page]


def job_phases(job: ImportJob) -> list[PhaseSpan]:
    """The phases that belong to no one table, such as planning."""
    return _spans(job, [WHOLE])[WHOLE]


def _spans(job: ImportJob, positions: list[int]) -> dict[int, list[PhaseSpan]]:
    groups = (
        job.checkpoints.filter(table_index__in=positions)
        .values_list("table_index", "phase")
        .annotate(Count("id"), Count("finished_at"), Min("started_at"), Max("finished_at"))
        .order_by("table_index", "phase")
    )
    spans = defaultdict(list)
    for position, phase, steps, steps_done, started_at, finished_at in groups:
        if started_at is None:
            state = "waiting"
        elif steps_done == steps:
            state = "done"
        else:
            state = "running" if job.state == JobState.RUNNING else "stopped"
            finished_at = job.finished_at or timezone.now()
        duration_s = started_at and max(0, (finished_at - started_at).total_seconds())
        spans[position].append(
            PhaseSpan(Phase(phase).name.lower(), state, steps, steps_done, started_at, duration_s)
        )
    return spans

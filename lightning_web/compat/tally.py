"""A job in Lightning's units. It is read from the database, so it counts the work of every process."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Max, Min, Q, Sum

from importer.steps.step import Phase
from lightning_web.compat import units
from lightning_web.jobs.models import ImportJob, TableImport

CHUNK_PHASES = (Phase.LOAD, Phase.ENCODE)


class Share(NamedTuple):
    done: int
    total: int

    @property
    def fraction(self) -> float:
        return self.done / self.total if self.total else 0

    def __str__(self) -> str:
        return f"{self.done}/{self.total} ({self.fraction:.1%})"


class StepGroup(NamedTuple):
    """The steps of one phase of one engine."""

    engine: int
    phase: int
    steps: int
    started: int
    finished: int
    done_bytes: int
    started_at: datetime | None
    finished_at: datetime | None
    engines_to_open: int  # Their chunks are not steps yet.


@dataclass(frozen=True)
class TableTally:
    table: TableImport
    groups: list[StepGroup]

    @property
    def name(self) -> str:
        return self.table.target.sql

    @property
    def is_done(self) -> bool:
        return self.table.settled_at is not None

    @property
    def has_begun(self) -> bool:
        return any(group.started for group in self.groups)

    @property
    def engines(self) -> dict[int, bool]:
        """Whether each data engine is imported. A table that needs no engines counts as one."""
        numbers = sorted({group.engine for group in self.groups if group.engine >= 0}) or [0]
        return {number: self.is_done or self._is_ingested(number) for number in numbers}

    def source_bytes_through(self, phase: Phase) -> int:
        """Encoding and ingesting each earn half of a table's progress. Loading by SQL is both at once."""
        weights: dict[int, int] = {Phase.LOAD: 1, phase: 2}
        earned = sum(weights.get(group.phase, 0) * group.done_bytes for group in self.groups)
        # The shares fall short of the whole by their rounding, and by files that hold no rows.
        is_through = self.is_done or self._is_past(phase)
        return self.table.source_bytes if is_through else min(earned, self.table.source_bytes)

    def _is_past(self, phase: Phase) -> bool:
        has_begun = any(group.phase in (Phase.LOAD, phase) for group in self.groups)
        is_idle = all(group.finished == group.steps for group in self.groups if group.phase <= phase)
        return has_begun and is_idle and not any(group.engines_to_open for group in self.groups)

    def _is_ingested(self, engine: int) -> bool:
        own = [group for group in self.groups if group.engine == engine]
        return any(group.phase == Phase.INGEST for group in own) and all(g.finished == g.steps for g in own)


class Tally:
    def __init__(self, job: ImportJob) -> None:
        rows = (
            job.checkpoints.values_list("table_index", "engine_index", "phase")
            .annotate(Count("id"), Count("started_at"), Count("finished_at"), Sum("done_bytes"))
            .annotate(Min("started_at"), Max("finished_at"))
            .annotate(to_open=Count("id", filter=Q(kind="OpenNextEngine", finished_at=None)))
            .order_by()
        )
        groups = defaultdict(list)
        for position, *values in rows:
            groups[position].append(StepGroup._make(values))
        self.job = job
        self.tables = [TableTally(table, groups[table.position]) for table in job.tables.all()]

    def groups(self, *phases: Phase) -> list[StepGroup]:
        return [group for table in self.tables for group in table.groups if group.phase in phases]

    @property
    def chunks(self) -> Share:
        """The total grows as files are scanned."""
        groups = self.groups(*CHUNK_PHASES)
        return Share(sum(group.finished for group in groups), sum(group.steps for group in groups))

    @property
    def engines(self) -> Share:
        states = [is_imported for table in self.tables for is_imported in table.engines.values()]
        return Share(sum(states), len(states))

    def source_bytes_through(self, phase: Phase) -> Share:
        return Share(int(sum(t.source_bytes_through(phase) for t in self.tables)), self.job.source_bytes)

    @property
    def fraction(self) -> float:
        """Reaches 1 only once the job has succeeded."""
        job = self.job
        return 1 if job.has_succeeded else min(0.999, Share(job.done_bytes, job.source_bytes).fraction)


def progress_fields(job: ImportJob) -> dict[str, object]:
    """The fields of the `[progress]` line, in Lightning's order. None stands for one that is absent."""
    tally = Tally(job)
    restored, imported = map(tally.source_bytes_through, (Phase.ENCODE, Phase.INGEST))
    all_rows = round(job.rows_read / restored.fraction) if restored.done else 0
    speed_mib_per_s = restored.done / 2**20 / job.elapsed_s if job.elapsed_s else 0
    return {
        "total": f"{tally.fraction:.1%}",
        "tables": Share(job.tables_done, job.table_count),
        "chunks": tally.chunks,
        "engines": tally.engines,
        "restore-bytes": _sizes(restored),
        "restore-rows": f"{job.rows_read}/{all_rows}(estimated)",
        "import-bytes": f"{_sizes(imported)}(estimated)" if job.mode == "physical" else None,
        "encode speed(MiB/s)": round(speed_mib_per_s, 3),
        "state": _state(restored, imported),
        "remaining": None if job.time_left_s is None else units.duration(round(job.time_left_s)),
    }


def _sizes(share: Share) -> str:
    return "/".join(map(units.size, share))


def _state(restored: Share, imported: Share) -> str:
    if not restored.done:
        return "preparing"
    if restored.done < restored.total:
        return "writing"
    return "importing" if imported.done < imported.total else "post-processing"

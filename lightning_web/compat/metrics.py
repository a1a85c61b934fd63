"""Lightning's Prometheus metrics. Each scrape computes them from the jobs' records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from importer.steps.step import Phase
from lightning_web.compat.tally import CHUNK_PHASES, Tally
from lightning_web.jobs.models import ImportJob, JobState

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# The counters are declared untyped, as the library would append "_total", which Lightning's names lack.
_FAMILIES = {
    "chunks": ("unknown", "Chunks that have reached a state."),
    "bytes": ("unknown", "Bytes of the source: all of them, and those that have been read."),
    "rows": ("unknown", "Rows read."),
    "tables": ("unknown", "Tables that have reached a state."),
    "engines": ("unknown", "Data engines that have reached a state."),
    "progress": ("gauge", "How far the import has come, from 0 to 1."),
    "import_seconds": ("histogram", "Time to ingest an engine."),
    "checksum_seconds": ("histogram", "Time to verify a table."),
}
_IMPORT_BOUNDS_S = [0.125 * 2**power for power in range(6)]
_CHECKSUM_BOUNDS_S = [2.2679331552660544**power for power in range(10)]

Reading = tuple[str, str, dict[str, str], float]  # Family, suffix, labels and value.


def render_metrics(jobs: Sequence[ImportJob], *, label_tasks: bool) -> bytes:
    return generate_latest(_JobCollector(jobs, label_tasks))


@dataclass
class _JobCollector(Collector):
    jobs: Sequence[ImportJob]
    label_tasks: bool

    def collect(self) -> list[Metric]:
        families = {name: Metric(f"lightning_{name}", text, kind) for name, (kind, text) in _FAMILIES.items()}
        for job in self.jobs:
            task = {"task": str(job.pk)} if self.label_tasks else {}
            for name, suffix, labels, value in _readings(Tally(job)):
                families[name].add_sample(families[name].name + suffix, labels | task, value)
        return [family for family in families.values() if family.samples]


def _readings(tally: Tally) -> Iterator[Reading]:
    job, chunks, engines = tally.job, tally.chunks, tally.engines
    restored, imported = map(tally.source_bytes_through, (Phase.ENCODE, Phase.INGEST))
    begun = sum(group.started for group in tally.groups(*CHUNK_PHASES))
    by_state = {"estimated": chunks.total, "pending": chunks.total, "running": begun, "finished": chunks.done}
    for state, count in by_state.items():
        yield "chunks", "", {"state": state}, count
    yield "bytes", "", {"state": "total_restore"}, restored.total
    yield "bytes", "", {"state": "restored"}, restored.done
    for table in tally.tables:
        yield "rows", "", {"state": "restored", "table": table.name}, table.table.rows_read
    unfinished = sum(table.has_begun and not table.is_done for table in tally.tables)
    failed = unfinished if job.state == JobState.FAILED else 0
    yield "tables", "", {"state": "pending", "result": "success"}, job.table_count
    yield "tables", "", {"state": "completed", "result": "success"}, job.tables_done
    yield "tables", "", {"state": "completed", "result": "failure"}, failed
    yield "engines", "", {"state": "pending", "result": "success"}, engines.total
    yield "engines", "", {"state": "imported", "result": "success"}, engines.done
    yield "progress", "", {"phase": "total"}, tally.fraction
    yield "progress", "", {"phase": "restore"}, restored.fraction
    yield "progress", "", {"phase": "import"}, imported.fraction
    if job.mode == "physical":
        yield from _histogram("import_seconds", _durations_s(tally, Phase.INGEST), _IMPORT_BOUNDS_S)
        yield from _histogram("checksum_seconds", _durations_s(tally, Phase.VERIFY), _CHECKSUM_BOUNDS_S)


def _durations_s(tally: Tally, phase: Phase) -> list[float]:
    return [
        (group.finished_at - group.started_at).total_seconds()
        for group in tally.groups(phase)
        if group.started_at and group.finished_at and group.finished == group.steps
    ]


def _histogram(name: str, values: list[float], bounds: list[float]) -> Iterator[Reading]:
    for bound in bounds:
        yield name, "_bucket", {"le": str(bound)}, sum(value <= bound for value in values)
    yield name, "_bucket", {"le": "+Inf"}, len(values)
    yield name, "_sum", {}, sum(values)
    yield name, "_count", {}, len(values)

"""When a worker gives its heavy steps to other processes, and for how long it keeps those."""

from typing import TYPE_CHECKING

from django.conf import settings

from importer.kernels.process import cpu_count, memory_bytes
from importer.steps.events import Runner
from lightning_web.jobs.models import ImportJob

if TYPE_CHECKING:
    from importer.steps.processes import StepProcesses

CORES_FOR_THREADS = 4  # As many as one process fills.
WORTHWHILE_BYTES = 2**30  # Threads are through a smaller job in about the time that a process takes to start.
MEMORY_FOR_EACH = 2**29  # Over twice what one takes.
IDLE_S = 30


class Crew:
    def __init__(self) -> None:
        count, self._least_bytes = settings.STEP_PROCESSES, 0
        if count is None:
            count = min(cpu_count() + 1, memory_bytes() // MEMORY_FOR_EACH)
            count = count if count > CORES_FOR_THREADS + 1 else 0
            self._least_bytes = WORTHWHILE_BYTES
        self._processes = _open_processes(count) if count > 0 else None

    def runner_for(self, job: ImportJob) -> Runner | None:
        return self._processes.run if self._processes and job.source_bytes >= self._least_bytes else None

    def retire(self, *, idle_s: float = IDLE_S) -> None:
        if self._processes:
            self._processes.retire(idle_s=idle_s)


def _open_processes(count: int) -> "StepProcesses":
    from importer.steps.processes import StepProcesses

    return StepProcesses(count)

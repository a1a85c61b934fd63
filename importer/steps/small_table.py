"""All the steps of a small table as one, since recording each would cost more than running it.

If it is cut short it starts over. That is safe because each of its steps may run twice.
"""

from itertools import count
from typing import Any, ClassVar, cast

from importer.record import Record
from importer.steps.events import run_step
from importer.steps.results import TablePlan
from importer.steps.scan import table_steps
from importer.steps.sequence import StepSequence
from importer.steps.step import Context, Phase, Progress, Result, Step, TableStep

MAX_SOURCE_BYTES = 2**19
MAX_FILES = 16
MAX_COMPRESSION = 8  # A compressed file counts this many times.


def is_small(plan: TablePlan) -> bool:
    size = plan.source_bytes + (MAX_COMPRESSION - 1) * plan.compressed_bytes
    if size > MAX_SOURCE_BYTES or len(plan.parts) > MAX_FILES or plan.is_reduced:
        return False
    if plan.had_rows:  # Sifted again, it would take the rows that it had loaded for the table's own.
        return False
    if physical := plan.physical:  # It must fit one data engine and one region.
        return size < min(physical.engine_bytes, physical.region_bytes, physical.region_keys)
    return True


class ImportSmallTable(TableStep[Record]):
    phase: ClassVar[Phase] = Phase.LOAD

    def run(self, context: Context) -> Record:
        [plan] = context.results(TablePlan, self.table)
        within = _Within(context, self.table, plan)
        within.add(*table_steps(plan, self.table))
        within.steps.run(within.run_step)
        return Record()


class _Within:
    """The inner steps' context. Whatever is not about steps is the outer one's."""

    def __init__(self, outer: Context, table: int, plan: TablePlan) -> None:
        self.steps = StepSequence()
        self.add = self.steps.add
        self.token, self.scratch = outer.token, outer.scratch
        self._outer, self._table, self._plan = outer, table, plan
        self._progress: dict[str, Progress] = {}
        self._running = ""
        self._numbers = count()

    def __getattr__(self, name: str) -> object:
        return getattr(self._outer, name)

    def run_step(self, step: Step[Any]) -> Record:
        self._outer.check()
        self.token, self._running = f"{self._outer.token}{next(self._numbers):x}", step.identity
        return run_step(step, cast("Context", self))

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        if table != self._table:
            return self._outer.results(kind, table, engine)
        return [self._plan] if isinstance(self._plan, kind) else self.steps.results(kind, table, engine)

    def report(self, progress: Progress) -> None:
        self._progress[self._running] = progress
        shares = self._progress.values()
        totals = {name: sum(getattr(share, name) for share in shares) for name in Progress.model_fields}
        self._outer.report(Progress(**totals))

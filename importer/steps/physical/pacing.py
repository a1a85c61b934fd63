"""Keeps scratch small: a data engine is opened once the last is uploaded, and a quota makes tables queue."""

from typing import Any, ClassVar

from importer.record import Record
from importer.steps.physical.encode import EncodeChunk
from importer.steps.physical.engine import PlanEngine
from importer.steps.results import JobPlan, Scanned, TablePlan
from importer.steps.scan import scan_steps, table_steps
from importer.steps.step import Context, Phase, Step, TableStep

_AFTER_UPLOAD = Phase.SORT * 100 + 49  # And before the steps that wait for every data engine.


def engine_steps(plan: TablePlan, table: int, engine: int) -> list[Step[Any]]:
    """Those that follow the chunks of a data engine."""
    assert plan.physical
    upload = PlanEngine(table=table, engine=engine, content="records", is_late=False)
    is_last = engine == plan.physical.data_engines - 1
    return [upload] if is_last else [upload, OpenNextEngine(table=table, engine=engine)]


class OpenNextEngine(TableStep[Record]):
    """The last step of a data engine."""

    phase: ClassVar[Phase] = Phase.INGEST

    engine: int

    @property
    def rank(self) -> int:
        return _AFTER_UPLOAD

    def run(self, context: Context) -> Record:
        [plan] = context.results(TablePlan, self.table)
        following = self.engine + 1
        chunks = [
            EncodeChunk(table=self.table, engine=following, part=scanned.first_part, chunk=chunk)
            for scanned in context.results(Scanned, self.table)
            for chunk in scanned.later_chunks.get(following, ())
        ]
        if plan.sifting:
            from importer.steps.conflicts.settling import engine_chunks

            context.add(*engine_chunks(context, plan, self.table, following))
        scans = [scan for scan in scan_steps(plan, self.table) if scan.first_engine == following]
        context.add(*chunks, *scans, *engine_steps(plan, self.table, following))
        return Record()


class StartNextTable(Step[Record]):
    """Runs whenever the job has nothing else to do but finish."""

    phase: ClassVar[Phase] = Phase.PREPARE

    after: int = -1

    @property
    def rank(self) -> int:
        return Phase.FINISH * 100 - 1

    @property
    def label(self) -> str:
        return str(self.after)

    def run(self, context: Context) -> Record:
        [job] = context.results(JobPlan)
        for table in range(self.after + 1, len(job.tables)):
            [plan] = context.results(TablePlan, table)
            if plan.physical and plan.physical.waits_its_turn and not plan.is_small:
                context.add(*table_steps(plan, table), StartNextTable(after=table))
                break
        return Record()

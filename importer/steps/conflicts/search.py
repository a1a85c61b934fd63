"""Finds the keys that repeat in a table's ledger, a range at a time."""

from typing import ClassVar

from importer.config import Settings
from importer.conflicts.settle import Claims, gather_claims
from importer.physical.engine.merge import MergedRuns, plan_merges
from importer.physical.engine.ranges import KeyRange, cut_ranges
from importer.physical.engine.runs import Run
from importer.record import Record
from importer.steps.conflicts.results import Sifted
from importer.steps.conflicts.sift import ledger_writer
from importer.steps.merging import Merged, end_round, merge_range
from importer.steps.step import Context, Phase, Result, TableStep
from importer.steps.table_work import TableWork

SEARCH, SETTLE, START = range(90, 93)  # The stages below these are rounds of merging.


class LedgerStep(TableStep[Result]):
    phase: ClassVar[Phase] = Phase.SCAN

    stage: int = 2

    @property
    def rank(self) -> int:
        return super().rank + self.stage


class LedgerRangeStep(LedgerStep[Result]):
    keys: KeyRange
    group: int = 0

    @property
    def label(self) -> str:
        return f"{self.group} {self.keys.start.hex()}"

    def is_heavy(self, settings: Settings) -> bool:
        return True


class PlanSearch(LedgerStep[Record]):
    # After a round of merging:
    spent_files: set[str] = set()

    def run(self, context: Context) -> Record:
        spills = [chunk.ledger for chunk in context.results(Sifted, self.table)]
        runs: list[Run] = [run for spill in spills for run in spill.runs]
        samples = sorted(key for spill in spills for key in spill.samples)
        if self.spent_files:
            if (merged := end_round(context, self, f"sifted {self.stage - 1}", self.spent_files)) is None:
                return Record()
            runs = merged
        if merging := plan_merges(runs, samples):
            context.add(
                *(
                    MergeLedger(table=self.table, stage=self.stage + 1, keys=keys, group=group)
                    for group, keys in merging
                ),
                PlanSearch(table=self.table, stage=self.stage + 2, spent_files={run.path for run in runs}),
            )
        else:
            context.add(*(SearchLedger(table=self.table, keys=keys) for keys in cut_ranges(runs, samples)))
        return Record()


class MergeLedger(LedgerRangeStep[Merged]):
    result_type = Merged

    def run(self, context: Context) -> Merged:
        with ledger_writer(TableWork(context, self.table)) as writer:
            return merge_range(context, self.keys, writer, f"sifted {self.stage}", repeats=True)


class SearchLedger(LedgerRangeStep[Claims]):
    result_type = Claims

    stage: int = SEARCH

    def run(self, context: Context) -> Claims:
        windows = MergedRuns(self.keys, repeats=True).windows()
        return gather_claims(windows, TableWork(context, self.table).folder / "keys" / context.token)

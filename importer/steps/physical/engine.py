"""An engine's way from sorted runs into TiKV.

    plan -> [merge x N -> plan]... -> look for duplicates x N -> split, scatter -> ingest x N -> close

A table has data engines of records, and one engine of index entries. With one data engine, both take each
stage together, so no pair is ingested before the whole table is known to be free of duplicates. With several,
each goes as soon as it is encoded; the index entries follow, after a ledger of all record keys is searched.
Nothing is durable but the runs and `commit_ts`: ingesting the same pairs again under it changes nothing.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, TypedDict

from importer.config import Settings
from importer.physical.engine.buffer import Sorter
from importer.physical.engine.merge import MergedRuns, plan_merges
from importer.physical.engine.ranges import KeyRange, Spill, cut_ranges, stack_layers
from importer.physical.engine.runs import Run
from importer.record import Record
from importer.steps.merging import Merged, end_round, merge_range
from importer.steps.physical.results import Encoded
from importer.steps.physical.work import Content, PhysicalWork
from importer.steps.step import Context, Phase, Progress, Result, Step, TableStep
from importer.target.findings import skipped_checks

_SEARCH, _SPLIT, _INGEST, _CLOSE = range(40, 44)  # The stages below these are rounds of merging.
_LATE = 50
# Each content merges in ranks of its own, as a round must find no merge of its table unfinished.
_MERGES_FROM = {"records": 0, "entries": 13, "ledger": 26}


def ingest_rank(*, is_late: bool) -> int:
    return _rank(_INGEST, is_late)


def _rank(stage: int, is_late: bool) -> int:
    return Phase.SORT * 100 + _LATE * is_late + stage


class _Engine(TypedDict):
    table: int
    engine: int | None
    content: Content
    is_late: bool


class EngineStep(TableStep[Result]):
    content: Content
    is_late: bool  # It waits for the table's data engines.
    stage: int = 0

    @property
    def rank(self) -> int:
        offset = _MERGES_FROM[self.content] if 0 < self.stage < _SEARCH else 0
        return _rank(offset + self.stage, self.is_late)

    @property
    def label(self) -> str:
        return self.content

    @property
    def own(self) -> _Engine:
        return _Engine(table=self.table, engine=self.engine, content=self.content, is_late=self.is_late)


class RangeStep(EngineStep[Result]):
    keys: KeyRange
    group: int = 0

    @property
    def label(self) -> str:
        return f"{self.content} {self.group} {self.keys.start.hex()}"

    def is_heavy(self, settings: Settings) -> bool:
        return True


class PlanEngine(EngineStep[Record]):
    phase: ClassVar[Phase] = Phase.SORT

    with_entries: bool = False  # A small table's records and index entries make one engine.
    # After a round of merging:
    unmerged: list[Run] = []
    spent_files: set[str] = set()

    def run(self, context: Context) -> Record:
        chunks = context.results(Encoded, self.table, self.engine)
        spills: list[Spill] = [getattr(chunk, self.content) for chunk in chunks]
        spills += [chunk.entries for chunk in chunks if self.with_entries]
        runs = [run for spill in spills for run in spill.runs]
        samples = sorted(key for spill in spills for key in spill.samples)
        if self.stage:
            merged = end_round(context, self, _batch_name(self, self.stage - 1), self.spent_files)
            if merged is None:
                return Record()
            runs = self.unmerged + merged
        work = PhysicalWork(context, self.table)
        # Sifting has seen every unique key but the hidden row id, and the merge of an upload looks again.
        searches = not work.plan.sifting or work.info.has_row_id or self.content == "ledger"
        uploading = self._uploading(runs, samples, self._share(chunks), searches=searches)
        context.add(*(self._merging(runs, samples) or uploading))
        return Record()

    def _merging(self, runs: list[Run], samples: list[bytes]) -> list[Step[Any]]:
        """Steps that bring the number of overlapping runs down, if one merge could not read them all."""
        steps: list[Step[Any]] = []
        unmerged: list[Run] = []
        for unique in (True, False):
            alike = [run for run in runs if run.unique == unique]
            merges = plan_merges(alike, samples)
            unmerged += [] if merges else alike
            steps += (
                MergeRange(**self.own, stage=self.stage + 1, keys=keys, group=2 * group + unique)
                for group, keys in merges
            )
        if steps:
            spent = {run.path for run in runs} - {run.path for run in unmerged}
            steps.append(PlanEngine(**self.own, stage=self.stage + 2, unmerged=unmerged, spent_files=spent))
        return steps

    def _uploading(
        self, runs: list[Run], samples: list[bytes], source_bytes: int, *, searches: bool
    ) -> Iterator[Step[Any]]:
        ranges = list(cut_ranges(runs, samples))
        for keys in ranges:
            # Within a run the writer has looked, so runs that do not overlap are free of duplicates.
            unique = [run for run in keys.runs if run.unique]
            if searches and len(stack_layers(unique)) > 1:
                yield SearchRange(**self.own, keys=keys.model_copy(update={"runs": unique}))
        if ranges and self.content != "ledger":
            if len(ranges) > 1:  # What fits one region is not worth a split.
                yield SplitRegions(**self.own, bounds=[*(keys.start for keys in ranges), ranges[-1].end])
            readers = Counter(path for keys in ranges for path in keys.files)
            for keys in ranges:
                alone = {path for path in keys.files if readers[path] == 1 and not self.with_entries}
                share = source_bytes // len(ranges)
                yield IngestRange(**self.own, keys=keys, source_bytes=share, spent_files=alone)
            if not self.with_entries:  # A small table's files go with its folder.
                yield CloseEngine(**self.own)

    def _share(self, chunks: list[Encoded]) -> int:
        """The source bytes that ingesting this engine stands for. Encoding stood for half of them."""
        share = 0
        for chunk in chunks:
            records, entries = (
                sum(run.size for run in spill.runs) for spill in (chunk.records, chunk.entries)
            )
            own = records if self.content == "records" else entries
            share += chunk.source_bytes * own // max(1, 2 * (records + entries))
        return share


def _batch_name(step: EngineStep[Any], stage: int) -> str:
    return f"{step.content} {step.engine} {stage}"


class MergeRange(RangeStep[Merged]):
    phase: ClassVar[Phase] = Phase.SORT
    result_type = Merged

    def run(self, context: Context) -> Merged:
        work = PhysicalWork(context, self.table)
        with work.explaining_clashes(), work.writer(self.content, self.engine, Sorter()) as writer:
            return merge_range(context, self.keys, writer, _batch_name(self, self.stage))


class SearchRange(RangeStep[Record]):
    phase: ClassVar[Phase] = Phase.SORT
    stage: int = _SEARCH

    def run(self, context: Context) -> Record:
        with PhysicalWork(context, self.table).explaining_clashes():
            MergedRuns(self.keys).search(context.check)
        return Record()


class SplitRegions(EngineStep[Record]):
    phase: ClassVar[Phase] = Phase.SPLIT
    stage: int = _SPLIT

    bounds: list[bytes]

    def run(self, context: Context) -> Record:
        work = PhysicalWork(context, self.table)
        work.hold_cluster()
        work.cluster.split_and_scatter(self.bounds, work.check_and_hold)
        return Record()


class IngestRange(RangeStep[Record]):
    phase: ClassVar[Phase] = Phase.INGEST
    stage: int = _INGEST

    source_bytes: int
    spent_files: set[str]  # No other range reads them.

    def is_heavy(self, settings: Settings) -> bool:
        return not settings.tikv_importer.store_write_bwlimit  # Only threads can share a limit.

    def run(self, context: Context) -> Record:
        work = PhysicalWork(context, self.table)
        commit_ts = work.physical.commit_ts[-1 if self.engine is None else self.engine]
        context.begin_ingest(self.table)
        work.hold_cluster()
        with work.explaining_clashes():
            work.cluster.ingest(
                MergedRuns(self.keys),
                self.keys.start,
                self.keys.end,
                commit_ts,
                work.check_and_hold,
                lambda: context.settings.tikv_importer.store_write_bwlimit,
                stores_are_proven="stores" not in skipped_checks(context.settings),
            )
        context.report(Progress(done_bytes=self.source_bytes))
        for path in self.spent_files:
            context.discard(Path(path))
        return Record()


class CloseEngine(EngineStep[Record]):
    phase: ClassVar[Phase] = Phase.INGEST
    stage: int = _CLOSE

    def run(self, context: Context) -> Record:
        context.discard(PhysicalWork(context, self.table).engine_folder(self.content, self.engine))
        return Record()

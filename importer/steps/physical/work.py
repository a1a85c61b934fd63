"""What a step needs to work on one table in physical mode."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from importer.config import Settings
from importer.physical.cluster.client import Cluster, hold_id, open_cluster
from importer.physical.codec.layout import find_unique_key, table_prefix
from importer.physical.codec.table_info import TableInfo
from importer.physical.engine.buffer import KeyClash, Sorter
from importer.physical.engine.ranges import RegionSize
from importer.physical.engine.writer import RunWriter
from importer.steps.duplicates import explain_duplicate
from importer.steps.physical.quota import require_room
from importer.steps.step import Context
from importer.steps.table_work import TableWork

Content = Literal["records", "entries", "ledger"]
MAX_CACHED_CLUSTERS = 16

_clusters: dict[str, tuple[Settings, int, Cluster]] = {}  # By job.
read_table_info = lru_cache(64)(TableInfo.model_validate_json)


def cluster_of(context: Context) -> Cluster:
    """Found once for a job, and again if it resumes or its settings change."""
    known, now = _clusters.get(context.job_key), (context.settings, context.revision)
    if known is None or known[:2] != now:
        if len(_clusters) >= MAX_CACHED_CLUSTERS:
            _clusters.clear()
        cluster = open_cluster(context.settings)
        cluster.doubt_holds()
        known = _clusters[context.job_key] = *now, cluster
    return known[2]


class PhysicalWork(TableWork):
    def __init__(self, context: Context, table: int) -> None:
        super().__init__(context, table)
        assert self.plan.physical
        self.physical = self.plan.physical
        self.info = read_table_info(self.physical.table_info)
        self.region = RegionSize(size=self.physical.region_bytes, keys=self.physical.region_keys)

    @cached_property
    def cluster(self) -> Cluster:
        return cluster_of(self.context)

    @property
    def hold_id(self) -> str:
        return hold_id(self.context.job_key, self.number)

    def engine_folder(self, content: Content, engine: int | None) -> Path:
        return self.folder / (content if engine is None else f"{content}-{engine}")

    def writer(self, content: Content, engine: int | None, sorter: Sorter) -> closing[RunWriter]:
        require_room(self.context)
        folder = self.folder if self.plan.is_small else self.engine_folder(content, engine)
        path = folder / f"{self.context.token}.{content}"
        return closing(RunWriter(path, self.region, sorter, table_bytes=len(table_prefix(0))))

    def hold_cluster(self) -> None:
        """Keep PD off the table's regions, and log backup from starting. Both lapse unless renewed."""
        ids = self.info.physical_ids
        if not self.plan.is_small:  # It is in before PD could move anything.
            self.cluster.pause_scheduling(self.hold_id, table_prefix(min(ids)), table_prefix(max(ids) + 1))
        self.cluster.announce_import(hold_id(self.context.job_key))

    def check_and_hold(self, *, fresh: bool = False) -> None:
        self.context.check(fresh=fresh)
        self.hold_cluster()

    def release_cluster(self) -> None:
        """What the job's tables share is released at its end."""
        if not self.plan.is_small and self.context.settings.tikv_importer.pause_pd_scheduler_scope == "table":
            self.cluster.resume_scheduling(self.hold_id)

    def holding_gc(self) -> AbstractContextManager[object]:
        """TiDB keeps old versions for ten minutes at least, which is long enough to read a small table."""
        return nullcontext() if self.plan.is_small else self.cluster.hold_gc(self.hold_id)

    @contextmanager
    def explaining_clashes(self) -> Iterator[None]:
        try:
            yield
        except KeyClash as clash:
            table = self.info.describe(self.plan.table.name, hidden=True)
            raise explain_duplicate(
                self, table, find_unique_key(self.info, clash.key), clash.origins
            ) from None

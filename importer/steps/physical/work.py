"""What a step needs to work on one table in physical mode."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal

from importer.physical.cluster.client import Cluster, open_cluster
from importer.physical.codec.layout import find_unique_key, table_prefix
from importer.physical.codec.table_info import TableInfo
from importer.physical.engine.buffer import KeyClash, Sorter
from importer.physical.engine.ranges import RegionSize
from importer.physical.engine.writer import RunWriter
from importer.steps.duplicates import explain_duplicate
from importer.steps.step import Context
from importer.steps.table_work import TableWork

Content = Literal["records", "entries", "ledger"]


class PhysicalWork(TableWork):
    def __init__(self, context: Context, table: int) -> None:
        super().__init__(context, table)
        assert self.plan.physical
        self.physical = self.plan.physical
        self.info = TableInfo.model_validate_json(self.physical.table_info)
        self.region = RegionSize(size=self.physical.region_bytes, keys=self.physical.region_keys)

    @cached_property
    def cluster(self) -> Cluster:
        return open_cluster(self.context.settings)

    @property
    def data_engines(self) -> int:
        return len(self.physical.commit_ts) - 1

    @property
    def hold_id(self) -> str:
        return f"lightning-{self.context.job_key}-{self.number}"

    def engine_folder(self, content: Content, engine: int | None) -> Path:
        return self.folder / (content if engine is None else f"{content}-{engine}")

    def writer(self, content: Content, engine: int | None, sorter: Sorter) -> closing[RunWriter]:
        return closing(
            RunWriter(self.engine_folder(content, engine) / self.context.token, self.region, sorter)
        )

    def hold_cluster(self) -> None:
        """Keep PD off the table's regions, and log backup from starting. Both lapse unless renewed."""
        ids = self.info.physical_ids
        self.cluster.pause_scheduling(self.hold_id, table_prefix(min(ids)), table_prefix(max(ids) + 1))
        self.cluster.announce_import(self.hold_id)

    def check_and_hold(self, *, fresh: bool = False) -> None:
        self.context.check(fresh=fresh)
        self.hold_cluster()

    def release_cluster(self) -> None:
        self.cluster.resume_scheduling(self.hold_id)
        self.cluster.withdraw_import(self.hold_id)

    @contextmanager
    def explaining_clashes(self) -> Iterator[None]:
        try:
            yield
        except KeyClash as clash:
            table = self.info.describe(self.plan.table.name, hidden=True)
            raise explain_duplicate(
                self, table, find_unique_key(self.info, clash.key), clash.origins
            ) from None

"""What the checks look at."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from importer.config import Settings
from importer.errors import ImporterError
from importer.physical.cluster import health
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.client import Cluster
from importer.physical.cluster.stores import is_tiflash
from importer.target.session import Session
from importer.target.table import TableName


@dataclass(frozen=True)
class Subject:
    settings: Settings
    session: Session
    cluster: Cluster
    tables: Mapping[TableName, str]  # With their CREATE TABLE.
    pair_bytes: int
    scratch_bytes: int
    scratch: Path

    @cached_property
    def stores(self) -> list[wire.Store]:
        return [store for store in self.cluster.stores.all() if store.state == wire.Store.UP]

    @cached_property
    def tikv_statuses(self) -> dict[int, health.StoreStatus]:
        statuses = health.store_statuses(self.cluster.pd)
        return {s.id: statuses[s.id] for s in self.stores if s.id in statuses and not is_tiflash(s)}


class InconclusiveError(ImporterError):
    """A probe failed that the import can do without, which makes a warning of any check."""

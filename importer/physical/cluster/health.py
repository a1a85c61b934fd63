"""What PD knows of the cluster's size, room and other users. Everything here only reads."""

import re
from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, ByteSize, Field, ValidationError

from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.patience import Patience
from importer.physical.cluster.pd import ADVISORY_PATIENCE_S, PATIENCE_S, Pd

_CHANGEFEED_KEY = re.compile(rb"/tidb/cdc/(?:(?!__backup__/)[^/]+/[^/]+/)?changefeed/info/(.+)")
_ENDED_STATES = ("finished", "removed")


class _Version(BaseModel):
    version: str


class _Replication(BaseModel):
    max_replicas: int = Field(alias="max-replicas")


class StoreStatus(BaseModel):
    available: ByteSize = ByteSize(0)
    region_count: int = 0


class _Id(BaseModel):
    id: int


class _StoreEntry(BaseModel):
    store: _Id
    status: StoreStatus


class _StoreList(BaseModel):
    stores: list[_StoreEntry]


class _Peer(BaseModel):
    store_id: int


class _Region(BaseModel):
    peers: list[_Peer] = []


class _RegionList(BaseModel):
    regions: list[_Region] | None = None


class _Changefeed(BaseModel):
    state: str = ""


def pd_version(pd: Pd) -> str:
    return Patience(ADVISORY_PATIENCE_S).retry(lambda: pd.get("/version", _Version)).version


def replica_count(pd: Pd) -> int:
    return Patience(ADVISORY_PATIENCE_S).retry(lambda: pd.get("/config/replicate", _Replication)).max_replicas


def store_statuses(pd: Pd) -> dict[int, StoreStatus]:
    listed = Patience(ADVISORY_PATIENCE_S).retry(lambda: pd.get("/stores", _StoreList))
    return {entry.store.id: entry.status for entry in listed.stores}


def empty_regions_by_store(pd: Pd) -> Counter[int]:
    listed = Patience(ADVISORY_PATIENCE_S).retry(lambda: pd.get("/regions/check/empty-region", _RegionList))
    return Counter(peer.store_id for region in listed.regions or () for peer in region.peers)


def log_backups(pd: Pd) -> list[str]:
    prefix = b"/tidb/br-stream/info/"
    return [entry.key.removeprefix(prefix).decode(errors="replace") for entry in _entries(pd, prefix)]


def changefeeds(pd: Pd) -> list[str]:
    """Those that run or could be resumed."""
    return [
        match[1].decode(errors="replace")
        for entry in _entries(pd, b"/tidb/cdc/")
        if (match := _CHANGEFEED_KEY.fullmatch(entry.key)) and not _has_ended(entry.value)
    ]


def _has_ended(changefeed: bytes) -> bool:
    try:
        return _Changefeed.model_validate_json(changefeed).state in _ENDED_STATES
    except ValidationError:
        return False


def _entries(pd: Pd, prefix: bytes) -> Sequence[wire.EtcdRangeResponse.Entry]:
    request = wire.EtcdRangeRequest(key=prefix, range_end=prefix[:-1] + bytes([prefix[-1] + 1]))
    reply = Patience(PATIENCE_S).retry(lambda: pd.call_etcd("KV/Range", request))
    return wire.EtcdRangeResponse.FromString(reply).kvs

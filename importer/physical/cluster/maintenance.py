"""What an operator asks of single stores, outside any import."""

import re

from importer.errors import TargetError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.network import Network, Server
from importer.physical.cluster.stores import SWITCH_MODE, switch_mode_request

COMPACT = "/import_sstpb.ImportSST/Compact"
GET_METRICS = "/debugpb.Debug/GetMetrics"
COMPACTION_TIMEOUT_S = 24 * 3600
BOTTOM_LEVEL = -1
# No call tells the mode, but import mode lifts this limit. The reply holds the metrics as plain text.
_STALL_LIMIT = re.compile(
    rb'tikv_config_rocksdb\{cf="default",name="hard_pending_compaction_bytes_limit"\} (\S+)'
)


def switch_mode(network: Network, store: Server, *, importing: bool) -> None:
    network.call(store, SWITCH_MODE, switch_mode_request(importing))


def is_importing(network: Network, store: Server) -> bool:
    if not (limit := _STALL_LIMIT.search(network.call(store, GET_METRICS, b""))):
        raise TargetError("Its metrics do not show its mode.", at=str(store))
    return limit[1] == b"0"


def compact(network: Network, store: Server) -> None:
    """Returns once all of the store's files are compacted. The store must have been reached before."""
    request = wire.CompactRequest(output_level=BOTTOM_LEVEL).SerializeToString()
    network.call(store, COMPACT, request, COMPACTION_TIMEOUT_S)

"""Cuts empty regions for the data to come, and spreads them over the stores."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial

from importer.errors import TargetError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.keys import encode_key
from importer.physical.cluster.network import Network, Server, quote
from importer.physical.cluster.patience import Patience, TransientError
from importer.physical.cluster.pd import Pd, holds
from importer.physical.cluster.source import Check
from importer.physical.cluster.stores import FIX, Stores, import_server, request_context

SPLIT_REGION = "/tikvpb.Tikv/SplitRegion"
SPLIT_PATIENCE_S = 300.0
SPLIT_TIMEOUT_S = 60.0
KEYS_PER_SPLIT = 1024  # Index keys have at most a few KiB, so a request fits a Raft entry of 8 MiB.
SCATTER_PATIENCE_S = 30.0
SCATTER_ROUNDS = 3
REGIONS_PER_SCATTER = 128

logger = logging.getLogger(__name__)


def split(network: Network, pd: Pd, stores: Stores, keys: Iterable[bytes], check: Check) -> list[int]:
    """Make each raw key the start of a region. Returns the new regions from the first key on."""
    pending = sorted(set(keys))
    encoded = {key: encode_key(key) for key in pending}
    starts = set(encoded.values())
    patience = Patience(SPLIT_PATIENCE_S, check)
    created: list[int] = []
    while pending:
        check()
        try:
            route = pd.route(encoded[pending[0]])
            inside = [key for key in pending[:KEYS_PER_SPLIT] if holds(route.region, encoded[key])]
            cuts = [key for key in inside if encoded[key] != route.region.start_key]
            pieces = _split_region(network, stores.get(route.leader.store_id), route, cuts) if cuts else ()
        except TransientError as error:
            stores.forget()
            patience.wait(error)
        else:
            patience.note_progress()
            del pending[: len(inside)]
            created += [
                piece.id for piece in pieces if piece.id != route.region.id and piece.start_key in starts
            ]
    return created


def _split_region(
    network: Network, store: wire.Store, route: wire.Route, keys: list[bytes]
) -> Sequence[wire.Region]:
    server = Server(import_server(store).role, store.address, FIX)
    request = wire.SplitRegionRequest(context=request_context(route), split_keys=keys)
    raw = network.call(server, SPLIT_REGION, request.SerializeToString(), SPLIT_TIMEOUT_S)
    reply = wire.SplitRegionResponse.FromString(raw)
    if reply.HasField("region_error"):
        problem = f"It did not split region {route.region.id}: {quote(reply.region_error.message)}"
        raise TransientError(problem, at=str(server), fix="Check the store's health, then resume the job.")
    return reply.regions


def scatter(pd: Pd, region_ids: list[int], check: Check) -> None:
    """Best effort: regions that stay where they are only make the import slower."""
    patience = Patience(SCATTER_PATIENCE_S, check)
    try:
        for region_id in region_ids:
            patience.retry(partial(_expect_replicated, pd, region_id))
        for _ in range(SCATTER_ROUNDS):
            all_accepted = True
            for at in range(0, len(region_ids), REGIONS_PER_SCATTER):
                batch = region_ids[at : at + REGIONS_PER_SCATTER]
                all_accepted &= patience.retry(partial(_order_scatter, pd, batch))
            region_ids = [
                region_id
                for region_id in region_ids
                if not patience.retry(partial(_is_scattered, pd, region_id, all_accepted))
            ]
    except TargetError as error:
        logger.warning("New regions were not all spread over the stores. %s", error.headline)


def _expect_replicated(pd: Pd, region_id: int) -> None:
    reply = pd.call("GetRegionByID", wire.RegionIdRequest(region_id=region_id), wire.GetRegionResponse)
    if not reply.leader.id or reply.pending_peers:
        raise TransientError(f"Region {region_id} is not yet on all its peers.", at="PD")


def _order_scatter(pd: Pd, region_ids: list[int]) -> bool:
    request = wire.ScatterRegionRequest(regions_id=region_ids, skip_store_limit=True)
    return pd.call("ScatterRegion", request, wire.ScatterRegionResponse).finished_percentage == 100


def _is_scattered(pd: Pd, region_id: int, was_accepted: bool) -> bool:
    reply = pd.call("GetOperator", wire.RegionIdRequest(region_id=region_id), wire.GetOperatorResponse)
    if reply.desc != b"scatter-region":
        return was_accepted  # PD makes no operator for a region that is well placed already.
    if reply.status == reply.RUNNING:
        raise TransientError(f"Region {region_id} is still moving.", at="PD")
    return reply.status == reply.SUCCESS

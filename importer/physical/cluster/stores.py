"""The TiKV and TiFlash stores: where they are, how they are configured, and their import mode."""

import logging
from concurrent.futures import ThreadPoolExecutor

import grpc
from pydantic import BaseModel, ByteSize, Field, ValidationError

from importer.errors import TargetError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.network import NO_ANSWER, CallError, Network, Server
from importer.physical.cluster.patience import Patience, TransientError
from importer.physical.cluster.pd import ADVISORY_PATIENCE_S, PATIENCE_S, Pd

MULTI_INGEST = "/import_sstpb.ImportSST/MultiIngest"
SWITCH_MODE = "/import_sstpb.ImportSST/SwitchMode"
CONCURRENT_CALLS = 16
CONFIG_SOURCES = 2  # Stores that are asked for their configuration before the defaults apply.
FIX = (
    "Physical mode writes to every store at the address that it advertises (TiKV's advertise-addr). "
    "Check that the store runs and can be reached from this host."
)

logger = logging.getLogger(__name__)


class _Coprocessor(BaseModel):
    split_bytes: ByteSize = Field(ByteSize(96 << 20), alias="region-split-size", gt=0)
    split_keys: int = Field(1_280_000, alias="region-split-keys", gt=0)


class _Storage(BaseModel):
    engine: str = "raft-kv"


class StoreConfig(BaseModel):
    coprocessor: _Coprocessor = _Coprocessor.model_validate({})
    storage: _Storage = _Storage()


def is_tiflash(store: wire.Store) -> bool:
    return any(label.key == "engine" and label.value.startswith("tiflash") for label in store.labels)


def import_server(store: wire.Store) -> Server:
    role = f"{'TiFlash' if is_tiflash(store) else 'TiKV'} store {store.id}"
    return Server(role, store.peer_address or store.address, FIX)


def request_context(route: wire.Route | None = None) -> wire.Context:
    """With a route, it addresses that region's leader."""
    context = wire.Context(
        request_source="internal_lightning",  # Resource control knows bulk imports by this name.
        resource_control_context=wire.Context.ResourceControl(resource_group_name="default"),
    )
    if route is not None:
        region = route.region
        context.MergeFrom(
            wire.Context(region_id=region.id, region_epoch=region.region_epoch, peer=route.leader)
        )
    return context


def switch_mode_request(importing: bool) -> bytes:
    mode = wire.SwitchModeRequest.IMPORT if importing else wire.SwitchModeRequest.NORMAL
    return wire.SwitchModeRequest(mode=mode).SerializeToString()


class Stores:
    """Thread-safe."""

    def __init__(self, network: Network, pd: Pd) -> None:
        self._network = network
        self._pd = pd
        self._known: dict[int, wire.Store] = {}
        self._config: StoreConfig | None = None

    def all(self) -> list[wire.Store]:
        """The stores that may hold data, fresh from PD."""
        return list(Patience(PATIENCE_S).retry(self._fetch).values())

    def tikv(self) -> list[wire.Store]:
        return [store for store in self.all() if not is_tiflash(store)]

    def get(self, store_id: int) -> wire.Store:
        store = self._known.get(store_id) or self._fetch().get(store_id)
        if store is None:
            problem = f"A region has a peer on store {store_id}, which is gone."
            raise TransientError(problem, at="PD", fix="Resume the job once PD has replaced the peer.")
        return store

    def forget(self) -> None:
        """After a failure, as a store may have come back at another address."""
        self._known = {}

    def ping(self, server: Server) -> None:
        """Raise unless the store answers. An empty ingest does nothing, and its refusal is an answer."""
        try:
            self._network.call(server, MULTI_INGEST, b"")
        except CallError as error:
            if error.code in NO_ANSWER:
                raise

    def switch_mode(self, importing: bool) -> None:
        """Raises only if no store can be reached: the mode is an aid, and lapses by itself."""
        request = switch_mode_request(importing)
        servers = [import_server(store) for store in self.all()]
        with ThreadPoolExecutor(CONCURRENT_CALLS) as pool:
            failures = list(filter(None, pool.map(lambda server: self._switch(server, request), servers)))
        if failures and not any(map(self._network.has_reached, servers)):
            raise failures[0]
        for failure in failures:
            logger.warning("The import mode of a store was not switched. %s", failure.headline)

    def config(self) -> StoreConfig:
        """As it was last read, or else the defaults."""
        self._config = self._config or self.read_config() or StoreConfig()
        return self._config

    def read_config(self) -> StoreConfig | None:
        """None if the stores' status ports, which a firewall may well close, do not tell."""
        stores = [store for store in self.tikv() if store.status_address]
        for store in stores[:CONFIG_SOURCES]:
            server = Server(f"The status port of TiKV store {store.id}", store.status_address, "")
            try:
                reply = self._network.request(server, "GET", "/config")
                self._config = StoreConfig.model_validate_json(reply)
            except (TargetError, ValidationError) as error:
                logger.info("The configuration of store %d is unknown. %s", store.id, error)
            else:
                return self._config
        return None

    def _fetch(self) -> dict[int, wire.Store]:
        request = wire.GetAllStoresRequest(exclude_tombstone_stores=True)
        stores = self._pd.call("GetAllStores", request, wire.GetAllStoresResponse).stores
        self._known = known = {store.id: store for store in stores}
        return known

    def _switch(self, server: Server, request: bytes) -> TargetError | None:
        def attempt() -> None:
            try:
                self._network.call(server, SWITCH_MODE, request)
            except CallError as error:
                if error.code != grpc.StatusCode.UNIMPLEMENTED:  # TiFlash has no such mode.
                    raise

        try:
            Patience(ADVISORY_PATIENCE_S).retry(attempt)
        except TargetError as error:
            return error
        return None

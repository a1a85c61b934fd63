"""The cluster, as the steps of a physical import see it. All keys here are raw, and ends exclusive."""

import re
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path

from importer.config import Settings
from importer.errors import SettingsError
from importer.physical.cluster.holds import Holds, hold_gc
from importer.physical.cluster.ingest import Ingestion
from importer.physical.cluster.network import Network, Tls
from importer.physical.cluster.patience import Patience
from importer.physical.cluster.pd import ADVISORY_PATIENCE_S, PATIENCE_S, Pd
from importer.physical.cluster.source import Check, PairSource
from importer.physical.cluster.split import scatter, split
from importer.physical.cluster.status import StatusPort, refuse_keyspace, split_addresses
from importer.physical.cluster.stores import Stores
from importer.physical.cluster.throttle import Throttle

CACHED_NETWORKS = 16
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\]):\d{1,5}", re.ASCII | re.IGNORECASE)


class _Link:
    """What all the jobs of a process share about one cluster."""

    def __init__(self, network: Network, seeds: tuple[str, ...], patience_s: float) -> None:
        self.network = network
        self.pd = Pd(network, seeds, patience_s)
        self.stores = Stores(network, self.pd)
        self.holds = Holds(self.pd)
        self.throttle = Throttle()


class Cluster:
    """Thread-safe, and needs no closing."""

    def __init__(self, settings: Settings, link: _Link, status_port: StatusPort) -> None:
        self._settings = settings
        self._link = link
        self.network = link.network
        self.pd = link.pd
        self.stores = link.stores
        self.status_port = status_port
        self.cluster_id = link.pd.cluster_id

    def timestamps(self, count: int) -> range:
        last = Patience(PATIENCE_S).retry(lambda: self.pd.timestamp(count))
        return range(last - count + 1, last + 1)

    def table_info(self, table_id: int) -> bytes:
        """TiDB's TableInfo, as JSON."""
        return self.status_port.table_info(table_id)

    def region_limits(self) -> tuple[int, int]:
        """The bytes and the keys that one region should hold at most."""
        stated = self._settings.tikv_importer
        if stated.region_split_size and stated.region_split_keys:
            return stated.region_split_size, stated.region_split_keys
        own = self.stores.config().coprocessor
        return stated.region_split_size or int(own.split_bytes), stated.region_split_keys or own.split_keys

    def switch_mode(self, importing: bool) -> None:
        """Import mode lapses ten minutes after the last call. Normal mode ends it for every job."""
        self.stores.switch_mode(importing)

    def pause_scheduling(self, rule_id: str, start: bytes, end: bytes) -> None:
        """Lapses after five minutes, so call it again and again: it renews only when that is due."""
        if self._pauses_globally:
            self._link.holds.pause_all()
        else:
            self._link.holds.pause_range(rule_id, start, end)

    def resume_scheduling(self, rule_id: str) -> None:
        if self._pauses_globally:
            self._link.holds.resume_all()
        else:
            self._link.holds.resume_range(rule_id)

    def announce_import(self, import_id: str) -> None:
        """Keep a log backup from starting. It lapses and is renewed as `pause_scheduling` is."""
        self._link.holds.announce(import_id)

    def doubt_holds(self) -> None:
        self._link.holds.doubt_all()

    def release_job(self, job_key: str) -> None:
        """End every pause and announcement whose id starts with `hold_id(job_key)`."""
        holds = self._link.holds
        if self._pauses_globally:
            holds.resume_all()
        else:
            holds.resume_ranges(hold_id(job_key))
        holds.withdraw(hold_id(job_key))

    def hold_gc(self, service_id: str) -> AbstractContextManager[int]:
        return hold_gc(self.pd, service_id)

    def split_and_scatter(self, keys: Iterable[bytes], check: Check) -> None:
        """Start a region at each key. Give the first key of the data and one past its last too."""
        created = split(self.network, self.pd, self.stores, keys, check)
        if created and len(self.stores.tikv()) > 1:
            scatter(self.pd, created, check)

    def ingest(
        self,
        source: PairSource,
        start: bytes,
        end: bytes,
        commit_ts: int,
        check: Check,
        bytes_per_s: Callable[[], int],
        *,
        stores_are_proven: bool = False,
    ) -> None:
        """Safe to repeat with the same pairs and `commit_ts`."""
        Ingestion(
            network=self.network,
            pd=self.pd,
            stores=self.stores,
            throttle=self._link.throttle,
            store_bytes_per_s=bytes_per_s,
            compress=bool(self._settings.tikv_importer.compress_kv_pairs),
            in_import_mode=bool(self._settings.cron.switch_mode),
            stores_are_proven=stores_are_proven,
            source=source,
            commit_ts=commit_ts,
            check=check,
        ).run(start, end)

    @property
    def _pauses_globally(self) -> bool:
        return self._settings.tikv_importer.pause_pd_scheduler_scope == "global"


_links: dict[tuple[Network, tuple[str, ...]], _Link] = {}
_links_lock = threading.Lock()


def hold_id(job_key: str, table: int | None = None) -> str:
    return f"lightning-{job_key}" + ("" if table is None else f"-{table}")


def open_cluster(settings: Settings, *, is_advisory: bool = False) -> Cluster:
    """Cheap after the first call: connections are kept for as long as the same cluster answers.

    For an advisory purpose, a cluster that does not answer is waited for only briefly.
    """
    patience_s = ADVISORY_PATIENCE_S if is_advisory else PATIENCE_S
    refuse_keyspace(settings.tikv_importer.keyspace_name)
    network = _network_for(settings)
    status_port = StatusPort(network, settings.tidb.host, settings.tidb.status_port, patience_s)
    seeds = _stated_pd_addresses(settings) or status_port.settings().pd_addresses
    known = _links.get((network, seeds))
    if known is None or known.pd.is_replaced(patience_s):
        # Outside the lock: a dead cluster must not delay the others' jobs.
        link = _Link(network, seeds, patience_s)
        with _links_lock:
            if _links.get((network, seeds)) is known:
                _links[network, seeds] = link
    return Cluster(settings, _links[network, seeds], status_port)


def _stated_pd_addresses(settings: Settings) -> tuple[str, ...]:
    addresses = split_addresses(settings.tidb.pd_addr)
    if not all(map(_HOST_AND_PORT.fullmatch, addresses)):
        fix = 'Write it as in "10.0.1.1:2379,10.0.1.2:2379".'
        raise SettingsError("Each address must be a host and a port.", at="tidb.pd-addr", fix=fix)
    return addresses


def _network_for(settings: Settings) -> Network:
    security = settings.security
    tls = Tls(
        *(Path(path) if path else None for path in (security.ca_path, security.cert_path, security.key_path))
    )
    versions = tuple(path.stat().st_mtime_ns for path in tls if path and path.exists())
    with _links_lock:
        return _cached_network(tls, versions)


@lru_cache(CACHED_NETWORKS)
def _cached_network(tls: Tls, _versions: tuple[int, ...]) -> Network:
    """Renewed certificates have new versions, and so get new connections."""
    return Network(tls)

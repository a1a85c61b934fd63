"""The actions of `lightning-import-ctl` on TiKV's stores. Each prints a line for every store."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from importer.config import Settings
from importer.errors import TargetError
from importer.physical.cluster import maintenance
from importer.physical.cluster.client import open_cluster
from importer.physical.cluster.network import Network, Server
from importer.physical.cluster.stores import CONCURRENT_CALLS, import_server
from lightning_web.cli.terminal import UsageError, remark


def switch_mode(settings: Settings, mode: str) -> None:
    if mode not in ("import", "normal"):
        raise UsageError("The mode must be import or normal.", at="-switch-mode")

    def switch(network: Network, store: Server) -> str:
        maintenance.switch_mode(network, store, importing=mode == "import")
        return f"{mode} mode"

    _on_every_store(settings, switch)


def fetch_mode(settings: Settings) -> None:
    _on_every_store(
        settings, lambda *store: "import mode" if maintenance.is_importing(*store) else "normal mode"
    )


def compact(settings: Settings) -> None:
    def compact_one(network: Network, store: Server) -> str:
        maintenance.compact(network, store)
        return "compacted"

    _on_every_store(settings, compact_one)


def _on_every_store(settings: Settings, action: Callable[[Network, Server], str]) -> None:
    cluster = open_cluster(settings)

    def succeeds(store: Server) -> bool:
        try:
            cluster.stores.ping(store)  # A store that has never answered is given only a few seconds.
            remark(f"{store.address:30} | {action(cluster.network, store)}")
        except TargetError as error:
            remark(f"{store.address:30} | Error: {error.problem}")
            return False
        return True

    with ThreadPoolExecutor(CONCURRENT_CALLS) as pool:
        outcomes = list(pool.map(succeeds, map(import_server, cluster.stores.tikv())))
    if not all(outcomes):
        raise TargetError(f"It failed on {outcomes.count(False)} of {len(outcomes)} stores.")

"""TiDB's status port."""

from pydantic import BaseModel, Field, ValidationError

from importer.errors import TargetError, UnsupportedError
from importer.physical.cluster.network import Network, Server, strip_scheme
from importer.physical.cluster.patience import Patience

PATIENCE_S = 60.0


class TidbSettings(BaseModel):
    store: str = "tikv"
    path: str
    keyspace_name: str = Field("", alias="keyspace-name")

    @property
    def pd_addresses(self) -> tuple[str, ...]:
        return split_addresses(self.path.partition("?")[0])


def split_addresses(text: str) -> tuple[str, ...]:
    return tuple(strip_scheme(url) for url in text.split(",") if url.strip())


def refuse_keyspace(name: str) -> None:
    if name:
        problem = f"Physical mode does not support keyspaces, and the target is in the keyspace {name!r}."
        raise UnsupportedError(problem, fix="Set tikv-importer.backend = 'tidb'.")


class StatusPort:
    def __init__(self, network: Network, host: str, port: int, patience_s: float = PATIENCE_S) -> None:
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self.server = Server("TiDB's status port", address, "Check tidb.host and tidb.status-port.")
        self._network = network
        self._patience_s = patience_s

    def settings(self) -> TidbSettings:
        """Refuses a TiDB that keeps its data anywhere but in plain TiKV."""
        try:
            settings = TidbSettings.model_validate_json(self._get("/settings"))
        except ValidationError:
            problem = "What answers there is not TiDB."
            raise TargetError(problem, at=str(self.server), fix=self.server.fix) from None
        refuse_keyspace(settings.keyspace_name)
        if settings.store != "tikv":
            problem = f"Physical mode needs TiKV, but this TiDB keeps its data in {settings.store!r}."
            raise UnsupportedError(problem, at=str(self.server), fix="Set tikv-importer.backend = 'tidb'.")
        if not settings.pd_addresses:
            raise TargetError("It names no PD.", at=str(self.server), fix="Set tidb.pd-addr.")
        return settings

    def table_info(self, table_id: int) -> bytes:
        return self._get(f"/schema?table_id={table_id}")

    def _get(self, path: str) -> bytes:
        return Patience(self._patience_s).retry(lambda: self._network.request(self.server, "GET", path))

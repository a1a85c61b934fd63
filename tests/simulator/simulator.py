"""PD, stores and TiDB put together, and what a test may ask of them."""

import tempfile
from functools import partial
from pathlib import Path

from dev.mariadb import SqlServer

from . import dialect, front
from .catalog import NOT_FOUND, Catalog
from .cluster import Cluster
from .mirror import Mirror
from .network import HOST, Network, port_of
from .pd import Pd, PdMember
from .pd_http import PdHttp
from .session import Session
from .tikv import ImportSst, Tikv


class Simulator:
    """Use it in a `with` block, which fails at its end if anything would have harmed a real cluster.

    `calls` logs notable calls, `statements` the start of each SQL statement, and `violations` the harm.
    `faults`, `clock`, `stores` and `pd` are there to be changed.
    """

    host, user = HOST, "root"
    catalog_class, import_service = Catalog, ImportSst

    def __init__(
        self,
        seed=0,
        *,
        stores=4,
        replicas=3,
        tiflash=True,
        pd_members=3,
        tls=False,
        engine="raft-kv",
        keyspace="",
        region_split_size="256MiB",
        region_split_keys=2_560_000,
    ):
        self.cluster = cluster = Cluster(seed, max(stores, replicas), replicas, int(tiflash), engine)
        self.calls, self.violations, self.statements = cluster.calls, cluster.violations, []
        self.faults, self.clock, self.stores = cluster.faults, cluster.clock, cluster.stores
        self.pd, self.catalog = Pd(cluster, keyspace), self.catalog_class(cluster)
        self.mirror = Mirror(self.catalog, self._system_rows)
        self.variables = dict(dialect.VARIABLES)
        self.rewrite = str  # Changes each SQL statement, where a test knows better than MariaDB.
        self.store_config = {
            "coprocessor": {"region-split-size": region_split_size, "region-split-keys": region_split_keys}
        }
        self._folder = self.certificates = None
        if tls:
            from .certificates import make_certificates

            self._folder = tempfile.TemporaryDirectory()
            self.certificates = make_certificates(Path(self._folder.name))
        self._network = Network(self.certificates, cluster.violation)
        self._listen(pd_members)
        self.catalog.settings |= {"port": self.port, "path": self.pd_address, "keyspace-name": keyspace}

    def _listen(self, pd_members):
        network = self._network
        for number in range(pd_members):
            self.pd.addresses.append(
                network.serve_both(PdHttp(self.pd), PdMember(self.pd, number), self.pd.etcd)
            )
            self.pd.urls.append(f"{'https' if self.certificates else 'http'}://{self.pd.addresses[-1]}")
        for store in self.stores.values():
            imports = self.import_service(self.cluster, self.catalog, store)
            if store.is_tiflash:  # Its main address serves nothing that an importer needs.
                store.address, store.peer_address = network.serve_grpc(), network.serve_grpc(imports)
            else:
                store.address = network.serve_grpc(imports, Tikv(self.cluster, self.catalog, store))
            store.status_address = network.serve_http(partial(self._answer_store_status, store))
        self.pd_address = ",".join(self.pd.addresses)
        self.status_port = port_of(network.serve_http(self.catalog.answer_status))
        self.port = port_of(network.serve_tcp(self._serve_sql))

    def _answer_store_status(self, store, _method, path, _query, _body):
        return (200, self.store_config) if path == "/config" and not store.is_tiflash else NOT_FOUND

    def _serve_sql(self, connection):
        front.serve(connection, self.mirror.server.port, partial(Session, self))

    def _system_rows(self):
        tidb, stores = f"{HOST}:{self.port}", self.stores.values()
        nodes = [
            ("tidb", tidb, f"{HOST}:{self.status_port}"),
            *(("pd", each, each) for each in self.pd.addresses),
        ]
        nodes += [
            ("tiflash" if each.is_tiflash else "tikv", each.address, each.status_address) for each in stores
        ]
        config = [
            ("tidb", tidb, "keyspace-name", self.catalog.settings["keyspace-name"]),
            ("tidb", tidb, "performance.txn-entry-size-limit", "6291456"),
            ("tidb", tidb, "performance.txn-total-size-limit", "104857600"),
            *(
                ("tikv", each.address, "storage.engine", self.cluster.engine)
                for each in stores
                if not each.is_tiflash
            ),
        ]
        return {"CLUSTER_INFO": [(*node, "8.5.3") for node in nodes], "CLUSTER_CONFIG": config}

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        try:
            if not error_type:
                self.check()
        finally:
            self._network.close()
            self.mirror.close()
            if self._folder:
                self._folder.cleanup()

    @property
    def password(self):
        return self.mirror.server.password

    def settings(self):
        """The `[tidb]` table of a configuration file."""
        ports = {"status-port": self.status_port, "pd-addr": self.pd_address}
        return SqlServer(HOST, self.port, self.user, self.password).settings() | ports

    def security(self):
        """The `[security]` table, under `tls=True`. The SQL port stays plain, so set tidb.tls to "false"."""
        return {f"{name}-path": str(path) for name, path in self.certificates._asdict().items()}

    def connect(self):
        return SqlServer(HOST, self.port, self.user, self.password).connect()

    def query(self, sql, args=None):
        return SqlServer(HOST, self.port, self.user, self.password).query(sql, args)

    def register(self, database, table, table_info, show_create_table=None):
        """Have CREATE TABLE give this table a recorded TableInfo. The stores accept its ids from now on."""
        if existing := self.catalog.get(database, table):
            self.catalog.remove(existing)
        recorded = self.catalog.register(database, table, table_info, show_create_table)
        if existing:
            self.mirror.recreate(recorded)
            self.catalog.add(recorded)

    def table(self, database, table):
        """Its `info` and `next_ids`."""
        return self.catalog.get(database, table) or self.catalog.registered[database.lower(), table.lower()]

    def pairs(self, database, table):
        """The visible (key, value) pairs in key order, on which every replica agrees."""
        pairs = self.catalog.pairs(self.table(database, table))
        assert not self.violations, self.violations
        return pairs

    def call_names(self):
        """The names in `calls`, with each run of one name shown once."""
        names = [call.name for call in self.calls]
        return [name for at, name in enumerate(names) if not at or names[at - 1] != name]

    def store_modes(self):
        return {store.id: store.mode for store in self.stores.values() if not store.is_tiflash}

    def leftovers(self):
        """Whatever an importer has changed in the cluster and has neither undone nor let expire."""
        held = {
            "import mode": [number for number, mode in self.store_modes().items() if mode == "import"],
            "labels": list(self.pd.labels.live()),
            "paused schedulers": list(self.pd.paused.live()),
            "settings": list(self.pd.overrides.live()),
            "safe points": list(self.pd.safe_points.live()),
            "leases": list(self.pd.etcd.leases.live()),
        }
        return {kind: names for kind, names in held.items() if names}

    def check(self):
        """Allocators are only held to account for tables whose import got as far as a checksum or ANALYZE."""
        with self.cluster.lock:
            self.cluster.versions(b"", b"")
            finished = [table for table in self.catalog.tables.values() if table.is_finished]
            harm = self.violations + [
                text for table in finished for text in self.catalog.low_allocators(table)
            ]
        assert not harm, "A real cluster would have been harmed:\n" + "\n".join(harm[:20])

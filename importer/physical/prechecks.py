"""Whether the cluster is fit for a physical import. The checks write nothing.

A check returns what it found if all is well, and otherwise raises an ImporterError with the remedy.
"""

import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from importer.config import Settings
from importer.errors import ImporterError, ScratchError, TargetError, UnsupportedError
from importer.phrases import first_few, show_size
from importer.physical.cluster import grants, health
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.client import Cluster
from importer.physical.cluster.network import strip_scheme
from importer.physical.cluster.patience import Patience
from importer.physical.cluster.pd import ADVISORY_PATIENCE_S, Pd
from importer.physical.cluster.stores import import_server, is_tiflash
from importer.target.connection import DENIED
from importer.target.findings import Finding, failed, passed, skipped_checks
from importer.target.session import Session, SqlError
from importer.target.table import TableName

OLDEST_VERSION = (7, 5)
MOST_EMPTY_REGIONS = 500
BALANCE_FROM_REGIONS = 1000
LEAST_BALANCE = 0.75
USE_LOGICAL = "Use logical mode: tikv-importer.backend = 'tidb'."


@dataclass(frozen=True)
class _Subject:
    settings: Settings
    session: Session
    cluster: Cluster
    tables: Sequence[TableName]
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


class _InconclusiveError(ImporterError):
    """A probe failed that the import can do without, which makes a warning of any check."""


def require_tidb(session: Session) -> None:
    """Call it before `open_cluster`, so that MySQL is refused as what it is."""
    server = session.server
    if not server.is_tidb:
        product = "MariaDB" if server.is_mariadb else "MySQL"
        problem = f"Physical mode needs TiDB, but the target is {product} ({server.version_text})."
        raise UnsupportedError(problem, fix=USE_LOGICAL)


def _versions(subject: _Subject) -> str:
    versions = {"TiDB": ".".join(map(str, subject.session.server.version))}
    versions |= {import_server(store).role: store.version for store in subject.stores}
    _refuse_old(versions)
    try:
        versions["PD"] = health.pd_version(subject.cluster.pd)
    except TargetError as error:
        raise _InconclusiveError(f"PD's version is unknown. {error.headline}") from None
    _refuse_old(versions)
    return f"TiDB is {versions['TiDB']}, and PD is {versions['PD']}."


def _refuse_old(versions: dict[str, str]) -> None:
    for server, version in versions.items():
        match = re.match(r"v?(\d+)\.(\d+)", version)
        if match and (int(match[1]), int(match[2])) < OLDEST_VERSION:
            problem = f"Physical mode needs version 7.5 or later, but {server} is {version}."
            raise UnsupportedError(problem, fix=f"Upgrade the cluster. Or: {USE_LOGICAL}")


def _privileges(subject: _Subject) -> str:
    post = subject.settings.post_restore
    if "required" in (post.checksum, post.check_table):
        try:
            subject.session.query("ADMIN SHOW DDL JOBS 1")
        except SqlError as error:
            if error.code in DENIED:
                problem = "The user lacks SUPER, which ADMIN CHECKSUM TABLE and ADMIN CHECK TABLE need."
                raise TargetError(problem, fix="Grant SUPER on *.*.") from None
    try:
        lines = [str(row[0]) for row in subject.session.query("SHOW GRANTS")]
    except SqlError as error:
        raise _InconclusiveError(f"The user's grants cannot be read. {error.problem}") from None
    needed = ["SELECT", "ALTER", *(["INSERT"] if post.analyze == "required" else [])]
    if lacking := grants.lacking(lines, needed, subject.tables):
        fix = "Grant them: SELECT verifies a table, ALTER moves its next id, and INSERT analyzes it."
        raise TargetError(f"The user lacks {first_few(lacking)}.", fix=fix)
    return "The user has the privileges that the import needs."


def _same_cluster(subject: _Subject) -> str:
    try:
        rows = subject.session.query(
            "SELECT STATUS_ADDRESS FROM information_schema.CLUSTER_INFO WHERE TYPE='pd'"
        )
    except SqlError as error:
        problem = f"TiDB does not tell which PD it uses. {error.problem}"
        raise TargetError(problem, fix="Grant PROCESS on *.*.") from None
    cluster = subject.cluster
    own = [strip_scheme(str(row[0])) for row in rows]
    if set(own).isdisjoint(cluster.pd.addresses):
        problem = f"TiDB uses the PD at {first_few(own)}, not the one at {first_few(cluster.pd.addresses)}."
        raise TargetError(problem, fix="Point tidb.pd-addr and tidb.status-port at the cluster of tidb.port.")
    # A TiDB may know its PD by another name, so one that looks different is asked who it is.
    named = cluster.status_port.settings().pd_addresses
    if set(named).isdisjoint([*cluster.pd.addresses, *cluster.pd.seeds]):
        try:
            is_same = Pd(cluster.network, named).cluster_id == cluster.cluster_id
        except TargetError as error:
            raise _InconclusiveError(
                f"The PD that the status port names is unknown. {error.headline}"
            ) from None
        if not is_same:
            server = cluster.status_port.server
            raise TargetError("It belongs to another cluster.", at=str(server), fix=server.fix)
    return f"TiDB and PD both belong to cluster {cluster.cluster_id}."


def _keyspace(subject: _Subject) -> str:
    subject.cluster.status_port.settings()
    return "TiDB keeps its data in TiKV, in no keyspace."


def _collations(subject: _Subject) -> str:
    try:
        sql = "SELECT variable_value FROM mysql.tidb WHERE variable_name='new_collation_enabled'"
        enabled = [row[0] for row in subject.session.query(sql)] == ["True"]
    except SqlError:  # Without the right to read that, watch a collation at work.
        enabled = bool(
            subject.session.query("SELECT _utf8mb4'a' = _utf8mb4'A' COLLATE utf8mb4_general_ci")[0][0]
        )
    if not enabled:
        raise UnsupportedError(
            "Physical mode needs new collations, which this cluster has off.", fix=USE_LOGICAL
        )
    return "New collations are on."


def _row_format(subject: _Subject) -> str:
    version = str(subject.session.query("SELECT @@global.tidb_row_format_version")[0][0])
    if version != "2":
        problem = (
            f"TiDB writes rows in format {version}. Imported rows have format 2, which it reads as well."
        )
        raise TargetError(problem, fix="SET GLOBAL tidb_row_format_version = 2.")
    return "Rows have format 2."


def _storage_engine(subject: _Subject) -> str:
    config = subject.cluster.stores.read_config()
    engines = {config.storage.engine} if config else set()
    with suppress(SqlError):  # It needs CONFIG, but passes a firewall and covers every store.
        rows = subject.session.query("SHOW CONFIG WHERE type='tikv' AND name='storage.engine'")
        engines.update(str(row[-1]) for row in rows)
    if engines & {"raft-kv2", "partitioned-raft-kv"}:
        raise UnsupportedError("Physical mode does not support partitioned-raft-kv.", fix=USE_LOGICAL)
    if config is None:
        problem = "The stores' status ports do not answer, so their configuration is taken as the default."
        raise _InconclusiveError(problem, fix="Set tikv-importer.region-split-size if it is not 96 MiB.")
    return f"The stores use {config.storage.engine}."


def _stores(subject: _Subject) -> str:
    # A TiFlash store matters only to tables with a replica there, and is tried when one is written.
    servers = [import_server(store) for store in subject.stores if not is_tiflash(store)]
    if not servers:
        raise TargetError("No TiKV store is up.", fix="Start the cluster's stores.")
    for server in servers:
        Patience(ADVISORY_PATIENCE_S).retry(partial(subject.cluster.stores.ping, server))
    return f"Every TiKV store answers ({len(servers)})."


def _ticdc(subject: _Subject) -> str:
    if names := health.changefeeds(subject.cluster.pd):
        problem = f"TiCDC would not replicate the imported rows, and has changefeeds: {first_few(names)}."
        raise TargetError(problem, fix=f"Remove them. Or: {USE_LOGICAL}")
    return "There is no TiCDC changefeed."


def _log_backup(subject: _Subject) -> str:
    if names := health.log_backups(subject.cluster.pd):
        problem = f"Log backup would miss the imported rows, and has tasks: {first_few(names)}."
        raise TargetError(problem, fix=f"Stop them, and take a full backup afterwards. Or: {USE_LOGICAL}")
    return "There is no log backup."


def _local_space(subject: _Subject) -> str:
    scratch = subject.scratch.absolute()
    try:
        free = shutil.disk_usage(next(path for path in (scratch, *scratch.parents) if path.exists())).free
    except OSError as error:
        raise ScratchError.from_os_error(error, scratch) from None
    finding = f"Sorting needs about {show_size(subject.scratch_bytes)}, and {show_size(free)} is free."
    if free < subject.scratch_bytes:
        raise ScratchError(
            finding, at=str(scratch), fix="Point tikv-importer.sorted-kv-dir at a larger disk."
        )
    return finding


def _cluster_space(subject: _Subject) -> str:
    needed = subject.pair_bytes * health.replica_count(subject.cluster.pd)
    free = sum(status.available for status in subject.tikv_statuses.values())
    finding = (
        f"All replicas take about {show_size(needed)} uncompressed, and TiKV has {show_size(free)} free."
    )
    if free < needed:
        raise TargetError(finding, fix="Add stores or disk space. The job stops if a store fills up.")
    return finding


def _empty_regions(subject: _Subject) -> str:
    counts = health.empty_regions_by_store(subject.cluster.pd)
    most = max((counts[store.id] for store in subject.stores if not is_tiflash(store)), default=0)
    finding = f"The store with the most empty regions has {most}."
    if most > max(MOST_EMPTY_REGIONS, len(subject.tables)):
        raise TargetError(finding, fix="Let PD merge them first, or the data may be spread unevenly.")
    return finding


def _balance(subject: _Subject) -> str:
    counts = [status.region_count for status in subject.tikv_statuses.values()] or [0]
    finding = f"Stores hold from {min(counts)} to {max(counts)} regions."
    if max(counts) > max(BALANCE_FROM_REGIONS, len(subject.tables)) and min(counts) < LEAST_BALANCE * max(
        counts
    ):
        raise TargetError(
            finding, fix="Let PD balance them first, or the emptier stores will slow the import."
        )
    return finding


class _Check(NamedTuple):
    run: Callable[[_Subject], str]
    fatal: bool


CHECKS = {
    "versions": _Check(_versions, fatal=True),
    "keyspace": _Check(_keyspace, fatal=True),
    "same-cluster": _Check(_same_cluster, fatal=True),
    "privileges": _Check(_privileges, fatal=True),
    "collations": _Check(_collations, fatal=True),
    "row-format": _Check(_row_format, fatal=False),
    "storage-engine": _Check(_storage_engine, fatal=True),
    "stores": _Check(_stores, fatal=True),
    "ticdc": _Check(_ticdc, fatal=True),
    "log-backup": _Check(_log_backup, fatal=True),
    "local-space": _Check(_local_space, fatal=True),
    "cluster-space": _Check(_cluster_space, fatal=False),
    "empty-regions": _Check(_empty_regions, fatal=False),
    "balance": _Check(_balance, fatal=False),
}


def run_prechecks(
    settings: Settings,
    session: Session,
    cluster: Cluster,
    tables: Sequence[TableName],
    estimated_pair_bytes: int,
    estimated_scratch_bytes: int,
    scratch: Path,
) -> list[Finding]:
    """One finding per check that is not skipped. Raises if the target is no TiDB at all."""
    skipped = skipped_checks(settings)
    require_tidb(session)
    subject = _Subject(
        settings, session, cluster, tables, estimated_pair_bytes, estimated_scratch_bytes, scratch
    )
    return [_run(name, check, subject) for name, check in CHECKS.items() if name not in skipped]


def _run(name: str, check: _Check, subject: _Subject) -> Finding:
    try:
        return passed(name, check.run(subject))
    except ImporterError as error:
        return failed(name, error, fatal=check.fatal and not isinstance(error, _InconclusiveError))

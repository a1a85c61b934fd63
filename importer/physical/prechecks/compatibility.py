"""Whether this cluster, its user and what else runs on it allow a physical import."""

import re
from collections.abc import Iterator
from contextlib import suppress

from importer.errors import TargetError, UnsupportedError
from importer.phrases import first_few
from importer.physical.cluster import health
from importer.physical.cluster.network import strip_scheme
from importer.physical.cluster.pd import Pd
from importer.physical.cluster.stores import import_server
from importer.physical.prechecks import grants
from importer.physical.prechecks.subject import InconclusiveError, Subject
from importer.target.collation import obeys_collations
from importer.target.connection import DENIED
from importer.target.create_table import has_separate_row_ids
from importer.target.session import Session, SqlError
from importer.target.table import TableName

OLDEST_VERSION = (7, 5)
USE_LOGICAL = "Use logical mode: tikv-importer.backend = 'tidb'."


def require_tidb(session: Session) -> None:
    """Call it before `open_cluster`, so that MySQL is refused as what it is."""
    if not session.server.is_tidb:
        problem = f"Physical mode needs TiDB, but the target is {session.server}."
        raise UnsupportedError(problem, fix=USE_LOGICAL)


def check_versions(subject: Subject) -> str:
    versions = {"TiDB": ".".join(map(str, subject.session.server.version))}
    versions |= {import_server(store).role: store.version for store in subject.stores}
    _refuse_old(versions)
    try:
        versions["PD"] = health.pd_version(subject.cluster.pd)
    except TargetError as error:
        raise InconclusiveError(f"PD's version is unknown. {error.headline}") from None
    _refuse_old(versions)
    return f"TiDB is {versions['TiDB']}, and PD is {versions['PD']}."


def _refuse_old(versions: dict[str, str]) -> None:
    for server, version in versions.items():
        match = re.match(r"v?(\d+)\.(\d+)", version)
        if match and (int(match[1]), int(match[2])) < OLDEST_VERSION:
            problem = f"Physical mode needs version 7.5 or later, but {server} is {version}."
            raise UnsupportedError(problem, fix=f"Upgrade the cluster. Or: {USE_LOGICAL}")


def check_keyspace(subject: Subject) -> str:
    subject.cluster.status_port.settings()
    return "TiDB keeps its data in TiKV, in no keyspace."


def check_same_cluster(subject: Subject) -> str:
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
            raise InconclusiveError(
                f"The PD that the status port names is unknown. {error.headline}"
            ) from None
        if not is_same:
            server = cluster.status_port.server
            raise TargetError("It belongs to another cluster.", at=str(server), fix=server.fix)
    return f"TiDB and PD both belong to cluster {cluster.cluster_id}."


def check_privileges(subject: Subject) -> str:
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
        raise InconclusiveError(f"The user's grants cannot be read. {error.problem}") from None
    needed = ["SELECT", "ALTER", *(["INSERT"] if post.analyze == "required" else [])]
    if lacking := grants.lacking(lines, needed, subject.tables):
        fix = "Grant them: SELECT verifies a table, ALTER moves its next id, and INSERT analyzes it."
        raise TargetError(f"The user lacks {first_few(lacking)}.", fix=fix)
    if lacking := grants.lacking(lines, ["INSERT"], list(_with_separate_row_ids(subject))):
        fix = "Grant it: with AUTO_ID_CACHE=1 and no clustered key, only an INSERT moves the next row id."
        raise TargetError(f"The user lacks {first_few(lacking)}.", fix=fix)
    return "The user has the privileges that the import needs."


def _with_separate_row_ids(subject: Subject) -> Iterator[TableName]:
    if suspects := {name: sql for name, sql in subject.tables.items() if "AUTO_ID_CACHE" in sql.upper()}:
        # INT_ONLY clusters only some keys, and a doubt is no reason to refuse a job.
        clusters_by_default = subject.session.query("SELECT @@tidb_enable_clustered_index") != [("OFF",)]
        for name, sql in suspects.items():
            with suppress(ValueError):  # Only the server can judge a definition that we cannot read.
                if has_separate_row_ids(sql, name, clusters_by_default=clusters_by_default):
                    yield name


def check_collations(subject: Subject) -> str:
    if not obeys_collations(subject.session):
        raise UnsupportedError(
            "Physical mode needs new collations, which this cluster has off.", fix=USE_LOGICAL
        )
    return "New collations are on."


def check_row_format(subject: Subject) -> str:
    version = str(subject.session.query("SELECT @@global.tidb_row_format_version")[0][0])
    if version != "2":
        problem = (
            f"TiDB writes rows in format {version}. Imported rows have format 2, which it reads as well."
        )
        raise TargetError(problem, fix="SET GLOBAL tidb_row_format_version = 2.")
    return "Rows have format 2."


def check_storage_engine(subject: Subject) -> str:
    config = subject.cluster.stores.read_config()
    engines = {config.storage.engine} if config else set()
    with suppress(SqlError):  # It needs CONFIG, but passes a firewall and covers every store.
        rows = subject.session.query("SHOW CONFIG WHERE type='tikv' AND name='storage.engine'")
        engines.update(str(row[-1]) for row in rows)
    if engines & {"raft-kv2", "partitioned-raft-kv"}:
        raise UnsupportedError("Physical mode does not support partitioned-raft-kv.", fix=USE_LOGICAL)
    if config is None:
        problem = "The stores' status ports do not answer, so their configuration is taken as the default."
        raise InconclusiveError(problem, fix="Set tikv-importer.region-split-size if it is not 96 MiB.")
    return f"The stores use {config.storage.engine}."


def check_ticdc(subject: Subject) -> str:
    if names := health.changefeeds(subject.cluster.pd):
        problem = f"TiCDC would not replicate the imported rows, and has changefeeds: {first_few(names)}."
        raise TargetError(problem, fix=f"Remove them. Or: {USE_LOGICAL}")
    return "There is no TiCDC changefeed."


def check_log_backup(subject: Subject) -> str:
    if names := health.log_backups(subject.cluster.pd):
        problem = f"Log backup would miss the imported rows, and has tasks: {first_few(names)}."
        raise TargetError(problem, fix=f"Stop them, and take a full backup afterwards. Or: {USE_LOGICAL}")
    return "There is no log backup."

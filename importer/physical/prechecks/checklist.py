"""The checks by name, in the order in which they run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from importer.config import Settings
from importer.errors import ImporterError
from importer.physical.cluster.client import Cluster
from importer.physical.prechecks import capacity, compatibility
from importer.physical.prechecks.subject import InconclusiveError, Subject
from importer.target.findings import Finding, failed, passed, skipped_checks
from importer.target.session import Session
from importer.target.table import TableName


class _Check(NamedTuple):
    run: Callable[[Subject], str]
    fatal: bool


CHECKS = {
    "versions": _Check(compatibility.check_versions, fatal=True),
    "keyspace": _Check(compatibility.check_keyspace, fatal=True),
    "same-cluster": _Check(compatibility.check_same_cluster, fatal=True),
    "privileges": _Check(compatibility.check_privileges, fatal=True),
    "collations": _Check(compatibility.check_collations, fatal=True),
    "row-format": _Check(compatibility.check_row_format, fatal=False),
    "storage-engine": _Check(compatibility.check_storage_engine, fatal=True),
    "stores": _Check(capacity.check_stores, fatal=True),
    "ticdc": _Check(compatibility.check_ticdc, fatal=True),
    "log-backup": _Check(compatibility.check_log_backup, fatal=True),
    "local-space": _Check(capacity.check_local_space, fatal=True),
    "cluster-space": _Check(capacity.check_cluster_space, fatal=False),
    "empty-regions": _Check(capacity.check_empty_regions, fatal=False),
    "balance": _Check(capacity.check_balance, fatal=False),
}


def run_prechecks(
    settings: Settings,
    session: Session,
    cluster: Cluster,
    tables: Mapping[TableName, str],
    estimated_pair_bytes: int,
    estimated_scratch_bytes: int,
    scratch: Path,
) -> list[Finding]:
    """One finding per check that is not skipped. Raises if the target is no TiDB at all."""
    skipped = skipped_checks(settings)
    compatibility.require_tidb(session)
    subject = Subject(
        settings, session, cluster, tables, estimated_pair_bytes, estimated_scratch_bytes, scratch
    )
    return [_run(name, check, subject) for name, check in CHECKS.items() if name not in skipped]


def _run(name: str, check: _Check, subject: Subject) -> Finding:
    try:
        return passed(name, check.run(subject))
    except ImporterError as error:
        return failed(name, error, fatal=check.fatal and not isinstance(error, InconclusiveError))

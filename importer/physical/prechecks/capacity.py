"""Whether the stores and the scratch disk are ready to take the data."""

import shutil
from functools import partial

from importer.errors import ScratchError, TargetError
from importer.phrases import show_size
from importer.physical.cluster import health
from importer.physical.cluster.patience import Patience
from importer.physical.cluster.pd import ADVISORY_PATIENCE_S
from importer.physical.cluster.stores import import_server, is_tiflash
from importer.physical.prechecks.subject import Subject

MOST_EMPTY_REGIONS = 500
BALANCE_FROM_REGIONS = 1000
LEAST_BALANCE = 0.75


def check_stores(subject: Subject) -> str:
    # A TiFlash store matters only to tables with a replica there, and is tried when one is written.
    servers = [import_server(store) for store in subject.stores if not is_tiflash(store)]
    if not servers:
        raise TargetError("No TiKV store is up.", fix="Start the cluster's stores.")
    for server in servers:
        Patience(ADVISORY_PATIENCE_S).retry(partial(subject.cluster.stores.ping, server))
    return f"Every TiKV store answers ({len(servers)})."


def check_local_space(subject: Subject) -> str:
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


def check_cluster_space(subject: Subject) -> str:
    needed = subject.pair_bytes * health.replica_count(subject.cluster.pd)
    free = sum(status.available for status in subject.tikv_statuses.values())
    finding = (
        f"All replicas take about {show_size(needed)} uncompressed, and TiKV has {show_size(free)} free."
    )
    if free < needed:
        raise TargetError(finding, fix="Add stores or disk space. The job stops if a store fills up.")
    return finding


def check_empty_regions(subject: Subject) -> str:
    counts = health.empty_regions_by_store(subject.cluster.pd)
    most = max((counts[store.id] for store in subject.stores if not is_tiflash(store)), default=0)
    finding = f"The store with the most empty regions has {most}."
    if most > max(MOST_EMPTY_REGIONS, len(subject.tables)):
        raise TargetError(finding, fix="Let PD merge them first, or the data may be spread unevenly.")
    return finding


def check_balance(subject: Subject) -> str:
    counts = [status.region_count for status in subject.tikv_statuses.values()] or [0]
    least, most = min(counts), max(counts)
    finding = f"Stores hold from {least} to {most} regions."
    if most > max(BALANCE_FROM_REGIONS, len(subject.tables)) and least < LEAST_BALANCE * most:
        fix = "Let PD balance them first, or the emptier stores will slow the import."
        raise TargetError(finding, fix=fix)
    return finding

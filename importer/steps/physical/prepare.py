"""Makes sure that a cluster and a table can take a physical import."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from importer.errors import TargetError
from importer.physical.cluster.client import open_cluster
from importer.physical.codec.encoder import find_obstacle
from importer.physical.codec.table_info import TableInfo
from importer.physical.prechecks import require_tidb, run_prechecks
from importer.record import Record
from importer.steps.records import Part, PhysicalPlan, TablePlan
from importer.steps.step import Context, Phase, Step
from importer.target.contents import has_rows
from importer.target.session import Session
from importer.target.table import TableName

PAIR_BYTES_PER_SOURCE_BYTE = 2
USUAL_COMPRESSION = 3


def check_cluster(
    context: Context, session: Session, tables: Mapping[TableName, Sequence[Part]], absent: set[TableName]
) -> list[Step[Any]]:
    """Returns the steps that make the cluster ready."""
    settings = context.settings
    require_tidb(session)
    for name, parts in tables.items():
        if parts and name not in absent and not settings.tikv_importer.parallel_import:
            _require_empty(session, name)
    files = [part for parts in tables.values() for part in parts]
    source_bytes = sum(part.size * (USUAL_COMPRESSION if part.file.compression else 1) for part in files)
    pair_bytes = source_bytes * PAIR_BYTES_PER_SOURCE_BYTE
    cluster = open_cluster(settings)
    findings = run_prechecks(
        settings, session, cluster, list(tables), pair_bytes, pair_bytes, context.scratch
    )
    for finding in findings:
        if not finding.fatal:
            context.log(
                "info" if finding.passed else "warning",
                f"Check {finding.name}: {finding.finding} {finding.remedy}".strip(),
            )
    if fatal := [finding for finding in findings if finding.fatal]:
        raise TargetError(
            " ".join(f"Check {finding.name} failed: {finding.finding}" for finding in fatal),
            fix=" ".join(finding.remedy for finding in fatal),
        )
    return [EnterImportMode()] if settings.cron.switch_mode and not settings.lightning.check_only else []


class EnterImportMode(Step[Record]):
    phase: ClassVar[Phase] = Phase.SCHEMA

    @property
    def rank(self) -> int:
        return super().rank - 1

    def run(self, context: Context) -> Record:
        cluster = open_cluster(context.settings)
        context.hold_import_mode(cluster.cluster_id)
        cluster.switch_mode(importing=True)
        return Record()


def plan_physical(context: Context, session: Session, plan: TablePlan, engines: int) -> TablePlan:
    """The table's plan for physical mode or, where that could go wrong, for logical mode."""
    name, cluster = plan.table.name, open_cluster(context.settings)
    table_info = cluster.table_info(plan.server_id).decode()
    info = TableInfo.model_validate_json(table_info)
    obstacle = find_obstacle(info)
    if not plan.parts or context.settings.tikv_importer.parallel_import:
        obstacle = "it holds rows already" if has_rows(session, name) else obstacle
    else:
        _require_empty(session, name)
    if obstacle:
        if plan.parts:
            context.log("warning", f"{name} is imported in logical mode, because {obstacle}.")
        return plan.model_copy(update={"mode": "logical"})
    region_bytes, region_keys = cluster.region_limits()
    physical = PhysicalPlan(
        table_info=table_info,
        # Taken now that the table is known to be empty: an older one could lie below a row's deletion.
        commit_ts=tuple(cluster.timestamp() for _ in range(engines + 1)),
        region_bytes=region_bytes,
        region_keys=region_keys,
    )
    return plan.model_copy(update={"table": info.describe(name), "physical": physical})


def _require_empty(session: Session, name: TableName) -> None:
    if has_rows(session, name):
        raise TargetError(
            "The table is not empty, and physical mode would overwrite its rows and corrupt its indexes.",
            at=str(name),
            fix="Empty it, or set tikv-importer.parallel-import = true to have such tables loaded by SQL.",
        )

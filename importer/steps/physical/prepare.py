"""Makes sure that a cluster and a table can take a physical import."""

from collections.abc import Mapping
from typing import Any, ClassVar

from importer.config import Settings
from importer.errors import TargetError
from importer.physical.codec.obstacles import find_obstacle, find_server_obstacle
from importer.physical.prechecks.checklist import run_prechecks
from importer.record import Record
from importer.steps.physical.definition import awaits_restoring, reduce_table
from importer.steps.physical.quota import choose_engine_bytes
from importer.steps.physical.work import cluster_of, read_table_info
from importer.steps.results import Estimate, PhysicalPlan, TablePlan
from importer.steps.scan import share_engines
from importer.steps.step import Context, Phase, Step
from importer.target.findings import Finding
from importer.target.session import Session
from importer.target.table import TableName

TABLES_IN_SCRATCH = 3  # A job finishes tables before it begins others, so only a few are there at once.


def check_cluster(
    context: Context,
    session: Session,
    tables: Mapping[TableName, str],
    estimates: Mapping[TableName, Estimate],
) -> list[Finding]:
    settings = context.settings
    sizes = sorted(each.record_bytes + each.entry_bytes for each in estimates.values())
    peaks = sorted(_peak_scratch_bytes(settings, each) for each in estimates.values())
    scratch_bytes = min(sum(peaks[-TABLES_IN_SCRATCH:]), settings.tikv_importer.disk_quota or 2**63)
    return run_prechecks(
        settings, session, cluster_of(context), tables, sum(sizes), scratch_bytes, context.scratch
    )


def _peak_scratch_bytes(settings: Settings, estimate: Estimate) -> int:
    engines = -(-estimate.source_bytes // settings.mydumper.batch_size)
    if engines > 1:
        return estimate.record_bytes // engines + estimate.lasting_bytes
    return estimate.whole_bytes


def not_empty(name: TableName) -> TargetError:
    return TargetError(
        "The table is not empty, and physical mode would overwrite its rows and corrupt its indexes.",
        at=str(name),
        fix="Empty it, or set tikv-importer.parallel-import = true to have such tables loaded by SQL.",
    )


def cluster_steps(settings: Settings) -> list[Step[Any]]:
    return [EnterImportMode(), LeaveCluster()] if settings.cron.switch_mode else [LeaveCluster()]


class EnterImportMode(Step[Record]):
    phase: ClassVar[Phase] = Phase.SCHEMA

    @property
    def rank(self) -> int:
        return super().rank - 1

    def run(self, context: Context) -> Record:
        cluster = cluster_of(context)
        context.hold_import_mode(cluster.cluster_id)
        cluster.switch_mode(importing=True)
        return Record()


class LeaveCluster(Step[Record]):
    """If the job stops short of this, its runner does the same."""

    phase: ClassVar[Phase] = Phase.FINISH

    def run(self, context: Context) -> Record:
        cluster_of(context).release_job(context.job_key)
        return Record()


def plan_physical(context: Context, session: Session, plan: TablePlan, estimate: Estimate) -> TablePlan:
    """The table's plan for physical mode or, where that could go wrong, for logical mode."""
    name, settings, cluster = plan.table.name, context.settings, cluster_of(context)
    table_info = cluster.table_info(plan.server_id).decode()
    info = read_table_info(table_info)
    obstacle = find_obstacle(info) or find_server_obstacle(session, name.database, info)
    if plan.had_rows:
        if plan.parts and not settings.tikv_importer.parallel_import:
            raise not_empty(name)
        obstacle = "it holds rows already"
    if plan.parts and not obstacle and reduce_table(context, session, name, info):
        table_info = cluster.table_info(plan.server_id).decode()
    if not plan.is_new or settings.tikv_importer.add_index_by_sql or info.ttl_info:
        plan = plan.model_copy(update={"is_reduced": awaits_restoring(session, name)})
    if obstacle:
        if plan.parts:
            context.log("warning", f"{name} is imported in logical mode, because {obstacle}.")
        return plan.model_copy(update={"mode": "logical"})
    region_bytes, region_keys = cluster.region_limits()
    engine_bytes = choose_engine_bytes(settings, estimate)
    engines = max(map(sum, share_engines(plan, engine_bytes)), default=1)
    physical = PhysicalPlan(
        table_info=table_info,
        # Taken now that the table is known to be empty: an older one could lie below a row's deletion.
        commit_ts=tuple(cluster.timestamps(engines + 1)),
        region_bytes=region_bytes,
        region_keys=region_keys,
        engine_bytes=engine_bytes,
        waits_its_turn=bool(settings.tikv_importer.disk_quota),
    )
    return plan.model_copy(update={"table": read_table_info(table_info).describe(name), "physical": physical})

"""Learns what a table is like, chooses its mode and lays out its steps."""

from typing import Any, ClassVar

from importer.config import Settings
from importer.errors import TargetError
from importer.logical.markers import Markers, create_markers
from importer.steps.results import Estimate, Mode, Part, TablePlan
from importer.steps.scan import table_steps
from importer.steps.small_table import ImportSmallTable, is_small
from importer.steps.step import Context, Phase, Step, TableStep
from importer.steps.unfinished import find_stopped, find_unfinished, may_settle_by_keys, would_double
from importer.target.contents import greatest_id, has_rows, server_id
from importer.target.create_table import read_create_table
from importer.target.describe import show_table
from importer.target.pool import borrow
from importer.target.table import Table, TableName
from importer.values.ids import id_column


def requested_mode(settings: Settings) -> Mode:
    if settings.lightning.check_only:
        return "check"
    return "physical" if settings.tikv_importer.backend == "local" else "logical"


class PrepareTable(TableStep[TablePlan]):
    phase: ClassVar[Phase] = Phase.PREPARE
    result_type = TablePlan

    name: TableName
    parts: tuple[Part, ...]
    is_new: bool
    estimate: Estimate
    as_defined: Table | None = None  # For a check of a table that does not exist yet.

    def run(self, context: Context) -> TablePlan:
        settings = context.settings
        with borrow(settings, context.job_key, context.created_at.replace(microsecond=0)) as session:
            sql = "" if self.as_defined else show_table(session, self.name)
            if sql is None:
                raise TargetError(
                    "The table was dropped during the import.", at=str(self.name), fix="Start again."
                )
            table = self.as_defined or read_create_table(sql, self.name, is_tidb=session.server.is_tidb)
            had_rows = not self.as_defined and has_rows(session, self.name)
            find = find_stopped if settings.lightning.check_only else find_unfinished  # It takes no locks.
            unfinished = find(context, session, self.name) if had_rows and self.parts else None
            if unfinished and not may_settle_by_keys(context, table):
                raise would_double(self.name, unfinished)
            if had_rows and self.parts and settings.conflict.strategy in ("", "error"):
                context.log("warning", f"{self.name} holds rows already, and the import adds to them.")
            ids = id_column(table) if had_rows else None
            plan = TablePlan(
                table=table,
                mode=requested_mode(settings),
                parts=self.parts,
                sql_mode=session.sql_mode,
                time_zone=session.time_zone,
                is_new=self.is_new,
                had_rows=had_rows,
                unfinished_job=unfinished,
                has_foreign_keys="FOREIGN KEY" in sql,
                server_id=0 if self.as_defined else server_id(session, self.name),
                greatest_id=greatest_id(session, table, ids.position, ids.counter_bits) if ids else 0,
            )
            if plan.mode == "check" or settings.conflict.is_resolved or settings.lightning.max_error:
                from importer.steps.conflicts.planning import plan_conflicts

                plan = plan_conflicts(context, session, plan)
            if plan.mode == "physical":
                from importer.steps.physical.prepare import plan_physical

                plan = plan_physical(context, session, plan, self.estimate)
            if plan.mode == "logical" and plan.parts:
                database = create_markers(session, context.job_key, self.name.database)
                Markers(context.job_key, database).name_table(session, self.table, self.name, plan.server_id)
                plan = plan.model_copy(update={"marker_database": database})
        return plan.model_copy(update={"is_small": is_small(plan)})

    def following(self, result: TablePlan) -> list[Step[Any]]:
        return first_steps(result, self.table)


def first_steps(plan: TablePlan, table: int) -> list[Step[Any]]:
    if plan.is_small:
        return [ImportSmallTable(table=table)]
    if plan.physical and plan.physical.waits_its_turn:
        from importer.steps.physical.pacing import StartNextTable

        return [StartNextTable()]
    return table_steps(plan, table)

"""Learns what a table is like, chooses its mode and lays out its steps."""

from typing import ClassVar

from importer.config import Settings
from importer.errors import TargetError
from importer.logical.markers import create_markers
from importer.steps.modes import recipe_for
from importer.steps.records import Mode, Part, TablePlan
from importer.steps.scan import scan_steps
from importer.steps.step import Context, Phase, TableStep
from importer.target.contents import greatest_id, server_id
from importer.target.describe import describe_table
from importer.target.session import connect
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
    as_defined: Table | None = None  # For a check of a table that does not exist yet.

    def run(self, context: Context) -> TablePlan:
        settings = context.settings
        with connect(settings) as session:
            table = self.as_defined or describe_table(session, self.name)
            if table is None:
                raise TargetError(
                    "The table was dropped during the import.", at=str(self.name), fix="Start again."
                )
            column = None if self.as_defined else id_column(table)
            plan = TablePlan(
                table=table,
                mode=requested_mode(settings),
                parts=self.parts,
                sql_mode=session.sql_mode,
                time_zone=session.time_zone,
                is_new=self.is_new,
                server_id=0 if self.as_defined else server_id(session, self.name),
                greatest_id=greatest_id(session, table, column.position, column.counter_bits)
                if column
                else 0,
            )
            scans = scan_steps(self.table, [part.size for part in self.parts], settings.mydumper.batch_size)
            if plan.mode == "physical":
                from importer.steps.physical.prepare import plan_physical

                engines = scans[-1].first_engine + scans[-1].engines if scans else 1
                plan = plan_physical(context, session, plan, engines)
            if plan.mode == "logical" and plan.parts:
                database = create_markers(session, context.job_key, self.name.database)
                plan = plan.model_copy(update={"marker_database": database})
        context.add(*scans, *recipe_for(plan.mode).closing_steps(plan, self.table))
        return plan

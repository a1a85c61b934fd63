"""The steps of a job as a whole: plan, create the schema, finish.

    plan -> [import mode] -> schema -> for each table: prepare -> scan -> its mode's steps -> finish

The plan writes nothing to the target, so whatever it refuses leaves no trace there.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from importer.errors import TargetError
from importer.logical.markers import Markers, find_markers
from importer.logical.orphans import find_orphans
from importer.record import Record
from importer.sources.storage import open_storage
from importer.steps.plan.column_order import column_names, ordered_parts
from importer.steps.plan.inventory import Inventory, take_inventory
from importer.steps.plan.prechecks import Candidate, Prechecks
from importer.steps.prepare import PrepareTable, requested_mode
from importer.steps.results import Estimate, JobPlan, TablePlan
from importer.steps.step import Context, Phase, Step
from importer.target.create_table import read_create_table
from importer.target.databases import database_collation
from importer.target.definition import Definition
from importer.target.describe import show_table
from importer.target.schema import COLUMNS_DIFFER, create_schema, create_views
from importer.target.session import Session, connect
from importer.target.table import Table, TableName


class PlanJob(Step[JobPlan]):
    phase: ClassVar[Phase] = Phase.PLAN
    result_type = JobPlan

    def run(self, context: Context) -> JobPlan:
        connect(context.settings).close()  # Before a large dump is read in vain.
        inventory = take_inventory(context)
        context.add(*self.lay_out(context, inventory))
        return JobPlan(tables=tuple(inventory.parts), files=inventory.files)

    def lay_out(self, context: Context, inventory: Inventory) -> list[Step[Any]]:
        """Run the prechecks and declare the tables. Returns the steps to add."""
        mode = requested_mode(context.settings)
        steps: list[Step[Any]] = []
        with connect(context.settings) as session:
            shown = {name: show_table(session, name) for name in inventory.parts}
            absent = {name for name, sql in shown.items() if sql is None}
            _define_missing(context, inventory, absent)
            defined = {each.name: each.sql for each in reversed(inventory.definitions)}
            candidates = [Candidate(name, sql or defined[name], bool(sql)) for name, sql in shown.items()]
            _heed_column_orders(inventory, candidates)
            estimates = Prechecks(context, session, inventory, mode).run(candidates)
            as_defined = _read_definitions(session, inventory, absent) if mode == "check" else {}
        if mode == "physical":
            from importer.steps.physical.prepare import cluster_steps

            steps += cluster_steps(context.settings)
        if mode != "check":
            views = tuple(each for each in inventory.definitions if each.kind == "view")
            steps += [CreateSchema(definitions=tuple(inventory.definitions)), FinishJob(views=views)]
        for number, (name, parts) in enumerate(inventory.parts.items()):
            steps.append(
                PrepareTable(
                    table=number,
                    name=name,
                    parts=tuple(parts),
                    is_new=name in absent,
                    estimate=estimates.get(name, Estimate()),
                    as_defined=as_defined.get(name),
                )
            )
        context.add_tables(
            [(name, sum(part.size for part in parts)) for name, parts in inventory.parts.items()]
        )
        return steps


def _heed_column_orders(inventory: Inventory, candidates: list[Candidate]) -> None:
    for name, sql, _ in candidates:
        if set(inventory.own_definitions(name)) - {"", sql}:
            inventory.parts[name] = ordered_parts(inventory, name, column_names(sql, name))


def _define_missing(context: Context, inventory: Inventory, absent: set[TableName]) -> None:
    """Propose a definition for each table that neither exists nor has one, and use it if asked to."""
    defined = {definition.name for definition in inventory.definitions}
    source, refusals = context.settings.mydumper, []
    for name in sorted(absent - defined):
        files = [part.file for part in inventory.parts[name]]
        if any(file.format == "sql" for file in files):
            hint = "If that file is a whole dump, give it a name such as dump.sql."
            refusals.append(f"{name} (for {files[0].path}). {hint}")
            continue
        from importer.proposal.table import propose_table

        storage = open_storage(source.data_source_dir, source.confine_to)
        sql = propose_table(context.settings, storage, name, files, context.check)
        if source.create_missing_tables:
            inventory.definitions.append(Definition(name, "table", sql, "the proposed definition"))
            context.log("info", f"{name} is defined from the look of its data: {sql}")
        else:
            refusals.append(f"{name} (for {files[0].path}), for which the data suggests:\n{sql}\n")
    if refusals:
        raise TargetError(
            f"There is no table and no schema file for {' Nor for '.join(refusals)}",
            fix="Create it, or add a file named database.table-schema.sql. To use a suggested definition, "
            "set mydumper.create-missing-tables = true.",
        )


def _read_definitions(
    session: Session, inventory: Inventory, absent: set[TableName]
) -> dict[TableName, Table]:
    """The tables as they would be if they were created."""
    by_name = {definition.name: definition for definition in reversed(inventory.definitions)}
    databases = {name.database for name in absent}
    collations = {each: database_collation(session, each, by_name.get(each)) for each in databases}
    return {
        name: read_create_table(
            by_name[name].sql, name, collations[name.database], is_tidb=session.server.is_tidb
        )
        for name in absent
    }


class CreateSchema(Step[Record]):
    phase: ClassVar[Phase] = Phase.SCHEMA

    definitions: tuple[Definition, ...]

    def run(self, context: Context) -> Record:
        for remark in create_schema(context.settings, self.definitions, context.check):
            context.log("warning" if COLUMNS_DIFFER in remark else "info", remark)
        return Record()


class FinishJob(Step[Record]):
    phase: ClassVar[Phase] = Phase.FINISH

    views: tuple[Definition, ...]

    def run(self, context: Context) -> Record:
        for remark in create_views(context.settings, self.views):
            context.log("info", remark)
        plans = context.results(TablePlan)
        with connect(context.settings) as session:
            # Tables load in any order, with foreign keys unchecked.
            for plan in (plan for plan in plans if plan.parts and plan.has_foreign_keys):
                for finding in find_orphans(session, plan.table.name, context.check):
                    context.log("warning", finding)
            for remark in _retire_markers(session, context.job_key, plans):
                context.log("warning", remark)
        return Record()


def _retire_markers(session: Session, job_key: str, plans: Sequence[TablePlan]) -> list[str]:
    """A finished job's own. Others learn which tables it found empty. Returns remarks on what stays."""
    refilled = {plan.table.name: plan.server_id for plan in plans if plan.parts and not plan.had_rows}
    for markers in find_markers(session, {name.database for name in refilled}, but=job_key):
        markers.supersede(session, refilled)
    databases = {plan.marker_database for plan in plans} - {""}
    return [remark for database in databases for remark in Markers(job_key, database).drop(session)]

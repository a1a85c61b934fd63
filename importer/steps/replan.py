"""Plans a job again around the tables that go on, which keep their numbers, steps and progress."""

from typing import Any, ClassVar

from importer.errors import SourceError
from importer.logical.markers import Markers
from importer.steps.job import PlanJob
from importer.steps.plan.column_order import ordered_parts
from importer.steps.plan.inventory import take_inventory
from importer.steps.prepare import first_steps
from importer.steps.results import JobPlan, TablePlan
from importer.steps.resume import read_plans
from importer.steps.step import Context, Phase, Step, TableStep
from importer.target.describe import show_create
from importer.target.session import connect
from importer.target.table import TableName


class ReplanJob(PlanJob):
    """The runner replaces the steps of the tables in `afresh` and `repeats` with those that this adds."""

    names: tuple[TableName, ...]
    afresh: frozenset[int]
    repeats: dict[int, TablePlan]

    def run(self, context: Context) -> JobPlan:
        plans, inventory = read_plans(context, len(self.names)), take_inventory(context)
        inventory.parts = {name: [] for name in self.names} | inventory.parts
        kept = {number: plan for number, plan in plans.items() if number not in self.afresh}
        repeats: list[Step[Any]] = []
        for number, plan in kept.items():
            parts = tuple(ordered_parts(inventory, self.names[number], plan.table.column_names))
            if [part.file for part in parts] != [part.file for part in plan.parts]:
                problem = "The source now has other files for it, and it may hold rows of this import."
                fix = 'Take the new files out of the source, choose "Redo this table", or TRUNCATE the table.'
                raise SourceError(problem, at=str(self.names[number]), fix=fix)
            if number in self.repeats:  # A dump's rows are in new pieces now.
                plan = self.repeats[number].model_copy(update={"parts": parts})
                repeats += [KeptPlan(table=number, plan=plan), *first_steps(plan, number)]
            inventory.parts[self.names[number]] = []  # So that no precheck takes its rows for strangers.
        present = {self.names[number] for number in kept}
        inventory.definitions = [each for each in inventory.definitions if each.name not in present]
        self._forget_markers(context, plans)
        context.add(*(step for step in self.lay_out(context, inventory) if step.table not in kept), *repeats)
        return JobPlan(tables=tuple(inventory.parts), files=inventory.files)

    def _forget_markers(self, context: Context, plans: dict[int, TablePlan]) -> None:
        with connect(context.settings) as session:
            for number in self.afresh & plans.keys():
                markers = Markers(context.job_key, plans[number].marker_database)
                if markers.database and show_create(session, markers.table):
                    session.execute(f"DELETE FROM {markers.table.sql} WHERE table_number = %s", number)


class KeptPlan(TableStep[TablePlan]):
    """The plan of a table whose files are read again. Whatever it writes twice changes nothing."""

    phase: ClassVar[Phase] = Phase.PREPARE
    result_type = TablePlan

    plan: TablePlan

    @property
    def known_result(self) -> TablePlan:
        """The table may hold rows, so at no moment may it look as if it had not begun."""
        return self.plan

    def run(self, context: Context) -> TablePlan:
        return self.plan

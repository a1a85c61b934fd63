"""What a table's plan must say about conflicts and bad rows."""

from importer.conflicts.keys import key_obstacle
from importer.conflicts.task_info import CONFLICTS, REJECTS
from importer.steps.conflicts.reporting import on_target
from importer.steps.results import TablePlan
from importer.steps.step import Context
from importer.target.session import Session


def plan_conflicts(context: Context, session: Session, plan: TablePlan) -> TablePlan:
    """For a check, or for an import that tolerates conflicts or bad rows."""
    table, mode, max_error = plan.table, plan.mode, context.settings.lightning.max_error
    resolves = context.settings.conflict.is_resolved
    sifting = None
    if plan.parts and (mode == "check" or (resolves and table.unique_keys)):
        obstacle = next(filter(None, (key_obstacle(table, key) for key in table.unique_keys)), None)
        if mode == "physical" and obstacle:
            context.log("warning", f"{table.name} is imported in logical mode, because {obstacle}.")
            mode = "logical"
        # A bad row displaces nothing, so where those are tolerated, every column has a say.
        sifting = "keys" if mode == "physical" and not max_error else "rows"
    needed = [name for name, is_used in ((REJECTS, max_error), (CONFLICTS, resolves)) if is_used]
    records_on_target = mode != "check" and on_target(
        context, plan, lambda info: list(map(info.prepare, needed))
    )
    return plan.model_copy(update={"mode": mode, "sifting": sifting, "records_on_target": records_on_target})

"""Takes an unfinished import's rows out of a table again."""

from importer.config import Settings
from importer.errors import TargetError
from importer.steps.results import TablePlan
from importer.target.contents import count_rows, server_id
from importer.target.describe import show_table
from importer.target.locks import TableLocks
from importer.target.session import connect

LOCK_S = 600  # Counting a large table takes a while.
DDL_WAIT_S = 20


def empty_table(settings: Settings, plan_json: str, holder: str, job_key: str) -> int:
    """Returns the number of rows that it had."""
    plan = TablePlan.model_validate_json(plan_json)
    name = plan.table.name
    if plan.had_rows:
        raise TargetError(
            "The table had rows before the job began, so it is not emptied.",
            at=str(name),
            fix="Delete the imported rows yourself, or cancel the job and import with "
            'conflict.strategy = "replace".',
        )
    with connect(settings) as session:
        if show_table(session, name) is None:
            return 0
        locks = TableLocks(session, job_key)
        locks.take([name], holder, LOCK_S)
        try:
            session.execute("SET lock_wait_timeout = %s", DDL_WAIT_S)
            rows = count_rows(session, name)
            if rows and server_id(session, name) != plan.server_id:
                problem = (
                    "It was truncated or made anew, so its rows are not the job's, and it is not emptied."
                )
                raise TargetError(
                    problem, at=str(name), fix="Cancel the job, or run TRUNCATE TABLE yourself."
                )
            session.execute(f"TRUNCATE TABLE {name.sql}")
        finally:
            locks.release([name.database])
    return rows

"""A step is ready once no step of a lower rank is unfinished in an overlapping scope.

The job overlaps everything, and a table overlaps its engines. A step that has become ready stays so.
The caller holds the job's lock.
"""

from collections.abc import Iterable
from typing import NamedTuple

from lightning_web.jobs.models.work import WHOLE
from lightning_web.jobs.scheduler import sql

NO_BARRIER = 2**31 - 1
_OPEN = "FROM jobs_checkpoint WHERE job_id = %s AND open_rank IS NOT NULL"


class Scope(NamedTuple):
    table_index: int = WHOLE
    engine_index: int = WHOLE

    def lineage(self) -> set["Scope"]:
        """This scope and those that contain it."""
        return {Scope(), Scope(self.table_index), self}

    def overlaps(self, other: "Scope") -> bool:
        return other in self.lineage() or self in other.lineage()

    @property
    def exactly(self) -> str:
        """The SQL condition for the steps of this very scope."""
        return f"AND table_index = {self.table_index:d} AND engine_index = {self.engine_index:d}"

    @property
    def within(self) -> str:
        """The SQL condition for the steps of this scope and of those inside it."""
        if self.table_index == WHOLE:
            return ""
        return f"AND table_index = {self.table_index:d}" if self.engine_index == WHOLE else self.exactly


def barrier(job_id: int, scope: Scope) -> int:
    """The lowest unfinished rank that overlaps a scope. Its steps are ready up to that rank."""
    outer = [_lowest(job_id, other.exactly) for other in scope.lineage() - {scope}]
    return min([_lowest(job_id, scope.within), *outer])


def barriers_among(steps: Iterable[tuple[Scope, int]]) -> dict[Scope, int]:
    """The barrier of each scope, counting only these steps, which are given with their ranks."""
    exactly: dict[Scope, int] = {}
    within: dict[Scope, int] = {}
    for scope, rank in steps:
        exactly[scope] = min(rank, exactly.get(scope, NO_BARRIER))
        for outer in scope.lineage():
            within[outer] = min(rank, within.get(outer, NO_BARRIER))
    return {
        scope: min(within[scope], *(exactly.get(outer, NO_BARRIER) for outer in scope.lineage()))
        for scope in exactly
    }


def release_after(job_id: int, scope: Scope, rank: int) -> None:
    """Release what a step that has just finished was holding back."""
    if _lowest(job_id, scope.exactly) <= rank:
        return  # The usual case: a sibling holds back all the same steps.
    outer_scopes = scope.lineage() - {scope}
    for outer in outer_scopes:
        _release(job_id, outer, barrier(job_id, outer))
    above = min((_lowest(job_id, outer.exactly) for outer in outer_scopes), default=NO_BARRIER)
    groups = sql.rows(
        f"SELECT table_index, engine_index, MIN(open_rank) {_OPEN} {scope.within} "
        "GROUP BY table_index, engine_index",
        job_id,
    )
    lowest = {Scope(table, engine): low for table, engine, low in groups}
    for inner, inner_barrier in barriers_among(lowest.items()).items():
        if lowest[inner] <= min(above, inner_barrier):
            _release(job_id, inner, lowest[inner])


def _lowest(job_id: int, condition: str) -> int:
    found = sql.rows(f"SELECT open_rank {_OPEN} {condition} ORDER BY open_rank LIMIT 1", job_id)
    return int(found[0][0]) if found else NO_BARRIER


def _release(job_id: int, scope: Scope, up_to_rank: int) -> None:
    # Written as "not another state", so that no planner walks the index of all the job's waiting steps.
    sql.change(
        f"UPDATE jobs_checkpoint SET state = 'ready' WHERE job_id = %s {scope.exactly} "
        "AND open_rank <= %s AND state NOT IN ('ready', 'running')",
        job_id,
        up_to_rank,
    )

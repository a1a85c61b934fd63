"""Decides who loses, and then starts the table's chunks."""

import re
from functools import partial
from typing import Any

import numpy as np

from importer.conflicts.existing import TIME_ZONE, ExistingRows
from importer.conflicts.grids import write_grid
from importer.conflicts.keys import LedgerKeys, key_columns
from importer.conflicts.settle import Claims, Verdicts, settle
from importer.errors import DuplicateKeyError, ScratchError, UnsupportedError
from importer.kernels.jit import WordGrid
from importer.logical.loader import commit_once
from importer.logical.markers import ChunkMarkers, Markers
from importer.record import Record
from importer.steps.conflicts.recording import existing_cells, recording_step
from importer.steps.conflicts.reporting import count_conflicts, most_recorded
from importer.steps.conflicts.results import Outcome, Settled, Sifted
from importer.steps.conflicts.search import SETTLE, START, LedgerStep, PlanSearch
from importer.steps.duplicates import explain_duplicate
from importer.steps.modes import recipe_for
from importer.steps.results import TablePlan
from importer.steps.step import Context, Step
from importer.steps.table_work import TableWork
from importer.target.collation import obeys_collations
from importer.target.describe import show_create
from importer.target.session import Session, connect
from importer.target.table import Table

EVICTIONS_PER_TRANSACTION = 2**12

_SERVERS_OWN_TESTS = re.compile(r"CHECK \((?!json_valid)|PARTITION BY|GENERATED ALWAYS|KEY .*\(\(")


def settling_steps(table: int) -> list[Step[Any]]:
    return [PlanSearch(table=table), SettleConflicts(table=table), StartChunks(table=table)]


class SettleConflicts(LedgerStep[Settled]):
    result_type = Settled

    stage: int = SETTLE

    def run(self, context: Context) -> Settled:
        work, strategy = TableWork(context, self.table), context.settings.conflict.strategy
        ranges = context.results(Claims, self.table)
        context.discard(work.folder / "keys")
        if _must_load_in_order(work, has_conflicts=any(claims.groups for claims in ranges)):
            return Settled(in_order=True)
        if work.plan.had_rows and work.plan.mode == "logical":
            _require_untouched(work)
        folder = work.folder / "verdicts" / context.token
        verdicts = settle(ranges, folder, context.check, replaces=strategy == "replace")
        if not verdicts.file.rows:
            return Settled()
        if not context.settings.conflict.is_resolved:
            raise _explain_first(work, verdicts)
        count_conflicts(work, verdicts.file.rows, lambda: _explain_first(work, verdicts))
        recorded = verdicts.open()[: most_recorded(context.settings)]
        named = np.unique(recorded[:, :2])
        outcome = Outcome(
            verdicts=verdicts,
            recorded=len(recorded),
            wanted=write_grid(folder / "wanted", 1, [named[named >= 0]]),
            displaced=int(np.searchsorted(verdicts.open()[:, 0], 0)),
        )
        return Settled(outcome=outcome)


def _require_untouched(work: TableWork) -> None:
    """If scratch is lost and the table is sifted again, the job's own rows would pass for earlier ones."""
    with work.connect() as session:
        if Markers(work.context.job_key, work.plan.marker_database).rows_loaded(session, work.number):
            raise ScratchError(
                "The record of its conflicts is gone, and it now holds both its own rows and imported ones.",
                at=str(work.plan.table.name),
                fix="Cancel the job and import the same files again, which gives the same table unless rows "
                "lack their keys or ids.",
            )


def _must_load_in_order(work: TableWork, *, has_conflicts: bool) -> bool:
    context, name, mode = work.context, work.plan.table.name, work.plan.mode
    obstacles = {each for chunk in context.results(Sifted, work.number) for each in chunk.obstacles}
    if mode == "logical" and has_conflicts:
        with work.borrow() as session:
            if context.settings.lightning.max_error and _may_refuse_rows(work, session):
                obstacles.add("the server may refuse a row that would otherwise win a conflict")
            if _has_text_key(work.plan.table) and not obeys_collations(session):
                obstacles.add("the cluster has new collations off")
    if not (reasons := ", and ".join(sorted(obstacles))):
        return False
    if mode == "physical":
        problem = f"Physical mode cannot settle this table's conflicts, because {reasons}."
        raise UnsupportedError(problem, at=str(name), fix="Import it in logical mode.")
    if mode == "check":
        context.log("warning", f"Some duplicates in {name} could not be looked for, because {reasons}.")
        return False
    context.log("warning", f"{name} is loaded in order on one connection, because {reasons}.")
    return True


def _has_text_key(table: Table) -> bool:
    return any(table.columns[at].type.is_text for key in table.unique_keys for at in key_columns(key))


def _may_refuse_rows(work: TableWork, session: Session) -> bool:
    name = work.plan.table.name
    triggers = (
        "SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = %s AND EVENT_OBJECT_TABLE = %s"
    )
    return bool(_SERVERS_OWN_TESTS.search(show_create(session, name) or "") or session.query(triggers, *name))


def _explain_first(work: TableWork, verdicts: Verdicts) -> DuplicateKeyError:
    first = verdicts.open()[:1]
    loser, winner, key = first[0].tolist()
    held = next(iter(existing_cells(work, first).values()), None)
    origins = sorted(origin for origin in (loser, winner) if origin >= 0)
    table = work.plan.table
    return explain_duplicate(work, table, table.unique_keys[key], origins, held)


class StartChunks(LedgerStep[Record]):
    stage: int = START

    def run(self, context: Context) -> Record:
        work = TableWork(context, self.table)
        [settled] = context.results(Settled, self.table)
        if settled.in_order:
            from importer.steps.logical.in_order import load_in_order

            context.add(*load_in_order(context, self.table, position=0, conflicts_before=0))
            return Record()
        if outcome := settled.outcome:
            if work.plan.mode == "logical" and len(work.plan.table.unique_keys) > 1:
                _evict(work, outcome)
            if outcome.displaced:
                verb = "would be" if work.plan.mode == "check" else "is" if outcome.displaced == 1 else "are"
                context.log(
                    "info", f"{work.plan.table.name}: {outcome.displaced:,} of its own rows {verb} replaced."
                )
            context.add(recording_step(work.plan, self.table))
        context.add(*engine_chunks(context, work.plan, self.table, 0))
        return Record()


def engine_chunks(context: Context, plan: TablePlan, table: int, engine: int) -> list[Step[Any]]:
    """The mode's own steps for the chunks of one data engine. Only physical mode has more than engine 0."""
    chunks = [each for each in context.results(Sifted, table) if each.engine == engine]
    return [recipe_for(plan.mode).chunk_step(table, engine, each.part, each.chunk) for each in chunks]


def _evict(work: TableWork, outcome: Outcome) -> None:
    """Delete the table's rows that lose to a loser. REPLACE sees to the others, but a loser is never sent."""
    table, verdicts = work.plan.table, outcome.verdicts.open()
    existing = ExistingRows(table, LedgerKeys(table, work.weights), work.sort_key)
    chain = ChunkMarkers(Markers(work.context.job_key, work.plan.marker_database), work.number, "evictions")
    for first in range(0, outcome.displaced, EVICTIONS_PER_TRANSACTION):
        portion = verdicts[first : min(first + EVICTIONS_PER_TRANSACTION, outcome.displaced)]
        found = np.searchsorted(verdicts[:, 0], portion[:, 1]).clip(max=len(verdicts) - 1)
        if not len(doomed := portion[verdicts[found, 0] == portion[:, 1]]):
            continue

        def delete(session: Session, doomed: WordGrid = doomed) -> None:
            rows = existing_cells(work, doomed)
            for key in np.unique(doomed[:, 2]).tolist():
                cells = [rows[origin] for origin in doomed[doomed[:, 2] == key, 0].tolist()]
                existing.delete(session, cells, table.unique_keys[key])

        settings = work.context.settings
        commit_once(partial(connect, settings, time_zone=TIME_ZONE), chain, first, delete, work.context.check)

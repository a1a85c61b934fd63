"""The prechecks of a job, which write nothing to the target and report all their problems at once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from importer.errors import ImporterError, SourceError, TargetError
from importer.sources.storage import is_remote
from importer.steps.plan.inventory import Inventory
from importer.steps.plan.sample import Sample, guess
from importer.steps.results import Estimate, Mode, TablePlan
from importer.steps.step import Context
from importer.steps.table_work import TableWork
from importer.steps.unfinished import find_stopped, may_settle_by_keys, would_double
from importer.target.contents import has_rows
from importer.target.create_table import DEFAULT_COLLATION, read_create_table, read_indexes
from importer.target.databases import database_collation
from importer.target.findings import UNFINISHED_ROWS, Finding, failed, passed, skipped_checks
from importer.target.session import Session
from importer.target.table import TableName

MAX_PROBLEMS_SHOWN = 20  # Of one check.
REMOTE_SAMPLES_AT_ONCE = 16  # Each is mostly a wait for the storage.


class Candidate(NamedTuple):
    name: TableName
    sql: str  # Its CREATE TABLE, as the server shows it or as a file has it.
    exists: bool


class Prechecks:
    def __init__(self, context: Context, session: Session, inventory: Inventory, mode: Mode) -> None:
        self._context, self._session, self._inventory, self._mode = context, session, inventory, mode
        self._skipped = skipped_checks(context.settings)
        self._findings: list[Finding] = []
        self._errors: list[ImporterError] = []
        self._collations: dict[str, str] = {}
        self._databases = {each.name: each for each in inventory.definitions if each.kind == "database"}

    def run(self, candidates: Sequence[Candidate]) -> dict[TableName, Estimate]:
        """Raises if the job cannot go on."""
        settings = self._context.settings
        candidates = [candidate for candidate in candidates if self._inventory.parts[candidate.name]]
        filled = [each for each in candidates if each.exists and has_rows(self._session, each.name)]
        may_append = settings.tikv_importer.backend != "local" or settings.tikv_importer.parallel_import
        if may_append and filled and UNFINISHED_ROWS not in self._skipped:
            risks = [risk for candidate in filled if (risk := self._risk_of_doubling(candidate))]
            self._note(UNFINISHED_ROWS, "No row of an unfinished import can be doubled.", risks)
        if settings.tikv_importer.backend != "local":
            is_wanted = "schema" not in self._skipped and self._mode != "check"
            estimates = self._sample(candidates) if is_wanted else {}
        else:
            # Only physical jobs pay for gRPC.
            from importer.physical.prechecks.compatibility import require_tidb
            from importer.steps.physical import prepare, quota

            require_tidb(self._session)
            estimates = self._sample(candidates)
            if not may_append:
                self._note(
                    "empty-tables", "The tables are empty.", [prepare.not_empty(s.name) for s in filled]
                )
            if settings.tikv_importer.disk_quota and "disk-quota" not in self._skipped:
                problems = quota.beyond_quota(settings, estimates)
                self._note("disk-quota", "Each table's index engine fits the quota.", problems)
            tables = {candidate.name: candidate.sql for candidate in candidates}
            self._findings += prepare.check_cluster(self._context, self._session, tables, estimates)
        self._conclude()
        return estimates

    def _risk_of_doubling(self, candidate: Candidate) -> TargetError | None:
        """The table is judged again once its lock is ours."""
        context, session, name = self._context, self._session, candidate.name
        if not (job := find_stopped(context, session, name)):
            return None
        table = read_create_table(candidate.sql, name, is_tidb=session.server.is_tidb)
        return None if may_settle_by_keys(context, table) else would_double(name, job)

    def _sample(self, candidates: Sequence[Candidate]) -> dict[TableName, Estimate]:
        samples = {candidate.name: sample for candidate in candidates if (sample := self._prepare(candidate))}
        with ThreadPoolExecutor(REMOTE_SAMPLES_AT_ONCE) as pool:
            for_each = pool.map if is_remote(self._context.settings) else map
            try:
                for _ in for_each(Sample.take, samples.values()):
                    self._context.check()
            finally:
                pool.shutdown(cancel_futures=True)
        # A check of the whole source reports these rows itself.
        if "schema" not in self._skipped and self._mode != "check":
            problems = [sample.problem for sample in samples.values() if sample.problem]
            is_strict = not self._context.settings.lightning.max_error
            self._note("schema", "The first rows of each table fit it.", problems, fatal=is_strict)
        guesses = {
            s.name: guess(sum(part.size for part in self._inventory.parts[s.name])) for s in candidates
        }
        return guesses | {name: sample.estimate for name, sample in samples.items()}

    def _prepare(self, candidate: Candidate) -> Sample | None:
        session, name = self._session, candidate.name
        self._context.check()
        try:
            collation = DEFAULT_COLLATION if candidate.exists else self._collation_of(name.database)
            table = read_create_table(candidate.sql, name, collation, is_tidb=session.server.is_tidb)
        except SourceError:
            return None  # Only the server can judge a definition such as CREATE TABLE ... LIKE.
        plan = TablePlan(
            table=table,
            mode=self._mode,
            parts=tuple(self._inventory.parts[name]),
            sql_mode=session.sql_mode,
            time_zone=session.time_zone,
            is_new=not candidate.exists,
        )
        importer = self._context.settings.tikv_importer
        has_entries = importer.backend == "local" and not importer.add_index_by_sql
        return Sample(
            TableWork(self._context, 0, plan), read_indexes(candidate.sql, table) if has_entries else ()
        )

    def _collation_of(self, database: str) -> str:
        """What a new table will inherit."""
        if database not in self._collations:
            definition = self._databases.get(database)
            self._collations[database] = database_collation(self._session, database, definition)
        return self._collations[database]

    def _note(self, name: str, all_well: str, errors: Sequence[ImporterError], *, fatal: bool = True) -> None:
        shown = list(errors[:MAX_PROBLEMS_SHOWN])
        if more := len(errors) - len(shown):
            shown.append(TargetError(f"{more:,} more tables fail this check."))
        self._findings += [failed(name, error, fatal=fatal) for error in shown] or [passed(name, all_well)]
        if fatal:
            self._errors += shown

    def _conclude(self) -> None:
        self._context.record_checks(self._findings)
        if names := [each.name for each in self._findings if each.passed]:
            self._context.log("info", f"Prechecks passed: {', '.join(names)}.")
        for each in self._findings:
            if not each.passed and not each.fatal:
                self._context.log("warning", f"Check {each.name}: {each.finding} {each.remedy}".strip())
        fatal = [each for each in self._findings if each.fatal]
        if len(fatal) == len(self._errors) == 1:
            raise self._errors[0]
        if len(fatal) == 1:
            raise TargetError(f"Check {fatal[0].name} failed: {fatal[0].finding}", fix=fatal[0].remedy)
        if fatal:
            lines = "".join(f"\n- {each.name}: {each.finding} {each.remedy}".rstrip() for each in fatal)
            kind = type(self._errors[0]) if self._errors else TargetError
            kind = TargetError if issubclass(kind, TargetError) else kind
            raise kind(f"The prechecks found {len(fatal)} problems, and nothing was written:{lines}")

"""What becomes of each table when an unfinished job goes on.

A table goes on if its files and the table itself are the ones that it began with. Otherwise it starts again,
provided that it holds none of the job's rows. If it does, a person must decide to remove them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from importer.errors import ImporterError, ScratchError, SettingsError, SourceError, TargetError
from importer.logical.markers import Markers
from importer.phrases import first_few
from importer.sources.files import DataFile
from importer.sources.plan import plan_sources
from importer.steps.plan.inventory import fingerprint_files
from importer.steps.results import JobPlan, TablePlan
from importer.steps.step import Context, NotYet
from importer.target.contents import has_rows, server_id
from importer.target.describe import describe_table, show_create
from importer.target.session import Session, connect
from importer.target.table import Table, TableName

MAX_ROWS_COUNTED = 1_000_000


@dataclass(frozen=True)
class Standing:
    """What the runner has recorded of a table."""

    name: TableName
    rows_imported: int = 0
    rows_rejected: int = 0
    is_settled: bool = False
    has_begun_ingest: bool = False
    # Decided earlier, and not yet carried out. "afresh" plans the table anew. "repeat" keeps its plan, and
    # so writes the same rows with the same ids.
    restart: str = ""


@dataclass
class Resumption:
    """Tables are given by their numbers."""

    afresh: dict[int, str] = field(default_factory=dict)  # With the reason, if there is one worth telling.
    repeats: dict[int, TablePlan] = field(default_factory=dict)
    must_plan: bool = False
    keeps_anything: bool = True


def inspect_job(context: Context, tables: Sequence[Standing], changed_settings: Sequence[str]) -> Resumption:
    """Raises if a table can neither go on nor start again. It changes nothing."""
    plans = read_plans(context, len(tables))
    if not plans or context.settings.lightning.check_only:
        return Resumption(keeps_anything=False)
    source = plan_sources(context.settings)
    listed, dumps = {name: files for name, _, files in source.tables}, set(source.dumps)
    with connect(context.settings) as session:
        found = [
            _Inspection(context, session, number, tables[number], plan) for number, plan in plans.items()
        ]
        resumption, stuck = Resumption(), []
        for table in found:
            files = listed.get(table.name, ())
            if not (change := _change_of_settings(changed_settings) or table.change(files, dumps)):
                if plan := table.plan_to_repeat():
                    resumption.repeats[table.number] = plan
            elif table.holds_our_rows:
                stuck.append((table, change))
            else:
                resumption.afresh[table.number] = change.problem
    if stuck:
        raise _refusal(stuck)
    if any(plan.is_from_dump for plan in resumption.repeats.values()):  # One folder held all their pieces.
        for table in found:
            if table.plan.is_from_dump and not (
                table.standing.is_settled or table.number in resumption.afresh
            ):
                resumption.repeats.setdefault(table.number, table.plan)
    resumption.keeps_anything = len(resumption.afresh) < len(plans)
    resumption.must_plan = bool(resumption.afresh or resumption.repeats)
    resumption.must_plan |= _files_as_planned(context) != fingerprint_files(source)
    if resumption.must_plan:
        resumption.afresh |= {number: "" for number in range(len(tables)) if number not in plans}
    return resumption


def read_plans(context: Context, table_count: int) -> dict[int, TablePlan]:
    """Of the tables that have one."""
    plans = {}
    for table in range(table_count):
        with suppress(NotYet):
            for plan in context.results(TablePlan, table):
                plans[table] = plan
    return plans


def _files_as_planned(context: Context) -> dict[str, str] | None:
    with suppress(NotYet):
        return context.results(JobPlan)[0].files
    return None


class _Inspection:
    def __init__(
        self, context: Context, session: Session, number: int, standing: Standing, plan: TablePlan
    ) -> None:
        self._context, self._session = context, session
        self.number, self.standing, self.plan, self.name = number, standing, plan, plan.table.name
        self._now = describe_table(session, self.name)
        self._is_same = self._now is not None and server_id(session, self.name) == plan.server_id
        self._is_filled = self._now is not None and has_rows(session, self.name)

    @property
    def holds_our_rows(self) -> bool:
        if self.standing.has_begun_ingest and self._is_same and not self.standing.is_settled:
            return True  # Index entries count, though no query finds them.
        return self._is_filled and self._has_written

    def change(self, files: Sequence[DataFile], dumps: set[DataFile]) -> ImporterError | None:
        """What keeps the table from going on."""
        if self.standing.restart == "afresh":
            return TargetError("It is to be redone.")
        if paths := self._changed_paths(files, dumps):
            return SourceError(f"Its source has changed: {first_few(paths)}.")
        if not self._is_same:
            return TargetError("It was dropped, truncated or made anew.")
        if self._lacks_rows():
            return TargetError("It no longer has the rows that were imported into it.")
        return None if self.standing.is_settled else self._change_while_unfinished()

    def plan_to_repeat(self) -> TablePlan | None:
        if self.standing.is_settled:
            return None
        if self._now and not self.plan.physical and self._now != self.plan.table:
            return self.plan.model_copy(update={"table": self._now})  # As when a column has been widened.
        return self.plan if self.standing.restart == "repeat" else None

    @property
    def _are_markers_gone(self) -> bool:
        return self._loaded is None or (self._loaded == 0 and self.standing.rows_imported > 0)

    def _change_while_unfinished(self) -> ImporterError | None:
        assert self._now
        if self.plan.physical:
            return self._physical_change()
        if self.plan.marker_database and self._are_markers_gone:
            return TargetError("The job's progress markers are gone from the target.")
        if self._loaded and self._markers.is_superseded(self._session, self.number):
            fix = "If that import has taken this one's place, cancel this job."
            return TargetError("It was emptied, and another import has filled it.", fix=fix)
        if self._is_filled and not self.plan.had_rows and not self._has_written:
            return TargetError("Something else has written to it.")
        if self._now != self.plan.table and not self._may_go_on_as(self._now):
            return TargetError("Its definition has changed.")
        if (
            self.standing.restart == "repeat"
            and self.plan.sifting
            and self.plan.had_rows
            and self._has_written
        ):
            return ScratchError("Its scratch files are lost, and only they told its own rows from the job's.")
        return None

    def _may_go_on_as(self, altered: Table) -> bool:
        """Markers count the rows that were sent, so a new type must not let in one that was left out."""
        sends_every_row = not self.plan.sifting and not self.standing.rows_rejected
        return self._has_written and sends_every_row and _is_retyped(self.plan.table, altered)

    def _physical_change(self) -> ImporterError | None:
        from importer.steps.physical.work import cluster_of, read_table_info  # Only these pay for gRPC.

        assert self.plan.physical
        if self.standing.has_begun_ingest:
            return None  # From here on, verifying the table finds any other change.
        if self._is_filled:
            return TargetError("Something else has written to it.")
        planned = read_table_info(self.plan.physical.table_info)
        now = read_table_info(cluster_of(self._context).table_info(self.plan.server_id).decode())
        return None if now.structure == planned.structure else TargetError("Its definition has changed.")

    def _changed_paths(self, files: Sequence[DataFile], dumps: set[DataFile]) -> list[str]:
        parts = self.plan.parts
        listed = (part.file for part in parts if part.chunks is None)
        changed = {file.model_copy(update={"column_order": ()}) for file in listed} ^ set(files)
        versions = {(dump.path, dump.size, dump.version) for dump in dumps}
        dumped = (part.file for part in parts if part.chunks is not None)
        changed |= {file for file in dumped if (file.path, file.size, file.version) not in versions}
        return sorted({file.path for file in changed})

    def _lacks_rows(self) -> bool:
        imported = min(self.standing.rows_imported, MAX_ROWS_COUNTED)
        if not self._is_filled:
            return bool(imported or self._loaded)
        settings = self._context.settings
        if (
            not imported
            or self.plan.physical
            or settings.conflict.is_resolved
            or settings.lightning.max_error
        ):
            return False  # With conflicts or rejects, the count may run ahead of the rows that stay.
        return not self._session.query(f"SELECT 1 FROM {self.name.sql} LIMIT 1 OFFSET {imported - 1}")

    @property
    def _has_written(self) -> bool:
        return bool(self.standing.has_begun_ingest or self.standing.rows_imported or self._loaded) or (
            self._loaded is None and not self.standing.is_settled
        )

    @cached_property
    def _loaded(self) -> int | None:
        """The rows that the markers vouch for, or None if the markers are gone."""
        if not self.plan.marker_database or self.standing.is_settled:
            return 0
        if not show_create(self._session, self._markers.table):
            return None
        return self._markers.rows_loaded(self._session, self.number)

    @property
    def _markers(self) -> Markers:
        return Markers(self._context.job_key, self.plan.marker_database)


def _is_retyped(before: Table, after: Table) -> bool:
    """Whether only the types and the nullability of columns outside the unique keys differ."""
    keyed = {part.column for key in before.unique_keys for part in key.parts}
    return replace(after, columns=before.columns) == before and (
        len(before.columns) == len(after.columns)
        and all(
            old == (new if position in keyed else replace(new, type=old.type, nullable=old.nullable))
            for position, (old, new) in enumerate(zip(before.columns, after.columns, strict=True))
        )
    )


def _change_of_settings(keys: Sequence[str]) -> ImporterError | None:
    problem = f"The settings have changed: {', '.join(keys)}."
    return SettingsError(problem, fix="Restore the settings to resume the job.") if keys else None


def _refusal(stuck: Sequence[tuple[_Inspection, ImporterError]]) -> ImporterError:
    first, change = stuck[0]
    names = first_few([str(table.name) for table, _ in stuck])
    if any(table.plan.had_rows for table, _ in stuck):
        fix = (
            f"Some rows of {names} are older than the job, so it cannot be redone. Cancel the job, "
            'then import with conflict.strategy = "replace" if every row has a unique key.'
        )
    else:
        fix = (
            f'Choose "Redo this table" for {names}, or empty it with TRUNCATE TABLE and resume. '
            "The job's other tables keep their progress."
        )
    problem = f"{change.problem} The table cannot start again, as it holds rows of this import."
    return type(change)(problem, at=str(first.name), fix=f"{change.fix} {fix}".strip())

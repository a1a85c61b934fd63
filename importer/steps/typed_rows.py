"""A chunk as typed rows with their ids, less those that are bad or lose a conflict. Here the modes part."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from importer.errors import ImporterError
from importer.formats.batch import Batch, Chunk
from importer.formats.joining import join_short_batches
from importer.kernels.spans import DEFAULT, NULL
from importer.steps.results import ChunkDone
from importer.steps.step import Result, TableStep, UnfinishedJob
from importer.steps.surveys import greatest_given_id, greatest_given_row_id
from importer.steps.table_work import ROW_BITS, TableWork
from importer.steps.unfinished import would_double
from importer.target.table import Table
from importer.values.caster import BadCell, Caster
from importer.values.ids import IdColumn, id_column
from importer.values.rows import Rows

if TYPE_CHECKING:
    from importer.steps.conflicts.bad_rows import BadRows
    from importer.steps.conflicts.losers import Losers

REJECTS_AT_ONCE = 500


class ChunkStep(TableStep[Result]):
    eager: ClassVar[bool] = True

    part: int
    chunk: Chunk

    @property
    def label(self) -> str:
        return f"{self.part}:{self.chunk.first_row}"

    @property
    def origins(self) -> range:
        last_part, last = self.part + len(self.chunk.followers), self.chunk.members[-1]
        return range(
            self.part << ROW_BITS | self.chunk.first_row, last_part << ROW_BITS | last.first_row + last.rows
        )


class TypedRows:
    """For one reading of one chunk."""

    def __init__(
        self,
        work: TableWork,
        table: Table,
        *,
        stored_forms: bool,
        slots: int = 0,
        row_id: IdColumn | None = None,
        columns: Sequence[int] | None = None,
        text_columns: Set[int] | None = None,
    ) -> None:
        """`table` is the plan's, with any hidden columns of physical mode. `columns` limits the cast.

        `text_columns` are those whose text the caller needs, if that is not all.
        """
        self._work = work
        self.rows = Rows(table, slots)
        self._caster = Caster(table, work.sort_key, stored_forms=stored_forms)
        self._given = table.given_positions if columns is None else columns
        self._id_column = id_column(table)
        self._id_columns = [c for c in (self._id_column, row_id) if c and c.position in self._given]
        self._unspelt = frozenset[int]()
        # The record of a conflict or of a bad row shows every column, and ids are assigned as text.
        if text_columns is not None and not (work.plan.sifting or work.context.settings.lightning.max_error):
            ids = {column.position for column in self._id_columns}
            self._unspelt = frozenset(range(len(work.plan.table.columns))) - text_columns - ids
        self._left_out: dict[str, None] = {}
        self._losers: Losers | None = None
        self._bad_rows: BadRows | None = None
        self._rejected = self._lost = 0
        self.count = 0  # Of the rows read.
        self.greatest = dict.fromkeys(self._id_columns, 0)

    def sift(self, step: ChunkStep[Result]) -> Iterator[Rows]:
        """The first of two readings, before it is known who loses."""
        return self._read(step, records_rejects=True)

    def read(self, step: ChunkStep[Result]) -> Iterator[Rows]:
        """The rows to import, in batches that are never empty."""
        if sifting := self._work.plan.sifting:
            from importer.steps.conflicts.losers import find_losers

            self._losers = find_losers(self._work)
        yield from self._read(step, records_rejects=not sifting)
        for part, chunk in enumerate(step.chunk.members, step.part):
            if chunk.piece and self._work.plan.parts[part].chunks is None:
                self._work.context.discard(Path(chunk.piece))

    def reject(self, row: int, error: ImporterError) -> None:
        """Give up a row of the latest batch, or raise its error. `record_rejects` must follow."""
        ordinal = int(self.rows.ordinals[row])
        if not self._bad_rows:
            if self._work.context.settings.lightning.max_error:
                error.fix = "Cancel the job and start afresh: its conflicts were settled with max-error = 0."
            raise error
        if self._losers and self._losers.has_beaten_another(self._batch.origin + ordinal):
            error.problem += " It cannot be left out, as another row has lost a conflict to it."
            raise error
        self._bad_rows.reject(self._chunk, self._batch, {ordinal: error})

    def reject_and_count(self, row: int, error: ImporterError) -> None:
        self.reject(row, error)
        self._rejected += 1

    def record_rejects(self) -> None:
        if self._bad_rows:
            self._bad_rows.flush()

    def outcome(self) -> ChunkDone:
        return ChunkDone(
            rows=self.count,
            rejected=self._rejected,
            lost=self._lost,
            sightings=self._losers.sightings.finish() if self._losers else None,
            adjustments=self._caster.adjustments(),
            greatest_id=self.greatest.get(self._id_column, 0) if self._id_column else 0,
            left_out=tuple(self._left_out),
        )

    def _read(self, step: ChunkStep[Result], *, records_rejects: bool) -> Iterator[Rows]:
        work, rows = self._work, self.rows
        # If max-error has been raised since conflicts were settled by keys alone, a bad row may have won one.
        if work.context.settings.lightning.max_error and work.plan.sifting != "keys":
            from importer.steps.conflicts.bad_rows import BadRows

            self._bad_rows = BadRows(work)
        batches = self._batches(step)
        # A marker counts the rows of one file, and a record shows a row's own text.
        if (
            step.chunk.followers
            and work.plan.mode == "physical"
            and not (self._bad_rows or work.plan.sifting)
        ):
            batches = join_short_batches(batches, work.reading.batch_bytes)
        for batch in batches:
            self._batch = batch
            bad_cells = {cell.row: cell for cell in sorted(self._type(batch), reverse=True)}
            rejected = sorted(bad_cells.keys() | batch.misfits.keys())
            errors = (
                (row, batch.misfits.get(row) or self._caster.explain(rows, bad_cells[row]))
                for row in rejected
            )
            if rejected and not self._bad_rows:
                self.reject(*next(errors))
            elif self._bad_rows and records_rejects:  # Then no conflict is settled, so none has been won.
                while portion := dict(islice(errors, REJECTS_AT_ONCE)):
                    self._bad_rows.reject(self._chunk, batch, portion)
            self._leave_out(rejected)
            self._left_out |= dict.fromkeys(batch.columns.left_out)
            self.count += batch.count
            for column in self._id_columns:
                self.greatest[column] = max(self.greatest[column], column.greatest(rows))
            if rows.count:
                yield rows
        self.record_rejects()

    def _batches(self, step: ChunkStep[Result]) -> Iterator[Batch]:
        reading = replace(self._work.reading, unspelt=self._unspelt)
        for part, chunk in enumerate(step.chunk.members, step.part):
            for batch in self._work.read_chunk(chunk, reading):
                self._chunk, batch.file_origin = chunk, part << ROW_BITS
                yield batch

    def _leave_out(self, rejected: list[int]) -> None:
        losers = self._losers.among(self.rows) if self._losers else np.empty(0, np.int64)
        if rejected or len(losers):
            is_kept = np.ones(self.rows.count, np.bool_)
            is_kept[rejected] = is_kept[losers] = False
            self.rows.keep(np.flatnonzero(is_kept))
            self._rejected += len(rejected)
            self._lost += len(losers)

    def _type(self, batch: Batch) -> list[BadCell]:
        rows, rules, part = self.rows, self._work.rules(batch), batch.file_origin >> ROW_BITS
        rows.arrange(batch)
        for column in self._id_columns:
            column.forget_nulls(rows)
        bad_cells = self._caster.cast_what_fits(rows, rules, self._given)
        bad_rows = [*(cell.row for cell in bad_cells), *batch.misfits]
        if unfinished := self._work.plan.unfinished_job:
            self._require_keys(bad_rows, unfinished)
        for column in self._id_columns:
            missing = column.missing(rows, keeps_zero=self._keeps_zero)
            if bad_rows:
                rows.kinds[column.position, bad_rows] = DEFAULT
                missing = np.setdiff1d(missing, bad_rows)
            if len(missing):
                base = self._greatest_given_id if column == self._id_column else self._greatest_given_row_id
                column.assign(rows, missing, base + self._work.rows_before(part) + batch.first_row + 1)
                self._caster.cast(rows, rules, [column.position])
        return bad_cells

    def _require_keys(self, bad_rows: list[int], unfinished: UnfinishedJob) -> None:
        """Only a key that the source gives in full can meet the copy that an unfinished job has left."""
        rows, plan = self.rows, self._work.plan
        is_given = rows.kinds[: len(plan.table.columns), : rows.count] < NULL
        if column := self._id_column:
            is_given[column.position, column.missing(rows, keeps_zero=self._keeps_zero)] = False
        is_safe = np.zeros(rows.count, np.bool_)
        is_safe[bad_rows] = True
        for key in plan.table.unique_keys:
            if None not in (columns := [part.column for part in key.parts]):
                is_safe |= is_given[np.array(columns)].all(axis=0)
        if not is_safe.all():
            reason = f"The row at {rows.batch.place(int(is_safe.argmin()))} gives no unique key."
            raise would_double(plan.table.name, unfinished, reason)

    @cached_property
    def _keeps_zero(self) -> bool:
        return "NO_AUTO_VALUE_ON_ZERO" in self._work.plan.sql_mode

    @cached_property
    def _greatest_given_id(self) -> int:
        return greatest_given_id(self._work)

    @cached_property
    def _greatest_given_row_id(self) -> int:
        return greatest_given_row_id(self._work, self._id_columns[-1].counter_bits)

"""A chunk as typed rows with all their ids, which is where the two modes part."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from importer.formats.batch import Batch, Chunk
from importer.steps.records import ChunkDone, Surveyed
from importer.steps.step import Context, NotYet, Phase, Result, TableStep
from importer.steps.table_work import TableWork
from importer.target.table import Table
from importer.values.caster import Caster
from importer.values.ids import IdColumn, id_column
from importer.values.rows import Rows


class ChunkStep(TableStep[Result]):
    eager: ClassVar[bool] = True

    part: int
    chunk: Chunk

    @property
    def label(self) -> str:
        return f"{self.part}:{self.chunk.first_row}"


class TypedRows:
    def __init__(
        self,
        work: TableWork,
        table: Table,
        *,
        stored_forms: bool,
        slots: int = 0,
        row_id: IdColumn | None = None,
    ) -> None:
        """`table` is the plan's, with any hidden columns that physical mode adds."""
        self._work = work
        self._rows = Rows(table, slots)
        self._caster = Caster(table, work.sort_key, stored_forms=stored_forms)
        self._id_column = id_column(table)
        self._id_columns = [column for column in (self._id_column, row_id) if column]
        self._given = [position for position, column in enumerate(table.columns) if not column.generated]
        self._left_out: dict[str, None] = {}
        self.count = 0
        self.greatest = dict.fromkeys(self._id_columns, 0)

    def read(self, step: ChunkStep[Result]) -> Iterator[Rows]:
        for batch in self._work.read_chunk(step.chunk):
            self._type(batch, step.part)
            self._left_out |= dict.fromkeys(batch.columns.left_out)
            self.count += batch.count
            yield self._rows
        if step.chunk.piece and self._work.plan.parts[step.part].chunks is None:
            self._work.context.discard(Path(step.chunk.piece))

    def outcome(self) -> ChunkDone:
        return ChunkDone(
            rows=self.count,
            adjustments=self._caster.adjustments(),
            greatest_id=self.greatest[self._id_column] if self._id_column else 0,
            left_out=tuple(self._left_out),
        )

    def _type(self, batch: Batch, part: int) -> None:
        rows, rules = self._rows, self._work.rules(batch)
        rows.arrange(batch)
        for column in self._id_columns:
            column.forget_nulls(rows)
        self._caster.cast(rows, rules, self._given)
        for column in self._id_columns:
            if len(missing := column.missing(rows, keeps_zero=self._keeps_zero)):
                # Nobody sees hidden row ids, and a clash among them is caught like any duplicate.
                base = self._greatest_given_id if column == self._id_column else 0
                column.assign(rows, missing, base + self._work.rows_before(part) + batch.first_row + 1)
                self._caster.cast(rows, rules, [column.position])
            self.greatest[column] = max(self.greatest[column], column.greatest(rows))

    @cached_property
    def _keeps_zero(self) -> bool:
        return "NO_AUTO_VALUE_ON_ZERO" in self._work.plan.sql_mode

    @cached_property
    def _greatest_given_id(self) -> int:
        """Among the rows that the table had and those of all its files."""
        work = self._work
        if not (surveys := work.context.results(Surveyed, work.number)):
            work.context.add(
                *(SurveyIds(table=work.number, part=part) for part in range(len(work.plan.parts)))
            )
            raise NotYet
        return max(work.plan.greatest_id, *(survey.greatest_id for survey in surveys))


class SurveyIds(TableStep[Surveyed]):
    """Finds the greatest id in one file. It runs only once a row has turned up that lacks its id."""

    phase: ClassVar[Phase] = Phase.SCAN
    result_type = Surveyed

    part: int

    @property
    def label(self) -> str:
        return str(self.part)

    def run(self, context: Context) -> Surveyed:
        work = TableWork(context, self.table)
        table, greatest = work.plan.table, 0
        column, rows = id_column(table), Rows(table)
        assert column
        caster = Caster(table, work.sort_key, stored_forms=True)
        for batch in work.read_part(self.part):
            rows.arrange(batch)
            column.forget_nulls(rows)
            caster.cast(rows, work.rules(batch), [column.position])
            greatest = max(greatest, column.greatest(rows))
            is_left_out = table.columns[column.position].name in batch.columns.left_out
            if is_left_out and work.plan.parts[self.part].file.format in ("csv", "parquet", "xlsx"):
                break  # These have the same columns throughout.
        return Surveyed(greatest_id=greatest)

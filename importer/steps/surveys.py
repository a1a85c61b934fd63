"""Finds the greatest id that a table's files supply. They are read for it only once a row lacks its own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from importer.formats.batch import Batch
from importer.kernels.spans import DEFAULT
from importer.steps.results import Scanned, Surveyed, SurveyedRowIds
from importer.steps.scan import scan_steps
from importer.steps.step import Context, NotYet, Phase, Result, TableStep
from importer.steps.table_work import TableWork
from importer.target.table import ROW_ID, Table
from importer.values.caster import Caster
from importer.values.ids import IdColumn, id_column
from importer.values.rows import Rows


def greatest_given_id(work: TableWork) -> int:
    """Among the rows that the table had and those of all its files."""
    if not (surveys := work.context.results(Surveyed, work.number)):
        scans = scan_steps(work.plan, work.number)
        work.context.add(*(SurveyIds(table=s.table, first_part=s.first_part, parts=s.parts) for s in scans))
        raise NotYet
    return max(work.plan.greatest_id, *(survey.greatest_id for survey in surveys))


def greatest_given_row_id(work: TableWork, counter_bits: int) -> int:
    """It is 0 until a scan has met the column. A clash with a later engine's is caught like any duplicate."""
    if not any(scanned.has_row_ids for scanned in work.context.results(Scanned, work.number)):
        return 0
    if not (surveys := work.context.results(SurveyedRowIds, work.number)):
        work.context.add(
            *(
                SurveyRowIds(table=s.table, first_part=s.first_part, parts=s.parts, counter_bits=counter_bits)
                for s in scan_steps(work.plan, work.number)
            )
        )
        raise NotYet
    return max(survey.greatest_id for survey in surveys)


class Survey(TableStep[Result]):
    """Of the files of one scan."""

    phase: ClassVar[Phase] = Phase.SCAN

    first_part: int
    parts: int

    @property
    def label(self) -> str:
        return str(self.first_part)

    def greatest(self, work: TableWork, table: Table, column: IdColumn) -> int:
        rows, caster, greatest = Rows(table), Caster(table, work.sort_key, stored_forms=True), 0
        for batch in self._batches(work, table.columns[column.position].name):
            rows.arrange(batch)
            column.forget_nulls(rows)
            for cell in caster.cast_what_fits(rows, work.rules(batch), [column.position]):
                rows.kinds[cell.column, cell.row] = DEFAULT  # Its own chunk will report it.
            greatest = max(greatest, column.greatest(rows))
        return greatest

    def _batches(self, work: TableWork, id_name: str) -> Iterator[Batch]:
        for part in range(self.first_part, self.first_part + self.parts):
            has_fixed_columns = work.plan.parts[part].file.format in ("csv", "parquet", "xlsx")
            for batch in work.read_part(part):
                yield batch
                fed = batch.columns
                is_left_out = fed.row_id_field is None if id_name == ROW_ID.name else id_name in fed.left_out
                if has_fixed_columns and is_left_out:
                    break


class SurveyIds(Survey[Surveyed]):
    result_type = Surveyed

    def run(self, context: Context) -> Surveyed:
        work = TableWork(context, self.table)
        column = id_column(work.plan.table)
        assert column
        return Surveyed(greatest_id=self.greatest(work, work.plan.table, column))


class SurveyRowIds(Survey[SurveyedRowIds]):
    result_type = SurveyedRowIds

    counter_bits: int

    def run(self, context: Context) -> SurveyedRowIds:
        work = TableWork(context, self.table)
        shown = work.plan.table.columns
        table, column = (
            replace(work.plan.table, columns=(*shown, ROW_ID)),
            IdColumn(len(shown), self.counter_bits),
        )
        return SurveyedRowIds(greatest_id=self.greatest(work, table, column))

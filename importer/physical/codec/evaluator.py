"""Has the target work out SQL expressions, as columns of a temporary table.

Rows are inserted, read back and rolled back. A column is used and not a SELECT, because storing a value
converts it otherwise than CAST does, and turns warnings into errors as the SQL mode says.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pymysql.constants import ER
from pymysql.converters import escape_string

from importer.errors import BadValueError, TargetError
from importer.formats.batch import Batch
from importer.kernels.jit import Words
from importer.kernels.spans import NUMBER
from importer.logical.diagnosis import may_be_a_rows_fault, read_warnings
from importer.logical.inserts import Dialect, Inserts
from importer.physical.codec.answers import Answers
from importer.physical.codec.surroundings import Reject, Surroundings
from importer.sources.columns import ColumnMap
from importer.target.session import Session, SqlError
from importer.target.table import Column, ColumnType, Family, Table, TableName, quote_name
from importer.values.adjustments import Adjustment, merge_adjustments
from importer.values.id_kernels import MAX_DIGITS, spell_ids
from importer.values.rows import Rows

ROW_NUMBER = Column("_lightning_row", ColumnType(Family.INTEGER, 8), nullable=False)
TEMPORARY_TABLE = "_lightning_computed"

# Beyond those of any INSERT: a function's complaints without a code, and results that fill the table.
_EXPRESSION_ERRORS = {ER.UNKNOWN_ERROR, ER.NOT_SUPPORTED_YET, ER.RECORD_FILE_FULL}


@dataclass(frozen=True)
class Output:
    column: Column
    clause: str  # What makes its value: "DEFAULT (...)" or "GENERATED ALWAYS AS (...) STORED".
    selection: str = "NULL"  # How it is read back, with {} for its name. Some are there only to refuse rows.
    key: str = ""  # An index that checks it.


class Evaluator:
    def __init__(self, database: str, inputs: Mapping[int, Column], outputs: Sequence[Output]) -> None:
        """`inputs` are the columns that the expressions read, by position."""
        self._inputs, self._outputs = list(inputs), outputs
        self._given = [replace(column, nullable=True) for column in inputs.values()]
        computed = (replace(output.column, generated=True) for output in outputs)
        self._table = Table(TableName(database, TEMPORARY_TABLE), (ROW_NUMBER, *self._given, *computed))
        self._session: Session | None = None
        self._session_rules: tuple[str | None, str | None] | None = None
        self.adjustments: tuple[Adjustment, ...] = ()

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = self._session_rules = None

    def probe(self, session: Session) -> None:
        """Raises SqlError if the server or the account cannot have the table."""
        self._create(session)
        session.execute(f"DROP TEMPORARY TABLE {self._table.name.sql}")

    def evaluate(self, job: Surroundings, rows: Rows, wanted: Words, reject: Reject) -> Answers:
        session = self._connect(job, rows.batch)
        answers = Answers(len(self._outputs), rows.count)
        inserts = Inserts(Dialect.of(session), self._take_inputs(rows, wanted), 0)
        for statement in inserts.statements:
            pending = [statement.rows]
            while pending:
                some = pending.pop()
                try:
                    self._ask(session, inserts.sql(statement, some), len(some), answers)
                except SqlError as error:
                    if not (may_be_a_rows_fault(error) or error.code in _EXPRESSION_ERRORS):
                        raise
                    if len(some) > 1:
                        pending += [some[len(some) // 2 :], some[: len(some) // 2]]
                        continue
                    problem = f"The server cannot compute the row's values. It says: {error.problem}"
                    fix = "Correct the row, or change the table."
                    reject(int(wanted[some[0]]), BadValueError(problem, at=inserts.place(some[0]), fix=fix))
        return answers

    def _connect(self, job: Surroundings, batch: Batch) -> Session:
        if not self._session or self._session_rules != (batch.time_zone, batch.sql_mode):
            self.close()
            self._session = job.connect(batch)
            self._create(self._session)
            self._session_rules = batch.time_zone, batch.sql_mode
        return self._session

    def _create(self, session: Session) -> None:
        lines = [f"{_declare(ROW_NUMBER)} PRIMARY KEY", *(f"{_declare(each)} NULL" for each in self._given)]
        for output in self._outputs:
            nulls = "NULL" if output.column.nullable else "NOT NULL"
            lines.append(f"{_declare(output.column)} {output.clause} {nulls}")
        lines += [output.key for output in self._outputs if output.key]
        sql_mode = session.sql_mode
        # TiDB spells its expressions for the plain grammar, which modes such as NO_BACKSLASH_ESCAPES change.
        session.execute("SET @@SESSION.sql_mode = ''")
        try:
            session.execute(f"CREATE TEMPORARY TABLE {self._table.name.sql} ({', '.join(lines)})")
        finally:
            session.execute("SET @@SESSION.sql_mode = %s", sql_mode)

    def _take_inputs(self, rows: Rows, wanted: Words) -> Rows:
        batch, count, cells = rows.batch, len(wanted), np.ix_(np.array([0, *self._inputs]), wanted)
        spans, kinds = rows.spans[cells], rows.kinds[cells]
        data = batch.arena.reserve(count * MAX_DIGITS)
        numbers = np.empty(count, np.int64)
        batch.arena.used = spell_ids(data, batch.arena.used, wanted, np.arange(count), numbers)
        spans[0], kinds[0] = numbers, NUMBER
        inputs, fields = Rows(self._table), ColumnMap(tuple(range(len(spans))), {})
        inputs.arrange(batch.with_fields(spans, kinds, fields, wanted))
        return inputs

    def _ask(self, session: Session, insert: bytes, count: int, answers: Answers) -> None:
        number = quote_name(ROW_NUMBER.name)
        selections = (output.selection.format(quote_name(output.column.name)) for output in self._outputs)
        session.execute("BEGIN OPTIMISTIC")
        try:
            session.execute(insert)
            if session.warning_count:
                self.adjustments = merge_adjustments(
                    [*self.adjustments, *read_warnings(session, self._table)]
                )
            select = f"SELECT {number}, {', '.join(selections)} FROM {self._table.name.sql} LIMIT {count}"
            returned = answers.fetch(session, select)
        finally:
            session.execute("ROLLBACK")
        if returned != count:
            problem = f"The server was given {count:,} rows to compute, and returned {max(returned, 0):,}."
            raise TargetError(problem, fix="Connect to TiDB itself, or import this table in logical mode.")


def _declare(column: Column) -> str:
    kind = column.type
    text = f"{quote_name(column.name)} {kind}"
    if kind.members:
        text += "(" + ", ".join(f"'{escape_string(member)}'" for member in kind.members) + ")"
    if kind.members or kind.is_text:
        text += f" CHARACTER SET {kind.charset} COLLATE {kind.collation}"
    return text

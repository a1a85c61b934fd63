"""Generated columns, the hidden columns of expression indexes, and partition expressions."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from importer.kernels.spans import NULL
from importer.physical.codec.evaluator import Evaluator, Output
from importer.physical.codec.extracted_json import ExtractedJson
from importer.physical.codec.partitions import needs_server
from importer.physical.codec.readback import cast_answers, selection
from importer.physical.codec.surroundings import Reject, Surroundings
from importer.physical.codec.table_info import ColumnInfo, TableInfo
from importer.target.table import Column, ColumnType, Family, quote_name
from importer.values.constants import copy_constants
from importer.values.rows import Rows

ARRAY_CAST = re.compile(
    r"cast\((.+) as [a-z ]+(?:\([0-9, ]+\))?[a-z0-9 ]* array\)", re.IGNORECASE | re.DOTALL
)
# It holds signed and unsigned integers alike.
PARTITION_VALUE = Column("_partition_value", ColumnType(Family.DECIMAL, 20))


@dataclass
class Results:
    """What has no place in a column of cells. Each list has an item for each row, and None is NULL."""

    arrays: dict[int, list[list[Any] | None]] = field(default_factory=dict)  # By the column's position.
    partition_values: list[int | None] = field(default_factory=list)


def positions_read_back(info: TableInfo) -> list[int]:
    """The generated columns that shape bytes. Other virtual ones matter only in the rows that they refuse."""
    used = {info.position(part) for index in info.all_indexes for part in index.columns}
    used |= set(info.positions_named(info.partitions.sources)) if info.partitions else set()
    return [
        position
        for position, column in enumerate(info.columns)
        if column.expression and (column.stored or position in used)
    ]


class Computed:
    def __init__(self, database: str, info: TableInfo) -> None:
        self._info, self._read_back = info, positions_read_back(info)
        self._generated = {at: column for at, column in enumerate(info.columns) if column.expression}
        outputs = [self._output(position, column) for position, column in self._generated.items()]
        sources = [name for column in self._generated.values() for name in column.sources]
        self._computes_partition = needs_server(info)
        if info.partitions and self._computes_partition:
            outputs.append(Output(PARTITION_VALUE, _stored(info.partitions.expression), "{}"))
            sources += info.partitions.sources
        given = sorted(set(info.positions_named(sources)) - self._generated.keys())
        self.inputs = inputs = {position: info.columns[position].describe() for position in given}
        self.evaluator = Evaluator(database, inputs, outputs) if outputs else None
        self._extracted = {
            position: ExtractedJson(database, source, inputs[source], output)
            for (position, column), output in zip(self._generated.items(), outputs, strict=False)
            if column.stored and output.column.type.family == Family.JSON
            for source in info.positions_named(column.sources)
            if source in inputs
        }

    def close(self) -> None:
        evaluators = [self.evaluator, *(each.evaluator for each in self._extracted.values())]
        for evaluator in filter(None, evaluators):
            evaluator.close()

    def fill(self, job: Surroundings, rows: Rows, reject: Reject) -> Results:
        """After all other columns have their values."""
        results = Results()
        if not self.evaluator:
            return results
        answers = self.evaluator.evaluate(job, rows, np.arange(rows.count), reject)
        for output, (position, column) in enumerate(self._generated.items()):
            values = answers.texts(output)
            if position in self._extracted:
                values = self._extracted[position].correct(job, rows, values, reject)
            rows.kinds[position, : rows.count] = NULL
            if column.type.is_array:
                results.arrays[position] = [None if text is None else _elements(text) for text in values]
            elif position in self._read_back:
                copy_constants(cast_answers(job, rows, position, values), rows, position, slice(rows.count))
        if self._computes_partition:
            results.partition_values = [None if text is None else int(text) for text in answers.texts(-1)]
        return results

    def _output(self, position: int, info: ColumnInfo) -> Output:
        column = replace(info.describe(), name=f"_expression_{position}" if info.hidden else info.name)
        if info.type.is_array and (cast := ARRAY_CAST.fullmatch(info.expression)):
            # Only an index may cast to an array. It refuses the bad elements, and the JSON gives the good.
            parts = ((index.name, part) for index in self._info.indexes for part in index.columns)
            index_name = next(name for name, part in parts if part.offset == info.offset)
            key = f"KEY {quote_name(index_name)} (({info.expression}))"
            return Output(Column(column.name, ColumnType(Family.JSON)), _stored(cast[1]), "{}", key)
        term = selection(column.type) if position in self._read_back else "NULL"
        return Output(column, _stored(info.expression), term)


def _stored(expression: str) -> str:
    return f"GENERATED ALWAYS AS ({expression}) STORED"


def _elements(text: bytes) -> list[Any]:
    document = json.loads(text)
    return document if isinstance(document, list) else [document]

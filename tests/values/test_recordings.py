"""TiDB's own cast, beneath our rules against misreadings, gives what a real TiDB stored."""

import gzip
import json
import struct
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from importer.physical.codec.table_info import TableInfo
from importer.target.table import Column, ColumnType, Family, TableName
from tests.values.support import cast_cells, rules

GOLDEN = Path(__file__).parents[1] / "golden"
CASES = sorted(path.stem for path in (GOLDEN / "rows").glob("*.json"))
VALUE_ERRORS = {1048, 1105, 1264, 1265, 1292, 1366, 1406, 3140, 3157}
NULL_INTO_NOT_NULL = 1048


@cache
def weights(collation):
    return json.loads(gzip.decompress((GOLDEN / "weights" / f"{collation}.json.gz").read_bytes()))


def recorded_sort_key(collation, text):
    if not collation.endswith("_ci"):
        return text if collation in ("binary", "utf8mb4_0900_bin") else text.rstrip(b" ")
    table = weights(collation)
    codes = map(ord, text.decode() if "0900" in collation else text.decode().rstrip(" "))
    by_code = (
        table["space"] if c == 32 else table["bmp"][c] if c < 2**16 else table["above"][f"{c:x}"]
        for c in codes
    )
    return bytes.fromhex("".join(by_code))


def as_cell(cell):
    return bytes.fromhex(cell["hex"]) if isinstance(cell, dict) else cell


def record_values(pairs):
    """The bytes of each column in a row's record, by column id."""
    record = next(bytes.fromhex(value) for key, value in pairs if key[18:22] == "5f72")
    large, count, nulls = struct.unpack_from("<xBHH", record)
    id_code, end_code = "II" if large else "BH"
    layout = struct.Struct(f"<{count + nulls}{id_code}{count}{end_code}")
    numbers, data = layout.unpack_from(record, 6), record[6 + layout.size :]
    ends = numbers[count + nulls :]
    return {column: data[start:end] for column, start, end in zip(numbers, (0, *ends), ends, strict=False)}


def assert_stored_as(column_type, stored, recorded, context):
    if column_type.family in (Family.FLOAT, Family.DOUBLE):
        bits = int.from_bytes(recorded)
        bits = bits ^ 2**63 if bits >> 63 else bits ^ (2**64 - 1)
        assert np.int64(stored).view(np.float64) == np.uint64(bits).view(np.float64), context
    elif isinstance(stored, int):
        signed = column_type.family in (Family.YEAR, Family.TIME)
        signed |= column_type.family == Family.INTEGER and not column_type.unsigned
        assert stored % 2**64 == int.from_bytes(recorded, "little", signed=signed) % 2**64, context
    else:
        assert stored == recorded, context


@pytest.mark.parametrize("name", CASES)
def test_values_are_stored_or_refused_as_recorded(name):
    case = json.loads((GOLDEN / "rows" / f"{name}.json").read_text())
    columns = TableInfo.model_validate(case["table_info"]).describe(TableName("test", "t")).columns
    by_name = {column.name.lower(): column for column in columns}
    by_name["_tidb_rowid"] = Column("_tidb_rowid", ColumnType(Family.INTEGER, 8), generated=True)
    ids = {column["name"]["L"]: column["id"] for column in case["table_info"]["cols"]}
    cast_rules = rules(
        "" if case.get("insert_ignore") else case["sql_mode"], case["time_zone"], guarded=False
    )
    rows = [row.get("alone", row) | {"input": row["input"]} for row in case["rows"]]
    refused = set()
    for field, column in enumerate(by_name[given.lower()] for given in case["columns"]):
        is_automatic = column.auto_increment or column.name in case.get("nondeterministic", ())
        options = {"nullable": column.nullable or is_automatic, "sort_key": recorded_sort_key}
        outcomes, _ = cast_cells(
            column.type, [as_cell(row["input"][field]) for row in rows], cast_rules, **options
        )
        for number, (row, outcome) in enumerate(zip(rows, outcomes, strict=True)):
            context = f"{column.type} {row['input'][field]!r:.80}: {outcome!r:.300}"
            if outcome.error:
                assert "error" in row, context
                refused.add(number)
            elif "error" not in row and outcome.stored is not None and not column.generated:
                recorded = record_values(row["pairs"]).get(ids[column.name.lower()])
                if recorded is not None:
                    assert_stored_as(column.type, outcome.stored, recorded, context)
                elif column.type.family == Family.INTEGER:  # Key columns are not in the record.
                    assert int(outcome.text) == int(row["stored"][case["stored_columns"].index(column.name)])

    if not any(column["generated_expr_string"] for column in case["table_info"]["cols"]):
        excused = set() if cast_rules.strict else {NULL_INTO_NOT_NULL}
        for number, row in enumerate(rows):
            if row.get("error", {}).get("code") in VALUE_ERRORS - excused:
                assert number in refused, f"{row['input']!r:.200} {row['error']}"


def test_gbk_has_the_characters_that_tidb_gives_a_code():
    recorded = {
        chr(code): weight for code, weight in enumerate(weights("gbk_bin")["bmp"]) if weight and code > 127
    }
    outcomes, _ = cast_cells(ColumnType(Family.VARCHAR, 1, charset="gbk"), list(recorded))
    refused = {character for character, outcome in zip(recorded, outcomes, strict=True) if outcome.error}
    assert refused == {character for character, weight in recorded.items() if weight == "3f"}

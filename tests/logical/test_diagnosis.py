import json
from pathlib import Path

from importer.logical.diagnosis import may_be_a_rows_fault
from importer.target.session import SqlError

RECORDED_ROWS = Path(__file__).parent.parent / "golden" / "rows"
VALUE_FOR_GENERATED_COLUMN = 3105  # Such values are never sent.


def test_each_refusal_that_tidb_gave_for_a_row_is_blamed_on_the_row():
    rows = (row for path in RECORDED_ROWS.glob("*.json") for row in json.loads(path.read_bytes())["rows"])
    errors = [SqlError(row["error"]["code"], row["error"]["message"]) for row in rows if "error" in row]
    assert {error.code for error in errors if not may_be_a_rows_fault(error)} == {VALUE_FOR_GENERATED_COLUMN}


def test_no_row_is_blamed_for_other_errors_without_a_code():
    assert not may_be_a_rows_fault(SqlError(1105, "context deadline exceeded"))

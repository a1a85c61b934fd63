"""Bad rows under max-error, in both modes."""

import io
from datetime import UTC, datetime

import pyarrow
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import parquet

from importer.errors import BadValueError, DuplicateKeyError
from tests.imports.test_conflicts import TWO_KEYS, csv, logical_only, under


def allowing(count, **lightning):
    return {"lightning": {"max-error": count, **lightning}}


def rejects(bench):
    return [reject for _, reject in sorted(bench.report.rejects.items())]


def test_a_bad_row_is_kept_with_its_place_value_reason_and_text(bench):
    source = 'note,id,name\r\n1,1,a\r\nlots,2,"b\r\n""c"""\r\n3,3\r\n4,4,d\r\n5,x,e'

    receipt = bench.load(TWO_KEYS, source, settings=allowing(3, **{"task-info-schema-name": bench.database}))

    assert bench.rows("id") == [(1,), (4,)]
    assert (receipt.rows_read, receipt.rows_imported, receipt.rows_rejected) == (5, 2, 3)
    assert [(each.at.line, each.at.column, each.value, each.text.row) for each in rejects(bench)] == [
        (3, "note", "lots", b'lots,2,"b\r\n""c"""\r\n'),
        (5, None, None, b"3,3\r\n"),
        (7, "id", "x", b"5,x,e\n"),
    ]
    assert {each.text.heading for each in rejects(bench)} == {b"note,id,name\r\n"}
    found = bench.server.query(f"SELECT `offset`, error FROM {bench.database}.type_error_v2 ORDER BY 1")
    assert [row[0] for row in found] == [3, 5, 7]
    assert "'lots'" in found[0][1]


def test_all_files_share_one_budget(bench):
    bench.write(TWO_KEYS, *(csv([(number, None, "x")]) for number in range(3)))

    with pytest.raises(BadValueError, match="found 3 bad rows, and max-error allows 2"):
        bench.run(allowing(2))

    assert bench.run(allowing(3)).rows_imported == 0


@pytest.mark.parametrize("strategy", ["replace", "ignore"])
def test_a_bad_row_displaces_nothing(bench, strategy):
    rows = [(1, "a", "x"), (1, "b", 2), (1, "c", "y")]

    receipt = bench.load(TWO_KEYS, csv(rows), settings=allowing(2) | under(strategy))

    assert bench.rows() == [(1, "b", 2)]
    assert (receipt.rows_rejected, receipt.rows_lost, len(bench.report.rejects)) == (2, 0, 2)


@pytest.mark.parametrize("strategy", ["error", "replace"])
@logical_only
def test_rows_that_the_server_refuses_are_rejected_too(bench, strategy):
    columns = "(id INT PRIMARY KEY, name TEXT, note INT, CONSTRAINT small CHECK (note < 10))"
    rows = [
        (1, "a", 1),
        (2, "b", "x"),
        (3, "c", 30),
        (4, "d", 4),
        (4 if strategy == "replace" else 5, "e", 50),
    ]

    receipt = bench.load(columns, csv(rows), settings=allowing(3) | under(strategy))

    assert bench.rows("id, note") == [(1, 1), (4, 4)]
    assert (receipt.rows_imported, receipt.rows_rejected, receipt.rows_lost) == (2, 3, 0)
    assert [each.at.line for each in rejects(bench)] == [3, 4, 6]
    assert rejects(bench)[1].text.row == b"3,c,30\n"


def test_a_row_with_no_partition_is_rejected(bench):
    columns = "(id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (10))"

    receipt = bench.load(columns, "id\nx\n1\n20\n2\n", settings=allowing(2))

    assert (bench.rows(), receipt.rows_rejected) == ([(1,), (2,)], 2)
    assert [each.text.row for each in rejects(bench)] == [b"x\n", b"20\n"]


def test_assigned_ids_do_not_depend_on_what_was_rejected(bench):
    bench.load(
        "(id INT AUTO_INCREMENT PRIMARY KEY, a INT)", "id,a\n\\N,x\nbad,1\n\\N,2\n", settings=allowing(2)
    )

    assert bench.rows() == [(3, 2)]


def test_a_duplicate_is_no_bad_row_and_is_placed_rightly_after_one(bench):
    with pytest.raises(DuplicateKeyError, match=r"line 4: .*line 3 has it too"):
        bench.load(TWO_KEYS, csv([(9, None, "x"), (1, None, 1), (1, None, 2)]), settings=allowing(5))


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        ("sql", "INSERT INTO t VALUES (1,'a',1),(2,'it''s \\\\',  'oops');"),
        ("jsonl", '{"id":1,"name":"a","note":1}\n{"id":2,"name":"it\'s \\\\","note":"oops"}\n'),
    ],
)
def test_a_repaired_reject_loads_as_it_stands(bench, suffix, source):
    bench.load(TWO_KEYS, source, suffix=suffix, settings=allowing(1))
    [reject] = rejects(bench)
    bench.drop()

    repaired = reject.text.heading + reject.text.row.replace(b"oops", b"7")
    bench.load(TWO_KEYS, repaired, suffix=reject.text.format)

    assert bench.rows() == [(2, "it's \\", 7)]


def test_a_reject_from_parquet_comes_back_as_csv(bench):
    out = io.BytesIO()
    parquet.write_table(pyarrow.table({"id": [1, 2], "name": ["a", 'b\\"'], "note": [1, 2**40]}), out)

    bench.load(TWO_KEYS, out.getvalue(), suffix="parquet", settings=allowing(1))

    [reject] = rejects(bench)
    assert reject.text == ("csv", b'"id","name","note"\n', b'"2","b\\\\""","1099511627776"\n')


@pytest.mark.parametrize("mode", ["logical"])
def test_a_row_that_a_generated_columns_function_cannot_take_is_a_bad_row(bench):
    bench.write("(a TEXT, b TEXT AS (JSON_EXTRACT(a, '$.x')) STORED)", "a\n{}\n{\n{}\n")
    with pytest.raises(BadValueError, match=r"line 3.*The row is refused"):
        bench.run()
    receipt = bench.run({"lightning": {"max-error": 1, "task-info-schema-name": ""}})
    assert (receipt.rows_imported, receipt.rows_rejected) == (2, 1)


def test_an_instant_in_a_repeated_hour_beside_a_local_timestamp_is_refused_or_exact(bench):
    instant = datetime(2024, 10, 27, 0, 30, tzinfo=UTC)
    pq.write_table(pa.table({"a": [instant], "b": [datetime(2024, 1, 2)]}), file := io.BytesIO())
    bench.write("(a TIMESTAMP NULL, b TIMESTAMP NULL)", file.getvalue(), suffix="parquet")
    with pytest.raises(BadValueError, match=r"row 1, column 1 .* time zone repeats"):
        bench.run({"tidb": {"session-vars": {"time_zone": "Europe/Berlin"}}})
    bench.run({"tidb": {"session-vars": {"time_zone": "+00:00"}}})
    assert bench.rows("UNIX_TIMESTAMP(a)") == [(instant.timestamp(),)]

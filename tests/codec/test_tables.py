"""What the recordings are too small or too sound to show."""

import pytest

from importer.errors import BadValueError, VerificationError
from importer.physical.codec import weights
from tests.simulator.tokens import SqlError
from tests.values.test_recordings import record_values

LAX = {"tidb": {"sql-mode": ""}}
PEOPLE = (
    "(id INT PRIMARY KEY, name VARCHAR(20) COLLATE utf8mb4_general_ci, born DATE, KEY by_name (name, born))"
)
TENFOLD = "(id INT PRIMARY KEY, n INT, tenfold TINYINT AS (n * 10) STORED)"


def rows_by_partition(bench):
    table = bench.server.table(bench.database, "t")
    keys = [key for key, _ in bench.server.pairs(bench.database, "t") if key[9:11] == b"_r"]
    prefixes = [b"t" + (2**63 + each["id"]).to_bytes(8) for each in table.partitions]
    return [[int.from_bytes(key[11:]) - 2**63 for key in keys if key.startswith(at)] for at in prefixes]


def test_generated_columns_stay_with_their_rows_across_statements_and_chunks(bench):
    columns = (
        "(id INT PRIMARY KEY, s VARCHAR(9), n INT DEFAULT 4, j VARCHAR(20) AS (CONCAT(s, n, id)) STORED)"
    )
    data = "id,s\n" + "".join(f"{n},é{n % 7}\n" for n in range(3000))
    settings = {"mydumper": {"max-region-size": 8192}, "tikv-importer": {"logical-import-batch-rows": 300}}
    assert bench.load(columns, data, settings=settings).mode == "physical"
    assert bench.rows("id, j") == [(n, f"é{n % 7}4{n}") for n in range(3000)]


def test_a_row_that_the_server_cannot_compute_is_named(bench):
    data = "id,n\n" + "".join(f"{n},{99 if n == 61 else 1}\n" for n in range(100))
    with pytest.raises(BadValueError, match=r"csv, line 63: The server cannot compute .* 'tenfold'"):
        bench.load(TENFOLD, data)


def test_what_a_lax_mode_bends_in_a_generated_column_is_counted(bench):
    [adjustment] = bench.load(TENFOLD, "id,n\n1,1\n2,99\n", settings=LAX).adjustments
    assert (adjustment.column, adjustment.count, bench.rows("tenfold")) == ("tenfold", 1, [(10,), (127,)])


def test_a_user_who_may_not_have_temporary_tables_gets_logical_mode(bench, monkeypatch):
    def deny(sql):
        if sql.startswith("CREATE TEMPORARY TABLE"):
            raise SqlError(1044, "Access denied")
        return sql

    monkeypatch.setattr(bench.server, "rewrite", deny)
    assert bench.load(TENFOLD, "id,n\n1,2\n").mode == "logical"
    assert any("CREATE TEMPORARY TABLES" in message for message in bench.report.messages)
    assert bench.rows() == [(1, 2, 20)]


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ("u CHAR(36) DEFAULT (UUID())", "a default that differs from row to row"),
        ("j JSON AS (JSON_ARRAY(d)) STORED", "cannot show exactly what it computes"),
    ],
)
def test_values_that_cannot_be_known_are_left_to_logical_mode(bench, column, reason):
    assert bench.load(f"(d DATE, {column})", "d\n2024-02-29\n").mode == "logical"
    assert any(reason in message for message in bench.report.messages)


def test_json_that_is_picked_from_a_column_keeps_its_doubles(bench, monkeypatch):
    def show_like_tidb(sql):
        return sql.replace(", `part` FROM", ", REPLACE(`part`, '1.0,', '1,') FROM")

    monkeypatch.setattr(bench.server, "rewrite", show_like_tidb)
    part = '[1.0, 1, "2.0", 18446744073709551616]'.replace('"', '""')
    columns = "(id INT PRIMARY KEY, doc JSON, same JSON, part JSON AS (JSON_EXTRACT(doc, '$.a')) STORED)"
    assert bench.load(columns, f'id,doc,same\n1,"{{""a"": {part}}}","{part}"\n').mode == "physical"
    [(key, record)] = bench.server.pairs(bench.database, "t")
    values = record_values([(key.hex(), record.hex())])
    assert values[4] == values[3]


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("HASH (MONTH(d)) PARTITIONS 3", [[3, 4], [2], [1]]),
        (
            "RANGE (YEAR(d)) (PARTITION a VALUES LESS THAN (2024), PARTITION b VALUES LESS THAN (2026))",
            [[3, 4], [1, 2]],
        ),
        (
            "LIST (YEAR(d)) (PARTITION a VALUES IN (2025, NULL), PARTITION b VALUES IN (1999, 2024))",
            [[2, 4], [1, 3]],
        ),
    ],
)
def test_rows_are_partitioned_by_a_part_of_their_date(bench, scheme, expected):
    data = "d\n2024-02-29\n2025-01-01\n1999-12-31\n\\N\n"
    assert bench.load(f"(d DATE) PARTITION BY {scheme}", data).mode == "physical"
    assert rows_by_partition(bench) == expected


def test_rows_without_a_partition_or_a_result_count_as_bad_rows(bench):
    columns = f"{TENFOLD} PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (5))"
    receipt = bench.load(columns, "id,n\n1,1\n7,1\n2,99\n3,3\n", settings={"lightning": {"max-error": 2}})
    assert (receipt.mode, receipt.rows_rejected, bench.rows()) == ("physical", 2, [(1, 1, 10), (3, 3, 30)])


def test_an_index_that_tidb_would_spell_otherwise_fails_verification(bench, monkeypatch):
    enter = weights.Weights._enter
    monkeypatch.setattr(
        weights.Weights,
        "_enter",
        lambda self, code, key: enter(self, code, b"\0?" if code == ord("é") else key),
    )
    names = ["René" if n == 50 else f"Ann {n}" for n in range(100)]
    with pytest.raises(VerificationError, match="cannot find an imported row through the key by_name"):
        bench.load(PEOPLE, "id,name,born\n" + "".join(f"{n},{names[n]},2001-02-03\n" for n in range(100)))


def test_looking_up_rows_takes_two_queries(bench):
    bench.server.statements.clear()
    bench.load(PEOPLE, "id,name,born\n1,O'Néil %s,2001-02-03\n2,\\N,\\N\n3,Zero,0000-00-00\n")
    assert sum("USE INDEX() LIMIT 200" in sql or "FORCE INDEX" in sql for sql in bench.server.statements) == 2
    assert not [message for message in bench.report.messages if "looked up" in message]

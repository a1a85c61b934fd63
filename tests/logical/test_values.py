import random
from decimal import Decimal

import pytest

from importer.errors import BadValueError
from importer.kernels.spans import BYTES, DEFAULT, NUMBER
from importer.logical.insert_kernels import BACKSLASH, QUOTE
from importer.logical.inserts import Dialect, Inserts
from importer.target.create_table import read_create_table
from importer.target.table import TableName
from tests.logical.support import batches_of, relay

LEFT_OUT = b"", DEFAULT


def awkward_records(count):
    chance = random.Random(1)
    return [
        (
            str(number),
            "".join(chance.choices("'\\\"\0\n\r\x1a%,()aé語😀", k=chance.randrange(70))),
            bytes(chance.choices(b"'\\\0\xe2\xf0\xff,", k=chance.randrange(70))),
        )
        for number in range(count)
    ]


@pytest.mark.parametrize("sql_mode", ["STRICT_ALL_TABLES", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES"])
def test_any_text_and_any_bytes_arrive_unchanged(job, sql_mode):
    job.create("(id INT, `a``%s` TEXT, b BLOB)")
    records = awkward_records(1000)
    assert job.load(records, tidb={"sql-mode": sql_mode}) == 1000
    assert job.stored() == [(int(number), text, data) for number, text, data in records]


@pytest.mark.parametrize("escape", [BACKSLASH, QUOTE])
def test_a_rows_values_can_be_read_back_from_its_statement(escape):
    table = read_create_table("CREATE TABLE t (id INT, a TEXT, b BLOB)", TableName("d", "t"), "utf8mb4_bin")
    records = [*awkward_records(200), (None, (b"\0'", BYTES), (b"", BYTES)), ("", (b"", BYTES), None)]
    [rows] = batches_of(table, records, 500)
    inserts = Inserts(Dialect(escape, 900, 5, 10**6), rows, 0)
    read = [inserts.values(statement, row) for statement in inserts.statements for row in statement.rows]
    assert read == [{column: rows.text(column, row) for column in range(3)} for row in range(len(records))]


def test_a_cells_kind_decides_how_the_server_reads_it(job):
    job.create("(id INT, b BIT(8), e ENUM('2','a','1'), s VARCHAR(9), n INT, d DECIMAL(30,2))")
    number, hexadecimal = (b"1", NUMBER), (b"1", BYTES)
    job.load(
        [
            ("1", "5", "1", "007", "-12", "-1234567890123456789012345.67"),
            ("2", number, number, (b"007", NUMBER), hexadecimal, ".5"),
            ("3", hexadecimal, None, (b"", BYTES), "1e2", (b"1.5E1", NUMBER)),
        ]
    )
    assert job.stored() == [
        (1, b"5", "1", "007", -12, Decimal("-1234567890123456789012345.67")),
        (2, b"\1", "2", "7", 49, Decimal("0.5")),
        (3, b"1", None, "", 100, Decimal(15)),
    ]


@pytest.mark.parametrize("cell", ["1),(2", "1-1", (b"1),(2", NUMBER), (b"e1", NUMBER), (b"", NUMBER)])
def test_what_is_no_number_is_never_read_as_sql(job, cell):
    job.create("(n INT)")
    with pytest.raises(BadValueError, match="line 1"):
        job.load([(cell,)])


def test_the_server_fills_in_defaults_and_generated_columns(job):
    job.create("(a INT DEFAULT 4, b INT DEFAULT 5, c INT AS (a + b) STORED)")
    job.load([("1", LEFT_OUT, "9"), (LEFT_OUT, LEFT_OUT, "9"), (LEFT_OUT,) * 3], batch_rows=2)
    assert job.stored() == [(1, 5, 6), (4, 5, 9), (4, 5, 9)]


@pytest.mark.parametrize(
    ("stated", "most_bytes", "count"),
    [
        ({}, 300 * 2**10, 4),
        ({"logical-import-batch-size": 11_000}, 11_000, 100),
        ({"logical-import-batch-rows": 50}, 51_000, 20),
    ],
)
def test_statements_keep_to_their_limits(job, stated, most_bytes, count):
    job.create("(a TEXT)")
    sent = []
    with relay(job.server, lambda sql: sent.append(sql) or "pass") as address:
        job.load([("x" * 1000,)] * 1000, batch_rows=1000, tidb=address, **{"tikv-importer": stated})
    sizes = [len(sql) for sql in sent if b"xxx" in sql]
    assert (len(sizes), max(sizes) <= most_bytes) == (count, True)


def test_a_row_may_span_several_packets_but_not_pass_the_limit(mariadb_job):
    mariadb_job.create("(a LONGBLOB)")
    records = [(b"x",), (b"'" * 2**23,)]
    with pytest.raises(BadValueError, match=r"t\.csv, line 2.*max_allowed_packet"):
        mariadb_job.load(records, tidb={"max-allowed-packet": 2**20})
    mariadb_job.load(records)
    assert mariadb_job.stored("LENGTH(a)") == [(1,), (2**23,)]


def test_the_servers_warnings_are_all_counted(job):
    job.create("(id INT, tiny TINYINT)")
    job.load([("1", "300")] * 100, tidb={"sql-mode": ""})
    assert sum(warning.count for warning in job.warnings) == 100
    assert job.warnings[0].column == "tiny"

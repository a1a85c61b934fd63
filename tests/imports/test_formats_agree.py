"""Each format has short cuts of its own, and each must lead to the same table whatever that table is like."""

import csv
import io
import json
import random
from datetime import date, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.imports.support import write_files

NAMES = "id", "colour", "word", "n", "price", "day"
COLUMNS = "colour CHAR(5), word VARCHAR(9) COLLATE utf8mb4_general_ci, n INT, price DECIMAL(8,2), day DATE"
KEY = "id BIGINT PRIMARY KEY"
TABLES = {
    "generated": f"({KEY}, {COLUMNS}, g VARCHAR(30) AS (CONCAT(word, n)) STORED, h INT AS (n + 1), KEY (h))",
    "defaults": f"(j JSON DEFAULT (JSON_ARRAY(1)), t CHAR DEFAULT 'x', {KEY}, {COLUMNS}, KEY (word(2)))",
    "partitions": f"(id BIGINT, {COLUMNS}, KEY (price)) PARTITION BY HASH (n) PARTITIONS 4",
    "ids": f"(own INT AUTO_INCREMENT, id BIGINT, {COLUMNS}, PRIMARY KEY (colour, own), KEY (own, day))",
    "conflicts": f"({KEY}, {COLUMNS}, UNIQUE KEY (word, n))",
}


def sample_rows():
    chance = random.Random(0)

    def maybe(value):
        return value if chance.random() < 0.9 else None

    return [
        (
            *(row, chance.choice(["red", "blue"]), chance.choice(["ké", "KE", "a'b"]), maybe(row % 97)),
            *(maybe(Decimal(row * 37 - 900) / 100), maybe(date(2024, 1, 1) + timedelta(row))),
        )
        for row in range(1, 241)
    ]


def as_csv(rows):
    cells = (["\\N" if value is None else value for value in row] for row in rows)
    csv.writer(text := io.StringIO()).writerows([NAMES, *cells])
    return text.getvalue()


def as_sql(rows):
    def literal(value):
        return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

    tuples = (f"({','.join(map(literal, row))})" for row in rows)
    return f"INSERT INTO t ({','.join(NAMES)}) VALUES {','.join(tuples)};"


def as_jsonl(rows):
    return "".join(json.dumps(dict(zip(NAMES, row, strict=True)), default=str) + "\n" for row in rows)


def as_parquet(rows):
    kinds = pa.int64(), pa.string(), pa.string(), pa.int32(), pa.decimal128(8, 2), pa.date32()
    columns = [list(column) for column in zip(*rows, strict=True)]
    pq.write_table(pa.table(columns, pa.schema(zip(NAMES, kinds, strict=True))), file := io.BytesIO())
    return file.getvalue()


def as_xlsx(rows):
    book = openpyxl.Workbook()
    for row in NAMES, *rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS = {"csv": as_csv, "sql": as_sql, "jsonl": as_jsonl, "parquet": as_parquet, "xlsx": as_xlsx}


@pytest.mark.parametrize("shape", TABLES)
@pytest.mark.parametrize("mode", ["physical"])
def test_every_format_gives_the_table_that_one_csv_file_gives(bench, shape):
    rows, source = sample_rows(), bench.folder

    def outcome(suffix, files):
        bench.drop()
        bench.folder = write_files(source / f"{suffix}-{files}", {})
        size = len(rows) // files
        contents = (WRITERS[suffix](rows[first : first + size]) for first in range(0, len(rows), size))
        settings = {"conflict": {"strategy": "replace"}} if shape == "conflicts" else {}
        receipt = bench.load(TABLES[shape], *contents, suffix=suffix, settings=settings)
        return receipt.mode, receipt.rows_lost, bench.rows(order="id")

    expected = outcome("csv", 1)
    assert (expected[0], expected[1] + len(expected[2])) == ("physical", len(rows))
    for suffix in WRITERS:
        for files in (3,) if suffix == "csv" else (1, 3):
            assert outcome(suffix, files) == expected, (suffix, files)

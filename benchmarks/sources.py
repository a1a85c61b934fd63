"""The sources on which TiDB Lightning was timed. Each writes seeded, headerless files into a folder."""

import gzip
import json
import random
import subprocess
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

import numpy as np

SYSBENCH = """id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL DEFAULT 0,
    c CHAR(120) NOT NULL DEFAULT '', pad CHAR(60) NOT NULL DEFAULT '', KEY k_1 (k)"""
LINEITEM = """l_orderkey BIGINT NOT NULL, l_partkey BIGINT NOT NULL, l_suppkey BIGINT NOT NULL,
    l_linenumber INT NOT NULL, l_quantity DECIMAL(15,2) NOT NULL, l_extendedprice DECIMAL(15,2) NOT NULL,
    l_discount DECIMAL(15,2) NOT NULL, l_tax DECIMAL(15,2) NOT NULL, l_returnflag CHAR(1) NOT NULL,
    l_linestatus CHAR(1) NOT NULL, l_shipdate DATE NOT NULL, l_commitdate DATE NOT NULL,
    l_receiptdate DATE NOT NULL, l_shipinstruct CHAR(25) NOT NULL, l_shipmode CHAR(10) NOT NULL,
    l_comment VARCHAR(44) NOT NULL, PRIMARY KEY (l_orderkey, l_linenumber)"""
EVENTS = """id CHAR(36) NOT NULL PRIMARY KEY, email VARCHAR(80) NOT NULL UNIQUE,
    kind ENUM('view','click','buy') NOT NULL, at DATETIME(3) NOT NULL, amount DECIMAL(12,2), score DOUBLE,
    detail JSON, note TEXT, KEY (at), KEY (kind, amount)"""
ROWS_PER_INSERT = 5000


def define(folder, columns, options="", table="t"):
    (folder / f"bench.{table}-schema.sql").write_text(f"CREATE TABLE {table} ({columns}) {options};\n")


def write_lines(folder, rows, line, files=4):
    for number in range(files):
        with (folder / f"bench.t.{number:03}.csv").open("w", encoding="utf-8") as out:
            span = range(int(rows * number / files), int(rows * (number + 1) / files))
            out.writelines(f"{line(row)}\n" for row in span)


def sysbench(folder, scale, files=8, suffix="csv"):
    define(folder, SYSBENCH)
    rows, generator = int(4e6 * scale), np.random.default_rng(0)
    form = b'%d,%d,"%s","%s"\n' if suffix == "csv" else b"(%d,%d,'%s','%s')"
    for number in range(files):
        with (folder / f"bench.t.{number:05}.{suffix}").open("wb") as out:
            last = rows * (number + 1) // files
            for first in range(rows * number // files, last, ROWS_PER_INSERT):
                ids = range(first + 1, min(first + ROWS_PER_INSERT, last) + 1)
                digits = generator.integers(ord("0"), ord("9") + 1, (len(ids), 180), np.uint8)
                digits[:, 11::12] = ord("-")
                cells = zip(
                    ids, generator.integers(1, rows, len(ids)).tolist(), map(bytes, digits), strict=True
                )
                lines = [form % (row_id, k, text[:119], text[120:179]) for row_id, k, text in cells]
                out.write(
                    b"".join(lines)
                    if suffix == "csv"
                    else b"INSERT INTO t VALUES\n%s;\n" % b",\n".join(lines)
                )


def lineitem(folder, scale, suffix="csv"):
    import pyarrow as pa
    from pyarrow import csv, parquet

    define(folder, LINEITEM)
    with tempfile.TemporaryDirectory() as generated:
        options = f"--scale-factor={scale / 2}", "--tables=lineitem", "--parts=4", f"--output-dir={generated}"
        subprocess.run(
            [Path(sys.executable).with_name("tpchgen-cli"), "parquet", *options],
            check=True,
            capture_output=True,
        )
        for number, part in enumerate(sorted(Path(generated).rglob("*.parquet"))):
            table, path = parquet.read_table(part), folder / f"bench.t.{number:03}.{suffix}"
            fields = [
                f.with_type(pa.string()) if pa.types.is_string_view(f.type) else f for f in table.schema
            ]
            table = table.cast(pa.schema(fields))
            if suffix == "csv":
                csv.write_csv(table, path, csv.WriteOptions(include_header=False))
            else:
                parquet.write_table(table, path, row_group_size=200_000)


def events(folder, scale, suffix="csv.gz"):
    define(folder, EVENTS, "COLLATE utf8mb4_general_ci")
    chance, rows = random.Random(0), int(250_000 * scale)
    names = ("Zoë", "Kai", "José", "王芳", "Ann", "Björn")

    def line(row):
        detail = {
            "page": f"/p/{chance.randrange(9999)}",
            "tags": chance.sample(range(50), 3),
            "ok": row % 2 == 0,
        }
        month, day, hour, minute, second, milli = map(chance.randrange, (12, 28, 24, 60, 60, 1000))
        fields = (
            str(uuid.UUID(int=chance.getrandbits(128))),
            f"{chance.choice(names)}.{row * 7919 % 10**9}@example.org",
            chance.choice(("view", "click", "buy")),
            f"2026-{month + 1:02}-{day + 1:02} {hour:02}:{minute:02}:{second:02}.{milli:03}",
            f"{chance.randrange(10**6) / 100:.2f}",
            repr(chance.random()),
            '"' + json.dumps(detail).replace('"', '""') + '"',
            "\\N" if row % 10 else '"line one\nline, ""two"""',
        )
        return ",".join(fields) + "\n"

    create = partial(gzip.open, compresslevel=3) if suffix.endswith(".gz") else open
    for number in range(4):
        with create(folder / f"bench.t.{number:03}.{suffix}", "wt", encoding="utf-8") as out:
            out.writelines(map(line, range(number * rows, (number + 1) * rows)))


def many_tables(folder, scale):
    chance = random.Random(0)
    for number in range(int(300 * scale)):
        define(folder, "id INT PRIMARY KEY AUTO_INCREMENT, name VARCHAR(20), KEY (name)", table=f"t{number}")
        rows = (f"{row},n{chance.randrange(999)}\n" for row in range(1, 101))
        (folder / f"bench.t{number}.csv").write_text("".join(rows))

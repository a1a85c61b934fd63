import random
from contextlib import suppress

import pytest

from importer.errors import SourceError, UnsupportedError
from importer.formats import text
from importer.formats.batch import MAX_FIELDS
from importer.formats.sql import script as script_module
from importer.target.table import TableName
from tests.formats.sql.generate import COLUMNS, script
from tests.formats.sql.helpers import Source, make_table

TABLE = make_table(" ".join(COLUMNS))
HEADER = b"/*!40101 SET NAMES binary*/;\n"
FRAGMENTS = [
    *(bytes([byte]) for byte in b"'\"`\\(),;#\n\r\0\x81\xff.-+e0x"),
    *b"/* */ /*! /*M! -- x' 0x 0b b' N' _binary CONVERT( USING NULL VALUES INSERT SET @@ :=".split(),
    *(
        b"SET NAMES gbk;",
        b"SET NAMES latin1;",
        b"SET sql_mode=ANSI;",
        b"\nDELIMITER $$\n",
        b"USE ",
        b"DROP TABLE ",
    ),
    *(b"CREATE TABLE t (a INT);", b"ALTER TABLE t ADD KEY (a), MODIFY a INT;", b"CREATE INDEX i ON t (a);"),
]


def random_source(rng, folder, data):
    sizes = rng.choice([1, 50, 700, 2**20]), rng.choice([1, 33, 200, 5000, 2**20])
    return Source(folder, data, {}, rng.random() < 0.3, *sizes)


@pytest.mark.parametrize("seed", range(15))
def test_any_chunk_and_batch_size_give_the_same_rows_and_lines(seed, tmp_path):
    rng = random.Random(seed)
    data, expected = script(rng, 20)
    for _ in range(4):
        rows = random_source(rng, tmp_path, data).rows(TABLE)
        assert [(row.line, row.values) for row in rows] == expected["t"]


@pytest.mark.parametrize("seed", range(15))
def test_tables_that_take_turns_in_a_dump_each_get_their_own_rows(seed, tmp_path):
    rng = random.Random(seed)
    data, expected = script(rng, 40, ("t", "u", "unwanted"))
    source = random_source(rng, tmp_path, b"USE db; " + data)
    contents = source.split(lambda name: name.table != "unwanted")
    found = {
        table.name: [(row.line, row.values) for row in source.rows(TABLE, table.chunks)]
        for table in contents.rows
    }
    assert found == {TableName("db", name): expected[name] for name in ("t", "u") if expected[name]}


@pytest.mark.parametrize("seed", range(8))
def test_any_bytes_give_rows_or_a_refusal_and_sizes_do_not_change_which(seed, tmp_path):
    rng = random.Random(seed)
    for _ in range(80):
        data = bytearray(b"USE db;CREATE TABLE t (a INT);" + script(rng, rng.randrange(3))[0])
        for _ in range(rng.choice([1, 1, 2, 6])):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 0, 1, 5, 900])] = rng.choice([b"", rng.randbytes(2), *FRAGMENTS])
        outcomes = []
        for source in (Source(tmp_path, bytes(data)), random_source(rng, tmp_path, bytes(data))):
            try:
                outcomes.append(source.rows(TABLE, source.scan(TABLE)))
            except (SourceError, UnsupportedError) as error:
                outcomes.append((error.at.line, error.problem) if hasattr(error.at, "line") else None)
        assert outcomes[0] == outcomes[1], data
        with suppress(SourceError, UnsupportedError):
            for table in source.split().rows:
                assert len(source.rows(TABLE, table.chunks)) == sum(chunk.rows for chunk in table.chunks)


def test_a_generated_file_cut_anywhere_inside_a_statement_is_an_error(tmp_path):
    data = HEADER + b"INSERT INTO `t` (`a`,`b`) VALUES\n(-1.5e3,'a\\'b'),\n(NULL,x'00'),\n"
    data += b'(_binary "x",CONVERT("{}" USING UTF8MB4));'
    for size in range(len(HEADER) + 1, len(data)):
        with pytest.raises(SourceError, match="The file ends") as caught:
            Source(tmp_path, data[:size]).scan(make_table())
        assert 2 <= caught.value.at.line <= data[:size].count(b"\n") + 1


def test_one_huge_insert_is_cut_into_chunks_that_account_for_the_file(tmp_path):
    data = b"INSERT INTO t VALUES " + b",".join(b"(%d,'),(;')" % row for row in range(5000)) + b";"
    source = Source(tmp_path, data, chunk_bytes=8000, batch_bytes=1000)
    chunks = source.scan(make_table())
    assert len(chunks) >= 8
    assert all(chunk.piece is None and chunk.end - chunk.start <= 9000 for chunk in chunks)
    assert sum(chunk.source_bytes for chunk in chunks) == len(data)
    assert [row.values[0] for row in source.rows(make_table(), chunks)] == [
        b"%d" % row for row in range(5000)
    ]


def test_one_row_inserts_fill_batches_without_python(tmp_path, monkeypatch):
    parsed, parse = [], script_module.parse_insert
    monkeypatch.setattr(script_module, "parse_insert", lambda head: parsed.append(head) or parse(head))
    source = Source(
        tmp_path, b"".join(b"INSERT INTO `t` (a, b) VALUES (%d,'x');\r\n" % n for n in range(3000))
    )
    assert [row.line for row in source.rows(make_table())] == list(range(1, 3001))
    assert source.batch_sizes == [3000]
    assert len(parsed) == 2  # The scan's first statement, and the read's second.


def test_a_chunk_has_one_time_zone(tmp_path):
    statement = b"SET time_zone='+0%d:00'; INSERT INTO t VALUES (1,2);\n"
    source = Source(tmp_path, b"".join(statement % hour for hour in (1, 1, 2)))
    assert [chunk.rows for chunk in source.scan(make_table())] == [2, 1]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_byte_order_mark_outranks_set_names(encoding, tmp_path):
    data = "SET NAMES latin1;\r\nINSERT INTO t VALUES (1,'é中');".encode(encoding)
    assert [str(row) for row in Source(tmp_path, data).rows(make_table())] == ["2: 1 | 'é中'"]


def test_a_file_that_changed_since_the_scan_is_an_error(tmp_path):
    source = Source(tmp_path, b"INSERT INTO t VALUES (1,2),(3,4);")
    chunks = source.scan(make_table())
    source.path.write_bytes(b"INSERT INTO t VALUES (1,2345678);")
    with pytest.raises(SourceError, match="changed"):
        source.rows(make_table(), chunks)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            b"INSERT INTO t VALUES\n(" + b"1," * 10**6,
            f"line 2: .* more values than the limit of {MAX_FIELDS:,}",
        ),
        (
            b"INSERT INTO t (" + b"a," * MAX_FIELDS + b"a) VALUES (1);",
            "line 1: .* more columns than the limit",
        ),
        (b"INSERT INTO t VALUES (1,2),\n(3,'" + b"x" * 2**24, "line 2: The row .* limit of 8 MiB"),
        (
            b"\nSELECT '" + b"x" * 5 * 2**20 + b"';",
            "line 2: This statement is longer than the limit of 4 MiB",
        ),
    ],
    ids=["values", "columns", "row", "statement"],
)
def test_input_past_a_limit_is_refused(data, message, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_ROW_BYTES", 8 * 2**20)
    with pytest.raises(SourceError, match=message):
        Source(tmp_path, data).scan(make_table())

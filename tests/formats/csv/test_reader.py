import json
import random
from pathlib import Path

import pytest

from importer.errors import SourceError
from importer.formats import text
from importer.formats.csv import tokenizer
from tests.formats.csv.helpers import read_csv

CASES = [
    case.strip().split("\n") for case in Path(__file__).with_name("cases.txt").read_text().split("\n== ")[1:]
]
DIALECTS = [
    {"separator": ",", "delimiter": '"', "terminator": "", "backslash-escape": True},
    {"separator": ";", "delimiter": '"', "terminator": "\r\n", "backslash-escape": False},
    {"separator": "||", "delimiter": "<<>", "terminator": "||\n", "backslash-escape": True},
    {"separator": "\t", "delimiter": "", "terminator": "\n", "backslash-escape": True},
]
PIECES = ["a", "é", " ", ",", ";", "|", "\t", '"', "<<>", "\\", "N", "\n", "\r", "\0", "x" * 40]


@pytest.mark.parametrize("batch_bytes", [1, 2**16])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_csv_is_read_as_documented(case, batch_bytes, tmp_path):
    _, given, *expected = case
    options = json.loads(given)
    try:
        rows, remarks = read_csv(tmp_path, options.pop("text").encode(), **options, batch_bytes=batch_bytes)
    except SourceError as error:
        assert [f"! {error}"[: len(expected[0])]] == expected
        return
    shown = [
        f"{line}: " + " | ".join("NULL" if v is None else repr(v.decode()) for v in row) for line, row in rows
    ]
    assert shown + [f"* {remark}" for remark in remarks] == expected


def spell(value, dialect):
    quote, escapes = dialect["delimiter"], dialect["backslash-escape"]
    if value is None:
        return "\\N"
    if escapes:
        value = value.replace("\\", "\\\\")
    if quote:
        return quote + value.replace(quote, quote * 2) + quote
    return value.replace("\t", "\\\t").replace("\n", "\\\n")


@pytest.mark.parametrize("seed", range(24))
def test_any_chunk_and_batch_size_gives_the_rows_that_were_written(seed, tmp_path):
    chance, dialect = random.Random(seed), DIALECTS[seed % len(DIALECTS)]
    data, expected = "", []
    for _ in range(200):
        values = ["".join(chance.choices(PIECES, k=chance.randrange(6))) for _ in range(3)]
        values = [None if value == "\\N" or chance.random() < 0.1 else value for value in values]
        expected.append(
            (data.count("\n") + 1, [value and value.encode() if value != "" else b"" for value in values])
        )
        data += dialect["separator"].join(spell(value, dialect) for value in values) + (
            dialect["terminator"] or "\n"
        )
    sizes = {"chunk_bytes": chance.choice([1, 100, 2**20]), "batch_bytes": chance.choice([1, 7, 64, 1000])}
    assert read_csv(tmp_path, data.encode(), dialect | {"header": False}, **sizes)[0] == expected


@pytest.mark.parametrize("escapes", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_long_quoted_fields_that_are_dense_with_escapes_end_where_they_should(seed, escapes, tmp_path):
    chance = random.Random(seed)
    spellings = {b'""': b'"', b"a": b"a", b",": b",", b"\n": b"\n", b"\xff": b"\xff"}
    spellings |= {b'\\"': b'"', b"\\\\": b"\\"} if escapes else {b"\\": b"\\"}
    rows = [[chance.choices(list(spellings), k=chance.randrange(1, 200)) for _ in "abc"] for _ in range(300)]
    data = b"".join(b",".join(b'"%b"' % b"".join(field) for field in row) + b"\n" for row in rows)
    dialect = {"header": False, "backslash-escape": escapes}
    found, _ = read_csv(tmp_path, data, dialect, batch_bytes=chance.choice([100, 5000]))
    assert [row for _, row in found] == [
        [b"".join(map(spellings.get, field)) for field in row] for row in rows
    ]


@pytest.mark.parametrize("seed", range(8))
def test_any_bytes_give_the_same_rows_or_the_same_error_at_any_size(seed, tmp_path):
    chance, dialect = random.Random(seed), DIALECTS[seed % len(DIALECTS)] if seed < 4 else {}
    marks = [dialect.get(mark, "") for mark in ("separator", "delimiter", "terminator")]
    for _ in range(150):
        data = "".join(chance.choices(PIECES + 3 * marks + ["\udcff"], k=chance.randrange(40)))
        data = (dialect.get("separator", ",").join("ab") + (marks[2] or "\n") + data).encode(
            errors="surrogateescape"
        )
        outcomes = []
        for batch_bytes in (3, 2**16):
            try:
                outcomes.append(read_csv(tmp_path, data, dialect, "a TEXT, b TEXT", batch_bytes, batch_bytes))
            except SourceError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1], data


@pytest.mark.parametrize("seed", range(12))
def test_the_short_cut_through_plain_fields_changes_nothing(seed, tmp_path, monkeypatch):
    chance, syntax = random.Random(seed), tokenizer._syntax
    dialect = {
        "header": False,
        "delimiter": chance.choice(['"', '"', ""]),
        "backslash-escape": seed % 4 > 0,
        "null": chance.choice([["\\N"], ["\\N"], [""], ["NULL", "\\N"]]),
        "empty-rows": chance.choice(["keep", "skip"]),
        "quoted-null-is-text": seed % 2 == 0,
        "trim-last-separator": seed % 3 == 0,
    }
    usual = [
        "",
        "a",
        "x" * chance.randrange(50, 70),
        "\\N",
        "NULL",
        '""',
        '"a,b"',
        '"\\N"',
        '"NULL"',
        '"' + ",y" * 40 + '"',
        "\udcff",
    ]
    odd = [
        '"a""b"',
        '"a\nb"',
        "\\Nb",
        "a\\,b",
        '"a" ',
        '"a"b',
        'a"',
        "\n",
        '"',
        "\\",
        "\r",
        ",",
        'a"b,c"',
        "a\\N",
        '"\\",b"',
    ]
    for _ in range(60):
        width, likeliest = chance.choice([6, 6, 50]), chance.choice([usual, ["\\N"] * 30, [""] * 30])
        fields = (usual + likeliest * 4) * chance.choice([1, 40]) + odd
        rows = [["a"] * width, *(chance.choices(fields, k=width) for _ in range(chance.choice([3, 9, 80])))]
        data = chance.choice(["\n", "\r\n"]).join(map(",".join, rows)).encode(errors="surrogateescape")
        columns = ", ".join(f"c{number} TEXT" for number in range(width))
        outcomes = []
        for change in ({}, {"is_plain": False, "fills_cells": True}):
            monkeypatch.setattr(
                tokenizer, "_syntax", lambda *key, change=change: syntax(*key)._replace(**change)
            )
            try:
                outcomes.append(
                    read_csv(tmp_path, data, dialect, columns, batch_bytes=chance.choice([99, 9999]))
                )
            except SourceError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1], data


def test_a_row_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_ROW_BYTES", 2**20)
    with pytest.raises(
        SourceError, match=r"line 42: The row that starts here is longer than the limit of 1 MiB"
    ):
        read_csv(tmp_path, b"a,b,c\n" + b"1,2,3\n" * 40 + b'1,2,"' + b"x" * 2**22)


def test_a_first_row_may_be_long_and_of_many_lines(tmp_path):
    value = b"line\n" * 50_000
    assert read_csv(tmp_path, b'1,"%s",3\n' % value, {"header": False})[0] == [(1, [b"1", value, b"3"])]


def test_too_many_fields_are_refused(tmp_path):
    with pytest.raises(SourceError, match="5,001 fields, and the limit is 4,096"):
        read_csv(tmp_path, b"x," * 5000 + b"x\n")

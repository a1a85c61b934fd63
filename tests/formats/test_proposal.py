import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from importer.config import build_settings
from importer.errors import SourceError, UnsupportedError
from importer.formats.batch import Reading
from importer.formats.readers import read_file
from importer.proposal.table import propose_table
from importer.sources.storage import open_storage
from importer.target.create_table import read_create_table
from importer.target.table import TableName
from importer.values.caster import Caster
from importer.values.rows import Rows
from importer.values.rules import CastRules
from tests.formats.typed_files import NAME, data_file


@pytest.fixture
def propose(tmp_path):
    def propose(*files, name=NAME, constants=None, **mydumper):
        """The statement, once every value is seen to fit its table unchanged. A string is a CSV file."""
        settings, storage = build_settings({"mydumper": mydumper}), open_storage(tmp_path)
        paths = [tmp_path / f"{i}.csv" if isinstance(file, str) else file for i, file in enumerate(files)]
        for path, file in zip(paths, files, strict=True):
            if path is not file:
                path.write_text(file, encoding="utf-8")
        found = [data_file(path).model_copy(update={"constants": constants or {}}) for path in paths]
        sql = propose_table(settings, storage, name, found, bool)
        table, csv = read_create_table(sql, name, "utf8mb4_bin"), settings.mydumper.csv
        reading = Reading(settings, storage, table, tmp_path / "pieces", 2**20, 2**16, bool, bool)
        rows, caster = Rows(table), Caster(table, lambda _, text: text, stored_forms=True)
        for batch in (batch for file in found for batch in read_file(reading, file)):
            rows.arrange(batch)
            rules = CastRules.of(
                "STRICT_ALL_TABLES", "+00:00", csv.date_order, csv.decimal_mark, batch.localized
            )
            caster.cast(rows, rules, range(len(table.columns)))
        assert caster.adjustments() == ()
        return sql

    return propose


def columns(sql):
    lines = [line.strip(" ,`") for line in sql.split("\n")[1:-1] if not line.startswith("  /*")]
    return dict(line.rsplit("` ", 1) for line in lines)


def quoted(values):
    return "a\n" + "".join(f'"{value}"\n' for value in values)


TEXT = "VARCHAR(64)"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["0", "-12", "\\N"], "BIGINT"),
        (["12", "007"], TEXT),
        (["4111111111111111"], TEXT),
        (["+4915112345"], TEXT),
        (["12E3"], TEXT),
        (["1", "1\n2"], TEXT),
        (["19.9", "-0.5", "3"], "DECIMAL(12,2)"),
        (["12345678901234567.123456789"], "DECIMAL(30,9)"),
        (["1.5e-40", "3"], "DOUBLE"),
        (["1.5e-3", "0.12345678901234567890"], "DECIMAL(30,20)"),
        (["0." + "1" * 31], "VARCHAR(255)"),
        (["1,234.50"], TEXT),
        (["true", "FALSE"], "BOOLEAN"),
        (["2024-02-29"], "DATE"),
        (["2024-02-29", "2023-02-29"], TEXT),
        (["2024-02-29", "2024-01-01T10:00:00.125", "2024-01-01 10:00"], "DATETIME(3)"),
        (["2024-01-01T10:00:00Z"], TEXT),
        (["03/04/2005"], TEXT),
        (["23:59:59"], "TIME"),
        (["\\N"], TEXT),
        (["x" * 100], "VARCHAR(255)"),
        (["x" * 600], "TEXT"),
        (["x" * 70_000], "LONGTEXT"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_type_loses_nothing(propose, values, expected):
    assert columns(propose(quoted(values))) == {"a": expected}


@pytest.mark.parametrize(
    ("stated", "values", "expected"),
    [
        ({"decimal-mark": ","}, ["1.234,5", "12"], "DECIMAL(12,2)"),
        ({"decimal-mark": ","}, ["1.234"], "BIGINT"),
        ({"decimal-mark": ","}, ["1.5"], TEXT),
        ({"decimal-mark": ","}, ["0.125"], TEXT),
        ({"decimal-mark": "."}, ["1,234.567"], "DECIMAL(13,3)"),
        ({"date-order": "dmy"}, ["31.12.2024", "2024-01-02"], "DATE"),
        ({"date-order": "mdy"}, ["1/2/2024 3:04"], "DATETIME"),
        ({"date-order": "mdy"}, ["31.12.2024"], TEXT),
        ({"date-order": "dmy"}, ["03/04/05"], TEXT),
    ],
)
def test_a_stated_locale_is_honoured(propose, stated, values, expected):
    assert columns(propose(quoted(values), csv=stated)) == {"a": expected}


def test_empty_strings_make_text_unless_they_are_null(propose):
    sql = propose("a,b\n1,\n2,3\n")
    assert columns(sql) == {"a": "BIGINT", "b": TEXT}
    assert "/* This would be BIGINT if its empty strings were NULL. */" in sql
    assert columns(propose("a,b\n1,\n2,3\n,\n", csv={"null": ""})) == {"a": "BIGINT", "b": "BIGINT"}


def propose_for(tmp_path, values, **sections):
    (path := tmp_path / "t.csv").write_text(quoted(values))
    return propose_table(build_settings(sections), open_storage(tmp_path), NAME, [data_file(path)], bool)


DAYS = [f"2024-01-{1 + number % 28:02}" for number in range(3000)]
PRICES = [f"{number}.50" for number in range(3000)]


@pytest.mark.parametrize(
    ("values", "typo", "expected"),
    [(DAYS, "2024-13-01", "DATE"), (PRICES, "12.5O", "DECIMAL(12,2)"), (PRICES, "1\n2", "DECIMAL(12,2)")],
    ids=["date", "decimal", "two lines"],
)
def test_a_typo_among_thousands_is_counted_and_leaves_the_type(tmp_path, values, typo, expected):
    sql = propose_for(tmp_path, [typo, *values, typo])
    assert columns(sql) == {"a": expected}
    assert f"/* 2 of 3,002 values would be rejected, such as {typo!r}." in sql


def test_a_typo_cannot_end_the_comment_that_shows_it(tmp_path):
    table = read_create_table(propose_for(tmp_path, [*PRICES, "1 */ b INT, /*"]), NAME)
    assert [(column.name, str(column.type)) for column in table.columns] == [("a", "DECIMAL(12,2)")]


@pytest.mark.parametrize(
    ("values", "sql_mode"),
    [
        ([*PRICES, "007"], "STRICT_ALL_TABLES"),
        ([*DAYS, "2024-01-01 10:00:00+02:00"], "STRICT_ALL_TABLES"),
        ([*PRICES, "12.5O"], ""),
        ([*PRICES, *["ask us"] * 40], "STRICT_ALL_TABLES"),
    ],
    ids=["zeros", "zone", "lax mode", "too many"],
)
def test_strays_that_would_be_changed_or_are_many_make_text(tmp_path, values, sql_mode):
    assert columns(propose_for(tmp_path, values, tidb={"sql-mode": sql_mode})) == {"a": TEXT}


def test_the_last_row_of_the_last_file_counts(propose):
    sql = propose("a\n1\n", "B,A\n" + "1,1234567\n" * 200_000 + "2,01\n")
    assert columns(sql) == {"a": TEXT, "B": "BIGINT"}
    assert "(200,002)" in sql


def test_titles_and_another_separator_are_understood(propose):
    assert columns(propose("\ufeffReport\n Order No ;Größe\n1;x\n")) == {"Order No": "BIGINT", "Größe": TEXT}


def test_a_row_is_not_taken_for_a_header(propose):
    with pytest.raises(SourceError, match=r"looks like data.*header = false"):
        propose("1,x\n2,y\n")
    assert columns(propose("1,x\n2,y\n", csv={"header": False})) == {"column_1": "BIGINT", "column_2": TEXT}
    assert list(columns(propose("town,2024\nx,2\n", csv={"header": True}))) == ["town", "2024"]


def test_rules_and_partitions_shape_the_columns(propose):
    rules = [{"rename": {"x" * 70: "long"}, "skip": ["junk"], "constant": {"source": "a"}}]
    sql = propose(f"id,junk,{'x' * 70}\n1,2,3\n", columns=rules, constants={"day": "2024-01-02"})
    assert columns(sql) == {"id": "BIGINT", "long": "BIGINT", "day": "DATE", "source": TEXT}
    sql = propose("1,2,x\n", csv={"header": False}, columns=[{"by-position": ["b", "", "a"]}])
    assert columns(sql) == {"b": "BIGINT", "a": TEXT}


@pytest.mark.parametrize(
    ("header", "message"),
    [("a,A,b", "by-position"), ("a,,b", "has no name"), ("a,🦎,b", "rename"), ("a,\x1b[2J,b", "rename")],
)
def test_a_name_that_no_column_can_have_asks_for_a_rule(propose, header, message):
    with pytest.raises(SourceError, match=message):
        propose(f"{header}\nx,y\n")


def test_what_has_no_fields_to_go_by_is_refused(propose, tmp_path):
    with pytest.raises(SourceError, match="0 fields"):
        propose("")
    (path := tmp_path / "t.sql").write_text("INSERT INTO t VALUES (1);")
    with pytest.raises(UnsupportedError, match="schema file"):
        propose(path)


def test_json_lines_go_by_their_own_types(propose, tmp_path):
    first = {"id": 10**17, "big": 10**30, "code": "12", "mixed": 1, "at": "2024-01-02 03:04:05", "tags": [1]}
    (path := tmp_path / "t.jsonl").write_text(
        json.dumps(first) + '\n{"ID":2,"mixed":"x","price":1.10,"exact":[0.12345678901234567890],"ok":true}'
    )
    expected = ["BIGINT", "DECIMAL(35,0)", TEXT, TEXT, "DATETIME", "JSON", "DECIMAL(12,2)", TEXT, "BIGINT"]
    assert columns(propose(path)) == dict(zip([*first, "price", "exact", "ok"], expected, strict=True))


def test_a_sheet_goes_by_its_cells(propose, tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Report"],
        [None, "zip", "price", "day"],
        [0, "00501", 19.99, date(2024, 1, 2)],
        [1, None, 3],
    ]:
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    sql = propose(path, columns=[{"skip": [""]}])
    assert columns(sql) == {"zip": TEXT, "price": "DECIMAL(12,2)", "day": "DATE"}


def test_parquet_goes_by_its_schema(propose, tmp_path):
    arrays = {
        "BIGINT UNSIGNED": pa.array([2**64 - 1], pa.uint64()),
        "SMALLINT": pa.array([1], pa.int16()),
        "DECIMAL(30,6)": pa.array([Decimal(1)], pa.decimal128(30, 6)),
        "DOUBLE": pa.array([0.1], pa.float32()),
        "BOOLEAN": pa.array([True]),
        "DATETIME(6)": pa.array([datetime(2100, 1, 1, tzinfo=UTC)]),
        "TIME(6)": pa.array([time(1)]),
        "LONGBLOB": pa.array([b"\xff"]),
        "JSON": pa.array([[1]]),
        TEXT: pa.array(["12"]),
    }
    pq.write_table(pa.table(arrays), path := tmp_path / "t.parquet")
    assert columns(propose(path)) == {name: name for name in arrays}
    pq.write_table(pa.table({"SMALLINT": [10**10]}), other := tmp_path / "u.parquet")
    assert columns(propose(path, other))["SMALLINT"] == "BIGINT"


@pytest.mark.parametrize("stated", [{}, {"decimal-mark": ",", "date-order": "dmy"}, {"decimal-mark": "."}])
def test_any_values_fit_their_proposal(propose, stated):
    rng = random.Random(6)
    shapes = [
        "9",
        "-99.9",
        "9.999",
        "9,999.99",
        "9.999,9",
        "9.9e-99",
        "9e+999",
        "-9.9E9",
        "9" * 15 + "." + "9" * 20,
    ]
    shapes += ["9999-09-19", "19.09.9999", "9999-09-19 19:59:59.999999", "19:59:59", "9/9/9999 9:59"]

    def value(shape):
        return "".join(str(rng.randrange(10)) if letter == "9" else letter for letter in shape)

    chosen = [rng.sample(shapes, rng.randint(1, 2)) for _ in range(400)]
    lines = [[f"c{i}" for i in range(400)], *([value(rng.choice(some)) for some in chosen] for _ in range(2))]
    types = columns(
        propose("".join(";".join(line) + "\n" for line in lines), csv=stated | {"separator": ";"})
    )
    assert {"BIGINT", "DATE", "TIME"} <= set(types.values())


def test_a_server_takes_odd_names_and_wide_tables(propose, sql_target, database):
    names = [
        "select",
        "a`b",
        "x'); DROP TABLE t; --",
        "two\nlines",
        "苔",
        "100%",
        *(f"c{i}" for i in range(300)),
    ]
    content = "".join(
        ",".join(f'"{field}"' for field in row) + "\n" for row in (names, ["x" * 100] * len(names))
    )
    sql_target.query(f"CREATE DATABASE {database}; {propose(content, name=TableName(database, 't'))}")
    assert [row[0] for row in sql_target.query(f"SHOW COLUMNS FROM {database}.t")] == names

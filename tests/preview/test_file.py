import gzip
import io

import openpyxl
import pyarrow.parquet
import pytest

from importer.config import build_settings
from importer.preview.file import preview_file
from importer.preview.presets import PRESETS
from importer.preview.rows import ROWS_SHOWN
from lightning_web.jobs.documents import nest

REPORT = (
    "Umsatz Q3\r\n"
    "Nr;Kunde;Datum;Betrag\r\n"
    "1;Müller & Söhne;31.07.2024;1.234,50\r\n"
    "2;Café Groß;01.08.2024;\r\n"
    "3;Jäger;02.09.2024;7,25\r\n"
).encode("cp1252")


@pytest.fixture
def look(tmp_path):
    def look(content, name="shop.orders.csv", target=None, sections=None, **stated):
        (tmp_path / name).write_bytes(content)
        document = {"mydumper": {"data-source-dir": str(tmp_path), **stated}, **(target or sections or {})}
        return preview_file(build_settings(document), has_target=bool(target))

    return look


def proposed(preview):
    return {each.key.rpartition(".")[2]: (each.value, each.is_question) for each in preview.proposals}


def texts(preview):
    return [[cell.text if cell.state != "null" else None for cell in row.cells] for row in preview.rows]


def defining(columns):
    return {"target-table": "shop.orders", "target-definition": f"CREATE TABLE t ({columns})"}


def test_a_european_report_gets_its_settings_and_a_table(look):
    preview = look(REPORT, "Q3 final (2).csv")
    assert proposed(preview) == {
        "target-table": ("test.q3_final_2", True),
        "data-character-set": ("windows-1252", True),
        "separator": (";", False),
        "header": (True, False),
        "null": (["\\N", ""], False),
        "date-order": ("dmy", False),
        "decimal-mark": (",", False),
    }
    assert [column.type for column in preview.columns] == ["BIGINT", "VARCHAR(64)", "DATE", "DECIMAL(12,2)"]
    assert texts(preview)[:2] == [
        ["1", "Müller & Söhne", "31.07.2024", "1.234,50"],
        ["2", "Café Groß", "01.08.2024", None],
    ]
    assert (preview.rows[0].line, preview.rows[0].cells[3].value) == (3, "1234.50")
    assert "`Datum` DATE" in preview.proposed_definition
    assert not preview.problems


@pytest.mark.parametrize(
    ("rows", "key", "expected"),
    [
        ("a,b\n1,03/04/2024\n", "date-order", ("dmy", True)),
        ("a,b\n1,03/24/2024\n", "date-order", ("mdy", False)),
        ("a,b\n1,2024-03-04\n", "date-order", None),
        ("a;b\n1;1,234\n", "decimal-mark", (".", True)),
        ("a;b\n1;1,234.5\n", "decimal-mark", (".", False)),
        ("a,b\n1,1.5\n", "decimal-mark", None),
        ("a,b\n1,C:\\Users\n", "backslash-escape", (False, False)),
        ("a,b\n1,\\N\n", "backslash-escape", (True, False)),
        ("a,b\n1,C:\\temp\n", "backslash-escape", (True, True)),
        ("1|x\n2|y\n", "header", (False, True)),
        ("a,b\nx,y\n", "header", (True, True)),
        ("a,b\n1,NA\nNA,France\n", "null", (["\\N", "NA"], True)),
        ("a,b\n1,NA\n2,France\n", "null", None),
    ],
)
def test_only_an_ambiguous_setting_is_a_question(look, rows, key, expected):
    assert proposed(look(rows.encode())).get(key) == expected


@pytest.mark.parametrize("sql_mode", ["STRICT_ALL_TABLES", ""])
@pytest.mark.parametrize(
    ("row", "expected"),
    [(b'Zoe,"\xff\xd8\xe0"', ("binary", False)), (b"M\xfcller & S\xf6hne,x", ("windows-1252", True))],
)
def test_raw_bytes_in_a_blob_are_not_taken_for_another_character_set(look, row, expected, sql_mode):
    table, sections = defining("name TEXT, photo BLOB"), {"tidb": {"sql-mode": sql_mode}}
    preview = look(b"name,photo\n" + row + b"\n", sections=sections, **table)
    assert proposed(preview)["data-character-set"] == expected


@pytest.mark.parametrize(
    ("amount", "expected"), [("7", (["\\N"], False)), ("", (["\\N", ""], True))], ids=["kept", "asked"]
)
def test_an_empty_string_among_postcodes_does_not_become_null_unasked(look, amount, expected):
    rows = f"id,zip,amount\n1,10115,5\n2,,{amount}\n"
    preview = look(rows.encode(), **defining("id INT, zip TEXT, amount INT"))
    assert proposed(preview)["null"] == expected


def test_a_stated_setting_is_obeyed_and_not_proposed(look):
    preview = look(b"a;b\n1;2\n", csv={"separator": ","})
    assert "separator" not in proposed(preview)
    assert texts(preview) == [["1;2"]]


def test_bad_cells_are_explained_even_below_the_first_rows(look):
    rows = "".join(f"{number},{'many' if number == 500 else number}\n" for number in range(1, 900))
    preview = look(f"id,amount\n{rows}".encode(), **defining("id INT, amount INT, note TEXT"))
    assert (preview.rows_sampled, preview.bad_rows, len(preview.rows)) == (899, 1, ROWS_SHOWN + 1)
    assert [cell.state for cell in preview.rows[-1].cells] == ["value", "bad", "default"]
    assert (preview.rows[-1].line, preview.rows[-1].cells[1].problem) == (501, "'many' is not a valid INT.")


def test_rows_are_shown_although_a_field_has_no_column(look):
    table = defining("id INT, amount INT")
    preview = look(b"id,total\n1,2\n", **table)
    assert "no column 'total'" in preview.problems[0].problem
    assert [(field.name, field.column) for field in preview.fields] == [("id", "id"), ("total", "")]
    assert (texts(preview), preview.table_columns) == ([["1", "2"]], ["id", "amount"])
    mapped = look(b"id,total\n1,2\n", columns=[{"rename": {"total": "amount"}}], **table)
    assert (mapped.problems, mapped.fields[1].column) == ([], "amount")


def test_the_rows_before_a_broken_one_are_shown(look):
    preview = look(b"a,b\n1,2\n3\n")
    assert texts(preview) == [["1", "2"]]
    assert [problem.place for problem in preview.problems] == ["shop.orders.csv, line 3"]


def test_only_the_head_of_a_large_file_is_read(look):
    whole = gzip.compress(b"a,b\n" + b'1,"two\nlines"\n' * 2_000_000, 1)
    preview = look(whole[: len(whole) // 2], "shop.orders.csv.gz")  # The cut would be an error.
    assert not preview.problems
    assert 0 < preview.rows_sampled < 50_000
    assert "a sample" in preview.proposed_definition


def test_json_lines_and_inserts_are_shown_too(look, tmp_path):
    assert texts(look(b'{"id": 1, "tag": null}\n', "shop.orders.jsonl")) == [["1", None]]
    (tmp_path / "shop.orders.jsonl").unlink()
    (tmp_path / "shop.orders-schema.sql").write_text("CREATE TABLE orders (id INT, tag TEXT);")
    preview = look(b"INSERT INTO orders VALUES (1,'a');", "shop.orders.sql")
    assert (texts(preview), preview.table_origin) == ([["1", "a"]], "source")


def test_the_targets_own_table_outranks_a_definition(look, sql_target, database):
    sql_target.query(f"CREATE DATABASE {database}; CREATE TABLE {database}.t (a TINYINT)")
    target = {"tidb": {key: getattr(sql_target, key) for key in ("host", "port", "user", "password")}}
    preview = look(b"a\n300\n", f"{database}.t.csv", target)
    assert (preview.table_origin, preview.bad_rows) == ("target", 1)


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
def test_each_preset_reads_its_own_dialect(look, preset):
    stated = nest(preset.settings)["mydumper"]
    separator, null = stated["csv"]["separator"], stated["csv"]["null"][0]
    header = f"a{separator}b\n" * stated["csv"]["header"]
    assert texts(look(f"{header}1{separator}{null}\n".encode(), **stated)) == [["1", None]]


def test_a_sheet_and_a_parquet_file_are_shown_with_their_fields(look, tmp_path):
    book, sheet, parquet = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in ("id", "day"), (1, "31.07.2024"):
        book.active.append(row)
    book.save(sheet)
    preview = look(sheet.getvalue(), "shop.orders.xlsx")
    assert (proposed(preview), preview.columns[1].type) == ({"date-order": ("dmy", False)}, "DATE")
    (tmp_path / "shop.orders.xlsx").unlink()
    pyarrow.parquet.write_table(pyarrow.table({"id": [1, None]}), parquet)
    preview = look(parquet.getvalue(), "shop.orders.parquet")
    assert (texts(preview), preview.fields[0].column) == ([["1"], [None]], "id")


def test_a_broken_row_is_reported_even_where_the_job_would_tolerate_it(look):
    preview = look(b"a,b\n1,2\n3\n4,5\n", sections={"lightning": {"max-error": 5}})
    assert [row.cells[0].state for row in preview.rows] == ["value", "bad", "value"]
    assert "has 1 field" in preview.rows[1].cells[0].problem

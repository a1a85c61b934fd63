import random
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from importer.errors import BadValueError, ImporterError, SourceError
from importer.formats.xlsx import workbook
from importer.formats.xlsx.reader import SheetReader
from importer.target.table import ColumnType, Family
from tests.formats.typed_files import Loaded, Number, table_of

TABLE = table_of("id", "name")
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.xlsx"


def save(path, rows, formats=None, epoch=CALENDAR_WINDOWS_1900, **other_sheets):
    book = openpyxl.Workbook()
    book.epoch = epoch
    for sheet, its_rows in [
        (book.active, rows),
        *((book.create_sheet(n), r) for n, r in other_sheets.items()),
    ]:
        for row in its_rows:
            sheet.append(row)
    for name, code in (formats or {}).items():
        book.active[name].number_format = code
    book.save(path)
    return path


def edit(path, old, new, part=SHEET):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    parts[part] = parts[part].replace(old, new)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def with_cell(path, xml):
    """A sheet whose one row of data is a cell written out as Excel would."""
    return edit(save(path, [["a"], [7]]), b'<c r="A2" t="n"><v>7</v></c>', xml.encode())


def load(path, table=TABLE, *sizes, **settings):
    return Loaded(SheetReader, path, table, *sizes, **settings)


def column_of(path, **settings):
    return load(path, table_of("a"), **settings).column


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ("3", "3"),
        ("3.0", "3"),
        ("0.30000000000000004", "0.3"),
        ("19.989999999999998", "19.99"),
        ("1.4999999999999999E-7", "0.00000015"),
        ("1.2345678901234568E+17", "123456789012346000"),
        ("9007199254740993", "9007199254740993"),
        ("1E+300", "1e+300"),
    ],
)
def test_numbers_are_spelt_as_excel_shows_them(path, saved, expected):
    [cell] = column_of(with_cell(path, f"<c><v>{saved}</v></c>"))
    assert (cell, type(cell)) == (expected, Number)


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_dates_and_times_are_in_iso_form(path, epoch):
    expected = {
        date(2024, 2, 29): "2024-02-29",
        date(1904, 1, 1): "1904-01-01",
        date(1850, 7, 4): "1850-07-04",
        datetime(2024, 1, 2): "2024-01-02 00:00:00",
        datetime(9999, 12, 31, 3, 4, 5, 678_000): "9999-12-31 03:04:05.678",
        time(0, 0): "00:00:00",
        time(23, 59, 59): "23:59:59",
        timedelta(hours=30, seconds=1): "30:00:01",
        timedelta(minutes=-90): "-01:30:00",
    }
    assert column_of(save(path, [["a"], *zip(expected)], epoch=epoch)) == list(expected.values())


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (501, "00000", "00501"),
        (0.125, "0.0%", "0.125"),
        (1234.567, '#,##0.00 "days"', "1234.567"),
        (45000.5, "dd.mm.yyyy", "2023-03-15 12:00:00"),
        (1.5, "[$-x-systime]h:mm:ss AM/PM", "36:00:00"),
    ],
)
def test_a_format_gives_meaning_but_hides_nothing(path, value, code, expected):
    assert column_of(save(path, [["a"], [value]], {"A2": code})) == [expected]


def test_east_asian_built_in_date_formats_are_dates(path):
    save(path, [["a"], [45000]], {"A2": "mm-dd-yy"})
    assert column_of(edit(path, b'numFmtId="14"', b'numFmtId="31"', "xl/styles.xml")) == ["2023-03-15"]


def test_text_booleans_and_empty_cells(path):
    rows = [["id", "name"], [True, " 007 "], [False, None], [None, "\\N"], ["é", "a_x000D_\n_x005F_x0041_"]]
    assert load(save(path, rows)).rows == [("1", " 007 "), ("0", None), (None, None), ("é", "a\r\n_x0041_")]


def test_rich_text_is_joined_without_its_phonetic_guide(path):
    xml = '<c t="inlineStr"><is><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></is></c>'
    assert column_of(with_cell(path, xml)) == ["東京"]


def with_shared_string(path, cells, text):
    with zipfile.ZipFile(with_cell(path, cells), "a") as archive:
        archive.writestr(
            "xl/strings.xml", f'<sst xmlns="{SHEET_MAIN_NS}"><si><t/></si><si><t>{text}</t></si></sst>'
        )
    part = f'<Override PartName="/xl/strings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    return edit(path, b"</Types>", part.encode(), "[Content_Types].xml")


def test_shared_strings_are_looked_up_within_a_limit(path):
    cell = '<c t="s"><v>1</v></c>'
    assert column_of(with_shared_string(path, cell, "a&amp;b")) == ["a&b"]
    with pytest.raises(SourceError, match="a row of more than 16 MiB"):
        column_of(with_shared_string(path, cell * 1000, "x" * 30_000))


def test_a_formula_gives_its_saved_value(path):
    xml = '<c><f>1+1</f><v>2</v></c></row><row><c t="str"><f>""</f><v></v></c>'
    xml += '</row><row><c t="str"><v>x</v></c>'
    assert column_of(with_cell(path, xml)) == ["2", "x"]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<c t="e"><f>NA()</f><v>#N/A</v></c>', "holds the error '#N/A'"),
        ("<c><f>1+1</f><v/></c>", "has a formula with no saved value"),
        ('<c t="str"><f>B1</f></c>', "has a formula with no saved value"),
        ("<c><f>1+1</f><v>0</v></c>", "has a formula with no saved value"),
    ],
)
def test_a_cell_without_a_value_is_never_a_silent_null(path, xml, message):
    with pytest.raises(BadValueError, match=f"t.xlsx, row 2: Cell A2 {message}"):
        column_of(with_cell(path, xml))


def test_zero_is_a_formulas_value_in_a_calculated_workbook(path):
    with_cell(path, "<c><f>1-1</f><v>0</v></c>")
    assert column_of(edit(path, b'fullCalcOnLoad="1"', b"", "xl/workbook.xml")) == ["0"]


def test_an_error_may_be_declared_null_or_lie_in_a_skipped_column(path):
    save(path, [["id", "name", "junk"], [1, "#N/A", "#REF!"]])
    assert load(path, csv={"null": "#N/A"}, columns=[{"skip": ["junk"]}]).rows == [("1", None)]


@pytest.mark.parametrize("days", [0, 60, 10**9])
def test_a_date_that_never_was_is_an_error(path, days):
    with pytest.raises(BadValueError, match=r"Cell A2 .* as a date"):
        column_of(save(path, [["a"], [days]], {"A2": "yyyy-mm-dd"}))


def test_a_count_of_days_is_not_read_as_a_dates_digits(path):
    table = table_of(a=ColumnType(Family.DATE))
    assert load(save(path, [["a"], [20240131]]), table).column == ["20240131"]
    with pytest.raises(BadValueError, match="Cell A2 holds the plain number 41101"):
        load(save(path, [["a"], [41101]]), table)


def test_titles_empty_rows_and_empty_columns_are_passed_over(path):
    rows = [["Report"], [], [None, "NAME ", None, "Id"], [None, "x", None, 1], [], [None, None, None, 2]]
    loaded = load(save(path, rows))
    assert (loaded.rows, loaded.lines) == ([("1", "x"), ("2", None)], [4, 6])
    assert loaded.remarks == ["t.xlsx: The header is on row 3; what is above is skipped."]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, "x"], [2, "y"]], "row 1: The first row should be a header"),
        ([[1, "x"], ["id", "name"], [2, "y"]], "row 1: This line stands above the header"),
        ([["id", "name"], [1, "x"], [2, "y", None, "note"]], "row 3: Cell D3 has a value"),
        ([["id", "nmae"], [1, "x"]], "row 1, column 2: .* no column 'nmae'"),
    ],
)
def test_no_value_is_left_out_unseen(path, rows, message):
    with pytest.raises(SourceError, match=message):
        load(save(path, rows))


def test_a_row_is_not_skipped_as_a_header(path):
    with pytest.raises(SourceError, match=r"row 1: .* looks like a row"):
        load(save(path, [[1, "x"], [2, "y"]]), csv={"header-schema-match": False})


def test_fields_go_by_position_without_a_header(path):
    assert load(save(path, [[None, 1, "x"]]), csv={"header": False}).rows == [("1", "x")]
    assert load(save(path, [[None, "x"]]), csv={"header": False}).rows == [(None, "x")]
    assert load(save(path, [["p", "q"], [1]]), csv={"header-schema-match": False}).rows == [("1", None)]


def test_the_sheet_is_the_stated_one_or_the_only_one_with_data(path):
    assert column_of(save(path, [], Data=[["a"], [1]])) == ["1"]
    save(path, [["a"], [1]], More=[["a"], [2]])
    assert column_of(path, sheet="more") == ["2"]
    with pytest.raises(SourceError, match=r"Several sheets hold data: 'Sheet', 'More'.*mydumper\.sheet"):
        column_of(path)
    with pytest.raises(SourceError, match="no sheet named 'x', only 'Sheet', 'More'"):
        column_of(path, sheet="x")


@pytest.mark.parametrize("rows", [[], [["a"]]])
def test_a_sheet_without_rows_has_no_chunks(path, rows):
    assert column_of(save(path, rows)) == []


def test_the_stated_size_of_a_sheet_is_not_trusted(path):
    save(path, [["id", "name"], [1, "x"]])
    assert load(edit(path, b'ref="A1:B2"', b'ref="A1"')).rows == [("1", "x")]


def test_a_cell_in_the_far_corner_costs_nothing(path):
    with_cell(path, '<c r="A2"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c>')
    with pytest.raises(SourceError, match="Cell XFD1048576 has a value"):
        column_of(path)


def test_what_follows_the_rows_counts_towards_no_limit(path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ELEMENT_BYTES", 10**5)
    links = "".join(f'<hyperlink ref="A{row}" location="B{row}"/>' for row in range(9000))
    edit(
        save(path, [["a"], [1], [2]]),
        b"</sheetData>",
        f"</sheetData><hyperlinks>{links}</hyperlinks>".encode(),
    )
    assert column_of(path) == ["1", "2"]


def test_rows_keep_their_order_wherever_they_lie(path):
    edit(save(path, [[], [2], [3]]), b"<sheetData>", b'<row r="1"><c><v>1</v></c></row><sheetData>')
    assert column_of(path, csv={"header": False}) == ["1", "2", "3"]


def test_a_zip_bomb_is_refused_unread(path):
    with pytest.raises(SourceError, match="200 times its size"):
        column_of(with_cell(path, "<c/>" * 5_000_000))


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_CELLS", 1000), ("MAX_UNPACKED_BYTES", 10**5), ("MAX_ELEMENT_BYTES", 10**5)]
)
def test_each_limit_is_a_clear_refusal(path, monkeypatch, limit, value):
    monkeypatch.setattr(workbook, limit, value)
    with pytest.raises(SourceError, match="which is the limit"):
        column_of(with_cell(path, "".join(f'<c s="{style}"/>' for style in range(30_000))))


def test_another_format_is_an_error_that_names_the_file(path):
    path.write_text("id,name\n")
    with pytest.raises(SourceError, match=r"t\.xlsx: This cannot be read as an \.xlsx workbook"):
        load(path)


def test_random_damage_never_crashes_or_changes_rows(path):
    rng, outcomes = random.Random(1), set()
    original = save(path, [["id", "name"], [1, "x"], [2, date(2020, 1, 2)]]).read_bytes()
    for _ in range(200):
        damaged = bytearray(original)
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            outcomes.add(tuple(load(path).rows))
        except ImporterError as error:
            outcomes.add(error.at.file)
    assert outcomes == {(("1", "x"), ("2", "2020-01-02")), "t.xlsx"}


@pytest.mark.parametrize("seed", range(3))
def test_any_chunk_and_batch_size_give_the_same_rows(path, seed):
    rng = random.Random(seed)
    rows = [
        [rng.choice([None, 1, 2.5, "a\nb", '"苔"' * 20, date(2020, 1, 2)]) for _ in "ab"] for _ in range(200)
    ]
    save(path, [["id", "name"], *rows])
    expected = [tuple(value and str(value) for value in row) for row in rows if any(row)]
    for sizes in [(1, 1), (500, 64), (2**20, 2**16)]:
        loaded = load(path, TABLE, *sizes)
        assert loaded.rows == expected
        assert loaded.lines == [number for number, row in enumerate(rows, start=2) if any(row)]
        assert sum(chunk.source_bytes for chunk in loaded.chunks) == path.stat().st_size

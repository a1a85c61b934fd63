"""What a user meets: spellings that are read rightly or refused, errors, and the count of changed values."""

import numpy as np
import pytest

from importer.errors import BadValueError, SettingsError
from importer.kernels.spans import BYTES, DEFAULT, NUMBER, TEXT
from importer.target.table import Column, ColumnType, Family
from importer.values.caster import Caster
from tests.values.samples import member_type, text_type
from tests.values.support import LAX, STRICT, cast_cells, cast_one, fold_case, make_rows, rules

INT, MONEY = ColumnType(Family.INTEGER, 4), ColumnType(Family.DECIMAL, 10, 2)
DATE, DATETIME, TIMESTAMP = ColumnType(Family.DATE), ColumnType(Family.DATETIME), ColumnType(Family.TIMESTAMP)
TIME, YEAR, DOUBLE = ColumnType(Family.TIME), ColumnType(Family.YEAR), ColumnType(Family.DOUBLE)
FLAG, BYTE = ColumnType(Family.BIT, 1), ColumnType(Family.BIT, 8)
NAME, COLOUR, JSON = text_type(Family.VARCHAR, 20), member_type(Family.ENUM), ColumnType(Family.JSON)


def csv(sql_mode=STRICT, time_zone="+02:00", **options):
    return rules(sql_mode, time_zone, localized=True, **options)


# Each has the text sent to a server, and whether the kernel must take it without help from Python.
SPELLINGS = [
    (INT, "1.0", {}, "1", True),
    (INT, " +5 ", {}, "5", True),
    (INT, "1.2E+3", {}, "1200", True),
    (INT, "True", {}, "1", True),
    (INT, "1,234", {"decimal_mark": "."}, "1234", True),
    (INT, "1.234", {"decimal_mark": ","}, "1234", True),
    (INT, "1\u202f234", {"decimal_mark": ","}, "1234", False),
    (MONEY, "-1.234.567,5", {"decimal_mark": ","}, "-1234567.5", True),
    (MONEY, "1'234.50", {"decimal_mark": "."}, "1234.50", True),
    (MONEY, (b"1.25", NUMBER), {"decimal_mark": ","}, "1.25", True),
    (DOUBLE, "1,5e-3", {"decimal_mark": ","}, "1.5e-3", True),
    (DOUBLE, "0.30000000000000004", {}, "0.30000000000000004", True),
    (FLAG, "0", {}, "0", True),
    (FLAG, "FALSE", {}, "0", True),
    (FLAG, "\x01", {}, "1", True),
    (FLAG, "1.0", {}, "1", False),
    (BYTE, (b"1e2", NUMBER), {}, "100", False),
    (YEAR, (b"0", NUMBER), {}, "0000", False),
    (YEAR, "0", {}, "2000", False),
    (DATE, "2024/1/5", {}, "2024-01-05", True),
    (DATE, "20240105", {}, "2024-01-05", True),
    (DATE, "2024-01-05 00:00:00", {}, "2024-01-05", True),
    (DATE, "0000-00-00", {}, "0000-00-00", True),
    (DATE, "03/04/05", {"date_order": "dmy"}, "2005-04-03", True),
    (DATE, "03/04/05", {"date_order": "mdy"}, "2005-03-04", True),
    (DATE, "03/04/05", {"date_order": "ymd"}, "2003-04-05", True),
    (DATE, "2024-01-05", {"date_order": "dmy"}, "2024-01-05", True),
    (DATE, "31122024", {"date_order": "dmy"}, "2024-12-31", False),
    (DATE, "5 Jan 2024", {}, "2024-01-05", False),
    (DATE, "Friday, January 5th, 2024", {}, "2024-01-05", False),
    (DATE, "Sept. 5, 24", {}, "2024-09-05", False),
    (DATE, "05-JAN-24", {"date_order": "dmy"}, "2024-01-05", False),
    (DATE, (b"240105", NUMBER), {}, "2024-01-05", False),
    (DATETIME, "12/31/2024 12:05 AM", {"date_order": "mdy"}, "2024-12-31 00:05:00", True),
    (DATETIME, "2024-01-05 03:04:05 PM", {}, "2024-01-05 15:04:05", True),
    (DATETIME, "2024-01-05 03:04:05 UTC", {}, "2024-01-05 05:04:05", True),
    (DATETIME, "2024-01-05T23:04:05-01:30", {}, "2024-01-06 02:34:05", True),
    (DATETIME, "2024-01-05T03:04+01", {}, "2024-01-05 04:04:00", False),
    (DATETIME, "2024-01-05 03:04:05,000 +0000 UTC", {}, "2024-01-05 05:04:05", False),
    (DATETIME, "20240105T030405Z", {}, "2024-01-05 05:04:05", False),
    (DATETIME, "Jan 5, 2024, 3:04\u202fp.m.", {}, "2024-01-05 15:04:00", False),
    (DATETIME, "Fri, 05 Jan 2024 03:04:05 GMT", {}, "2024-01-05 05:04:05", False),
    (TIMESTAMP, "2024-07-01T10:00:00Z", {"time_zone": "Europe/Berlin"}, "2024-07-01 12:00:00", True),
    (TIME, "3:04 pm", {}, "15:04:00", True),
    (COLOUR, "Green", {}, "Green", True),
    (COLOUR, "GREEN ", {}, "Green", False),
    (COLOUR, (b"2", NUMBER), {}, "Green", False),
    (NAME, (b"007", NUMBER), {}, "7", False),
    (NAME, (b"1e2", NUMBER), {}, "1e2", True),
    (NAME, "naïve 日本 🦆", {}, "naïve 日本 🦆", True),
    (text_type(Family.CHAR, 2), "ab   ", {}, "ab", True),
    (JSON, '{"b": [1.5, null], "a": "\\u00e9\\n"}', {}, '{"b": [1.5, null], "a": "\\u00e9\\n"}', True),
]


@pytest.mark.parametrize(("column_type", "cell", "options", "sent", "is_ordinary"), SPELLINGS, ids=str)
def test_another_spelling_is_read_rightly_and_is_no_adjustment(
    column_type, cell, options, sent, is_ordinary, monkeypatch
):
    if is_ordinary:
        monkeypatch.delattr(Caster, "_cast_exactly")
    (outcome,), adjustments = cast_cells(column_type, [cell], csv(**options))
    assert (outcome.text, outcome.error, adjustments) == (sent.encode(), None, ())


@pytest.mark.parametrize("sql_mode", [STRICT, LAX])
@pytest.mark.parametrize(
    ("column_type", "cell", "options", "setting"),
    [
        (DATE, "03/04/05", {}, "date-order"),
        (DATE, "31.12.2024", {}, "date-order"),
        (DATE, "31122024", {}, "date-order"),
        (DATE, "05-Jan-24", {}, "date-order"),
        (DATE, "45123", {}, "date-order"),
        (DATETIME, "1/2/2024 10:00", {}, "date-order"),
        (DATETIME, "1704110400", {}, "date-order"),
        (MONEY, "1.234,50", {}, "decimal-mark"),
        (INT, "1,234", {}, "decimal-mark"),
        (DOUBLE, "0,5", {}, "decimal-mark"),
        (MONEY, "1.5", {"decimal_mark": ","}, "decimal-mark"),
        (MONEY, "0.125", {"decimal_mark": ","}, "decimal-mark"),
        (MONEY, "12,34.5", {"decimal_mark": "."}, "decimal-mark"),
        (
            NAME,
            "Müller café".encode("cp1252"),
            {},
            "data-character-set to the file's character set, which may be 'windows-1252'",
        ),
        (NAME, "中华人民共和国的首都是北京".encode("gbk"), {}, "which may be 'gb18030'"),
        (COLOUR, b"\xe9", {}, "data-character-set"),
        (JSON, b'"\xe9"', {}, "data-character-set"),
    ],
    ids=str,
)
def test_what_would_be_a_guess_stops_in_every_mode_and_names_the_setting(
    column_type, cell, options, setting, sql_mode
):
    assert setting in cast_one(column_type, cell, csv(sql_mode, **options)).error


@pytest.mark.parametrize(
    "text",
    ["2024-01-05 03:04:05 CET", "2024-01-05 03:04:05+1:00", "2024-01-05 03:04:05 GMT+2", "2024-01-05+01:00"],
)
def test_a_suffix_that_the_server_would_ignore_is_refused_or_counted(text):
    assert "would ignore" in cast_one(DATETIME, text).error
    assert cast_cells(DATETIME, [text], rules(LAX))[1][0].reason == "stored without the text at their end"


def test_a_time_with_a_suffix_is_not_taken_for_a_date():
    assert "not a valid TIME" in cast_one(TIME, "07:04:05 UTC", csv()).error
    assert "not a valid TIME" in cast_one(TIME, "07:04:05 12").error


def test_a_dump_is_not_read_by_the_locale():
    dump = rules(date_order="dmy", decimal_mark=",")
    assert cast_one(DATE, "03/04/05", dump).text == b"2003-04-05"
    assert cast_one(MONEY, "1.25", dump).text == b"1.25"


@pytest.mark.parametrize(
    ("column_type", "cell", "cast_rules", "sent", "reason"),
    [
        (MONEY, "1.005", csv(), "1.01", "rounded to 2 decimals"),
        (INT, "-2.5", csv(), "-3", "rounded to whole numbers"),
        (ColumnType(Family.FLOAT, 6, 2), "0.375", csv(), "38e-2", "rounded to 2 decimals"),
        (DATETIME, "2024-12-31 23:59:59.5", csv(), "2025-01-01 00:00:00", "rounded to whole seconds"),
        (DATE, "2024-01-05 10:00", csv(), "2024-01-05", "without their time of day"),
        (TIME, "2024-01-05 10:00", csv(), "10:00:00", "without their date"),
        (TIMESTAMP, "2023-10-29T00:30:00Z", csv(LAX, "Europe/Berlin"), "2023-10-29 02:30:00", "repeats"),
        (text_type(Family.CHAR, 2), "ab\r\n", csv(), "ab", "white space"),
        (BYTE, "5", csv(), "53", "read as bytes"),
        (COLOUR, "1", csv(), "red", "positions"),
        (JSON, '{"a":1,"a":2}', csv(), '{"a": 2}', "repeated keys"),
        (INT, "12abc", csv(LAX), "12", "not a valid INT"),
        (INT, "12\0" + "3", csv(LAX), "12", "not a valid INT"),
        (INT, "1e30", csv(LAX), "2147483647", "out of range"),
        (text_type(Family.VARCHAR, 2), "日本語", csv(LAX), "日本", "cut to fit VARCHAR(2)"),
        (text_type(Family.VARCHAR, 2, "ascii"), "été", csv(LAX), "?t", "that ascii lacks"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_changed_value_is_counted(column_type, cell, cast_rules, sent, reason):
    outcomes, (adjustment,) = cast_cells(column_type, [cell, None, cell], cast_rules)
    assert [outcome.text for outcome in outcomes] == [sent.encode(), None, sent.encode()]
    assert reason in adjustment.reason
    assert (adjustment.count, len(adjustment.examples)) == (2, 1)


def test_counts_add_up_over_batches_and_show_values_as_written():
    columns = [Column("price", MONEY)]
    caster = Caster(make_rows(columns, []).table, fold_case, stored_forms=False)
    for texts in (["1,001", "2,00"], [], ["3,003", "4,004", "5,005"]):
        caster.cast(make_rows(columns, [[text] for text in texts]), csv(decimal_mark=","), [0])
    (adjustment,) = caster.adjustments()
    assert (adjustment.column, adjustment.count) == ("price", 4)
    assert adjustment.examples == ("'1,001'", "'3,003'", "'4,004'")


def test_the_error_is_for_the_earliest_bad_row_whatever_its_column():
    columns = [Column("id", INT), Column("shipped_on", DATE)]
    rows = make_rows(columns, [["1", "2024-01-05"], ["2", "N/A"], ["x", None]], localized=True)
    with pytest.raises(BadValueError) as raised:
        Caster(rows.table, fold_case, stored_forms=True).cast(rows, csv(), [0, 1])
    assert str(raised.value) == (
        "t.csv, line 2, column 2 (shipped_on): 'N/A' is not a valid DATE. "
        "If it stands for a missing value, add 'N/A' to mydumper.csv.null."
    )


@pytest.mark.parametrize(
    "column_type", [INT, MONEY, DOUBLE, DATETIME, TIME, YEAR, BYTE, NAME, COLOUR, JSON], ids=str
)
@pytest.mark.parametrize("filler", [b"9", b"[", b" ", b"1-"])
def test_a_huge_value_is_shown_short_and_without_control_characters(column_type, filler):
    error = cast_one(column_type, b"1\x1b[2J\n" + filler * 100_000 + b"!", csv()).error
    assert "'1\\x1b[2J\\n" in error
    assert len(error) < 400
    assert cast_one(column_type, b"9" + filler * 100_000 + b"999", csv()).error


@pytest.mark.parametrize(
    ("column_type", "zero"),
    [(INT, b"0"), (MONEY, b"0.00"), (NAME, b""), (DATE, b"0000-00-00"), (JSON, b"null")],
    ids=str,
)
def test_null_in_a_not_null_column_is_an_error_or_the_zero_value(column_type, zero):
    assert "NULL is not allowed" in cast_one(column_type, None, nullable=False).error
    (outcome,), (adjustment,) = cast_cells(column_type, [None], rules(LAX), nullable=False)
    assert (outcome.text, adjustment.examples) == (zero, ("NULL",))


@pytest.mark.parametrize(
    "column_type", [INT, MONEY, DOUBLE, DATE, NAME, JSON, ColumnType(Family.OTHER)], ids=str
)
def test_default_cells_are_left_alone_whatever_their_spans_hold(column_type):
    rows = make_rows([Column("c", column_type, nullable=False, has_default=True)], [[(b"", DEFAULT)]] * 3)
    rows.spans[0, :3] = np.array([-1, 2**62, 2**31])
    Caster(rows.table, fold_case, stored_forms=True).cast(rows, csv(decimal_mark=","), [0])
    assert rows.kinds[0, :3].tolist() == [DEFAULT] * 3


def test_default_without_a_default_is_an_error_or_in_a_lax_mode_a_counted_zero():
    cells = ["7", (b"", DEFAULT)]
    [_, refused], _ = cast_cells(INT, cells, nullable=False)
    assert refused.error.startswith("t.csv, line 2, column 1 (c): 'DEFAULT' stands for nothing")
    [_, zero], [adjustment] = cast_cells(INT, cells, rules(LAX), nullable=False)
    assert (zero.stored, adjustment.count) == (0, 1)


def test_the_largest_float_may_be_written_in_its_shortest_form():
    narrow = ColumnType(Family.FLOAT)
    assert cast_one(narrow, "-3.4028235e+38").text == b"-3.4028234663852886e+38"
    assert "out of range" in cast_one(narrow, "3.4028236e+38").error


@pytest.mark.parametrize(("zone", "hour"), [("UTC", "23"), ("-02:00", "21")])
def test_a_time_in_utc_is_moved_to_the_imports_zone(zone, hour):
    moment, in_zone = ColumnType(Family.DATETIME, scale=3), rules(time_zone=zone)
    outcome = cast_one(moment, "2024-12-31T23:59:58.125Z", in_zone)
    assert outcome == cast_one(moment, f"2024-12-31 {hour}:59:58.125", in_zone)


def test_a_constant_is_cast_once_and_counted_for_every_row():
    rows = make_rows([Column("c", MONEY)], [[None]] * 4)
    rows.fill(0, slice(4), b"1.005")
    caster = Caster(rows.table, fold_case, stored_forms=True)
    caster.cast(rows, rules(), [0])
    assert [rows.text(0, row) for row in range(4)] == [b"1.01"] * 4
    assert (len(set(rows.words[0, :4])), caster.adjustments()[0].count) == (1, 4)


def test_without_stored_forms_json_and_foreign_types_go_to_the_server_as_they_are():
    outcomes, _ = cast_cells(JSON, ["{oops", (b"1.50", NUMBER), (b"[]", BYTES)], stored_forms=False)
    assert [(outcome.text, outcome.kind) for outcome in outcomes] == [
        (b"{oops", TEXT),
        (b"1.50", TEXT),
        (b"[]", TEXT),
    ]
    assert cast_one(ColumnType(Family.OTHER), b"\xff", stored_forms=False).text == b"\xff"


@pytest.mark.parametrize("name", ["SYSTEM", "localtime", "../etc/passwd", "Europe", "+25:00"])
def test_an_unknown_time_zone_is_refused(name):
    with pytest.raises(SettingsError, match="time zone"):
        cast_one(DATE, "2024-01-05", rules(STRICT, name))


@pytest.mark.parametrize(
    "text", ["2024-10-27 00:00:00+00:00", "2024-10-27 01:30:00+00:00", "2024-10-27T02:59:59+01:00"]
)
def test_an_instant_that_the_zones_clock_cannot_tell_from_another_is_refused(text):
    assert (
        "hour that the import's time zone repeats"
        in cast_one(TIMESTAMP, text, rules(STRICT, "Europe/Berlin")).error
    )
    assert not cast_one(TIMESTAMP, text, rules(STRICT, "+00:00")).error
    assert not cast_one(TIMESTAMP, "2024-10-27 02:00:00+00:00", rules(STRICT, "Europe/Berlin")).error
